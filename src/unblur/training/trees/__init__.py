"""Learning the cascades of Regression Tree Fields."""
