"""Lists the files under a folder. The service does so every interval, for thousands of hosts."""

import os
import stat
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from graphsvc.ingest.limits import MAX_FILES
from graphsvc.model.errors import LimitError
from graphsvc.model.records import Problem

Identity = tuple[int, int]  # device and inode


class Found(NamedTuple):
    path: str
    parts: tuple[str, ...]  # of its path, below the folder
    status: os.stat_result


def identity(status: os.stat_result) -> Identity:
    return status.st_dev, status.st_ino


def walk(folder: Path, problems: list[Problem]) -> Iterator[Found]:
    """In order of name, and each folder's own files first. Links are followed."""
    seen: set[Identity] = set()
    count = 0
    waiting = [Found(str(folder), (), folder.stat())]
    while waiting:
        parent = waiting.pop()
        if identity(parent.status) in seen:  # a link leads back
            continue
        seen.add(identity(parent.status))
        folders = []
        for found in _entries(parent, problems):
            if stat.S_ISDIR(found.status.st_mode):
                folders.append(found)
            elif (count := count + 1) > MAX_FILES:
                raise LimitError(f"holds more than {MAX_FILES:,} files", str(folder))
            else:
                yield found
        waiting += reversed(folders)


def is_hidden(name: str) -> bool:
    return name == "__MACOSX" or (name.startswith(".") and name != "..")


def _entries(folder: Found, problems: list[Problem]) -> Iterator[Found]:
    try:
        with os.scandir(folder.path) as listing:
            entries = sorted(listing, key=attrgetter("name"))
    except OSError as error:
        problems.append(Problem(folder.path, error.strerror or str(error)))
        return
    for entry in entries:
        if is_hidden(entry.name):
            continue
        try:
            status = entry.stat()
        except OSError:
            status = None
        if status and (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
            yield Found(entry.path, (*folder.parts, entry.name), status)
        else:
            problems.append(Problem(entry.path, "is not a file that can be read"))
