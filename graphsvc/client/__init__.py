"""Incidents, jobs and signals as DataFrames and figures, for notebooks and scripts."""

from graphsvc.client.client import Client

__all__ = ["Client"]
