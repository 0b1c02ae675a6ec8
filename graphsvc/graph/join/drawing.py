"""The nodes and relationships that joining asks for."""

from typing import Any, NamedTuple, TypeAlias

from graphsvc.model import names
from graphsvc.model.readings import READ_AT, READINGS

Properties: TypeAlias = dict[str, Any]
Relationship: TypeAlias = tuple[str, str, str, Properties]  # type, start, end

# These point at the node that owns them: a host says which rack contains it.
INWARD = frozenset({"CONTAINS", "HAS_RANK", "HAS_ATTEMPT", "INSTALLED_IN"})

_NOT_PARTS = {"attempt": "Attempt", "communicator": "Communicator", "device": "Device"}


class Edge(NamedTuple):
    type: str
    other: str
    facts: tuple[tuple[str, Any], ...] = ()
    timed: bool = True  # carries `from` and `until`


class Node(NamedTuple):
    """A property that is None is removed; one that is left out keeps its stored value.

    The other end of each edge is drawn before the node that owns the edge.
    """

    name: str
    properties: Properties
    edges: tuple[Edge, ...] = ()


def labels_of(kind: str) -> list[str]:
    """The first is the label whose index finds the node."""
    return [_NOT_PARTS[kind]] if kind in _NOT_PARTS else ["Part", names.LABELS[kind]]


def known(**properties: Any) -> Properties:
    return {key: value for key, value in properties.items() if value is not None and value != ""}


def own_facts(facts: Properties) -> Properties:
    """A source's facts, with those that would pass for our own properties set apart."""
    return {
        f"inventory_{key}" if _is_reserved(key) else key: value
        for key, value in facts.items()
        if key and value != ""
    }


def _is_reserved(key: str) -> bool:
    reserved = (
        "name",
        "cluster",
        "caption",
        "from",
        "until",
        "aliases",
        "heard_at",
        "retired_at",
        READ_AT,
        *READINGS["host"],
    )
    return key in reserved or key.startswith(("anomaly_", "fitness"))
