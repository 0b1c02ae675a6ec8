"""Joins a suspicion of wrong numbers with what else is known of the GPU."""

from collections.abc import Sequence
from dataclasses import replace

from graphsvc.diagnosis.suspect import Suspect
from graphsvc.model.findings import Finding
from graphsvc.scoring.numerics.corruption import lines_up_with
from graphsvc.scoring.observations import Observations

_IN_STEP = 0.5


def corroborate(
    suspect: Suspect, findings: Sequence[Finding], seen: Observations, earlier_jobs: list[str]
) -> None:
    notes = []
    support = [
        finding
        for finding in findings
        if finding.part == suspect.root and finding.kind in ("gpu_memory", "gpu_failure")
    ]
    suspect.stragglers = support
    if earlier_jobs:
        notes.append(f"this GPU was blamed for wrong numbers before, in job {earlier_jobs[0]}")
    sign = suspect.findings[0]
    for job in suspect.jobs if sign.facts.period_steps else ():
        for signal in ("temperature", "power"):
            values = seen.matrix(signal, [suspect.root])
            if values is None:
                continue
            fit = lines_up_with(sign, seen.steps[job], seen.times, values[0])
            if fit is not None and fit >= _IN_STEP:
                notes.append(f"the bad steps line up with its {signal} ({fit:.2f})")
    # Each independent sign halves the chance that the GPU is innocent.
    suspect.findings[0] = replace(
        sign, score=1 - (1 - sign.score) / 2 ** (len(notes) + bool(support))
    )
    suspect.note = "; ".join(notes)
