"""The GPUs and series in the rows of nvidia-smi's CSV."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from graphsvc.ingest.columns import Table
from graphsvc.ingest.hosts.nvidia_fields import CLOCK_EVENT_BITS, LOST, SCALES, gpu_record, part_of
from graphsvc.ingest.source import Origin
from graphsvc.ingest.tables import not_understood
from graphsvc.model import names
from graphsvc.model.errors import InputError
from graphsvc.model.records import EventRecord, GpuRecord, Problem, Records, SeriesBatch, SeriesKey

_IDENTITY = {
    "uuid": "uuid",
    "pci": "pci_bus_id",
    "cluster": "fabric_clusteruuid",
    "clique": "fabric_cliqueid",
    "model": "name",
    "serial": "serial",
    "driver": "driver_version",
    "firmware": "vbios_version",
}
_KEYS = ("hostname", "index", "uuid", "pci_bus_id")
_SIGNALS = {  # the first column present is read
    "clock": ("clocks_current_sm", "clocks_sm", "clocks_current_graphics"),
    "memory_clock": ("clocks_current_memory", "clocks_mem"),
    "temperature": ("temperature_gpu",),
    "memory_temperature": ("temperature_memory",),
    "power": ("power_draw", "power_draw_average", "power_draw_instant"),
    "power_limit": ("enforced_power_limit", "power_limit"),
    "utilization": ("utilization_gpu",),
    "memory_used": ("memory_used",),
    "pcie_width": ("pcie_link_width_current",),
    "ecc_corrected": ("ecc_errors_corrected_volatile_total",),
    "ecc_uncorrected": ("ecc_errors_uncorrected_volatile_total",),
    "rows_remapped": ("remapped_rows_uncorrectable",),
    "power_throttling": ("clocks_event_reasons_counters_sw_power_cap",),
    "thermal_throttling": ("clocks_event_reasons_counters_sw_thermal_slowdown",),
}
_UNIT = r"W|MHz|MiB|%|us|\[.*\]|GPU is lost"  # or all of a cell that says why it has no number
_REASONS = "clocks_event_reasons_"
_READ = {"timestamp", "remapped_rows_failure", *_KEYS, *_IDENTITY.values()}.union(
    *_SIGNALS.values()
)


def read_gpus(table: Table, origin: Origin) -> Records:
    columns = {_plain(column): column for column in table.columns}
    text = {
        name: table.text(name) for name in (*_KEYS, *_IDENTITY.values()) if name in table.columns
    }
    times = (
        table.times("timestamp") if "timestamp" in table.columns else np.full(len(table), np.nan)
    )
    signals, lost = dict(_signals(table, columns)), _lost_rows(table)
    records = Records(problems=table.problems)
    for rows in _rows_by_gpu(text, origin.file):
        gpu = _gpu({name: cells[rows[0]] for name, cells in text.items()}, origin)
        if gpu.index is None and not gpu.uuid and not gpu.pci:
            line = int(table.lines[rows[0]])
            records.problems.append(Problem(origin.file, "the row names no GPU", line))
            continue
        records.gpus.append(gpu)
        part = part_of(gpu)
        for row in rows[lost[rows]][:1]:
            time = None if np.isnan(times[row]) else float(times[row])
            records.events.append(EventRecord("gpu_lost", part, time, text="GPU is lost"))
        rows = _in_time_order(rows, times)
        records.series += [
            SeriesBatch(signal, [SeriesKey(part)], times[rows], values[np.newaxis, rows])
            for signal, values in signals.items()
            if not np.isnan(values[rows]).all()
        ]
    if not records.gpus:
        raise InputError("nvidia-smi lists no GPU", origin.file)
    unread = (name for name in columns if not name.startswith(_REASONS))
    records.problems += not_understood(unread, _READ, origin.file)
    return records


def _plain(column: str) -> str:
    return re.sub(r"_(w|mhz|mib|us)$", "", column).replace("_throttle_", "_event_")


def _gpu(said: dict[str, str], origin: Origin) -> GpuRecord:
    index, host = said.get("index", ""), said.get("hostname", "")
    return gpu_record(
        names.short_host(host) if re.fullmatch(r"[\w.-]+", host) else origin.host,
        int(float(index)) if re.fullmatch(r"[0-9]{1,4}(\.0)?", index) else None,
        {fact: said.get(column, "") for fact, column in _IDENTITY.items()},
    )


def _rows_by_gpu(text: dict[str, NDArray[np.object_]], file: str) -> list[NDArray[np.intp]]:
    key = next((name for name in _KEYS[1:] if name in text), None)
    if key is None:
        raise InputError("cannot tell the GPUs apart; add index to --query-gpu", file)
    # A lost GPU keeps its index but not its UUID, so only one column is the key.
    groups: dict[tuple[str, str], list[int]] = {}
    for row, each in enumerate(zip(text.get("hostname", text[key]), text[key], strict=True)):
        groups.setdefault(each, []).append(row)
    uuids = text.get("uuid")
    for rows in groups.values():
        if uuids is not None and len({u for u in uuids[rows] if u.startswith("GPU-")}) > 1:
            cause = "holds several hosts' GPUs; keep each host's output under hosts/<name>/"
            raise InputError(cause, file)
    return [np.array(rows) for rows in groups.values()]


def _in_time_order(rows: NDArray[np.intp], times: NDArray[np.float64]) -> NDArray[np.intp]:
    """One row for each time; without times, the last."""
    timed = rows[~np.isnan(times[rows])]
    return timed[np.unique(times[timed], return_index=True)[1]] if len(timed) else rows[-1:]


def _signals(table: Table, columns: dict[str, str]) -> Iterator[tuple[str, NDArray[np.float64]]]:
    def decoded(column: str, meaning: dict[str, float] | None = None) -> NDArray[np.float64]:
        codes, texts = table.categories(columns[column])
        values = [meaning.get(text) if meaning else _mask(text) for text in texts]
        return np.array(values, dtype=np.float64)[codes]

    for signal, choices in _SIGNALS.items():
        if column := next((columns[name] for name in choices if name in columns), None):
            values = table.numbers(column, unit=_UNIT) * SCALES.get(signal, 1)
            yield signal, np.where(np.isfinite(values), values, np.nan)
    if "remapped_rows_failure" in columns:
        yield "remap_failed", decoded("remapped_rows_failure", {"Yes": 1, "No": 0, "1": 1, "0": 0})
    if f"{_REASONS}active" in columns:
        yield "clock_events", decoded(f"{_REASONS}active")
    elif flags := [
        decoded(_REASONS + reason, {"Active": bit, "Not Active": 0})
        for reason, bit in CLOCK_EVENT_BITS.items()
        if _REASONS + reason in columns
    ]:
        yield "clock_events", np.sum(flags, axis=0)


def _mask(text: str) -> int | None:
    return int(text, 16) if re.fullmatch(r"0x[0-9a-fA-F]{1,16}", text) else None


def _lost_rows(table: Table) -> NDArray[np.bool_]:
    lost = np.zeros(len(table), dtype=np.bool_)
    for column in table.columns:
        if column != "timestamp":
            codes, texts = table.categories(column)
            lost |= np.array([bool(LOST.search(text)) for text in texts], dtype=np.bool_)[codes]
    return lost
