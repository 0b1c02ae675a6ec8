"""Runs inside training, and measures each rank before averaging hides it.

Imports only torch and the standard library.
"""

from graphsvc.probe.loop import CorruptionError, Probe
from graphsvc.probe.profiles import DOUBTFUL, RELIABLE, Profile

__all__ = ["DOUBTFUL", "RELIABLE", "CorruptionError", "Probe", "Profile"]
