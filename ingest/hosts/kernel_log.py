"""`dmesg`, `journalctl -k` and syslog: Xids, dropped links, and the faults' own signatures."""

import re
from collections import Counter

from graphsvc.faults.catalogue import CATALOGUE
from graphsvc.faults.matching import kernel_matcher
from graphsvc.faults.spec import Fault
from graphsvc.faults.xids import OFF_THE_BUS
from graphsvc.ingest.hosts.log_events import Bursts, Stamp, read_stamp
from graphsvc.ingest.hosts.transcript import MAX_TEXT
from graphsvc.ingest.source import Document, LogSource, Origin, Parsed, Source
from graphsvc.model import names
from graphsvc.model.records import (
    EventRecord,
    Facts,
    GpuRecord,
    HostRecord,
    PartRef,
    Problem,
    Records,
)

FORMAT = "kernel-log"
_LONGEST_LINE = 1500  # the kernel's own limit is 1,024, without any prefix
_BOOT_S = 300  # drivers report every link down as they load

_PCI = r"(?:PCI:)?([0-9a-fA-F]{4,8}:[0-9a-fA-F]{2}:[0-9a-fA-F]{2})(?:\.\d)?"
_XID = re.compile(
    rf"NVRM: Xid \({_PCI}[^)]*\): (\d{{1,4}}), ?(?:pid=[^,]*, )?(?:name=[^,]*, )?(.*)"
)
_SXID = re.compile(rf"(?:nvidia-nvswitch(\d+): )?SXid \({_PCI}\): (\d{{1,6}}), ?(.*)")
_GPU_AT = re.compile(rf"NVRM: GPU at {_PCI}: (GPU-[0-9a-fA-F-]{{36}})")
_LOST = re.compile(rf"NVRM: GPU (?:at )?{_PCI}:? (?:GPU )?has fallen off the bus")
_LINK_DOWN = re.compile(
    r"(?:mlx\d_\w+|bnxt_en|ice|infiniband)(?: \S+)? ([\w.-]+): "
    r"(?:Port: \d+ Link DOWN|Link [dD]own|NIC Link is Down)"
    r"|(?<=: )((?:ib|en|eth|rdma)[\w.-]*): [lL]ost carrier"
)
_DEVICE = re.compile(rf"\b{_PCI}|\b(mlx\d_\d+)\b")
_KERNEL_LINE = re.compile(
    r"^-- No entries --|^(?:[\w./-]{1,200}:(?:\d+:)? ?)?(?:\w+ *:\w+ *: |<\d>|> )?"
    r"(?:\[ *\+?\d+\.\d{6}\] |\[\w{3} \w{3} [ \d]\d [\d:]{8} \d{4}\] "
    r"|\d{4}-[\dT:-]{14},\d{6}[+-]|\d+,\d+,\d+,[-c+]\S*;)|^.{15,120} kernel: ",
    re.M,
)


class KernelLogReader:
    def __init__(self, origin: Origin) -> None:
        self._origin = origin
        self._bursts = Bursts()
        self._uuids: dict[tuple[str, str], str] = {}
        self._off_the_bus: set[tuple[str, str]] = set()
        self._hosts: set[str] = set()
        self._lines: Counter[str] = Counter()
        self._problems: list[Problem] = []
        self._uptimes: dict[str, float] = {}  # of each host's last line
        self._matcher = kernel_matcher(origin.catalogue)

    def feed(self, line: str, number: int) -> None:
        line = line[:_LONGEST_LINE]
        for pattern, read in (
            (_XID, self._xid),
            (_SXID, self._sxid),
            (_GPU_AT, self._gpu_at),
            (_LOST, self._lost),
            (_LINK_DOWN, self._link_down),
        ):
            if found := pattern.search(line):
                stamp = self._stamp(line[: found.start()])
                self._keep(read(found, stamp), stamp, line[found.start() :], number)
                return
        if sign := self._matcher.match(line).sign:
            stamp, fault = self._stamp(line), self._origin.catalogue[sign.fault]
            facts: Facts = {"fault": fault.name, "certainty": sign.signature.certainty}
            event = EventRecord("kernel_signature", self._part(stamp, line, fault), facts=facts)
            self._keep(event, stamp, line, number)
            return
        if self._uptimes and _KERNEL_LINE.match(line):
            self._stamp(line)
        if "Xid (" in line and len(self._problems) < 1000:
            self._hosts.add(self._origin.host)
            self._problems.append(Problem(self._origin.file, "an Xid line is torn", number))

    def _stamp(self, prefix: str) -> Stamp:
        stamp = read_stamp(prefix, self._origin)
        if stamp.uptime is not None:
            self._uptimes[stamp.host] = stamp.uptime
        return stamp

    def _keep(self, event: EventRecord | None, stamp: Stamp, text: str, number: int) -> None:
        self._hosts.add(stamp.host)
        if event:
            event.line, event.text = number, text.strip()[:MAX_TEXT]
            event.facts["file"] = self._origin.file
            self._lines[f"{event.kind}_lines"] += 1
            self._bursts.add(event, stamp)

    def _part(self, stamp: Stamp, line: str, fault: Fault) -> PartRef:
        for pci, nic in _DEVICE.findall(line):
            if pci and "gpu" in fault.sits_on:
                return self._gpu(stamp, pci)
            if nic and "nic" in fault.sits_on:
                return PartRef("nic", stamp.host, nic)
        return PartRef("host", stamp.host)

    def result(self) -> Parsed | None:
        if not self._hosts:
            return None
        problems, self._problems = self._problems, []
        records = Records(
            hosts=_logged(self._hosts),
            gpus=[GpuRecord(host, uuid=uuid, pci=pci) for (host, pci), uuid in self._uuids.items()],
            events=self._bursts.take(),
            problems=problems,
        )
        for event in records.events:
            # Plain `dmesg` has no wall clock, but shows how long the host ran on afterwards.
            if event.time is None and "uptime_s" in event.facts:
                event.facts["age_s"] = self._uptimes[event.part.owner] - float(
                    event.facts["uptime_s"]
                )
        return Parsed(FORMAT, records, {"events": self._bursts.total, **self._lines})

    def _gpu(self, stamp: Stamp, address: str) -> PartRef:
        pci = names.pci(address)
        return PartRef("gpu", stamp.host, uid=self._uuids.get((stamp.host, pci), ""), pci=pci)

    def _xid(self, found: re.Match[str], stamp: Stamp) -> EventRecord:
        part, code, text = self._gpu(stamp, found[1]), int(found[2]), found[3]
        if code == OFF_THE_BUS:
            self._off_the_bus.add((part.owner, part.pci))
        return EventRecord("xid", part, code=code, facts=severity(text))

    def _sxid(self, found: re.Match[str], stamp: Stamp) -> EventRecord:
        part = PartRef("nvswitch", stamp.host, found[1] or "", pci=names.pci(found[2]))
        return EventRecord("sxid", part, code=int(found[3]), facts=severity(found[4]))

    def _gpu_at(self, found: re.Match[str], stamp: Stamp) -> None:
        self._uuids[stamp.host, names.pci(found[1])] = found[2]

    def _lost(self, found: re.Match[str], stamp: Stamp) -> EventRecord | None:
        part = self._gpu(stamp, found[1])
        if (part.owner, part.pci) in self._off_the_bus:
            return None
        return EventRecord("gpu_lost", part)

    def _link_down(self, found: re.Match[str], stamp: Stamp) -> EventRecord | None:
        if stamp.uptime is not None and stamp.uptime < _BOOT_S:
            return None
        part = PartRef("nic", stamp.host, found[1] or found[2])
        return EventRecord("link_down", part)


def severity(text: str) -> Facts:
    found = re.search(r"\b(non-?)?fatal\b", text, re.I)
    return {"fatal": not found[1]} if found else {}


def _logged(hosts: set[str]) -> list[HostRecord]:
    """A log without an Xid is evidence too, unlike no log."""
    return [HostRecord(host, facts={"kernel_log": True}) for host in sorted(hosts) if host]


def _parse_quiet(document: Document) -> Parsed:
    lines = [line for line in document.head.split("\n")[:-1] if _KERNEL_LINE.match(line)]
    hosts = {read_stamp(line, document.origin).host for line in lines[:100]}
    return Parsed(FORMAT, Records(hosts=_logged(hosts or {document.origin.host})), {"events": 0})


def _added_by_the_site(origin: Origin) -> list[re.Pattern[str]]:
    return [
        re.compile(signature.pattern)
        for name, fault in origin.catalogue.items()
        if fault is not CATALOGUE.get(name)
        for signature in fault.signatures
        if signature.log == "kernel" and signature not in CATALOGUE.get(name, fault).signatures
    ]


LOG_SOURCE = LogSource(
    FORMAT,
    (
        "NVRM: ",
        "SXid (",
        ": Link down",
        ": Link Down",
        " Link DOWN",
        "Link is Down",
        *kernel_matcher(CATALOGUE).literals,
        "ost carrier",
    ),
    KernelLogReader,
    sees_the_end=True,
    patterns=_added_by_the_site,
)
QUIET_SOURCE = Source(FORMAT, lambda doc: bool(_KERNEL_LINE.search(doc.head)), _parse_quiet)
