"""Finds the first failure that is no echo, and the lines that show the same."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from graphsvc.faults.echoes import RELAYED
from graphsvc.faults.program import EXCEPTION
from graphsvc.faults.spec import Fault
from graphsvc.faults.unknown import FIRST_TO_FAIL
from graphsvc.scoring.job.stop.entries import ENDING_NAMES, Entry

# Teardown causes errors that are no more certain than this.
_DOUBTFUL = 0.8
_CERTAIN, _VAGUE = 0.9, 0.75
_NO_REASON = 0.7


@dataclass(frozen=True, slots=True)
class Failure:
    fault: Fault
    witnesses: list[Entry]  # the first is the earliest
    overruled: Sequence[Entry] = ()  # earlier, vaguer signs of it
    is_anyones: bool = True  # False where the lines do not tell whose it is


def first_failure(entries: Sequence[Entry]) -> Failure | None:
    """`entries` are those that the job did not outlive."""
    suspects = list(_suspects(entries))
    if not suspects:
        return None
    first, overruled = suspects[0], []
    for later in suspects[1:]:
        if _says_more(later, first):
            overruled.append(first)
            first = later
    assert first.fault
    return Failure(first.fault, [each for each in suspects if _alike(each, first)], overruled)


def from_warnings(entries: Sequence[Entry], found: Failure | None, hosts: int) -> Failure | None:
    """What was only warned of at start-up, if the job then died of something less telling."""
    warnings = [each for each in entries if each.is_warning and each.fault]
    first = found.witnesses[0] if found else None
    has_no_reason = not first or "waits" in first.facts or first.fault is FIRST_TO_FAIL
    if has_no_reason and (odd := _odd_versions(warnings)):
        return odd
    for warning in sorted(warnings, key=lambda each: -each.certainty):
        fault = warning.fault
        assert fault
        if "version" in warning.facts or "stops" not in fault.harms:
            continue
        if "warns" in warning.facts:
            # Healthy jobs print these too, and a job on one host needs no network.
            fits = has_no_reason and not (first and first.is_exit) and hosts != 1
        else:
            fits = has_no_reason or bool(found and found.fault.is_symptom)
        if fits and (not first or warning.certainty > first.certainty):
            alike = [each for each in warnings if each.fault is fault]
            return Failure(fault, alike, [first] if first else [])
    return found


def _odd_versions(warnings: Sequence[Entry]) -> Failure | None:
    told = [each for each in warnings if "version" in each.facts]
    if len({each.facts["version"] for each in told if each.host}) > 1:
        told = list({(e.host, e.facts["version"]): e for e in told if e.host}.values())
    counts = Counter(each.facts["version"] for each in told).most_common()
    if len(counts) < 2 or told[0].fault is None:
        return None
    (usual, most), (_, next_most) = counts[:2]
    odd = [each for each in told if each.facts["version"] != usual]
    others = [each for each in told if each.facts["version"] == usual]
    is_clear = most > next_most and all(each.host for each in told)
    return Failure(told[0].fault, odd, others[:1], is_anyones=is_clear)


def _suspects(entries: Sequence[Entry]) -> Iterator[Entry]:
    said = [each for each in entries if not each.is_warning]
    errors = [each for each in said if not each.is_exit]
    spoke = {each.writer for each in errors if each.rank is not None}
    hosts_that_spoke = {each.host for each in errors} - {""}
    complainers = {each.writer for each in errors if each.complains}
    complained: set[Hashable] = set()
    gave_up: set[Hashable] = set()
    missed = {each.facts["peer_rank"] for each in errors if "peer_rank" in each.facts}
    is_ended = unsigned_complaint = False
    for entry in said:
        if "reported" in entry.facts and entry.fault:
            yield entry
        elif is_ended or entry.writer in gave_up:
            continue
        elif entry.is_exit:
            has_spoken = (
                entry.host in hosts_that_spoke if entry.rank is None else entry.rank in spoke
            )
            if not (gave_up or entry.echo or has_spoken):
                if entry.fault:
                    yield entry
                elif not (
                    unsigned_complaint or missed - {entry.rank} or "among_others" in entry.facts
                ):
                    yield replace(entry, fault=FIRST_TO_FAIL, certainty=_NO_REASON)
        elif entry.fault:
            is_late = bool(gave_up) or entry.writer in complained
            if not is_late or entry.certainty > _DOUBTFUL or (entry.echo and not gave_up):
                yield entry
        elif _only_relays(entry) and not gave_up and entry.writer not in complainers:
            yield replace(entry, fault=FIRST_TO_FAIL, certainty=_NO_REASON)
        if entry.complains:
            complained.add(entry.writer)
            unsigned_complaint |= entry.rank is None and not entry.is_exit
        # Ranks that wait for a late one all time out, and each of their lines names it.
        if entry.gives_up and not (entry.fault and "waits" in entry.facts):
            gave_up.add(entry.writer)
        is_ended |= entry.echo in ENDING_NAMES


def _only_relays(entry: Entry) -> bool:
    return entry.echo == RELAYED.name and entry.is_raised and entry.rank is not None


def _alike(one: Entry, other: Entry) -> bool:
    if one.fault is not other.fault:
        return False
    if one.fault in (EXCEPTION, FIRST_TO_FAIL):
        return all(one.facts.get(key) == other.facts.get(key) for key in ("raised", "code"))
    return True


def _says_more(later: Entry, first: Entry) -> bool:
    assert later.fault and first.fault
    is_unknown = first.fault.name in (EXCEPTION.name, FIRST_TO_FAIL.name)
    if _alike(later, first) or later.fault is FIRST_TO_FAIL:
        return False
    if "waits" in first.facts:
        return "waits" not in later.facts or later.certainty > first.certainty
    if first.fault.of_the_network and not first.is_raised and first.certainty < _CERTAIN:
        # A link can come back in time. If it does not, ranks only time out or lose their peers.
        return later.is_raised and later.rank is not None and not later.echo
    if first.fault.blame == "hardware" and first.certainty <= _DOUBTFUL and _died(later, first):
        return True  # its peers' accesses fail before any launcher reports its death
    if not is_unknown and first.certainty > _VAGUE:
        return False
    if "reported" in later.facts or first.fault is FIRST_TO_FAIL:
        return not later.is_exit or later.host == first.host
    if later.is_exit or "waits" in later.facts:
        return False
    if first.fault.name == EXCEPTION.name and first.certainty < _VAGUE:
        return later.certainty > first.certainty  # a lone line, which the program may have handled
    if later.fault.name == EXCEPTION.name or not _may_be_one_process(later, first):
        return False
    # A process that is on its way out may well crash too.
    is_telling = is_unknown and later.fault.is_symptom is not None and not later.fault.signals
    return later.certainty > first.certainty or is_telling


def _died(later: Entry, first: Entry) -> bool:
    """Whether a neighbour of the first one's writer was killed, or crashed without a word."""
    is_near = later.host in ("", first.host) or not first.host
    is_another = None not in (later.rank, first.rank) and later.rank != first.rank
    is_first_exit = later.is_exit and is_another and "among_others" not in later.facts
    return is_near and ("reported" in later.facts or is_first_exit)


def _may_be_one_process(one: Entry, other: Entry) -> bool:
    if None not in (one.rank, other.rank):
        return one.rank == other.rank
    return one.host == other.host or not (one.host and other.host)
