"""What launchers print: where each rank ran, and which one died, of what."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import gcd
from typing import NamedTuple

from graphsvc.ingest.jobs.output.writers import RankFinder, Writer
from graphsvc.ingest.source import Origin
from graphsvc.ingest.timestamps import parse_time
from graphsvc.model import names
from graphsvc.model.records import RankRecord

_STARTS_RANKS = (
    "torch.distributed.run",
    "distributed/run.py",
    "distributed/elastic",
    "ted.elastic",
    "sigkill_handler",
    "global_rank_mapping=",
)
# A JAX process drives its GPUs itself, so each task is a rank.
_STARTS_NONE = ("jax_worker/", "XlaRuntimeError", "JaxRuntimeError")
MARKERS = (
    *_STARTS_RANKS,
    *_STARTS_NONE,
    *(f"signal {number} (" for number in (4, 6, 7, 8, 9, 11)),
    "MPI_ABORT was invoked",
    "time      : ",
    "host      : ",
    "(local_rank: ",
    "(pid: ",
    "Root Cause",
    "Failures:",
    "closing signal",
    "srun: error: ",
    " with PID ",
    "Process name: [",
    "Exit code: ",
    " terminated with ",
    " RUNNING AT ",
    "KILLED BY SIGNAL",
    "EXIT CODE: ",
    "exited with ",
    "died from signal",
    "died with <Signals.",
    "world_rank=",
    "Worker exit type: ",
)

_HOST, _RANK, _PID = r"(?P<host>[\w.-]+)", r"(?P<rank>\d{1,7})", r"(?P<pid>\d{1,10})"
_LOCAL, _CODE, _SIGNAL = r"(?P<local>\d{1,3})", r"(?P<code>-?\d{1,3})", r"(?P<signal>\w{1,12})"
# Each tells of one process that ended.
_EXITS = tuple(
    re.compile(pattern, re.A)
    for pattern in (
        rf"failed \(exitcode: {_CODE}\) local_rank: {_LOCAL} \(pid: {_PID}\)",
        rf"process {_LOCAL} terminated with (?:signal {_SIGNAL}|exit code {_CODE})",
        rf"\[rank: {_RANK}\] Child process with PID {_PID} terminated with code {_CODE}",
        # DeepSpeed prints the command of the last rank that it started, whichever one died.
        rf"exits with return code = {_CODE}",
        rf"pdsh@\S+: {_HOST}: ssh exited with exit code {_CODE}",
        rf"process rank {_RANK} with PID {_PID} on node {_HOST} exited on signal {_SIGNAL}",
        rf"MPI_ABORT was invoked on rank {_RANK} in communicator MPI_COMM_WORLD",
        rf"CalledProcessError: .* died with <Signals\.{_SIGNAL}:",
        rf"has exited due to process rank {_RANK} with PID {_PID}",
        rf"(?:^|{_HOST}: )rank {_RANK} (?:died from signal {_SIGNAL}|exited with code {_CODE})",
        rf"Worker IP address: {_HOST} .*?Worker PID: {_PID} Worker exit type: SYSTEM_ERROR",
    )
)
# A report of several lines. Its last line gives the code or the signal.
_REPORTS = tuple(
    re.compile(pattern, re.A)
    for pattern in (
        r"^ +time +: (?P<time>[\d_:-]{19})",
        rf"^ +host +: {_HOST}",
        rf"^ +rank *: {_RANK} \(local_rank: {_LOCAL}\)",
        rf"^ +exitcode *: {_CODE} \(pid: {_PID}\)",
        rf"^ +Process name: \[\S+,{_RANK}\]",
        rf"^ +Exit code: +{_CODE}$",
        rf"process rank {_RANK} with PID {_PID} on node {_HOST} exited on ?$",
        rf"^signal {_SIGNAL} \(",
        rf"^= +(?:RANK {_RANK} )?PID {_PID} RUNNING AT {_HOST}",
        rf"^= +(?:KILLED BY SIGNAL: {_SIGNAL}|EXIT CODE: {_CODE})",
    )
)
_SRUN = re.compile(rf"srun: error: {_HOST}: tasks? (?P<tasks>[\d,-]+): (?P<how>.*)", re.A)
_SIGNALLED = re.compile(r"Sending process (\d{1,10}) closing signal", re.A)
_MAPPED = re.compile(r"'([\w.-]+)': \[([\d, ]+)\]", re.A)
_RAY_WORKER = re.compile(rf"ip={_HOST}, pid={_PID}\) world_rank={_RANK}, local_rank={_LOCAL}", re.A)
_SIGNALS = {
    1: ("SIGHUP", "Hangup"),
    2: ("SIGINT", "Interrupt"),
    4: ("SIGILL", "Illegal instruction"),
    6: ("SIGABRT", "Aborted"),
    7: ("SIGBUS", "Bus error"),
    8: ("SIGFPE", "Floating point exception"),
    9: ("SIGKILL", "Killed"),
    10: ("SIGUSR1", "User defined signal 1"),
    11: ("SIGSEGV", "Segmentation fault"),
    12: ("SIGUSR2", "User defined signal 2"),
    15: ("SIGTERM", "Terminated"),
}
_MOST_ON_A_HOST = 16
# With fewer ranks than this on a host, they may have any of its GPUs.
_WHOLE_HOST = 4


@dataclass(frozen=True, slots=True)
class Exit:
    writer: Writer
    signal: str
    code: int | None
    time: float | None = None
    is_first: bool = True  # as far as its own launcher saw
    tasks: int = 0  # how many of srun's tasks it stands for


class _Block(NamedTuple):
    """The consecutive ranks that torchrun started on one host."""

    host: str
    at_least: int


class Launchers:
    def __init__(self, origin: Origin, finder: RankFinder) -> None:
        self._origin, self._finder = origin, finder
        self._reports: dict[Writer, dict[str, str]] = {}
        self._among_others: set[Writer] = set()
        self._quoted: dict[Writer, Writer] = {}
        self._signalled: deque[int] = deque(maxlen=4096)
        self._blocks: dict[int, _Block] = {}  # by first rank
        self._placed: dict[int, tuple[str, int | None]] = {}
        self._by_process: dict[tuple[str, int | None], int] = {}
        self._tasks: dict[int, str] = {}
        self._starts_none = False

    def read(self, writer: Writer, text: str) -> Exit | None:
        if any(marker in text for marker in _STARTS_RANKS):
            self._finder.note_launcher()
        self._starts_none |= any(marker in text for marker in _STARTS_NONE)
        if found := _SRUN.search(text):
            return self._srun(found)
        if found := _first_match(_REPORTS, text):
            return self._report(writer, _groups(found))
        if found := _first_match(_EXITS, text):
            return self._exit(writer, _groups(found))
        if text.endswith("Failures:"):
            self._among_others.add(writer)
        elif "Root Cause" in text:
            self._among_others.discard(writer)
        elif found := _SIGNALLED.search(text):
            self._signalled.append(int(found[1]))
        elif found := _RAY_WORKER.search(text):
            self._placed[int(found["rank"])] = found["host"], None
            self._by_process[found["host"], int(found["pid"])] = int(found["rank"])
        elif "global_rank_mapping=" in text:
            for host, listed in _MAPPED.findall(text):
                self._place(host, [int(each) for each in re.findall(r"\d{1,7}", listed)])
        return None

    def owner_of(self, writer: Writer, text: str) -> Writer:
        """torchrun's summary may quote the traceback of the rank that it has just named."""
        return self._quoted.get(writer, writer) if text.startswith("  traceback : ") else writer

    def rank(self, writer: Writer, gpu: int | None) -> int | None:
        if self._tasks and not self._tasks_are_ranks():
            writer = writer._replace(label=None) if self._finder.labels_are_ranks else writer
        known = self._by_process.get((writer.host, writer.pid))
        return self._finder.rank(writer, gpu) if known is None else known

    def ranks(self) -> list[RankRecord]:
        placed = {task: (host, None) for task, host in self._tasks.items()}
        placed = placed if self._tasks_are_ranks() else {}
        known = placed | dict(self._torchrun_ranks()) | self._placed
        return [
            RankRecord(self._origin.job, rank, *place)
            for rank, place in sorted(known.items())
            if place[0] not in ("", "localhost")
        ]

    def _tasks_are_ranks(self) -> bool:
        """A host's only task may well start ranks of its own."""
        seen, tasks = self._finder.seen, self._tasks
        several = len(set(tasks.values())) < len(tasks)
        is_shown = several or self._starts_none or bool(seen & tasks.keys())
        return self._finder.labels_are_ranks and is_shown

    def _torchrun_ranks(self) -> Iterator[tuple[int, tuple[str, int | None]]]:
        """Every host has as many ranks, so that number divides each host's first rank."""
        least = max((block.at_least for block in self._blocks.values()), default=0)
        period = gcd(*self._blocks)
        size = next((n for n in range(least or 1, _MOST_ON_A_HOST + 1) if not period % n), 0)
        for first, block in self._blocks.items():
            count = size or block.at_least
            for local in range(count):
                yield first + local, (block.host, local if count >= _WHOLE_HOST else None)

    def _place(self, host: str, ranks: list[int]) -> None:
        for local, rank in enumerate(ranks):
            self._placed[rank] = names.short_host(host), local if ranks[_WHOLE_HOST - 1 :] else None

    def _srun(self, found: re.Match[str]) -> Exit:
        host, tasks = names.short_host(found["host"]), _numbers(found["tasks"])
        self._tasks |= dict.fromkeys(tasks, host)
        self._finder.rank_of_file = None
        code = re.search(r"exit code (\d{1,3})", found["how"], re.A)
        named = (name for name, words in _SIGNALS.values() if found["how"].startswith(words))
        number = int(code[1]) if code else None
        writer = Writer(label=tasks[0] if len(tasks) == 1 else None, host=host)
        return Exit(writer, next(named, _signal_of(number)), number, tasks=len(tasks))

    def _report(self, writer: Writer, said: dict[str, str]) -> Exit | None:
        said = self._reports[writer] = self._reports.get(writer, {}) | said
        if not said.keys() & {"code", "signal"}:
            return None
        del self._reports[writer]
        if not said.keys() & {"rank", "host"}:
            return None
        ended = self._exit(writer, said)
        self._quoted[writer] = ended.writer
        time = parse_time(said["time"], self._origin) if "time" in said else None
        return replace(ended, time=time, is_first=writer not in self._among_others)

    def _exit(self, launcher: Writer, said: dict[str, str]) -> Exit:
        rank, local, pid, code = (
            int(said[name]) if name in said else None for name in ("rank", "local", "pid", "code")
        )
        host = names.short_host(said.get("host", launcher.host))
        if rank is not None and local is not None and local <= rank:
            self._finder.note_launcher()
            # The ranks that it stopped were started together with the one that died.
            near = {
                each for each in self._signalled if abs(each - (pid or 0)) < 4 * _MOST_ON_A_HOST
            }
            known = self._blocks.get(rank - local, _Block(host, 0)).at_least
            siblings = min(len(near | {pid}), _MOST_ON_A_HOST)
            self._blocks[rank - local] = _Block(host, max(local + 1, siblings, known))
        elif rank is not None and host:
            self._placed[rank] = host, None
        given = said.get("signal", "")
        signal = _signal_of(-int(given)) if given.isdecimal() else given or _signal_of(code)
        return Exit(Writer(rank, launcher.label, local, host, pid), signal, code)


def _first_match(patterns: tuple[re.Pattern[str], ...], text: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.search(text) for pattern in patterns)), None)


def _groups(found: re.Match[str]) -> dict[str, str]:
    return {name: value for name, value in found.groupdict().items() if value}


def _signal_of(code: int | None) -> str:
    """Python gives a signal as its negative, a shell adds 128, and an exit status wraps at 256."""
    numbers = () if code is None else (-code, code - 128, 256 - code if code < 254 else 0)
    return next((_SIGNALS[number][0] for number in numbers if number in _SIGNALS), "")


def _numbers(listed: str) -> list[int]:
    spans = ((int(a), int(b or a)) for a, b in re.findall(r"(\d{1,7})(?:-(\d{1,7}))?", listed))
    return [each for first, last in spans for each in range(first, min(last, first + 255) + 1)]
