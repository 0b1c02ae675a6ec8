"""Detectors that judge a job by its own steps, logs and collectives."""
