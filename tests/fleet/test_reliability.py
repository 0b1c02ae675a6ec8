import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from graphsvc.cli.main import main
from graphsvc.fleet.census import take_census
from graphsvc.fleet.cohorts import compare_cohorts
from graphsvc.fleet.faults import Fault, read_faults
from graphsvc.fleet.offenders import rank_offenders
from graphsvc.fleet.statistics import holm, poisson_interval, ratio_interval
from graphsvc.model.records import GpuRecord, HostRecord, Records
from support import FIXTURES, SHARED, needs_shared
from support.topology import Site

DAY = 86_400.0
YEAR = [(0.0, 365 * DAY)]


def fault(host, day, **more):
    return Fault(f"host/{host}", day * DAY, None, "hardware", "gpu_failure", **more)


def setup(host, since=0.0, **facts):
    return {"host": f"host/{host}", "from": since, "gpus": 8, **facts}


def verdicts(cohorts):
    return {cohort.value: cohort.verdict for cohort in cohorts}


def reliability(capsys, cluster, *words):
    assert main(["reliability", "--json", "--cluster", cluster, *map(str, words)]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_intervals_match_the_tables():
    assert poisson_interval(0) == pytest.approx((0, 3.689), abs=1e-3)
    assert poisson_interval(10) == pytest.approx((4.795, 18.390), abs=1e-3)
    low, high = stats.binomtest(7, 20).proportion_ci()
    assert ratio_interval(7, 20, 0.5) == pytest.approx((low / (1 - low), high / (1 - high)))
    assert holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


def test_a_recent_roll_out_is_judged_on_its_own_short_exposure():
    rolled = 335 * DAY
    setups = [setup(n, driver="old") | ({"until": rolled} if n < 100 else {}) for n in range(400)]
    setups += [setup(n, rolled, driver="new") for n in range(100)]
    faults = [fault(n, n - 60) for n in range(80, 400, 4)] + [fault(n, 350) for n in range(12)]
    worst, other = compare_cohorts(setups, faults, YEAR)
    assert (worst.value, worst.failed_hosts, worst.verdict) == ("new", 12, "worse")
    assert 1 < worst.low < worst.rate_ratio < worst.high
    assert other.verdict != "worse"


def test_one_bad_host_does_not_condemn_its_rack():
    setups = [setup(n, rack=f"r{n // 8}") for n in range(64)]
    faults = [fault(0, day) for day in range(30, 300, 10)] + [fault(20, 100), fault(40, 200)]
    assert set(verdicts(compare_cohorts(setups, faults, YEAR)).values()) == {"too little data"}


def test_equal_fleets_seldom_raise_an_alarm():
    setups = [setup(n, rack=f"r{n // 10}", driver=f"d{n % 3}") for n in range(300)]
    rng, condemned, retired = np.random.default_rng(1), 0, 0
    for _ in range(60):
        faults = [fault(n, rng.uniform(0, 365)) for n in rng.integers(300, size=150)]
        cohorts = compare_cohorts(setups, faults, YEAR)
        offenders = rank_offenders(faults, {"host": 300}, 365 * DAY)
        condemned += "worse" in verdicts(cohorts).values()
        retired += any(each.retire for each in offenders)
    assert max(condemned, retired) <= stats.binom.ppf(0.999, 60, 0.05)


def test_relapses_are_one_episode_and_only_many_episodes_retire_a_host():
    flapping = [fault("flapping", 300 + hour / 24) for hour in range(20)]
    lemon = [fault("lemon", day) for day in range(100, 350, 30)]
    others = [fault(n, n) for n in range(50)]
    ranked = rank_offenders(flapping + lemon + others, {"host": 200}, 365 * DAY)
    assert [(each.part, each.faults, each.episodes, each.retire) for each in ranked[:2]] == [
        ("host/lemon", 9, 9, True),
        ("host/flapping", 20, 1, False),
    ]


def test_a_record_follows_its_device_and_leaves_with_it():
    moved = Fault("gpu/a/0", 0, 1, "hardware", "pcie", False, "GPU-1", "gpu/b/3")
    removed = replace(moved, device="GPU-2", device_place=None)
    faults = [moved, replace(moved, part="gpu/b/3", start=9 * DAY), removed]
    (only,) = rank_offenders(faults, {"gpu": 16}, 10 * DAY)
    assert (only.part, only.faults) == ("gpu/b/3", 2)


def test_the_census_dates_an_upgrade_but_not_a_first_sighting(database, cluster):
    site = Site(database, cluster)
    for now, facts in ((1000.0, {}), (2000.0, {"driver": "550"}), (3000.0, {"driver": "570"})):
        host = HostRecord("a", "r1", facts={"firmware": "1.2"})
        site.update(now, hardware=Records(hosts=[host], gpus=[GpuRecord("a", 0, facts=facts)]))
        take_census(database, cluster, now)
    stored = [row["setup"] for row in database.read("fleet/setups", cluster=cluster)]
    shown = ("from", "until", "driver", "firmware", "rack")
    assert sorted(tuple(map(each.get, shown)) for each in stored) == [
        (0, 3000, "550", "1.2", "r1"),
        (3000, None, "570", "1.2", "r1"),
    ]


def test_importing_twice_adds_nothing(cli_env, cluster, capsys):
    words = "--import", FIXTURES / "fleet" / "faults.csv", "--hosts", 10, "--gpus-per-host", 4
    first, second = (reliability(capsys, cluster, *words) for _ in range(2))
    assert second["notes"] == ["Imported 4 faults, of which 0 are new."]
    assert first["faults"] == second["faults"]
    assert first["faults"]["gpu_hours"] == pytest.approx(40 * (84 * 24 - 2.25))
    assert (first["repair"]["median_hours"], first["repair"]["unfinished"]) == (12, 1)
    assert [each["part"] for each in first["offenders"]] == ["host/n001"]
    assert first["verdict"] == "too little data"
    assert reliability(capsys, cluster, "--since", "2026-04-01")["faults"]["count"] == 2


@needs_shared
def test_the_infinitehbd_trace(cli_env, database, cluster, capsys):
    trace = SHARED / "traces" / "infinitehbd" / "fault_trace.json"
    report = reliability(capsys, cluster, "--import", trace, "--hosts", 400)
    assert (report["faults"]["count"], report["hosts_with_faults"]) == (584, 231)
    assert report["faults"]["blames"][0]["blame"] == "hardware"
    assert round(report["faults"]["blames"][0]["share"], 4) == 0.5103
    assert round(report["repair"]["median_hours"] / 24, 2) == 0.85
    assert len(report["offenders"]) == 135
    assert sum(each.end is None for each in read_faults(database, cluster)) == 0
