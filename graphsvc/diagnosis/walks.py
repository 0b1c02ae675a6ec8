"""The Cypher walks, with typed results."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from graphsvc.graph.database import Row
from graphsvc.model import names


class Graph(Protocol):
    def read(self, name: str, /, **parameters: Any) -> list[Row]: ...


class Cable(NamedTuple):
    """A cable as seen from one of its ends."""

    end: str
    link: str
    far: str

    @property
    def device(self) -> str:
        return device_of(self.end)

    @property
    def far_device(self) -> str:
        return device_of(self.far)

    def reversed(self) -> "Cable":
        return Cable(self.far, self.link, self.end)


def device_of(end: str) -> str:
    """What a cable end belongs to: a port's switch, or the NIC itself."""
    return names.switch(names.owner_of(end)) if end.startswith("port/") else end


@dataclass(frozen=True, slots=True)
class Exposure:
    """How one job depends on one part."""

    route: list[str]  # from one of its ranks toward the part
    ranks: list[int] = field(default_factory=list)  # those that run on or in the part


@dataclass(slots=True)
class Crossing:
    """The traffic that crosses one cable."""

    lower: str = ""  # the NIC or switch at its lower end
    jobs: dict[str, Exposure] = field(default_factory=dict)
    sending_up: set[str] = field(default_factory=set)  # the NICs that the traffic comes from
    sending_down: set[str] = field(default_factory=set)

    def senders(self, cable: Cable) -> set[str]:
        return self.sending_up if cable.device == self.lower else self.sending_down


class Surroundings(NamedTuple):
    rack: str | None
    domain: str | None
    storage: list[str]


class Walks:
    def __init__(self, graph: Graph, cluster: str, at: float, moments: Mapping[str, float]) -> None:
        self._graph = graph
        self._scope = {"cluster": cluster, "at": at, "moments": dict(moments)}

    def cables_of(self, ends: Iterable[str]) -> dict[str, Cable]:
        rows = self._walk("cables_of", "ends", ends)
        return {cable[0]: Cable(*cable) for row in rows for cable in row["cables"]}

    def cables_of_switches(self, switches: Iterable[str]) -> dict[str, list[Cable]]:
        found: dict[str, list[Cable]] = defaultdict(list)
        for row in self._walk("cables_of_switches", "switches", switches):
            for cable in map(Cable._make, sorted(row["cables"])):
                found[cable.device].append(cable)
        return found

    def crossings(self, links: Iterable[str]) -> dict[str, Crossing]:
        found: dict[str, Crossing] = defaultdict(Crossing)
        for row in self._walk("cable_exposure", "links", links):
            for link in row["links"]:
                crossing = found[link]
                crossing.lower = row["lower"]
                crossing.jobs[row["job"]] = Exposure(row["route"])
                crossing.sending_up.update(row["sending_up"])
                crossing.sending_down.update(row["sending_down"])
        return found

    def part_exposure(self, parts: Iterable[str]) -> dict[str, dict[str, Exposure]]:
        found: dict[str, dict[str, Exposure]] = defaultdict(dict)
        for row in self._walk("part_exposure", "parts", parts):
            found[row["part"]][row["job"]] = Exposure(row["route"], row["ranks"])
        return found

    def nic_users(self, nics: Iterable[str]) -> dict[str, dict[str, Exposure]]:
        found: dict[str, dict[str, Exposure]] = defaultdict(dict)
        for row in self._walk("nic_users", "nics", nics):
            for nic, job, route in row["users"]:
                found[nic][job] = Exposure(route)
        return found

    def surroundings(self, parts: Iterable[str]) -> dict[str, Surroundings]:
        return {
            row["part"]: Surroundings(row["rack"], row["domain"], row["storage"])
            for row in self._walk("surroundings", "parts", parts)
        }

    def identities(self, parts: Iterable[str]) -> dict[str, Row]:
        return {row["part"]: row for row in self._walk("identity", "parts", parts)}

    def has_cabling(self) -> bool:
        return bool(self._read("has_cabling")[0]["known"])

    def earlier_victims(self, gpu: str, kind: str, but_jobs: Iterable[str]) -> list[str]:
        rows = self._read("earlier_victims", gpu=gpu, kind=kind, jobs=list(but_jobs))
        return [row["job"] for row in rows]

    def route(self, nic: str, target: str) -> list[str]:
        rows = [] if nic == target else self._read("route", nic=nic, target=target)
        return list(rows[0]["route"]) if rows else list(dict.fromkeys((nic, target)))

    def _walk(self, name: str, parameter: str, values: Iterable[str]) -> list[Row]:
        distinct = sorted(set(values))
        return self._read(name, **{parameter: distinct}) if distinct else []

    def _read(self, name: str, **parameters: Any) -> list[Row]:
        return self._graph.read(f"walk/{name}", **self._scope, **parameters)
