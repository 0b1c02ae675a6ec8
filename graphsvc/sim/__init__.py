"""A seeded simulator of GPU clusters and their faults, which writes the real formats."""

from graphsvc.sim.catalogue import DECOYS, FAULTS
from graphsvc.sim.folder import write_incident
from graphsvc.sim.habits import HABITS
from graphsvc.sim.interval import Interval
from graphsvc.sim.live import LiveCluster
from graphsvc.sim.presets import demo_scenario, lively_scenario, random_scenario, reference_scenario
from graphsvc.sim.scenario import Conditions, Fault, JobSpec, Recording, Scenario
from graphsvc.sim.simulation import Simulation
from graphsvc.sim.truth import Cause, Truth

__all__ = [
    "DECOYS",
    "FAULTS",
    "HABITS",
    "Cause",
    "Conditions",
    "Fault",
    "Interval",
    "JobSpec",
    "LiveCluster",
    "Recording",
    "Scenario",
    "Simulation",
    "Truth",
    "demo_scenario",
    "lively_scenario",
    "random_scenario",
    "reference_scenario",
    "write_incident",
]
