"""The one flow, from records to incidents. A folder runs it once; the service, on a schedule."""

import json
import threading
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import partial

from graphsvc.faults.catalogue import CATALOGUE, Catalogue
from graphsvc.fitness.recorder import FitnessRecorder
from graphsvc.fleet.recorder import FleetRecorder
from graphsvc.graph.backlog import Backlog
from graphsvc.graph.database import Database, Row
from graphsvc.graph.findings import FindingStore, event_name, save_events
from graphsvc.graph.messages import messages_property
from graphsvc.graph.placed_jobs import placed_jobs
from graphsvc.graph.writer import Joined, TopologyWriter
from graphsvc.incidents.cases import keep_case
from graphsvc.incidents.evidence import evidence_series
from graphsvc.incidents.history import Change, IncidentHistory
from graphsvc.incidents.next_step import with_judged_steps
from graphsvc.ingest.collect.clocks.arrivals import Arrivals
from graphsvc.ingest.metrics.collector import collector_paused
from graphsvc.model import names
from graphsvc.model.errors import GraphsvcError
from graphsvc.model.findings import Event, JobHealth
from graphsvc.model.fitness import HostFitness
from graphsvc.model.memo import remembered
from graphsvc.model.placement import PlacedJob
from graphsvc.model.records import PartRef, Records, SeriesBatch
from graphsvc.model.report import Incident, Report
from graphsvc.model.signals import SIGNALS, Signal
from graphsvc.readings.recorder import ReadingRecorder
from graphsvc.scoring.isolation import failure
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.steady import SteadyJobs
from graphsvc.series.window import Window
from graphsvc.service.assess import Assessment, assess
from graphsvc.service.journal import Journal
from graphsvc.service.runtime.gc_tuning import give_back_memory

# How far back a folder's jobs count, if its metrics do not reach further.
_SNAPSHOT_SPAN_S = 3600.0
# Alertmanager repeats a firing alert every few hours. One that it has not is taken to be over.
FIRING_S = 24 * 3600.0
_GIVE_BACK_BYTES = 1 << 26
_FEW_SAMPLES = 256  # as in one host's report, which is not worth copying


@dataclass
class Tick:
    """What one pass found. In the report, a live cluster's incidents are the open ones."""

    report: Report
    assessment: Assessment
    changes: list[Change] = field(default_factory=list)


class Flow:
    """Give it a `window` for a live cluster. Without one, the window covers what it is fed.

    `stores` are the sources that keep their samples. Their history is let go as it is taken in.
    """

    def __init__(
        self,
        database: Database,
        cluster: str,
        window: Window | None = None,
        signals: Mapping[str, Signal] = SIGNALS,
        catalogue: Catalogue = CATALOGUE,
        stores: Container[str] = (),
    ) -> None:
        self.database, self.cluster, self.window, self.signals = database, cluster, window, signals
        self.catalogue = catalogue
        self.window_lock = threading.Lock()  # held while the window changes
        self.journal = Journal()
        self._arrivals = Arrivals()
        self._live = window is not None
        self._writer = TopologyWriter(database, cluster)
        self._fleet = FleetRecorder(database, cluster, live=self._live)
        self._readings = ReadingRecorder(database, cluster)
        self._steady = SteadyJobs()
        self._sources: dict[str, Records] = {}
        self._keeping_samples = stores
        self._unread: list[tuple[str, Records]] = []
        self._unfit: list[HostFitness] = []
        self._unsaved: list[Event] = []
        self.joined: Joined | None = None
        self._placed: list[PlacedJob] | None = None
        self._layouts: dict[str, PlacedJob] = {}  # of the jobs that the graph has not touched since
        self._stores: tuple[FindingStore, IncidentHistory, FitnessRecorder] | None = None

    def __getstate__(self) -> dict[str, object]:
        """Incidents and hosts' records are read again, since people may change them meanwhile."""
        return vars(self) | {"_stores": None}

    def feed(self, source: str, records: Records) -> None:
        """A source's topology and placement replace what it said before. Its samples add up."""
        self._sources[source] = records
        self._unread.append((source, records))

    def drop_source(self, source: str) -> None:
        self._sources.pop(source, None)

    def listed_hosts(self) -> Iterator[str]:
        """Those that the sources' listings name, by our names for them."""
        listed: set[str] = set()
        for said in self._sources.values():
            for records in (said.hosts, said.gpus, said.nics, said.ranks):
                listed.update(each.host for each in records)
            listed.update(each.host for job in said.jobs for each in job.allocations)
            listed.update(host for switch in said.tree for host in switch.hosts)
        found = (self.joined and self.joined.resolve(PartRef("host", host)) for host in listed)
        return (names.id_of(name) for name in found if name)

    def forget_retired(self) -> None:
        """The next pass knows only of what the graph holds as current, and of the sources."""
        self._writer = TopologyWriter(self.database, self.cluster)

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """If the block fails, what it fed is withdrawn, and may be fed again."""
        before = dict(self._sources)
        try:
            yield
        except Exception:
            self.journal.drop_events(self._unsaved)
            self._sources, self._unread, self._unsaved, self._placed = before, [], [], None
            self._layouts = {}
            raise

    def tick(self, now: float, blind_spots: Sequence[str] = ()) -> Tick:
        """If Neo4j fails midway, nothing that was fed is lost: the next tick takes it up."""
        self.ingest(now)
        return self.judge(now, blind_spots)

    def judge(
        self, now: float, blind_spots: Sequence[str] = (), cut_off: Container[str] = ()
    ) -> Tick:
        """Diagnoses what has been ingested, and saves the findings and incidents.

        `cut_off` are the jobs whose steps come from a failing source. Their silence is no hang.
        """
        # After a failure, the stores start again from what the graph holds.
        stores, self._stores = self._stores, None
        findings, history, fitness = stores or (
            FindingStore(self.database, self.cluster, now),
            IncidentHistory(self.database, self.cluster, now, live=self._live),
            FitnessRecorder(self.database, self.cluster, now),
        )
        seen = self.observe(now)
        steps = self.journal.steps.less_silent(cut_off, now - 2 * seen.window.step)
        seen = replace(seen, steps=steps, open_findings=findings.open)
        # After a failure, too, every job is judged.
        steady, self._steady = self._steady, SteadyJobs()
        seen.steady = steady.spared(seen, steps)
        alerts = list(self.journal.alerts.values())
        joined = self.joined
        assessment = assess(self.database, self.cluster, seen, alerts, history.held)
        report, standings = assessment.report, assessment.scores.standings
        if self._live:
            steady.remember(seen, steps, standings, assessment.findings)
        report.blind_spots += [*blind_spots, *(self.joined.unjoined if self.joined else ())]

        report.corrections += self._arrivals.corrections()
        if self._live:  # its pages and answers have one list for all that limits the diagnosis
            report.blind_spots += report.corrections

        judged = {names.job(job.id) for job in report.jobs if job.state != "unknown"}
        seen_parts = _together(assessment.scores.scored_parts, judged)
        findings.save(assessment.findings, seen_parts, now, blind=seen.is_blind)
        changes = history.update(
            report.incidents,
            {job.id: job for job in report.jobs},
            now,
            lambda incident: evidence_series(incident, standings.get(incident.jobs[0]), seen),
            lambda incident: findings.names_of(incident.explains) + _events_of(incident, seen),
            seen_parts.__contains__,
        )
        keep_case(self.database, self.cluster, assessment.recorder, report.incidents, changes)
        self._save_state(report, assessment.scores.coverage, seen.steady)
        failed: list[str] = []
        # Neo4j writes the readings while the ledger is worked out.
        with _alone("readings", failed), Backlog() as backlog:
            backlog.add(partial(self._readings.record, seen, joined, assessment.scores.findings))
            booked = self._fleet.record(seen, assessment.scores)
        history.charge_from_ledger(booked, now)
        report = with_judged_steps(replace(report, incidents=history.open), standings)
        fitness.rejudge(history.newly_judged, now)
        with _alone("host_fitness", failed):
            self._unfit = fitness.record(
                seen, assessment.scores.findings, report, history.opened, joined, seen_parts
            )
        report.hosts = self._unfit
        if failed:
            report.blind_spots += failed
            self._save_state(report, assessment.scores.coverage, seen.steady)
        history.heed_judgements()
        self._stores, self._steady = (findings, history, fitness), steady
        return Tick(report, assessment, changes)

    @collector_paused()
    def ingest(self, now: float) -> None:
        """Brings the graph, the window and the journal up to date with what was fed."""
        joined = self.joined = self._writer.update(self._sources, now)
        if joined.changed:
            self._placed = None
            for job in list(self._layouts) if joined.only_jobs is None else joined.only_jobs:
                self._layouts.pop(job, None)
        with self.window_lock:
            if self.window is None:
                batches = [batch for _, records in self._unread for batch in records.series]
                self.window = Window.covering(batches, joined.resolve, now, self.signals)
            else:
                if joined.hardware_changed:
                    self.window.forget_names()
                self.window.advance(now)
                for source, records in self._unread:
                    is_kept = source in self._keeping_samples
                    for batch in _letting_go(records.series) if is_kept else records.series:
                        self.window.add(batch, joined.resolve, now)
            self.window.settle()
        for _, records in self._unread:
            timed = self._arrivals.corrected(records, now) if self._live else records
            self._unsaved += self.journal.add(timed, joined, now)
        self._unread = []
        if self._live:
            self._sources = {name: _without_samples(each) for name, each in self._sources.items()}
            self.journal.forget(float(self.window.times[0]), now - FIRING_S)
            self._arrivals.keep({*self.journal.steps, *(job.id for job in self._placed or ())})
        save_events(self.database, self.cluster, self._unsaved, now)
        self._unsaved = []

    def observe(self, at: float) -> Observations:
        """What has been ingested, as it stood at a moment, on the placement of that moment."""
        assert self.window is not None, "nothing has been ingested"
        start = float(self.window.times[0])
        since = min(start, at) if self._live else min(start, at - _SNAPSHOT_SPAN_S)
        communicators = {
            (each.job, each.id): each.ranks
            for records in self._sources.values()
            for each in records.communicators
        }
        return Observations(
            at,
            self.window,
            self._jobs(since, at),
            self.journal.steps,
            self.journal.events,
            self.journal.collectives,
            communicators,
            signals=self.signals,
            catalogue=self.catalogue,
        )

    def _jobs(self, since: float, at: float) -> list[PlacedJob]:
        """Reading 32,768 ranks takes a while, so a placement is kept until the graph changes."""
        placed = self._placed
        # A job that no scheduler lists ends by falling silent, which changes nothing in the graph.
        is_heard = all(job.start or job.id in self.journal.steps for job in placed or ())
        if placed and is_heard and all(job.end is None and job.moment <= at for job in placed):
            return [replace(job, moment=at) for job in placed]
        self._placed = placed_jobs(self.database, self.cluster, since, at, self._layouts)
        self._layouts = {job.id: job for job in self._placed}
        return self._placed

    def _save_state(
        self, report: Report, coverage: Mapping[str, int], unchanged: Container[str]
    ) -> None:
        state = {
            "at": report.at or 0.0,
            "coverage": json.dumps(coverage),
            "warnings": json.dumps([asdict(warning) for warning in report.warnings]),
            "blind_spots": report.blind_spots,
            **messages_property(report.warnings, report.blind_spots),
        }
        jobs = [_job_properties(job) for job in report.jobs if job.id not in unchanged]
        self.database.write("write/save_state", cluster=self.cluster, state=state, jobs=jobs)


@remembered()
def _together(parts: frozenset[str], jobs: set[str]) -> frozenset[str]:
    return parts | jobs


def _without_samples(records: Records) -> Records:
    """The window and the journal have them. The graph still asks which series a source lists."""
    records = replace(records, alerts=[]) if records.alerts else records
    if all(batch.values.size <= _FEW_SAMPLES for batch in records.series):
        return records
    return replace(records, series=[batch.keys_only() for batch in records.series])


def _letting_go(batches: list[SeriesBatch]) -> Iterator[SeriesBatch]:
    """Once used, a batch keeps only its last sample, so history shrinks as the window grows."""
    freed = 0
    for batch in batches:
        yield batch
        if len(batch.times) > 1:
            freed += batch.values.nbytes
            batch.times, batch.values = batch.times[-1:], batch.values[:, -1:].copy()
        if freed > _GIVE_BACK_BYTES:
            freed = 0
            give_back_memory()


def _job_properties(job: JobHealth) -> Row:
    shown = ("state", "slowdown", "since", "step_time_s", "expected_step_time_s", "basis")
    verdict = {name: getattr(job, name) for name in shown}
    return {"name": names.job(job.id), **verdict, **messages_property(job.basis)}


@contextmanager
def _alone(name: str, blind_spots: list[str]) -> Iterator[None]:
    """For what follows the diagnosis, and must not cost it."""
    try:
        yield
    except (GraphsvcError, OSError):
        raise
    except Exception as error:
        blind_spots.append(failure(name, error).text)


def _events_of(incident: Incident, seen: Observations) -> list[str]:
    explained = set(incident.explains)
    return [
        event_name(event)
        for event in seen.events
        if (event.part, f"{event.kind}_{event.code}" if event.code else event.kind) in explained
    ]
