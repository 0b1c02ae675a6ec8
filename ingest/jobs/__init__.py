"""Schedulers and what training jobs print."""
