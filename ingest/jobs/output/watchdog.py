"""PyTorch's watchdog: which collective each rank gave up on."""

import re
from dataclasses import replace

from graphsvc.ingest.jobs.operations import operation_name
from graphsvc.ingest.jobs.output.writers import RankFinder, Writer
from graphsvc.model.records import CollectiveRecord, Facts, Operation

MARKERS = ("Watchdog caught", "last completed ")
TIMEOUT = re.compile(
    r"(?:Rank (?P<rank>\d{1,7})\] +)?(?P<text>Watchdog caught) collective operation timeout: "
    r"WorkNCCL\((?:SeqNum=(?P<sequence>\d{1,18}), )?OpType=(?P<name>\w+)"
    r"(?:, NumelIn=(?P<elements>\d{1,18}))?(?:.{0,200}?ran for (?P<ran>\d{1,15}) milli)?",
    re.A,
)
STATUS = re.compile(
    r"enqueued (?:NCCL )?work: (-?\d{1,18}), last completed (?:NCCL )?work: (-?\d{1,18})", re.A
)
_GROUP = re.compile(r"\[PG (?:ID \d+ PG GUID (\w+)|(0)\b)")
_REPEAT = re.compile(r"what\(\):|terminated with exception")


class Watchdog:
    def __init__(self, job: str, finder: RankFinder) -> None:
        self._job, self._finder = job, finder
        self._records: dict[Writer, CollectiveRecord] = {}

    def forget(self) -> None:
        self._records.clear()
        self._finder.waiting.clear()

    def who_timed_out(self, writer: Writer, found: re.Match[str]) -> Writer | None:
        """None where the line only repeats a time-out."""
        line, finder = found.string, self._finder
        if writer.rank is None and finder.waiting and _REPEAT.search(line, 0, found.start()):
            return None
        # Old versions give only the rank within a group, most often the default one.
        is_old = not _group(line) and writer.label is None and not finder.seen
        if writer.rank is None and found["rank"] and (_group(line) == "0" or is_old):
            writer = writer._replace(rank=int(found["rank"]))
        if writer.rank is not None:
            finder.waiting.add(writer.rank)
        return writer

    def timeout(self, writer: Writer, found: re.Match[str], time: float | None) -> Facts:
        name = operation_name(found["name"])
        facts: Facts = {"operation": name}
        if found["ran"]:
            facts["waited_s"] = int(found["ran"]) / 1000
        if found["sequence"]:
            facts["sequence"] = sequence = int(found["sequence"])
            waiting = Operation(
                sequence, name, int(found["elements"]) if found["elements"] else None
            )
            group = _group(found.string)
            self._records[writer] = CollectiveRecord(
                self._job, 0, group, sequence, sequence - 1, (waiting,), time, "watchdog"
            )
        return facts

    def status(self, writer: Writer, found: re.Match[str], time: float | None) -> None:
        """Follows a time-out, or the signal that another rank had one."""
        line, known = found.string, self._records.get(writer)
        enqueued, completed = max(int(found[1]), 0), max(int(found[2]), 0)
        is_signal = "signal" in line or "notified" in line
        if known and (is_signal or known.communicator not in ("", _group(line))):
            return
        waiting = (Operation(completed + 1, ""),) if enqueued > completed else ()
        self._records[writer] = CollectiveRecord(
            self._job,
            0,
            _group(line),
            enqueued,
            completed,
            known.waiting if known else waiting,
            time,
            "watchdog",
        )

    def collectives(self) -> list[CollectiveRecord]:
        first = {self._finder.rank(who): each for who, each in reversed(self._records.items())}
        return [
            replace(each, rank=rank) for rank, each in reversed(first.items()) if rank is not None
        ]


def _group(line: str) -> str:
    """The group's name, or "" where the line has none or only an id local to its process."""
    found = _GROUP.search(line)
    return found[1] or found[2] if found else ""
