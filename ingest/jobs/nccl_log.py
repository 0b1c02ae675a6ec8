"""`NCCL_DEBUG=INFO` output of NCCL and RCCL: what each process says of itself."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import lru_cache
from statistics import multimode
from sys import intern

from graphsvc.ingest.jobs.log_lines import launcher_label
from graphsvc.ingest.jobs.placement import place, widest
from graphsvc.ingest.source import LogSource, Origin, Parsed
from graphsvc.model import names
from graphsvc.model.records import (
    Connection,
    HostRecord,
    Membership,
    Problem,
    ProcessRecord,
    Records,
)

_WRITER = re.compile(r"(?<![\w.-])([\w.-]{1,255}):(\d{1,10}):(\d{1,10}) \[\d+\] NCCL INFO ", re.A)
INIT = re.compile(
    r"comm (?P<comm>0x\w+) rank (?P<rank>\d{1,7}) nranks (?P<size>\d{1,7})"
    r" cudaDev (?P<cuda>\d{1,4})(?: nvmlDev (?P<nvml>\d{1,4}))? busId (?P<bus>[0-9a-f]{1,13})"
    r"(?: parent (?P<parent>0x\w+)(?: \w+Count (?P<count>\d+))? color (?P<color>-?\d+) key -?\d+)?"
    r"(?: commId 0x(?P<id>[0-9a-f]{1,16}))?[^:]{0,100}?- Init (?P<stage>START|COMPLETE)",
    re.A,
)
_CHANNEL = re.compile(
    r"(?:Channel|Ring) ([\d/]+) : (\d{1,7})\[(\w+)\] -> (\d{1,7})\[(\w+)\] \[(send|receive)\]"
    r" via NET/([\w .-]+)/(\d{1,4})(\(\d+\))?(/GDRDMA)?(?:\(PCI\)|/\w+)*(?: comm (0x\w+).*)? *$",
    re.A,
)
_DEVICE = re.compile(r"\[(\d{1,4})\](?:=\{([^{}]*)\}|([\w.+-]+:\d+))", re.A)
_VIRTUAL = re.compile(r"Made virtual device \[(\d{1,4})\] name=([\w.+-]+) ", re.A)
_ADDRESS = re.compile(r"(?:OOB|Bootstrap ?: Using) (?:\[0\])?[\w.-]+:([0-9a-f.:]+)(?:%[\w.]+)?<")
# The service holds each rank's number a dozen times, and so holds one object.
_number = lru_cache(maxsize=1 << 16)(int)


@dataclass(slots=True)
class _Process:
    record: ProcessRecord
    first_line: int
    last_line: int = 0
    address: str = ""
    memberships: list[Membership] = field(default_factory=list)
    by_pointer: dict[str, Membership] = field(default_factory=dict)
    starting: set[str] = field(default_factory=set)
    connections: dict[Connection, None] = field(default_factory=dict)
    by_thread: dict[str, list[Connection]] = field(default_factory=dict)  # since its last Init


class _Reader:
    def __init__(self, origin: Origin) -> None:
        self._origin = origin
        self._processes: dict[tuple[str, str], _Process] = {}
        self._problems: list[Problem] = []

    def feed(self, line: str, number: int) -> None:
        # Processes that share a file can write into the middle of each other's lines.
        pieces = _WRITER.split(line)
        label = launcher_label(line) if len(pieces) == 5 else None
        for at in range(1, len(pieces), 4):
            host, pid, thread, text = pieces[at : at + 4]
            process = self._process(host, pid, number)
            if " via NET/" in text:
                self._channel(process, thread, text, number)
            elif "- Init " in text:
                self._init(process, thread, text, number)
                process.record.label = process.record.label if label is None else label
            else:
                _read_devices(process, text)

    def result(self) -> Parsed | None:
        # A torn line can invent a host, so only processes with an Init line are ranks.
        known = [each for each in self._processes.values() if each.memberships]
        hosts = _addressed_hosts(list(self._processes.values()))
        if not known:
            return (
                Parsed("nccl-log", Records(hosts=hosts), {"hosts": len(hosts)}) if hosts else None
            )
        records, self._problems = Records(problems=self._problems), []
        for each in known:
            each.record.memberships = tuple(each.memberships)
        current = _latest_run(known)
        records.processes = [self._record(each) for each in current]
        records.hosts = hosts
        if len(current) == max(widest(each).size for each in records.processes):
            place(records.processes, records)
        counts = {
            "hosts": len({each.record.host for each in known}),
            "gpus": len({(each.record.host, each.record.pci) for each in known}),
            "processes": len(known),
        }
        return Parsed("nccl-log", records, counts)

    def _record(self, process: _Process) -> ProcessRecord:
        unclaimed = [each for listed in process.by_thread.values() for each in listed]
        connections = tuple(process.connections | dict.fromkeys(unclaimed))
        label = self._origin.rank if process.record.label is None else process.record.label
        return replace(process.record, connections=connections, label=label)

    def _process(self, host: str, pid: str, number: int) -> _Process:
        if (process := self._processes.get((host, pid))) is None:
            record = ProcessRecord(self._origin.job, names.short_host(host), int(pid), ())
            process = self._processes[intern(host), pid] = _Process(record, number)
        process.last_line = number
        return process

    def _init(self, process: _Process, thread: str, text: str, number: int) -> None:
        found = INIT.search(text)
        if not found or int(found["rank"]) >= int(found["size"]):
            if " nranks " in text:
                self._problems.append(Problem(self._origin.file, "torn NCCL Init line", number))
            return
        pointer = found["comm"]
        if pointer not in process.starting:
            name = _communicator(found, process)
            rank, size = _number(found["rank"]), _number(found["size"])
            process.by_pointer[pointer] = Membership(intern(name), rank, size)
            process.memberships.append(process.by_pointer[pointer])
        membership, is_start = process.by_pointer[pointer], found["stage"] == "START"
        (process.starting.add if is_start else process.starting.discard)(pointer)
        for each in process.by_thread.pop(thread, ()):
            is_its = not is_start and each.rank == membership.rank and each.peer < membership.size
            process.connections[each._replace(membership=membership) if is_its else each] = None
        if membership.size > 1 or not process.record.pci:
            bus = int(found["bus"], 16)
            pci = f"{bus >> 20:04x}:{bus >> 12 & 0xFF:02x}:{bus >> 4 & 0xFF:02x}"
            process.record.pci = intern(pci)
            process.record.gpu = int(found["nvml"]) if found["nvml"] else None

    def _channel(self, process: _Process, thread: str, text: str, number: int) -> None:
        if not (found := _CHANNEL.match(text)):
            if text.startswith("Channel"):
                self._problems.append(Problem(self._origin.file, "torn NCCL channel line", number))
            return
        channel, a, a_gpu, b, b_gpu, way, plugin, device, proxy, direct, pointer = found.groups()
        rank, peer, peer_gpu = (a, b, b_gpu) if way == "send" else (b, a, a_gpu)
        record = process.record
        if plugin == "Socket":
            record.transport = record.transport or "tcp"
        else:
            record.transport, record.gpudirect = "rdma", record.gpudirect or bool(direct)
        connection = Connection(
            intern(channel),
            _number(rank),
            _number(peer),
            intern(peer_gpu),
            sending=way == "send",
            device=-1 if plugin == "Socket" else int(device),
            proxied=bool(proxy),
            membership=process.by_pointer.get(pointer),
        )
        if connection.membership:
            process.connections[connection] = None
        else:
            process.by_thread.setdefault(thread, []).append(connection)


def _addressed_hosts(processes: list[_Process]) -> list[HostRecord]:
    """Without an Init line, an address is that of the host that most often gives it."""
    pairs = {(each.record.host, each.address) for each in processes if each.memberships}
    claims: dict[str, list[str]] = defaultdict(list)
    for each in processes:
        claims[each.address].append(each.record.host)
    for address in claims.keys() - {address for _, address in pairs}:
        if len(hosts := multimode(claims[address])) == 1:
            pairs.add((hosts[0], address))
    return [HostRecord(host, aliases=(address,)) for host, address in sorted(pairs) if address]


def _communicator(found: re.Match[str], process: _Process) -> str:
    if found["id"] and not found["parent"]:
        return f"0x{int(found['id'], 16):x}"
    # Every colour of one split may print the same commId, and newer versions print none.
    if found["id"]:
        return f"0x{int(found['id'], 16):x}/{found['color']}"
    parent = process.by_pointer.get(found["parent"])
    if parent and parent.communicator and found["count"] and len(parent.communicator) < 200:
        return f"{parent.communicator}/{found['count']}/{found['color']}"
    return ""


def _read_devices(process: _Process, text: str) -> None:
    record = process.record
    if text.startswith("NET/IB : Using"):
        listed = _listed_devices(text.partition("OOB")[0][:10_000])
        record.devices = record.devices | listed if record.devices else listed
    elif found := _VIRTUAL.search(text):
        record.devices = record.devices | {int(found[1]): tuple(found[2].split("+"))}
    if (found := _ADDRESS.search(text)) and not found[1].startswith(("127.", "::1")):
        process.address = intern(found[1])


@lru_cache(maxsize=64)
def _listed_devices(text: str) -> dict[int, tuple[str, ...]]:
    """Processes share the result, so never change it."""
    listed = {}
    for index, merged, single in _DEVICE.findall(text):
        ports = re.findall(r"([\w.+-]{1,200}):\d", merged or single)
        listed[int(index)] = tuple(dict.fromkeys("+".join(ports).split("+"))) if ports else ()
    return listed


def _latest_run(processes: list[_Process]) -> list[_Process]:
    """A restart appends to the log. Its processes take the GPUs or the ranks of those before."""
    holders: dict[object, _Process] = {}
    ended: set[object] = set()

    def run_of(process: _Process) -> object:
        return widest(process.record).communicator or id(process)

    for process in processes:
        record, membership = process.record, widest(process.record)
        if membership.size == 1:
            continue
        for seat in ((record.host, record.pci), (membership.rank, membership.size, record.label)):
            before = holders.get(seat)
            if (
                before
                and before.last_line < process.first_line
                and run_of(before) != run_of(process)
            ):
                ended.add(run_of(before))
            holders[seat] = process
    return [process for process in processes if run_of(process) not in ended] or processes


_MARKERS = ("- Init ", " via NET/", "NET/IB : Using", "Made virtual device", "INFO Bootstrap")
SOURCE = LogSource("nccl-log", _MARKERS, _Reader)
