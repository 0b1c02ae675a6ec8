"""Folds into each incident the alerts that its cause explains, by topology, subject and time."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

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
# What a fault makes the parts that have it complain of.
_COMPLAINTS = {
    "gpu_thermal": ("heat", "clock"),
    "cooling": ("heat", "clock"),
    "gpu_clock": ("clock",),
    "power": ("clock",),
    "power_cap": ("clock",),
    "disk": ("storage",),
    "input_stall": ("storage",),
    **dict.fromkeys(("gpu_failure", "gpu_memory", "pcie", "nvlink", "sdc"), ("errors",)),
}
_FABRIC_KINDS = ("link_errors", "link_flap", "link_speed", "pause_storm", "switch", "congestion")


@lru_cache(maxsize=4096)
def subject_of(alert_name: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", alert_name).lower()
    return next((subject for subject, hint in _SUBJECTS.items() if re.search(hint, words)), "")


@dataclass
class _Scope:
    incident: Incident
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
        own = subject in _COMPLAINTS.get(self.incident.kind, ())
        if kind == "host":
            if own and names.id_of(part) in self.faulty_hosts:
                return 2
            return int(subject == "activity" and names.id_of(part) in self.job_hosts)
        if part in self.faulty and (kind != "gpu" or own or subject in ("activity", "")):
            return 2
        if kind == "gpu" and self.incident.kind == "power_cap":
            return int(own or subject == "activity")
        if kind == "gpu" and own and self.incident.kind in ("cooling", "power"):
            return 2 * (names.owner_of(part) in self.faulty_hosts)
        if kind == "job" or kind == "rank":
            return int(names.job(names.job_of(part)) in self.job_parts)
        if kind == "gpu":
            starved = self.incident.kind == "input_stall" and names.host(names.owner_of(part))
            victim = part in self.job_parts or starved in self.faulty
            return int(victim and subject in ("activity", ""))
        if part in self.held_back:
            return 2 * (subject in ("congestion", "activity", ""))
        # Back-pressure reaches more ends than pass our thresholds.
        near = self.job_hosts if kind == "nic" else self.switches
        wanted = (
            ("congestion", "activity") if self.incident.kind in _FABRIC_KINDS else ("activity",)
        )
        return int(kind in ("nic", "port") and subject in wanted and names.owner_of(part) in near)


def fold_alerts(
    incidents: Sequence[Incident],
    reach: Sequence[set[str]],
    jobs: Mapping[str, PlacedJob],
    alerts: Sequence[Alert],
) -> None:
    scopes = [_scope(each, parts, jobs) for each, parts in zip(incidents, reach, strict=True)]
    # Where two causes harm one job, a victim's alert goes to the later one that preceded it.
    scopes.sort(key=lambda scope: -(scope.incident.since or 0))
    for alert in {alert.fingerprint: alert for alert in alerts}.values() if scopes else ():
        subject = subject_of(alert.name)
        fits = [scope.fit(alert, subject) for scope in scopes]
        if alert.part and max(fits):
            incident = scopes[fits.index(max(fits))].incident
            incident.alerts.append(alert.fingerprint)
            incident.alert_counts[alert.name] = incident.alert_counts.get(alert.name, 0) + 1


def _scope(incident: Incident, faulty: set[str], jobs: Mapping[str, PlacedJob]) -> _Scope:
    harmed = [jobs[job] for job in incident.jobs]
    return _Scope(
        incident,
        faulty,
        {part for part, _ in incident.explains if names.kind_of(part) in ("nic", "port")},
        {part for job in harmed for part in (names.job(job.id), *job.gpus)},
        {host for job in harmed for host in job.hosts},
    )
