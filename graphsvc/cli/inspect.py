"""`graphsvc inspect`: what is understood in one file."""

import argparse
import json
from pathlib import Path

from graphsvc.ingest.collect.archives import is_archive
from graphsvc.ingest.collect.origins import folder_parts, origin_of
from graphsvc.ingest.document import document_from_path
from graphsvc.ingest.read import parse
from graphsvc.ingest.timestamps import parse_timezone
from graphsvc.model.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=Path, metavar="PATH", help="one file, plain or gzipped")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument(
        "--timezone", default="UTC", metavar="ZONE", help="of times that have none (default: UTC)"
    )


def run(arguments: argparse.Namespace) -> int:
    path: Path = arguments.path
    if path.is_dir() or is_archive(path):
        raise InputError("inspect reads one file; give a folder or archive to diagnose", str(path))
    parts = (*folder_parts(path.parent), path.name)
    origin = origin_of(str(path), parts, parse_timezone(arguments.timezone), None)
    parsed = parse(document_from_path(path, origin))
    problems = [str(problem) for problem in parsed.records.problems]
    if arguments.json:
        print(json.dumps({"format": parsed.format, "counts": parsed.counts, "problems": problems}))
        return 0
    print(f"{path}: {parsed.format}")
    for name, count in parsed.counts.items():
        print(f"{count:>10,}  {name.replace('_', ' ')}")
    for problem in problems:
        print(f"problem: {problem}")
    return 0
