"""Scores the goodput ledger on a simulated week, and the ranking of offenders on real faults.

python benchmarks/goodput.py week [--seed 1] [--hours 168] [--interval 600]
python benchmarks/goodput.py cost [--ranks 32768]
python benchmarks/goodput.py offenders fault_trace.json --hosts 400
"""

import argparse
import statistics
import time
import uuid
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from graphsvc.fleet.faults import Fault
from graphsvc.fleet.goodput import CATEGORIES
from graphsvc.fleet.offenders import rank_offenders
from graphsvc.fleet.progress import marks_of
from graphsvc.graph.clusters import begin_live, drop_cluster
from graphsvc.graph.connection import connect
from graphsvc.ingest.document import document_from_path
from graphsvc.ingest.past_faults import parse_past_faults
from graphsvc.series.window import Window
from graphsvc.service.fleet import Fleet
from graphsvc.service.flow import Flow
from graphsvc.service.views import Views
from graphsvc.sim.week import MONDAY, Week

WINDOW_S = 1800
RESTART_EVERY_S = 9 * 3600


def run_week(database, cluster, week, interval):
    """The whole flow, diagnosis included. Now and then it is thrown away and started afresh."""
    begin_live(database, cluster)
    started = -np.inf
    for now in np.arange(MONDAY, week.end + interval, interval).tolist():
        since = now - interval
        if now - started >= RESTART_EVERY_S:
            flow = Flow(database, cluster, Window(30, WINDOW_S))
            started, since = now, now - WINDOW_S
        flow.feed("site", week.records(since, now))
        flow.tick(now)
    return Fleet(Views(database, cluster)).goodput()


def score_week(arguments):
    week = Week(arguments.seed, arguments.hours, arguments.between)
    cluster = f"goodput-{uuid.uuid4().hex[:8]}"
    with connect() as database:
        try:
            report = run_week(database, cluster, week, arguments.interval)
        finally:
            drop_cluster(database, cluster)
    booked = {job.job: job for job in report.jobs}
    worst = compare("both jobs", week.jobs, report.total)
    for job in week.jobs:
        own = booked[job.job]
        worst = max(worst, compare(job.job, [job], own.split))
        restarts = sum(job.troubles[each] for each in ("hang", "crash", "crash_in_place"))
        print(f"  restarts {own.restarts} of {restarts}", end=", ")
        print(f"replica drops {own.replica_drops} of {job.troubles['replica_drop']}")
    charged = sum(loss.gpu_hours for loss in report.losses if loss.incident)
    print(f"\ncharged to an incident: {charged / report.total.lost_gpu_hours:.0%} of the losses")
    print(f"largest error: {worst:.2f} percentage points")
    return int(worst > 1)


def compare(title, jobs, split):
    truth = [sum(job.seconds[category] for job in jobs) / 3600 for category in CATEGORIES]
    print(f"\n{title}: {sum(truth):,.1f} GPU-hours, {split.gpu_hours:,.1f} booked")
    errors = []
    for hours, part in zip(truth, split.parts, strict=True):
        share = hours / sum(truth)
        errors.append(100 * (part.share - share))
        print(f"  {part.category:<12}{share:8.2%}{part.share:8.2%}{errors[-1]:+7.2f}")
    return max(map(abs, errors))


def time_marks(arguments):
    """The one part of a pass that grows with the ranks: a window of a step every 10 s."""
    steps = np.repeat(np.arange(WINDOW_S // 10), arguments.ranks)
    ranks = np.tile(np.arange(arguments.ranks), WINDOW_S // 10)
    rows = pd.DataFrame({"step": steps, "rank": ranks, "time": steps * 10.0, "step_time_s": 10.0})
    seconds = []
    for _ in range(5):
        began = time.process_time()
        marks_of(rows, WINDOW_S / 3, WINDOW_S)
        seconds.append(time.process_time() - began)
    print(f"{len(rows):,} step records: {statistics.median(seconds):.2f} CPU seconds a pass")
    return 0


def score_offenders(arguments):
    """Ranks hosts on the first half of a history, and counts their faults in the second."""
    past, _ = parse_past_faults(document_from_path(arguments.file))
    faults = [Fault(f"host/{f.host}", f.start, f.end, f.blame, f.kind) for f in past]
    middle = (min(f.start for f in faults) + max(f.start for f in faults)) / 2
    fleet = {"host": arguments.hosts}
    earlier = [replace(f, end=min(f.end or middle, middle)) for f in faults if f.start < middle]
    ranked = rank_offenders(earlier, fleet, middle)
    later = rank_offenders([f for f in faults if f.start >= middle], fleet, middle)
    episodes = {each.part: each.episodes for each in later}
    counts = np.pad(list(episodes.values()), (0, arguments.hosts - len(episodes)))
    shuffled = np.random.default_rng(0).permuted(np.tile(counts, (20_000, 1)), axis=1)
    print(f"{len(earlier)} faults on {len(ranked)} hosts, then {counts.sum()} episodes")
    for top in (10, 20, 40, len(ranked)):
        found = sum(episodes.get(each.part, 0) for each in ranked[:top])
        chance = shuffled[:, :top].sum(axis=1)
        p_value = (1 + (chance >= found).sum()) / (1 + len(chance))
        print(f"top {top}: {found} episodes, {chance.mean():.1f} by chance, p = {p_value:.2g}")
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    commands = parser.add_subparsers(required=True)
    week = commands.add_parser("week")
    week.add_argument("--seed", type=int, default=1)
    week.add_argument("--hours", type=float, default=168)
    week.add_argument(
        "--between", type=float, default=4, help="mean hours between a job's troubles"
    )
    week.add_argument("--interval", type=float, default=600, help="seconds between diagnoses")
    week.set_defaults(run=score_week)
    cost = commands.add_parser("cost")
    cost.add_argument("--ranks", type=int, default=32768)
    cost.set_defaults(run=time_marks)
    offenders = commands.add_parser("offenders")
    offenders.add_argument("file", type=Path)
    offenders.add_argument("--hosts", type=int, required=True)
    offenders.set_defaults(run=score_offenders)
    arguments = parser.parse_args()
    raise SystemExit(arguments.run(arguments))
