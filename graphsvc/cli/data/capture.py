"""`graphsvc capture`: saves a live incident as a folder."""

import argparse
import re
import shlex
import sys
import time
from pathlib import Path

from graphsvc.model.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--job", required=True, metavar="ID")
    parser.add_argument("--config", type=Path, metavar="FILE", help="the service's")
    parser.add_argument("--at", metavar="TIME", help="the window's end, in ISO 8601 (default: now)")
    parser.add_argument("--output", type=Path, metavar="FOLDER", help="default: incident-ID")


def run(arguments: argparse.Namespace) -> int:
    from graphsvc.ingest.source import Origin
    from graphsvc.ingest.timestamps import parse_time
    from graphsvc.service.config import load_config
    from graphsvc.service.stores.capture import capture

    config, now = load_config(arguments.config), time.time()
    at = parse_time(arguments.at, Origin("--at", timezone=config.zone)) if arguments.at else now
    if at is None or at > now:
        raise InputError("--at must be a time in the past, such as 2026-09-21T14:30:00Z")
    folder = arguments.output or Path("incident-" + re.sub(r"[^\w.-]", "_", arguments.job))
    for failure in capture(config, arguments.job, at, folder):
        print(f"graphsvc: {ascii(failure)[1:-1]}", file=sys.stderr)
    command = shlex.join(["graphsvc", "diagnose", str(folder), "--job", arguments.job])
    print(f"Saved. To read it, here or anywhere: {command}")
    return 0
