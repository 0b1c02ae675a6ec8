"""What the labels of one metric's series mean: a key for each, and perhaps a device."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphsvc.ingest.metrics.devices import Device, device_of
from graphsvc.ingest.metrics.labels import Labels, first, part_of_kind
from graphsvc.ingest.metrics.metric import Metric
from graphsvc.ingest.source import Origin
from graphsvc.model.records import SeriesKey

_LUSTRE_TARGET = re.compile(r"-(?:MDT|OST)[0-9a-f]{4}$")


class Naming(NamedTuple):
    """All that decides what labels mean. Most metrics of one exporter share it."""

    part: str
    owner: tuple[str, ...]
    local: tuple[str, ...]
    lane: tuple[str, ...]
    total_over: tuple[str, ...]
    where: tuple[tuple[str, str], ...]
    is_netdev: bool
    default_owner: str
    guid: tuple[str, ...]
    is_relayed: bool  # by an OpenTelemetry collector, which `instance` then names


class Meaning(NamedTuple):
    key: SeriesKey | None
    device: Device | None = None
    addend: int = 0  # tells apart the series that `total_over` adds up
    is_wanted: bool = True


_FILTERED, _NAMELESS = Meaning(None, is_wanted=False), Meaning(None)


def is_relayed(name: str) -> bool:
    return name.startswith(("nvswitch_", "nvplatform_"))


def naming_of(metric: Metric, name: str, origin: Origin) -> Naming:
    return Naming(
        metric.part,
        metric.owner,
        metric.local,
        metric.lane,
        metric.total_over,
        tuple(metric.where.items()),
        name.startswith(("node_ethtool_", "node_network_")),
        origin.switch if metric.part == "port" else origin.host,
        metric.guid,
        is_relayed(name),
    )


def meaning_of(naming: Naming, labels: Labels) -> Meaning:
    for label, pattern in naming.where:
        if not re.fullmatch(pattern, labels.get(label, "")):
            return _FILTERED
    labels = _as_usual(naming, labels)
    part = part_of_kind(naming.part, labels, naming.owner, naming.local, naming.default_owner)
    if part is None:
        return _NAMELESS
    lane = [_LUSTRE_TARGET.sub("", labels[label]) for label in naming.lane if labels.get(label)]
    # Port 1 is left out, so that the lane is the same in sources that name no port.
    if part.kind == "nic" and (port := first(labels, ("port", "local_port"))) not in ("", "1"):
        lane.append(port)
    addend = hash(tuple(map(labels.get, naming.total_over))) if naming.total_over else 0
    device = device_of(part, labels, naming.is_netdev)
    return Meaning(SeriesKey(part, "/".join(lane)), device, addend)


def _as_usual(naming: Naming, labels: Labels) -> Labels:
    if guid := first(labels, naming.guid):
        return {**labels, "guid": guid, "switch": first(labels, (*naming.owner, "switch"))}
    if naming.is_relayed:
        # A switch pushes its telemetry, so an address with a port is that of the collector.
        return {
            name.replace(".", "_"): text
            for name, text in labels.items()
            if not (name == "instance" and ":" in text)
        }
    return labels


class Group:
    """The series of one metric, and of every other metric that has the same labels."""

    def __init__(self, meanings: list[Meaning], adds_up: bool) -> None:
        self.nameless = sum(each.is_wanted and not each.key for each in meanings)
        self.devices = [each.device for each in meanings if each.device]
        self.keys = [each.key for each in meanings if each.key]
        self.places = np.flatnonzero([each.key is not None for each in meanings])
        self.totals_from: NDArray[np.intp] | None = None
        self.lists: dict[str, list[SeriesKey]] = {}  # as they were handed out, by term
        if adds_up and self.keys:
            self._add_up(meanings)

    def _add_up(self, meanings: list[Meaning]) -> None:
        addends: dict[SeriesKey, dict[int, int]] = {}
        for place, each in enumerate(meanings):
            if each.key:
                addends.setdefault(each.key, {})[each.addend] = place
        self.keys = list(addends)
        self.places = np.array([place for each in addends.values() for place in each.values()])
        self.totals_from = np.cumsum([0, *map(len, addends.values())])[:-1]

    def keys_with(self, term: str) -> list[SeriesKey]:
        if not term:
            return self.keys
        return [SeriesKey(part, f"{term}/{lane}" if lane else term) for part, lane in self.keys]
