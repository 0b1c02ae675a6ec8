"""Detectors that compare the GPUs of a job."""
