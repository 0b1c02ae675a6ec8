"""A simulated cluster that writes the real formats."""
