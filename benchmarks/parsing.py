"""Times the Prometheus parsers beside the usual ones, and a live cycle of parser, window and store.

    python benchmarks/parsing.py [--gpus 1024] [--live-gpus 37656]

The load is simulated, and made before the clock starts: 15 series a GPU, 10 a NIC and 8 a switch
port, with one NIC and four ports a GPU. Times are CPU seconds, the best of a few runs.
"""

import argparse
import json
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import orjson
import psutil
from prometheus_client.parser import text_string_to_metric_families

from graphsvc.ingest.metrics.alerts import parse_alerts
from graphsvc.ingest.metrics.collector import collector_paused
from graphsvc.ingest.metrics.exposition import TextParser
from graphsvc.ingest.metrics.query import RangeParser
from graphsvc.ingest.source import Origin
from graphsvc.model.records import PartRef, SeriesBatch
from graphsvc.series.store import SeriesStore
from graphsvc.series.window import Window

ORIGIN = Origin("benchmark")
START, STEP = 1_790_000_010, 30
GPU_METRICS = """SM_CLOCK MEM_CLOCK GPU_TEMP MEMORY_TEMP POWER_USAGE GPU_UTIL FB_USED XID_ERRORS
    CLOCKS_EVENT_REASONS THERMAL_VIOLATION POWER_VIOLATION PCIE_REPLAY_COUNTER ECC_SBE_VOL_TOTAL
    ECC_DBE_VOL_TOTAL NVLINK_REPLAY_ERROR_COUNT_TOTAL"""
NIC_METRICS = """port_data_transmitted_bytes_total port_data_received_bytes_total state_id
    symbol_error_total port_errors_received_total link_downed_total port_transmit_wait_total
    rate_bytes_per_second port_discards_transmitted_total local_ack_timeout_errors_total"""
PORT_METRICS = """transmit_data_bytes_total receive_data_bytes_total symbol_error_total
    receive_errors_total link_downed_total transmit_wait_total transmit_discards_total
    rate_bytes_per_second"""

Labels = dict[str, str]


def families(gpus: int) -> Iterator[tuple[str, list[Labels]]]:
    of_gpus = [
        {
            "Hostname": f"n{n // 4:05}",
            "UUID": f"GPU-{uuid.uuid5(uuid.NAMESPACE_OID, str(n))}",
            "device": f"nvidia{n % 4}",
            "gpu": str(n % 4),
            "instance": f"n{n // 4:05}:9400",
            "job": "dcgm",
            "modelName": "NVIDIA GB200",
            "pci_bus_id": f"0000000{n % 4}:01:00.0",
        }
        for n in range(gpus)
    ]
    of_nics = [
        {"device": f"mlx5_{n % 4}", "instance": f"n{n // 4:05}:9100", "job": "node", "port": "1"}
        for n in range(gpus)
    ]
    of_ports = [
        {
            "guid": f"0x{n // 64 + 1:016x}",
            "instance": "ufm:9315",
            "job": "ib",
            "port": str(n % 64 + 1),
        }
        for n in range(4 * gpus)
    ]
    yield from ((f"DCGM_FI_DEV_{name}", of_gpus) for name in GPU_METRICS.split())
    yield from ((f"node_infiniband_{name}", of_nics) for name in NIC_METRICS.split())
    yield from ((f"infiniband_switch_port_{name}", of_ports) for name in PORT_METRICS.split())


def readings(name: str, count: int, steps: range) -> list[list[str]]:
    """Values of a realistic length. Counters never fall."""
    series, step = np.arange(count)[:, None], np.array(steps)
    if "rate_bytes" in name:
        values = np.full((count, len(step)), 50_000_000_000)
    elif "bytes" in name or "wait" in name:
        values = (series + 1000 + step) * 987_654_321_123
    elif "POWER_USAGE" in name:
        values = (600_000 + (series * 7919 + step * 104_729) % 99_991) / 1000
    elif name.lower().endswith(("total", "counter", "violation")):
        values = series % 7 + step * (series % 500 == 0)
    else:
        values = 40 + (series + step) % 50
    return [list(map(str, row)) for row in values.tolist()]


@collector_paused()
def as_text(name: str, series: list[Labels], step: int) -> bytes:
    lines = [f"# TYPE {name} untyped"]
    values = readings(name, len(series), range(step, step + 1))
    for labels, (value,) in zip(series, values, strict=True):
        pairs = ",".join([f'{label}="{text}"' for label, text in labels.items()])
        lines.append(f"{name}{{{pairs}}} {value}")
    return "\n".join([*lines, ""]).encode()


@collector_paused()
def as_range(chosen: list[tuple[str, list[Labels]]], steps: range) -> bytes:
    times = [START + STEP * step for step in steps]
    result = [
        {"metric": {"__name__": name, **labels}, "values": list(zip(times, values, strict=True))}
        for name, series in chosen
        for labels, values in zip(series, readings(name, len(series), steps), strict=True)
    ]
    return orjson.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}})


def seconds(work: Callable[[], object], runs: int = 3) -> float:
    def once() -> float:
        began = time.process_time()
        work()
        return time.process_time() - began

    return min(once() for _ in range(runs))


def compare(title: str, theirs: float, ours: float, target: int) -> None:
    print(f"{title:28} {theirs:8.3f} s {ours:8.3f} s {theirs / ours:7.1f}x {target:6}x")


def compare_text(gpus: int) -> None:
    data, later = (b"".join(as_text(*each, step) for each in families(gpus)) for step in (0, 1))
    theirs = seconds(lambda: sum(1 for _ in text_string_to_metric_families(data.decode())), 1)
    known = TextParser()
    known.parse(data, ORIGIN)
    compare("text, new series", theirs, seconds(lambda: TextParser().parse(data, ORIGIN)), 15)
    compare("text, known series", theirs, seconds(lambda: known.parse(later, ORIGIN)), 40)


def compare_range(gpus: int) -> None:
    data = as_range(list(families(gpus)), range(120))

    def usual() -> object:
        result = json.loads(data)["data"]["result"]
        return [np.array([value for _, value in each["values"]], float) for each in result]

    # Python's cycle collector would slow the usual way several times over, and flatter the ratio.
    theirs, known = seconds(collector_paused()(usual), 2), RangeParser()
    known.parse(data, ORIGIN)
    compare("range JSON, new series", theirs, seconds(lambda: RangeParser().parse(data, ORIGIN)), 4)
    compare("range JSON, known series", theirs, seconds(lambda: known.parse(data, ORIGIN)), 4)


def time_alerts(count: int) -> None:
    _, series = next(families(count))
    alerts = [
        {"labels": {"alertname": "Hot", **labels}, "startsAt": f"2026-09-21T14:{n % 60:02}:00Z"}
        | {"fingerprint": f"{n:016x}"}
        for n, labels in enumerate(series)
    ]
    data = orjson.dumps({"status": "firing", "alerts": alerts})
    print(f"{count:,} alerts: {seconds(lambda: parse_alerts(data, ORIGIN)):.2f} s")


def name_of(part: PartRef) -> str:
    return f"{part.kind}/{part.owner or part.uid}/{part.local}"


def time_live(gpus: int, points: int) -> None:
    """One response a metric, as the service asks for them; with no points, text."""
    load, parser = list(families(gpus)), RangeParser() if points else TextParser()
    window, before = Window(STEP, 60 * STEP), psutil.Process().memory_info().rss
    print(f"live, {f'{points} points a series' if points else 'text'}:")
    with tempfile.TemporaryDirectory() as folder:
        store = SeriesStore(folder, 1 << 30, 3600)
        for cycle in range(2):
            now, batches, parsing = START + STEP * (cycle + points), [], 0.0
            for family in load:
                steps = range(cycle + 1, cycle + points + 1)
                data = as_range([family], steps) if points else as_text(*family, cycle)
                began = time.process_time()
                batches += parser.parse(data, ORIGIN).records.series
                parsing += time.process_time() - began
            rolling = seconds(partial(roll, window, batches, now), 1)
            storing = seconds(partial(store.append, batches, now), 1)
            print(
                f"  cycle {cycle + 1}, {sum(len(batch.keys) for batch in batches):,} series: "
                f"parse {parsing:.2f} s, window {rolling:.2f} s, store {storing:.2f} s"
            )
    del data, batches
    print(f"  the process grew by {(psutil.Process().memory_info().rss - before) / 1e6:,.0f} MB")


def roll(window: Window, batches: list[SeriesBatch], now: float) -> None:
    for batch in batches:
        window.add(batch, name_of, now)
    for signal in window.signal_names():
        window.get(signal)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--gpus", type=int, default=1024, help="for the comparisons; 0 skips them")
    parser.add_argument("--live-gpus", type=int, default=3766, help="the reference is 37656")
    parser.add_argument("--live-points", type=int, default=2, help="0 scrapes text instead")
    arguments = parser.parse_args()
    if arguments.live_gpus:
        time_live(arguments.live_gpus, arguments.live_points)
    if arguments.gpus:
        print(f"{'':28} {'usual':>10} {'graphsvc':>10} {'ratio':>8} {'target':>7}")
        compare_text(arguments.gpus)
        compare_range(max(1, arguments.gpus // 4))
        time_alerts(50_000)


if __name__ == "__main__":
    main()
