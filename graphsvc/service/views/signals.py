"""Series: those that an incident keeps, and those in the window."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from graphsvc.model import names
from graphsvc.model.errors import InputError, LimitError, NotFoundError
from graphsvc.model.records import STEP_MEASURES
from graphsvc.model.signals import SIGNALS, Signal
from graphsvc.model.times import duration
from graphsvc.scoring.stats.shifts import Floats, quantiles, sample
from graphsvc.series.window import Window
from graphsvc.service.past_series import Wanted
from graphsvc.service.views.incidents import StoredIncident
from graphsvc.service.views.scope import Scope

LONGEST_PAST_S, MARGIN_S = 7200.0, 600.0
_MOST_STEPS = 2000


@dataclass(frozen=True, slots=True)
class Series:
    """`low` and `high` bound the middle 80% of the part's peers. None is unknown."""

    part: str
    signal: str
    title: str
    unit: str
    axis: str  # what `times` holds: "time" (epoch seconds), "elapsed" (seconds) or "step"
    times: list[float]
    values: list[float | None]
    low: list[float | None] | None = None
    high: list[float | None] | None = None


class SignalViews(Scope):
    def evidence_series(self, ids: Iterable[str]) -> dict[str, list[Series]]:
        """By incident: its job's pace (the signal "pace"), then the culprit's signals."""
        found: dict[str, list[Series]] = {each: [] for each in ids}
        for row in self._read("evidence_series", keys=list(found)):
            found[row["id"]] = [Series(**each) for each in json.loads(row["series"])]
        return found

    def series(
        self,
        part: str,
        signals: Sequence[str] | None = None,
        since: float | None = None,
        until: float | None = None,
    ) -> list[Series]:
        """A cable has its ends' signals; a job or rank, its step records. Peers are all parts
        of the same kind, or the job's ranks. A stored snapshot has no samples."""
        period = (-np.inf if since is None else since, np.inf if until is None else until)
        wanted, measured = self._wanted(signals), self._measured()
        if job := names.job_of(part):
            steps = self._steps(job)
            return [] if steps is None else _of_steps(part, steps, wanted, period)
        with self._window() as window:
            cuts = [
                cut
                for signal in wanted
                if window and signal in measured
                for cut in _cuts(window, signal, part, period)
            ]
        return [_of_cut(*cut) for cut in cuts]

    def past_series(
        self, part: str, since: float, until: float, signals: Sequence[str] | None = None
    ) -> list[Series]:
        """As `series`, but a live cluster reads Prometheus and its own store, without peers."""
        if until < since:
            raise InputError("the period ends before it begins")
        if until > since + LONGEST_PAST_S:
            raise LimitError(f"past series cover {duration(LONGEST_PAST_S)} at most")
        if not self.live:
            return self.series(part, signals, since, until)
        asked, job, kind = self._wanted(signals), names.job_of(part), names.kind_of(part)
        sort = "end" if kind in ("link", "nic", "port") else kind
        own = [name for name, each in self._measured().items() if each.part == sort]
        own = [name for name in asked if name in own]
        period = since, min(until, self.now())
        if since > self.now() or not (own or job):
            return []
        parts = _ends_of(part) if kind == "link" else [part]
        window, steps = self.live.past_samples(Wanted(parts, own, *period, job))
        if job:
            return [] if steps is None else _of_steps(part, steps, asked, period)
        cuts = (cut for signal in own for cut in _cuts(window, signal, part, period))
        return [_of_cut(*cut[:-1], np.empty((0, 0), np.float32)) for cut in cuts]

    def incident_series(
        self, incident: StoredIncident, part: str | None, signals: Sequence[str] | None = None
    ) -> list[Series]:
        """Of a part, by default the root, from a little before the incident to a little after."""
        name = part or incident.root
        if part and not self._read("parts_named", keys=[part]):
            raise NotFoundError(f"there is no part named {part!r} in {self.cluster}")
        began, ended = incident.since or incident.opened, incident.until or self.now()
        # A cause may show for days before it harms a job, and the harm is what is asked about.
        since = max(began, incident.opened - LONGEST_PAST_S / 2) - MARGIN_S
        return self.past_series(name, since, min(ended + MARGIN_S, since + LONGEST_PAST_S), signals)

    def _measured(self) -> Mapping[str, Signal]:
        return self._flow.signals if self._flow else SIGNALS

    def _wanted(self, signals: Sequence[str] | None) -> list[str]:
        known = [*self._measured(), *STEP_MEASURES]
        if unknown := [each for each in signals or () if each not in known]:
            raise InputError(f"{unknown[0]!r} is no signal; they are {', '.join(known)}")
        return list(dict.fromkeys(signals or known))


def unit_of(signal: Signal) -> str:
    return f"{signal.unit}/s" if signal.counter else signal.unit


def step_title(measure: str) -> tuple[str, str]:
    """A step measure's title and unit."""
    return measure.removesuffix("_s").replace("_", " "), "s" if measure.endswith("_s") else ""


def listed(values: Floats) -> list[float | None]:
    return [float(f"{v:.5g}") if abs(v) < np.inf else None for v in values.tolist()]


def _cuts(
    window: Window, signal: str, part: str, period: tuple[float, float]
) -> Iterable[tuple[str, Signal, Floats, Floats, Floats]]:
    """Copies of a part's row and of some of its peers' rows."""
    about, is_cable = window.signals[signal], part.startswith("link/")
    of_ends = is_cable or part.startswith(("nic/", "port/"))
    series = window.get(signal) if of_ends == (about.part == "end") else None
    if series is None:
        return
    slots = (series.times >= period[0]) & (series.times <= period[1])
    for name in _ends_of(part) if is_cable else [part]:
        if name in series.row_of:
            peers = sample(series.values)[:, slots]
            yield name, about, series.times[slots], series.values[series.row_of[name], slots], peers


def _ends_of(link: str) -> list[str]:
    """Each end is a port or a NIC; the name alone does not say which."""
    ends = [end.replace(":", "/", 1) for end in names.id_of(link).split("--")]
    return [f"{kind}/{end}" for end in ends for kind in ("port", "nic")]


def _of_cut(part: str, about: Signal, times: Floats, values: Floats, peers: Floats) -> Series:
    band = [listed(quantiles(peers, share, 0)) for share in (0.1, 0.9) if len(peers) > 1]
    titles = about.name, about.title, unit_of(about)
    return Series(part, *titles, "time", times.tolist(), listed(values), *band)


def _of_steps(
    part: str, rows: pd.DataFrame, wanted: Sequence[str], period: tuple[float, float]
) -> list[Series]:
    rows = rows[~((rows["time"] < period[0]) | (rows["time"] > period[1]))]
    rows = rows.drop_duplicates(["step", "rank"], keep="last")
    rows = rows[rows["step"].isin(rows["step"].unique()[-_MOST_STEPS:])]
    by_step = rows.groupby("step")
    times = by_step["time"].max()
    own = rows
    if part.startswith("rank/"):
        number = names.local_of(part)
        own = rows[rows["rank"] == (int(number) if number.isdecimal() else np.nan)]
    axis = "time" if times.notna().all() else "step"
    xs = [float(each) for each in (times if axis == "time" else times.index)]
    order = np.argsort(xs, kind="stable")

    def ordered(column: "pd.Series[float]") -> list[float | None]:
        return listed(column.reindex(times.index).to_numpy(np.float64)[order])

    found = []
    for measure in wanted:
        if measure in STEP_MEASURES and measure in own and own[measure].notna().any():
            values = ordered(own.groupby("step")[measure].median())
            shares = (0.1, 0.9) if len(rows) > len(times) else ()
            band = [ordered(by_step[measure].quantile(share)) for share in shares]
            found.append(
                Series(part, measure, *step_title(measure), axis, sorted(xs), values, *band)
            )
    return found
