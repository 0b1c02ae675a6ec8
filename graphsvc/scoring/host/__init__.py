"""Detectors that read what a host says of itself."""
