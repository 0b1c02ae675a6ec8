"""Each part's key readings: summed up from its samples, rolled up, and kept on its node."""
