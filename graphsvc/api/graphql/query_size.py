"""Measures a query before it is validated.

Strawberry's depth and alias rules expand a fragment anew at each use, which takes exponential
time on fragments that use each other. This measures each fragment once.
"""

from typing import NamedTuple

from graphql import (
    DocumentNode,
    ExecutableDefinitionNode,
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    SelectionNode,
    SelectionSetNode,
)

from graphsvc.model.errors import LimitError
from graphsvc.service.config import QueryLimits

_MOST_SELECTIONS = 2000


class _Shape(NamedTuple):
    depth: int = 0
    aliases: int = 0
    selections: int = 0


def check_shape(document: DocumentNode, limits: QueryLimits) -> None:
    ruler = _Ruler(document)
    for definition in document.definitions:
        if not isinstance(definition, ExecutableDefinitionNode):
            continue
        shape = ruler.measure(definition.selection_set)
        if isinstance(definition, FragmentDefinitionNode):
            shape = shape._replace(depth=0)  # that counts where it is used
        most = _Shape(limits.max_depth, limits.max_aliases, _MOST_SELECTIONS)
        for what, found, limit in zip(("levels", "aliases", "fields"), shape, most, strict=True):
            if found > limit:
                raise LimitError(f"the query has {found} {what}; the limit is {limit}")


class _Ruler:
    def __init__(self, document: DocumentNode) -> None:
        self._fragments = {
            each.name.value: each.selection_set
            for each in document.definitions
            if isinstance(each, FragmentDefinitionNode)
        }
        self._measured: dict[str, _Shape] = {}

    def measure(self, selections: SelectionSetNode | None) -> _Shape:
        if selections is None:
            return _Shape()
        depths, aliases, counts = zip(*map(self._one, selections.selections), strict=True)
        return _Shape(max(depths), sum(aliases), sum(counts))

    def _one(self, node: SelectionNode) -> _Shape:
        if isinstance(node, FragmentSpreadNode):
            name = node.name.value
            if name not in self._measured:
                self._measured[name] = _Shape(selections=1)  # validation will report a cycle
                self._measured[name] = self.measure(self._fragments.get(name))
            return self._measured[name]
        inner = self.measure(getattr(node, "selection_set", None))
        if not isinstance(node, FieldNode):
            return inner
        # Clients' introspection queries are deep, and graphql-core limits those itself.
        depth = 1 if node.name.value.startswith("__") else inner.depth + 1
        return _Shape(depth, inner.aliases + bool(node.alias), inner.selections + 1)
