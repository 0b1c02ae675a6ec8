"""Unpacks tar and zip archives. A member's name is only a label, never a path that is written."""

import calendar
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from graphsvc.ingest import limits
from graphsvc.model.errors import InputError, LimitError
from graphsvc.model.records import Problem

_DAMAGE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    ValueError,
    RuntimeError,  # zip: encrypted, or an unknown compression
)


@dataclass(frozen=True, slots=True)
class Member:
    name: str
    path: Path
    modified: float


def is_archive(path: Path) -> bool:
    if not path.is_file():
        return False
    with suppress(*_DAMAGE):
        if _is_zip(path):
            return True
        with tarfile.open(path, "r|*") as archive:
            return archive.next() is not None
    return False


def unpack(path: Path, scratch: Path, problems: list[Problem]) -> list[Member]:
    """Copies each regular file into `scratch` under a number. Links and devices are left out."""
    allowed = min(limits.MAX_ARCHIVE_BYTES, limits.most_unzipped(path.stat().st_size))
    too_large = LimitError(f"unpacks to more than {limits.size_text(allowed)}", str(path))
    members: list[Member] = []
    left = allowed
    try:
        entries = _zip_entries(path) if _is_zip(path) else _tar_entries(path)
        for count, (name, size, modified, stream) in enumerate(entries):
            if count >= limits.MAX_FILES:
                raise LimitError(f"holds more than {limits.MAX_FILES:,} files", str(path))
            if (left := left - max(size, 0)) < 0:  # neither format yields more than it declares
                raise too_large
            if stream:
                member = Member(name, scratch / str(count), modified)
                with stream, member.path.open("wb") as copy:
                    while chunk := stream.read(limits.MIB):
                        copy.write(chunk)
                members.append(member)
    except _DAMAGE as error:
        if not members:
            raise InputError(f"cannot be unpacked: {error}", str(path)) from error
        problems.append(Problem(str(path), f"cannot be unpacked past {members[-1].name}: {error}"))
    return members


def _is_zip(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(4) == b"PK\x03\x04"


def _tar_entries(path: Path) -> Iterator[tuple[str, int, float, IO[bytes] | None]]:
    with tarfile.open(path, "r|*") as archive:
        for entry in archive:
            stream = archive.extractfile(entry) if entry.isfile() else None
            yield entry.name, entry.size, entry.mtime, stream


def _zip_entries(path: Path) -> Iterator[tuple[str, int, float, IO[bytes] | None]]:
    with zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            year, month, *rest = entry.date_time
            modified = calendar.timegm((year, min(max(month, 1), 12), *rest))
            stream = None if entry.is_dir() else archive.open(entry)
            yield entry.filename.replace("\\", "/"), entry.file_size, modified, stream
