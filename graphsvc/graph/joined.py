"""Our names for the parts that sources speak of."""

from collections.abc import Container, Iterable
from functools import cached_property
from sys import intern

from graphsvc.graph.join import lookup
from graphsvc.graph.join.hardware import Hardware
from graphsvc.model import names
from graphsvc.model.findings import Alert, Event
from graphsvc.model.records import AlertRecord, EventRecord, Facts, PartRef

_ON_A_HOST = ("gpu", "nic", "dpu", "disk", "nvswitch")
_HOSTS = ("host", "named_host", "peer_host")  # the facts of an event that name one


class Hosts:
    """Valid until the hardware changes. Readers must not change what they are given."""

    def __init__(self, hardware: Hardware) -> None:
        self._hardware = hardware

    @cached_property
    def racks(self) -> dict[str, str]:
        """In full names. A host that no inventory places is left out."""
        hardware = self._hardware
        racks = ((name, hardware.rack_of(host)) for name, host in hardware.hosts.items())
        return {names.host(name): intern(names.rack(rack)) for name, rack in racks if rack}

    @cached_property
    def gpus(self) -> dict[str, list[str]]:
        hosts = self._hardware.hosts
        return {names.host(name): [g.name for g in h.gpus.values()] for name, h in hosts.items()}


class Joined:
    """Valid until the writer's next update."""

    def __init__(
        self,
        hardware: Hardware,
        hosts: Hosts,
        drawn: Container[str],
        series_parts: dict[PartRef, str | None],
        unjoined: list[str],
        changed: bool,
        only_jobs: frozenset[str] | None = None,
    ) -> None:
        self._hardware, self._drawn, self._series_parts = hardware, drawn, series_parts
        self.hosts, self.unjoined = hosts, unjoined
        self.changed = changed
        self.only_jobs = only_jobs  # those that may have changed, if nothing else has

    @property
    def hardware_changed(self) -> bool:
        return self.changed and self.only_jobs is None

    def host_count(self) -> int:
        return len(self._hardware.hosts)

    def resolve(self, ref: PartRef) -> str | None:
        """The part's name, if it is in the graph."""
        if name := self._series_parts.get(ref):
            return name
        if ref.kind in lookup.KINDS:
            name = lookup.find(self._hardware, ref)
        elif ref.kind == "rank":
            name = f"rank/{ref.owner}/{ref.local}"
        else:
            name = f"{ref.kind}/{ref.owner or ref.local}"
        return name if name and name in self._drawn else None

    def _nearest(self, ref: PartRef) -> str | None:
        """The part, or else what it belongs to."""
        if name := self.resolve(ref):
            return name
        owner = (
            "host" if ref.kind in _ON_A_HOST else {"port": "switch", "rank": "job"}.get(ref.kind)
        )
        return self.resolve(PartRef(owner, ref.owner, uid=ref.uid)) if owner else None

    def events(self, records: Iterable[EventRecord]) -> list[Event]:
        """Those about a part that nothing names are left out, and listed in `unjoined`."""
        return [
            Event(
                e.kind, part, e.time, e.code, e.step, e.count, e.text, e.line, self._named(e.facts)
            )
            for e in records
            if (part := self._nearest(e.part))
        ]

    def _named(self, facts: Facts) -> Facts:
        """A job's output may know a host only by an address or a pod."""
        hosts = {key: self._hardware.find_host(str(facts[key])) for key in _HOSTS if key in facts}
        return facts | {key: host.host for key, host in hosts.items() if host} if hosts else facts

    def alerts(self, records: Iterable[AlertRecord]) -> list[Alert]:
        return [
            Alert(a.fingerprint, a.name, part or "", a.start, a.end, a.firing, a.summary)
            for a in records
            # Alertmanager sends our own verdicts back, and they are no evidence.
            if not a.name.startswith(("GraphsvcIncident", "GraphsvcHostFaulty"))
            for part in [self._nearest(a.part) if a.part else None]
        ]
