"""Everything that a query can list, each with its traits."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from graphsvc.assistant.answers.inquiry import Inquiry
from graphsvc.assistant.answers.ties import Ties, user_of
from graphsvc.assistant.reading.query import ERROR_COUNTERS, NETWORK
from graphsvc.faults.catalogue import CATALOGUE
from graphsvc.faults.xids import OTHER_EVENTS, SXIDS, UNKNOWN, XIDS, Code
from graphsvc.model import names
from graphsvc.model.fitness import UNFIT
from graphsvc.model.kinds import HARMED_STATES
from graphsvc.model.readings import READ_AT
from graphsvc.service.hosts import Hosts
from graphsvc.service.paging import LARGEST_PAGE
from graphsvc.service.views import Job, StoredIncident

_RECORDS = ("incident", "error", "alert")
_CODES = {"xid": XIDS, "sxid": SXIDS}
_WORK = ("job", "user")
_MOST_WALKS = 20
_OUT_OF_SERVICE = {fault.kind for fault in CATALOGUE.values() if fault.leaves_part_down}


@dataclass(slots=True)
class Thing:
    name: str
    traits: set[str] = field(default_factory=set)
    facts: dict[str, Any] = field(default_factory=dict)
    weight: float = 1  # how many errors or alerts it stands for
    ties: set[str] = field(default_factory=set)  # of an incident, an error or an alert

    @property
    def kind(self) -> str:
        return names.kind_of(self.name)


@dataclass(slots=True)
class Trouble:
    """What is held against a part, or against what it holds."""

    traits: set[str] = field(default_factory=set)
    incidents: list[StoredIncident] = field(default_factory=list)
    remarks: dict[str, set[str]] = field(default_factory=dict)  # each with the traits it shows


def fault_traits(fault: str) -> set[str]:
    """`fault` is a name or a kind in the catalogue."""
    declared = [CATALOGUE[fault]] if fault in CATALOGUE else []
    declared = declared or [each for each in CATALOGUE.values() if each.kind == fault][:1]
    words = {fault, *(word for each in declared for word in (each.kind, *each.topics))}
    return {f"fault:{word}" for word in words} | ({"down"} if words & _OUT_OF_SERVICE else set())


def incident_traits(incident: StoredIncident) -> set[str]:
    states = {victim.state for victim in incident.victims}
    return fault_traits(incident.fault or incident.kind) | states | {incident.blame}


class Things:
    """It reads each kind once, and only if the question needs it."""

    def __init__(self, inquiry: Inquiry, ever: bool, *, ended_jobs: bool = False) -> None:
        self.inquiry, self._views, self._ever = inquiry, inquiry.views, ever
        self._period, self._ended_jobs = inquiry.question.period, ended_jobs
        self._roots: set[str] = set()  # of `troubles`
        self._read: dict[str, dict[str, Thing]] = {}
        self._by_tie: dict[str, dict[str, set[str]]] = {}

    def of(self, kind: str) -> dict[str, Thing]:
        if kind not in self._read:
            own = {
                "job": self._jobs,
                "user": self._users,
                "incident": self._incidents,
                "error": self._errors,
                "alert": self._alerts,
                "part": self._troubled_parts,
            }
            listed = own[kind]() if kind in own else self._parts(kind)
            self._read[kind] = {thing.name: thing for thing in listed}
        return self._read[kind]

    def tied(self, name: str, kind: str) -> set[str]:
        own = names.kind_of(name)
        if own in _RECORDS:
            ties = self.of(own)[name].ties if name in self.of(own) else set()
            if kind == "part":
                return set(ties)
            found = {each for each in ties if names.kind_of(each) == kind}
            return found | self._tied_to(name, kind) if kind in _RECORDS else found
        if kind in (*_RECORDS, "part"):
            return self._tied_to(name, kind)
        return self.ties.of(name, kind)

    def _tied_to(self, name: str, kind: str) -> set[str]:
        """The records that name it, or the parts in trouble that it holds."""
        if kind not in self._by_tie:
            index = self._by_tie[kind] = defaultdict(set)
            for each in self.of(kind).values():
                for tie in self.ties.holders(each.name) if kind == "part" else each.ties:
                    index[tie].add(each.name)
        return self._by_tie[kind][name]

    def reached(self, sources: set[str], kind: str) -> set[str]:
        """As `tied`, with the jobs whose traffic only crosses a cable or a switch."""
        found = {each for name in sources for each in self.tied(name, kind)}
        crossed = [name for name in sources if names.kind_of(name) in NETWORK]
        if kind in _WORK and len(crossed) <= _MOST_WALKS:
            for part in crossed:
                for exposed in self._views.blast_radius(part).jobs:
                    found.update([exposed.job.name] if kind == "job" else user_of(exposed.job))
        return found

    @cached_property
    def jobs(self) -> dict[str, Job]:
        """A live cluster keeps a month of ended jobs, which few questions are about."""
        views, since = self._views, None
        if self._period:
            since = self._period.since
        elif not (self._ever or self._ended_jobs or views.is_snapshot()):
            since = views.now()
        jobs = views.jobs_since(since)
        named = set(map(names.job_of, self.inquiry.question.subjects.found))
        named.update(job for each in self.incidents.values() for job in each.jobs)
        jobs |= views.jobs_by_id(named - jobs.keys())
        found = sorted(jobs.values(), key=lambda job: (-job.gpus, job.id))
        return {job.name: job for job in found}

    @cached_property
    def ties(self) -> Ties:
        return Ties(self._views, self.jobs)

    @cached_property
    def incidents(self) -> dict[str, StoredIncident]:
        """The costliest first, with the open ones before the rest."""
        listed = self.inquiry.of_the_cluster(ever=self._ever)
        return {f"incident/{each.id}": each for each in listed}

    @cached_property
    def troubles(self) -> dict[str, Trouble]:
        say, found = self.inquiry.say, defaultdict[str, Trouble](Trouble)

        def remark(part: str, text: str, traits: set[str]) -> None:
            self._roots.add(part)
            for holder in self.ties.holders(part):
                if names.kind_of(holder) not in _WORK:
                    found[holder].traits |= traits
                    found[holder].remarks[text] = traits

        for incident in self.incidents.values():
            self._roots.add(incident.root)
            for holder in self._ties_of(incident):
                # A GPU is not bad because the program on it ran out of memory.
                kind = names.kind_of(holder)
                is_bad = incident.blame == "hardware" or holder == incident.root or kind in _WORK
                is_bad |= incident.blame == "unknown" and kind in ("host", "rack")
                found[holder].traits |= incident_traits(incident) | ({"bad"} if is_bad else set())
                found[holder].incidents.append(incident)
        for warning in self.inquiry.overview.warnings:
            traits = {"bad", "warned", *fault_traits(warning.kind)} - {"down"}
            remark(warning.root, say.warning(warning), traits)
        for host in Hosts(self._views).fitness(UNFIT):
            for reason in host.reasons:
                if not found[reason.root].incidents and not found[reason.root].remarks:
                    text = f"{reason.root}: {say.word(reason.text)}"
                    remark(reason.root, text, {"bad", *fault_traits(reason.kind)})
        anomalous = self._views.parts(anomalous=True, first=LARGEST_PAGE).items
        fresh = [part.name for part in anomalous if part.name not in self._roots]
        for listed in self._views.findings(fresh).values():
            for each in listed:
                if each.until is None and each.role == "cause" and each.part in fresh:
                    text = f"{each.part}: {say.reading(each.signal, each.text)}"
                    twin = {"rank": "gpu", "port": "link", "nic": "link"}.get(
                        names.kind_of(each.part)
                    )
                    if not self._roots & self.ties.of(each.part, twin or ""):
                        remark(each.part, text, fault_traits(each.kind) - {"down"})
        return dict(found)

    def _ties_of(self, incident: StoredIncident) -> set[str]:
        held = {n for n in self.ties.holders(incident.root) if names.kind_of(n) not in _WORK}
        harmed = [names.job(job) for job in incident.jobs]
        users = (user for job in harmed for user in user_of(self.jobs.get(job)))
        return {incident.root, *held, *harmed, *users}

    def _held_against(self, name: str) -> set[str]:
        return set(self.troubles[name].traits) if name in self.troubles else set()

    def _stored(self, kind: str, counters: list[str] | None = None) -> list[dict[str, Any]]:
        rows = self._views.database.read(
            "read/parts_of_kind", cluster=self._views.cluster, prefix=f"{kind}/", counters=counters
        )
        return [row["part"] for row in rows]

    def _parts(self, kind: str) -> Iterator[Thing]:
        for facts in self._stored(kind):
            name, traits = facts["name"], self._held_against(facts["name"])
            traits.add("busy" if name in self.ties.taken else "idle")
            if kind == "host":
                fitness = facts.get("fitness", "unknown")
                traits |= {fitness, *(("unfit", "bad") if fitness in UNFIT else ())}
            elif "bad" in traits:
                traits |= {"faulty", "suspect"}
            if kind == "gpu" and "busy" in traits and facts.get("utilization") == 0:
                traits.add("resting")
            if kind == "switch":
                traits.add("leaf" if facts.get("tier") == 1 else "spine")
            if kind == "link":
                traits |= {"uplink"} if facts.get("tier") else set()
                traits |= {"down", "bad"} if facts.get("missing_since") else set()
            if not self._is_seen(name, facts):
                traits |= {"unseen", "down"} if kind == "host" else {"unseen"}
            traits |= {"failed"} if "bad" in traits else set() if "unseen" in traits else {"ok"}
            traits |= {"slow"} if "fault:link_speed" in traits else set()
            yield Thing(name, traits, facts)

    def _is_seen(self, name: str, facts: dict[str, Any]) -> bool:
        kind = names.kind_of(name)
        if kind == "host":
            return bool(facts.get("fitness", "unknown") != "unknown")
        if "anomaly_score" in facts or READ_AT in facts:
            return True
        if kind == "link":
            ends = (self.of(names.kind_of(end)).get(end) for end in self.ties.ends.get(name, ()))
        elif kind in ("rack", "building", "nvlink", "rank"):
            ends = (self.of("gpu").get(gpu) for gpu in self.ties.of(name, "gpu"))
        else:
            return False
        return any(end and "unseen" not in end.traits for end in ends)

    def _troubled_parts(self) -> Iterator[Thing]:
        troubles = self.troubles
        for name, part in self._views.parts_named(self._roots).items():
            facts = part.properties | part.readings | {"anomaly_score": part.anomaly_score}
            yield Thing(name, troubles.get(name, Trouble()).traits | {"bad"}, facts)

    def _jobs(self) -> Iterator[Thing]:
        for name, job in self.jobs.items():
            traits = self._held_against(name) - {*HARMED_STATES, "down"}
            if self._period and not self._period.overlaps(job.start, job.end):
                continue
            traits |= {job.state, job.status, "ended" if job.end is not None else "current"}
            for incident in self.troubles[name].incidents if name in self.troubles else ():
                harms = {each.state for each in incident.victims if each.job_id == job.id}
                traits |= {"current", *(harms if self._period or self._ever else ())}
            if job.start and not (self._period and job.start < self._period.since):
                traits.add("started")
            traits |= {"failed"} if job.status in ("node_fail", "timeout") else set()
            traits |= {"down"} if traits & {"failed", "hung"} else set()
            if traits.intersection(HARMED_STATES):
                traits |= {"bad", "harmed"}
            traits |= {"healthy": {"ok"}, "unknown": {"unseen"}}.get(job.state, set())
            yield Thing(name, traits, {"title": job.title, "kind": job.state})

    def _users(self) -> Iterator[Thing]:
        return (Thing(user) for job in self.jobs.values() for user in user_of(job))

    def _incidents(self) -> Iterator[Thing]:
        for name, each in self.incidents.items():
            marks = {
                "acknowledged": each.acknowledged_by,
                "silenced": (each.silenced_until or 0) > self._views.clock(),
            }
            if said := each.judgement:
                marks |= {"judged": True, said.outcome: True, "overruled": said.overrules}
            traits = {"bad", each.status, *incident_traits(each), *filter(marks.get, marks)}
            yield Thing(name, traits, {"kind": each.kind}, ties=self._ties_of(each))

    def _alerts(self) -> Iterator[Thing]:
        for name, incident in self.incidents.items():
            about = self.of("incident")[name]
            for alert, count in incident.alert_counts.items():
                facts = {"kind": alert, "part": incident.root}
                yield Thing(
                    f"alert/{alert}/{name}", about.traits, facts, count, {name, *about.ties}
                )

    def _errors(self) -> Iterator[Thing]:
        say, period = self.inquiry.say, self._period
        for row in self._views.database.read(
            "read/logged_errors",
            cluster=self._views.cluster,
            kinds=[*_CODES, *OTHER_EVENTS],
            since=period and period.since,
            until=period and period.until,
        ):
            kind, number = row["kind"], row["code"]
            code: Code = _CODES[kind].get(number, UNKNOWN) if kind in _CODES else OTHER_EVENTS[kind]
            blame = "workload" if code.severity == "application" else "hardware"
            traits = {code.severity, blame, *fault_traits(code.kind)}
            traits |= {"xid"} if kind in _CODES else set()
            traits |= {f"code:{number}"} if kind == "xid" and number else set()
            title = f"{kind.replace('xid', 'Xid').replace('sX', 'SX')} {number or ''}".strip()
            facts = {"kind": f"{title} ({say(*code.meaning)})", "last": row["last"]}
            yield self._error(row["part"], traits, facts, row["count"])
        if period and period.until < self._views.now():
            return  # the counters cover only the last half hour
        counters = [reading.name for reading in ERROR_COUNTERS.values()]
        for part in (p for kind in ("gpu", "nic", "port") for p in self._stored(kind, counters)):
            for signal, reading in ERROR_COUNTERS.items():
                if count := part.get(reading.name):
                    faults = [
                        f for f in CATALOGUE.values() if any(c.signal == signal for c in f.counters)
                    ]
                    traits = {"hardware", f"counter:{signal}"}
                    traits.update(*(fault_traits(each.name) for each in faults))
                    yield self._error(
                        part["name"], traits, {"kind": say.word(reading.title)}, count
                    )

    def _error(self, part: str, traits: set[str], facts: dict[str, Any], count: float) -> Thing:
        ties = self.ties.holders(part)
        for name, incident in self.of("incident").items():
            if self.incidents[name].root in ties:
                ties |= {name, *(n for n in incident.ties if names.kind_of(n) in _WORK)}
        name = f"error/{part}/{facts['kind']}"
        return Thing(name, {"bad", *traits}, facts | {"part": part}, count, ties)
