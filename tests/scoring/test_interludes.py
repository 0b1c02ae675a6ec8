import numpy as np
import pytest

from graphsvc.scoring.job.interludes import interludes_in

ROLLOUT = [0.16] * 7 + [0.0]


def interludes(*stretches):
    work = np.concatenate(stretches)
    return interludes_in(work, work < 0.05, 30.0).tolist()


def test_rollouts_are_cut_out_whether_the_steps_between_them_are_slow_or_not():
    found = interludes([0.57] * 5, ROLLOUT, [0.57] * 5, ROLLOUT, [0.4] * 5, ROLLOUT[:4])

    assert found == ([False] * 5 + [True] * 8) * 2 + [False] * 5 + [True] * 4


def test_a_checkpoint_is_no_interlude():
    assert not any(interludes([0.57] * 10, [0.0] * 4, [0.57] * 10, [0.0] * 2))


@pytest.mark.parametrize("last", [[0.39] * 12, [0.2] * 3], ids=["longer", "deeper"])
def test_a_fall_that_is_unlike_the_earlier_validation_is_judged(last):
    found = interludes([0.57] * 10, [0.39] * 4, [0.57] * 10, last)

    assert found == [False] * 10 + [True] * 4 + [False] * (10 + len(last))
