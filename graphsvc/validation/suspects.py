"""What there is to test: the faults on hosts' records, and the rivals of each unsure verdict."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from graphsvc.faults.checks import CLEARED_BY_DIAG, CLEARED_BY_NCCL, CLEARED_BY_RDMA, DIAG_LEVELS
from graphsvc.fitness.signs import SURE
from graphsvc.fitness.store import FitnessStore
from graphsvc.model import names
from graphsvc.model.findings import Event
from graphsvc.model.report import Incident
from graphsvc.scoring.host.bandwidth_tests import SLOW, compare_runs, slow_parts
from graphsvc.validation.wiring import Wire, by_host

_FULL_DIAG = max(DIAG_LEVELS.values())
_RIVAL = 0.05


class Suspect(NamedTuple):
    """With none of the three tests set, there is no test for it."""

    part: str
    why: str
    host: str = ""
    diag_level: int = 0
    nccl: bool = False
    nic: str = ""


def _seat(part: str, wires: Sequence[Wire]) -> tuple[str, str]:
    """The host that a part is on, and its NIC if the part is that or its cable."""
    kind, place = names.kind_of(part), (names.owner_of(part), names.local_of(part))
    if kind in ("link", "port"):
        ends = (w.low for w in wires if w.low.tier == 0 and (w.name == part or w.high[:2] == place))
        return next(((end.owner, end.local) for end in ends), ("", ""))
    return {"nic": place, "gpu": (place[0], ""), "host": (place[0], "")}.get(kind, ("", ""))


def on_record(store: FitnessStore, wires: Sequence[Wire]) -> Iterator[Suspect]:
    for mark in store.marks(float("inf")):
        if mark.until is None:
            (host, nic), tests = _seat(mark.part, wires), CLEARED_BY_DIAG.get(mark.fault, ())
            level = max((DIAG_LEVELS[test] for test in tests), default=0)
            nic = nic if mark.fault in CLEARED_BY_RDMA else ""
            yield Suspect(mark.part, mark.text, host, level, mark.fault in CLEARED_BY_NCCL, nic)


def in_full(part: str, why: str, wires: Sequence[Wire]) -> Suspect:
    """For a part whose fault is not known."""
    host, nic = _seat(part, wires)
    level = _FULL_DIAG if host and not nic else 0
    return Suspect(part, why, host, level, names.kind_of(part) == "host", nic)


def rivals(incidents: Iterable[Incident], wires: Sequence[Wire]) -> Iterator[Suspect]:
    for incident in incidents:
        others = [each for each in incident.alternatives if each.confidence >= _RIVAL]
        if incident.confidence < SURE and incident.blame != "workload":
            jobs = ", ".join(incident.jobs)
            for root in (incident.root, *(each.root for each in others)):
                if not names.job_of(root):
                    yield in_full(root, f"it may be what harms job {jobs}", wires)


def slow_uplinks(events: Iterable[Event], wires: Sequence[Wire]) -> Iterator[str]:
    """Of the slow runs that share no host or NIC, the leaves whose uplinks they share."""
    leaves: dict[str, set[str]] = {}
    for host, nics in by_host(wires).items():
        leaves |= {names.nic(host, nic): {wire.high.owner} for nic, wire in nics.items()}
        leaves[names.host(host)] = {wire.high.owner for wire in nics.values()}
    runs = compare_runs(events)
    blamed = slow_parts(runs)
    crossing = [
        run._replace(parts=groups)
        for run in runs
        if run.parts.isdisjoint(blamed) and run.parts <= leaves.keys()
        if len(groups := frozenset(", ".join(sorted(leaves[part])) for part in run.parts)) > 1
    ]
    for group, own in slow_parts(crossing).items():
        if (slow := sum(run.share < SLOW for run in own)) > 1:
            yield (
                f"{slow} of the {len(own)} runs that leave {group} are slow, and share no host: "
                "look at its uplinks, with `graphsvc cabling`."
            )
