"""Fitness in the graph: properties of each host, and `Mark` and `Order` nodes."""

import json
from collections.abc import Collection, Iterable
from dataclasses import asdict, fields

from graphsvc.fitness.marks import Mark, Order, Place
from graphsvc.graph.database import Database, Row
from graphsvc.graph.messages import messages_property, restored
from graphsvc.model.fitness import HostFitness, Reason


class FitnessStore:
    def __init__(self, database: Database, cluster: str) -> None:
        self._database, self._cluster = database, cluster

    def hosts(self) -> list[HostFitness]:
        return list(map(host_from, self._read("hosts")))

    def save_hosts(self, hosts: Iterable[HostFitness]) -> None:
        rows = [
            {
                "name": each.name,
                "fitness": each.fitness,
                "since": each.since,
                "reasons": _reasons_text(each.reasons),
            }
            for each in hosts
        ]
        self._write("save_hosts", rows)

    def watched(self, hosts: Collection[str]) -> set[str]:
        """Those whose every GPU has been scored."""
        return {row["name"] for row in self._read("watched", hosts=[*hosts])}

    def marks(self, since: float) -> list[Mark]:
        nodes = (row["mark"] for row in self._read("marks", since=since))
        return [restored(Mark(**_fields_of(Mark, node)), node) for node in nodes]

    def save_marks(self, marks: Iterable[Mark]) -> None:
        rows = [asdict(each) | messages_property(each) | {"name": each.name} for each in marks]
        self._write("save_marks", rows)

    def orders(self, since: float) -> list[Order]:
        rows = self._read("orders", since=since)
        return [Order(**_fields_of(Order, row["given"])) for row in rows]

    def save_orders(self, orders: Iterable[Order]) -> None:
        self._write("save_orders", [asdict(each) | {"name": each.name} for each in orders])

    def places(self, parts: Collection[str], devices: Collection[str] = ()) -> dict[str, Place]:
        """By each part's name, and by the id of the device in it."""
        rows = self._read("places", parts=[*parts], devices=[*devices]) if parts or devices else []
        found = [
            Place(
                row.pop("part"), tuple(sorted(row.pop("hosts"))), frozenset(row.pop("above")), **row
            )
            for row in rows
        ]
        return {key: place for place in found for key in (place.part, place.device) if key}

    def excuse(self, incidents: dict[str, bool]) -> None:
        rows = [{"name": name, "maintenance": is_so or None} for name, is_so in incidents.items()]
        self._write("excuse_incidents", rows)

    def _read(self, name: str, /, **parameters: object) -> list[Row]:
        return self._database.read(f"fitness/{name}", cluster=self._cluster, **parameters)

    def _write(self, name: str, rows: list[Row]) -> None:
        if rows:
            self._database.write(f"fitness/{name}", cluster=self._cluster, rows=rows)


def host_from(row: Row) -> HostFitness:
    stored = json.loads(row["reasons"]) if row["reasons"] else {"reasons": []}
    reasons = [restored(Reason(**each), stored) for each in stored["reasons"]]
    return HostFitness(row["name"], row["fitness"] or "unknown", row["since"], reasons)


def _reasons_text(reasons: list[Reason]) -> str | None:
    if not reasons:
        return None
    return json.dumps({"reasons": list(map(asdict, reasons)), **messages_property(reasons)})


def _fields_of(kind: type[Mark] | type[Order], node: Row) -> Row:
    return {each.name: node[each.name] for each in fields(kind) if each.name in node}
