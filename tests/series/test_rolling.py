import pickle

import numpy as np
import psutil
import pytest

from graphsvc.series.rolling import Rolling


@pytest.mark.parametrize("width", [0, 3, 1024, 5001])
def test_it_holds_what_a_plain_matrix_would_through_rolls_and_pickles(width):
    chance = np.random.default_rng(width)
    rolling, plain = Rolling.of(7, width), np.full((7, width), np.nan, np.float32)
    for turn in range(60):
        by = int(chance.choice([1, 1, 1, 2, 7, 30]))
        rolling.advance(by)
        plain = np.vstack((plain, np.full((by, width), np.nan, np.float32)))[-7:]
        for row in chance.integers(7, size=3):
            rare = chance.choice([0.0, -0.0, 2.5, np.nan], width, p=[0.9994, *[0.0002] * 3])
            rolling.cells[row] = plain[row] = rare
        rolling.thin(0, 7)
        if turn % 7 == 0:
            rolling = pickle.loads(pickle.dumps(rolling, pickle.HIGHEST_PROTOCOL))
        assert rolling.cells.tobytes() == plain.tobytes()


@pytest.mark.skipif(not psutil.LINUX, reason="other systems take the pages back when they like")
def test_zeros_and_rows_that_have_rolled_out_take_no_memory():
    process, width = psutil.Process(), 500_000
    before, rolling = process.memory_info().rss, Rolling(60, width)
    for _ in range(150):
        rolling.advance(1)
        rolling.cells[-1] = np.arange(width) < 1000
        rolling.thin(59, 60)

    assert rolling.cells.sum() == 60_000
    assert process.memory_info().rss - before < rolling.cells.nbytes / 4
