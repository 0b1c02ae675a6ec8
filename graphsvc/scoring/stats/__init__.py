"""The statistics that detectors share."""
