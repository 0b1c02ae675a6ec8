"""Accuracy, delay and false incidents on simulated clusters, beside simpler methods.

python benchmarks/accuracy.py --gpus 512 --cases 152 --healthy-days 30
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from uuid import uuid4

from accuracy_baselines import alertmanager_notifications, by_baro, by_thresholds, without_graph
from accuracy_calibration import bands, plot
from accuracy_healthy import TICK_S, run_days
from accuracy_pages import Page, names, pages_of

from graphsvc.graph.clusters import begin_snapshot, drop_cluster
from graphsvc.graph.connection import connect
from graphsvc.graph.database import Database
from graphsvc.ingest.collect.files import read_paths
from graphsvc.model.records import AlertRecord
from graphsvc.model.report import Incident
from graphsvc.service.assess import assess
from graphsvc.service.flow import Flow
from graphsvc.sim import (
    FAULTS,
    Recording,
    Scenario,
    Truth,
    lively_scenario,
    random_scenario,
    write_incident,
)

METHODS = ("ours", "every tick", "no graph", "thresholds", "BARO")
UNSOLVABLE = "what the simulator holds to be unsolvable"
STORM_ALERTS = 100
RECORDINGS = (
    Recording(scrape_interval=60),
    Recording(lost_share=0.15),
    Recording(replicas=2),
    Recording(zone_hours=8),
    Recording(zone_hours=-5, scrape_interval=60),
    Recording(clock_skew=300),
    Recording(store_lag=90),
    Recording(hides_zeros=True),
    Recording(old_export_age=3 * 86_400),
)


@dataclass
class Outcome:
    kind: str
    right: dict[str, bool]
    verdicts: list[tuple[float, bool]]  # each incident's confidence, and whether it was true
    wrongly_hardware: bool
    alerts: Counter[str]
    storm: list[AlertRecord]
    incidents: int
    delay: float | None
    pages: list[Page]


def is_right(incidents: list[Incident], truth: Truth) -> bool:
    """Every true cause is named, with its kind and a job of its own, and nothing else is."""
    found = all(any(names(each, cause) for each in incidents) for cause in truth.causes)
    return found and len(incidents) == len(truth.causes)


def is_near(part: str, truth: Truth) -> bool:
    """The baselines' easier test: the part is a true root, or belongs to a true switch or host."""
    kind, _, rest = part.partition("/")
    owner = rest.partition("/")[0]
    spellings = (part, f"switch/{owner}" if kind == "port" else f"host/{owner}")
    roots = [root for cause in truth.causes for root in cause.roots]
    return any(fnmatchcase(spelling, root) for spelling in spellings for root in roots)


def delay_of(pages: list[Page], truth: Truth, data_start: float) -> float | None:
    """From the onset to the first right page, for single slowdowns of 20% or more."""
    if len(truth.causes) != 1 or (cause := truth.causes[0]).since <= data_start:
        return None
    if (cause.slowdown or 0) < 1.2:
        return None
    return min((page.time - cause.since for page in pages if page.right), default=float("inf"))


def draw(cases: str, variant: str | None, gpus: int, seed: int) -> Scenario:
    if cases == "lively":
        return lively_scenario(variant, gpus, seed)
    scenario = random_scenario(variant, gpus, seed, solvable=cases != "steady")
    if cases == "recorded":
        recording = RECORDINGS[seed % len(RECORDINGS)]
        return replace(scenario, conditions=replace(scenario.conditions, recording=recording))
    return scenario


def run_case(
    database: Database, variant: str | None, scenario: Scenario, baro: bool, ticks: bool
) -> Outcome:
    seed, cluster = scenario.seed, f"benchmark-accuracy-{uuid4().hex[:8]}"
    with TemporaryDirectory() as folder:
        truth = write_incident(scenario, folder)
        snapshot = read_paths([folder])
    begin_snapshot(database, cluster)
    flow = Flow(database, cluster)
    flow.feed("files", snapshot.records)
    flow.ingest(snapshot.now or 0.0)
    seen, alerts = flow.observe(snapshot.now or 0.0), list(flow.journal.alerts.values())
    ours = assess(database, cluster, seen, alerts)
    incidents = ours.report.incidents
    right = {"ours": is_right(incidents, truth)}
    if truth.causes:
        onset = truth.causes[0].since
        right["no graph"] = is_near(without_graph(ours.scores.findings, onset), truth)
        right["thresholds"] = is_near(by_thresholds(alerts, onset), truth)
        if baro:
            right["BARO"] = is_near(by_baro(seen, onset), truth)
    if not right["ours"]:
        wanted = [(cause.kind, cause.roots[0]) for cause in truth.causes]
        got = [(each.kind, each.root) for each in incidents]
        print(f"  {variant}, seed {seed}: wanted {wanted}, got {got}", flush=True)
    true = [any(names(each, cause) for cause in truth.causes) for each in incidents]
    pages, delay = [], None
    if ticks:
        pages = pages_of(flow, snapshot.records, truth)
        delay = delay_of(pages, truth, float(seen.times[0]))
        right["every tick"] = right["ours"] and not any(page.wrong for page in pages)
    for page in (each for each in pages if each.wrong):
        late = page.time - min((cause.since for cause in truth.causes), default=seen.times[0])
        print(
            f"  {variant}, seed {seed}: paged after {late:.0f} s: {page.incident.summary}",
            flush=True,
        )
    drop_cluster(database, cluster)
    folded = {alert for incident in incidents for alert in incident.alerts}
    caused, unrelated = set(truth.caused_alerts), set(truth.unrelated_alerts)
    tally = {"caused": caused, "unrelated": unrelated}
    tally |= {f"{name} folded": found & folded for name, found in tally.items()}
    storm = [alert for alert in snapshot.records.alerts if alert.fingerprint in caused]
    return Outcome(
        _heading(truth),
        right,
        [(each.confidence, ok) for each, ok in zip(incidents, true, strict=True)],
        any(i.blame == "hardware" and not ok for i, ok in zip(incidents, true, strict=True)),
        Counter({name: len(found) for name, found in tally.items()}),
        storm if len(caused) >= STORM_ALERTS else [],
        len(incidents),
        delay,
        pages,
    )


def _heading(truth: Truth) -> str:
    if not truth.solvable:
        return UNSOLVABLE
    return truth.causes[0].kind if truth.causes else "healthy"


def share(results: Iterable[bool]) -> str:
    results = list(results)
    return f"{sum(results)}/{len(results)}" if results else "-"


def print_table(outcomes: list[Outcome]) -> None:
    by_kind = defaultdict(list)
    for outcome in outcomes:
        by_kind[outcome.kind].append(outcome)
    print(f"| kind | {' | '.join(METHODS)} | median delay |\n" + "|---" * (len(METHODS) + 2) + "|")
    solvable = [outcome for outcome in outcomes if outcome.kind != UNSOLVABLE]
    for kind, group in [*sorted(by_kind.items()), ("all others", solvable), ("all", outcomes)]:
        cells = [share(o.right[method] for o in group if method in o.right) for method in METHODS]
        delays = [outcome.delay for outcome in group if outcome.delay is not None]
        print(f"| {kind} | {' | '.join(cells)} | {f'{median(delays):.0f} s' if delays else '-'} |")


def print_summary(outcomes: list[Outcome], picture: Path | None) -> None:
    pages = [page for outcome in outcomes for page in outcome.pages]
    # A page's confidence counts as it was sent. With no pages, that of the last verdicts does.
    sent_with = [
        (page.incident.confidence, page.right) for page in pages if page.right or page.wrong
    ]
    calibration = bands(sent_with or [each for outcome in outcomes for each in outcome.verdicts])
    for band in calibration:
        print(
            f"confidence {band.low:.2f} to {band.high:.2f}, {band.confidence:.2f} on average: "
            f"{band.right}/{band.count} right"
        )
    if picture:
        plot(calibration, picture)
    wrong = [page.incident.blame for page in pages if page.wrong]
    print(
        f"{len(pages)} pages: {sum(page.right for page in pages)} right, {len(wrong)} wrong "
        f"({wrong.count('hardware')} of them blame hardware); the rest give no reason yet"
    )
    print(
        f"last verdicts that blame healthy hardware: {share(o.wrongly_hardware for o in outcomes)}"
    )
    alerts = sum((outcome.alerts for outcome in outcomes), Counter[str]())
    for name in ("caused", "unrelated"):
        print(f"{name} alerts folded: {alerts[f'{name} folded']}/{alerts[name]}")
    storms = [outcome for outcome in outcomes if outcome.storm][:20]
    sent = alertmanager_notifications([outcome.storm for outcome in storms])
    print(
        f"{len(storms)} storms, {sum(len(each.storm) for each in storms)} alerts: "
        f"{sum(each.incidents for each in storms)} incidents; Alertmanager "
        + (f"sent {sum(sent)} notifications" if sent is not None else "is not installed")
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpus", type=int, nargs="*", default=[512, 8192])
    parser.add_argument("--cases", type=int, default=len(FAULTS) + 1, help="at each size")
    parser.add_argument("--seed", type=int, default=10_000, help="of the first case")
    parser.add_argument("--baro-cases", type=int, default=len(FAULTS) + 1, help="it is slow")
    parser.add_argument("--healthy-days", type=int, default=30, help="at 256 GPUs")
    parser.add_argument("--tick", type=float, default=TICK_S, help="seconds, on the healthy days")
    parser.add_argument(
        "--draw",
        choices=("steady", "recorded", "lively"),
        default="steady",
        help="steady jobs on a perfect site, a site with flawed clocks and scrapes, or lively jobs",
    )
    parser.add_argument("--last-tick", action="store_true", help="skip the ticks before it")
    parser.add_argument("--plot", type=Path, metavar="PNG", help="of confidence against outcomes")
    options = parser.parse_args()
    variants = [*FAULTS, None]
    baro_cases = options.baro_cases if find_spec("baro") else 0
    with connect() as database:
        for gpus in options.gpus:
            print(f"\n{gpus} simulated GPUs")
            outcomes = []
            with suppress(KeyboardInterrupt):  # Ctrl-C prints the table so far
                for n in range(options.cases):
                    variant = variants[n * 7 % len(variants)]  # so that a short run is a mixed one
                    scenario = draw(options.draw, variant, gpus, options.seed + n)
                    ticks = not options.last_tick
                    outcomes.append(run_case(database, variant, scenario, n < baro_cases, ticks))
            print_table(outcomes)
            print_summary(outcomes, options.plot)
        run_days(database, options.healthy_days, options.seed, options.tick)


if __name__ == "__main__":
    main()
