"""What can and cannot be seen of a cluster, and how to close each gap."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from graphsvc.graph.database import Database, Row
from graphsvc.model.errors import NotFoundError

_DCGM_FILE = "start the exporter as `dcgm-exporter -f docker/dcgm-counters.csv`"
_LLDP = "`lldpctl -f json0` from each host and switch, under hosts/NAME/ and switches/NAME/"
_SWITCH_COUNTERS = "infiniband_exporter, or snmp_exporter with `module=if_mib`, for the switches"
_LINK_FAULTS = "link_errors link_flap link_speed pause_storm switch congestion"

# Each is a layer, the signals of which any one shows it, the faults missed without it, and the fix.
_GPU_TELEMETRY = (
    ("GPU clocks", "clock", "gpu_clock gpu_thermal", "run dcgm-exporter or `graphsvc agent`"),
    ("GPU temperatures", "temperature", "gpu_thermal cooling", _DCGM_FILE),
    ("GPU clock reasons", "clock_events power_limit", "power power_cap", _DCGM_FILE),
    ("GPU memory errors", "ecc_uncorrected rows_remapped", "gpu_memory", _DCGM_FILE),
    ("GPU memory use", "memory_used processes", "gpu_contention", _DCGM_FILE),
    ("PCIe health", "pcie_replays pcie_width", "pcie", _DCGM_FILE),
    ("NVLink errors", "nvlink_errors", "nvlink", _DCGM_FILE),
)
_END_TELEMETRY = (
    ("link errors", "link_errors", "link_errors"),
    ("link drops", "link_downs link_up", "link_flap"),
    ("link speeds", "link_speed", "link_speed"),
    ("waits and pauses", "send_wait pauses_received paused_time", "pause_storm congestion"),
)
_HOST_TELEMETRY = (
    ("CPU pressure", "cpu_pressure", "input_stall", "run `node_exporter --collector.pressure`"),
    ("storage waits", "storage_wait", "input_stall", "run `node_exporter --collector.mountstats`"),
    ("fans and inlets", "fan_speed inlet_temperature", "cooling", "scrape ipmi_exporter"),
)


@dataclass(frozen=True, slots=True)
class Layer:
    name: str
    state: Literal["full", "partial", "none"]
    seen: int
    of: int
    unit: str
    misses: list[str]  # kinds of fault that go unseen, or are found less exactly, in the gap
    fix: str


@dataclass(frozen=True, slots=True)
class Checkup:
    cluster: str
    layers: list[Layer]
    unjoined: list[str]
    misses: list[str]


def examine(database: Database, cluster: str) -> Checkup:
    rows = database.read("read/layers", cluster=cluster)
    if not rows:
        raise NotFoundError(f"there is no cluster named {cluster!r}; see `graphsvc cluster list`")
    (counts,) = rows
    layers = [*_topology(counts), *_telemetry(counts)]
    misses = sorted({kind for layer in layers for kind in layer.misses})
    return Checkup(cluster, layers, counts["unjoined"], misses)


def _layer(name: str, seen: int, of: int, unit: str, misses: str, fix: str) -> Layer:
    of = max(of, seen)
    if seen and seen == of:
        return Layer(name, "full", seen, of, unit, [], "")
    return Layer(name, "partial" if seen else "none", seen, of, unit, misses.split(), fix)


def _topology(counts: Row) -> Iterator[Layer]:
    def layer(name: str, seen: str, unit: str, misses: str, fix: str) -> Layer:
        return _layer(name, counts[seen], counts[unit.lower()], unit, misses, fix)

    logs = "set NCCL_DEBUG=INFO and add each job's log"
    inventory = "add an inventory CSV with the columns host and rack"
    pairing = "add each host's `nvidia-smi topo -m`, `ibstat` and `ibdev2netdev`"
    cabling = f"add the output of `ibnetdiscover`, or {_LLDP}"
    yield layer(
        "scheduler",
        "scheduled",
        "jobs",
        "absent_rank",
        "add `squeue --json` or `kubectl get pods -A -o json`",
    )
    yield layer("ranks from logs", "logged", "jobs", "config", logs)
    yield layer("racks", "racked", "hosts", "cooling power", inventory)
    yield layer(
        "GPU addresses, for Xids",
        "addressed",
        "GPUs",
        "gpu_failure gpu_memory",
        "add each host's `nvidia-smi -q -x`",
    )
    yield layer("GPU to NIC", "paired", "GPUs", "pause_storm", pairing)
    yield layer("cables to hosts", "cabled", "GPUs", _LINK_FAULTS, cabling)
    if counts["switches"] > 1 and not counts["trunks"]:
        yield layer("cables between switches", "trunks", "switches", _LINK_FAULTS, cabling)


def _telemetry(counts: Row) -> Iterator[Layer]:
    coverage: dict[str, int] = json.loads(counts["coverage"] or "{}")

    def seen(signals: str) -> int:
        return max(coverage.get(signal, 0) for signal in signals.split())

    for name, signals, misses, fix in _GPU_TELEMETRY:
        yield _layer(name, seen(signals), counts["gpus"], "GPUs", misses, fix)
    collector = "ethtool" if counts["ethernet"] else "infiniband"
    fix = f"run `node_exporter --collector.{collector}` on the hosts, and {_SWITCH_COUNTERS}"
    for name, signals, misses in _END_TELEMETRY:
        # Either end sees a cable's state, but each sees only the errors that it receives.
        shared = name in ("link drops", "link speeds")
        ends, unit = (counts["links"], "cables") if shared else (2 * counts["links"], "cable ends")
        yield _layer(name, min(seen(signals), ends or seen(signals)), ends, unit, misses, fix)
    optics = "add `mlxlink -d DEVICE -m -c` or `ethtool -m NETDEV`, or Spectrum-X telemetry"
    yield _layer(
        "optics", seen("received_light raw_ber"), 2 * counts["links"], "cable ends", "", optics
    )
    disks = max(counts["disks"], counts["hosts"])
    yield _layer(
        "disk latency",
        seen("disk_write_time disk_read_time"),
        disks,
        "disks",
        "disk",
        "run `node_exporter --collector.diskstats`",
    )
    for name, signals, misses, fix in _HOST_TELEMETRY:
        yield _layer(name, seen(signals), counts["hosts"], "hosts", misses, fix)
