"""A large job's step records are kept on the shard that judges it, and only new rows are sent."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from graphsvc.series.slots import Floats
from graphsvc.series.split import SplitWindow
from graphsvc.series.steps import StepRows, Steps


class _Patch(NamedTuple):
    names: tuple[str, ...]
    new_room: int | None  # its width, if the rows have moved
    start: int
    end: int
    last_rows: Floats


def send_steps(window: SplitWindow, holder: str, steps: Mapping[str, StepRows]) -> None:
    """The holder then has these jobs' steps, and no others. Raises `ShardLostError`."""
    sent: dict[str, Mapping[str, StepRows]] = window.kept.setdefault("steps sent", {})
    for gone in sent.keys() - set(window.holders()):
        del sent[gone]
    before = sent.pop(holder, {})
    if steps or before:
        patches = {job: _patch(before.get(job), rows) for job, rows in steps.items()}
        window.ask(holder, partial(_apply, patches))
    sent[holder] = dict(steps)


def steps_sent_to(window: SplitWindow) -> Steps:
    return Steps(window.kept.get("steps"))


def trimmed(rows: StepRows) -> StepRows:
    """Without the room around them, which is not worth sending."""
    count = rows.end - rows.start
    return StepRows(rows.names, rows.values, 0, count, count)


def _patch(before: StepRows | None, rows: StepRows) -> _Patch:
    if before is None or before.room is not rows.room or before.start > rows.start:
        return _Patch(rows.names, rows.room.shape[1], rows.start, rows.end, rows.values)
    first = max(rows.start, min(before.shown, before.end, rows.end))
    return _Patch(rows.names, None, rows.start, rows.end, rows.room[:, first : rows.end])


def _apply(patches: Mapping[str, _Patch], window: SplitWindow) -> None:
    before, steps = window.kept.get("steps", {}), {}
    for job, (names, new_room, start, end, last_rows) in patches.items():
        room = before[job].room if new_room is None else np.empty((len(names), new_room))
        room[:, end - last_rows.shape[1] : end] = last_rows
        steps[job] = StepRows(names, room, start, end, end)
    window.kept["steps"] = steps
