"""Chooses the smallest part that accounts for all the ranks that failed alike."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from graphsvc.faults.catalogue import CATALOGUE
from graphsvc.faults.setup_host import FAILS_EVERYWHERE
from graphsvc.faults.spec import Fault
from graphsvc.model import names
from graphsvc.model.placement import PlacedJob
from graphsvc.scoring.job.stop.entries import Entry
from graphsvc.scoring.job.stop.first_failure import Failure

_TOGETHER_S = 60.0
_COPIES_BY_ONE_RANK = 2
_MOST_NAMED = 8


@dataclass(frozen=True, slots=True)
class Seat:
    part: str
    fault: Fault
    witnesses: Sequence[Entry] = field(default_factory=list)  # with what their exits tell of them


def seats(
    failure: Failure, entries: Sequence[Entry], job: PlacedJob, *, has_started: bool
) -> list[Seat]:
    fault, whole = failure.fault, names.job(job.id)
    if named := _named(failure, job):
        return named
    if is_reported_hardware(failure):  # those that exit are the hosts that survived
        return [Seat(whole, fault, failure.witnesses)]
    if "waits" in failure.witnesses[0].facts or not failure.is_anyones:
        # JAX lists the tasks that were late on lines of their own.
        late = {int(each.facts["peer_rank"]) for each in entries if "peer_rank" in each.facts}
        is_one = len(late) == 1 and "rank" in fault.sits_on
        part = names.rank(job.id, late.pop()) if is_one else whole
        return [Seat(part, fault, failure.witnesses)]
    witnesses = _signed(failure, entries, job, has_started=has_started)
    hosts, all_hosts = {each.host for each in witnesses} - {""}, hosts_of(job, entries)
    is_everywhere = len(hosts) > 1 and hosts >= all_hosts
    if is_everywhere and not has_started and fault.blame != "workload":
        return [Seat(whole, FAILS_EVERYWHERE, witnesses)]
    if is_everywhere or not witnesses:
        return [Seat(whole, fault, witnesses or failure.witnesses)]
    fitting = _fitting(fault, witnesses, job, is_alone=len(all_hosts) < 2)
    part = next((fitting[kind] for kind in fault.sits_on if kind in fitting), whole)
    # Ranks that fail on different things, while other hosts only wait, have their host in common.
    texts = {each.event.text for each in witnesses if each.rank is not None}
    is_hosts = part.startswith("host/") and len(all_hosts) > 1 and len(texts) > 1
    if is_hosts and "rank" not in fitting and (name := fault.lift_to("host")):
        fault = CATALOGUE[name]
    return [Seat(part, fault, witnesses)]


def is_reported_hardware(failure: Failure) -> bool:
    is_reported = all("reported" in each.facts for each in failure.witnesses)
    return is_reported and failure.fault.blame == "hardware"


def hosts_of(job: PlacedJob, entries: Sequence[Entry]) -> set[str]:
    return {*job.hosts, *(each.host for each in entries)} - {""}


def _named(failure: Failure, job: PlacedJob) -> list[Seat]:
    """The parts that the lines are about, where those are not their writers."""
    fault, witnesses = failure.fault, failure.witnesses
    ranks = Counter(int(e.facts["named_rank"]) for e in witnesses if "named_rank" in e.facts)
    if ranks:
        (rank, most), *rest = ranks.most_common(2)
        is_clear = not rest or most > rest[0][1]
        return [Seat(names.rank(job.id, rank), fault, witnesses)] if is_clear else []
    hosts = list({str(e.facts["named_host"]): e for e in witnesses if "named_host" in e.facts})
    if fault.blame == "hardware":
        return [
            Seat(
                names.host(host), fault, [e for e in witnesses if e.facts.get("named_host") == host]
            )
            for host in hosts[:_MOST_NAMED]
        ]
    if not hosts or (len(hosts) == 1 and any(each.rank is not None for each in witnesses)):
        return []
    return [Seat(names.job(job.id) if hosts[1:] else names.host(hosts[0]), fault, witnesses)]


def _signed(
    failure: Failure, entries: Sequence[Entry], job: PlacedJob, *, has_started: bool
) -> list[Entry]:
    """An error that bears no rank or host is that of the process that is first seen to exit."""
    fault, witnesses = failure.fault, failure.witnesses
    own = [each for each in witnesses if "reported" not in each.facts]
    first = (own or witnesses)[0]
    exits = _exits_after(first, entries)
    if ranked := [each for each in own if each.rank is not None]:
        # Where a rank ran may be only inferred from the allocation. Its launcher knows.
        hosts = {each.host for each in exits}
        is_doubted = ranked[0].host not in {*hosts, ranked[0].facts.get("host")}
        if exits and exits[0].rank is None and exits[0].host and is_doubted:
            return [
                replace(e, host=exits[0].host) if e.host == ranked[0].host else e for e in ranked
            ]
        return ranked
    if len({each.host for each in own} - {""}) > 1 or not exits:
        return [each for each in own if each.host]
    copies = sum(each.event.count for each in own if each.event.text == first.event.text)
    if copies <= _COPIES_BY_ONE_RANK and (has_started or copies == 1):
        return [replace(first, rank=exits[0].rank, host=exits[0].host or first.host)]
    together = [each for each in exits if each.moment <= exits[0].moment + _TOGETHER_S][:copies]
    # One kernel's assert is printed by each of its threads.
    counts_ranks = first.is_raised or not (has_started or "rank" in fault.sits_on)
    is_one = not counts_ranks or copies <= _COPIES_BY_ONE_RANK or copies <= len(job.ranks) // 8
    return [
        replace(first, rank=each.rank if is_one else None, host=each.host or first.host)
        for each in (together if counts_ranks else together[:1])
    ]


def _exits_after(error: Entry, entries: Sequence[Entry]) -> list[Entry]:
    def may_be_its(ended: Entry) -> bool:
        shared = {"label", "local"} & error.facts.keys() & ended.facts.keys()
        is_elsewhere = error.rank is None and error.host and ended.host not in ("", error.host)
        return not is_elsewhere and all(error.facts[key] == ended.facts[key] for key in shared)

    exits = [each for each in entries if each.is_exit and not each.echo and may_be_its(each)]
    beside = [each for each in exits if each.facts.get("file") == error.facts.get("file")]
    return sorted(beside or exits, key=lambda each: "among_others" in each.facts)


def _fitting(
    fault: Fault, witnesses: Sequence[Entry], job: PlacedJob, *, is_alone: bool
) -> dict[str, str]:
    """The part of each kind that would account for them."""
    first, fitting = witnesses[0], {}
    ranks = {each.rank for each in witnesses} - {None}
    hosts = {each.host for each in witnesses} - {""}
    is_hardware = fault.blame == "hardware"
    if len(hosts) == 1:
        (host,) = hosts
        if not is_alone or is_hardware or fault.sits_on[0] == "host" or fault.blame == "unknown":
            fitting["host"] = names.host(host)
        if len(nics := {each.facts.get("nic") for each in witnesses} - {None}) == 1:
            fitting["nic"] = names.nic(host, str(nics.pop()))
    fills_a_host = "host" in fitting and len(ranks) >= max(2, job.hosts.count(first.host) / 2)
    is_few = len(ranks) == 1 or (len(ranks) <= len(job.ranks) // 4 and not is_hardware)
    if first.rank is not None and is_few and not fills_a_host:
        place = dict(zip(job.ranks, zip(job.hosts, job.gpus, strict=True), strict=True))
        host, gpu = place.get(first.rank, ("", ""))
        # Hardware is repaired by its host, which a rank on no known GPU would not name.
        if not (is_hardware and first.host) or (gpu and host == first.host):
            fitting["rank"] = fitting["gpu"] = names.rank(job.id, first.rank)
    return fitting
