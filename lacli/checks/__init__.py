"""Judging results: `verify` tests factors against their input, and `diff` compares two results.
What they know of an operation is in `rules/`. All of it is NumPy, and none is the kernels' code."""
