"""Which port or NIC each end of a cable is."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from graphsvc.graph.join.hardware import NAMELESS, Hardware, Host, Nic, Switch
from graphsvc.graph.join.unjoined import Unjoined
from graphsvc.model import names
from graphsvc.model.records import CableEnd, CableRecord, SwitchRecord

NO_HOST = "unknown"

_SWITCH_PORT = re.compile(r"swp\d|ethernet|[a-z-]+ ?\d+/\d|etp\d", re.I)
_SWITCH_MANAGEMENT = re.compile(r"eth[01]$|mgmt|management|ma\d|m-?gig|meth|(em|fxp|me)\d", re.I)
_HOST_MANAGEMENT = re.compile(r"eno\d+$|em\d+$|mgmt|bmc|idrac|ilo|ipmi", re.I)
_HCA_NUMBER = re.compile(r"\bHCA-\d+\b")


class CableEnds:
    def __init__(
        self,
        hardware: Hardware,
        switches: list[SwitchRecord],
        cables: list[CableRecord],
        unjoined: Unjoined,
    ) -> None:
        self._hardware = hardware
        self._unjoined = unjoined
        ends = [end for cable in cables for end in (cable.a, cable.b)]
        self._name_switches(switches, ends)
        self._switch_owners = self._find_switch_owners(cables)
        claims = {(e.owner, _local(e), e.hca_port, e.guid) for e in ends if e.kind == "nic"}
        self._claims = Counter(claim[:3] for claim in claims if claim[3])
        self._on_roce = {
            nic.host
            for cable in cables
            if cable.fabric == "ethernet"
            for end in (cable.a, cable.b)
            if (nic := self._rdma_nic(end))
        }
        self._on_infiniband = {end.owner for end in ends if end.kind == "nic" and end.guid}

    def _name_switches(self, records: list[SwitchRecord], ends: list[CableEnd]) -> None:
        described = {end.guid: end.owner for end in ends if end.kind == "switch" and end.guid}
        described |= {record.guid: record.name for record in records if record.guid}
        uses = Counter(described.values())
        for guid, description in described.items():
            name = description.replace("/", "-")
            unique = f"{name}-{guid[2:]}" if name else guid
            former = self._hardware.switch_by_guid.get(guid)
            if former and not name:
                continue
            # A switch keeps its long name while its namesakes are away.
            shared = not name or uses[description] > 1 or (former and former.name == unique)
            switch = self._hardware.switch(unique if shared else name)
            switch.guid = guid
            self._hardware.switch_by_guid[guid] = switch
        for record in records:
            if record.guid or (record.name and not self._has_gpus(record.name)):
                switch = self._switch(record.name, record.guid)
                switch.facts |= record.facts
                self._hardware.note_address(switch)

    def _switch(self, name: str, guid: str) -> Switch:
        return (
            self._hardware.switch_by_guid.get(guid)
            or self._hardware.find_switch(name)
            or self._hardware.switch(name.replace("/", "-"))
        )

    def _has_gpus(self, owner: str) -> bool:
        host = self._hardware.find_host(owner)
        return bool(host and host.gpus)

    def _find_switch_owners(self, cables: list[CableRecord]) -> set[str]:
        """LLDP may leave a neighbour's kind open, and a host that routes calls itself a router."""
        kinds: defaultdict[str, set[str]] = defaultdict(set)
        pairs = [
            pair
            for cable in cables
            if cable.fabric == "ethernet" or "unknown" in (cable.a.kind, cable.b.kind)
            for pair in ((cable.a, cable.b), (cable.b, cable.a))
        ]
        for end, _ in pairs:
            kinds[end.owner].add(end.kind)
            if end.kind == "unknown" and _SWITCH_PORT.match(end.local):
                kinds[end.owner].add("like a switch")
        verdicts = {owner: self._judge(owner, said) for owner, said in kinds.items()}
        switches = {owner for owner, verdict in verdicts.items() if verdict}
        return switches | {
            end.owner
            for end, peer in pairs
            if verdicts[end.owner] is None and verdicts[peer.owner] is False
        }

    def _judge(self, owner: str, said: set[str]) -> bool | None:
        if self._has_gpus(owner):
            return False
        if "switch" in said or self._hardware.find_switch(owner):
            return True
        if "like a switch" in said and "nic" not in said:
            return True
        return False if "nic" in said or self._hardware.find_host(owner) else None

    def _is_switch(self, end: CableEnd) -> bool:
        if end.guid and end.kind != "unknown":
            return end.kind == "switch"
        if end.kind == "switch":
            return not self._has_gpus(end.owner)
        return end.owner in self._switch_owners

    def doubt(self, cable: CableRecord) -> int:
        """Of two reports of one cable, the one that names both ends is taken."""
        return sum(not end.local or end.local == end.mac for end in (cable.a, cable.b))

    def is_management(self, cable: CableRecord) -> bool:
        return cable.fabric == "ethernet" and any(map(self._manages, (cable.a, cable.b)))

    def _manages(self, end: CableEnd) -> bool:
        if self._is_switch(end):
            return bool(_SWITCH_MANAGEMENT.match(end.local))
        host = self._hardware.find_host(end.owner)
        if host is None or not end.local or end.local == end.mac:
            return False
        if host.host in self._on_roce or host.host in self._on_infiniband:
            return self._rdma_nic(end) is None
        return bool(host.gpus and _HOST_MANAGEMENT.match(end.local))

    def _rdma_nic(self, end: CableEnd) -> Nic | None:
        host = self._hardware.find_host(end.owner)
        nic = self._hardware.find_nic(end.mac) or (host.nic(end.local) if host else None)
        return nic if nic and not nic.stands_in else None

    def name(self, end: CableEnd, *, create: bool) -> str | None:
        """Without `create`, only a part that is already known is named."""
        if self._is_switch(end):
            if not (end.owner or end.guid) or not (end.local or end.mac):
                return None
            switch = self._switch(end.owner, end.guid)
            local = end.local or end.mac
            return self._hardware.port(switch, local) if create else names.port(switch.name, local)
        return self._name_nic(end, create)

    def _name_nic(self, end: CableEnd, create: bool) -> str | None:
        hardware, local = self._hardware, _local(end)
        if nic := hardware.find_nic(end.guid) or hardware.find_nic(end.mac):
            described = hardware.find_host(end.owner)
            # A card that was moved is described by its new host.
            moved = described and described.host != nic.host and described.gpus
            if not moved or not end.guid or end.guid in hardware.reported_addresses:
                return nic.name
        if not local:
            return None
        nameless = names.short_host(end.owner) in NAMELESS
        if nameless or self._claims[end.owner, local, end.hca_port] > 1:
            address = end.guid or end.mac
            if create and address:
                self._unjoined.add("NICs whose description names no single host", address)
            return names.nic(NO_HOST, address) if address else None
        if not create:
            host = hardware.find_host(end.owner)
            nic = host.nic(local) if host else None
            return nic.name if nic else None
        return self._add_nic(hardware.host(end.owner), local, end).name

    def _add_nic(self, host: Host, local: str, end: CableEnd) -> Nic:
        nic = self._hardware.nic(host, local)
        self._hardware.note(nic, guid=end.guid if end.hca_port == 1 or not nic.guid else "")
        if end.guid:
            self._hardware.nic_by_address[end.guid] = nic
        return nic


def _local(end: CableEnd) -> str:
    """`HCA-1` is kept as it is, since it says nothing about which device it is."""
    if end.local:
        return end.local
    numbered = _HCA_NUMBER.search(end.description)
    return numbered[0] if numbered else end.guid or end.mac


def owners(ends: Iterable[str]) -> set[str]:
    return {names.owner_of(end) for end in ends}
