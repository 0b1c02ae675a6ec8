"""The output of nccl-tests: which hosts each run joined, and the bandwidth that they reached."""

import re

from graphsvc.ingest.hosts import run_times
from graphsvc.ingest.hosts.transcript import Line
from graphsvc.ingest.source import LogSource, Origin, Parsed
from graphsvc.model import names
from graphsvc.model.records import EventRecord, HostRecord, PartRef, Problem, Records

FORMAT = "nccl-tests"
_TEST = re.compile(r"# Collective test starting: (\w+)")
_RANK = re.compile(r"# +Rank +\d+ (?:Group +\d+ )?Pid +\d+ on +(\S+) +device")
# The columns of the operation and of its root came in later versions.
_ROW = re.compile(
    r"(?:^|\s)(\d{1,15}) +(\d{1,15}) +([a-z]\w+)(?: +([a-z]+))?(?: +-?\d+)? +[\d.e+]+ +\d+\.\d\d"
    r" +(\d+\.\d\d) +\S+ +[\d.e+]+ +\d+\.\d\d +\d+\.\d\d"
)
_FAILED = re.compile(r"Test (?:NCCL|CUDA) failure|# Out of bounds values *: \d+ FAILED")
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
        self._problems: list[Problem] = []
        self._opened, self._reported = 0, -1  # the first lines of runs
        self._stamp: float | None = None  # for the next run
        self._time: float | None = None

    def feed(self, line: str, number: int) -> None:
        if time := run_times.started(line):
            self._stamp = time
        elif "# nThread" in line:
            if self._ranks:
                self._problems.append(self._cut_short())
            self._ranks, self._largest, self._opened = [], None, number
            self._time, self._stamp = self._stamp, None
        elif found := _TEST.search(line):
            self._test = found[1]
        elif found := _RANK.search(line):
            self._ranks.append(names.short_host(found[1]))
            self._hosts.add(self._ranks[-1])
        elif not self._ranks:
            return
        elif _FAILED.search(line):
            self._end_run(Line(self._origin.file, number, line), "", 0.0)
        elif "# Avg bus bandwidth" in line and self._largest:
            # Small messages measure latency, so the last and largest stands for the run.
            # Only runs that did the same work on as many GPUs can be compared.
            shown, row = self._largest
            work = (self._test, *row.groups("")[:4], len(self._ranks), len(set(self._ranks)))
            self._end_run(shown, " ".join(map(str, work)), float(row[5]))
        elif found := _ROW.search(line[:300]):
            self._largest = Line(self._origin.file, number, line), found

    def _end_run(self, line: Line, work: str, rate: float) -> None:
        """A run that failed has no `work`."""
        job, hosts = PartRef("job", self._origin.job), ",".join(dict.fromkeys(self._ranks))
        event = line.event("bandwidth_test", job, hosts=hosts, work=work, gb_per_s=rate)
        self._events.append(run_times.dated(event, self._time))
        self._runs += 1
        self._test, self._ranks, self._largest = "", [], None

    def _cut_short(self) -> Problem:
        cause = "this run of nccl-tests has not ended, so it clears nothing"
        return Problem(self._origin.file, cause, self._opened or None)

    def result(self) -> Parsed | None:
        if not self._hosts:
            return None
        records = Records(hosts=[HostRecord(host) for host in sorted(self._hosts)])
        records.events, self._events = self._events, []
        records.problems, self._problems = self._problems, []
        if self._ranks and self._opened != self._reported:
            records.problems.append(self._cut_short())
            self._reported = self._opened
        return Parsed(FORMAT, records, {"hosts": len(self._hosts), "events": self._runs})


LOG_SOURCE = LogSource(
    FORMAT,
    (
        "# nThread",
        "# Collective test",
        " Pid ",
        "# Avg bus",
        "# Out of bounds",
        "Test NCCL failure",
        "Test CUDA failure",
        *run_times.MARKERS,
        *(f"  {name}" for name in (*_TYPES, "bfloat16", "uint")),
    ),
    NcclTestsReader,
)
