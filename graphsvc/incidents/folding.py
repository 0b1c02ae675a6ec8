"""Folds into each incident the alerts that its cause explains, by topology, subject and time."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import compress

import numpy as np

from graphsvc.faults.catalogue import Catalogue
from graphsvc.faults.spec import Fault, Symptom
from graphsvc.model import names
from graphsvc.model.findings import Alert
from graphsvc.model.placement import PlacedJob
from graphsvc.model.report import Incident

# An alert may fire a little before the onset that we measure.
EARLY_S = 150.0

# Rules are named by people, so all that is known of an alert's subject is the words in its name.
_SUBJECTS = {
    "upkeep": r"ntp|synchroni|skew|drift|systemd|\bcert|filling|\bfull|inode|\bspace|backup",
    "heat": r"hot|temp|therm|heat|fan|cool",
    "congestion": r"congest|pause|pfc|wait|ecn|cnp|backpressure|discard|retrans|saturat|buffer",
    "errors": r"error|xid|ecc|crc|fcs|symbol|replay|flap|down|ber\b|remap|fail|lost|missing|drop"
    r"|speed|degrad|width",
    "storage": r"disk|nvme|nfs|lustre|storage|checkpoint|iowait",
    "clock": r"clock|throttl|freq|brake",
    "activity": r"power|util|tensor|activ|idle|step|iter|slow|stall|hang|hung|stuck|progress"
    r"|throughput|mfu|flops|traffic|bandwidth|nccl|timeout|loss|job",
}


@lru_cache(maxsize=4096)
def subject_of(alert_name: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", alert_name).lower()
    return next((subject for subject, hint in _SUBJECTS.items() if re.search(hint, words)), "")


@dataclass
class _Scope:
    incident: Incident
    fault: Fault
    faulty: set[str]  # the root and the parts that show its fault
    held_back: set[str]
    job_parts: set[str]  # the harmed jobs and their GPUs
    job_hosts: set[str]

    def __post_init__(self) -> None:
        hosted = [part for part in self.faulty if names.kind_of(part) in ("gpu", "disk", "host")]
        self.faulty_hosts = set(map(names.owner_of, hosted))
        crossed = (*self.held_back, *self.faulty)
        self.switches = {names.owner_of(part) for part in crossed if part.startswith("port/")}

    def fit(self, alert: Alert, subject: str) -> int:
        """2 for an alert about the fault, 1 for one about a victim, 0 for an unrelated one."""
        part, kind = alert.part, names.kind_of(alert.part)
        since = self.incident.since
        if subject == "upkeep" or (alert.start and since and alert.start < since - EARLY_S):
            return 0
        own = subject in self.fault.alerts
        if kind == "host":
            if own and names.id_of(part) in self.faulty_hosts:
                return 2
            return int(subject == "activity" and names.id_of(part) in self.job_hosts)
        if part in self.faulty and (kind != "gpu" or own or subject in ("activity", "")):
            return 2
        if kind == "gpu" and "fleet" in self.fault.sits_on:
            return int(own or subject == "activity")
        if kind == "gpu" and own and "rack" in self.fault.sits_on:
            return 2 * (names.owner_of(part) in self.faulty_hosts)
        if kind == "job" or kind == "rank":
            return int(names.job(names.job_of(part)) in self.job_parts)
        if kind == "gpu":
            starves = self.fault.is_symptom is Symptom.STARVED_RANK
            victim = part in self.job_parts or (
                starves and names.host(names.owner_of(part)) in self.faulty
            )
            return int(victim and subject in ("activity", ""))
        if part in self.held_back:
            return 2 * (subject in ("congestion", "activity", ""))
        # Back-pressure reaches more ends than pass our thresholds.
        near = self.job_hosts if kind == "nic" else self.switches
        wanted = (
            ("congestion", "activity")
            if Symptom.BACK_PRESSURE in self.fault.causes
            else ("activity",)
        )
        return int(kind in ("nic", "port") and subject in wanted and names.owner_of(part) in near)


def with_alerts(
    incidents: Sequence[Incident],
    reach: Sequence[set[str]],
    jobs: Mapping[str, PlacedJob],
    alerts: Sequence[Alert],
    catalogue: Catalogue,
) -> list[Incident]:
    scopes = [
        _scope(each, catalogue[each.fault], parts, jobs)
        for each, parts in zip(incidents, reach, strict=True)
    ]
    if not scopes:
        return []
    placed = [each for each in {each.fingerprint: each for each in alerts}.values() if each.part]
    subjects = [subject_of(alert.name) for alert in placed]
    # Where two causes harm one job, a victim's alert goes to the later one that preceded it.
    order = np.argsort([-(each.since or 0) for each in incidents], kind="stable")
    fits = np.array([list(map(scopes[at].fit, placed, subjects)) for at in order], np.int8)
    owners = np.where(fits.any(axis=0), order[fits.argmax(axis=0)], -1)
    folded = [list(compress(placed, (owners == at).tolist())) for at in range(len(scopes))]
    return [
        replace(
            incident,
            alerts=[alert.fingerprint for alert in own],
            alert_counts=dict(Counter(alert.name for alert in own)),
        )
        for incident, own in zip(incidents, folded, strict=True)
    ]


def _scope(
    incident: Incident, fault: Fault, faulty: set[str], jobs: Mapping[str, PlacedJob]
) -> _Scope:
    harmed = [jobs[job] for job in incident.jobs]
    return _Scope(
        incident,
        fault,
        faulty,
        {part for part, _ in incident.explains if names.kind_of(part) in ("nic", "port")},
        {part for job in harmed for part in (names.job(job.id), *job.gpus)},
        {host for job in harmed for host in job.hosts},
    )
