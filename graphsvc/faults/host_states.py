"""The faults that a host's tools show: `nvidia-smi`, `ibv_devinfo`, `kubectl` and the like."""

from dataclasses import dataclass

from graphsvc.faults.spec import Wording
from graphsvc.model.records import EventKind


@dataclass(frozen=True, slots=True)
class State:
    meaning: Wording
    fault: str
    # The chance that it stopped a job on its host whose own errors do not point to it.
    certainty: float = 0.0


STATES: dict[EventKind, State] = {
    "gpu_needs_reset": State(("the driver asks for a reset", "驱动要求重置"), "gpu_failure", 0.75),
    "gpu_missing": State(("the driver finds no GPU", "驱动找不到 GPU"), "gpu_missing", 0.6),
    "ecc_errors": State(
        ("uncorrectable ECC errors since its last reset", "自上次重置以来有不可纠正的 ECC 错误"),
        "gpu_memory",
        0.6,
    ),
    "remap_failed": State(("row remapping has failed", "行重映射失败"), "gpu_memory", 0.6),
    "driver_unusable": State(
        (
            "the NVIDIA driver is not loaded, or its version is not that of its libraries",
            "NVIDIA 驱动未加载，或其版本与库不一致",
        ),
        "driver_mismatch",
        0.8,
    ),
    "fabric_not_ready": State(
        (
            "Fabric Manager has not set up the NVLink fabric",
            "Fabric Manager 尚未配置好 NVLink 互联",
        ),
        "fabric_manager",
    ),
    "port_down": State(("its port is down", "其端口处于断开状态"), "port_down"),
    "pod_evicted": State(("a pod was evicted", "一个 Pod 被驱逐"), "evicted", 0.9),
    "pod_out_of_memory": State(
        (
            "a pod was killed for its use of memory (OOMKilled)",
            "一个 Pod 因内存超限被终止（OOMKilled）",
        ),
        "host_memory",
        0.85,
    ),
    "node_not_ready": State(("the node stopped answering", "节点已无响应"), "node_failure", 0.85),
}

# Of a value that all hosts should share, the fault of a host that has a lower one.
SETTINGS = {
    "gpus": State(("the number of GPUs", "GPU 数量"), "gpu_missing"),
    "mtu": State(("the MTU", "MTU"), "wrong_mtu"),
    "driver": State(("the driver's version", "驱动版本"), "driver_mismatch"),
}
