"""Hardware as nodes and relationships."""

from collections.abc import Iterable, Iterator

from graphsvc.graph.join.cable_ends import NO_HOST
from graphsvc.graph.join.drawing import Edge, Node, known, own_facts
from graphsvc.graph.join.fabric import Fabric
from graphsvc.graph.join.hardware import COARSE_NIC, Gpu, Hardware, Host, Nic, Switch
from graphsvc.model import names

_INFERRED = {True: (("inferred", True),), False: (("inferred", False),)}


def draw_cables(fabric: Fabric) -> Iterator[Node]:
    for cable in fabric.cables.values():
        yield Node(
            cable.name,
            own_facts(cable.facts or {})
            | known(fabric=cable.fabric, gbps=cable.gbps)
            | {
                "caption": names.id_of(cable.name).replace("--", " – "),
                "tier": cable.tier,
                "coarse": cable.coarse,
                "missing_since": cable.missing_since,
                "until": None,
            },
        )
    hostless = names.nic(NO_HOST, "")
    for end in fabric.plugs:
        if end.startswith(hostless):
            address = names.local_of(end)
            yield Node(end, {"caption": f"NIC {address}"}, _plugs(fabric, end))


def _plugs(fabric: Fabric, end: str) -> tuple[Edge, ...]:
    return tuple(
        Edge("PLUGGED_INTO", cable.name, _port(end, cable.a, cable.b))
        for cable in fabric.plugs.get(end, ())
    )


def _port(end: str, a: tuple[str, int], b: tuple[str, int]) -> tuple[tuple[str, int], ...]:
    number = a[1] if a[0] == end else b[1]
    return () if number == 1 else (("port", number),)


def _inside(parent: str) -> Edge:
    return Edge("CONTAINS", parent, timed=False)


def _device(kind: str, identity: str, edges: list[Edge], serial: object = None) -> Iterator[Node]:
    if identity:
        name = f"device/{identity}"
        edges.append(Edge("INSTALLED_IN", name))
        yield Node(name, known(kind=kind, id=identity, serial=serial))


def draw_switches(fabric: Fabric, switches: Iterable[Switch]) -> Iterator[Node]:
    for switch in switches:
        name = names.switch(switch.name)
        edges: list[Edge] = []
        yield from _device("switch", switch.guid or str(switch.facts.get("serial", "")), edges)
        properties = known(caption=switch.name, guid=switch.guid, tier=switch.tier)
        yield Node(name, own_facts(switch.facts) | properties, tuple(edges))
        inside = _inside(name)
        for local in switch.ports:
            port = names.port(switch.name, local)
            yield Node(port, {"caption": f"{switch.name} {local}"}, (inside, *_plugs(fabric, port)))


def draw_hosts(hardware: Hardware, fabric: Fabric, hosts: Iterable[Host]) -> Iterator[Node]:
    for host in hosts:
        yield from _host(hardware, host)
        for nic in host.nics.values():
            if nic.device != COARSE_NIC or nic.name in fabric.plugs:
                yield from _nic(fabric, nic)
        for gpu in host.gpus.values():
            yield from _gpu(fabric, host, gpu)
        for name in host.others:
            edges = [_inside(names.host(host.host))]
            if name.startswith("nvswitch/"):
                yield from _domain(host, Gpu(host.host, 0), edges)
            yield Node(name, _on_host(host.host, names.local_of(name)), tuple(edges))


def _on_host(host: str, what: str) -> dict[str, str]:
    return {"caption": f"{host} {what}", "host": host}


def _host(hardware: Hardware, host: Host) -> Iterator[Node]:
    within: tuple[Edge, ...] = ()
    rack = hardware.rack_of(host)
    for kind, place in (("building", host.building), ("rack", rack)):
        if place:
            yield Node(f"{kind}/{place}", {"caption": place}, within)
            within = (Edge("CONTAINS", f"{kind}/{place}"),)
    mounts = tuple(Edge("MOUNTS", f"storage/{mount}", timed=False) for mount in host.storage)
    for mount in host.storage:
        yield Node(f"storage/{mount}", {"caption": mount})
    properties = known(
        caption=host.host,
        rack=host.rack,
        building=host.building,
        nvlink_domain=host.nvlink_domain,
        aliases=host.aliases or None,
    )
    properties["retired_at"] = None
    yield Node(names.host(host.host), own_facts(host.facts) | properties, within + mounts)


def _nic(fabric: Fabric, nic: Nic) -> Iterator[Node]:
    name, inside = nic.name, _inside(names.host(nic.host))
    edges = [inside, *_plugs(fabric, name)]
    if nic.dpu:
        dpu = f"dpu/{names.id_of(name)}"
        edges.append(_inside(dpu))
        yield Node(dpu, _on_host(nic.host, f"DPU {nic.device}"), (inside,))
    yield from _device("nic", nic.guid or nic.mac, edges)
    properties = known(guid=nic.guid, netdev=nic.netdev, mac=nic.mac)
    yield Node(
        name, own_facts(nic.facts) | properties | _on_host(nic.host, nic.device), tuple(edges)
    )


def _domain(host: Host, gpu: Gpu, edges: list[Edge]) -> Iterator[Node]:
    if domain := host.domain_of(gpu):
        edges.append(Edge("MEMBER_OF", domain))
        yield Node(domain, {"caption": f"NVLink {names.id_of(domain)}"})


def _gpu(fabric: Fabric, host: Host, gpu: Gpu) -> Iterator[Node]:
    edges = [_inside(names.host(host.host))]
    for device, inferred in fabric.nics_of(host, gpu).items():
        edges.append(Edge("USES_NIC", names.nic(host.host, device), _INFERRED[inferred]))
    yield from _domain(host, gpu, edges)
    # Two GPUs of one board share a serial, so only the UUID tells devices apart.
    serial = gpu.facts.get("serial") or None
    yield from _device("gpu", gpu.uuid, edges, serial)
    properties = known(index=gpu.index, pci=gpu.pci, clique=gpu.clique, nvlink=gpu.nvlink)
    properties |= _on_host(host.host, f"GPU {gpu.index}") | {
        "uuid": gpu.uuid or None,
        "serial": serial,
    }
    yield Node(gpu.name, own_facts(gpu.facts) | properties, tuple(edges))
