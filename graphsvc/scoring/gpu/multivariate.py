"""Finds a slow GPU that no single signal gives away.

A slightly slow GPU is a little busier than its peers, with a slightly lower clock and power. Each
of those is within the healthy spread; all three together are not.
"""

import numpy as np

from graphsvc.scoring.stats.shifts import PERSISTENCE, Floats, Shift, mean, median, sample, surprise

FEWEST_PEERS = 16
LEAST_LEAD = 0.02


def jointly_unusual(lead: Floats, clock: Floats, power: Floats, slot: int) -> list[Shift]:
    """Each matrix is the log of a signal over its peers'. `slot` is where the job slowed, or 0."""
    if lead.shape[1] - slot < PERSISTENCE:
        return []
    features = np.column_stack([_change(values, slot) for values in (lead, clock, power)])
    rows = np.flatnonzero(np.isfinite(features).all(axis=1))
    if len(rows) < FEWEST_PEERS:
        return []
    features = features[rows] - median(features[rows], axis=0)
    plausible = (features[:, 0] >= LEAST_LEAD) & (features[:, 1] <= -LEAST_LEAD)
    if not plausible.any():
        return []

    from sklearn.covariance import OAS  # a second to import, so only when there is a suspect

    healthy = sample(features[features[:, 0] < LEAST_LEAD])
    scale = healthy.std(axis=0) + 1e-4
    distance = np.sqrt(OAS().fit(healthy / scale).mahalanobis(features / scale))
    unusual = plausible & (distance > surprise(len(rows)) + 1.5)
    return [
        Shift(int(row), slot, 0.0, float(size))
        for row, size in zip(rows[unusual], features[unusual, 0], strict=True)
    ]


def _change(values: Floats, slot: int) -> Floats:
    after = mean(values[:, slot:], axis=1)
    return after - mean(values[:, :slot], axis=1) if slot >= PERSISTENCE else after
