"""The views' pages, as Relay connections."""

from typing import Annotated, Any, Generic, TypeAlias, TypeVar

import strawberry

from graphsvc.service.paging import LARGEST_PAGE
from graphsvc.service.views import Page

Node = TypeVar("Node")

First: TypeAlias = Annotated[int, strawberry.argument(description=f"1 to {LARGEST_PAGE}.")]
After: TypeAlias = Annotated[
    str | None, strawberry.argument(description="The `endCursor` of the page before.")
]


@strawberry.type
class PageInfo:
    has_next_page: bool
    end_cursor: str | None


@strawberry.type
class Edge(Generic[Node]):
    cursor: str
    node: Node


@strawberry.type
class Connection(Generic[Node]):
    nodes: list[Node]
    edges: list[Edge[Node]]
    page_info: PageInfo
    total_count: int = strawberry.field(description="On all pages.")


def connection(page: Page[Any]) -> Connection[Any]:
    return Connection(
        nodes=page.items,
        edges=[Edge(cursor=c, node=n) for c, n in zip(page.cursors, page.items, strict=True)],
        page_info=PageInfo(
            has_next_page=page.has_next, end_cursor=page.cursors[-1] if page.cursors else None
        ),
        total_count=page.total,
    )
