"""The cables of a cluster: those reported, those gone missing, and those of a coarse topology."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

from graphsvc.graph.join.cable_ends import CableEnds, owners
from graphsvc.graph.join.drawing import Properties
from graphsvc.graph.join.hardware import COARSE_NIC, Gpu, Hardware, Host
from graphsvc.graph.join.tiers import infer_tiers
from graphsvc.graph.join.unjoined import Unjoined
from graphsvc.model import names
from graphsvc.model.records import CableRecord, Records, TreeSwitchRecord

Socket: TypeAlias = tuple[str, int]  # a switch port or a NIC, and which of the NIC's ports


@dataclass(slots=True)
class Cable:
    name: str
    a: Socket
    b: Socket
    fabric: str = ""
    gbps: float | None = None
    facts: Properties | None = None
    coarse: bool = False
    missing_since: float | None = None
    tier: int | None = None

    @property
    def ends(self) -> tuple[str, str]:
        return self.a[0], self.b[0]


class Fabric:
    def __init__(self, hardware: Hardware, cables: Iterable[Cable] = ()) -> None:
        self._hardware = hardware
        self.cables: dict[str, Cable] = {}
        self.plugs: dict[str, tuple[Cable, ...]] = {}
        self.unjoined = Unjoined()
        for cable in cables:
            self._plug(cable)

    def rewire(self, records: Records, now: float) -> list[str]:
        """Takes the cabling as it is now reported. Returns the cables that are no more."""
        former, self.cables, self.plugs, self.unjoined = self.cables, {}, {}, Unjoined()
        ends = CableEnds(self._hardware, records.switches, records.cables, self.unjoined)
        newest_first = records.cables[::-1]
        for record in sorted(newest_first, key=ends.doubt):
            if not ends.is_management(record):
                self._add(record, ends)
        self._keep_missing([cable for cable in former.values() if not cable.coarse], now)
        self._add_coarse(records.tree, [cable for cable in former.values() if cable.coarse])
        self._set_tiers()
        self._report_unnamed_nics()
        return [name for name in former if name not in self.cables]

    def _is_free(self, socket: Socket) -> bool:
        return all(socket not in (each.a, each.b) for each in self.plugs.get(socket[0], ()))

    def _plug(self, cable: Cable) -> None:
        self.cables[cable.name] = cable
        for end in cable.ends:
            self.plugs[end] = (*self.plugs.get(end, ()), cable)

    def _add(self, record: CableRecord, ends: CableEnds) -> None:
        for end in (record.a, record.b):
            name = ends.name(end, create=False)
            if name in self.plugs and not self._is_free(_socket(name, end.hca_port)):
                return
        a, b = ends.name(record.a, create=True), ends.name(record.b, create=True)
        if a is None or b is None:
            if seen := a or b:
                self.unjoined.add("cables whose far end has no name", seen)
        elif a != b:
            sockets = _socket(a, record.a.hca_port), _socket(b, record.b.hca_port)
            self._plug(Cable(names.link(a, b), *sockets, record.fabric, record.gbps, record.facts))

    def _keep_missing(self, former: list[Cable], now: float) -> None:
        """A cable that is down is left out of every listing, just when it may be the culprit."""
        gone = [cable for cable in former if cable.name not in self.cables]
        if not gone:
            return
        heard = {(owner, c.fabric) for c in self.cables.values() for owner in owners(c.ends)}
        for cable in gone:
            if self._is_free(cable.a) and self._is_free(cable.b):
                missed = any((owner, cable.fabric) in heard for owner in owners(cable.ends))
                since = now if missed and cable.missing_since is None else cable.missing_since
                self._plug(replace(cable, missing_since=since))

    def _add_coarse(self, tree: list[TreeSwitchRecord], former: list[Cable]) -> None:
        cabled = owners(self.plugs)
        if tree:
            former = list(_coarse_cables(self._hardware, tree, cabled))
        for cable in former:
            if not any(end.startswith("nic/") and owners([end]) <= cabled for end in cable.ends):
                self._plug(cable)

    def _set_tiers(self) -> None:
        neighbours: defaultdict[str, set[str]] = defaultdict(set)
        nics: Counter[str] = Counter()
        with_gpus = set()
        trunks = []
        for cable in self.cables.values():
            low, high = sorted(cable.ends)
            lower, upper = names.owner_of(low), names.owner_of(high)
            if low.startswith("port/"):
                trunks.append((cable, lower, upper))
                if lower != upper:
                    neighbours[lower].add(upper)
                    neighbours[upper].add(lower)
                continue
            cable.tier = 0
            if high.startswith("port/"):
                nics[upper] += 1
                host = self._hardware.hosts.get(lower)
                if cable.coarse or (host and host.gpus):
                    with_gpus.add(upper)
        tiers = infer_tiers(neighbours, nics, with_gpus)
        for switch in self._hardware.switches.values():
            switch.tier = tiers.get(switch.name)
        for cable, one, other in trunks:
            cable.tier = min(tiers[one], tiers[other]) if one in tiers else None

    def _report_unnamed_nics(self) -> None:
        for host in self._hardware.hosts.values():
            for nic in host.nics.values():
                if nic.stands_in and nic.name in self.plugs and nic.device != COARSE_NIC:
                    self.unjoined.add(
                        "hosts with cabled NICs whose RDMA device is unknown", nic.host
                    )

    def nics_of(self, host: Host, gpu: Gpu) -> dict[str, bool]:
        """The devices that a GPU sends through, and for each whether that is only inferred."""
        told = [nic for local in (*gpu.nics, *gpu.logged_nics) if (nic := host.nic(local))]
        nics = dict.fromkeys((nic.device for nic in told), False)
        # Where other named NICs have cables, this one's is down, and it must not borrow another.
        if told and any(
            names.nic(host.host, device) in self.plugs
            for other in (gpu, *host.gpus.values())
            for device in (*other.nics, *other.logged_nics)
        ):
            return nics
        cabled = [
            nic.device
            for nic in host.nics.values()
            if nic.name in self.plugs and (nic.stands_in or not told)
        ]
        if cabled:
            cabled.sort(key=_naturally)
            count = max(host.gpus) + 1
            first, last = (index * len(cabled) // count for index in (gpu.index, gpu.index + 1))
            nics |= dict.fromkeys(cabled[first : max(last, first + 1)], True)
        return nics


def _socket(end: str, hca_port: int) -> Socket:
    return end, hca_port if end.startswith("nic/") else 1


def _naturally(text: str) -> list[str]:
    return [piece.zfill(20) for piece in re.split(r"(\d+)", text)]


def _coarse_cables(
    hardware: Hardware, tree: list[TreeSwitchRecord], cabled: set[str]
) -> Iterator[Cable]:
    def port(switch: str, toward: str) -> str:
        return hardware.port(hardware.switch(switch.replace("/", "-")), toward)

    def cable(a: str, b: str, number: int = 1) -> Cable:
        return Cable(names.link(a, b), (a, number), (b, 1), coarse=True)

    parents = defaultdict(list)
    needed = []
    uplinks: Counter[str] = Counter()
    for record in tree:
        for child in record.switches:
            parents[child].append(record.name)
        hosts = [host for host in map(hardware.host, record.hosts) if host.host not in cabled]
        for host in hosts:
            uplinks[host.host] += 1
            nic = hardware.nic(host, COARSE_NIC)
            yield cable(nic.name, port(record.name, host.host), uplinks[host.host])
        if hosts:
            needed.append(record.name)
    done = set(cabled)
    while needed:
        child = needed.pop()
        if child not in done:
            done.add(child)
            needed += parents[child]
            yield from (cable(port(child, up), port(up, child)) for up in set(parents[child]))
