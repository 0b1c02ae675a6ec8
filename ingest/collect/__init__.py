"""Fetching: files, archives, commands and HTTP."""
