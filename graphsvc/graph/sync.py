"""Makes the graph hold the nodes that are drawn, writing only what differs.

Memory holds one digest a node. A node whose digest is new or has changed is compared with what is
stored, so a restart and a change are the same case.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import orjson
from xxhash import xxh3_64_intdigest

from graphsvc.graph.backlog import Backlog
from graphsvc.graph.database import Database, Row
from graphsvc.graph.join.drawing import INWARD, Edge, Node, Relationship, labels_of
from graphsvc.model import names
from graphsvc.model.errors import DatabaseError

log = logging.getLogger(__name__)

BATCH = 10_000

Item = TypeVar("Item")


class Sync:
    def __init__(self, database: Database, cluster: str, *, empty: bool) -> None:
        self._database, self._cluster = database, cluster
        self.empty = empty
        self._digests: dict[str, int] = {}
        self._element_ids: dict[str, str] = {}
        # The first cables, say, that are heard of were there before we looked.
        self._types_seen: set[str] = set()
        self._types_drawn: set[str] = set()
        self._wrote = False
        self._batches_done = 0

    def __contains__(self, name: object) -> bool:
        return name in self._digests

    def forget(self, gone: Iterable[str]) -> None:
        for name in gone:
            self._digests.pop(name, None)

    def finish(self) -> bool:
        """Ends an update, and says whether it wrote anything."""
        wrote, self._wrote = self._wrote, False
        self.empty = self.empty and not wrote
        self._element_ids, self._batches_done = {}, 0
        self._types_seen |= self._types_drawn
        return wrote

    def run(self, statement: str, rows: Sequence[Any], **parameters: Any) -> list[Row]:
        answer = []
        for batch in _batches(rows):
            self._wrote = True
            answer += self._database.write(
                statement, cluster=self._cluster, rows=batch, **parameters
            )
        return answer

    def write(self, nodes: Iterable[Node], now: float) -> None:
        pending: dict[str, Node] = {}
        unread: list[str] = []
        with Backlog() as backlog:
            for node in nodes:
                digest = _digest(node)
                before = self._digests.get(node.name)
                if before == digest:
                    continue
                if node.name not in pending and (before is not None or not self.empty):
                    unread.append(node.name)
                self._digests[node.name] = digest
                pending[node.name] = node
                if len(pending) == BATCH:
                    self._flush(pending, unread, now, backlog)
                    pending, unread = {}, []
                    self._batches_done += 1
                    log.info("loading the graph: %s nodes", f"{self._batches_done * BATCH:,}")
            self._flush(pending, unread, now, backlog)

    def relate(self, relationships: Iterable[Relationship]) -> None:
        by_type = defaultdict(list)
        for each in relationships:
            by_type[each[0]].append(each)
        ids = self._element_ids
        for kind, group in by_type.items():
            unknown = {name for each in group for name in each[1:3] if name not in ids}
            for batch in _batches(list(unknown)):
                ids.update(self._read("read/element_ids", batch)[0]["pairs"])
            if lost := unknown - ids.keys():
                raise DatabaseError(f"{min(lost)} was removed from {self._cluster} while in use")
            rows = [(ids[start], ids[end], facts) for _, start, end, facts in group]
            self.run("write/create_relationships", rows, type=kind)

    def _read(self, statement: str, wanted: Sequence[str]) -> list[Row]:
        by_label: dict[str, list[str]] = defaultdict(list)
        for name in wanted:
            by_label[labels_of(names.kind_of(name))[0]].append(name)
        return self._database.read(statement, cluster=self._cluster, names=dict(by_label))

    def _flush(
        self, nodes: dict[str, Node], unread: list[str], now: float, backlog: Backlog
    ) -> None:
        found = []
        if unread:
            backlog.wait()
            found = self._read("read/stored_nodes", unread)[0]["nodes"]
        stored = {row["properties"]["name"]: row for row in found}
        self._create([node for name, node in nodes.items() if name not in stored])
        missing = [(name, e) for name in nodes if name not in stored for e in nodes[name].edges]
        changed_nodes, changed_edges = [], []
        for name, row in stored.items():
            node = nodes[name]
            self._element_ids[name] = row["id"]
            self._types_seen.update(edge["type"] for edge in row["edges"])
            if _differ(node.properties.items(), row["properties"]):
                changed_nodes.append((row["id"], node.properties))
            absent, changes = _compare(node.edges, row["edges"], now)
            missing += [(name, edge) for edge in absent]
            changed_edges += changes
            if changes:
                # A device that has been taken out may be pruned.
                self.forget(e["other"] for e in row["edges"] if e["type"] == "INSTALLED_IN")
        self.run("write/update_nodes", changed_nodes)
        self.run("write/update_relationships", changed_edges)
        if not self.empty:
            moved = [edge.other for _, edge in missing if edge.type == "INSTALLED_IN"]
            self.run("write/uninstall_devices", moved, now=now)
        if missing:
            backlog.add(partial(self.relate, self._dated(missing, now)))

    def _create(self, nodes: list[Node]) -> None:
        by_kind = defaultdict(list)
        for node in nodes:
            by_kind[names.kind_of(node.name)].append(node)
        for kind, group in by_kind.items():
            rows = [{**n.properties, "cluster": self._cluster, "name": n.name} for n in group]
            (answer,) = self.run("write/create_nodes", rows, labels=labels_of(kind))
            self._element_ids.update(zip((n.name for n in group), answer["ids"], strict=True))

    def _dated(self, edges: list[tuple[str, Edge]], now: float) -> Iterator[Relationship]:
        for name, (kind, other, facts, timed) in edges:
            properties = dict(facts)
            if timed:
                properties["from"] = now if kind in self._types_seen else 0.0
                self._types_drawn.add(kind)
            start, end = (other, name) if kind in INWARD else (name, other)
            yield kind, start, end, properties


def _digest(node: Node) -> int:
    """The same in every process, as `hash` is not."""
    return xxh3_64_intdigest(orjson.dumps((node.properties, node.edges), _as_json))


def _as_json(value: object) -> object:
    return tuple(value) if isinstance(value, tuple) else repr(value)


def _batches(rows: Sequence[Item]) -> Iterator[list[Item]]:
    return (list(rows[start : start + BATCH]) for start in range(0, len(rows), BATCH))


def _differ(wanted: Iterable[tuple[str, Any]], stored: Row) -> bool:
    return any(
        stored.get(key) != (list(value) if isinstance(value, tuple) else value)
        for key, value in wanted
    )


def _compare(
    edges: tuple[Edge, ...], stored: list[Row], now: float
) -> tuple[list[Edge], list[tuple[str, Row]]]:
    """A relationship is closed only by one that takes its place, never by silence."""
    absent = {(edge.type, edge.other): edge for edge in edges}
    spoken_for = {edge.type for edge in edges if edge.timed}
    changes: list[tuple[str, Row]] = []
    for row in stored:
        edge = absent.pop((row["type"], row["other"]), None)
        if edge is None and row["type"] in spoken_for:
            changes.append((row["id"], {"until": now}))
        elif edge and _differ(edge.facts, row["properties"]):
            changes.append((row["id"], dict(edge.facts)))
    return list(absent.values()), changes
