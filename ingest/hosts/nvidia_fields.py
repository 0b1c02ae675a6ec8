"""What the outputs of nvidia-smi have in common."""

import re
from collections import Counter
from collections.abc import Iterable

from graphsvc.ingest.hosts.transcript import Line
from graphsvc.model import names
from graphsvc.model.records import EventRecord, Facts, GpuRecord, PartRef

# Each follows `clocks_event_reason`, or `clocks_throttle_reason` before driver 535.
CLOCK_EVENT_BITS = {
    "gpu_idle": 0x1,
    "applications_clocks_setting": 0x2,
    "sw_power_cap": 0x4,
    "hw_slowdown": 0x8,
    "sync_boost": 0x10,
    "sw_thermal_slowdown": 0x20,
    "hw_thermal_slowdown": 0x40,
    "hw_power_brake_slowdown": 0x80,
    "display_clocks_setting": 0x100,
}
SCALES = {"utilization": 0.01, "power_throttling": 1e-6, "thermal_throttling": 1e-6}
LOST = re.compile(r"GPU is lost|GPU requires reset", re.I)
_ABSENT = re.compile(r"^\[|^N/A$|lost$|requires reset|Not Supported|Permissions|Unknown|deprec")

Process = tuple[Line, int, float]  # with its pid and the MiB that it holds


def gpu_record(host: str, index: int | None, said: dict[str, str]) -> GpuRecord:
    """`said` has `uuid`, `pci`, `cluster`, `clique` and any facts, as the tool printed them."""
    known: Facts = {key: text for key, text in said.items() if text and not _ABSENT.search(text)}

    def take(key: str) -> str:
        return str(known.pop(key, ""))

    uuid, pci, cluster, clique = (
        take("uuid"),
        names.pci(take("pci")),
        take("cluster"),
        take("clique"),
    )
    # A cluster of all zeros is a host that belongs to none.
    is_on_fabric = clique.isdecimal() and cluster.strip("0-")
    return GpuRecord(
        host, index, uuid, pci, f"{cluster}.{clique}" if is_on_fabric else "", facts=known
    )


def part_of(gpu: GpuRecord) -> PartRef:
    return PartRef("gpu", gpu.host, "" if gpu.index is None else str(gpu.index), gpu.uuid, gpu.pci)


def processes_event(
    part: PartRef, own: list[Process], of_all: Iterable[list[Process]]
) -> EventRecord:
    """A rank may also open a small context on its neighbours' GPUs, and counts only on its own."""
    largest: Counter[int] = Counter()
    for _, pid, mib in (process for each in of_all for process in each):
        largest[pid] = max(largest[pid], int(mib))
    tenants = [each for each in own if each[2] >= largest[each[1]] / 2]
    # Beside a job's rank, the process that its neighbours' ranks were not started with.
    pids = sorted(largest)
    line = max(tenants or own, key=lambda each: abs(each[1] - pids[len(pids) // 2]))[0]
    return line.event(
        "gpu_in_use", part, processes=len(tenants), mib=sum(each[2] for each in tenants)
    )
