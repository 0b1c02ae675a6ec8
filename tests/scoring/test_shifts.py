import numpy as np
import pytest

from graphsvc.scoring.stats.shifts import best_splits, departures, latest, quantiles, rises


def noise(rows=2000, sigma=1.0, seed=0):
    return np.random.default_rng(seed).normal(0, sigma, (rows, 60))


def test_quantile_ignores_unknown_samples():
    values = np.array([[1, np.nan, 3, 2], [np.nan] * 4])

    np.testing.assert_equal(quantiles(values, 0.5, axis=1), [2, np.nan])


def test_a_gap_in_one_row_moves_no_other_rows_split():
    values = noise(rows=5)
    whole = best_splits(values)
    values[4, 10] = np.nan

    np.testing.assert_array_equal(np.array(best_splits(values))[:, :4], np.array(whole)[:, :4])


def test_only_the_row_that_rose_and_stayed_up_is_found():
    values = noise()
    values[7, 40:] += 5
    values[8, 20:30] += 5
    values[9, -1] += 50

    (shift,) = departures(values, effect=3)

    assert (shift.row, shift.slot) == (7, 40)
    assert shift.size == pytest.approx(5, abs=1)


def test_a_significant_but_tiny_rise_is_no_anomaly():
    values = noise(sigma=0.001)
    values[7, 40:] += 0.5

    assert departures(values, effect=3) == []


def test_a_row_that_was_always_high_has_no_onset():
    values = noise()
    values[7] += 5

    assert [(shift.row, shift.slot) for shift in departures(values, effect=3)] == [(7, 0)]


def test_a_held_reference_keeps_a_fault_from_becoming_the_baseline():
    values = noise(1) + 5

    assert rises(values, effect=3) == []
    assert [shift.before for shift in rises(values, effect=3, held={0: 0.0})] == [0.0]


def test_a_row_that_fell_silent_is_unknown():
    values = noise(2) + 5
    values[0, -1], values[1, -5:] = np.nan, np.nan

    assert np.isnan(latest(values)).tolist() == [False, True]
