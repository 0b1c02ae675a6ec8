"""A sign of wrong numbers, its fingerprint, and the finding that is made of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from graphsvc.model import names
from graphsvc.model.findings import Event, Finding, FindingFacts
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
    "loss": "loss",
    "grad_norm": "gradient norm",
    "activation_max": "largest activation",
    "activation_mean": "mean activation",
}
_RANK_ADVICE = {
    SILENT: "Save the state for study, move the job off this GPU and resume from {checkpoint}. "
    "Damage can predate its first sign: if validation does not recover, go back three checkpoints.",
    PERIODIC: "Compare the bad steps with this GPU's temperature and power. Move the job off the "
    "host, test it under load, and resume from {checkpoint}.",
    COLLAPSE: "Move the job off this GPU and resume from {checkpoint}. Until then, skip the bad "
    "steps on all ranks.",
}
_JOB_ADVICE = {
    SILENT: "Save the state for study and rule out overfitting. Then go back three checkpoints "
    "from {checkpoint}, and run the probe to rule out a GPU.",
    PERIODIC: "Look for what recurs at this period: a data shard, an epoch or a schedule. If "
    "nothing does, compare the bad steps with the GPUs' temperature and power.",
    COLLAPSE: "Resume from {checkpoint}, skip the batches around step {step} and cut the learning "
    "rate to a tenth. If it recurs, run those steps at higher precision.",
    CLIMB: "Resume from {checkpoint} with a lower learning rate, and check whether the data "
    "changed at step {step}.",
    BAD_BATCH: "Inspect the batches of the bad steps, from step {step}, and filter or skip them.",
    UNSTABLE: "Lower the learning rate or lengthen the warm-up, and resume from {checkpoint}.",
    DRIFT: "Check that every rank averages and applies the same gradients, then resume from "
    "{checkpoint}.",
}
_RECOVERED_ADVICE = (
    "The loss came back by itself, so let the job run. If spikes recur, resume from {checkpoint}, "
    "skip the batches around step {step} and lower the learning rate."
)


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
    sign.text += f"; it recurs every {period:.0f} steps"
    seconds = float(np.median(np.diff(grid.times[starts])))
    sign.facts = replace(
        sign.facts,
        period_steps=round(period),
        period_s=seconds if seconds > 0 else None,
        bad_steps=",".join(map(str, grid.steps[starts[-KEPT_RECURRENCES:]])),
    )
    return sign


def to_finding(job: str, sign: Sign, events: Sequence[Event]) -> Finding:
    checkpoint = f"the last checkpoint before step {sign.step}"
    saved = [
        event.step
        for event in events
        if event.kind in ("checkpoint_end", "checkpoint_load")
        and event.step is not None
        and event.step < sign.step
    ]
    if saved:
        checkpoint = f"the checkpoint of step {max(saved)}"
    advice = _advice(sign).format(checkpoint=checkpoint, step=sign.step)
    facts = replace(
        sign.facts,
        testified=True,
        first_bad_step=sign.step,
        fingerprint=sign.fingerprint,
        recovered=sign.recovered,
        last_checkpoint_step=max(saved, default=None),
        advice=f"{advice} The first bad step is {sign.step}.",
    )
    return Finding(
        part=names.job(job) if sign.rank is None else names.rank(job, sign.rank),
        signal=sign.signal,
        role="cause",
        since=sign.time or 0.0,
        text=sign.text,
        score=round(sign.score, 3),
        kind="divergence" if sign.rank is None else "sdc",
        facts=facts,
    )


def _advice(sign: Sign) -> str:
    if sign.rank is not None:
        advice = _RANK_ADVICE.get(sign.fingerprint, _RANK_ADVICE[COLLAPSE])
        doubt = "Confirm it first, with the probe's replay or a stress test. "
        return doubt + advice if sign.score < 0.8 else advice
    if sign.recovered and sign.fingerprint in (SPIKE, COLLAPSE):
        return _RECOVERED_ADVICE
    return _JOB_ADVICE.get(sign.fingerprint, _JOB_ADVICE[COLLAPSE])
