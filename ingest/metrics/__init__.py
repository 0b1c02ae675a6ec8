"""Prometheus formats, alerts and the table of metrics."""
