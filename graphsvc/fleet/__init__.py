"""Goodput, reliability, spares and power."""
