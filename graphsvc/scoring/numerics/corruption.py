"""Whether a job's numbers are wrong, and whether a GPU or the workload made them so."""

from collections import ChainMap, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from graphsvc.model.findings import Event, Finding, FindingFacts
from graphsvc.model.messages import clauses
from graphsvc.model.placement import PlacedJob
from graphsvc.scoring.numerics.advice import to_finding
from graphsvc.scoring.numerics.grid import make_grid
from graphsvc.scoring.numerics.loss import judge_curves
from graphsvc.scoring.numerics.outliers import find_outliers
from graphsvc.scoring.numerics.probe import judge_probe
from graphsvc.scoring.numerics.ranks import judge_outliers
from graphsvc.scoring.numerics.shift import find_shifts
from graphsvc.scoring.numerics.signs import MIN_RECURRENCES, Sign
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.stats.shifts import Floats


def score_job_numbers(seen: Observations, job: PlacedJob) -> list[Finding]:
    steps = seen.job_steps(job)
    return [] if steps is None else score_numbers(job.id, steps, seen.job_events(job), job.stages)


def score_numbers(
    job: str,
    steps: pd.DataFrame,
    events: Sequence[Event],
    stages: Mapping[int, int] | None = None,
) -> list[Finding]:
    """At most one `sdc` finding a rank and one `divergence` finding for the job, surest first.

    `steps` is a `StepTable`'s rows, and `stages` gives each rank's pipeline stage.
    """
    grid = make_grid(
        steps.reindex(columns=["step", "rank"]) if steps.empty else steps, stages or {}
    )
    signs = [judge_curves(grid), *judge_probe(grid, events)]
    if grid.by_rank:
        signs += judge_outliers(grid, find_outliers(grid, events), events) + find_shifts(grid)
    by_rank = defaultdict(list)
    for sign in filter(None, signs):
        by_rank[sign.rank].append(sign)
    about_job = by_rank.pop(None, [])
    verdicts = [_combine(each) for each in by_rank.values()]
    # Averaging spreads one rank's damage to all, so what follows it has no cause of its own.
    earlier = [sign for sign in about_job if not any(_explains(v, sign) for v in verdicts)]
    if earlier:
        verdicts.append(min(earlier, key=lambda sign: (sign.recovered, -sign.score)))
    return [to_finding(job, sign, events) for sign in sorted(verdicts, key=lambda s: -s.score)]


def _explains(fault: Sign, trouble: Sign) -> bool:
    return fault.step <= (trouble.facts.last_bad_step or trouble.step)


def _combine(signs: list[Sign]) -> Sign:
    """One rank's signs as one: the surest speaks, the earliest dates it, the worst names it."""
    signs = sorted(signs, key=lambda sign: -sign.score)
    surest, earliest = signs[0], min(signs, key=lambda sign: sign.step)
    loudest = next((sign for sign in signs if sign.facts.last_bad_step is not None), surest)
    return replace(
        surest,
        step=earliest.step,
        time=earliest.time,
        fingerprint=loudest.fingerprint,
        text=clauses(sign.text for sign in signs[:3]),
        facts=FindingFacts.of(ChainMap(*(sign.facts.given() for sign in signs))),
    )


def lines_up_with(
    finding: Finding, steps: pd.DataFrame, times: Floats, values: Floats
) -> float | None:
    """How a periodic finding's bad steps line up with one series of a GPU, from -1 to 1.

    1 means that the series is higher at every bad step than at every other step between them, -1
    lower, and 0 no relation. None means that it cannot be told: the finding is not periodic, the
    steps have no clock, or the series is too short or too coarse to show the period.
    """
    known = np.isfinite(times) & np.isfinite(values)
    times, values = times[known], values[known]
    if finding.facts.period_s is None or len(times) < 2:
        return None
    if np.median(np.diff(times)) > finding.facts.period_s / 2:
        return None
    bad_steps = [int(step) for step in finding.facts.bad_steps.split(",")]
    ended = steps.groupby("step")["time"].max().loc[min(bad_steps) : max(bad_steps)]
    ended = ended[ended.between(times[0], times[-1])]
    bad = ended.index.isin(bad_steps)
    if min(bad.sum(), (~bad).sum()) < MIN_RECURRENCES:
        return None
    places = pd.Series(np.interp(ended, times, values)).rank()
    return float(2 * (places[bad].mean() - places[~bad].mean()) / len(places))
