"""Arguments and output that several commands share."""

import argparse
import getpass
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


def add_prometheus(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument(
        "--prometheus", metavar="URL", help=f"{purpose}; a token goes in PROMETHEUS_TOKEN"
    )


def user_name() -> str:
    """The name that a command's deeds are recorded under."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"uid {os.getuid()}"


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2, default=lambda scalar: scalar.item()))


@contextmanager
def file_progress(doing: str = "Reading files") -> Iterator[Callable[[str, int, int], None]]:
    """A bar on a terminal's standard error, which goes away afterwards."""
    import logging

    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task(doing, total=None)

        def show(_file: str, done: int, total: int) -> None:
            stage = doing if done + 1 < total else "Loading the graph and scoring"
            bar.update(task, description=stage, completed=done, total=total + 1)

        class Loading(logging.Handler):
            def emit(self, record: logging.LogRecord) -> None:
                bar.update(task, description=record.getMessage().capitalize())

        log, handler = logging.getLogger("graphsvc.graph.sync"), Loading()
        log.setLevel(logging.INFO)
        log.addHandler(handler)
        try:
            yield show
        finally:
            log.removeHandler(handler)
