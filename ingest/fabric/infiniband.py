"""What the InfiniBand topology tools share: node descriptions, speeds, and cables seen twice."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from sys import intern
from typing import NamedTuple

from graphsvc.ingest.source import Parsed
from graphsvc.model import names
from graphsvc.model.errors import InputError
from graphsvc.model.records import (
    CableEnd,
    CableRecord,
    Facts,
    NicRecord,
    Problem,
    Records,
    SwitchRecord,
)

# As `ibstat` and the exporters count them, so that the sources of one link's speed agree.
LANE_GBPS = {
    "SDR": 2.5,
    "DDR": 5.0,
    "QDR": 10.0,
    "FDR10": 10.0,
    "FDR": 14.0,
    "EDR": 25.0,
    "HDR": 50.0,
    "NDR": 100.0,
    "XDR": 200.0,
}
_MANAGED_SWITCH = re.compile(r"MF\d+;([^:]+):[^/]*((?:/\w+)*)")
_HOST_AND_DEVICE = re.compile(r"([\w.-]+)(?: +(?:HCA-\d+|([a-z]\w*\d\w*)))?")
_NO_HOST = {"localhost", "ubuntu", "debian", "none", "unknown", ""}
_FACTORY_TEXT = re.compile(r"Mellanox Technologies|NVIDIA Corp|^\s*$", re.I)


class Port(NamedTuple):
    guid: str  # or `lid-N`, for a node that the file gives no GUID
    number: int


@dataclass(slots=True)
class Node:
    is_switch: bool
    description: str
    port_guids: set[str] = field(default_factory=set)

    @property
    def is_aggregation_node(self) -> bool:
        """The SHARP engine inside a switch, which appears as an adapter."""
        return not self.is_switch and "Aggregation Node" in self.description


def switch_name(description: str) -> str:
    """`MF0;leaf-03:MQM9700/U1` is `leaf-03`. "" if the description is still the factory's."""
    text = description.strip()
    if managed := _MANAGED_SWITCH.fullmatch(text):
        # The boards of a modular switch are switches of their own: /L01/U1, /S01/U1.
        text = managed[1] + managed[2].removesuffix("/U1")
    return "" if _FACTORY_TEXT.search(text) else re.sub(r"[\s/:]+", "-", text)


def host_and_device(description: str) -> tuple[str, str]:
    """Either is "" where the description does not tell. `HCA-2` is no device name."""
    found = _HOST_AND_DEVICE.fullmatch(description.strip())
    host = names.short_host(found[1]) if found else ""
    return (host, intern(found[2] or "")) if found and host not in _NO_HOST else ("", "")


class Fabric:
    """Collects nodes and links in any order, and names them once all are known."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._nodes: dict[str, Node] = {}
        self._links: dict[tuple[Port, Port], Facts] = {}
        self._problems: list[Problem] = []

    def add_node(self, guid: str, is_switch: bool, description: str, port_guid: str = "") -> None:
        if guid not in self._nodes:
            self._nodes[guid] = Node(is_switch, description.strip())
        if port_guid and port_guid != guid:
            self._nodes[guid].port_guids.add(port_guid)

    def add_link(self, one: Port, other: Port, facts: Facts) -> None:
        """`facts` has `width` in lanes and `rate`, such as NDR, where they are known."""
        ends = (one, other) if one < other else (other, one)
        known = self._links.setdefault(ends, facts)
        if known is not facts and known != facts:
            self._links[ends] = known | facts

    def add_problem(self, cause: str, line: int) -> None:
        self._problems.append(Problem(self._file, cause, line))

    def parsed(self, format_name: str) -> Parsed:
        if not self._nodes:
            raise InputError(f"looks like {format_name} output, but has no whole line", self._file)
        switches, adapters = self._switch_names(), self._adapter_names()
        records = Records(problems=self._problems)
        records.switches = [
            SwitchRecord(name, names.guid(guid), {"description": self._nodes[guid].description})
            for guid, name in switches.items()
        ]
        records.nics = [
            NicRecord(host, device, guids=(guid, *sorted(self._nodes[guid].port_guids)))
            for guid, (host, device) in adapters.items()
            if device and self._nodes[guid].port_guids
        ]

        def end(port: Port) -> CableEnd:
            guid = intern(port.guid) if port.guid.startswith("0x") else ""
            if port.guid in switches:
                return CableEnd("switch", switches[port.guid], intern(str(port.number)), guid)
            host, device = adapters[port.guid]
            text = self._nodes[port.guid].description
            return CableEnd("nic", host, device, guid, hca_port=port.number, description=text)

        engines = {guid for guid, node in self._nodes.items() if node.is_aggregation_node}
        records.cables = [
            CableRecord(end(one), end(other), "infiniband", _gbps(facts), facts)
            for (one, other), facts in self._links.items()
            if one.guid not in engines and other.guid not in engines
        ]
        counts = {
            "switches": len(switches),
            "links": len(records.cables),
            "hosts": len({host for host, _ in adapters.values() if host}),
            "nics": len(adapters),
            "aggregation_nodes": len(engines),
        }
        return Parsed(format_name, records, counts)

    def _switch_names(self) -> dict[str, str]:
        """A switch without a name of its own goes by its GUID."""
        wanted = {g: switch_name(n.description) for g, n in self._nodes.items() if n.is_switch}
        uses = Counter(wanted.values())
        return {guid: name if name and uses[name] == 1 else guid for guid, name in wanted.items()}

    def _adapter_names(self) -> dict[str, tuple[str, str]]:
        named = {
            guid: host_and_device(node.description)
            for guid, node in self._nodes.items()
            if not node.is_switch and not node.is_aggregation_node
        }
        # Two adapters that claim one place came from one disk image, and neither can be believed.
        claims = Counter(
            (named[port.guid], port.number)
            for port in {port for link in self._links for port in link if port.guid in named}
            if named[port.guid][1]
        )
        cloned = {place for (place, _), count in claims.items() if count > 1}
        return {guid: ("", "") if place in cloned else place for guid, place in named.items()}


@lru_cache(maxsize=64)
def speed_facts(width: str | None, rate: str | None) -> Facts:
    """Cables of one speed share the result, so never change it."""
    return {"width": int(width), "rate": rate} if width and rate and rate in LANE_GBPS else {}


def _gbps(facts: Facts) -> float | None:
    return float(facts["width"]) * LANE_GBPS[str(facts["rate"])] if "rate" in facts else None
