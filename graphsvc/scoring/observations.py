"""Everything that scoring looks at, cut off at the moment being judged."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import repeat
from typing import Any, Protocol

import numpy as np
import pandas as pd

from graphsvc.faults.catalogue import CATALOGUE, Catalogue
from graphsvc.model import names
from graphsvc.model.findings import Event, Finding
from graphsvc.model.memo import remembered
from graphsvc.model.placement import PlacedJob
from graphsvc.model.records import CollectiveRecord
from graphsvc.model.signals import SIGNALS, Signal
from graphsvc.scoring.stats.shifts import Floats, Held, Rows
from graphsvc.series.remote_rows import copy_of
from graphsvc.series.resampling import Resampled
from graphsvc.series.slots import as_run
from graphsvc.series.split import SplitWindow
from graphsvc.series.steps import column_of
from graphsvc.series.window import Series, Window

# A part that has said nothing for this many slots is no longer seen.
FRESH_SLOTS = 4
_RECENT_S = 180.0  # of slow scrapes, only the newest say how a part is now


class Samples(Protocol):
    """A window, or the excerpt of one that a task on a shard reads."""

    step: float

    @property
    def times(self) -> np.typing.NDArray[np.float64]: ...

    def signal_names(self) -> list[str]: ...

    def get(self, signal: str) -> Series | None: ...


@dataclass
class Observations:
    now: float
    window: Samples
    jobs: Sequence[PlacedJob] = ()
    steps: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    events: Sequence[Event] = ()
    collectives: Sequence[CollectiveRecord] = ()
    communicators: Mapping[tuple[str, str], Sequence[int]] = field(default_factory=dict)
    open_findings: Mapping[tuple[str, str], Finding] = field(default_factory=dict)
    signals: Mapping[str, Signal] = field(default_factory=lambda: SIGNALS)
    catalogue: Catalogue = field(default_factory=lambda: CATALOGUE)
    as_stored: bool = False  # True leaves the window's own slots as they are
    # By job, the standings that still hold, of those that this pass does not judge.
    steady: Mapping[str, Any] = field(default_factory=dict)
    _series: dict[str, Series | None] = field(default_factory=dict, init=False)
    _rows: dict[object, tuple[object, list[str], Rows]] = field(default_factory=dict, init=False)
    _job_steps: dict[object, pd.DataFrame | None] = field(default_factory=dict, init=False)

    @cached_property
    def _samples(self) -> Samples:
        if isinstance(self.window, Window) and not self.as_stored:
            return Resampled(self.window, self.now)
        return self.window

    @cached_property
    def step(self) -> float:
        """The time between slots, each of which holds a sample of its own."""
        return self._samples.step if len(self._samples.times) > 1 else 30.0

    @property
    def coarsest_step(self) -> float:
        """The time between the samples of the slowest source."""
        return self._samples.coarsest if isinstance(self._samples, Resampled) else self.step

    @property
    def is_blind(self) -> bool:
        """A shard is lost, so no series is shown."""
        return isinstance(self.window, SplitWindow) and bool(self.window.lost)

    @property
    def corrections(self) -> list[str]:
        return self._samples.corrections() if isinstance(self._samples, Resampled) else []

    @cached_property
    def times(self) -> np.typing.NDArray[np.float64]:
        return self._samples.times[self._samples.times < self.now + self.step]

    def series(self, signal: str) -> Series | None:
        """To read all its rows, go to where it is held, with `partitioning.beside`."""
        if signal not in self._series:
            self._series[signal] = self._read(signal)
        return self._series[signal]

    def _read(self, signal: str) -> Series | None:
        window, slots = self.window, len(self.times)
        far = window if isinstance(window, SplitWindow) and window.is_elsewhere(signal) else None
        whole = (far or self._samples).get(signal)
        if whole is None or not whole.parts or not slots:
            return None
        values = whole.values
        if far:
            cut = partial(_cut, self.now, self.as_stored, signal)
            values = far.rows(signal, (len(whole.parts), slots), cut)
        elif values.shape[1] > slots:
            values = values[:, :slots]
        return Series(signal, whole.parts, whole.row_of, self.times, values, whole.totals)

    def matrix(self, signal: str, parts: Sequence[str]) -> Floats | None:
        """One row a part, NaN for those without the signal. None if no part has it."""
        series = self.series(signal)
        return None if series is None else _some_rows(series, self.rows_of(series, parts))

    def alongside(self, signal: str, other: Series, rows: Rows, slots: int = 0) -> Floats | None:
        """The `matrix` of the parts in those rows of another series, or its last `slots`."""
        if (series := self.series(signal)) is None:
            return None
        if series.row_of is not other.row_of:
            rows = self.rows_of(series, [other.parts[row] for row in rows.tolist()])
        return _some_rows(series, rows, slots)

    def rows_of(self, series: Series, parts: Sequence[str]) -> Rows:
        """-1 for a part without the signal. The signals of one exporter share the answer."""
        mark, listed = (id(series.row_of), len(parts)), list(parts)
        known = self._rows.get(mark)
        if known is None or known[1] != listed:
            rows = np.fromiter(map(series.row_of.get, parts, repeat(-1)), np.intp, len(parts))
            known = self._rows[mark] = series.row_of, listed, rows
        return known[2]

    @cached_property
    def sending_nics(self) -> Mapping[str, list[int]]:
        """By host, the rows of its NICs in `sent_bytes`."""
        series = self.series("sent_bytes")
        return _nics_by_host(series.parts if series else [])

    def recent(self, signal: str, part: str) -> float | None:
        """The median of a part's fresh samples."""
        series = self.series(signal)
        if series is None or part not in series.row_of:
            return None
        tail = series.values[series.row_of[part], -FRESH_SLOTS:]
        known = tail[np.isfinite(tail)][-max(1, round(_RECENT_S / self.step)) :]
        return float(np.median(known)) if known.size else None

    def onset_time(self, slot: int) -> float:
        """A change first seen in a slot began, on average, half a slot earlier."""
        return float(self.times[slot]) - (self.step / 2 if slot else 0.0)

    def held(self, signal: str, row_of: Mapping[str, int]) -> Held:
        """The frozen references of the open findings about these rows."""
        return {
            row_of[finding.part]: finding.facts.reference
            for finding in self._open_by_signal.get(signal, ())
            if finding.part in row_of and finding.facts.reference is not None
        }

    def job_events(self, job: PlacedJob, kinds: Iterable[str] | None = None) -> list[Event]:
        """What this attempt of the job logged."""
        wanted = None if kinds is None else set(kinds)
        start = job.start or -np.inf
        return [
            event
            for event in self._events_by_job.get(job.id, ())
            if (wanted is None or event.kind in wanted)
            and (event.time is None or start <= event.time <= self.now)
        ]

    def job_steps(self, job: PlacedJob) -> pd.DataFrame | None:
        """The steps of this attempt."""
        if job.id not in self.steps:
            return None
        span = job.id, job.start or -np.inf, min(self.now, job.end or np.inf) + 1
        if span not in self._job_steps:
            rows, times = self.steps[job.id], column_of(self.steps, job.id, "time")
            inside = np.flatnonzero(~((times < span[1]) | (times > span[2])))
            # Rows are mostly in order of time, and a slice of them copies nothing.
            self._job_steps[span] = rows.iloc[as_run(inside)] if len(inside) else None
        return self._job_steps[span]

    @cached_property
    def _open_by_signal(self) -> dict[str, list[Finding]]:
        found: dict[str, list[Finding]] = {}
        for finding in self.open_findings.values():
            found.setdefault(finding.signal, []).append(finding)
        return found

    @cached_property
    def _events_by_job(self) -> dict[str, list[Event]]:
        found: dict[str, list[Event]] = {}
        for event in self.events:
            if job := names.job_of(event.part):
                found.setdefault(job, []).append(event)
        return found


def _some_rows(series: Series, rows: Rows, slots: int = 0) -> Floats | None:
    if (rows < 0).all():
        return None
    values: Floats = series.values[rows, -slots:]
    values[rows < 0] = np.nan
    return values


@remembered()
def _nics_by_host(parts: list[str]) -> Mapping[str, list[int]]:
    rows = defaultdict(list)
    for row, part in enumerate(parts):
        if part.startswith("nic/"):
            rows[names.owner_of(part)].append(row)
    return rows


def shared_by_readers(window: SplitWindow, now: float, as_stored: bool) -> Observations:
    """A shard resamples each of its signals once, however many ask for it."""
    seen = Observations(now, window, signals=window.signals, as_stored=as_stored)
    shared: Observations = window.memo.setdefault((now, as_stored), seen)
    return shared


def _cut(now: float, as_stored: bool, signal: str, index: Any, window: SplitWindow) -> Any:
    series = shared_by_readers(window, now, as_stored).series(signal)
    return copy_of(series.values, index) if series else None
