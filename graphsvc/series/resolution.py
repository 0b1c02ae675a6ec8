"""How often each source really samples, which may be less often than its values are stored."""

import numpy as np
from numpy.typing import NDArray

from graphsvc.model import names
from graphsvc.series.window import Window

# A source is all the parts of one kind. These signals change with each of its samples.
TELLTALES = (
    "power",
    "tensor_activity",
    "sent_bytes",
    "received_bytes",
    "cpu_pressure",
    "host_power",
)
_SAMPLED_ROWS = 96
_REGULAR = 0.55  # so much of the time must pass in gaps of the usual length
_LEAST_GAPS = 6
_FEW, _SLOW_SHARE = 0.04, 0.25


def periods(window: Window, slots: int) -> dict[str, float]:
    """The slots between two samples, by kind of part, wherever the first `slots` show that."""
    found: dict[str, float] = {}
    for signal in TELLTALES:
        if (series := window.get(signal)) is None:
            continue
        by_kind: dict[str, list[int]] = {}
        count = len(series.parts)
        for row in np.random.default_rng(0).choice(count, min(count, _SAMPLED_ROWS), False):
            by_kind.setdefault(names.kind_of(series.parts[row]), []).append(row)
        for kind, rows in by_kind.items():
            if found.get(kind) == 1:
                continue
            if period := _period(series.values[rows, :slots], window.signals[signal].counter):
                found[kind] = min(period, found.get(kind, period))
    # One exporter serves a host's NICs, disks and pressure.
    if of_hosts := found.get("nic") or found.get("host"):
        found = dict.fromkeys(("nic", "host", "disk"), of_hosts) | found
    return found


def _period(values: NDArray[np.float32], counter: bool) -> float | None:
    """None where the values change at no steady rhythm, as those of an idle part do."""
    gaps: list[int] = []
    edges: list[int] = []  # before a row's first change, and after its last
    fast = slow = 0
    for row in values:
        known = np.flatnonzero(np.isfinite(row))
        # A counter that repeats its total has a rate of 0.
        moving = known[row[known] != 0] if counter else known
        news = moving[1:][np.diff(row[moving]) != 0]
        # A level that merely comes and goes, as at checkpoints, says nothing about the sampling.
        if len(news) < 2 or len(np.unique(row[moving])) <= min(3, len(news)):
            continue
        # Changes in three slots running come from no slower scrape.
        if (news[2:] - news[:-2] == 2).sum() > _FEW * len(news):
            fast += 1
        else:
            slow += 1
            gaps += np.diff(news).tolist()
            edges += [news[0] - known[0], known[-1] - news[-1]]
    # Two replicas that take turns make some parts look fast, but the others are still slow.
    if slow < _SLOW_SHARE * (fast + slow):
        return 1.0
    if len(gaps) < _LEAST_GAPS:
        return None
    usual = int(np.quantile(gaps, 0.6, method="lower"))
    if usual == 1:
        return 1.0
    # A period that is no whole number of slots gives gaps of two neighbouring lengths. Replicas
    # give three, since a change that they move shortens one gap as it lengthens the next.
    near = np.arange(usual - 2, usual + 2)
    counts = np.bincount(gaps, minlength=usual + 2)[near]
    if counts[-1] < counts[1] / 2:  # lost scrapes
        counts[-1] = 0
    quiet = sum(edge for edge in edges if edge > 2 * usual)
    if counts @ near < _REGULAR * (sum(gaps) + quiet):
        return None
    return float(np.average(near, weights=counts))
