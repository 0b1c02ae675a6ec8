"""The findings about a job that hangs or has failed, from the most telling evidence that it has."""

from collections.abc import Sequence
from dataclasses import replace

from graphsvc.faults.echoes import NO_ANSWER, TIMED_OUT
from graphsvc.faults.setup_network import FIRST_COLLECTIVE_HANGS, WRONG_GID
from graphsvc.faults.spec import Fault
from graphsvc.faults.unknown import LOST_PEER
from graphsvc.model import names
from graphsvc.model.findings import Finding, FindingFacts
from graphsvc.model.messages import Phrase
from graphsvc.scoring.job.hangs import score_hang
from graphsvc.scoring.job.health import JobStanding
from graphsvc.scoring.job.stop import peers
from graphsvc.scoring.job.stop.entries import Entry
from graphsvc.scoring.job.stop.first_failure import Failure, from_warnings
from graphsvc.scoring.job.stop.seat import Seat, hosts_of, is_reported_hardware, seats
from graphsvc.scoring.job.stop.timeline import Timeline, timeline_of
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.quotes import quoted

_SHOWN, _FIRST_COLLECTIVES = 2, 3
_NONE_REACHES, _TWO_LOGS_AGREE, _SILENT_HOST = 0.7, 0.9, 0.7

_FIRST = Phrase("first_failure", "the first failure is at {quote}", "最早的失败见 {quote}")
_WRITER = {
    (True, True): Phrase(
        "failed.rank_on", "it came from rank {rank}, on {host}", "它来自 {host} 上的 rank {rank}"
    ),
    (True, False): Phrase("failed.rank", "it came from rank {rank}", "它来自 rank {rank}"),
    (False, True): Phrase("failed.host", "it came from {host}", "它来自 {host}"),
}
_RAISED_IN = Phrase("raised_in", "it was raised in {frame}", "抛出位置：{frame}")
_ALIKE = Phrase("ranks_alike", "{count} ranks show the same", "{count} 个 rank 出现同样的情况")
_HOSTS_ALIKE = Phrase("hosts_alike", "{count} hosts show the same", "{count} 台主机出现同样的情况")
_ALSO = Phrase("see_also", "see also {quote}", "另见 {quote}")
_BY_SIGNAL = Phrase(
    "only_by_signal",
    "{signal} usually has this cause, though the job's own output does not confirm it",
    "这是 {signal} 的常见原因，但作业自身的输出未能证实",
)
_LAST_LINE = Phrase("last_line", "before it ended: {line}", "结束前的输出：{line}")
_LEAD_UP = Phrase("lead_up", "shortly before it: {line}", "此前不久的输出：{line}")
_ECHOES = Phrase(
    "only_echoes",
    "{count} of the other ranks only timed out or lost a peer",
    "另有 {count} 个 rank 只是超时或失去对端",
)
_NAMED = Phrase(
    "named_as_peer",
    "failed connections of {count} of the other hosts end here, as at {quote}",
    "另有 {count} 台主机的失败连接都指向这里，例如 {quote}",
)
_SILENT = Phrase(
    "host_is_silent",
    "none of its ranks logged anything, while all the others timed out, as at {quote}",
    "它的 rank 都没有任何输出，而其他 rank 全部超时，例如 {quote}",
)
_LOST_CONTACT = Phrase("lost_contact", "its ranks lost contact", "它的各 rank 之间失去了联系")
_FIRST_SIGN = Phrase("first_sign", "the first sign is at {quote}", "最早的迹象见 {quote}")
_UNKNOWN_PEER = Phrase(
    "unknown_peer",
    "no file says which host is {address}; an inventory with each host's addresses would",
    "没有文件表明 {address} 是哪台主机；请提供含各主机地址的清单",
)


def score_stop(seen: Observations, standing: JobStanding) -> list[Finding]:
    timeline = timeline_of(seen, standing.placed)
    judge = _Judge(seen, standing, timeline)
    causes = (
        judge.own_error()
        or judge.unanswering_peer()
        or judge.silent_host()
        or score_hang(seen, standing, judge.complainers() if timeline.is_waiting else set())
        or judge.vanished_peer()
        or judge.first_collective()
    )
    return judge.lost_contact() + causes


class _Judge:
    def __init__(self, seen: Observations, standing: JobStanding, timeline: Timeline) -> None:
        self._standing, self._job, self._timeline = standing, standing.placed, timeline
        self._entries = timeline.entries
        self._since = standing.stopped or float(seen.times[0] if len(seen.times) else 0.0)

    def complainers(self) -> set[int]:
        return {each.rank for each in self._entries if each.waited and each.rank is not None}

    def own_error(self) -> list[Finding]:
        failure, has_started = self._timeline.failure, self._timeline.has_started
        if not has_started:
            hosts = len(hosts_of(self._job, self._entries))
            failure = from_warnings(self._entries, failure, hosts)
            if not failure and (lines := peers.none_can_reach_another(self._entries)):
                text, part = _FIRST(quote=quoted(lines[0].event)), names.job(self._job.id)
                return [self._cause(part, WRONG_GID, text, _NONE_REACHES, _spread(lines))]
        if not failure:
            return []
        found = seats(failure, self._entries, self._job, has_started=has_started)
        causes = [self._explained(seat, failure) for seat in found]
        if is_reported_hardware(failure) and found[0].part.startswith("job/"):
            # The scheduler does not say which node died, but its peers may.
            for lead in self.unanswering_peer() or self.silent_host():
                told = replace(causes[0], part=lead.part, score=lead.score)
                return [told.knowing(remarks=(lead.text, *told.facts.remarks))]
        return causes

    def unanswering_peer(self) -> list[Finding]:
        lines = [each for each in self._entries if each.echo == NO_ANSWER.name]
        for line in lines[:1]:
            # One end had logged trouble with this very rail, and outlived it that time.
            for earlier in reversed(self._timeline.outlived):
                fault, nic = earlier.fault, earlier.facts.get("nic")
                is_an_end = earlier.host and earlier.host in (
                    line.host,
                    line.facts.get("peer_host"),
                )
                if fault and fault.of_the_network and is_an_end and fault.blame == "hardware":
                    if nic and line.facts.get("peer_nic", nic) != nic:
                        continue
                    part = names.nic(earlier.host, str(nic)) if nic else names.host(earlier.host)
                    text, also = (
                        _FIRST(quote=quoted(line.event)),
                        _ALSO(quote=quoted(earlier.event)),
                    )
                    return [self._cause(part, fault, text, _TWO_LOGS_AGREE, [also])]
        # Only a scheduler's list is sure to hold the host that has fallen silent.
        allocated = set(self._job.hosts) if self._job.start is not None else set()
        return self._accusing(peers.by_elimination(peers.unanswering(self._entries), allocated))

    def vanished_peer(self) -> list[Finding]:
        return self._accusing(peers.vanished(self._entries))

    def silent_host(self) -> list[Finding]:
        job, complained = self._job, self.complainers()
        silent = {h for rank, h in zip(job.ranks, job.hosts, strict=True) if rank not in complained}
        heard = {each.host for each in self._entries if not each.is_warning} - {""}
        timeouts = [each for each in self._entries if each.echo == TIMED_OUT.name]
        # With only one other host, its log may simply not have been given.
        is_whole = len(heard) > 1 or any("tasks" in each.facts for each in self._entries)
        if len(silent) != 1 or silent & {"", *heard} or not (timeouts and is_whole):
            return []
        text = _SILENT(quote=quoted(timeouts[0].event))
        return [self._cause(names.host(silent.pop()), LOST_PEER, text, _SILENT_HOST, [])]

    def first_collective(self) -> list[Finding]:
        timeouts = [each for each in self._entries if "sequence" in each.facts]
        is_first = all(int(each.facts["sequence"]) <= _FIRST_COLLECTIVES for each in timeouts)
        is_all = len({each.rank for each in timeouts}) >= max(2, len(self._job.ranks))
        if self._timeline.has_started or not (is_first and is_all):
            return []
        text, part = _FIRST(quote=quoted(timeouts[0].event)), names.job(self._job.id)
        return [self._cause(part, FIRST_COLLECTIVE_HANGS, text, _NONE_REACHES, _spread(timeouts))]

    def lost_contact(self) -> list[Finding]:
        """A job whose output ends in errors is owed a cause, or at least its leads."""
        said = [each for each in self._entries if not each.is_warning]
        if not said or (self._timeline.ending and self._standing.health.state == "failed"):
            return []
        exits = [each for each in said if each.is_exit and "among_others" not in each.facts]
        peers_named = (
            each for each in said if peers.is_address(str(each.facts.get("peer_host", "")))
        )
        leads = [
            _FIRST_SIGN(quote=quoted(said[0].event)),
            *_origin(said[0]),
            *[_UNKNOWN_PEER(address=each.facts["peer_host"]) for each in peers_named][:1],
            *(_ALSO(quote=quoted(each.event)) for each in exits[:1] if each is not said[0]),
        ]
        facts = FindingFacts(stops=True, remarks=tuple(leads))
        job, text = names.job(self._job.id), _LOST_CONTACT()
        return [Finding(job, "lost_contact", "symptom", self._since, text, 0.5, facts=facts)]

    def _accusing(self, accused: peers.Accused | None) -> list[Finding]:
        if accused is None or peers.is_address(accused.host) or accused.host == "localhost":
            return []
        job, rank = self._job.id, accused.rank
        part = names.host(accused.host) if rank is None else names.rank(job, rank)
        ends = {end for e in accused.lines for end in (e.host, e.facts.get("peer_host", ""))}
        count = max(1, sum(not peers.is_address(str(end)) for end in ends - {accused.host, ""}))
        text = _NAMED(count=count, quote=quoted(accused.lines[0].event))
        also = [_ALSO(quote=quoted(each.event)) for each in accused.lines[1:_SHOWN]]
        return [self._cause(part, LOST_PEER, text, accused.certainty, also)]

    def _explained(self, seat: Seat, failure: Failure) -> Finding:
        first = seat.witnesses[0]
        best = max(failure.witnesses, key=lambda each: each.certainty)
        own = [e for e in self._entries if e.writer == first.writer and not e.is_warning]
        ends = [each for each in own if each.is_exit]
        errors = (each for each in own if each.is_raised and not each.echo)
        killed = (each for each in ends if each.fault)
        others = (best, *failure.overruled, *errors, *killed)
        is_about_another = "waits" in first.facts or "reported" in first.facts
        also = {e.event.text: e.event for e in others if e.event.text != first.event.text}
        remarks = [
            *(() if is_about_another else _origin(first)),
            *[_ALSO(quote=quoted(event)) for event in also.values()][:_SHOWN],
            *_spread(seat.witnesses),
        ]
        leads = (each.facts["lead_up"] for each in failure.witnesses if "lead_up" in each.facts)
        remarks += [_LEAD_UP(line=line) for line in leads][:1]
        if best.is_exit and seat.fault.signals:
            remarks.append(_BY_SIGNAL(signal=best.facts["signal"]))
        if first.is_exit or (first.echo and "fault" not in first.facts):
            lines = next((str(e.facts.get("last_lines", "")) for e in (*ends, first)), "")
            new = (line for line in lines.splitlines() if line[:100] != first.event.text[:100])
            remarks += [_LAST_LINE(line=line) for line in new]
        if echoes := self.complainers() - {each.rank for each in seat.witnesses}:
            remarks.append(_ECHOES(count=len(echoes)))
        text = _FIRST(quote=quoted(first.event))
        return self._cause(seat.part, seat.fault, text, best.certainty, remarks)

    def _cause(
        self, part: str, fault: Fault, text: str, score: float, remarks: Sequence[str]
    ) -> Finding:
        return Finding(
            part,
            "first_failure",
            "cause",
            self._since,
            text,
            score,
            kind=fault.name,
            onset_seen=self._standing.stopped is not None,
            facts=FindingFacts(
                testified=True, stops=True, untimed=True, job=self._job.id, remarks=tuple(remarks)
            ),
        )


def _origin(entry: Entry) -> list[str]:
    phrase = _WRITER.get((entry.rank is not None, bool(entry.host)))
    lines: list[str] = [phrase(rank=entry.rank or 0, host=entry.host)] if phrase else []
    if "frame" in entry.facts:
        lines.append(_RAISED_IN(frame=entry.facts["frame"]))
    return lines


def _spread(witnesses: Sequence[Entry]) -> list[str]:
    ranks = {each.rank for each in witnesses} - {None}
    hosts = {each.host for each in witnesses} - {""}
    counted = ((_ALIKE, len(ranks)), (_HOSTS_ALIKE, len(hosts)))
    return [phrase(count=count) for phrase, count in counted if count > 1]
