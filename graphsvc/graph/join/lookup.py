"""From a part as one source calls it to our name for it."""

from graphsvc.graph.join.hardware import NAMELESS, Gpu, Hardware, Host, Switch
from graphsvc.model import names
from graphsvc.model.records import PartRef

KINDS = frozenset({"host", "gpu", "nic", "dpu", "disk", "nvswitch", "switch", "port"})


def find(hardware: Hardware, ref: PartRef) -> str | None:
    if ref.kind == "gpu":
        gpu = find_gpu(hardware, ref)
        return gpu.name if gpu else None
    if ref.kind in ("nic", "port", "dpu"):
        return _find_end(hardware, ref)
    host = hardware.find_host(ref.owner)
    if ref.kind == "host" and host:
        return names.host(host.host)
    if ref.kind in ("host", "switch"):
        switch = _find_switch(hardware, ref)
        return names.switch(switch.name) if switch else None
    if host and _other_name(host, ref) in host.others:
        return _other_name(host, ref)
    return None


def find_gpu(hardware: Hardware, ref: PartRef) -> Gpu | None:
    """A container renumbers its GPUs, so the index is trusted last."""
    host = hardware.find_host(ref.owner)
    same = hardware.find_gpu(ref.uid)
    if same and (not host or not host.gpus or same.host == host.host or host.host in NAMELESS):
        return same
    if host is None:
        return None
    if gpu := host.gpu_at(ref.pci):
        return None if _is_namesake(gpu, ref) else gpu
    gpu = host.gpus.get(int(ref.local)) if ref.local.isdecimal() else None
    if gpu is None or (ref.pci and gpu.pci) or _is_namesake(gpu, ref):
        return None
    return gpu


def _is_namesake(gpu: Gpu, ref: PartRef) -> bool:
    """Many hosts may call themselves `localhost`."""
    return gpu.host in NAMELESS and bool(gpu.uuid and ref.uid) and gpu.uuid != ref.uid


def _find_switch(hardware: Hardware, ref: PartRef) -> Switch | None:
    return hardware.switch_by_guid.get(ref.uid) or hardware.find_switch(ref.owner)


def _find_end(hardware: Hardware, ref: PartRef) -> str | None:
    """An exporter may not know whether it runs on a switch or on a host."""
    nic = hardware.find_nic(ref.uid) if ref.uid else None
    if nic is None and (host := hardware.find_host(ref.owner)):
        nic = host.nic(ref.local)
    if nic:
        return f"dpu/{names.id_of(nic.name)}" if ref.kind == "dpu" and nic.dpu else nic.name
    switch = _find_switch(hardware, ref)
    return names.port(switch.name, ref.local) if switch and ref.local in switch.ports else None


def _other_name(host: Host, ref: PartRef) -> str:
    return f"{ref.kind}/{host.host}/{ref.pci or ref.local or ref.uid or 0}"


def learn(hardware: Hardware, ref: PartRef) -> None:
    """Adds the part, if the reference says enough to name it."""
    if ref.kind == "gpu":
        _learn_gpu(hardware, ref)
    elif find(hardware, ref):
        return
    elif switch := _find_switch(hardware, ref):
        if ref.kind in ("port", "nic") and ref.local:
            hardware.port(switch, ref.local)
    elif ref.kind in ("port", "switch"):
        _learn_switch(hardware, ref)
    elif ref.owner:
        _learn_on_host(hardware, hardware.host(ref.owner), ref)


def _learn_gpu(hardware: Hardware, ref: PartRef) -> None:
    gpu = find_gpu(hardware, ref)
    if gpu is None and ref.owner:
        host = hardware.host(ref.owner)
        if ref.local.isdecimal() and int(ref.local) not in host.gpus:
            gpu = hardware.gpu(host, int(ref.local))
    if gpu:
        hardware.identify_gpu(gpu, ref.uid)
        hardware.note(gpu, pci=gpu.pci or ref.pci)


def _learn_switch(hardware: Hardware, ref: PartRef) -> None:
    if not (ref.owner or ref.uid) or hardware.find_host(ref.owner):
        return
    switch = hardware.switch(ref.owner.replace("/", "-") or ref.uid)
    if ref.uid:
        switch.guid = ref.uid
        hardware.switch_by_guid[ref.uid] = switch
    if ref.local:
        hardware.port(switch, ref.local)


def _learn_on_host(hardware: Hardware, host: Host, ref: PartRef) -> None:
    if ref.kind in ("nic", "dpu") and ref.local:
        hardware.note(hardware.nic(host, ref.local), dpu=ref.kind == "dpu" or None)
    elif ref.kind in ("disk", "nvswitch"):
        hardware.note(host, others=(*host.others, _other_name(host, ref)))


def learn_storage(hardware: Hardware, ref: PartRef, mount: str) -> None:
    host = hardware.find_host(ref.owner)
    if host and mount and mount not in host.storage:
        hardware.note(host, storage=(*host.storage, mount))
