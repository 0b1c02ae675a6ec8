"""What experiment trackers share: named scalars, each with a step and a time."""

import math
from collections.abc import Iterable

from graphsvc.ingest.jobs.step_names import MEASURES, SPELLINGS
from graphsvc.ingest.jobs.step_tables import StepLog
from graphsvc.ingest.source import Origin, Parsed
from graphsvc.ingest.tables import column_name, renamed
from graphsvc.model.errors import InputError

# Megatron's, torchtitan's and NeMo's names. Any other is looked up as a column of step records.
_FRAMEWORKS = {
    "step_time_s": ("iteration_time", "time_metrics_end_to_end_s", "train_step_timing_in_s"),
    "loss": ("loss_metrics_global_avg_loss", "reduced_train_loss", "loss_train"),
    "val_loss": ("lm_loss_validation", "validation_metrics_loss"),
}
_MAX_STEP = 2**53
_NAMED = 8

Scalar = tuple[int, float | None, str, float]  # a step, its time, a tag and its value


def measures_of(tags: Iterable[str]) -> dict[str, tuple[str, float]]:
    """The tags that are understood, each with its measure and what scales it to that one's unit."""
    tags = list(tags)
    ours = renamed(renamed([column_name(tag) for tag in tags], _FRAMEWORKS), SPELLINGS)
    return {tag: MEASURES[name] for tag, name in zip(tags, ours, strict=True) if name in MEASURES}


def parsed_scalars(format_name: str, scalars: list[Scalar], origin: Origin) -> Parsed:
    """Where no step time is logged, it is the time between steps."""
    tags = list(dict.fromkeys(tag for _, _, tag, _ in scalars))
    log, known = StepLog(format_name, origin), measures_of(tags)
    for step, time, tag, value in scalars:
        if tag in known and 0 <= step < _MAX_STEP:
            measure, scale = known[tag]
            log.add_once(step, time, {measure: value * scale if math.isfinite(value) else math.inf})
    if not (parsed := log.result()):
        held = ", ".join(repr(tag[:40]) for tag in tags[:_NAMED]) or "none"
        raise InputError(f"has no step time or loss; its scalars are: {held}", origin.file)
    return parsed
