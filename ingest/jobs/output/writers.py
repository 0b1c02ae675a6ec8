"""Works out who wrote a line of a log that many ranks share."""

import re
from collections import defaultdict
from typing import NamedTuple

from graphsvc.ingest.jobs.log_lines import launcher_label
from graphsvc.ingest.jobs.nccl_log import INIT
from graphsvc.model import names

_PREFIX = re.compile(
    r"\[pod/(?P<pod>[\w.-]+)/[\w.-]+\] "
    r"|\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d) (?:std(?:out|err) [FP] )?"
    r"|\s*(?P<label>\d{1,7}):(?: |$)|\[\d+,(?P<tag>\d{1,7})\] ?<std(?:out|err)>: ?"
    r"|\[default(?P<local>\d{1,3})\]:"
    r"|\[rank(?P<rank>\d{1,7})\]: ?"
    r"|\(\w[\w. =-]*? pid=(?P<pid>\d{1,10})(?:, ip=(?P<ip>[\d.]+))?\) "
    # pdsh puts the host first. A program's name seldom holds a digit.
    r"|(?!python|c10|cc1|[bf]p?\d|mlx|lib|rank|cuda|step|epoch|h5)(?![\w.-]*\.(?:sh|py|so|cc|cu):)"
    r"(?:slurmstepd-)?(?P<host>[a-z][a-z.-]*\d[a-z\d.-]*|[a-z]+-[a-z]|\d+(?:\.\d+){3}):(?: |$)",
    re.A,
)
_PROCESS = re.compile(r"(?<![\w.-])([\w.-]{1,255}):(\d{1,10}):\d+ \[\d+\] ", re.A)
_MPI_PROCESS = re.compile(r"\[([a-z][\w.-]{0,255}):(\d{3,10}) *(?::\d[\d: ]*)?\] ", re.A)
_RANK = re.compile(r"\[rank([0-9]{1,7})\]:")
_GPU = re.compile(r"\bGPU ([0-9]{1,3})\b")
_MOST_GPUS_A_HOST = 8


class Writer(NamedTuple):
    """What one line shows of who wrote it."""

    rank: int | None = None  # PyTorch's own prefix
    label: int | None = None  # the launcher's: a rank, or a node if torchrun runs under it
    local: int | None = None  # its number on its host
    host: str = ""  # perhaps an address or a pod
    pid: int | None = None


def split_line(line: str) -> tuple[Writer, str]:
    """Who wrote it, and the text after what launchers put first."""
    said: dict[str, str] = {}
    at = 0
    while found := _PREFIX.match(line, at):
        parts = {name: value for name, value in found.groupdict().items() if value}
        if "rank" in parts and "rank" in said:  # torchrun may put the local rank in the same form
            said["local"] = said["rank"]
        # Only the first number is a launcher's label.
        if "label" in parts and said.keys() & {"label", "tag", "rank", "local"}:
            break
        said, at = said | parts, found.end()
    text = line[at:]
    host, pid = said.get("pod") or said.get("ip") or said.get("host", ""), said.get("pid")
    if process := ("NCCL " in text and _PROCESS.search(text, 0, 400)) or _MPI_PROCESS.match(text):
        host, pid = process[1], process[2]
    # A progress bar leaves its line open, and the next writer goes on in it.
    rank = said.get("rank") or next(iter(_RANK.findall(text, 0, 400)), None)
    label = said.get("label") or said.get("tag")
    numbers = [None if each is None else int(each) for each in (rank, label, said.get("local"))]
    return Writer(numbers[0], numbers[1], numbers[2], names.short_host(host), _int(pid)), text


def named_gpu(text: str) -> int | None:
    return int(found[1]) if (found := _GPU.search(text)) else None


def _int(digits: str | None) -> int | None:
    return None if digits is None else int(digits)


class RankFinder:
    def __init__(self, rank_of_file: int | None) -> None:
        self.rank_of_file = rank_of_file
        self.labels_are_ranks = True
        self.waiting: set[int] = set()
        self.seen: set[int] = set()
        self._processes: dict[tuple[str, int], tuple[int, int, int | None, int | None]] = {}
        self._by_seat: dict[tuple[int | None, int | None], set[int]] | None = None

    def note(self, writer: Writer) -> None:
        if writer.rank is not None:
            self.seen.add(writer.rank)
            self.labels_are_ranks &= writer.label in (None, writer.rank)
        if writer.local is not None:
            self.note_launcher()

    def note_launcher(self) -> None:
        """Where a launcher starts the ranks, a label or a file's number is that of a host."""
        self.labels_are_ranks, self.rank_of_file = False, None

    def learn(self, init_line: str) -> None:
        """NCCL's Init lines tie a process, a label and a CUDA device to a rank."""
        if (init := INIT.search(init_line)) and (found := _PROCESS.search(init_line)):
            process, size = (names.short_host(found[1]), int(found[2])), int(init["size"])
            if size > self._processes.get(process, (0,))[0]:
                seat = launcher_label(init_line), int(init["cuda"])
                self._processes[process], self._by_seat = (size, int(init["rank"]), *seat), None

    def rank(self, writer: Writer, gpu: int | None = None) -> int | None:
        """`gpu` is a CUDA device that its line names."""
        if writer.rank is not None:
            return writer.rank
        if process := self._processes.get((writer.host, writer.pid or 0)):
            return process[1]
        gpu = gpu if writer.local is None else writer.local
        for seat in ((writer.label, None), (writer.label, gpu)):
            if len(ranks := self._seats().get(seat, ())) == 1:
                return next(iter(ranks))
        if writer.label is not None and self.labels_are_ranks:
            return None if (writer.label, None) in self._seats() else writer.label
        if self.rank_of_file is not None and self.seen <= {self.rank_of_file}:
            return self.rank_of_file if len(self._processes) <= 1 and not writer.host else None
        # On one host, the only rank that is not waiting is the one on that GPU.
        if gpu is not None and 0 < len(self.waiting) < _MOST_GPUS_A_HOST:
            absent = set(range(len(self.waiting) + 1)) - self.waiting
            return gpu if absent == {gpu} else None
        return None

    def _seats(self) -> dict[tuple[int | None, int | None], set[int]]:
        if self._by_seat is None:
            self._by_seat = defaultdict(set)
            for _, rank, label, gpu in self._processes.values():
                self._by_seat[label, None].add(rank)
                self._by_seat[label, gpu].add(rank)
        return self._by_seat
