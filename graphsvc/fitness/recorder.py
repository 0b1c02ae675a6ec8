"""Judges the hosts after each diagnosis, and writes only what changed."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from itertools import chain

from graphsvc.faults.catalogue import CATALOGUE
from graphsvc.fitness.excuses import excused_incidents
from graphsvc.fitness.marks import INCIDENT, Mark, Order
from graphsvc.fitness.readings import Readings
from graphsvc.fitness.record import REMEMBERED_S, next_marks, rejudged
from graphsvc.fitness.signs import finding_signs, incident_signs
from graphsvc.fitness.store import FitnessStore
from graphsvc.fitness.verdicts import judge_hosts
from graphsvc.graph.database import Database
from graphsvc.graph.joined import Joined
from graphsvc.model.findings import Finding
from graphsvc.model.fitness import UNFIT, HostFitness
from graphsvc.model.report import Incident, Report
from graphsvc.scoring.observations import Observations

# A fault that goes on has a newer sign at every diagnosis. That alone is saved this seldom.
_SAVE_EVERY_S = 300.0


class FitnessRecorder:
    """After an error from the database, start a new one."""

    def __init__(self, database: Database, cluster: str, now: float) -> None:
        self._store = FitnessStore(database, cluster)
        self._marks = self._store.marks(now - REMEMBERED_S)
        self._saved = {mark.name: mark for mark in self._marks}
        self._hosts = {
            host.name: host for host in self._store.hosts() if host.since or host.reasons
        }
        self._excused: dict[str, bool] = {}

    def record(
        self,
        seen: Observations,
        findings: Iterable[Finding],
        report: Report,
        opened: Mapping[str, float],
        joined: Joined | None,
        seen_parts: Set[str],
    ) -> list[HostFitness]:
        """Gives the faulty and suspect hosts, the worst first. `opened` is by incident."""
        now, gpus_by_host = seen.now, joined.hosts.gpus if joined else {}
        watched = {
            host
            for host, gpus in gpus_by_host.items()
            if gpus and all(map(seen_parts.__contains__, gpus))
        }
        readings = Readings(seen, report.jobs, seen_parts, watched)
        signs = [
            *finding_signs(findings, seen.catalogue, readings),
            *incident_signs(report.incidents, report.jobs, seen.catalogue, now),
        ]
        orders = self._store.orders(now - REMEMBERED_S)
        windows = [each for each in orders if each.verb == "maintenance" and each.until > now]
        places = self._store.places(
            {each.part for each in chain[Mark | Order](signs, self._marks, windows)},
            {mark.device for mark in self._marks if mark.device},
        )
        self._excuse(excused_incidents(self._store, signs, orders, report, opened, seen))
        self._marks = next_marks(self._marks, signs, places, orders, readings)
        self._save_marks()
        known = watched | {test.part for test in readings.passed_tests}
        hosts = judge_hosts(gpus_by_host, known, self._marks, places, orders, self._hosts, now)
        self._store.save_hosts(h for name, h in hosts.items() if h is not self._hosts.get(name))
        self._hosts = hosts
        return sorted((h for h in hosts.values() if h.fitness in UNFIT), key=lambda h: h.order)

    def rejudge(self, judged: Sequence[Incident], now: float) -> None:
        """Moves the marks of incidents that people have judged. `record` saves them."""
        if signs := list(incident_signs(judged, (), CATALOGUE, now)):
            places = self._store.places({sign.part for sign in signs})
            self._marks = rejudged(self._marks, signs, places, now)

    def rejudge_snapshot(self, judged: Incident, now: float) -> None:
        """A snapshot has no next diagnosis, so its hosts are judged again from what is stored."""
        self.rejudge([judged], now)
        self._save_marks()
        places = self._store.places({mark.part for mark in self._marks})
        own = (mark for mark in self._marks if mark.sign == INCIDENT + judged.id)
        touched = {host for mark in own if mark.part in places for host in places[mark.part].hosts}
        watched = self._store.watched(touched)
        hosts = judge_hosts(touched, watched, self._marks, places, (), self._hosts, now)
        self._store.save_hosts(hosts[name] for name in touched)

    def _excuse(self, excused: dict[str, bool]) -> None:
        self._store.excuse(dict(excused.items() - self._excused.items()))
        self._excused = excused

    def _save_marks(self) -> None:
        def is_saved(mark: Mark) -> bool:
            saved = self._saved.get(mark.name)
            if saved is None or mark.last - saved.last >= _SAVE_EVERY_S:
                return False
            return saved is mark or replace(mark, last=saved.last) == saved

        changed = {mark.name: mark for mark in self._marks if not is_saved(mark)}
        self._store.save_marks(changed.values())
        self._saved = {m.name: changed.get(m.name) or self._saved[m.name] for m in self._marks}
