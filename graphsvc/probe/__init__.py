"""Runs inside PyTorch training."""
