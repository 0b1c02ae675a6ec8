"""Real programs, on free loopback ports."""
