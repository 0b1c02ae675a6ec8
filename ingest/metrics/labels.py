"""Which part a set of Prometheus labels is about. An empty value means an absent label."""

import re
from collections.abc import Mapping
from functools import lru_cache
from sys import intern
from typing import TypeAlias

from graphsvc.ingest.fabric.infiniband import host_and_device, switch_name
from graphsvc.model import names
from graphsvc.model.records import PartRef

Labels: TypeAlias = Mapping[str, str]
Names: TypeAlias = tuple[str, ...]

_HOST = ("Hostname", "hostname", "host", "kubernetes_node", "nodename", "node_name", "node")
_SWITCH = ("switch", "sysName", "source", "net_host_name", "host_name", "hostname", "host")
_INSTANCE = ("exported_instance", "instance")
_GPU_INDEX = ("gpu", "gpu_id", "gpu_index", "minor_number")
_GPU_UUID = ("UUID", "gpu_uuid", "uuid")
_PCI = ("pci_bus_id", "pcie_bus_id")
_GUID = ("guid", "local_guid")
_PORT = ("interface", "interface_name", "ifName", "ifDescr", "local_port", "port")
JOB_LABELS = ("job_id", "slurm_job_id", "hpc_job", "jobid")

# Where Prometheus adds the exporter's own pod, it renames the label of the pod that has the GPU.
POD_LABELS = (
    ("exported_pod", "exported_namespace"),
    ("pod_name", "pod_namespace"),
    ("pod", "namespace"),
)
_EXPORTER = re.compile("dcgm|exporter|graphsvc-agent")

HOST_LABELS = _HOST + _INSTANCE
TENANT_LABELS = (*JOB_LABELS, *(label for pair in POD_LABELS for label in pair))
FABRIC_LABELS = (*_SWITCH, *_GUID, "hca", "local_name")

_NOBODY = frozenset(("", "localhost", "127.0.0.1", "0.0.0.0", "::1"))
_DISK = re.compile(r"nvme\d.*|(?:sd|vd|xvd|hd)[a-z]+\d*|md\d+|mmcblk\d.*")
_NIC = re.compile(r"mlx|ib|roce|rdma|bnxt|irdma|ionic|hfi|eth|en[opsxP]|bond|rail")

_guid = lru_cache(maxsize=1 << 16)(names.guid)
_switch_name = lru_cache(maxsize=1 << 14)(switch_name)
_pci = lru_cache(maxsize=1 << 10)(names.pci)


def first(labels: Labels, candidates: Names) -> str:
    for name in candidates:
        if value := labels.get(name):
            return value
    return ""


def part_from_labels(labels: Labels) -> PartRef | None:
    """The smallest part that the labels name, where no metric's name says what kind it is."""
    kind = _kind(labels)
    if kind and (part := part_of_kind(kind, labels)):
        return part
    if job := first(labels, JOB_LABELS):
        return PartRef("job", job)
    if first(labels, _GUID) or labels.get("switch"):
        return PartRef("switch", _switch(labels, (), ""), uid=_guid(first(labels, _GUID)))
    rack = labels.get("rack", "").strip()
    return part_of_kind("host", labels) or (PartRef("rack", rack) if rack else None)


def part_of_kind(
    kind: str, labels: Labels, owner: Names = (), local: Names = (), default: str = ""
) -> PartRef | None:
    """`owner` and `local` are labels to try first; `default` is the owner of the file."""
    if kind == "port":
        switch, port = _switch(labels, owner, default), first(labels, local + _PORT)
        guid = _guid(first(labels, _GUID))
        return PartRef(kind, switch, intern(port), guid) if port and (switch or guid) else None
    if kind == "nic" and (guid := _guid(first(labels, _GUID))):
        host, device = host_and_device(first(labels, ("hca", "local_name")))
        return PartRef(kind, host, device, guid)
    host = _owner(labels, owner, _HOST, default)
    if kind == "gpu":
        return _gpu(labels, host, first(labels, local + _GPU_INDEX))
    if kind == "host":
        return PartRef(kind, host) if host else None
    device = first(labels, (*local, "device", "netdev"))
    return PartRef(kind, host, intern(device)) if host and device else None


def host_of(labels: Labels) -> str:
    return _owner(labels, (), _HOST, "")


def job_of(labels: Labels) -> str:
    """The Slurm job that holds a GPU. AMD's exporter gives an idle one the job 0."""
    job = first(labels, JOB_LABELS)
    return "" if job == "0" else job


def pod_of(labels: Labels) -> tuple[str, str] | None:
    """The namespace and name of the pod that holds a GPU. The exporter's own holds none."""
    for pod, namespace in POD_LABELS:
        if (name := labels.get(pod)) and not (pod == "pod" and _EXPORTER.search(name)):
            return first(labels, (namespace, "namespace")) or "default", name
    return None


def address_of(labels: Labels) -> str:
    """The scraped address, where it is not a name."""
    instance = _short(first(labels, _INSTANCE))
    return instance if names.stands_in(instance) else ""


def _kind(labels: Labels) -> str:
    if first(labels, _GPU_INDEX) or first(labels, _GPU_UUID).startswith("GPU-"):
        return "gpu"
    if first(labels, _GUID):
        return "nic" if labels.get("hca") or labels.get("component") == "ca" else "port"
    if device := first(labels, ("device", "netdev")):
        if _DISK.fullmatch(device.removeprefix("/dev/")):
            return "disk" if "/" not in device else ""
        if _NIC.match(device) or labels.get("port"):
            return "nic"
    # A bare `port` may as well be a TCP port.
    return "port" if first(labels, _PORT if labels.get("switch") else _PORT[:-1]) else ""


def _gpu(labels: Labels, host: str, index: str) -> PartRef | None:
    uuid, pci = first(labels, _GPU_UUID), _pci(first(labels, _PCI))
    if not (index.isdecimal() and len(index) < 5):
        uuid, index = uuid or (index if index.startswith("GPU-") else ""), ""
    return PartRef("gpu", host, index, uuid, pci) if uuid or (host and (index or pci)) else None


def _switch(labels: Labels, preferred: Names, default: str) -> str:
    if first(labels, _GUID):
        # The instance is the host that queries the whole fabric.
        return _switch_name(first(labels, (*preferred, "switch", "local_name")))
    return _owner(labels, preferred, _SWITCH, default)


def _owner(labels: Labels, preferred: Names, usual: Names, default: str) -> str:
    if chosen := _short(first(labels, preferred)):
        return chosen
    stand_in = ""
    for label in usual + _INSTANCE:
        if (value := labels.get(label)) and (name := _short(value)):
            if not names.stands_in(name):
                return name
            stand_in = stand_in or name
    return default or stand_in


@lru_cache(maxsize=1 << 16)
def _short(text: str) -> str:
    """A host's name, from a URL or a Lustre address (`10.0.0.1@o2ib`) too."""
    name = names.short_host(re.split("[/@]", text.rpartition("://")[2])[0])
    return "" if name in _NOBODY else name
