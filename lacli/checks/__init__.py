"""Judging results: `check` counts info codes, `verify` tests factors against their input, and
`diff` compares two results. All of it is NumPy; none of it is shared with the kernels."""
