"""Reads this host's GPUs through NVML. A field that cannot be read is left out, never zero."""

import ctypes
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import pynvml as nvml

from graphsvc.agent.background import in_background
from graphsvc.agent.errors import StartError
from graphsvc.agent.events import Events
from graphsvc.agent.exposition import Sample
from graphsvc.agent.gpu_fields import COUNTERS, GAUGES, LINK_COUNTERS, Handle

_START_SECONDS = 120
_LOST = (nvml.NVML_ERROR_GPU_IS_LOST, nvml.NVML_ERROR_RESET_REQUIRED)


def find_gpus(events: Events, stopping: threading.Event) -> list["Gpu"]:
    def count() -> int:
        nvml.nvmlInit()
        return int(nvml.nvmlDeviceGetCount())

    try:
        return [
            Gpu(index, events, stopping)
            for index in range(in_background(count).result(_START_SECONDS))
        ]
    except (nvml.NVMLError, TimeoutError) as error:
        raise StartError(
            f"the NVIDIA driver cannot be used ({str(error) or 'it does not answer'}); "
            "install or load it, or pass --no-gpus to report only the NICs"
        ) from error


def _optional(call: Callable[..., Any], *arguments: Any) -> Any:
    """None if this GPU or driver has no such value."""
    try:
        return call(*arguments)
    except nvml.NVMLError as error:
        if error.value in _LOST:
            raise
        return None


def _clique(handle: Handle) -> str:
    fabric = nvml.c_nvmlGpuFabricInfoV_t()
    nvml.nvmlDeviceGetGpuFabricInfoV(handle, ctypes.byref(fabric))
    cluster = uuid.UUID(bytes=bytes(fabric.clusterUuid))
    # A host that is a domain of its own reports all zeros.
    joined = cluster.int and fabric.state == nvml.NVML_GPU_FABRIC_STATE_COMPLETED
    return f"{cluster}.{fabric.cliqueId}" if joined else ""


class Gpu:
    def __init__(self, index: int, events: Events, stopping: threading.Event) -> None:
        self.name = f"GPU {index}"
        self._index = index
        self._events = events
        self._stopping = stopping
        # A lost GPU no longer says who it is, so this is remembered.
        self._labels = {"gpu": str(index), "UUID": "", "pci_bus_id": "", "modelName": ""}
        self._lost = False
        self._watched = False
        self._last_xid: int | None = None
        self._has_nvlink = False
        self._link_counts: defaultdict[str, dict[int, float]] = defaultdict(dict)

    def unanswered(self) -> list[Sample]:
        return [Sample("graphsvc_gpu_up", self._labels, 0), *self._xid_sample()]

    def read(self) -> list[Sample]:
        try:
            samples = list(self._samples(nvml.nvmlDeviceGetHandleByIndex(self._index)))
        except nvml.NVMLError as error:
            if error.value in _LOST and not self._lost:
                self._lost = True
                self._events.add(self._index, self._labels["UUID"], None, str(error))
            raise
        self._lost = False
        return samples

    def _samples(self, handle: Handle) -> Iterator[Sample]:
        self._labels = labels = {
            "gpu": str(self._index),
            "UUID": nvml.nvmlDeviceGetUUID(handle),
            "pci_bus_id": getattr(_optional(nvml.nvmlDeviceGetPciInfo, handle), "busId", ""),
            "modelName": _optional(nvml.nvmlDeviceGetName, handle) or "",
        }
        self._watch_xids(handle)
        facts = {
            "serial": _optional(nvml.nvmlDeviceGetSerial, handle) or "",
            "driver": _optional(nvml.nvmlSystemGetDriverVersion) or "",
            "vbios": _optional(nvml.nvmlDeviceGetVbiosVersion, handle) or "",
            "clique": _optional(_clique, handle) or "",
        }
        yield Sample("graphsvc_gpu_up", labels, 1)
        yield Sample("graphsvc_gpu_info", {**labels, **facts}, 1)
        for name, reading in (GAUGES | COUNTERS).items():
            if (value := _optional(reading, handle)) is not None:
                yield Sample(name, labels, value, counter=name in COUNTERS)
        yield from self._nvlink_samples(handle)
        yield from self._xid_sample()

    def _nvlink_samples(self, handle: Handle) -> Iterator[Sample]:
        states = {
            link: state
            for link in range(nvml.NVML_NVLINK_MAX_LINKS)
            if (state := _optional(nvml.nvmlDeviceGetNvLinkState, handle, link)) is not None
        }
        # A PCIe card without a bridge lists links that have never been up.
        self._has_nvlink |= any(states.values())
        if not (self._has_nvlink and states):
            return
        down = sum(state == nvml.NVML_FEATURE_DISABLED for state in states.values())
        yield Sample("graphsvc_gpu_nvlinks_down", self._labels, down)
        for name, reading in LINK_COUNTERS.items():
            counts = {link: _optional(reading, handle, link) for link in states}
            if answered := {link: count for link, count in counts.items() if count is not None}:
                # A silent link keeps its last count, or its return would look like new errors.
                self._link_counts[name].update(answered)
                total = sum(self._link_counts[name].values())
                yield Sample(name, self._labels, total, counter=True)

    def _xid_sample(self) -> Iterator[Sample]:
        if self._last_xid is not None:
            yield Sample("DCGM_FI_DEV_XID_ERRORS", self._labels, self._last_xid)

    def _watch_xids(self, handle: Handle) -> None:
        """Each GPU has an event set of its own, so that a lost one silences no other."""
        if self._watched:
            return
        event_set = _optional(nvml.nvmlEventSetCreate)
        if event_set is None:
            return
        try:
            nvml.nvmlDeviceRegisterEvents(handle, nvml.nvmlEventTypeXidCriticalError, event_set)
        except nvml.NVMLError as error:
            nvml.nvmlEventSetFree(event_set)
            self._watched = error.value == nvml.NVML_ERROR_NOT_SUPPORTED
            return
        self._watched = True
        self._last_xid = 0
        in_background(lambda: self._collect_xids(event_set))

    def _collect_xids(self, event_set: Handle) -> None:
        while not self._stopping.is_set():
            try:
                self._last_xid = xid = int(nvml.nvmlEventSetWait_v2(event_set, 1000).eventData)
            except nvml.NVMLError as error:
                if error.value != nvml.NVML_ERROR_TIMEOUT:
                    time.sleep(1)
            else:
                self._events.add(self._index, self._labels["UUID"], xid, f"Xid {xid}")
