"""Reads a job's output for errors, exits and endings. `scoring.job.timeline` weighs them."""

import re
from collections import deque
from collections.abc import Callable, Sequence
from itertools import chain, islice

from graphsvc.faults.echoes import Ending
from graphsvc.faults.matching import Matched, job_matcher
from graphsvc.faults.workload import OUT_OF_MEMORY
from graphsvc.ingest.hostlist import hosts_in
from graphsvc.ingest.jobs.output import launchers, tracebacks, watchdog
from graphsvc.ingest.jobs.output.clock import Clock
from graphsvc.ingest.jobs.output.context import LONGEST_QUOTE, last_lines, lead_up
from graphsvc.ingest.jobs.output.progress import PROGRESS, step_shown
from graphsvc.ingest.jobs.output.runs import Runs
from graphsvc.ingest.jobs.output.tracebacks import Raised
from graphsvc.ingest.jobs.output.writers import RankFinder, Writer, named_gpu, split_line
from graphsvc.ingest.lines import Lines
from graphsvc.ingest.source import Origin, Parsed
from graphsvc.model import names
from graphsvc.model.records import (
    EventKind,
    EventRecord,
    Facts,
    HostRecord,
    NicRecord,
    PartRef,
    RankRecord,
    Records,
)

OUTPUT_FORMAT = "job-output"
_INIT = "- Init COMPLETE"
_LONGEST_LINE, _LOOK_BACK, _EVENTS_WITH_LINES = 4000, 300, 16
_STEPS_OF_A_JOB, _MOST_LISTED = 3, 64
_OF_THE_HOST = re.compile(
    r"^(?:<\d+>)?\[ *\d+\.\d+\] |^\[\w{3} \w{3} +\d+ [\d:]{8} \d{4}\] (?!\[)"
    r"| (?:kernel|systemd\[\d+\]|kubelet\[\d+\]): |NVRM: "
)
_HANDLED = re.compile(r"(?i)retrying|will retry|ignor|\bexcept\b|\braise\b")
_WARNING = re.compile(r"Warning\b|WARNING|(?<!NCCL )WARN\b|\bW\d{3,4} \d\d:")
_INFORMS = re.compile(r"\b(?:INFO|DIAG|DEBUG|TRACE)\b|\bI\d{3,4} \d\d:")
_OF_A_LIBRARY = re.compile(r"-packages/|<frozen |/lib/python|/bin/")
_LAUNCHERS = tuple(map(re.escape, launchers.MARKERS))
_OF_A_LAUNCHER = re.compile("|".join(_LAUNCHERS))


class OutputReader:
    """Unlike a `LineReader` it sees whole blocks, since a failure's lines need their context."""

    def __init__(self, origin: Origin) -> None:
        self._origin, self._matcher = origin, job_matcher(origin.catalogue)
        own = (*watchdog.MARKERS, *tracebacks.MARKERS, *launchers.MARKERS, _INIT)
        self.markers = (*own, *self._matcher.literals)
        self._finder, self._clock = RankFinder(origin.rank), Clock(origin)
        self._watchdog = watchdog.Watchdog(origin.job, self._finder)
        self._launchers = launchers.Launchers(origin, self._finder)
        self._tracebacks, self._runs = tracebacks.Tracebacks(), Runs()
        self._before: deque[str] = deque(maxlen=_LOOK_BACK)
        self._earlier: Callable[[], list[str]] = list  # the lines before this one, last first
        self._last_error: tuple[int, Writer] = 0, Writer()
        self._last_step = ""  # the line
        self._hosts: set[str] = set()
        self._nics: set[tuple[str, str]] = set()
        self._named_ranks: set[int] = set()
        self._format, self._steps_seen = "", 0
        # A host's folder also holds the output of tools, whose errors are no job's.
        self._is_a_jobs = bool(origin.job) or not origin.host

    def read(self, block: Lines, marked: Lines, first: int) -> bool:
        """`marked` has at least the lines with any marker. Says whether there is news."""
        lines, changes = block.texts, self._runs.changes
        hits = set(marked.holding(self.markers))
        hits.update(*(block.matching(pattern) for pattern in self._matcher.without_literal))
        steps = block.matching(PROGRESS) if hits or self._runs.wants_progress else []
        self._steps_seen += len(steps)
        if hits:
            start = min(hits)
            back = islice(chain(reversed(lines[:start]), reversed(self._before)), _LOOK_BACK)
            self._clock.set_year(chain(back, (lines[at] for at in sorted(hits))))
        at = 0
        for stop in (*sorted(hits.union(steps)), len(lines)):
            while at < stop and self._tracebacks.wants(first + at):
                self._line(lines, at, first + at)
                at += 1
            is_read = stop == len(lines) or (
                (stop in hits or self._tracebacks.wants(first + stop))
                and self._line(lines, stop, first + stop)
            )
            if not is_read:
                self._step(lines[stop], first + stop)
            at = stop + 1
        self._before.extend(lines[-_LOOK_BACK:])
        self._earlier = list  # it would hold the whole block
        self._clock.set_year(lines[:-20:-1])
        return bool(hits) or changes != self._runs.changes

    def result(self) -> Parsed | None:
        job, records = self._origin.job, Records()
        timed_out: set[tuple[int | None, object]] = set()
        for writer, event in self._runs.hand_over():
            gpu = named_gpu(event.text) if event.kind != "rank_exit" else None
            rank = None if "reported" in event.facts else self._launchers.rank(writer, gpu)
            if event.kind == "watchdog_timeout":
                if (rank, event.facts["run"]) in timed_out:
                    continue
                timed_out.add((rank, event.facts["run"]))
            event.part = PartRef("job", job) if rank is None else PartRef("rank", job, str(rank))
            records.events.append(event)
        records.collectives = self._watchdog.collectives()
        records.ranks = self._ranks()
        records.hosts = [HostRecord(host) for host in sorted(self._hosts)]
        records.nics = [NicRecord(host, device) for host, device in sorted(self._nics)]
        if records.collectives or timed_out:
            self._format = "torch-watchdog"
        elif records.events:
            self._format = self._format or OUTPUT_FORMAT
        if not self._format:
            return None
        ranks = {event.part.local for event in records.events} - {""}
        counts = {"processes": len(ranks), "events": len(records.events), "hosts": len(self._hosts)}
        return Parsed(self._format, records, {name: n for name, n in counts.items() if n})

    def at_work(self) -> Parsed | None:
        """For a log in which nothing else was understood: it is still a job's, with no error."""
        if self._steps_seen < _STEPS_OF_A_JOB or not self._runs.has_started:
            return None
        event = self._event("job_progress", Writer(), self._last_step.strip(), 0, None, {})
        event.part = PartRef("job", self._origin.job)
        return Parsed("job-output", Records(events=[event]), {"events": 1})

    def _ranks(self) -> list[RankRecord]:
        """Ranks are numbered without gaps, so a few that never spoke exist all the same."""
        placed, heard = self._launchers.ranks(), self._finder.waiting
        implied = range(max(heard)) if heard and 2 * len(heard) > max(heard) else ()
        others = self._named_ranks.union(implied) - heard - {each.rank for each in placed}
        return placed + [RankRecord(self._origin.job, rank) for rank in sorted(others)]

    def _step(self, line: str, number: int) -> None:
        if not self._runs.wants_progress:
            self._last_step = line
        elif step := step_shown(line):
            time, previous = self._clock.time_of(line), step_shown(self._last_step)
            self._is_a_jobs = True
            if not self._runs.is_troubled:
                self._last_step = line
            if self._runs.outlives(step, previous, time):
                self._watchdog.forget()
                timed: Facts = {} if time is None else {"timed": True}
                self._last_step = line
                event = self._event("job_progress", Writer(), line.strip(), number, time, timed)
                self._runs.begin(event)

    def _line(self, lines: Sequence[str], at: int, number: int) -> bool:
        """Says whether the line was an error's, or a launcher's."""
        line = lines[at][:_LONGEST_LINE]
        if _INIT in line:
            self._finder.learn(line)
            self._is_a_jobs = True
            return True
        if _OF_THE_HOST.search(line, 0, 120) and not self._origin.job:
            return True
        writer, text = split_line(line)
        self._finder.note(writer)
        if self._watchdog_line(writer, line, number):
            return True
        ended = self._launchers.read(writer, text) if _OF_A_LAUNCHER.search(text) else None
        owner = self._launchers.owner_of(writer, text)
        raised = False if ended else self._tracebacks.read(writer, text, number, owner)
        self._is_a_jobs |= bool(ended or raised or writer.rank is not None or "NCCL " in text)
        if raised is True or not self._is_a_jobs:
            return True
        matched = self._matcher.match(text, raised.frames if raised else ())
        back = chain((lines[each] for each in reversed(range(at))), reversed(self._before))
        self._earlier = lambda: list(islice(back, _LOOK_BACK))
        if ended and not matched.sign:
            self._exit(ended, line, text, number)
        elif raised or matched.sign or matched.echo:
            who = ended.writer if ended else raised.writer if raised else writer
            for each in _for_each_host(matched):
                self._error(who, line, text, number, raised or None, each)
        return bool(ended or raised or matched.sign or matched.echo)

    def _watchdog_line(self, writer: Writer, line: str, number: int) -> bool:
        if found := "Watchdog caught" in line and watchdog.TIMEOUT.search(line):
            who = self._watchdog.who_timed_out(writer, found)
            if who and self._runs.is_new(key := (who, "watchdog")):
                time, text = self._clock.time_of(line), line[found.start("text") :]
                facts = self._watchdog.timeout(who, found, time)
                event = self._event("watchdog_timeout", who, text, number, time, facts)
                self._runs.add(key, who, event, is_grave=True)
        elif found := "last completed " in line and watchdog.STATUS.search(line):
            self._watchdog.status(writer, found, self._clock.time_of(line))
        self._is_a_jobs |= bool(found)
        return bool(found)

    def _exit(self, ended: launchers.Exit, line: str, text: str, number: int) -> None:
        writer = ended.writer
        if not self._runs.is_new(key := (writer, "exit", ended.signal, ended.code)):
            return
        said = {"signal": ended.signal, "code": ended.code, "tasks": ended.tasks}
        facts: Facts = {name: value for name, value in said.items() if value}
        if not ended.is_first:
            facts["among_others"] = True
        if self._runs.exits < _EVENTS_WITH_LINES:
            facts["last_lines"] = "\n".join(last_lines(self._earlier(), writer))
        time = ended.time or self._clock.time_of(line)
        event = self._event("rank_exit", writer, text.strip(), number, time, facts)
        self._runs.add(key, writer, event, is_grave=True)

    def _error(
        self,
        writer: Writer,
        line: str,
        text: str,
        number: int,
        raised: Raised | None,
        said: Matched,
    ) -> None:
        sign, echo, groups = said
        lead = text[: -len(raised.text) or None] if raised else text[:120]
        if _HANDLED.search(lead if raised else text) and not echo:
            return
        last_line, last_writer = self._last_error
        if writer == Writer(label=writer.label, local=writer.local) and 0 < number - last_line <= 3:
            is_sequel = not raised or raised.name.startswith("nccl")
            writer = last_writer if is_sequel and writer.label == last_writer.label else writer
        only_warns = bool(_WARNING.search(lead)) and not (sign and sign.signature.reported)
        if sign and sign.signature.warns:
            facts = _facts(said, None)
            who = writer if "version" in groups else writer.host or writer.label
            key = who, sign, groups.get("version")
            if self._runs.is_new_warning(key):
                event = self._event("job_warning", writer, text, number, None, facts)
                self._runs.warn(writer, event, is_routine="version" in groups)
            sign, said = None, Matched(None, echo, groups)
            if not (raised or echo):
                return
        is_chatter = _INFORMS.search(lead) and not isinstance(echo, Ending)
        if is_chatter or (only_warns and not (sign or echo)):
            return
        kind: EventKind = "job_warning" if only_warns and not echo else "rank_error"
        if isinstance(echo, Ending):
            kind, writer = "job_ended", Writer()
        elif kind == "rank_error" and sign and sign.fault == OUT_OF_MEMORY.name:
            kind = "out_of_memory"
        self._last_error = (number, writer) if raised else self._last_error
        identity = writer, kind, sign, echo, raised and raised.name, *groups.values()
        if self._runs.is_new(identity):
            facts = _facts(said, None if only_warns else raised)
            is_unknown = raised and not (sign or echo) and self._runs.size < _EVENTS_WITH_LINES
            if is_unknown and (complaint := lead_up(self._earlier(), writer)):
                facts["lead_up"] = complaint
            self._note_named(writer, facts)
            quote, time = raised.text if raised else text, self._clock.time_of(line)
            event = self._event(kind, writer, quote.strip(), number, time, facts)
            self._runs.add(identity, writer, event, is_grave=bool(raised) or kind == "job_ended")

    def _note_named(self, writer: Writer, facts: Facts) -> None:
        """The graph needs the parts that may be blamed. An address is no host's name."""
        peer = str(facts.get("peer_host", ""))
        if peer not in ("", "localhost") and not re.search("[.:]", peer):
            self._hosts.add(peer)
        if "named_host" in facts:
            self._hosts.add(str(facts["named_host"]))
        if writer.host and "nic" in facts:
            self._nics.add((writer.host, str(facts["nic"])))
        self._named_ranks.update(int(facts[k]) for k in ("named_rank", "peer_rank") if k in facts)

    def _event(
        self, kind: EventKind, who: Writer, text: str, line: int, time: float | None, facts: Facts
    ) -> EventRecord:
        known: dict[str, str | float | None] = {
            "file": self._origin.file,
            "run": self._runs.number,
            "host": who.host or self._origin.host or None,
            "label": who.label,
            "local": who.local,
            "pid": who.pid,
            "started": True if self._runs.has_started else None,
            "after": self._clock.time_of(self._last_step) if time is None else None,
        }
        facts |= {name: value for name, value in known.items() if value is not None}
        if who.host and kind not in ("job_warning", "job_progress"):
            self._hosts.add(who.host)
        quote = text[:LONGEST_QUOTE]
        return EventRecord(kind, PartRef("job"), time, text=quote, line=line, facts=facts)


def _for_each_host(said: Matched) -> list[Matched]:
    """Slurm names several hosts as one list."""
    listed = said.groups.get("host", "")
    if "[" not in listed and "," not in listed:
        return [said]
    others = {name: value for name, value in said.groups.items() if name != "host"}
    hosts = [{"host": host} for host in hosts_in(listed, "", None, [])[:_MOST_LISTED]]
    return [said._replace(groups=others | host) for host in hosts or [{}]]


def _facts(said: Matched, raised: Raised | None) -> Facts:
    facts: Facts = {}
    if said.sign:
        signature = said.sign.signature
        facts |= {"fault": said.sign.fault, "certainty": signature.certainty}
        ways = ("at_start_up", "warns", "waits", "reported")
        facts |= {way: True for way in ways if getattr(signature, way)}
    if said.echo:
        facts["echo"] = said.echo.name
    if raised:
        facts["raised"] = raised.name
        own = [frame for frame in raised.frames if not _OF_A_LIBRARY.search(frame)]
        if frames := own or list(raised.frames):
            facts["frame"] = frames[-1]
    for group, value in said.groups.items():
        name = f"named_{group}" if group in ("host", "rank") else group
        if name in ("named_host", "peer_host"):
            facts[name] = names.short_host(value.removeprefix("::ffff:"))
        elif name in ("named_rank", "peer_rank") and value.isdecimal() and len(value) < 8:
            facts[name] = int(value)
        elif name in ("nic", "peer_nic", "version"):
            facts[name] = value
    return facts
