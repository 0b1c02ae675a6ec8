"""`dmesg`, `journalctl -k` and syslog: Xids, SXids, lost GPUs and dropped links."""

import re
from collections import Counter

from graphsvc.ingest.hosts.log_events import Bursts, Stamp, read_stamp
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
_OFF_THE_BUS = 79
_BOOT_S = 300  # drivers report every link down as they load
_MAX_TEXT = 300

_PCI = r"(?:PCI:)?([0-9a-fA-F]{4,8}:[0-9a-fA-F]{2}:[0-9a-fA-F]{2})(?:\.\d)?"
_XID = re.compile(
    rf"NVRM: Xid \({_PCI}[^)]*\): (\d{{1,4}}), ?(?:pid=[^,]*, )?(?:name=[^,]*, )?(.*)"
)
_SXID = re.compile(rf"(?:nvidia-nvswitch(\d+): )?SXid \({_PCI}\): (\d{{1,6}}), ?(.*)")
_GPU_AT = re.compile(rf"NVRM: GPU at {_PCI}: (GPU-[0-9a-fA-F-]{{36}})")
_LOST = re.compile(rf"NVRM: GPU (?:at )?{_PCI}:? (?:GPU )?has fallen off the bus")
_LINK_DOWN = re.compile(
    r"mlx\d_\w+ \S+ ([\w.-]+): Link [dD]own|(?<=: )((?:ib|en|eth|rdma)[\w.-]*): [lL]ost carrier"
)
_KERNEL_LINE = re.compile(
    r"^(?:\w+ *:\w+ *: |<\d>|> )?(?:\[ *\d+\.\d{6}\] |\[\w{3} \w{3} [ \d]\d [\d:]{8} \d{4}\] "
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

    def feed(self, line: str, number: int) -> None:
        for pattern, read in (
            (_XID, self._xid),
            (_SXID, self._sxid),
            (_GPU_AT, self._gpu_at),
            (_LOST, self._lost),
            (_LINK_DOWN, self._link_down),
        ):
            if found := pattern.search(line):
                stamp = read_stamp(line[: found.start()], self._origin)
                self._hosts.add(stamp.host)
                if event := read(found, stamp):
                    event.line, event.text = number, event.text.strip()[:_MAX_TEXT]
                    self._lines[f"{event.kind}_lines"] += 1
                    self._bursts.add(event, stamp)
                return
        if "Xid (" in line and len(self._problems) < 1000:
            self._hosts.add(self._origin.host)
            self._problems.append(Problem(self._origin.file, "an Xid line is torn", number))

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
        return Parsed(FORMAT, records, {"events": self._bursts.total, **self._lines})

    def _gpu(self, stamp: Stamp, address: str) -> PartRef:
        pci = names.pci(address)
        return PartRef("gpu", stamp.host, uid=self._uuids.get((stamp.host, pci), ""), pci=pci)

    def _xid(self, found: re.Match[str], stamp: Stamp) -> EventRecord:
        part, code, text = self._gpu(stamp, found[1]), int(found[2]), found[3]
        if code == _OFF_THE_BUS:
            self._off_the_bus.add((part.owner, part.pci))
        return EventRecord("xid", part, code=code, text=text, facts=severity(text))

    def _sxid(self, found: re.Match[str], stamp: Stamp) -> EventRecord:
        part = PartRef("nvswitch", stamp.host, found[1] or "", pci=names.pci(found[2]))
        return EventRecord(
            "sxid", part, code=int(found[3]), text=found[4], facts=severity(found[4])
        )

    def _gpu_at(self, found: re.Match[str], stamp: Stamp) -> None:
        self._uuids[stamp.host, names.pci(found[1])] = found[2]

    def _lost(self, found: re.Match[str], stamp: Stamp) -> EventRecord | None:
        part = self._gpu(stamp, found[1])
        if (part.owner, part.pci) in self._off_the_bus:
            return None
        return EventRecord("gpu_lost", part, text="GPU has fallen off the bus")

    def _link_down(self, found: re.Match[str], stamp: Stamp) -> EventRecord | None:
        if stamp.uptime is not None and stamp.uptime < _BOOT_S:
            return None
        part = PartRef("nic", stamp.host, found[1] or found[2])
        return EventRecord("link_down", part, text=found[0])


def severity(text: str) -> Facts:
    found = re.search(r"\b(non-?)?fatal\b", text, re.I)
    return {"fatal": not found[1]} if found else {}


def _logged(hosts: set[str]) -> list[HostRecord]:
    """A log without an Xid is evidence too, unlike no log."""
    return [HostRecord(host, facts={"kernel_log": True}) for host in sorted(hosts) if host]


def _parse_quiet(document: Document) -> Parsed:
    lines = [line for line in document.head.split("\n")[:-1] if " kernel: " in line]
    hosts = {read_stamp(line, document.origin).host for line in lines[:100]}
    return Parsed(FORMAT, Records(hosts=_logged(hosts or {document.origin.host})), {"events": 0})


LOG_SOURCE = LogSource(
    FORMAT, ("NVRM: ", "SXid (", ": Link down", ": Link Down", "ost carrier"), KernelLogReader
)
QUIET_SOURCE = Source(FORMAT, lambda doc: bool(_KERNEL_LINE.search(doc.head)), _parse_quiet)
