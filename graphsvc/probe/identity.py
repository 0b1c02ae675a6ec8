"""Which job, rank, host and GPU this process is."""

import os
import socket
import sys
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

from graphsvc.probe.sink import log
from graphsvc.probe.tensors import distributed


def job_name() -> str:
    for variable in ("GRAPHSVC_JOB", "SLURM_JOB_ID", "TORCHELASTIC_RUN_ID"):
        if os.environ.get(variable, "none") not in ("", "none"):
            return os.environ[variable]
    if "KUBERNETES_SERVICE_HOST" in os.environ:
        log.warning("set GRAPHSVC_JOB to namespace/name, or these steps will not join their job")
    return Path(sys.argv[0]).stem.lstrip("-") or "training"


def own_rank() -> int:
    return int(dist.get_rank() if distributed() else os.environ.get("RANK", "0"))


def place(device: torch.device, stage: int | None) -> dict[str, Any]:
    found: dict[str, Any] = {"host": os.environ.get("NODE_NAME") or socket.gethostname()}
    if stage is not None:
        found["stage"] = stage
    if device.type == "cuda":
        uuid = str(torch.cuda.get_device_properties(device).uuid)
        found["gpu_uuid"] = "GPU-" + uuid.removeprefix("GPU-")
        if (index := host_index(device.index or 0)) is not None:
            found["gpu"] = index
    return found


def host_index(visible_index: int) -> int | None:
    """The GPU's number on its host, or None where a container or cgroup may have renumbered it."""
    if "KUBERNETES_SERVICE_HOST" in os.environ:
        return None
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    granted = os.environ.get("SLURM_STEP_GPUS") or os.environ.get("SLURM_JOB_GPUS")
    if visible is None:
        return None if granted else visible_index
    index = visible.split(",")[visible_index].strip()
    # Renumbering starts from 0, so it changes nothing if the granted GPUs do too.
    numbers = granted.split(",") if granted else []
    from_zero = numbers == [str(number) for number in range(len(numbers))]
    return int(index) if index.isdigit() and from_zero else None


def led_groups() -> dict[str, list[int]]:
    """The process groups whose lowest rank this is, so that each is reported once."""
    if not distributed():
        return {}
    # PyTorch has no public list of its groups.
    known = getattr(getattr(dist.distributed_c10d, "_world", None), "pg_map", [dist.group.WORLD])
    groups = {group.group_name: dist.get_process_group_ranks(group) for group in known}
    return {name: ranks for name, ranks in groups.items() if min(ranks) == dist.get_rank()}
