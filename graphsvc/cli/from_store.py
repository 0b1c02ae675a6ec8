"""What `diagnose` and `doctor` do with `--prometheus`."""

import argparse
import sys
import time
from collections.abc import Callable
from datetime import UTC
from typing import Any

from graphsvc.cli.options import file_progress
from graphsvc.graph.database import Database
from graphsvc.ingest.source import Origin
from graphsvc.ingest.timestamps import parse_time
from graphsvc.model.errors import InputError
from graphsvc.model.times import iso
from graphsvc.service.config import load_config
from graphsvc.service.snapshot import Diagnosed
from graphsvc.service.store_settings import source_at
from graphsvc.service.store_snapshot import diagnose_store


def diagnose_from_store(
    arguments: argparse.Namespace, database: Callable[[], Database], keywords: dict[str, Any]
) -> tuple[Diagnosed, dict[str, Any]]:
    """With what was fetched, as JSON. That is also said on standard error."""
    source = source_at(arguments.prometheus, load_config(arguments.config))
    at = None
    if arguments.at is not None:
        origin = Origin("--at", timezone=keywords.get("timezone", UTC), near=time.time())
        if not (at := parse_time(arguments.at, origin)):
            raise InputError("--at must be a time such as 2026-09-21T14:30:00Z")
    with file_progress("Fetching series") as progress:
        diagnosed, fetched = diagnose_store(
            source, arguments.paths, database, at=at, progress=progress, **keywords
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
