import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from graphsvc.model.records import PartRef, SeriesBatch, SeriesKey
from graphsvc.series.window import MAX_SLOTS, Window

T0, NAN = 1_790_000_010, np.nan
A, B = (SeriesKey(PartRef("nic", host, "mlx5_0")) for host in "ab")


def resolve(part):
    return part.owner if part.owner != "stranger" else None


def batch(signal, keys, offsets, *rows):
    return SeriesBatch(signal, keys, T0 + np.array(offsets, float), np.array(rows, float))


def filled(*batches, span=150):
    window = Window(30, span)
    for each in batches:
        window.add(each, resolve, each.times[-1])
    return window


def expect(window, signal, *rows):
    assert_allclose(window.get(signal).values, rows, rtol=1e-6)


def test_counters_become_rates_without_loss_of_precision():
    totals = 1e15 + np.array([0, 30, NAN, 150, 150])
    window = filled(batch("link_errors", [A], range(0, 150, 30), totals))
    expect(window, "link_errors", [NAN, 1, 2, 2, 0])
    assert window.get("link_errors").totals.tolist() == [1e15 + 150]
    assert window.times.tolist() == list(range(T0, T0 + 150, 30))


def test_a_reset_is_unknown():
    window = filled(batch("link_errors", [A], range(0, 150, 30), [900, 930, 0, 30, 60]))
    expect(window, "link_errors", [NAN, 1, NAN, 1, 1])


@pytest.mark.parametrize("interval", [7, 20, 30, 45, 60])
def test_a_steady_source_of_any_interval_and_phase_is_steady(interval):
    offsets = np.arange(11, 400, interval)
    for signal, values in (("sent_bytes", 5.0 * offsets), ("link_speed", np.full(len(offsets), 5))):
        scrapes = [batch(signal, [A], [t], [v]) for t, v in zip(offsets, values, strict=True)]
        expect(filled(*scrapes), signal, [5] * 5)
        expect(filled(batch(signal, [A], offsets, values)), signal, [5] * 5)


@settings(derandomize=True, deadline=None, database=None)
@given(st.dictionaries(st.integers(1, 299), st.integers(0, 1000)), st.integers(1, 4))
def test_rates_add_up_to_the_increase_however_the_fetches_overlap(increases, size):
    offsets = [0, *sorted(increases), 300]
    totals = np.cumsum([increases.get(each, 0) for each in offsets])
    fetches = [
        batch("link_errors", [A], offsets[max(0, end - size - 1) : end], totals[:end][-size - 1 :])
        for end in range(1, len(offsets) + 1)
    ]
    rates = filled(*fetches, *fetches, span=600).get("link_errors").values
    assert np.nansum(rates) * 30 == pytest.approx(totals[-1], rel=1e-5)


@pytest.mark.parametrize("signal", ["link_errors", "link_speed"])
@settings(deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from([30, 30, 30, 15, 60]), st.integers(0, 99)), min_size=1))
def test_a_silent_neighbour_changes_nothing(signal, samples):
    """Series that all report are written in one go, and others one slot at a time."""
    gaps, values = zip(*samples, strict=True)
    offsets, silence = np.cumsum(gaps), np.full(len(gaps), NAN)
    alone = filled(batch(signal, [A], offsets, values)).get(signal)
    beside = filled(batch(signal, [A, B], offsets, values, silence)).get(signal)
    np.testing.assert_array_equal(alone.values[0], beside.values[0])


def test_history_may_arrive_after_the_present():
    for signal, expected in (
        ("link_errors", [NAN, 1, 1, 2, 1]),
        ("link_speed", [0, 30, 60, 120, 150]),
    ):
        window = filled(batch(signal, [A], [90, 120], [120, 150]))
        window.get(signal)
        window.add(batch(signal, [A], [0, 30, 60], [0, 30, 60]), resolve, T0 + 120)
        expect(window, signal, expected)


def test_a_late_gauge_fills_its_slot_but_does_not_replace_a_newer_sample():
    late = [batch("temperature", [A], [t], [v]) for t, v in ((0, 1), (70, 3), (30, 2), (60, 9))]
    expect(filled(*late, span=90), "temperature", [1, 2, 3])


@pytest.mark.parametrize(
    ("signal", "expected"),
    [("pauses_sent", 3), ("temperature", 60), ("received_light", 30), ("clock_events", 30 | 60)],
)
def test_lanes_combine_and_repeats_do_not(signal, expected):
    other_name = SeriesKey(A.part._replace(local="eth0"), "1")
    keys = [A._replace(lane="1"), A._replace(lane="2"), A._replace(lane="2"), other_name, B]
    window = Window(30, 60)
    for step in range(3):
        values = np.array([[30], [60], [60], [30], [NAN]]) * (
            step if signal == "pauses_sent" else 1
        )
        for _ in range(2):
            window.add(batch(signal, keys, [NAN], *values), resolve, T0 + 30 * step)
        series = window.get(signal)
    assert_allclose(series.values, [[expected] * 2, [NAN] * 2])
    assert (series.parts, series.row_of) == (["a", "b"], {"a": 0, "b": 1})


def test_a_series_that_stopped_is_unknown_and_then_dropped():
    window, only_b = filled(batch("power", [A, B], [0], [1], [2]), span=60), [B]
    window.add(batch("power", only_b, [30], [3]), resolve, T0 + 30)
    expect(window, "power", [1, NAN], [2, 3])
    window.add(batch("power", only_b, [60], [4]), resolve, T0 + 60)
    expect(window, "power", [3, 4])
    window.advance(T0 + 1e6)
    assert (window.signal_names(), window.get("power")) == ([], None)


def test_a_missed_scrape_is_unknown():
    scrapes = [batch("power", [A], [t], [1]) for t in (0, 30, 90, 120)]
    expect(filled(*scrapes), "power", [1, 1, NAN, 1, 1])


def test_names_are_resolved_once_until_they_are_forgotten():
    keys = [A, SeriesKey(PartRef("nic", "stranger")), B]
    window = filled(batch("power", keys, [0], [1], [2], [3]), span=60)
    window.add(batch("power", keys, [0], [1], [2], [3]), pytest.fail, T0)
    assert window.get("power").parts == ["a", "b"]
    window.forget_names()
    renamed = {"a": "x", "stranger": "y"}
    window.add(batch("power", keys, [30], [4], [5], [6]), lambda p: renamed.get(p.owner), T0 + 30)
    assert window.get("power").parts == ["x", "y"]
    expect(window, "power", [1, 4], [NAN, 5])


def test_covering_takes_its_grid_from_the_data():
    batches = [
        batch("link_errors", [A], [37.25, 52.25], [30, 60]),
        batch("link_errors", [A], [7.25, 22.25], [0, 15]),
        batch("temperature", [B], [NAN], [50]),
    ]
    window = Window.covering(batches, resolve, T0 + 60)
    assert (window.times - T0).tolist() == [7.25, 22.25, 37.25, 52.25]
    expect(window, "link_errors", [NAN, 1, 1, 2])
    expect(window, "temperature", [NAN, NAN, NAN, 50])


def test_covering_is_bounded():
    offsets = np.arange(0, 4000, 0.5)
    window = Window.covering([batch("power", [A], offsets, offsets)], resolve, T0 + 4000)
    assert len(window.times) <= MAX_SLOTS
    assert window.times[0] <= T0
    assert Window.covering([], resolve, T0).signal_names() == []


def test_one_scrape_gives_totals_only():
    series = Window.covering([batch("link_errors", [A], [NAN], [7])], resolve, T0).get(
        "link_errors"
    )
    assert np.isnan(series.values).all()
    assert series.totals.tolist() == [7]
