"""GPUs whose exporter repeats their last readings, as it does once a GPU is off the bus."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphsvc.faults.xids import OFF_THE_BUS
from graphsvc.model import names
from graphsvc.scoring.observations import FRESH_SLOTS, Observations
from graphsvc.scoring.stats.shifts import Rows

_READINGS = ("power", "temperature", "memory_temperature", "clock", "utilization")


class Frozen(NamedTuple):
    slot: int  # of the reading that has been repeated ever since
    reported: bool  # its Xid gauge says that it fell off the bus


class _Runs(NamedTuple):
    """A GPU's runs of identical readings."""

    lengths: Rows
    busy: np.typing.NDArray[np.bool_]
    last_start: int
    in_whole_watts: bool


def frozen_gpus(seen: Observations, parts: Sequence[str] | None = None) -> dict[str, Frozen]:
    power = seen.series("power")
    if power is None or len(seen.times) < 2:
        return {}
    rows = np.arange(len(power.parts)) if parts is None else seen.rows_of(power, parts)
    rows = rows[rows >= 0]
    # The last slot may still be waiting for its sample.
    tail = power.values[rows, -3:]
    newest = np.where(np.isnan(tail[:, -1:]), tail[:, :2], tail[:, -2:])
    still = [power.parts[row] for row in rows[newest[:, 0] == newest[:, 1]]]
    suspects = [part for part in still if _newest(seen, "utilization", part)]
    if codes := seen.series("last_xid"):
        off = {
            codes.parts[row]
            for row in np.flatnonzero((codes.values[:, -2:] == OFF_THE_BUS).any(axis=1))
        }
        read = rows[np.isfinite(tail).any(axis=1)] if off else ()
        suspects += [power.parts[row] for row in read if power.parts[row] in off]
    runs = {part: _runs(seen, part) for part in suspects}
    frozen = {part: found for part in suspects if (found := _frozen(seen, part, runs[part]))}
    # An idle GPU shows only by standing still from the same moment as its neighbour.
    moments = {(names.owner_of(part), f.slot) for part, f in frozen.items() if not f.reported}
    hosts = {host for host, _ in moments}
    for part in (part for part in still if hosts and names.owner_of(part) in hosts):
        own = _runs(seen, part)
        fell_idle = own.busy[-2:].tolist() == [True, False]  # as the others do when a job stops
        if (names.owner_of(part), own.last_start) in moments and not fell_idle:
            frozen.setdefault(part, Frozen(own.last_start, reported=False))
    if len(hosts) > 1 and len(frozen) > len(rows) / 2:  # the monitoring has failed, not the GPUs
        return {part: each for part, each in frozen.items() if each.reported}
    return frozen


def _newest(seen: Observations, signal: str, part: str) -> float:
    series = seen.series(signal)
    if series is None or part not in series.row_of:
        return 0.0
    before, last = series.values[series.row_of[part], -2:].tolist()
    return float(np.nan_to_num(before if np.isnan(last) else last))


def _is_off(seen: Observations, part: str) -> bool:
    return _newest(seen, "last_xid", part) == OFF_THE_BUS


def _runs(seen: Observations, part: str) -> _Runs:
    found = {signal: seen.matrix(signal, [part]) for signal in _READINGS}
    known = {signal: rows[0] for signal, rows in found.items() if rows is not None}
    slots = np.flatnonzero(np.isfinite(known["power"]))
    readings = np.nan_to_num(np.array(list(known.values()))[:, slots])
    starts = np.flatnonzero(np.r_[True, np.diff(readings).any(axis=0)])
    busy = known.get("utilization", np.zeros(len(seen.times)))[slots[starts]] > 0
    lengths = np.diff(starts, append=len(slots))
    return _Runs(lengths, busy, int(slots[starts[-1]]), not (readings[0] % 1).any())


def _frozen(seen: Observations, part: str, runs: _Runs) -> Frozen | None:
    slot, length = runs.last_start, runs.lengths[-1]
    if _is_off(seen, part) and (codes := seen.matrix("last_xid", [part])) is not None:
        # The gauge keeps its code after a reset too, but then the readings have moved since.
        moved = (codes[0, : max(slot - (length > 1), 0)] == OFF_THE_BUS).any()
        turned = np.isfinite(codes[0, :slot]).any()
        if not moved and length >= (1 if turned else 2 if slot else FRESH_SLOTS):
            return Frozen(slot, reported=True)
    # An idle GPU's readings do stand still, and so may a busy one's in whole watts.
    if not runs.busy[-1] or runs.in_whole_watts or len(runs.lengths) <= FRESH_SLOTS:
        return None
    # An exporter that is scraped more often than it reads repeats each value a few times.
    usual = runs.lengths[:-1][runs.busy[:-1]].max(initial=1)
    return Frozen(slot, reported=False) if length >= max(FRESH_SLOTS, 2 * usual) else None
