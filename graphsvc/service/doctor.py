"""What can and cannot be seen of a cluster, and how to close each gap."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from graphsvc.faults.catalogue import CATALOGUE
from graphsvc.graph.database import Database, Row
from graphsvc.model.errors import NotFoundError

_DCGM_FILE = "start the exporter as `dcgm-exporter -f docker/dcgm-counters.csv`"
_LLDP = "`lldpctl -f json0` from each host and switch, under hosts/NAME/ and switches/NAME/"
_SWITCH_COUNTERS = "infiniband_exporter, or snmp_exporter with `module=if_mib`, for the switches"
_LOGS = "ranks from logs"
_NAME_THE_JOBS = (
    "say which job has each GPU: start dcgm-exporter with `--hpc-job-mapping-dir` on Slurm or "
    "`--kubernetes`, or add `squeue --json` or `kubectl get pods -A -o json`"
)

# Each is a layer, the signals of which any one shows it, and the fix.
_GPU_TELEMETRY = (
    ("GPU clocks", "clock", "run dcgm-exporter or `graphsvc agent`"),
    ("GPU temperatures", "temperature", _DCGM_FILE),
    ("GPU clock reasons", "clock_events power_limit", _DCGM_FILE),
    ("GPU memory errors", "ecc_uncorrected rows_remapped", _DCGM_FILE),
    ("GPU memory use", "memory_used processes", _DCGM_FILE),
    ("PCIe health", "pcie_replays pcie_width", _DCGM_FILE),
    ("NVLink errors", "nvlink_errors", _DCGM_FILE),
)
_END_TELEMETRY = (
    ("link errors", "link_errors"),
    ("link drops", "link_downs link_up"),
    ("link speeds", "link_speed"),
    ("waits and pauses", "send_wait pauses_received paused_time"),
)
_HOST_TELEMETRY = (
    ("CPU pressure", "cpu_pressure", "run `node_exporter --collector.pressure`"),
    ("storage waits", "storage_wait", "run `node_exporter --collector.mountstats`"),
    ("fans and inlets", "fan_speed inlet_temperature", "scrape ipmi_exporter"),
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
    can_tell: list[str]  # kinds of fault
    cannot_tell: list[str]
    best_addition: str


def examine(database: Database, cluster: str) -> Checkup:
    rows = database.read("read/layers", cluster=cluster)
    if not rows:
        raise NotFoundError(f"there is no cluster named {cluster!r}; see `graphsvc cluster list`")
    (counts,) = rows
    layers = [*_topology(counts), *_telemetry(counts)]
    misses = sorted({kind for layer in layers for kind in layer.misses})
    lacks = _lacks(layers)
    can_tell = sorted(kind for kind, fixes in lacks.items() if counts["jobs"] and not fixes)
    best = _best_addition(lacks, layers) if counts["jobs"] else _NAME_THE_JOBS
    cannot_tell = sorted(lacks.keys() - can_tell)
    return Checkup(cluster, layers, counts["unjoined"], misses, can_tell, cannot_tell, best)


def _lacks(layers: list[Layer]) -> dict[str, set[str]]:
    """For each kind of fault, the fewest fixes after which some fault of that kind would show."""
    absent = {layer.name: layer.fix for layer in layers if layer.state == "none"}
    lacks: dict[str, set[str]] = {}
    for fault in CATALOGUE.values():
        is_logged = any(signature.log == "job" for signature in fault.signatures)
        if needs := fault.needs or ((_LOGS,) if is_logged else ()):
            fixes = {absent[need] for need in needs if need in absent}
            lacks[fault.kind] = min(lacks.get(fault.kind, fixes), fixes, key=len)
    return lacks


def _best_addition(lacks: dict[str, set[str]], layers: list[Layer]) -> str:
    """A kind that needs three additions counts a third toward each."""
    gains: defaultdict[str, float] = defaultdict(float)
    for fixes in lacks.values():
        for fix in sorted(fixes):
            gains[fix] += 1 / len(fixes)
    if not gains:
        gaps = [layer for layer in layers if layer.fix]
        return max(gaps, key=lambda layer: len(layer.misses)).fix if gaps else ""
    best = max(gains, key=gains.__getitem__)
    kinds = sorted(kind for kind, fixes in lacks.items() if best in fixes)
    return f"{best}; it is needed for {', '.join(kinds)}"


def _layer(name: str, seen: int, of: int, unit: str, fix: str) -> Layer:
    of = max(of, seen)
    if seen and seen == of:
        return Layer(name, "full", seen, of, unit, [], "")
    misses = CATALOGUE.kinds(lambda fault: name in fault.needs)
    return Layer(name, "partial" if seen else "none", seen, of, unit, misses, fix)


def _topology(counts: Row) -> Iterator[Layer]:
    def layer(name: str, seen: str, unit: str, fix: str) -> Layer:
        return _layer(name, counts[seen], counts[unit.lower()], unit, fix)

    logs = "set NCCL_DEBUG=INFO and add each job's log"
    inventory = "add an inventory CSV with the columns host and rack"
    pairing = "add each host's `nvidia-smi topo -m`, `ibstat` and `ibdev2netdev`"
    cabling = f"add the output of `ibnetdiscover`, or {_LLDP}"
    yield layer(
        "scheduler", "scheduled", "jobs", "add `squeue --json` or `kubectl get pods -A -o json`"
    )
    yield layer(_LOGS, "logged", "jobs", logs)
    yield layer("racks", "racked", "hosts", inventory)
    yield layer(
        "GPU addresses, for Xids", "addressed", "GPUs", "add each host's `nvidia-smi -q -x`"
    )
    yield layer("GPU to NIC", "paired", "GPUs", pairing)
    yield layer("cables to hosts", "cabled", "GPUs", cabling)
    if counts["switches"] > 1 and not counts["trunks"]:
        yield layer("cables between switches", "trunks", "switches", cabling)


def _telemetry(counts: Row) -> Iterator[Layer]:
    coverage: dict[str, int] = json.loads(counts["coverage"] or "{}")

    def seen(signals: str) -> int:
        return max(coverage.get(signal, 0) for signal in signals.split())

    for name, signals, fix in _GPU_TELEMETRY:
        yield _layer(name, seen(signals), counts["gpus"], "GPUs", fix)
    collector = "ethtool" if counts["ethernet"] else "infiniband"
    fix = f"run `node_exporter --collector.{collector}` on the hosts, and {_SWITCH_COUNTERS}"
    for name, signals in _END_TELEMETRY:
        # Either end sees a cable's state, but each sees only the errors that it receives.
        shared = name in ("link drops", "link speeds")
        ends, unit = (counts["links"], "cables") if shared else (2 * counts["links"], "cable ends")
        yield _layer(name, min(seen(signals), ends or seen(signals)), ends, unit, fix)
    optics = "add `mlxlink -d DEVICE -m -c` or `ethtool -m NETDEV`, or Spectrum-X telemetry"
    yield _layer(
        "optics", seen("received_light raw_ber"), 2 * counts["links"], "cable ends", optics
    )
    disks = max(counts["disks"], counts["hosts"])
    yield _layer(
        "disk latency",
        seen("disk_write_time disk_read_time"),
        disks,
        "disks",
        "run `node_exporter --collector.diskstats`",
    )
    for name, signals, fix in _HOST_TELEMETRY:
        yield _layer(name, seen(signals), counts["hosts"], "hosts", fix)
