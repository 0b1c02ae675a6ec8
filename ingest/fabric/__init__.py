"""Switches, cables and NICs."""
