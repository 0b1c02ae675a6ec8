"""LLDP neighbours, from `lldpctl -f json` or `json0` and SONiC's `show lldp table`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from graphsvc.ingest.source import Document, Origin, Parsed, Source
from graphsvc.model import names
from graphsvc.model.errors import InputError
from graphsvc.model.records import CableEnd, CableRecord, Problem, Records, SwitchRecord

Kind = Literal["switch", "nic", "unknown"]

_JSON = re.compile(r'"lldp"\s*:\s*[\[{]')
_TABLE = re.compile(r"^[ \t]*LocalPort +RemoteDevice +RemotePortID .*\n([ \t]*-[- ]+)$", re.M)
_MAC = re.compile(r"(?:[0-9a-f]{2}:){5}[0-9a-f]{2}", re.I)
_SWITCH_PORT = re.compile(r"swp\d|Ethernet\d|\S*\d/\d", re.I)
_HOST_PORT = re.compile(r"en[opsxP]\d|rdma\d|bond\d|ib[ps]?\d")
_MANAGEMENT_PORT = re.compile(r"eth0|mgmt ?\d*|management[\d/]*|[ef]x?[mp]0", re.I)


@dataclass(slots=True)
class _Neighbour:
    local_port: str
    system: str
    port: str
    port_mac: str = ""
    capabilities: frozenset[str] = frozenset()  # by initial: Bridge, Router, Station
    addresses: tuple[str, ...] = ()

    @property
    def kind(self) -> Kind:
        # A Linux host that runs containers calls itself a bridge and a router too.
        if self.port_mac or _HOST_PORT.match(self.port):
            return "switch" if _SWITCH_PORT.match(self.port) else self._host_or_unknown
        if self.capabilities & {"B", "R"}:
            return "unknown" if re.match(r"eth\d", self.port) else "switch"
        if "S" in self.capabilities:
            return "nic"
        return "switch" if _SWITCH_PORT.match(self.port) else "unknown"

    @property
    def _host_or_unknown(self) -> Kind:
        is_host = "S" in self.capabilities or _HOST_PORT.match(self.port)
        return "nic" if is_host else "unknown"


def _parse_json(document: Document) -> Parsed:
    data = _first(document.json())
    if "lldp" not in data:
        raise InputError("has no 'lldp' at its top level", document.origin.file)
    neighbours = [
        _neighbour(port, interface)
        for group in _objects(data["lldp"])
        for port, interface in _named(group.get("interface"), "chassis", "port", "via")
    ]
    local = _first(_first(data.get("lldp_loc_chassis", data)).get("local-chassis"))
    own_name = next((name for name, _ in _named(local.get("chassis"), "id")), "")
    return _parsed(JSON_SOURCE.format, neighbours, document.origin, own_name)


def _neighbour(local_port: str, interface: dict[str, Any]) -> _Neighbour:
    system, chassis = next(_named(interface.get("chassis"), "id"), ("", {}))
    port = _first(interface.get("port"))
    port_id, description = _text(port.get("id")), _text(port.get("descr"))
    mac = port_id.lower() if _MAC.fullmatch(port_id) else ""
    is_opaque = mac or (_first(port.get("id")).get("type") == "local" and port_id.isdigit())
    return _Neighbour(
        local_port,
        names.short_host(system) or _text(chassis.get("id")).lower().replace(":", ""),
        description if is_opaque and description and " " not in description else port_id,
        mac,
        frozenset(
            _text(each.get("type"))[:1]
            for each in _objects(chassis.get("capability"))
            if each.get("enabled") in (True, "on")
        ),
        tuple(_text(each) for each in _listed(chassis.get("mgmt-ip"))),
    )


def _named(value: Any, *own_keys: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """`json` keys an object by its name, if it has one; `json0` keeps the name inside it."""
    for each in _objects(value):
        if any(key in each for key in own_keys):
            yield _text(each.get("name")), each
        else:
            yield from ((name, inner) for name, held in each.items() for inner in _objects(held))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _objects(value: Any) -> list[dict[str, Any]]:
    return [each for each in _listed(value) if isinstance(each, dict)]


def _first(value: Any) -> dict[str, Any]:
    return next(iter(_objects(value)), {})


def _text(value: Any) -> str:
    value = value if isinstance(value, str | int) else _first(value).get("value")
    return str(value).strip() if isinstance(value, str | int) else ""


def _parse_table(document: Document) -> Parsed:
    text = document.text()
    neighbours = []
    for table in _TABLE.finditer(text):
        # Cells can hold spaces, so they are cut at the ruler.
        starts = [dashes.start() for dashes in re.finditer("-+", table[1])]
        for line in text[table.end() + 1 :].split("\n"):
            if not line.strip() or line.lstrip().startswith("---"):
                break
            cells = [line[a:b].strip() for a, b in zip(starts, [*starts[1:], None], strict=False)]
            local_port, system, port, capabilities, description = (cells + [""] * 4)[:5]
            mac = port.lower() if _MAC.fullmatch(port) else ""
            port = description if mac and description and " " not in description else port
            system = names.short_host(system)
            neighbours.append(_Neighbour(local_port, system, port, mac, frozenset(capabilities)))
    return _parsed(TABLE_SOURCE.format, neighbours, document.origin)


def _parsed(name: str, neighbours: list[_Neighbour], origin: Origin, own_name: str = "") -> Parsed:
    owner = origin.switch or origin.host or names.short_host(own_name)
    is_switch = bool(origin.switch) or (
        not origin.host and any(_SWITCH_PORT.match(each.local_port) for each in neighbours)
    )
    records = Records()
    switches = {owner: ""} if is_switch and owner else {}
    for each in neighbours:
        if not (each.local_port and each.system and each.port):
            cause = f"the neighbour on {each.local_port or 'one port'} has no name or no port"
            records.problems.append(Problem(origin.file, cause))
        elif not (is_switch and _MANAGEMENT_PORT.fullmatch(each.local_port)):
            near = CableEnd("switch" if is_switch else "nic", owner, each.local_port)
            far = CableEnd(each.kind, each.system, each.port, mac=each.port_mac)
            records.cables.append(CableRecord(near, far, "ethernet"))
            if each.kind == "switch":
                switches[each.system] = next(iter(each.addresses), "")
    records.switches = [
        SwitchRecord(switch, facts={"address": address} if address else {})
        for switch, address in switches.items()
    ]
    counts = {"links": len(neighbours), "switches": len(switches)}
    if management := len(neighbours) - len(records.cables) - len(records.problems):
        counts["management_links"] = management
    return Parsed(name, records, counts)


JSON_SOURCE = Source("lldp", lambda document: bool(_JSON.search(document.head)), _parse_json)
TABLE_SOURCE = Source(
    "sonic-lldp-table",
    lambda document: "RemotePortID" in document.head and bool(_TABLE.search(document.head)),
    _parse_table,
)
