import uuid

import pytest

from graphsvc.fleet.goodput import CATEGORIES
from graphsvc.graph.clusters import begin_live, drop_cluster, prune
from graphsvc.model.errors import InputError, NotFoundError
from graphsvc.series.window import Window
from graphsvc.service.fleet import Fleet, FleetSettings
from graphsvc.service.flow import Flow
from graphsvc.service.views import Views
from graphsvc.sim.week import MONDAY, TROUBLES, Week


def watch(database, cluster, week, until, since=MONDAY):
    """A service that starts with no memory, and diagnoses every ten minutes."""
    begin_live(database, cluster)
    flow, heard = Flow(database, cluster, Window(30, 1800)), since - 1800
    for now in range(int(since), int(until) + 1, 600):
        flow.feed("site", week.records(heard, now))
        flow.tick(now)
        heard = now
    return flow


@pytest.fixture(scope="module")
def day(database):
    """Ten hours in which each kind of trouble strikes, and the service restarts."""
    cluster, week = f"test-{uuid.uuid4().hex[:12]}", Week(2, hours=10, hours_between_troubles=0.2)
    week.jobs = week.jobs[:1]
    watch(database, cluster, week, MONDAY + 4 * 3600)
    watch(database, cluster, week, week.end + 600, since=MONDAY + 4 * 3600)
    yield week.jobs[0], Fleet(Views(database, cluster), FleetSettings(gpu_hour_price=3))
    drop_cluster(database, cluster)


def test_each_category_is_within_a_point_of_the_truth(day):
    truth, fleet = day
    report, whole = fleet.goodput(), sum(truth.seconds.values())
    assert set(truth.troubles) == set(TROUBLES)
    assert report.total.gpu_hours == pytest.approx(whole / 3600, rel=1e-3)
    assert {part.category: part.share for part in report.total.parts} == pytest.approx(
        {category: truth.seconds[category] / whole for category in CATEGORIES}, abs=0.01
    )
    assert report.jobs[0].replica_drops == truth.troubles["replica_drop"]
    restarts = sum(truth.troubles[each] for each in ("hang", "crash", "crash_in_place"))
    assert report.jobs[0].restarts == restarts
    assert fleet.reliability().interruptions.count == restarts + truth.troubles["replica_drop"]


def test_periods_and_losses_add_up_and_are_priced(day):
    _, fleet = day
    report = fleet.goodput(period="hour")
    assert len(report.periods) >= 10
    assert sum(p.split.gpu_hours for p in report.periods) == pytest.approx(report.total.gpu_hours)
    assert sum(loss.cost for loss in report.losses) == pytest.approx(
        3 * report.total.lost_gpu_hours
    )
    assert "gpu/large-5/2" in [each.part for each in report.parts]
    assert fleet.goodput(since=MONDAY + 3700, until=MONDAY + 7000).total == report.periods[1].split
    assert [p.since for p in fleet.goodput(period="week").periods] == [MONDAY]


def test_the_checkpoint_interval_is_youngs(day):
    _, fleet = day
    (job,) = fleet.goodput().jobs
    advice, between_failures = job.checkpoint, job.split.gpu_hours * 3600 / job.gpus / job.restarts
    assert 50 < advice.cost_s < 90
    assert advice.interval_s == pytest.approx((2 * advice.cost_s * between_failures) ** 0.5)
    assert advice.low_s < advice.interval_s < advice.high_s
    assert fleet.goodput(until=MONDAY + 3600).jobs[0].checkpoint.interval_s is None


def test_what_cannot_be_answered_is_refused(day):
    _, fleet = day
    with pytest.raises(NotFoundError, match="no job"):
        fleet.goodput("absent")
    with pytest.raises(InputError, match="no period"):
        fleet.goodput(period="month")
    with pytest.raises(InputError, match="before until"):
        fleet.goodput(since=2, until=1)


def test_a_repeated_pass_counts_nothing_twice_and_old_entries_go(database, cluster):
    week, now = Week(1, hours=3), MONDAY + 7200
    fleet = Fleet(Views(database, cluster))
    watch(database, cluster, week, now, since=now - 1800).tick(now)
    first = fleet.goodput()
    assert first.since == pytest.approx(now - 3600, abs=30)
    watch(database, cluster, week, now, since=now)
    again = fleet.goodput()
    assert again.total.gpu_hours == pytest.approx(first.total.gpu_hours)
    assert again.total.goodput == pytest.approx(first.total.goodput, abs=1e-3)

    prune(database, cluster, now + 1)
    assert fleet.goodput().total.goodput is None
    drop_cluster(database, cluster)
    assert not database.run("MATCH (n:Fleet {cluster: $name}) RETURN n", {"name": cluster})
