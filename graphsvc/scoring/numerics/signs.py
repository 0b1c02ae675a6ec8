"""A sign of wrong numbers, and its fingerprint."""

from dataclasses import dataclass, field, replace

import numpy as np

from graphsvc.model.findings import FindingFacts
from graphsvc.model.messages import Phrase, clauses
from graphsvc.scoring.numerics.grid import Grid, Ints

SILENT = "silent degradation"
COLLAPSE = "sudden collapse"
PERIODIC = "periodic oscillation"
SPIKE = "spike"
CLIMB = "rising loss"
BAD_BATCH = "bad batch"
UNSTABLE = "unstable gradients"
DRIFT = "replica drift"

MIN_RECURRENCES = 4
KEPT_RECURRENCES = 50

TITLES = {
    "loss": Phrase("signal.loss", "loss", "损失值")(),
    "grad_norm": Phrase("signal.grad_norm", "gradient norm", "梯度范数")(),
    "activation_max": Phrase("signal.activation_max", "largest activation", "最大激活值")(),
    "activation_mean": Phrase("signal.activation_mean", "mean activation", "平均激活值")(),
}
_RECURS = Phrase("recurs", "it recurs every {period:.0f} steps", "每 {period:.0f} 步复发一次")


@dataclass(slots=True)
class Sign:
    rank: int | None  # None if it is about the whole job
    signal: str
    score: float
    step: int  # the first bad one
    time: float | None
    fingerprint: str
    text: str
    recovered: bool = False
    facts: FindingFacts = field(default_factory=FindingFacts)

    def add(self, clause: str) -> None:
        self.text = clauses([self.text, clause])


def note_recurrence(sign: Sign, grid: Grid, rows: Ints) -> Sign:
    """Mark the sign periodic if its runs of bad rows, in ascending order, start evenly spaced."""
    starts = rows[np.diff(rows, prepend=-2) > 1]
    if len(starts) < MIN_RECURRENCES:
        return sign
    gaps = np.diff(grid.steps[starts])
    period = float(np.median(gaps))
    if period <= 0 or np.mean(np.abs(gaps - period) <= 0.1 * period) < 0.75:
        return sign
    sign.fingerprint = PERIODIC
    sign.add(_RECURS(period=period))
    seconds = float(np.median(np.diff(grid.times[starts])))
    sign.facts = replace(
        sign.facts,
        period_steps=round(period),
        period_s=seconds if seconds > 0 else None,
        bad_steps=",".join(map(str, grid.steps[starts[-KEPT_RECURRENCES:]])),
    )
    return sign
