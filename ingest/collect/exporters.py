"""Scrapes exporters directly, for a site that has no Prometheus."""

import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from graphsvc.ingest.collect.collector import Collector, Site
from graphsvc.ingest.collect.combining import STANDING, Stacker, only, together
from graphsvc.ingest.collect.http import Http
from graphsvc.ingest.collect.settings import ExportersSource
from graphsvc.ingest.limits import MAX_TIMEOUTS
from graphsvc.ingest.metrics.exposition import TextParser
from graphsvc.ingest.read import unreadable
from graphsvc.model import names
from graphsvc.model.errors import SourceError
from graphsvc.model.records import Problem, Records

_AT_ONCE = 32


class ExportersCollector(Collector):
    """An exporter that fails is a problem. The source fails only if they all do."""

    def __init__(self, settings: ExportersSource, site: Site) -> None:
        self._urls, self._site = list(dict.fromkeys(settings.urls)), site
        self._http = Http(settings, settings.timeout_s)
        self._most_s = MAX_TIMEOUTS * settings.timeout_s
        self._parser, self._stacker = TextParser(site.metrics), Stacker()
        self._pool = ThreadPoolExecutor(_AT_ONCE, "graphsvc-scrape")
        self._devices: dict[str, Records] = {}
        self._failing: set[str] = set()

    def collect(self, now: float) -> Records:
        answers, failures = [], []
        deadline = time.monotonic() + self._most_s
        # Those that failed go last, so that a dead rack cannot use up the others' time.
        in_turn = sorted(self._urls, key=self._failing.__contains__)
        scrapes = {url: self._pool.submit(self._scrape, url, deadline) for url in in_turn}
        for url in self._urls:
            address = urlsplit(url)
            host = names.short_host(address.hostname or "")
            origin = self._site.origin(address.netloc, now, host, host)
            try:
                answers.append(self._parser.parse(scrapes.pop(url).result(), origin).records)
                self._devices[url] = only(answers[-1], STANDING)
            except Exception as error:
                cause = str(error) if isinstance(error, SourceError) else unreadable(error).cause
                failures.append(Problem(origin.file, cause))
                answers.append(self._devices.get(url, Records()))
        if len(failures) == len(self._urls):
            raise SourceError(str(failures[0]))
        records = together([Records(problems=failures), *answers])
        if not records.series:
            raise SourceError("serves no metric that docs/metrics.md lists")
        records.series = self._stacker.stack(records.series, now)
        return records

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self._http.close()

    def _scrape(self, url: str, deadline: float) -> bytes:
        if time.monotonic() > deadline:
            raise SourceError(f"was not asked, since the others took over {self._most_s:g} s")
        self._failing.add(url)
        body = self._http.get(url)
        self._failing.discard(url)
        return body
