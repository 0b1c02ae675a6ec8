"""Scores the goodput ledger on a simulated week, and times it on a large job.

python benchmarks/goodput.py week [--seed 1] [--hours 168] [--interval 600]
python benchmarks/goodput.py cost [--ranks 32768]
"""

import argparse
import statistics
import time
import uuid

import numpy as np
import pandas as pd

from graphsvc.fleet.goodput import CATEGORIES
from graphsvc.fleet.progress import marks_of
from graphsvc.graph.clusters import begin_live, drop_cluster
from graphsvc.graph.connection import connect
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
    arguments = parser.parse_args()
    raise SystemExit(arguments.run(arguments))
