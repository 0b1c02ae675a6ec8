import numpy as np
import pytest

from graphsvc.scoring.job.interludes import interludes_in, of_turns

ROLLOUT = [0.16] * 7 + [0.0]


def interludes(*stretches, sent=lambda work: None):
    work = np.concatenate(stretches)
    return interludes_in(work, work < 0.05, 30.0, lambda: sent(work)).tolist()


def test_rollouts_are_cut_out_whether_the_steps_between_them_are_slow_or_not():
    found = interludes([0.57] * 5, ROLLOUT, [0.57] * 5, ROLLOUT, [0.4] * 5, ROLLOUT[:4])

    assert found == ([False] * 5 + [True] * 8) * 2 + [False] * 5 + [True] * 4


def test_a_checkpoint_is_no_interlude():
    assert not any(interludes([0.57] * 10, [0.3, 0.0, 0.0, 0.2], [0.57] * 10, [0.0] * 2))


@pytest.mark.parametrize("last", [[0.39] * 12, [0.2] * 3], ids=["longer", "deeper"])
def test_a_fall_that_is_unlike_the_earlier_validation_is_judged(last):
    found = interludes([0.57] * 10, [0.39] * 4, [0.57] * 10, last)

    assert found == [False] * 10 + [True] * 4 + [False] * (10 + len(last))


def test_a_fault_that_came_and_went_is_judged_at_once_when_it_comes_back():
    stretches = [0.57] * 10, [0.39] * 6, [0.57] * 10, [0.39] * 3

    assert not any(interludes(*stretches, sent=lambda work: work * 1e10))
    assert interludes(*stretches, sent=lambda work: (work > 0.5) * 1e10)[-1]


def test_validations_that_are_nearly_as_active_as_steps_are_known_by_their_little_traffic():
    stretches = [0.45] * 10, [0.37] * 5, [0.45] * 10, [0.32] * 12, [0.36] * 4

    found = interludes(*stretches, sent=lambda work: np.where(abs(work - 0.37) < 0.02, 0.07, work))

    assert found == [False] * 10 + [True] * 5 + [False] * 22 + [True] * 4


def test_the_samples_at_the_ends_of_a_turn_count_as_its_steps_do():
    costs = np.array([6, 6, 3, 2, 2, 2.5, 6, 6, 4, 3, 3.5])

    found = of_turns(costs, costs == 6)

    np.testing.assert_array_equal(found, [np.nan] * 2 + [2] * 4 + [np.nan] * 2 + [3, 3, 3.5])
