"""Runs of nccl-tests on pairs or groups of hosts: the host that the slow runs share."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphsvc.faults.unknown import SLOW_HOST
from graphsvc.model import names
from graphsvc.model.findings import Event, Finding, FindingFacts
from graphsvc.model.messages import Phrase
from graphsvc.model.placement import PlacedJob
from graphsvc.scoring.host.witnesses import data_start
from graphsvc.scoring.job.health import JobStanding
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.quotes import quoted

SLOW = 0.8  # of the bandwidth of a good run
_MOSTLY = 0.6
_FEWEST_RUNS = 3

_SHARED = Phrase(
    "slow_runs_share_host",
    "{slow} of its {runs} runs of nccl-tests reach only {share:.0%} of the bandwidth of good "
    "runs, and the same partners do better without it",
    "它参与的 {runs} 次 nccl-tests 中有 {slow} 次只达到正常带宽的 {share:.0%}，"
    "而相同的对端不与它配对时更快",
)


class Run(NamedTuple):
    event: Event
    hosts: frozenset[str]
    share: float  # of the bandwidth of a good run of the same work


def compared_runs(seen: Observations, job: PlacedJob) -> list[Run]:
    alike: dict[str, list[Event]] = defaultdict(list)
    for event in seen.job_events(job, ("bandwidth_test",)):
        alike[str(event.facts["work"])].append(event)
    runs = []
    for events in alike.values():
        rates = [float(event.facts["gb_per_s"]) for event in events]
        # Against one known partner, or among four hosts, half of all runs have the slow one.
        good = np.quantile(rates, 0.75, method="higher")
        if len(events) >= _FEWEST_RUNS and good > 0:
            runs += [
                Run(event, frozenset(str(event.facts["hosts"]).split(",")), rate / float(good))
                for event, rate in zip(events, rates, strict=True)
            ]
    return runs


def slow_hosts(runs: list[Run]) -> dict[str, list[Run]]:
    """Each with its runs, less those that a host found before it accounts for."""
    found: dict[str, list[Run]] = {}
    while True:
        by_host, fast = defaultdict(list), set()
        for run in runs:
            for host in sorted(run.hosts):
                by_host[host].append(run)
                fast |= {host} if run.share >= SLOW else set()
        suspects = {
            host: len(slow)
            for host, own in by_host.items()
            if (slow := [run for run in own if run.share < SLOW])
            and len(slow) >= _MOSTLY * len(own)
            # A slow run points at one of its hosts only if the others have been fast elsewhere.
            and any(run.hosts - {host} <= fast for run in slow)
            and (len(slow) > 1 or host not in fast)
        }
        if not suspects:
            return found
        worst = max(suspects, key=suspects.__getitem__)
        found[worst] = by_host[worst]
        runs = [run for run in runs if worst not in run.hosts]


def score_bandwidth_tests(seen: Observations, standings: Sequence[JobStanding]) -> list[Finding]:
    findings = []
    for job in (standing.placed for standing in standings if standing.health.state == "slow"):
        for host, runs in slow_hosts(compared_runs(seen, job)).items():
            slow = [run for run in runs if run.share < SLOW]
            share = float(np.median([run.share for run in slow]))
            findings.append(
                Finding(
                    names.host(host),
                    "bandwidth_test",
                    "cause",
                    data_start(seen),
                    _SHARED(slow=len(slow), runs=len(runs), share=share),
                    min(0.95, 1 - 0.4 ** len(slow)),
                    kind=SLOW_HOST.name,
                    onset_seen=False,
                    facts=FindingFacts(
                        testified=True,
                        job=job.id,
                        costs=round(1 - share, 4),
                        remarks=tuple(quoted(run.event) for run in slow[:2]),
                    ),
                )
            )
    return findings
