import numpy as np
import pytest
from numpy.testing import assert_allclose

from graphsvc.model.messages import say
from graphsvc.model.records import PartRef, SeriesBatch, SeriesKey
from graphsvc.scoring.counters import score_errors
from graphsvc.scoring.host.kernel_events import score_events
from graphsvc.scoring.observations import Observations
from graphsvc.series.window import Window

T0, SLOTS = 1_790_000_010.0, 60
TIMES = T0 + 30.0 * np.arange(SLOTS)
NOW = TIMES[-1]


def keys(kind, count=8):
    return [SeriesKey(PartRef(kind, "n1", str(each))) for each in range(count)]


def observe(*batches, live=False):
    def resolve(part):
        return f"{part.kind}/{part.owner}/{part.local}"

    if not live:
        return Observations(NOW, Window.covering(batches, resolve, NOW))
    window = Window(30, 30 * SLOTS)
    for slot, time in enumerate(TIMES):
        for each in batches:
            if slot < len(each.times):
                newest = each.values[:, slot : slot + 1]
                window.add(
                    SeriesBatch(each.signal, each.keys, TIMES[[slot]], newest), resolve, time
                )
    return Observations(NOW, window)


def scraped_at(every):
    """For each of 8 parts and each step of a query, the time of the scrape that answers it."""
    phases = np.linspace(0, every, 8, endpoint=False)[:, None]
    return np.floor((TIMES - T0 + phases) / every) * every - phases + every


def traffic(kind, every):
    moments = scraped_at(every)
    return SeriesBatch("sent_bytes", keys(kind), TIMES, 1e9 * (moments + 0.2 * np.sin(moments)))


def power(every=30):
    return SeriesBatch("power", keys("gpu"), TIMES, 600 + 9 * np.sin(scraped_at(every)))


@pytest.mark.parametrize("live", [False, True], ids=["files", "live"])
@pytest.mark.parametrize(("every", "step"), [(30, 30), (45, 90), (60, 60), (300, 300), (600, 600)])
def test_a_repeated_value_is_no_new_sample(every, step, live):
    seen = observe(power(every), traffic("nic", every), live=live)

    assert seen.step == step
    assert_allclose(seen.series("sent_bytes").values[:, 1:], 1e9, rtol=0.02)
    assert (np.diff(seen.series("power").values[:, 1:]) != 0).all()
    assert len(seen.corrections) == (every > 30)


def test_two_replicas_of_slow_scrapes_make_no_slower_rhythm():
    """Of the two, the larger counts: a rise shows at once, and a fall a step later."""
    values = np.repeat(np.random.default_rng(0).normal(600, 9, (8, SLOTS // 2)), 2, axis=1)
    merged = np.fmax(values, np.roll(values, 1, axis=1))
    assert observe(SeriesBatch("power", keys("gpu"), TIMES, merged)).step == 60


def test_a_lost_scrape_that_the_store_filled_is_no_pause():
    batch = traffic("nic", 30)
    for slot in (7, 20, 21, SLOTS - 1):
        batch.values[0, slot] = batch.values[0, slot - 1]
    rates = observe(batch).series("sent_bytes").values[0]

    assert_allclose(rates[1:-1], 1e9, rtol=0.02)
    assert np.isnan(rates[-1])


def test_a_slow_source_leaves_a_fast_one_its_resolution():
    seen = observe(power(), traffic("nic", 30), traffic("port", 120))

    assert (seen.step, seen.coarsest_step) == (30, 120)
    assert_allclose(seen.series("sent_bytes").values[:, 4:], 1e9, rtol=0.02)
    assert seen.corrections[0].startswith("switch metrics change only every 2 min")
    assert say(seen.corrections[0], "zh").startswith("交换机指标每 2 分钟")


def test_checkpoints_in_steady_readings_are_no_rhythm_of_scrapes():
    watts = np.where(np.arange(SLOTS) % 10 == 3, 120.0, 700.0)
    assert observe(SeriesBatch("power", keys("gpu"), TIMES, np.tile(watts, (8, 1)))).step == 30


def test_a_replica_that_runs_one_scrape_behind_is_no_slower_scrape():
    watts = np.random.default_rng(0).normal(600, 9, (8, SLOTS + 1))
    both = np.concatenate((watts[:, 1:], watts[:, :-1]))
    assert observe(SeriesBatch("power", keys("gpu") * 2, TIMES, both)).step == 30


def test_a_source_is_as_slow_as_its_slow_parts():
    batch = traffic("nic", 60)
    batch.values[:4] = traffic("nic", 30).values[:4]
    assert observe(batch).step == 60


def test_fine_samples_are_thinned():
    times = np.arange(T0, NOW + 1, 5)
    seen = observe(SeriesBatch("power", keys("gpu", 1), times, 600 + np.sin(times)[None]))
    assert (seen.step, seen.times[-1], seen.corrections) == (30, NOW, [])


def ending_early(batch, slots):
    return SeriesBatch(batch.signal, batch.keys, TIMES[:-slots], batch.values[:, :-slots])


def test_silence_counts_only_up_to_a_sources_own_end():
    seen = observe(ending_early(power(), 6), ending_early(traffic("nic", 30), 12))

    assert seen.times[-1] == NOW - 180
    assert seen.recent("power", "gpu/n1/0") == pytest.approx(600, abs=9)
    assert seen.recent("sent_bytes", "nic/n1/0") == pytest.approx(1e9, rel=0.02)
    assert "GPU metrics end 3 min before" in seen.corrections[0]


def test_a_live_source_that_stops_is_silent_and_not_late():
    batches = ending_early(power(), 6), traffic("nic", 30)
    seen = observe(*batches, live=True)
    assert (seen.recent("power", "gpu/n1/0"), seen.corrections) == (None, [])


def test_metrics_that_end_long_before_say_nothing_of_the_present():
    seen = observe(ending_early(power(), 40))
    assert seen.recent("power", "gpu/n1/0") is None
    assert "say nothing about the present" in seen.corrections[0]
    assert "--timezone" in seen.corrections[0]


def test_no_time_zone_explains_a_gap_of_days():
    batch = power()
    batch.times = batch.times - 3 * 86_400
    (correction,) = observe(batch).corrections
    assert correction.endswith("say nothing about the present")


def appearing(signal, kind, *values):
    return SeriesBatch(signal, keys(kind, len(values)), TIMES[-10:], np.tile(values, (10, 1)).T)


@pytest.mark.parametrize(
    ("totals", "found"),
    [([1.0], [("port/n1/0", 1)]), ([1.0, 0.0], []), ([5.0, 7.0, 9.0], [])],
    ids=["first error", "the exporter prints zeros", "a shorter export"],
)
def test_a_counter_that_appears_counts_from_zero(totals, found):
    seen = observe(traffic("port", 30), appearing("link_downs", "port", *totals))
    assert [(each.part, each.value) for each in score_errors(seen, "link_downs")] == found


def test_a_gpus_counter_that_appears_counts_from_zero_too():
    replays = SeriesBatch(
        "pcie_replays", keys("gpu", 1), TIMES[-10:], np.arange(1, 11)[None] * 600.0
    )
    (finding,) = score_errors(observe(power(), replays), "pcie_replays")
    assert (finding.part, finding.onset_seen) == ("gpu/n1/0", True)


@pytest.mark.parametrize(
    ("codes", "found"),
    [([95.0], [("xid_95", "cause")]), ([45.0], [("xid_45", "trend")]), ([95.0, 0.0], [])],
    ids=["first Xid", "a sequel alone", "a shorter export"],
)
def test_an_xid_gauge_that_appears_is_news(codes, found):
    seen = observe(power(), appearing("last_xid", "gpu", *codes))
    assert [(each.signal, each.role) for each in score_events(seen, [])] == found
