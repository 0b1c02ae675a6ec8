"""Follows the errors that name a peer. Their writers are victims, unless all have one writer."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from graphsvc.faults.echoes import NO_ANSWER, PEER_GONE
from graphsvc.scoring.job.stop.entries import Entry

_BY_MANY, _BY_ONE, _BY_A_CLOSED_SOCKET = 0.9, 0.75, 0.6


@dataclass(frozen=True, slots=True)
class Accused:
    host: str
    rank: int | None
    lines: list[Entry]
    certainty: float


def unanswering(entries: Sequence[Entry]) -> Accused | None:
    """The host that most of the failed connections have in common."""
    lines = [each for each in entries if each.echo == NO_ANSWER.name and "peer_host" in each.facts]
    ends: dict[str, set[str]] = defaultdict(set)
    for each in lines:
        ends[peer := str(each.facts["peer_host"])].add(each.host)
        ends[each.host].add(peer)
    ends.pop("", None)
    writers = {each.host for each in lines}
    # Of two ends, the one that can still complain is the likelier to be sound.
    standing = {host: (len(others), host not in writers) for host, others in ends.items()}
    best = [host for host, each in standing.items() if each == max(standing.values())]
    if len(best) != 1:
        return None
    (host,) = best
    about = [each for each in lines if host in (each.host, each.facts["peer_host"])]
    return Accused(host, None, about, _BY_MANY if len(ends[host]) > 1 else _BY_ONE)


def by_elimination(accused: Accused | None, hosts: set[str]) -> Accused | None:
    """An address that all of a job's hosts but one complain of is that one's."""
    if accused is None or not is_address(accused.host):
        return accused
    rest = hosts - {each.host for each in accused.lines}
    is_clear = len(rest) == 1 < len(hosts) and "" not in rest
    return replace(accused, host=rest.pop(), certainty=_BY_ONE) if is_clear else accused


def is_address(host: str) -> bool:
    return "." in host or ":" in host


def vanished(entries: Sequence[Entry]) -> Accused | None:
    """The peer that closed its connections without a word. One that complained is a victim too."""
    complained = [each for each in entries if each.complains and not each.is_exit]
    victims = {each.host for each in complained} | {each.rank for each in complained}
    by_peer: dict[object, list[Entry]] = defaultdict(list)
    for each in entries:
        if each.gives_up:
            break
        peer = each.facts.get("peer_host", each.facts.get("peer_rank"))
        if each.echo == PEER_GONE.name and peer is not None and peer not in victims:
            by_peer[peer].append(each)
    if not by_peer:
        return None
    named, lines = max(by_peer.items(), key=lambda item: len({each.host for each in item[1]}))
    certainty = _BY_ONE if len({each.host for each in lines}) > 1 else _BY_A_CLOSED_SOCKET
    if isinstance(named, int):
        return Accused("", named, lines, _BY_ONE)
    return Accused(str(named), None, lines, certainty)


def none_can_reach_another(entries: Sequence[Entry]) -> list[Entry]:
    """The lines, if several hosts got no answer and no one host accounts for it."""
    lines = [each for each in entries if each.echo == NO_ANSWER.name]
    writers = {each.host for each in lines} - {""}
    accused = unanswering(entries)
    return lines if len(writers) > 1 and not (accused and len(accused.lines) == len(lines)) else []
