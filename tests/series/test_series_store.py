import numpy as np
import pytest
from numpy.testing import assert_array_equal

from graphsvc.model.errors import ConfigError
from graphsvc.model.records import PartRef, SeriesBatch, SeriesKey
from graphsvc.series import store
from graphsvc.series.store import SeriesStore

KEYS = [SeriesKey(PartRef("gpu", "nœud", str(n), "GPU-a", "0000:1b:00"), "x") for n in range(2)]


def batch(*times, keys=KEYS):
    values = np.add.outer([1e15, np.nan], np.nan_to_num(times))
    return SeriesBatch("link_errors", keys, np.array(times, float), values)


def stored(folder, *times, max_bytes=1 << 20):
    series = SeriesStore(folder, max_bytes, 1000)
    for time in times:
        series.append([batch(time, keys=list(KEYS))], time)
    return series


def times_in(series):
    return [time for each in series.read(0, 1e9) for time in each.times]


def test_samples_survive_a_restart_and_keys_are_written_once(tmp_path):
    stored(tmp_path).append([batch(10, 20, 30), batch(np.nan)], 40)
    ranged, clockless, later = stored(tmp_path, 50).read(20, 50)
    assert (ranged.signal, ranged.keys, clockless.times.tolist()) == ("link_errors", KEYS, [40])
    assert_array_equal(ranged.values, batch(20, 30).values)
    assert later.keys is ranged.keys
    assert len(list(tmp_path.glob("keys/*"))) == 1


def test_old_samples_and_their_keys_go(tmp_path):
    series = stored(tmp_path, 10, 500, 1200)
    assert times_in(series) == [10, 500, 1200]
    series.prune(1200)
    assert times_in(series) == [500, 1200]
    series.prune(5000)
    assert (series.size(), list(tmp_path.glob("*/*"))) == (0, [])
    series.append([batch(5000)], 5000)
    assert times_in(series) == [5000]


def test_the_size_is_bounded(tmp_path):
    series = stored(tmp_path, *range(20), max_bytes=8000)
    assert series.size() == sum(path.stat().st_size for path in tmp_path.glob("*/*")) <= 8000
    kept = times_in(series)
    assert 1 < len(kept) < 20
    assert kept == list(range(20 - len(kept), 20))


@pytest.mark.parametrize("restart", [False, True])
def test_a_damaged_file_is_reported_once_and_skipped(tmp_path, restart):
    series = stored(tmp_path, 10, 20)
    (damaged,) = tmp_path.glob("samples/10_*")
    damaged.write_bytes(damaged.read_bytes()[:100])
    series = stored(tmp_path) if restart else series
    assert times_in(series) == times_in(series) == [20]
    assert [problem.file for problem in series.problems] == [str(damaged)]


def test_damaged_keys_are_written_again(tmp_path):
    series = stored(tmp_path, 10)
    next(tmp_path.glob("keys/*")).write_bytes(b"")
    assert times_in(series) == []
    series.append([batch(20)], 20)
    assert times_in(series) == [10, 20]


def test_a_newer_format_is_refused_untouched(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(store, "FORMAT_VERSION", store.FORMAT_VERSION + 1)
        stored(tmp_path, 10)
    with pytest.raises(ConfigError, match="newer graphsvc"):
        stored(tmp_path)
    assert len(list(tmp_path.glob("*/*"))) == 2
