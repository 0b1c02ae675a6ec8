"""A simulated cluster of two buildings, which an aggregation layer joins."""

import pickle
from unittest.mock import patch

from graphsvc.sim import JobSpec, Scenario, catalogue, fabric_faults, write_incident

SPANNING = "1"


class _LossyAggregationCable(fabric_faults.LossyUplink):
    def pick_end(self):
        used, tiers = self.place.traffic[0], self.cluster.end_tier
        return int(self.rng.choice(used[(tiers[used] == 2) & (tiers[used ^ 1] == 3)]))


def two_buildings(*faults, **more):
    """Job 1 fills the first building and half of the second. Job 2 is in the second."""
    jobs = [JobSpec(SPANNING, 96), JobSpec("2", 24, 0.9)]
    return Scenario(128, "roce", 3, faults, jobs, buildings=2, tiers=3, **more)


def write_two_buildings(folder, *faults, **more):
    """Knows one more fault than the simulator: `aggregation_errors`."""
    with patch.dict(catalogue._FAULTS, aggregation_errors=_LossyAggregationCable):
        return write_incident(two_buildings(*faults, **more), folder)


def through_pickles(tasks):
    """A `Spread` that copies tasks and results as workers do, but in this process."""
    for task in tasks:
        yield pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(task))()))
