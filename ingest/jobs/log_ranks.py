"""Works out which rank wrote a line of a log that many ranks share."""

import re
from collections import defaultdict
from typing import NamedTuple

from graphsvc.ingest.jobs.log_lines import launcher_label
from graphsvc.ingest.jobs.nccl_log import INIT

_RANK = re.compile(r"\[rank([0-9]{1,7})\]:")
_GPU = re.compile(r"\bGPU ([0-9]{1,3})\b")
_PROCESS = re.compile(r"([\w.-]{1,255}:\d+):\d+ \[\d+\] NCCL INFO")
_MOST_GPUS_A_HOST = 8


class Writer(NamedTuple):
    """What one line shows of who wrote it."""

    rank: int | None  # PyTorch's own prefix
    label: int | None  # the launcher's: a rank, or a node if torchrun runs under it
    gpu: int | None  # a CUDA device that the text names


class RankFinder:
    def __init__(self, rank_of_file: int | None) -> None:
        self._rank_of_file = rank_of_file
        self.labels_are_ranks = True
        self.waiting: set[int] = set()
        self._seen: set[int] = set()
        self._processes: dict[str, tuple[int, int, Writer]] = {}  # size, rank, writer
        self._by_seat: dict[tuple[int | None, int | None], set[int]] | None = None

    @property
    def has_seen_ranks(self) -> bool:
        return bool(self._seen)

    def writer(self, line: str) -> Writer:
        # torchrun may put the local rank first, in the same form.
        ranks, gpu = _RANK.findall(line, 0, 120), _GPU.search(line)
        rank, label = int(ranks[-1]) if ranks else None, launcher_label(line)
        if rank is not None:
            self._seen.add(rank)
            self.labels_are_ranks &= label in (None, rank)
        return Writer(rank, label, int(gpu[1]) if gpu else None)

    def learn(self, init_line: str) -> None:
        """NCCL's Init lines tie a label and a CUDA device to a rank."""
        if (init := INIT.search(init_line)) and (process := _PROCESS.search(init_line)):
            size, rank = int(init["size"]), int(init["rank"])
            if size > self._processes.get(process[1], (0,))[0]:
                writer = Writer(None, launcher_label(init_line), int(init["cuda"]))
                self._processes[process[1]], self._by_seat = (size, rank, writer), None

    def rank(self, writer: Writer) -> int | None:
        if writer.rank is not None:
            return writer.rank
        for seat in ((writer.label, None), (writer.label, writer.gpu)):
            if len(ranks := self._seats().get(seat, ())) == 1:
                return next(iter(ranks))
        if writer.label is not None and self.labels_are_ranks:
            return None if (writer.label, None) in self._seats() else writer.label
        if self._rank_of_file is not None and self._seen <= {self._rank_of_file}:
            return self._rank_of_file if len(self._processes) <= 1 else None
        # On one host, the only rank that is not waiting is the one on that GPU.
        if writer.gpu is not None and 0 < len(self.waiting) < _MOST_GPUS_A_HOST:
            absent = set(range(len(self.waiting) + 1)) - self.waiting
            return writer.gpu if absent == {writer.gpu} else None
        return None

    def _seats(self) -> dict[tuple[int | None, int | None], set[int]]:
        if self._by_seat is None:
            self._by_seat = defaultdict(set)
            for _, rank, writer in self._processes.values():
                self._by_seat[writer.label, None].add(rank)
                self._by_seat[writer.label, writer.gpu].add(rank)
        return self._by_seat
