"""The output of nccl-tests: which hosts each run joined, and the bandwidth that they reached."""

import re

from graphsvc.ingest.hosts.transcript import Line
from graphsvc.ingest.source import LogSource, Origin, Parsed
from graphsvc.model import names
from graphsvc.model.records import EventRecord, HostRecord, PartRef, Records

FORMAT = "nccl-tests"
_TEST = re.compile(r"# Collective test starting: (\w+)")
_RANK = re.compile(r"# +Rank +\d+ (?:Group +\d+ )?Pid +\d+ on +(\S+) +device")
# The columns of the operation and of its root came in later versions.
_ROW = re.compile(
    r"(?:^|\s)(\d{1,15}) +(\d{1,15}) +([a-z]\w+)(?: +([a-z]+))?(?: +-?\d+)? +[\d.e+]+ +\d+\.\d\d"
    r" +(\d+\.\d\d) +\S+ +[\d.e+]+ +\d+\.\d\d +\d+\.\d\d"
)
_TYPES = ("float", "double", "half", "int8", "int32", "int64", "f8e")


class NcclTestsReader:
    def __init__(self, origin: Origin) -> None:
        self._origin = origin
        self._test = ""
        self._ranks: list[str] = []  # the host of each
        self._largest: tuple[Line, re.Match[str]] | None = None
        self._events: list[EventRecord] = []
        self._hosts: set[str] = set()
        self._runs = 0

    def feed(self, line: str, number: int) -> None:
        if "# nThread" in line:
            self._ranks, self._largest = [], None
        elif found := _TEST.search(line):
            self._test = found[1]
        elif found := _RANK.search(line):
            self._ranks.append(names.short_host(found[1]))
            self._hosts.add(self._ranks[-1])
        elif "# Avg bus bandwidth" in line:
            self._end_run()
        elif self._ranks and (found := _ROW.search(line[:300])):
            self._largest = Line(self._origin.file, number, line), found

    def _end_run(self) -> None:
        """Small messages measure latency, so the last and largest stands for the run."""
        if self._largest:
            (line, row), hosts = self._largest, dict.fromkeys(self._ranks)
            # Only runs that did the same work on as many GPUs can be compared.
            work = (self._test, *row.groups("")[:4], len(self._ranks), len(hosts))
            self._events.append(
                line.event(
                    "bandwidth_test",
                    PartRef("job", self._origin.job),
                    hosts=",".join(hosts),
                    work=" ".join(map(str, work)),
                    gb_per_s=float(row[5]),
                )
            )
            self._runs += 1
        self._test, self._ranks, self._largest = "", [], None

    def result(self) -> Parsed | None:
        if not self._hosts:
            return None
        events, self._events = self._events, []
        records = Records(hosts=[HostRecord(host) for host in sorted(self._hosts)], events=events)
        return Parsed(FORMAT, records, {"hosts": len(self._hosts), "events": self._runs})


LOG_SOURCE = LogSource(
    FORMAT,
    (
        "# nThread",
        "# Collective test",
        " Pid ",
        "# Avg bus",
        *(f"  {name}" for name in (*_TYPES, "bfloat16", "uint")),
    ),
    NcclTestsReader,
)
