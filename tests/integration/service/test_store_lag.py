import time
from contextlib import closing

import numpy as np
import pytest

from graphsvc.ingest.collect.collector import Site
from graphsvc.ingest.collect.prometheus import PrometheusCollector
from graphsvc.ingest.collect.settings import PrometheusSource
from support.components.prometheus import running_victoria_metrics

pytestmark = pytest.mark.integration


@pytest.mark.parametrize("lag", [-300, 70], ids=["it hides its newest samples", "it lacks them"])
def test_no_slot_is_taken_before_the_store_has_it(lag):
    start = int(time.time()) // 30 * 30 - 600
    labels = 'instance="n1:9100",device="mlx5_0",port="1"'
    history = "".join(
        f"node_infiniband_port_transmit_wait_total{{{labels}}} {moment - start} {moment}000\n"
        for moment in range(start, int(time.time()) - lag, 5)
    )
    with running_victoria_metrics(history=history) as url:
        source = PrometheusSource(name="store", kind="prometheus", url=url)
        with closing(PrometheusCollector(source, Site(window_s=300))) as collector:
            batches = [each for _ in range(2) for each in collector.collect(time.time()).series]

    assert len(batches) == 2
    for batch in batches:
        np.testing.assert_array_equal(batch.values[0], batch.times - start)
