"""The Xids that dcgm-exporter's gauge shows. It holds only the last code, and holds it for ever."""

from collections import Counter

import numpy as np

from graphsvc.faults.gpu import GPU_FAILURE
from graphsvc.faults.xids import UNKNOWN, XIDS
from graphsvc.model.findings import Event, Finding
from graphsvc.model.messages import Phrase
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.partitioning import beside
from graphsvc.series.first_errors import was_watched
from graphsvc.series.window import Series

_GPUS_OF_A_HOST = 8

_LONE_SEQUEL = Phrase(
    "xid_lone_sequel",
    "Xid {code}, which may have hidden an earlier Xid from the exporter; read the kernel log",
    "出现 Xid {code}，导出器可能因此漏掉了更早的 Xid；请查看内核日志",
)


def xid_gauge_changes(seen: Observations) -> list[Event]:
    """Only a change is news, and only if no log has told of it."""
    shown, counted = (beside(seen, [each], _changes, each) for each in ("last_xid", "fatal_xid"))
    logged = {(event.part, event.code) for event in seen.events if event.time is not None}
    told = {(event.part, event.code) for event in shown}
    changes = shown + [event for event in counted if (event.part, event.code) not in told]
    return [event for event in changes if (event.part, event.code) not in logged]


def _changes(seen: Observations, signal: str) -> list[Event]:
    if (series := seen.series(signal)) is None:
        return []
    rows = np.flatnonzero(np.fmax.reduce(series.values, 1) > np.fmin.reduce(series.values, 1))
    changes = _appearances(seen, series)
    for row in rows.tolist():
        slots = np.flatnonzero(np.isfinite(series.values[row]))
        changes += [(row, slot) for slot in slots[1:][np.diff(series.values[row, slots]) != 0]]
    return [
        Event("xid", series.parts[row], seen.onset_time(slot), code)
        for row, slot in changes
        if (code := int(series.values[row, slot]))
    ]


def lone_sequels(seen: Observations, shown: list[Event]) -> list[Finding]:
    """A code that follows another within a scrape takes its place, so it is worth a warning."""
    xids = [event for event in (*seen.events, *shown) if event.kind == "xid"] if shown else []
    told = {event.part for event in xids if not _is_sequel(event)}
    return [
        Finding(
            event.part,
            f"xid_{event.code}",
            "trend",
            event.time or seen.now,
            _LONE_SEQUEL(code=event.code or 0),
            0.5,
            kind=GPU_FAILURE.name,
        )
        for event in shown
        if _is_sequel(event) and event.part not in told
    ]


def _is_sequel(event: Event) -> bool:
    return XIDS.get(event.code or 0, UNKNOWN).severity == "echo"


def _appearances(seen: Observations, series: Series) -> list[tuple[int, int]]:
    """Newer exporters print no series for a GPU until its first Xid. As rows and slots."""
    slots = np.isfinite(series.values).argmax(axis=1)
    codes = series.values[np.arange(len(slots)), slots]
    # Where healthy GPUs begin too, or very many begin the signal, it is the export that begins.
    starts = set(slots[codes == 0].tolist())
    first, count = min(Counter(slots[codes > 0].tolist()).items(), default=(0, 0))
    starts |= {first} if count > _GPUS_OF_A_HOST else set()
    witness = seen.series("power") or seen.series("clock") or seen.series("temperature")
    return [
        (row, int(slots[row]))
        for row in np.flatnonzero((codes > 0) & (slots > 0)).tolist()
        if slots[row] not in starts and was_watched(witness, series.parts[row], slots[row])
    ]
