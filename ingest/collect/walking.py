"""Lists the files under a folder. The service does so every interval, for thousands of hosts."""

import os
import stat
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from graphsvc.ingest.limits import MAX_FILES
from graphsvc.model.errors import LimitError
from graphsvc.model.records import Problem

Identity = tuple[int, int]  # device and inode
_Entry = tuple[str, tuple[str, ...]]  # a path and its parts

# A folder can change twice within one tick of its times, and a file server's clock may trail ours.
_SETTLED_S = 60.0


class Found(NamedTuple):
    path: str
    parts: tuple[str, ...]  # the end of its path
    status: os.stat_result


def identity(status: os.stat_result) -> Identity:
    return status.st_dev, status.st_ino


class Listings:
    """What folders hold, kept from one walk to the next. Listing one costs five times a `stat`."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[object, list[_Entry]]] = {}
        self._used: set[str] = set()

    def of(self, folder: Found) -> list[_Entry]:
        status = folder.status
        version = status.st_ino, status.st_mtime_ns, status.st_ctime_ns, folder.parts
        self._used.add(folder.path)
        kept = self._kept.get(folder.path)
        if kept and kept[0] == version:
            return kept[1]
        with os.scandir(folder.path) as listing:
            paths = sorted((each.name, each.path) for each in listing if not is_hidden(each.name))
        entries = [(path, (*folder.parts, name)) for name, path in paths]
        if time.time() - status.st_ctime > _SETTLED_S:
            self._kept[folder.path] = version, entries
        return entries

    def forget_unused(self) -> None:
        for path in self._kept.keys() - self._used:
            del self._kept[path]
        self._used = set()


def walk(
    folder: Path,
    problems: list[Problem],
    above: tuple[str, ...] = (),
    listings: Listings | None = None,
) -> Iterator[Found]:
    """In order of name, and each folder's own files first. Links are followed."""
    seen: set[Identity] = set()
    count, listings = 0, listings or Listings()
    waiting = [Found(str(folder), above, folder.stat())]
    while waiting:
        parent = waiting.pop()
        if (own := identity(parent.status)) in seen:  # a link leads back
            continue
        seen.add(own)
        try:
            entries = listings.of(parent)
        except OSError as error:
            problems.append(Problem(parent.path, error.strerror or str(error)))
            continue
        folders = []
        for path, parts in entries:
            try:
                status = os.stat(path)  # noqa: PTH116 - a Path would double the time
            except OSError:
                status = None
            if status and stat.S_ISDIR(status.st_mode):
                folders.append(Found(path, parts, status))
            elif not (status and stat.S_ISREG(status.st_mode)):
                problems.append(Problem(path, "is not a file that can be read"))
            elif (count := count + 1) > MAX_FILES:
                raise LimitError(f"holds more than {MAX_FILES:,} files", str(folder))
            else:
                yield Found(path, parts, status)
        waiting += reversed(folders)


def is_hidden(name: str) -> bool:
    return name == "__MACOSX" or (name.startswith(".") and name != "..")
