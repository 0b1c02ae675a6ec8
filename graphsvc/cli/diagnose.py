"""`graphsvc diagnose`: from files to the faulty part."""

import argparse
import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphsvc.cli.options import add_prometheus, file_progress, print_json
from graphsvc.graph.connection import starting
from graphsvc.ingest.collect.origins import STANDARD_INPUT
from graphsvc.ingest.timestamps import parse_timezone
from graphsvc.model.errors import InputError

if TYPE_CHECKING:
    from graphsvc.service.snapshot import Diagnosed

_SMALL_BYTES, _BLOCK_BYTES = 8 << 20, 4096


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        type=Path,
        metavar="PATH",
        help="a folder, an archive, or files; - is standard input",
    )
    add_prometheus(parser, "fetch the series from this server")
    parser.add_argument("--loki", metavar="URL", help="fetch job and kernel logs from this server")
    parser.add_argument(
        "--loki-query",
        action="append",
        default=[],
        metavar="LOGQL",
        help="the lines to fetch; may be repeated (default: those of the config's sources)",
    )
    parser.add_argument(
        "--at",
        metavar="TIME",
        help="with a server, the moment to diagnose (default: the newest)",
    )
    parser.add_argument("--job", metavar="ID", help="report on this job; the others are evidence")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument(
        "--html", type=Path, metavar="FILE", help="also write the report as one HTML file"
    )
    parser.add_argument(
        "--cluster", metavar="NAME", help="the snapshot's name (default: the folder's)"
    )
    parser.add_argument(
        "--timezone",
        metavar="ZONE",
        help="of times that have none (default: the config's, or what the other data show, or UTC)",
    )
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="take faults, metrics and timezone from it"
    )
    parser.add_argument(
        "--dask-scheduler", metavar="ADDRESS", help="parse the files on this Dask cluster"
    )


def run(arguments: argparse.Namespace) -> int:
    site = _site_settings(arguments)
    has_server = arguments.prometheus is not None or arguments.loki is not None
    if arguments.loki_query and arguments.loki is None:
        raise InputError("--loki-query needs --loki URL")
    if not has_server and not arguments.paths:
        raise InputError("give a folder, an archive or files, or --prometheus URL")
    if not has_server and arguments.at is not None:
        raise InputError(
            "--at needs --prometheus or --loki; files are diagnosed at their newest time"
        )
    for path in arguments.paths:
        if path != STANDARD_INPUT and not path.exists():
            raise InputError("no such file or folder", str(path))
    if STANDARD_INPUT in arguments.paths and sys.stdin.isatty():
        raise InputError("nothing is piped in; try `cat job.log | graphsvc diagnose -`", "-")
    if arguments.html:
        _check_report_file(arguments.html)
    is_brief = arguments.prometheus is None and _are_small(arguments.paths)
    with starting(brief=is_brief) as pending, ExitStack() as cleanup:
        # pandas takes a second to import, and Neo4j can be starting meanwhile.
        from graphsvc.cli.terminal import print_first_finding, print_report
        from graphsvc.service.runtime.dask_workers import Workers
        from graphsvc.service.snapshot import diagnose_paths

        workers = None
        if arguments.dask_scheduler is not None:
            workers = cleanup.enter_context(closing(Workers(arguments.dask_scheduler)))
        site.update(cluster=arguments.cluster, job=arguments.job, spread=workers)
        more: dict[str, Any] = {}
        if not has_server:
            site["show_first"] = print_first_finding if pending.is_starting() else None
            with file_progress() as progress:
                diagnosed = diagnose_paths(arguments.paths, pending.wait, progress=progress, **site)
        elif arguments.prometheus is None:
            from graphsvc.cli.from_store import diagnose_from_loki

            diagnosed = diagnose_from_loki(arguments, pending.wait, site)
        else:
            from graphsvc.cli.from_store import diagnose_from_store

            diagnosed, more["fetched"] = diagnose_from_store(arguments, pending.wait, site)
        if arguments.html:
            _write_report(arguments.html, diagnosed, arguments.job)
        if arguments.json:
            print_json(diagnosed.report.to_json() | more)
        else:
            print_report(diagnosed.report)
    return 0


def _are_small(paths: list[Path]) -> bool:
    """So small that Neo4j will spend longer on its start than on their graph."""
    total = 0
    for path in paths:
        for file in path.rglob("*") if path.is_dir() else [path]:
            with suppress(OSError):  # whoever reads it will say why
                total += max(_BLOCK_BYTES, file.stat().st_size)
            if total > _SMALL_BYTES:
                return False
    return True


def _site_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """As keywords of `diagnose_paths`."""
    site: dict[str, Any] = {}
    if arguments.config is not None:
        from graphsvc.service.config import load_config

        config = load_config(arguments.config)
        site.update(timezone=config.zone, extra_metrics=config.metrics, catalogue=config.catalogue)
        site.update(job_labels=config.job_labels)
    if arguments.timezone is not None:
        site["timezone"] = parse_timezone(arguments.timezone)
    return site


def _check_report_file(path: Path) -> None:
    """In `--html steps.csv nccl.log`, the report's name was forgotten, and an input is at risk."""
    if path.is_dir():
        raise InputError("is a folder; --html needs the name of a file", str(path))
    if not path.absolute().parent.is_dir():
        raise InputError("its folder does not exist", str(path))
    if path.is_file() and path.stat().st_size and path.suffix.lower() not in (".html", ".htm"):
        raise InputError("exists, and --html replaces only an .html file", str(path))


def _write_report(path: Path, diagnosed: "Diagnosed", job: str | None) -> None:
    from graphsvc.service.views import Views
    from graphsvc.web.report import html_report

    flow = diagnosed.flow
    page = html_report(Views(flow.database, flow.cluster, flow=flow), diagnosed.report, job)
    try:
        path.write_bytes(page)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", str(path)) from error
