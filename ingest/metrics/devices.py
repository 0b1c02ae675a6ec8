"""The GPUs, NICs and cables that labels describe."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, NamedTuple

from graphsvc.ingest.fabric.infiniband import host_and_device, switch_name
from graphsvc.ingest.metrics.labels import Labels, address_of, first
from graphsvc.model import names
from graphsvc.model.records import (
    CableEnd,
    CableRecord,
    GpuRecord,
    HostRecord,
    NicRecord,
    PartRef,
    Records,
)

_DETAILS: dict[str, dict[str, tuple[str, ...]]] = {
    "gpu": {
        "model": ("modelName", "model_name", "card_series", "card_model"),
        "driver": ("driver", "DCGM_FI_DRIVER_VERSION", "driver_version"),
        "firmware": ("vbios", "DCGM_FI_DEV_VBIOS_VERSION", "vbios_version"),
        "serial": ("serial", "DCGM_FI_DEV_SERIAL", "serial_number"),
        "clique": ("clique",),
        "cluster_uuid": ("DCGM_FI_DEV_FABRIC_CLUSTER_UUID",),
        "clique_id": ("DCGM_FI_DEV_FABRIC_CLIQUE_ID",),
    },
    "nic": {
        "model": ("hca_type",),
        "firmware": ("firmware_version",),
        "netdev": ("netdev",),
        "node_guid": ("node_guid",),
        "port_guid": ("port_guid",),
    },
}
_FAR_KINDS: dict[str, Literal["switch", "nic"]] = {"SW": "switch", "CA": "nic"}


class Device(NamedTuple):
    """What one series says about its part."""

    part: PartRef
    details: tuple[tuple[str, str], ...]
    address: str = ""
    cable: tuple[CableEnd, CableEnd] | None = None


def device_of(part: PartRef, labels: Labels, is_netdev: bool) -> Device | None:
    cable = _cable(part, labels) if part.uid else None
    if part.kind not in _DETAILS:
        return cable and Device(part, (), "", cable)
    details = [
        (detail, value)
        for detail, candidates in _DETAILS[part.kind].items()
        if (value := first(labels, candidates)) and not value.startswith("<<<")
    ]
    if is_netdev:
        details.append(("netdev", part.local))
    address = address_of(labels) if part.kind == "gpu" else ""
    return Device(part, _interned(tuple(details)), address, cable)


@lru_cache(maxsize=1024)
def _interned(details: tuple[tuple[str, str], ...]) -> tuple[tuple[str, str], ...]:
    return details


def records_of(devices: Iterable[Device]) -> Records:
    details: dict[PartRef, dict[str, str]] = {}
    addresses: dict[tuple[str, str], None] = {}
    cables = []
    for part, said, address, cable in devices:
        if part.kind in _DETAILS:
            details.setdefault(part, {}).update(said)
        if address and part.owner not in ("", address):
            addresses[part.owner, address] = None
        if cable:
            cables.append(cable)
    return Records(
        hosts=_hosts(addresses),
        gpus=[_gpu(part, said) for part, said in _each_gpu_once(details)],
        nics=_nics(details),
        cables=_each_cable_once(cables),
    )


def _hosts(addresses: Iterable[tuple[str, str]]) -> list[HostRecord]:
    """An address that speaks for several hosts is a gateway, and no alias."""
    hosts_at = Counter(address for _, address in addresses)
    return [HostRecord(host, aliases=(at,)) for host, at in addresses if hosts_at[at] == 1]


def _each_gpu_once(
    details: dict[PartRef, dict[str, str]],
) -> Iterable[tuple[PartRef, dict[str, str]]]:
    merged: dict[tuple[str, ...], tuple[PartRef, dict[str, str]]] = {}
    for part, said in details.items():
        if part.kind == "gpu":
            place = (part.owner, part.local, part.uid or part.pci)
            known, facts = merged.get(place, (part, {}))
            merged[place] = (known if known.pci else part, facts | said)
    return merged.values()


def _gpu(part: PartRef, said: dict[str, str]) -> GpuRecord:
    cluster, number = said.pop("cluster_uuid", ""), said.pop("clique_id", "")
    # A cluster of all zeros is a host that belongs to none.
    is_on_fabric = number.isdecimal() and re.fullmatch("[0-9a-f-]*[1-9a-f][0-9a-f-]*", cluster)
    clique = said.pop("clique", f"{cluster}.{number}" if is_on_fabric else "")
    index = int(part.local) if part.local else None
    return GpuRecord(part.owner, index, part.uid, part.pci, clique, facts=dict(said))


def _nics(details: dict[PartRef, dict[str, str]]) -> list[NicRecord]:
    nics = [_nic(part, said) for part, said in details.items() if part.kind == "nic"]
    named = {(nic.host, nic.netdev) for nic in nics if nic.device}
    return [nic for nic in nics if nic.guids or nic.device or (nic.host, nic.netdev) not in named]


def _nic(part: PartRef, said: dict[str, str]) -> NicRecord:
    netdev = said.pop("netdev", "")
    spelled = [names.guid(said.pop(name)) for name in ("node_guid", "port_guid") if name in said]
    known = tuple(each for each in dict.fromkeys((part.uid, *spelled)) if each and int(each, 16))
    device = "" if part.local == netdev and not known else part.local
    return NicRecord(part.owner, device, netdev, known, facts=dict(said))


def _cable(part: PartRef, labels: Labels) -> tuple[CableEnd, CableEnd] | None:
    far_guid = first(labels, ("uplink_guid", "remote_guid"))
    if not far_guid or not (far_guid := names.guid(far_guid)) or not int(far_guid, 16):
        return None
    near_port = first(labels, ("port", "local_port"))
    far_port = first(labels, ("uplink_port", "remote_port"))
    far_name = first(labels, ("uplink", "remote_name"))
    if "Aggregation Node" in far_name or not all(map(_is_port_number, (near_port, far_port))):
        return None
    # guilbaults' exporter does not say what is at the far end; an HCA has two ports at most.
    guessed = "SW" if part.kind == "nic" or int(far_port) > 2 else ""
    far_kind = _FAR_KINDS.get(labels.get("uplink_type") or guessed)
    near_name = first(labels, ("hca" if part.kind == "nic" else "switch", "local_name"))
    return (
        _end("nic" if part.kind == "nic" else "switch", part.uid, near_port, near_name),
        _end(far_kind or "unknown", far_guid, far_port, far_name),
    )


def _is_port_number(text: str) -> bool:
    return text.isdecimal() and len(text) < 5


def _end(kind: Literal["switch", "nic", "unknown"], guid: str, port: str, name: str) -> CableEnd:
    if kind == "switch":
        return CableEnd(kind, switch_name(name), port, guid, description=name)
    return CableEnd(kind, *host_and_device(name), guid, hca_port=int(port), description=name)


def _each_cable_once(cables: list[tuple[CableEnd, CableEnd]]) -> list[CableRecord]:
    switches = {end.guid for ends in cables for end in ends if end.kind == "switch"}
    found: dict[frozenset[tuple[str, str]], CableRecord] = {}
    for near, far in cables:
        if far.kind == "unknown":
            is_switch = far.guid in switches or far.description.startswith("MF0;")
            far = _end(
                "switch" if is_switch else "nic", far.guid, str(far.hca_port), far.description
            )
        ends = frozenset(
            (end.guid, end.local if end.kind == "switch" else str(end.hca_port))
            for end in (near, far)
        )
        found.setdefault(ends, CableRecord(near, far, "infiniband"))
    return list(found.values())
