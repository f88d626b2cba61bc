"""The public functions: check the input, find its units, cut it into tiles, run a method."""
