"""The text report of NCCL's RAS client. It lists the ranks of small groups only."""

import re

from graphsvc.ingest.jobs.nccl_ras import (
    RasCommunicator,
    RasReport,
    Seat,
    communicator_id,
    parsed_report,
)
from graphsvc.ingest.limits import MAX_HOSTS
from graphsvc.ingest.source import Document, Parsed, Source
from graphsvc.ingest.timestamps import find_time
from graphsvc.model import names

_N = "([0-9]{1,7})"
_TITLE = re.compile(
    r"^ *(?:Job summary\n *=====|Group +Comms +Nodes +Ranks|RAS Monitor Mode)", re.M
)
_SUMMARY = re.compile(rf"\d+ +(?:[\d-]+ +){{2}}\d+ +{_N}|\d+ +\d+ +{_N}")
_GROUP = re.compile(rf"{_N} +\d+ +\d+ +[\d-]+ +{_N} +{_N} +[A-Z].*")
_BLOCK = re.compile(rf"#{_N}-\d+ \((\w+)\) [A-Z]+")
_COUNT = re.compile(r"(?:launched up to operation ([0-9]{1,18})|not launched any)")
_MANY = re.compile(rf"{_N} ranks have ")
_GPU = rf"GPUs? {_N}(?: \(NVML {_N}\))?"
_RANK = re.compile(rf"Rank {_N}\b.* -- {_GPU} managed by process ([0-9]{{1,10}}) on node (\S+)")
_PROCESS = re.compile(rf"Process ([0-9]{{1,10}}) on node (\S+) managing {_GPU}")
_MISSING = re.compile(r"The missing ranks?: ([0-9, ]+)")


class _Reader:
    def __init__(self) -> None:
        self.report = RasReport()
        self._sizes: dict[str, int] = {}  # by the table's group
        self._heading = ""
        self._block: RasCommunicator | None = None
        self._groups: list[tuple[int, int, list[int]]] = []  # size, count, ranks listed
        self._has_summary = False

    def feed(self, line: str) -> None:
        if not line or line.startswith("#") or "ranks have different" in line:
            self._close_counts()
        if line in ("Job summary", "Errors", "Warnings", "DEAD", "INCOMPLETE", "TIMEOUT"):
            self._heading, self._block = line, None
        elif found := _GROUP.fullmatch(line):
            self._heading, self._sizes[found[1]] = "", int(found[2])
            if not self._has_summary:
                self.report.gpus = max(self.report.gpus, int(found[3]))
        elif self._heading == "Job summary" and (found := _SUMMARY.fullmatch(line)):
            self.report.gpus, self._has_summary = int(found[1] or found[2]), True
        elif found := _BLOCK.fullmatch(line):
            size = self._sizes.get(found[1], 0)
            self._block = RasCommunicator(
                communicator_id(found[2]), size if size < MAX_HOSTS else 0
            )
            self.report.communicators.append(self._block)
        elif found := _PROCESS.search(line):
            is_dead = self._heading == "DEAD" or "PEER_DEAD" in line
            if is_dead or (self._heading == "INCOMPLETE" and "PEER_" not in line):
                self.report.silent[_seat(found[2], found[1], found[4] or found[3])] = is_dead
        elif self._block:
            self._block_line(self._block, line)

    def _block_line(self, block: RasCommunicator, line: str) -> None:
        count, many = _COUNT.search(line), _MANY.match(line)
        rank = _RANK.match(line)
        if count and (many or rank):
            self._groups.append((int(many[1]) if many else 1, int(count[1] or 0), []))
        if rank:
            block.seats[int(rank[1])] = _seat(rank[5], rank[4], rank[3] or rank[2])
            if self._groups:
                self._groups[-1][2].append(int(rank[1]))
        elif missing := _MISSING.match(line):
            block.missing.update(map(int, re.findall(_N, missing[1])))

    def _close_counts(self) -> None:
        """The ranks that are not listed belong to the one group that lists none."""
        groups, self._groups = self._groups, []
        if not self._block or not groups:
            return
        launched = {rank: count for _, count, ranks in groups for rank in ranks}
        unlisted = [(size, count) for size, count, ranks in groups if not ranks]
        if len(unlisted) == 1 and unlisted[0][0] + len(launched) == self._block.size:
            launched = dict.fromkeys(range(self._block.size), unlisted[0][1]) | launched
        # Each kind of collective is counted apart; a sum needs all of them.
        before = self._block.launched or dict.fromkeys(launched, 0)
        self._block.launched = {
            rank: n + before[rank] for rank, n in launched.items() if rank in before
        }


def _seat(address: str, pid: str, gpu: str) -> Seat:
    return Seat(names.short_host(address), int(pid), int(gpu))


def _recognise(document: Document) -> bool:
    head = document.head
    return bool(_TITLE.search(head[:3000])) and "NCCL INFO" not in head


def _parse(document: Document) -> Parsed:
    reader = _Reader()
    for line in document.lines():
        reader.feed(" ".join(line[:2000].split()))
    reader.feed("")
    report = reader.report
    report.time = find_time(document.head[:300], document.origin)
    latest: dict[str, RasCommunicator] = {}
    for block in report.communicators:
        known = latest.setdefault(block.id, block)
        known.seats |= block.seats
        known.missing |= block.missing
        known.launched = block.launched or known.launched
    report.communicators = list(latest.values())
    return parsed_report(report, document.origin)


SOURCE = Source("nccl-ras", _recognise, _parse)
