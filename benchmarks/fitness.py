"""One simulated month, scheduled with and without the exclude list.

python benchmarks/fitness.py [--days 30] [--hosts 24] [--seed 0]

Every two hours, jobs of two hosts each are placed at random. Both schedules meet the same faults,
and the same repairs, which nobody reports to graphsvc. The exclude list comes from the service's
own flow, which sees the ten minutes of GPU readings and kernel events that end each round.
"""

import argparse
import uuid
from collections import Counter
from dataclasses import dataclass

import numpy as np

from graphsvc.graph.clusters import begin_live, drop_cluster
from graphsvc.graph.connection import connect
from graphsvc.model import names
from graphsvc.model.records import EventRecord, GpuRecord, PartRef, Records, SeriesBatch, SeriesKey
from graphsvc.model.signals import THERMAL
from graphsvc.series.window import Window
from graphsvc.service.flow import Flow

START, ROUND_H, STEP_S, SLOTS = 1_800_000_000.0, 2, 60, 10
GPUS_A_HOST, JOB_HOSTS, ALLOCATED = 4, 2, 0.75
DAYS_BETWEEN_FAULTS = 20  # of one host: far fewer than in a real fleet, so that a month has many
REPAIR_H = 24  # the mean
REPLACED = 0.5  # the share of repairs that put in a new GPU
# "passing" heat ends by itself, and harms nobody. A "silent" fault shows in no reading.
KINDS = ("lost", "xid", "remap", "narrow", "heat", "passing", "silent")


@dataclass(frozen=True)
class Fault:
    kind: str
    host: int
    start: int  # it begins during this round
    end: int  # and is over when this one begins
    is_replaced: bool


def draw_faults(random: np.random.Generator, hosts: int, rounds: int) -> list[Fault]:
    faults = []
    for host in range(hosts):
        turn = 1
        while (turn := turn + random.geometric(ROUND_H / 24 / DAYS_BETWEEN_FAULTS)) < rounds:
            kind = str(random.choice(KINDS))
            lasts = 1 if kind == "passing" else int(random.geometric(ROUND_H / REPAIR_H))
            is_replaced = kind != "passing" and random.random() < REPLACED
            faults.append(Fault(kind, host, turn, turn + lasts, is_replaced))
            turn += lasts
    return faults


def telemetry(
    random: np.random.Generator, hosts: int, faults: list[Fault], busy: set[int], turn: int
) -> tuple[Records, Records]:
    """The inventory and the samples. Every fault is of a host's first GPU."""
    now = START + (turn + 1) * ROUND_H * 3600
    refs = [PartRef("gpu", f"n{h:02}", str(i)) for h in range(hosts) for i in range(GPUS_A_HOST)]
    load = np.repeat([float(host in busy) for host in range(hosts)], GPUS_A_HOST)[:, None]
    flat = np.zeros((len(refs), SLOTS))
    read = {
        "utilization": flat + load,
        "power": 70 + 500 * load + random.normal(0, 3, flat.shape),
        "pcie_width": flat + 16,
        "remap_failed": flat.copy(),
        "clock_events": flat.copy(),
    }
    events = []
    for fault in (each for each in faults if each.start <= turn < each.end):
        row = fault.host * GPUS_A_HOST
        if fault.kind == "lost":
            for values in read.values():
                values[row] = np.nan
        elif fault.kind == "remap":
            read["remap_failed"][row] = 1
        elif fault.kind == "narrow":
            read["pcie_width"][row] = 8
        elif fault.kind == "xid" and fault.host in busy:
            events.append(EventRecord("xid", refs[row], now - STEP_S, 48))
        elif fault.kind in ("heat", "passing") and fault.host in busy:
            read["clock_events"][row] = THERMAL
    swaps = Counter(f.host * GPUS_A_HOST for f in faults if f.is_replaced and f.end <= turn)
    gpus = [GpuRecord(r.owner, int(r.local), f"GPU-{i}-{swaps[i]}") for i, r in enumerate(refs)]
    times, keys = now - STEP_S * np.arange(SLOTS)[::-1], list(map(SeriesKey, refs))
    series = [SeriesBatch(signal, keys, times, values) for signal, values in read.items()]
    return Records(gpus=gpus), Records(series=series, events=events)


def schedule(order: list[int], excluded: set[int]) -> list[set[int]]:
    free = [host for host in order if host not in excluded]
    count = min(int(len(order) * ALLOCATED), len(free)) // JOB_HOSTS
    return [set(free[job * JOB_HOSTS : (job + 1) * JOB_HOSTS]) for job in range(count)]


def month(flow: Flow, options: argparse.Namespace) -> None:
    random, rounds = np.random.default_rng(options.seed), options.days * 24 // ROUND_H
    faults = draw_faults(random, options.hosts, rounds)
    excluded: set[int] = set()
    jobs: Counter[str] = Counter()
    harmed = {"without": Counter[str](), "with": Counter[str]()}
    held = Counter[str]()
    for turn in range(rounds):
        now = {f.host: f for f in faults if f.start <= turn < f.end and f.kind != "passing"}
        order = random.permutation(options.hosts).tolist()
        placed = {"without": schedule(order, set()), "with": schedule(order, excluded)}
        for arm, placement in placed.items():
            jobs[arm] += len(placement)
            met = ([now[host] for host in sorted(job) if host in now] for job in placement)
            harmed[arm].update(
                "new" if all(f.start == turn for f in each) else each[0].kind
                for each in met
                if each
            )
        latest = {fault.host: fault.kind for fault in faults if fault.start <= turn}
        for host in excluded - now.keys():
            held[latest.get(host, "no fault")] += ROUND_H
        busy = set().union(*placed["with"])
        inventory, samples = telemetry(random, options.hosts, faults, busy, turn)
        flow.feed("inventory", inventory)
        flow.feed("samples", samples)
        report = flow.tick(float(samples.series[0].times[-1])).report
        excluded = {int(names.id_of(host.name)[1:]) for host in report.hosts}
    print(f"{len(faults)} faults: {dict(Counter(fault.kind for fault in faults))}")
    for arm, counts in harmed.items():
        print(f"{arm} the list: {counts.total()} of {jobs[arm]} jobs harmed: {dict(counts)}")
    share = held.total() / (options.hosts * options.days * 24)
    print(f"healthy host-hours held back: {held.total()} ({share:.1%}), after: {dict(held)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--hosts", type=int, default=24)
    parser.add_argument("--seed", type=int, default=0)
    options, cluster = parser.parse_args(), f"fitness-{uuid.uuid4().hex}"
    with connect() as database:
        begin_live(database, cluster)
        try:
            month(Flow(database, cluster, Window(STEP_S, SLOTS * STEP_S)), options)
        finally:
            drop_cluster(database, cluster)


if __name__ == "__main__":
    main()
