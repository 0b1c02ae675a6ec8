"""A few hand-written series, ready to be scored."""

from types import SimpleNamespace

import numpy as np

from graphsvc.scoring.observations import Observations
from graphsvc.series.window import Series


def observed(**signals):
    """Each signal maps a port of one switch to its values, 30 s apart. Counters are rates."""
    series = {}
    for signal, ports in signals.items():
        parts = [f"port/leaf/{port}" for port in ports]
        values = np.array(list(ports.values()), float)
        times = 1_790_000_000.0 + 30 * np.arange(values.shape[1])
        rows = {part: row for row, part in enumerate(parts)}
        series[signal] = Series(signal, parts, rows, times, values, None)
    window = SimpleNamespace(
        step=30.0, times=times, signal_names=lambda: sorted(series), get=series.get
    )
    return Observations(float(times[-1]), window)
