"""Runs of nccl-tests and `ib_write_bw`: the host or NIC that the slow and failed runs share."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from graphsvc.faults.checks import CLEARED_BY_NCCL, CLEARED_BY_RDMA
from graphsvc.faults.unknown import SLOW_HOST, SLOW_NIC
from graphsvc.model import names
from graphsvc.model.findings import Event, Finding, FindingFacts
from graphsvc.model.messages import Phrase
from graphsvc.model.placement import PlacedJob
from graphsvc.scoring.host.gpu_tests import passed
from graphsvc.scoring.host.witnesses import data_start
from graphsvc.scoring.job.health import JobStanding
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.quotes import quoted

SLOW = 0.8  # of the bandwidth of a good run
_GOOD = 0.9  # which a run must reach to clear a part
_MOSTLY = 0.6
_ONE_ROUND_S = 600.0  # runs that begin this close together test the same state of a part
_TOOLS = {"bandwidth_test": "nccl-tests", "rdma_test": "ib_write_bw"}

_SHARED = Phrase(
    "slow_runs_share_host",
    "{slow} of its {runs} runs of {tool} reach only {share:.0%} of the bandwidth of good "
    "runs, and the same partners do better without it",
    "它参与的 {runs} 次 {tool} 中有 {slow} 次只达到正常带宽的 {share:.0%}，"
    "而相同的对端不与它配对时更快",
)
_FAILED = Phrase(
    "failed_runs_share_host",
    "of its {runs} runs of {tool}, {failed} failed and {slow} were slow, and the same partners "
    "do better without it",
    "它参与的 {runs} 次 {tool} 中有 {failed} 次失败、{slow} 次偏慢，而相同的对端不与它配对时更好",
)
_OTHERS = Phrase(
    "other_runs_are_slow",
    "{runs} runs without it are slow or failed too, so it may not be the only cause",
    "另有 {runs} 次不含它的测试也偏慢或失败，因此它可能不是唯一的原因",
)


class Run(NamedTuple):
    event: Event
    parts: frozenset[str]  # hosts or NICs; an address stands for a peer whose own file is absent
    share: float  # of the bandwidth of a good run of the same work; 0 if it failed


def _joined(events: Iterable[Event]) -> Iterator[tuple[Event, frozenset[str]]]:
    """Both ends of `ib_write_bw` print the result, which is one run."""
    ends = {}
    for event in events:
        if event.kind == "bandwidth_test":
            yield event, frozenset(map(names.host, str(event.facts["hosts"]).split(",")))
        elif event.kind == "rdma_test":
            ends[event.facts["queue"], event.facts["peer_queue"], event.part] = event
    at_queue = {key[:2]: event for key, event in ends.items()}
    for (own, other, part), event in ends.items():
        peer = at_queue.get((other, own))
        if not peer or (event.facts["gb_per_s"], part) <= (peer.facts["gb_per_s"], peer.part):
            far = peer.part if peer else f"address/{event.facts['peer_address']}"
            yield event, frozenset((part, far))


def compare_runs(events: Iterable[Event]) -> list[Run]:
    alike: dict[str, list[tuple[Event, frozenset[str]]]] = defaultdict(list)
    for event, parts in _joined(events):
        alike[str(event.facts["work"])].append((event, parts))
    failed, runs = [Run(*each, 0.0) for each in alike.pop("", ())], []
    for same in alike.values():
        rates = [float(event.facts["gb_per_s"]) for event, _ in same]
        # Against one known partner, or among four hosts, half of all runs have the slow one.
        good = float(np.quantile(rates, 0.75, method="higher"))
        if len({parts for _, parts in same}) > 1 and good > 0:
            runs += [Run(*each, rate / good) for each, rate in zip(same, rates, strict=True)]
    finished = (Run(*same[0], 1.0) for same in alike.values() if len(same) == 1 and failed)
    return [*runs, *finished, *failed]


def compared_runs(seen: Observations, job: PlacedJob) -> list[Run]:
    return compare_runs(seen.job_events(job, ("bandwidth_test",)))


def _by_part(runs: Iterable[Run]) -> dict[str, list[Run]]:
    found = defaultdict(list)
    for run in runs:
        for part in sorted(run.parts):
            found[part].append(run)
    return found


def _newest_round(own: list[Run]) -> list[Run]:
    """A run without a time may be the newest."""
    newest = max(run.event.time or 0 for run in own)
    kept = [run for run in own if (run.event.time or newest) >= newest - _ONE_ROUND_S]
    return kept if all(run.share >= _GOOD and run.event.time for run in kept) else own


def slow_parts(runs: list[Run]) -> dict[str, list[Run]]:
    """Each with its runs, less those that a part found before it accounts for."""
    found: dict[str, list[Run]] = {}
    left = runs
    while True:
        fast = {part for run in left if run.share >= SLOW for part in run.parts}
        suspects = {
            part: len(slow)
            for part, own in _by_part(left).items()
            if (slow := [run for run in own if run.share < SLOW])
            and len(slow) >= _MOSTLY * len(own)
            # A slow run points at one of its parts only if the others have been fast elsewhere.
            and any(run.parts - {part} <= fast for run in slow)
            and (len(slow) > 1 or part not in fast)
        }
        if not suspects:
            break
        worst = max(suspects, key=suspects.__getitem__)
        found[worst] = [run for run in left if worst in run.parts]
        left = [run for run in left if worst not in run.parts]
    # Those that are fast with each other share something else, such as their switch's uplinks.
    together = [run.parts for run in runs if run.share >= SLOW and len(run.parts) > 1]
    sound = {part for parts in together if parts <= found.keys() for part in parts}
    return {part: own for part, own in found.items() if part not in sound}


def bandwidth_passes(runs: list[Run]) -> Iterator[Event]:
    """A part passes if it keeps up, over the network, with like runs that it is not in."""
    good = [run for run in runs if run.share >= _GOOD]
    for part, own in _by_part(runs).items():
        newest = _newest_round(own)
        works = {run.event.facts["work"] for run in newest}
        if (
            all(run.share >= _GOOD for run in newest)
            and any(len({*map(names.owner_of, run.parts)}) > 1 for run in newest)
            and any(part not in run.parts and run.event.facts["work"] in works for run in good)
        ):
            last = max((run.event for run in newest), key=lambda event: event.time or 0)
            faults = CLEARED_BY_NCCL if last.kind == "bandwidth_test" else CLEARED_BY_RDMA
            yield passed(part, last, faults)


def score_bandwidth_tests(seen: Observations, standings: Sequence[JobStanding]) -> list[Finding]:
    """Runs are pooled, since each pair may have been a job of its own."""
    runs = compare_runs(seen.events)
    harmed = {each.placed.id for each in standings if each.health.state in ("slow", "failed")}
    repaired = {each.part for each in bandwidth_passes(runs)}
    found = slow_parts(runs)
    others = sum(run.share < SLOW and run.parts.isdisjoint(found) for run in runs)
    return [
        _finding(seen, part, own, harmed, others)
        for part, own in found.items()
        if part not in repaired and names.kind_of(part) != "address"
    ]


def _finding(
    seen: Observations, part: str, runs: list[Run], harmed: set[str], others: int
) -> Finding:
    bad = [run for run in runs if run.share < SLOW]
    shares, tool = [run.share for run in bad if run.share], _TOOLS[bad[0].event.kind]
    share, failed = float(np.median(shares or [0])), len(bad) - len(shares)
    counts = {"slow": len(shares), "runs": len(runs)}
    job = min(harmed & {names.job_of(run.event.part) for run in bad}, default="")
    times = [run.event.time for run in bad if run.event.time]
    return Finding(
        part,
        "bandwidth_test",
        "cause" if job else "trend",
        min(times, default=data_start(seen)),
        _FAILED(failed=failed, tool=tool, **counts)
        if failed
        else _SHARED(share=share, tool=tool, **counts),
        min(0.95, 1 - 0.4 ** len(bad)) * (1 - 0.5 * others / (others + len(bad))),
        kind=(SLOW_HOST if names.kind_of(part) == "host" else SLOW_NIC).name,
        onset_seen=False,
        facts=FindingFacts(
            testified=bool(job),
            job=job,
            last=max(times) if len(times) == len(bad) else None,
            costs=round(1 - share, 4),
            remarks=(
                *([_OTHERS(runs=others)] if others else ()),
                *(quoted(run.event) for run in bad[:2]),
            ),
        ),
    )
