"""Answers that a language model words."""
