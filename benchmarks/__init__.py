"""Times lacli beside its peers: `python -m benchmarks --help`."""
