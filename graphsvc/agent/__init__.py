"""Runs on GPU hosts. It only reads."""
