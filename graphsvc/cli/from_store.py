"""What `diagnose` and `doctor` do with `--prometheus` and `--loki`."""

import argparse
import os
import sys
import time
from collections.abc import Callable
from datetime import UTC
from typing import Any

from graphsvc.cli.options import file_progress
from graphsvc.graph.database import Database
from graphsvc.ingest.collect.settings import LokiSource, checked_url
from graphsvc.ingest.source import Origin
from graphsvc.ingest.timestamps import parse_time
from graphsvc.model.errors import InputError
from graphsvc.model.times import iso
from graphsvc.service.config import load_config
from graphsvc.service.snapshot import Diagnosed, diagnose_paths
from graphsvc.service.store_settings import source_at
from graphsvc.service.store_snapshot import diagnose_store


def diagnose_from_store(
    arguments: argparse.Namespace, database: Callable[[], Database], keywords: dict[str, Any]
) -> tuple[Diagnosed, dict[str, Any]]:
    """With what was fetched, as JSON. That is also said on standard error."""
    source = source_at(arguments.prometheus, load_config(arguments.config))
    at, logs = _moment(arguments, keywords), _loki_sources(arguments)
    with file_progress("Fetching series") as progress:
        diagnosed, fetched = diagnose_store(
            source, arguments.paths, database, at=at, logs=logs, progress=progress, **keywords
        )
    start, end = iso(fetched.period.start), iso(fetched.period.end)
    print(
        f"Fetched {fetched.series:,} of the {fetched.stored:,} series stored of {fetched.metrics} "
        f"metrics, from {start} to {end}, scraped every {fetched.scrape_s:g} s.",
        file=sys.stderr,
    )
    return diagnosed, {
        "series": fetched.series,
        "series_stored": fetched.stored,
        "metrics": fetched.metrics,
        "from": start,
        "until": end,
        "scrape_interval_s": fetched.scrape_s,
        "hosts_named_by": fetched.hosts_named_by,
    }


def diagnose_from_loki(
    arguments: argparse.Namespace, database: Callable[[], Database], keywords: dict[str, Any]
) -> Diagnosed:
    at, logs = _moment(arguments, keywords), _loki_sources(arguments)
    with file_progress() as progress:
        return diagnose_paths(
            arguments.paths, database, logs=logs, at=at, progress=progress, **keywords
        )


def _moment(arguments: argparse.Namespace, keywords: dict[str, Any]) -> float | None:
    if arguments.at is None:
        return None
    origin = Origin("--at", timezone=keywords.get("timezone", UTC), near=time.time())
    if not (at := parse_time(arguments.at, origin)):
        raise InputError("--at must be a time such as 2026-09-21T14:30:00Z")
    return at


def _loki_sources(arguments: argparse.Namespace) -> list[LokiSource]:
    """The configured ones with that address, which have the token, or one for each query given."""
    if arguments.loki is None:
        return []
    try:
        url = checked_url(arguments.loki.strip()).rstrip("/")
    except ValueError as error:
        raise InputError(f"--loki {error}") from None
    sources = load_config(arguments.config).sources
    known = [each for each in sources if each.kind == "loki" and each.url.rstrip("/") == url]
    if not (queries := arguments.loki_query) and not known:
        raise InputError("--loki needs --loki-query, or a loki source with that url in --config")
    if not all(query.lstrip().startswith("{") for query in queries):
        raise InputError('--loki-query must select log lines, as {job="slurm"} does')
    token = "LOKI_TOKEN" if os.environ.get("LOKI_TOKEN") else ""
    bare = LokiSource(name="loki", kind="loki", url=url, query="{}", token_env=token, timeout_s=60)
    return [[*known, bare][0].model_copy(update={"query": query}) for query in queries] or known
