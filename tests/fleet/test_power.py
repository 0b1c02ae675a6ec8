import numpy as np
import pytest

from graphsvc.fleet.metering import measure_power
from graphsvc.model import names
from graphsvc.model.records import PartRef, SeriesBatch, SeriesKey
from graphsvc.scoring.observations import Observations
from graphsvc.series.window import Window

TIMES = 3000.0 + 30 * np.arange(8)
HOSTS = [{"host": f"host/{host}", "places": ["rack/r"]} for host in "ab"]


def rack(**watts):
    """A key such as `a0` is a GPU, and one such as `a` a host's own meter."""
    batches = [
        SeriesBatch(
            "power" if key[1:] else "host_power",
            [SeriesKey(PartRef("gpu" if key[1:] else "host", key[0], key[1:]))],
            TIMES,
            np.resize(np.array(values, float), (1, len(TIMES))),
        )
        for key, values in watts.items()
    ]

    def resolve(part):
        return names.gpu(part.owner, part.local) if part.local else names.host(part.owner)

    seen = Observations(TIMES[-1], Window.covering(batches, resolve, TIMES[-1]))
    return measure_power(seen, HOSTS)["draws"][-1]


def test_gpus_in_step_swing_together_and_others_cancel_out():
    together, apart = rack(a0=[700, 200], b0=[700, 200]), rack(a0=[700, 200], b0=[200, 700])
    shown = ("peak_kw", "swing_kw", "ramp_kw", "synchrony")
    assert [together[name] for name in shown] == pytest.approx([1.4, 1.0, 1.0, 1.0])
    assert [apart[name] for name in shown] == pytest.approx([0.9, 0, 0, 0], abs=1e-6)


def test_a_hosts_meter_stands_for_its_gpus():
    mixed, metered = rack(a=[9000], a0=[700], b0=[700]), rack(a=[9000], a0=[700], b=[8000])
    assert (mixed["kw"], mixed["basis"]) == (9.7, "GPUs")
    assert (metered["kw"], metered["basis"]) == (17, "hosts")


def test_a_missed_scrape_is_no_swing_and_a_silent_host_is_not_covered():
    draw = rack(a0=[700], a1=[700], a2=[700, 700, np.nan, 700])
    assert (draw["swing_kw"], draw["coverage"]) == (pytest.approx(0, abs=1e-6), 0.5)
