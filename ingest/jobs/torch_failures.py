"""PyTorch's watchdog, and the exceptions that end a rank."""

import re
from dataclasses import replace

from graphsvc.ingest.jobs.log_lines import line_time
from graphsvc.ingest.jobs.log_ranks import RankFinder, Writer
from graphsvc.ingest.jobs.operations import operation_name
from graphsvc.ingest.source import LogSource, Origin, Parsed
from graphsvc.ingest.timestamps import from_epoch, parse_time
from graphsvc.model.records import (
    CollectiveRecord,
    EventKind,
    EventRecord,
    Facts,
    Operation,
    PartRef,
    Records,
)

_TIMEOUT = re.compile(
    r"(?:Rank (?P<rank>\d{1,7})\] +)?Watchdog caught collective operation timeout: WorkNCCL\("
    r"(?:SeqNum=(?P<sequence>\d{1,18}), )?OpType=(?P<name>\w+)"
    r"(?:, NumelIn=(?P<elements>\d{1,18}))?(?:.{0,200}?ran for (?P<ran>\d{1,15}) milli)?",
    re.A,
)
_PROGRESS = re.compile(
    r"enqueued (?:NCCL )?work: (-?\d{1,18}), last completed (?:NCCL )?work: (-?\d{1,18})", re.A
)
_GROUP = re.compile(r"\[PG (?:ID \d+ PG GUID (\w+)|(0)\b)")
_REPEAT = re.compile(r"what\(\):|terminated with exception")
_GLOG = re.compile(r"\[[EWIF](\d\d?)(\d\d) (\d\d:\d\d:\d\d(?:\.\d{1,9})?)", re.A)
_DATED = re.compile(r'\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d|"time_ms": (\d{13})', re.A)
_EXCEPTION = re.compile(
    r"(?:^|: |\]:|>:|^\S+Z )([\w.]{1,100}(?:Error|Exception): .*| *what\(\): .*)", re.A
)
_OUT_OF_MEMORY = re.compile(r"OutOfMemoryError: |(?:CUDA|HIP)(?: error:)? out of memory")
_HANDLED = re.compile(r"(?i)warn|retry|ignor|\bexcept\b|\braise\b")
_CAUSED_BY_ANOTHER = re.compile(
    r"(?i)time[d ]*out|remote process|ncclRemoteError|by peer|broken pipe|was aborted|got signal"
)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_LAUNCHER = ("ChildFailedError", "SignalException", "CalledProcessError")
_DATE_MARKERS = ("[20", "] 20", '"time_ms"', "[NeMo ")
_TORCHRUN = ("torch.distributed.run", "distributed/run.py", "distributed/elastic", "ted.elastic")


class _Reader:
    def __init__(self, origin: Origin) -> None:
        self._origin = origin
        self._finder = RankFinder(origin.rank)
        self._dated: re.Match[str] | None = None
        self._events: list[tuple[Writer, int, EventRecord]] = []
        self._last_step_line = 0
        self._progress: dict[Writer, CollectiveRecord] = {}
        self._seen: set[tuple[str, Writer]] = set()
        self._has_found = False

    def feed(self, line: str, number: int) -> None:
        if "consumed samples" in line:
            self._last_step_line = number
            self._progress.clear()
            self._seen.clear()  # training goes on, so the next failure is a new one
        elif "- Init " in line:
            self._finder.learn(line)
        elif found := _TIMEOUT.search(line):
            self._timeout(line, number, found)
        elif found := _PROGRESS.search(line):
            self._group_status(line, found)
        elif _OUT_OF_MEMORY.search(line):
            if not _HANDLED.search(line[: line.find("emory")]):
                text = found[1] if (found := _EXCEPTION.search(line)) else line.strip()
                self._add("out_of_memory", self._finder.writer(line), text, line, number, {})
        elif any(marker in line for marker in _TORCHRUN):
            self._finder.labels_are_ranks = False
        elif found := _EXCEPTION.search(line, 0, 2000):
            self._exception(line, number, found)
        self._dated = _DATED.search(line, 0, 120) or self._dated

    def result(self) -> Parsed | None:
        records, job = Records(), self._origin.job
        ranks: set[tuple[str, int | None, int]] = set()
        for writer, run, event in self._events:
            rank = self._finder.rank(writer)
            key = event.kind, rank, run
            # Without a rank, an exception may as well be a shell script's or a harmless one.
            if key not in ranks and (rank is not None or event.kind != "rank_error"):
                ranks.add(key)
                event.part = (
                    PartRef("job", job) if rank is None else PartRef("rank", job, str(rank))
                )
                records.events.append(event)
        first = {
            self._finder.rank(writer): each for writer, each in reversed(self._progress.items())
        }
        records.collectives = [
            replace(each, rank=rank) for rank, each in reversed(first.items()) if rank is not None
        ]
        self._events = []
        self._has_found |= bool(records.events or records.collectives)
        if not self._has_found:
            return None
        counts = {"processes": len({rank for _, rank, _ in ranks} - {None})}
        return Parsed("torch-watchdog", records, counts | {"events": len(records.events)})

    def _timeout(self, line: str, number: int, found: re.Match[str]) -> None:
        writer = self._finder.writer(line)
        group = _group(line)
        if writer.rank is None and self._finder.waiting and _REPEAT.search(line, 0, found.start()):
            return
        # Old versions give only the rank within a group, most often the default one.
        is_old = not group and writer.label is None and not self._finder.has_seen_ranks
        if writer.rank is None and found["rank"] and (group == "0" or is_old):
            writer = writer._replace(rank=int(found["rank"]))
        if writer.rank is not None:
            self._finder.waiting.add(writer.rank)
        name = operation_name(found["name"])
        facts: Facts = {"operation": name}
        if found["ran"]:
            facts["waited_s"] = int(found["ran"]) / 1000
        if found["sequence"]:
            facts["sequence"] = int(found["sequence"])
        event = self._add(
            "watchdog_timeout", writer, line[line.index("Watchdog caught") :], line, number, facts
        )
        if event and found["sequence"]:
            sequence, elements = int(found["sequence"]), found["elements"]
            waiting = Operation(sequence, name, int(elements) if elements else None)
            self._progress[writer] = CollectiveRecord(
                self._origin.job,
                0,
                group,
                sequence,
                sequence - 1,
                (waiting,),
                event.time,
                "watchdog",
            )

    def _group_status(self, line: str, found: re.Match[str]) -> None:
        """Follows a timeout, or the signal that another rank had one."""
        writer = self._finder.writer(line)
        enqueued, completed = max(int(found[1]), 0), max(int(found[2]), 0)
        known = self._progress.get(writer)
        is_signal = "signal" in line or "notified" in line
        if known and (is_signal or known.communicator not in ("", _group(line))):
            return
        waiting = (Operation(completed + 1, ""),) if enqueued > completed else ()
        self._progress[writer] = CollectiveRecord(
            self._origin.job,
            0,
            _group(line),
            enqueued,
            completed,
            known.waiting if known else waiting,
            self._time(line),
            "watchdog",
        )

    def _exception(self, line: str, number: int, found: re.Match[str]) -> None:
        text = found[1].strip()
        name = text.partition(":")[0].rpartition(".")[2]
        if name not in _LAUNCHER and not _HANDLED.search(line[: found.start(1)]):
            facts: Facts = {"exception": name, "secondary": bool(_CAUSED_BY_ANOTHER.search(text))}
            self._add("rank_error", self._finder.writer(line), text, line, number, facts)

    def _add(
        self, kind: EventKind, writer: Writer, text: str, line: str, number: int, facts: Facts
    ) -> EventRecord | None:
        if (kind, writer) in self._seen:
            return None
        self._seen.add((kind, writer))
        if (after := self._last_time()) is not None:
            facts["after"] = after
        if writer.gpu is not None and kind == "out_of_memory":
            facts["cuda_device"] = writer.gpu
        event = EventRecord(kind, PartRef("job"), self._time(line), text=text[:300], line=number)
        event.facts = facts
        self._events.append((writer, self._last_step_line, event))
        return event

    def _last_time(self) -> float | None:
        if self._dated is None:
            return None
        milliseconds = self._dated[1]
        return (
            from_epoch(int(milliseconds))
            if milliseconds
            else parse_time(self._dated[0], self._origin)
        )

    def _time(self, line: str) -> float | None:
        if not (found := _GLOG.search(line, 0, 160)):
            return line_time(re.split(r"Error|Watchdog", line[:80])[0], self._origin)
        if not 1 <= int(found[1]) <= 12:
            return None
        near = replace(self._origin, near=self._last_time() or self._origin.near)
        return parse_time(f"{_MONTHS[int(found[1]) - 1]} {found[2]} {found[3]}", near)


def _group(line: str) -> str:
    """The group's name, or "" where the line has none or only an id local to its process."""
    found = _GROUP.search(line)
    return found[1] or found[2] if found else ""


_FAILURES = ("Watchdog caught", "last completed ", "out of memory", "Error: ", "Exception: ")
_MARKERS = (
    *_FAILURES,
    "what(): ",
    "- Init COMPLETE",
    "consumed samples",
    *_DATE_MARKERS,
    *_TORCHRUN,
)
SOURCE = LogSource("torch-watchdog", _MARKERS, _Reader)
