"""What a resolver has: the live service, the caller, and ways to read that do not block."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import Executor
from typing import Annotated, Any, Concatenate, NamedTuple, ParamSpec, TypeAlias, TypeVar

import strawberry
from strawberry.dataloader import DataLoader
from strawberry.fastapi import BaseContext

from graphsvc.api.tokens import Caller
from graphsvc.service.live import LiveService
from graphsvc.service.views import Views

P = ParamSpec("P")
T = TypeVar("T")

READS_AT_ONCE = 4  # by one request


class _Batch(NamedTuple):
    cluster: str
    view: Callable[..., Mapping[str, Any]]
    arguments: tuple[Hashable, ...]


class Context(BaseContext):
    """Every mutation needs the act right; `guards.py` sees to that, not the resolver."""

    def __init__(self, live: LiveService, caller: Caller, readers: Executor) -> None:
        super().__init__()
        self.live, self.caller, self._readers = live, caller, readers
        self._turns = asyncio.Semaphore(READS_AT_ONCE)
        self._known = {live.cluster}
        # No cache: a WebSocket keeps its context for days.
        self._loader = DataLoader(self._load, cache=False)

    async def run(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Calls something that blocks, in a thread."""
        async with self._turns:
            return await asyncio.wrap_future(self._readers.submit(work, *args, **kwargs))

    async def read(
        self,
        cluster: str | None,
        view: Callable[Concatenate[Views, P], T],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Calls `view` with the views of a cluster (by default the live one), in a thread."""
        return await self.run(lambda: view(self._views(cluster), *args, **kwargs))

    async def load(
        self, cluster: str, view: Callable[..., Mapping[str, T]], key: str, *arguments: Hashable
    ) -> T:
        """Joins other resolvers in one call of `view(views, keys, *arguments)`. A key that it
        leaves out gives None."""
        self._known.add(cluster)
        found: T = await self._loader.load((_Batch(cluster, view, arguments), key))
        return found

    def _views(self, cluster: str | None) -> Views:
        name = self.live.cluster if cluster is None else cluster
        views = Views(self.live.database, name, self.live)
        if name not in self._known:
            views.now()  # a misspelt cluster must not look like one without incidents
            self._known.add(name)
        return views

    async def _load(self, asked: list[tuple[_Batch, str]]) -> list[Any]:
        keys: dict[_Batch, dict[str, None]] = defaultdict(dict)
        for batch, key in asked:
            keys[batch][key] = None
        reads = (
            self.read(batch.cluster, batch.view, list(each), *batch.arguments)
            for batch, each in keys.items()
        )
        found = dict(zip(keys, await asyncio.gather(*reads, return_exceptions=True), strict=True))
        return [
            answer if isinstance(answer := found[batch], BaseException) else answer.get(key)
            for batch, key in asked
        ]


Info: TypeAlias = strawberry.Info[Context, None]
Cluster: TypeAlias = Annotated[
    str | None, strawberry.argument(description="Any stored cluster. By default, the live one.")
]
