"""Detectors of silent data corruption and of diverged training."""
