"""What every method stands on: blurs, filters, the solver, units and progress."""
