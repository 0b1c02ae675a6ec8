"""The fewest tests after which each suspect has either failed alone or passed.

A run of `dcgmi diag` tells all of a host's GPUs apart. A test of bandwidth has one suspect and a
sound partner, and the suspects share their partners and the runs that prove those sound.
"""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from graphsvc.model.fitness import UNFIT
from graphsvc.validation.suspects import Suspect
from graphsvc.validation.wiring import Wire, by_host

FOLDER = "validation"
T = TypeVar("T")

_USUAL_GPUS = 8
# Quoting keeps a name from the shell, but a tool would still take `-x` or `a,b` for its syntax.
_PLAIN_NAME = re.compile(r"\w[\w.-]*", re.A)
_RDMA_DEVICE = re.compile(r"(?:mlx|roce|ib|rdma|bnxt_re|ionic|irdma|hfi)\w+", re.A)
_STAMP = "date -u '+# started %Y-%m-%dT%H:%M:%SZ'"
_REFERENCE = "the reference, between two sound partners"


class Host(NamedTuple):
    name: str
    gpus: int
    model: str | None
    fitness: str
    busy: bool


class Nic(NamedTuple):
    host: str
    device: str


@dataclass(frozen=True, slots=True)
class PlannedTest:
    tool: str
    hosts: tuple[str, ...]
    purpose: str
    command: str


@dataclass(frozen=True, slots=True)
class Plan:
    tests: list[PlannedTest]
    notes: list[str]


def plan_tests(
    suspects: Iterable[Suspect], hosts: Mapping[str, Host], wires: Sequence[Wire]
) -> Plan:
    plan, testable = Plan([], []), []
    suspects = list(suspects)
    for each in suspects:
        if each.host not in hosts or not (each.diag_level or each.nccl or each.nic):
            plan.notes.append(f"No test here covers {each.part}: {each.why}")
        elif not _PLAIN_NAME.fullmatch(each.host):
            plan.notes.append(f"{each.host!r} is not a name that ssh or mpirun would take.")
        elif each.nic and not _RDMA_DEVICE.fullmatch(each.nic):
            plan.notes.append(f"The RDMA device of {each.part} is not known; give `ibstat` too.")
        else:
            testable.append(each)
    doubted = {each.host for each in suspects}
    sound = [
        host
        for host in sorted(hosts.values(), key=lambda h: (h.busy, h.fitness != "fit", h.name))
        if host.fitness not in UNFIT and host.name not in doubted
        if _PLAIN_NAME.fullmatch(host.name)
    ]
    cables = by_host(wires)
    plan.tests.extend(_diags(testable))
    plan.tests.extend(_collectives(testable, hosts, sound, cables, plan.notes))
    plan.tests.extend(_rdma_tests(testable, sound, cables, plan.notes))
    if busy := sorted({name for test in plan.tests for name in test.hosts if hosts[name].busy}):
        plan.notes.append(f"Jobs are running on {', '.join(busy)}; drain these first.")
    return plan


def _purpose(suspects: Iterable[Suspect]) -> str:
    first: dict[str, str] = {}
    for each in suspects:
        first.setdefault(each.part, f"{each.part}: {each.why}")
    return "; ".join(first.values())


def _saved(words: Sequence[str], folder: str, file: str) -> str:
    """With the time above it, since only a pass that is later than a fault clears it."""
    path = shlex.quote(f"{folder}/{file}")
    return f"mkdir -p {shlex.quote(folder)}; {{ {_STAMP}; {shlex.join(words)}; }} > {path} 2>&1"


def _on(host: str, words: Sequence[str], file: str) -> str:
    return _saved(["ssh", "-n", host, shlex.join(words)], f"{FOLDER}/hosts/{host}", file)


def _diags(suspects: Sequence[Suspect]) -> Iterator[PlannedTest]:
    on_host = defaultdict(list)
    for each in suspects:
        if each.diag_level:
            on_host[each.host].append(each)
    for host, own in sorted(on_host.items()):
        words = ["dcgmi", "diag", "-r", str(max(each.diag_level for each in own)), "-j"]
        yield PlannedTest("dcgmi diag", (host,), _purpose(own), _on(host, words, "dcgmi-diag.json"))


def _pairs(
    suspects: Sequence[T], partners_of: Callable[[T], Sequence[T]]
) -> Iterator[tuple[T, T | None]]:
    """Each suspect with a partner, if it has one, and each partner with a second one."""
    left = {each: partners_of(each) for each in suspects}
    yield from ((each, None) for each, partners in left.items() if len(partners) < 2)
    left = {each: partners for each, partners in left.items() if len(partners) >= 2}
    while left:
        ((best, _),) = Counter(each for own in left.values() for each in own).most_common(1)
        served = [each for each, partners in left.items() if best in partners]
        yield best, next(each for each in left[served[0]] if each != best)
        yield from ((each, best) for each in served)
        left = {each: partners for each, partners in left.items() if best not in partners}


def _nearest(candidates: Sequence[T], distance: Callable[[T], tuple[object, ...]]) -> list[T]:
    """The nearest two, and all that are as near as those."""
    ranked = sorted(candidates, key=distance)
    return [each for each in ranked if distance(each) in map(distance, ranked[:2])]


def _collectives(
    suspects: Sequence[Suspect],
    hosts: Mapping[str, Host],
    sound: Sequence[Host],
    cables: Mapping[str, Mapping[str, Wire]],
    notes: list[str],
) -> Iterator[PlannedTest]:
    leaves = {name: {wire.high.owner for wire in nics.values()} for name, nics in cables.items()}

    def partners_of(host: Host) -> list[Host]:
        """On the same leaves, a run crosses no cable but those of its two hosts."""
        alike = [each for each in sound if (each.gpus, each.model) == (host.gpus, host.model)]
        own = leaves.get(host.name, set())
        return _nearest(alike, lambda other: (other.busy, leaves.get(other.name, set()) != own))

    wanted = [each for each in suspects if each.nccl]
    for one, other in _pairs(sorted({hosts[each.host] for each in wanted}), partners_of):
        if other is None:
            notes.append(f"nccl-tests on {one.name} needs two sound hosts like it to compare with.")
            continue
        if not one.gpus:
            notes.append(f"The GPUs of {one.name} are not known; {_USUAL_GPUS} are assumed.")
        gpus, pair = one.gpus or _USUAL_GPUS, (one.name, other.name)
        words = ["mpirun", "-np", str(2 * gpus), "-H", ",".join(f"{name}:{gpus}" for name in pair)]
        words += ["all_reduce_perf", "-b", "1G", "-e", "4G", "-f", "2", "-g", "1"]
        purpose = _purpose(each for each in wanted if each.host == one.name) or _REFERENCE
        command = _saved(words, FOLDER, "nccl-{}-{}.log".format(*pair))
        yield PlannedTest("nccl-tests", pair, purpose, command)


def _rdma_tests(
    suspects: Sequence[Suspect],
    sound: Sequence[Host],
    cables: Mapping[str, Mapping[str, Wire]],
    notes: list[str],
) -> Iterator[PlannedTest]:
    busy = {host.name for host in sound if host.busy}

    def partners_of(nic: Nic) -> list[Nic]:
        """One NIC of each host: on its leaf, or else the one of the same name, on its rail."""
        own = cables.get(nic.host, {}).get(nic.device)
        near: dict[Nic, bool] = {}
        for host in sound:
            its = cables.get(host.name, {})
            beside = [
                device
                for device, wire in its.items()
                if own and wire.high.owner == own.high.owner and _RDMA_DEVICE.fullmatch(device)
            ]
            if beside or nic.device in its or not its:
                device = nic.device if nic.device in beside else min(beside, default=nic.device)
                near[Nic(host.name, device)] = bool(beside)
        return _nearest(list(near), lambda other: (not near[other], other.host in busy))

    wanted = [each for each in suspects if each.nic]
    for one, other in _pairs(sorted({Nic(each.host, each.nic) for each in wanted}), partners_of):
        if other is None:
            notes.append(f"ib_write_bw on {one.host} needs two sound hosts to compare with.")
            continue
        test = ["timeout", "120", "ib_write_bw", "-D", "60", "-q", "4", "-F", "--report_gbits"]
        file = "ib_write_bw-{}-{}-{}-{}.txt".format(*one, *other)
        server = _on(other.host, [*test, "-d", other.device], file)
        client = _on(one.host, [*test, "-d", one.device, other.host], file)
        purpose = _purpose(each for each in wanted if (each.host, each.nic) == one) or _REFERENCE
        command = f"{server} & sleep 5; {client}; wait"
        yield PlannedTest("ib_write_bw", (one.host, other.host), purpose, command)
