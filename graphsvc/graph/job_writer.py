"""Keeps jobs, their attempts and their ranks current. A job that has not changed is not touched."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product

from graphsvc.graph.changes import Changes
from graphsvc.graph.database import Database
from graphsvc.graph.join import draw_jobs
from graphsvc.graph.join.attempts import ENDED, Attempt, detail, merge_attempts
from graphsvc.graph.join.drawing import Node, Relationship
from graphsvc.graph.join.fabric import Fabric
from graphsvc.graph.join.hardware import Hardware
from graphsvc.graph.join.job_facts import JOB_LISTS, JobFacts, facts_by_job
from graphsvc.graph.join.placement import Rank, extent, place
from graphsvc.graph.join.traffic import flows, note_nics
from graphsvc.graph.join.unjoined import Unjoined
from graphsvc.graph.sync import Sync
from graphsvc.model import names
from graphsvc.model.records import Records

# An empty listing may be a scheduler that is restarting, so it must last before it ends jobs.
EMPTY_LISTING_GRACE_S = 300.0


@dataclass(slots=True)
class Plan:
    job: str
    facts: JobFacts
    stored: dict[str, Attempt]
    attempts: list[Attempt]
    unheard_since: float | None  # set once no source mentions the job
    ranks: dict[str, dict[int, Rank]] = field(default_factory=dict)  # of the attempts to draw


@dataclass(slots=True)
class _Writes:
    nodes: list[Node] = field(default_factory=list)
    relationships: list[Relationship] = field(default_factory=list)
    erased: list[Attempt] = field(default_factory=list)
    redated: list[Attempt] = field(default_factory=list)
    redrawn: dict[str, list[int]] = field(default_factory=dict)


class JobWriter:
    def __init__(self, database: Database, cluster: str, sync: Sync, hardware: Hardware) -> None:
        self._database, self._cluster = database, cluster
        self._sync, self._hardware = sync, hardware
        self._changes = Changes()
        self._by_source: dict[tuple[str, tuple[str, ...]], dict[str, JobFacts]] = {}
        self._facts: dict[str, JobFacts] = {}
        self._hosts: dict[str, tuple[str, ...]] = {}  # of running jobs
        self._drawn: defaultdict[str, set[str]] = defaultdict(set)
        self._unplaced: dict[str, int] = {}
        self._empty_since: dict[str, float] = {}
        rows = database.read("read/unfinished_jobs", cluster=cluster)
        self._listed_by: dict[str, str] = {r["job"]: r["source"] for r in rows if r["source"]}
        self._news: set[str] = {row["job"] for row in rows if row["heard"]}

    def read(self, sources: Mapping[str, Records]) -> None:
        """Finds the jobs of which there is news, and adds the hosts that they name."""
        touched: set[str] = set()
        for source, lists in self._by_source.keys() | product(sources, JOB_LISTS):
            records = sources.get(source) or Records()
            news = [
                self._changes.is_news(
                    (source, key), getattr(records, key), comparable=key != "steps"
                )
                for key in lists
            ]
            if any(news):
                said = Records(**{key: getattr(records, key) for key in lists})
                old = self._by_source.get((source, lists), {})
                new = self._by_source[source, lists] = facts_by_job(source, said)
                touched.update(job for job in old.keys() | new if old.get(job) != new.get(job))
        in_order = [self._by_source[each] for each in sorted(self._by_source)]
        for job in touched:
            facts = JobFacts()
            for by_job in in_order:
                if job in by_job:
                    facts.extend(by_job[job])
            if facts != self._facts.get(job):
                self._facts[job] = facts
                self._news.add(job)
                for record in facts.attempts:
                    for allocation in record.allocations:
                        self._hardware.host(allocation.host)

    def plan(self, sources: Mapping[str, Records], now: float, *, rewired: bool) -> list[Plan]:
        """Places ranks, which may add the GPUs and NICs that only a job's log knows of."""
        vanished = self._vanished(sources, now)
        jobs, self._news = self._news | vanished.keys(), set()
        changed = self._hardware.changed_hosts
        if rewired or changed:
            jobs.update(j for j, on in self._hosts.items() if rewired or not changed.isdisjoint(on))
        stored = self._stored(jobs)
        plans = []
        for job in sorted(jobs):
            facts = self._facts.get(job, JobFacts())
            attempts = merge_attempts(job, stored[job], facts.attempts, facts.source, now)
            mentioned = any(job in said for said in self._by_source.values())
            if mentioned and not attempts and not facts.attempts:
                attempts = [Attempt(job, 0.0)]
            if job in vanished and attempts and attempts[-1].end is None:
                attempts[-1].status, attempts[-1].end = ENDED, vanished[job]
            by_name = {each.name: each for each in stored[job]}
            plans.append(Plan(job, facts, by_name, attempts, None if mentioned else now))
            if mentioned:
                self._place(plans[-1])
        return plans

    def _vanished(self, sources: Mapping[str, Records], now: float) -> dict[str, float]:
        """When each running job left the listing of the scheduler that had it."""
        ends = {}
        for source, records in sources.items():
            if records.jobs or records.problems:
                self._empty_since.pop(source, None)
                if records.jobs:
                    ends[source] = now
            elif now - self._empty_since.setdefault(source, now) >= EMPTY_LISTING_GRACE_S:
                ends[source] = self._empty_since[source]
        return {
            job: ends[source]
            for job, source in self._listed_by.items()
            if source in ends and not (job in self._facts and self._facts[job].attempts)
        }

    def _stored(self, jobs: set[str]) -> defaultdict[str, list[Attempt]]:
        stored = defaultdict(list)
        if jobs:
            wanted = list(map(names.job, jobs))
            for row in self._database.read(
                "read/stored_attempts", cluster=self._cluster, jobs=wanted
            ):
                stored[row["job"]].append(Attempt(hosts=tuple(row.pop("hosts")), **row))
        return stored

    def _place(self, plan: Plan) -> None:
        for attempt in plan.attempts:
            if attempt.scheduler and not attempt.allocations and attempt.layout:
                continue
            ranks = place(self._hardware, attempt, plan.facts)
            note_nics(self._hardware, ranks, plan.facts.channels)
            evidence = plan.facts.evidence + detail(attempt.allocations)
            # A rotated log knows less than is stored, and today's hardware is not an old job's.
            settled = attempt.layout and attempt.end is not None
            if evidence > attempt.evidence or (evidence == attempt.evidence and not settled):
                attempt.evidence = evidence
                attempt.hosts, attempt.gpus = extent(self._hardware, attempt, ranks)
                plan.ranks[attempt.name] = ranks

    def write(self, plans: list[Plan], fabric: Fabric, now: float) -> None:
        writes = _Writes()
        for plan in plans:
            self._draw(plan, fabric, writes)
        sync = self._sync
        sync.run("write/erase_layouts", [_span(attempt) for attempt in writes.erased])
        sync.write(writes.nodes, now)
        sync.relate(writes.relationships)
        sync.run("write/date_layouts", [_span(attempt) for attempt in writes.redated])
        redrawn = [(names.job(job), ranks) for job, ranks in writes.redrawn.items()]
        sync.forget(row["name"] for row in sync.run("write/drop_surplus_ranks", redrawn))
        # Last, since an attempt vouches for its layout.
        sync.write((draw_jobs.draw_attempt(a) for plan in plans for a in plan.attempts), now)
        replaced = [n for p in plans for n in p.stored.keys() - {a.name for a in p.attempts}]
        sync.run("write/drop_attempts", replaced)
        sync.forget(replaced)
        for plan in plans:
            self._remember(plan)

    def _draw(self, plan: Plan, fabric: Fabric, writes: _Writes) -> None:
        if all(attempt.end is not None for attempt in plan.stored.values()):
            # It may have been pruned since it was last drawn.
            self._sync.forget(self._drawn.pop(plan.job, ()))
        writes.nodes.append(
            draw_jobs.draw_job(plan.job, plan.attempts, plan.facts, plan.unheard_since)
        )
        current = {attempt.name for attempt in plan.attempts}
        writes.erased += [old for name, old in plan.stored.items() if name not in current]
        nodes: dict[str, Node] = {}
        for attempt in plan.attempts:
            stored = plan.stored.get(attempt.name)
            if (ranks := plan.ranks.get(attempt.name)) is not None:
                traffic = flows(fabric, ranks, plan.facts.channels)
                layout = draw_jobs.draw_layout(plan.job, ranks, traffic, plan.facts)
                nodes |= {node.name: node for node in layout.nodes}
                attempt.layout = layout.digest()
                if not stored or stored.layout != attempt.layout:
                    writes.relationships += layout.dated(attempt)
                    if not self._sync.empty:
                        writes.erased.append(stored or attempt)
                        writes.redrawn.setdefault(plan.job, []).extend(ranks)
                    continue
            if stored and stored.end != attempt.end:
                writes.redated.append(attempt)
        for number in plan.facts.numbers:
            name = names.rank(plan.job, number)
            if name not in nodes and name not in self._sync:
                nodes[name] = draw_jobs.draw_bare_rank(plan.job, number)
        writes.nodes += nodes.values()
        self._drawn[plan.job].update(nodes, current, [names.job(plan.job)])

    def _remember(self, plan: Plan) -> None:
        job = plan.job
        for memory in (self._listed_by, self._hosts, self._unplaced):
            memory.pop(job, None)
        if plan.attempts:
            newest = plan.attempts[-1]
            if newest.end is None:
                self._hosts[job] = newest.hosts
                if newest.scheduler:
                    self._listed_by[job] = newest.source
            self._unplaced[job] = sum(not r.gpu for r in plan.ranks.get(newest.name, {}).values())
        if plan.unheard_since is not None:
            self._forget(job)

    def _forget(self, job: str) -> None:
        for memory in (self._facts, self._hosts, self._unplaced):
            memory.pop(job, None)
        self._sync.forget(self._drawn.pop(job, ()))

    def unjoined(self) -> Unjoined:
        unjoined = Unjoined()
        for job, count in self._unplaced.items():
            if count:
                unjoined.add("jobs with ranks on no known GPU", f"{job} ({count:,})")
        return unjoined


def _span(attempt: Attempt) -> dict[str, str | float | None]:
    return {"job": names.job(attempt.job), "from": attempt.start, "until": attempt.end}
