"""A rolling window of samples, in arrays."""
