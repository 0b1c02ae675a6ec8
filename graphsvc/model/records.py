"""What sources say, before their names are joined.

Hosts are spelled by `names.short_host`, GUIDs by `names.guid` and PCI addresses by `names.pci`.
An empty string or None means that the source did not say.
"""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from numpy.typing import NDArray

Facts: TypeAlias = dict[str, str | int | float | bool]


class PartRef(NamedTuple):
    """A part as one source calls it."""

    kind: str  # a key of `names.LABELS`
    owner: str = ""  # host, switch or job; perhaps only an address or a pod
    local: str = ""  # GPU index, RDMA device or netdev, port, disk, rank
    uid: str = ""  # GPU UUID, or the GUID of a switch or HCA
    pci: str = ""


@dataclass(slots=True)
class HostRecord:
    host: str
    rack: str = ""
    building: str = ""
    nvlink_domain: str = ""  # a Slurm block, or an inventory's column
    aliases: tuple[str, ...] = ()  # addresses, pods and BMCs that stand for this host
    facts: Facts = field(default_factory=dict)


@dataclass(slots=True)
class GpuRecord:
    host: str
    index: int | None = None  # NVML's
    uuid: str = ""
    pci: str = ""
    clique: str = ""  # "<cluster UUID>.<clique id>" on a multi-host NVLink fabric
    nvlink: bool | None = None
    nics: tuple[str, ...] = ()  # the nearest RDMA devices
    facts: Facts = field(default_factory=dict)  # model, serial, driver, firmware


@dataclass(slots=True)
class NicRecord:
    host: str
    device: str = ""  # mlx5_4
    netdev: str = ""
    guids: tuple[str, ...] = ()  # node and port GUIDs
    mac: str = ""
    dpu: bool = False
    facts: Facts = field(default_factory=dict)  # model, firmware, link_layer, up, gbps


@dataclass(slots=True)
class SwitchRecord:
    name: str
    guid: str = ""
    facts: Facts = field(default_factory=dict)


class CableEnd(NamedTuple):
    kind: Literal["switch", "nic", "unknown"]  # LLDP often cannot tell
    owner: str  # the switch or host; "" if the description names none
    local: str  # a switch's port; a NIC's device or netdev, or ""
    guid: str = ""
    mac: str = ""
    hca_port: int = 1
    description: str = ""


@dataclass(slots=True)
class CableRecord:
    a: CableEnd
    b: CableEnd
    fabric: Literal["infiniband", "ethernet"]
    gbps: float | None = None
    facts: Facts = field(default_factory=dict)  # width, rate, could_be_gbps


@dataclass(slots=True)
class TreeSwitchRecord:
    """A switch of a coarse topology, which knows what hangs below it but no ports."""

    name: str
    hosts: tuple[str, ...] = ()
    switches: tuple[str, ...] = ()


JobStatus: TypeAlias = Literal[
    "pending",
    "running",
    "suspended",
    "completed",
    "failed",
    "node_fail",
    "cancelled",
    "timeout",
    "requeued",
    "ended",  # nothing says how
]


class Allocation(NamedTuple):
    host: str
    gpus: tuple[int, ...] | None = None  # indexes, where the scheduler gives them
    gpu_count: int | None = None  # 0 is a job without GPUs


@dataclass(slots=True)
class JobRecord:
    """One attempt of a job. A requeue keeps the id and has a later start."""

    job: str
    status: JobStatus
    start: float | None = None
    end: float | None = None  # never a running job's time limit
    allocations: tuple[Allocation, ...] = ()  # in the order that ranks are laid out
    scheduler: Literal["slurm", "kubernetes", ""] = "slurm"  # none if only GPUs' labels tell of it
    restarts: int = 0
    facts: Facts = field(default_factory=dict)  # title, user, partition, failed_node, log


@dataclass(slots=True)
class RankRecord:
    job: str
    rank: int  # in the whole job
    host: str = ""
    gpu: int | None = None  # NVML's index
    pci: str = ""
    uuid: str = ""
    stage: int | None = None
    nics: tuple[str, ...] = ()  # RDMA devices of its host that it opened channels on
    transport: Literal["rdma", "tcp", ""] = ""
    gpudirect: bool | None = None


@dataclass(slots=True)
class CommunicatorRecord:
    job: str
    id: str
    ranks: tuple[int, ...]
    description: str = ""


@dataclass(slots=True)
class ChannelRecord:
    """Traffic over the network from one rank to another."""

    job: str
    sender: int
    receiver: int
    channels: int = 1
    sender_nic: str = ""  # an RDMA device of the sender's host
    receiver_nic: str = ""


class Membership(NamedTuple):
    communicator: str  # "" where nothing joins it across processes
    rank: int  # within the communicator
    size: int


class Connection(NamedTuple):
    """One end of one channel. Its ranks are those of a communicator."""

    channel: str
    rank: int
    peer: int
    peer_gpu: str  # an NVML index or a bus id, as printed
    sending: bool
    device: int  # NCCL's number for the NIC
    proxied: bool  # PXN: the NIC is another GPU's
    membership: Membership | None = None  # None where the log does not show which


@dataclass(slots=True)
class ProcessRecord:
    """What one NCCL process said of itself; `merge_job_records` makes ranks and channels of it."""

    job: str
    host: str
    pid: int
    memberships: tuple[Membership, ...]  # oldest first
    rank: int | None = None  # in the whole job, once it is known
    label: int | None = None  # a launcher's or a file name's number, which may be a node's
    gpu: int | None = None
    pci: str = ""
    devices: dict[int, tuple[str, ...]] = field(default_factory=dict)
    connections: tuple[Connection, ...] = ()
    transport: Literal["rdma", "tcp", ""] = ""
    gpudirect: bool | None = None
    timings: tuple[tuple[int, float, float], ...] = ()  # one collective: number, time, duration


@dataclass(slots=True)
class CollectiveRecord:
    """How far one rank has come in one communicator."""

    job: str
    rank: int
    communicator: str
    enqueued: int
    completed: int | None = None
    waiting: tuple[Operation, ...] = ()  # enqueued and unfinished, oldest first
    time: float | None = None
    source: Literal["flight_recorder", "watchdog", "ras"] = "flight_recorder"


class Operation(NamedTuple):
    sequence: int
    name: str  # all_reduce, all_gather, send, recv, ...
    elements: int | None = None
    peer: int | None = None  # of a send or recv, as a rank of the whole job
    order: int = 0  # its place among all of this rank's operations


EventKind: TypeAlias = Literal[
    "xid",
    "sxid",
    "gpu_lost",
    "nvlink_down",
    "link_down",
    "kernel_signature",  # a line of a host's log that a fault declares
    # What a tool found on a host when it was run. None of these says since when.
    "gpu_needs_reset",
    "gpu_missing",
    "gpu_in_use",
    "ecc_errors",
    "remap_failed",
    "driver_unusable",
    "fabric_not_ready",
    "port_down",
    "host_setting",  # a value that all of a job's hosts should share
    "pod_failed",  # about the job that the pod belongs to
    "pod_evicted",
    "pod_out_of_memory",
    "node_not_ready",
    "bandwidth_test",  # one run of nccl-tests
    "rdma_test",  # one end of a run of ib_write_bw
    "diag_failed",  # one test of dcgmi diag
    "diag_passed",  # a whole run of it
    # A whole test found the part sound. Its fact `covers` lists, with commas, the faults
    # that it would have found. It clears only what was last seen before its time.
    "test_passed",
    # From here on, what a job says of itself.
    "checkpoint_start",
    "checkpoint_end",
    "checkpoint_load",
    "watchdog_timeout",
    "out_of_memory",
    "rank_error",  # any other error in a job's output, which may be only an echo
    "rank_exit",  # as a launcher reports it
    "job_warning",  # a line that jobs outlive, but that may explain one that did not
    "job_progress",  # a step that shows the errors before it to have done no harm
    "job_ended",  # from outside: the time limit, a cancellation or a preemption
    "rank_unresponsive",
    "rdma_error",
    "bad_numbers",  # NaN, Inf or a huge value, seen by the probe
    "replica_mismatch",
    "replay_mismatch",
    "replay_match",
]


@dataclass(slots=True)
class EventRecord:
    kind: EventKind
    part: PartRef
    time: float | None = None  # None where the log has no wall clock
    code: int | None = None
    step: int | None = None
    count: int = 1
    text: str = ""
    line: int = 0  # orders the untimed events of one file
    facts: Facts = field(default_factory=dict)  # fatal, uptime_s, peer, layer


@dataclass(slots=True)
class AlertRecord:
    fingerprint: str
    name: str
    labels: dict[str, str]
    part: PartRef | None
    start: float | None
    end: float | None = None
    firing: bool = True
    summary: str = ""


WHOLE_JOB = -1
STEP_MEASURES = (
    "step_time_s",
    "data_time_s",
    "compute_time_s",
    "comm_time_s",
    "loss",
    "val_loss",
    "grad_norm",
    "activation_max",
    "activation_mean",
    "loss_scale",
    "batch_size",
)


@dataclass(slots=True)
class StepTable:
    """Integer columns `step` and `rank`; float columns `time` and any of `STEP_MEASURES`.

    Rows keep the source's order, since step numbers repeat after a restart. `rank` is `WHOLE_JOB`
    where one line speaks for the job. `time` is when the step ended. NaN means "not given", so a
    value that was logged as NaN is stored as infinity.
    """

    job: str
    # Thousands of jobs each send a few rows an interval, and a frame would be most of their cost.
    content: pd.DataFrame | dict[str, NDArray[Any]]

    @property
    def rows(self) -> pd.DataFrame:
        if isinstance(self.content, dict):
            import pandas as pd

            self.content = pd.DataFrame(self.content)
        return self.content

    @rows.setter
    def rows(self, rows: pd.DataFrame) -> None:
        self.content = rows

    @property
    def columns(self) -> dict[str, NDArray[Any]]:
        if isinstance(self.content, dict):
            return self.content
        return {str(name): column.to_numpy() for name, column in self.content.items()}

    @property
    def newest(self) -> float:
        """Of its times. NaN if it has none."""
        import numpy as np

        return float(np.fmax.reduce(self.columns["time"], dtype=float, initial=np.nan))


class SeriesKey(NamedTuple):
    part: PartRef
    lane: str = ""  # tells apart the series that make up one signal of one part, such as priorities


@dataclass(slots=True)
class SeriesBatch:
    """Samples of one signal, in its unit. Counters are still cumulative. NaN is unknown."""

    signal: str
    keys: list[SeriesKey]
    times: NDArray[np.float64]  # ascending; a single NaN where the source has no clock
    values: NDArray[np.floating[Any]]  # one row a key, one column a time

    def keys_only(self) -> SeriesBatch:
        return SeriesBatch(self.signal, self.keys, self.times[:0].copy(), self.values[:, :0].copy())


@dataclass(slots=True, frozen=True)
class Problem:
    file: str
    cause: str
    line: int | None = None

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return f"{place}: {self.cause}" if place else self.cause


@dataclass(slots=True)
class Records:
    """Everything that one source, or many together, said."""

    hosts: list[HostRecord] = field(default_factory=list)
    gpus: list[GpuRecord] = field(default_factory=list)
    nics: list[NicRecord] = field(default_factory=list)
    switches: list[SwitchRecord] = field(default_factory=list)
    cables: list[CableRecord] = field(default_factory=list)
    tree: list[TreeSwitchRecord] = field(default_factory=list)
    jobs: list[JobRecord] = field(default_factory=list)
    ranks: list[RankRecord] = field(default_factory=list)
    communicators: list[CommunicatorRecord] = field(default_factory=list)
    channels: list[ChannelRecord] = field(default_factory=list)
    processes: list[ProcessRecord] = field(default_factory=list)
    collectives: list[CollectiveRecord] = field(default_factory=list)
    events: list[EventRecord] = field(default_factory=list)
    alerts: list[AlertRecord] = field(default_factory=list)
    steps: list[StepTable] = field(default_factory=list)
    series: list[SeriesBatch] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    @property
    def job_ids(self) -> set[str]:
        return {each.job for listed in (self.jobs, self.ranks, self.steps) for each in listed}

    def extend(self, other: Records) -> None:
        for each in fields(self):
            getattr(self, each.name).extend(getattr(other, each.name))
