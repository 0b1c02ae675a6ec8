"""Samples go in through the flow, and readings are read back from a real graph."""

import numpy as np
import pytest

from graphsvc.graph.clusters import begin_live, drop_cluster
from graphsvc.model.errors import DatabaseError, InputError, LimitError, NotFoundError
from graphsvc.model.records import HostRecord, PartRef, Records, SeriesBatch, SeriesKey
from graphsvc.readings.choosing import Drift, share_out
from graphsvc.readings.recorder import ReadingRecorder
from graphsvc.series.window import Window
from graphsvc.service.flow import Flow
from graphsvc.service.views import Range, Views
from support.topology import job, rails

GPUS = ["a/0", "a/1", "b/0", "b/1"]


class Site:
    """Two hosts of two GPUs in one rack. Job 1 runs on host a."""

    def __init__(self, database, cluster):
        begin_live(database, cluster)
        self.database, self.cluster, self.now = database, cluster, 1_800_000_000.0
        self.views = Views(database, cluster)
        self.flow = Flow(database, cluster, Window(30, 3600))
        self.flow.feed("site", rails())
        self.flow.feed("jobs", Records(jobs=[job(hosts=("a",))]))
        self.place(a="r1", b="r1")
        self.restart()

    def place(self, **racks):
        facts = {"owner": "Vision", "gpu_power_w": "rated"}
        hosts = [HostRecord(host, rack, facts=facts) for host, rack in racks.items()]
        self.flow.feed("inventory", Records(hosts=hosts))

    def restart(self, **settings):
        self.recorder = ReadingRecorder(self.database, self.cluster, **settings)

    def scrape(self, times=1, **signals):
        """A signal is one value for each GPU, or a dict by full name."""
        for _ in range(times):
            self.now += 30
            batches = []
            for signal, values in signals.items():
                if not isinstance(values, dict):
                    values = {f"gpu/{gpu}": value for gpu, value in zip(GPUS, values, strict=True)}
                keys = [SeriesKey(PartRef(*name.split("/"))) for name in values]
                column = np.array(list(values.values()), float)[:, None]
                batches.append(SeriesBatch(signal, keys, np.array([self.now]), column))
            self.flow.feed("metrics", Records(series=batches))
            self.flow.ingest(self.now)
        self.recorder.record(self.flow.observe(self.now), self.flow.joined)

    def readings(self, name):
        return self.views.part(name).readings

    def temperatures(self):
        return [self.readings(f"gpu/{gpu}").get("temperature_c") for gpu in GPUS]

    def chosen(self, kind="gpu", **filters):
        return [p.name.partition("/")[2] for p in self.views.parts_where(kind, **filters).items]


@pytest.fixture
def site(database, cluster):
    yield Site(database, cluster)
    drop_cluster(database, cluster)


def test_gpus_roll_up_into_hosts_and_racks_and_follow_a_moved_host(site):
    load = {"temperature": [70, 81, 40, None], "utilization": [1, 0.9, 0, None]}
    site.scrape(power=[600, 650, 70, None], **load)
    assert site.readings("gpu/a/1") == {"temperature_c": 81, "power_w": 650, "utilization": 0.9}
    assert site.readings("gpu/b/1") == {}
    assert site.readings("rack/r1") == {
        "max_gpu_temperature_c": 81,
        "gpu_power_w": 1320,
        "gpu_utilization": 0.63,
        "gpus_idle": 1,
        "gpus_reporting": 3,
    }
    host = site.views.part("host/a")
    assert (host.readings["gpu_power_w"], host.readings_at) == (1250, site.now)
    assert host.properties["inventory_gpu_power_w"] == "rated"
    assert "gpu_power_w" not in host.properties
    site.place(a="r2", b="r1")
    site.scrape(**load)
    assert [site.readings(f"rack/{r}")["max_gpu_temperature_c"] for r in ("r1", "r2")] == [40, 81]


def test_errors_are_counted_for_half_an_hour_across_a_reset(site):
    port, other = "port/leaf0/0", "port/leaf0/1"
    for total in (500, 500, 507, 0, 3):
        site.scrape(link_errors={port: total, other: 9, "nic/a/mlx5_0": 2 * total})
    counted = [site.readings(name)["link_errors"] for name in (port, other, "switch/leaf0")]
    assert counted == [10, 0, 10]
    assert site.readings("rack/r1") == {"link_errors": 20}
    site.scrape(61, link_errors={port: 3})
    assert (site.readings(port), site.readings(other)) == ({"link_errors": 0}, {})


@pytest.mark.parametrize("restarts", [False, True])
def test_a_stale_reading_is_removed_even_with_no_budget(site, restarts):
    site.restart(most_moves=0)
    site.scrape(temperature=[70, 71, 72, 73], power=[1, 1, 1, 1])
    if restarts:
        site.restart(most_moves=0)
    site.scrape(4, temperature=[70, None, None, None], power=[1, 1, None, None])
    assert site.temperatures() == [70, None, None, None]
    assert site.readings("gpu/a/1") == {"power_w": 1}
    dark = site.views.part("host/b")
    assert (dark.readings, dark.readings_at) == ({}, None)
    assert "max_gpu_temperature_c" not in dark.properties


def test_a_gpu_whose_exporter_repeats_itself_has_no_readings(site):
    for tick in range(12):
        stuck = 500.5 + min(tick, 6)
        site.scrape(power=[600.5 + tick, 601.5 + tick, 602.5 + tick, stuck], utilization=[1] * 4)
    assert site.readings("gpu/b/1")
    site.flow.judge(site.now)
    assert (site.readings("gpu/b/1"), site.readings("host/b")["gpus_reporting"]) == ({}, 1)


def test_only_a_move_beyond_the_band_is_written_and_the_age_shows(site):
    site.scrape(temperature=[70, 70, 70, 70])
    first = site.now
    site.restart()
    site.scrape(temperature=[71, 72, 69, 60])
    assert site.temperatures() == [70, 72, 70, 60]
    assert site.views.part("gpu/a/0").readings_at == first
    assert (site.views.freshness().at, site.views.freshness().waiting) == (site.now, 0)


def test_moves_beyond_the_bound_wait_and_are_counted(site):
    site.restart(most_moves=2)
    site.scrape(memory_used=[1000, 1000, 1000, 1000])
    seen = []
    for _ in range(2):
        site.scrape(memory_used=[2000, 9000, 3000, 8000])
        used = [site.readings(f"gpu/{gpu}")["memory_used_mib"] for gpu in GPUS]
        seen.append((used, site.views.freshness().waiting))
    assert seen == [([1000, 9000, 1000, 8000], 2), ([2000, 9000, 3000, 8000], 0)]


def test_what_a_failed_write_left_out_is_written_next_time(site, monkeypatch):
    def refuse(*_, **__):
        raise DatabaseError("away")

    site.scrape(temperature=[70, 70, 70, 70])
    with monkeypatch.context() as patch, pytest.raises(DatabaseError):
        patch.setattr(site.recorder, "_write", refuse)
        site.scrape(temperature=[90, 70, 70, 70])
    site.scrape(temperature=[90, 70, 70, 70])
    assert site.temperatures() == [90, 70, 70, 70]


def test_an_absurd_sample_does_not_stop_the_cycle(site):
    site.scrape(temperature=[9e29, -9e29, np.inf, 70])
    assert site.temperatures()[2:] == [None, 70]


def drifting(count):
    """GPUs at 40 °C and 70 W, as the graph holds them."""
    drift = Drift("gpu")
    values = np.zeros((len(drift.stored), count), np.float32)
    values[:2] = [[40], [70]]
    drift.wrote(drift.compare(values), values)
    return drift, values


def test_a_hot_gpu_does_not_queue_behind_a_starting_job():
    drift, values = drifting(5000)
    values[0, 17] = 80
    drift.wrote([17], values)
    values[:2] = [[70], [700]]
    values[:2, 17] = 83, 70
    drift.compare(values)
    assert 17 in drift.most_urgent(100)


def test_a_small_move_gets_its_turn_among_endless_large_ones():
    drift, values = drifting(100)
    values[1, 0] = 100
    for cycle in range(200):
        values[1, 1:] = 700 if cycle % 2 else 300
        drift.compare(values)
        drift.wrote(drift.most_urgent(10), values)
    assert drift.stored[1, 0] == 100


def test_kinds_share_the_bound_and_pass_on_what_they_leave():
    assert share_out({"gpu": 9000, "rack": 30, "port": 9000}, 730) == {
        "gpu": 600,
        "rack": 30,
        "port": 100,
    }


def test_parts_are_ordered_filtered_and_paged(site):
    site.scrape(temperature=[70, 81, 70, None], utilization=[1, 0, 0, None])
    assert site.chosen(order_by="temperature_c") == ["a/1", "a/0", "b/0", "b/1"]
    assert site.chosen(order_by="temperature_c", descending=False) == ["a/0", "b/0", "a/1", "b/1"]
    assert site.chosen(ranges=[Range("temperature_c", 70, 80)]) == ["a/0", "b/0"]
    assert site.chosen(ranges=[Range("utilization", high=0)], allocated=True) == ["a/1"]
    assert site.chosen(lacking="temperature_c") == ["b/1"]
    assert site.chosen(within="host/b") == site.chosen(allocated=False) == ["b/0", "b/1"]
    assert site.chosen(within="rack/r1") == GPUS
    assert site.chosen("host", within="job/1") == site.chosen("host", allocated=True) == ["a"]
    assert site.chosen("host", facts={"owner": "vision", "caption": "B"}) == ["b"]
    paged, after = [], None
    while page := site.views.parts_where("gpu", order_by="temperature_c", first=1, after=after):
        paged.append((page.items[0].name, page.total))
        if not (after := page.next):
            break
    assert paged == [(f"gpu/{gpu}", 4) for gpu in ("a/1", "a/0", "b/0", "b/1")]
    for error, words, filters in (
        (InputError, "use temperature_c", {"order_by": "gpu_power_w"}),
        (InputError, "at least 9", {"ranges": [Range("power_w", 9, 1)]}),
        (LimitError, "at most 20", {"ranges": [Range("power_w")] * 21}),
        (NotFoundError, "rack/r9", {"within": "rack/r9"}),
    ):
        with pytest.raises(error, match=words):
            site.chosen(**filters)
