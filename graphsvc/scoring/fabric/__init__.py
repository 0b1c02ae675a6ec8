"""Detectors of the ports and NICs at the ends of cables."""
