"""Names the part that slows or breaks a GPU training job."""

__version__ = "0.2.0"
