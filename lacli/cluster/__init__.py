"""A run on a Dask cluster: workers compute shards with the ordinary pipeline, and one joins them.

`run` directs it, `connection` is all that speaks to Dask on the client, and `worker` is what the
workers execute. Only paths and counts cross the network.
"""
