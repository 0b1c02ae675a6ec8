"""Shards: each fetches, keeps and scores some of the signals, on a Dask worker."""
