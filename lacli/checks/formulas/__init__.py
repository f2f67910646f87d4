"""`verify` and `diff` for the results of `lacli eval`."""
