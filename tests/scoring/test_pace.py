import numpy as np
import pytest

from graphsvc.scoring.job.pace import measure_pace

TIMES = np.arange(0.0, 1800, 10)


def steps(seed=0):
    return np.random.default_rng(seed).normal(1.2, 0.01, len(TIMES))


@pytest.mark.parametrize("seed", range(10))
def test_noise_is_no_slowdown(seed):
    assert not measure_pace(TIMES, steps(seed)).slow


@pytest.mark.parametrize("slowdown", [1.05, 1.3, 2.0])
def test_a_slowdown_is_measured_and_dated(slowdown):
    pace = measure_pace(TIMES, steps() * np.where(TIMES >= 900, slowdown, 1))

    assert pace.slow
    assert pace.slowdown == pytest.approx(slowdown, rel=0.01)
    assert pace.onsets == [pytest.approx(900, abs=30)]


def test_checkpoints_are_no_slowdown_even_in_the_middle_of_one():
    saving = TIMES % 300 >= 280

    assert not measure_pace(TIMES, steps() * np.where(saving, 4, 1)).slow


def test_checkpoints_that_take_longer_are_a_slowdown():
    saving = (TIMES % 240 >= 200) & (np.where(TIMES > 700, 240, 210) > TIMES % 240)
    pace = measure_pace(TIMES, steps() * np.where(saving, 4, 1))

    assert pace.slow and pace.by_stalls


def test_a_job_that_gets_faster_or_has_recovered_is_not_slow():
    assert not measure_pace(TIMES, steps() * np.where(TIMES < 600, 1.5, 1)).slow
    assert not measure_pace(TIMES, steps() * np.where((TIMES > 600) & (TIMES < 1500), 2, 1)).slow


def test_a_frozen_baseline_outlives_the_onset():
    assert measure_pace(TIMES, steps() * 2, frozen=1.2).slowdown == pytest.approx(2, rel=0.01)


def test_too_few_steps_give_no_pace():
    assert measure_pace(TIMES[:3], steps()[:3]) is None


def wandering(seed):
    """As with a mixture of experts: 4% up or down, for a minute or two at a time."""
    levels, rng = [0.0], np.random.default_rng(seed)
    for _ in TIMES[1:]:
        levels.append(0.88 * levels[-1] + 0.019 * rng.standard_normal())
    return 1.2 * np.exp(levels)


def test_wander_is_never_taken_for_a_sure_slowdown():
    paces = [measure_pace(TIMES, wandering(seed)) for seed in range(200)]

    assert not any(pace.slow and not pace.may_be_wander for pace in paces)
    assert sum(pace.slow for pace in paces) <= 4


@pytest.mark.parametrize("seed", range(5))
def test_a_slowdown_stands_out_of_wander(seed):
    pace = measure_pace(TIMES, wandering(seed) * np.where(TIMES >= 900, 1.5, 1))

    assert pace.slow and not pace.may_be_wander
    assert pace.slowdown == pytest.approx(1.5, rel=0.12)


def test_the_first_checkpoint_of_a_young_job_is_no_slowdown():
    costs = steps()[:12] * np.where(TIMES[:12] >= 80, 1.25, 1)

    assert measure_pace(TIMES[:12], costs).slow
    assert not measure_pace(TIMES[:12], costs, young=True).slow


def test_steps_that_hold_a_rollout_hide_neither_a_slowdown_nor_its_cause():
    turns = [np.arange(start, start + 100, 20.0) for start in (0, 400, 800, 1200, 1600)]
    times = np.concatenate(turns)
    costs = np.where(times > 600, 2.8, 2.0) + 30 * (times % 400 == 0) * (times > 0)

    pace = measure_pace(times, costs, young=True)

    assert pace.slow
    assert pace.slowdown == pytest.approx(1.4)
    # The fault began during a rollout, and no step could show it sooner.
    assert abs(pace.at_work(520, pace.onsets[0])) < 90
