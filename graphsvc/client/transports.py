"""The two places where a GraphQL query can run: a service, or this process after reading files."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from typing import Any, cast

import httpx

from graphsvc.api.graphql.context import READS_AT_ONCE, Context
from graphsvc.api.schema import schema
from graphsvc.api.tokens import Caller
from graphsvc.graph.database import Row
from graphsvc.ingest.collect.deadlines import WholeDeadline
from graphsvc.model.errors import ConfigError, GraphsvcError
from graphsvc.service.config import Config, QueryLimits
from graphsvc.service.live import LiveService
from graphsvc.service.views import Views

_TIMEOUT_S = 120


class OverHttp:
    def __init__(self, url: str, token: str) -> None:
        if not url.startswith(("http://", "https://")):
            raise ConfigError(f"{url!r} is not an address such as http://host:port")
        if not (token.isascii() and token.isprintable()):
            raise ConfigError("the token holds a character that no token has")
        self._url = url.rstrip("/").removesuffix("/graphql") + "/graphql"
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._http = httpx.Client(transport=WholeDeadline(), headers=headers, timeout=_TIMEOUT_S)

    def execute(self, query: str, variables: Row) -> Row:
        try:
            response = self._http.post(self._url, json={"query": query, "variables": variables})
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise GraphsvcError(f"{self._url} cannot be reached: {error}") from None
        if response.status_code in (401, 403):
            raise ConfigError(f"{self._url} needs a token with the read right")
        try:
            answer = response.json()
        except ValueError:
            answer = None
        if not (isinstance(answer, dict) and answer.keys() & {"data", "errors"}):
            raise GraphsvcError(f"{self._url} gave no GraphQL answer (HTTP {response.status_code})")
        return answer

    def close(self) -> None:
        self._http.close()


class InProcess:
    def __init__(self, views: Views) -> None:
        self._views = views
        self._threads = ThreadPoolExecutor(1 + READS_AT_ONCE, "graphsvc-client")

    def execute(self, query: str, variables: Row) -> Row:
        async def run() -> Any:
            return await schema.execute(query, variables, _OfFiles(self._views, self._threads))

        # In a thread, since a notebook's own already has an event loop.
        result = self._threads.submit(asyncio.run, run()).result()
        return {"data": result.data, "errors": [each.formatted for each in result.errors or ()]}

    def close(self) -> None:
        self._threads.shutdown()


class _OfFiles(Context):
    """There is no service, so nobody else to protect with limits, and nothing to act on."""

    def __init__(self, views: Views, readers: ThreadPoolExecutor) -> None:
        limits = QueryLimits(max_values=sys.maxsize, timeout_s=_TIMEOUT_S)
        service = SimpleNamespace(cluster=views.cluster, config=Config(graphql=limits))
        super().__init__(cast(LiveService, service), Caller("client", frozenset({"read"})), readers)
        self._own = views

    def _views(self, cluster: str | None) -> Views:
        if cluster is None or cluster == self._own.cluster:
            return self._own
        other = Views(self._own.database, cluster)
        other.now()  # raises if there is no such cluster
        return other
