"""Which hosts may get jobs: each part's record of faults, and what clears it."""
