"""Samples to findings."""
