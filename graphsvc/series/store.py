"""Samples that no Prometheus keeps for us, in a folder of Parquet files of bounded size.

samples/<first>_<last>_<id>.parquet   one append: a row for each batch
keys/<digest>.parquet                 one list of keys, written once however often it is used
"""

import hashlib
import logging
import math
import os
import re
import threading
import uuid
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from graphsvc.model.errors import ConfigError
from graphsvc.model.records import PartRef, Problem, SeriesBatch, SeriesKey

FORMAT_VERSION = 1

_VERSION_KEY = b"graphsvc.series.version"
_KEY_COLUMNS = (*PartRef._fields, "lane")
_SEGMENT_NAME = re.compile(r"(-?\d+)_(-?\d+)_\w+\.parquet")
_REMEMBERED_KEYS = 6_000_000
_LIST_OVERHEAD = 100  # remembering a list costs about as much as so many keys
_DAMAGE = (OSError, pa.ArrowException, KeyError, ValueError)

log = logging.getLogger(__name__)


class _Segment(NamedTuple):
    last: int
    first: int
    size: int
    digests: frozenset[str]


class SeriesStore:
    """One process owns the folder, and others may read. `problems` lists the unreadable files."""

    def __init__(
        self, folder: Path | str, max_bytes: int, retention_s: float, *, read_only: bool = False
    ) -> None:
        self.max_bytes, self.retention_s = max_bytes, retention_s
        self.problems: list[Problem] = []
        self._read_only = read_only
        self._samples, self._keys = Path(folder, "samples"), Path(folder, "keys")
        self._lock = threading.RLock()
        # By id. The list is held too, so that no other can take its id.
        self._digests: dict[int, tuple[list[SeriesKey], str]] = {}
        self._remembered = 0
        for each in (self._samples, self._keys):
            each.mkdir(parents=True, exist_ok=True)
        self._segments = {
            path: self._describe(path, int(name[1]), int(name[2]))
            for path in sorted(self._samples.iterdir())
            if (name := _SEGMENT_NAME.fullmatch(path.name))
        }
        self._key_sizes = {path.stem: path.stat().st_size for path in self._keys.glob("*.parquet")}
        for unfinished in (*self._samples.glob("*.partial"), *self._keys.glob("*.partial")):
            if not read_only:
                unfinished.unlink()

    def append(self, batches: Iterable[SeriesBatch], now: float) -> None:
        """The samples are on disk when this returns. A NaN time is stored as `now`."""
        batches = [batch for batch in batches if batch.values.size]
        if not batches:
            return
        times = [np.nan_to_num(batch.times, nan=now) for batch in batches]
        first = math.floor(min(each[0] for each in times))
        last = math.ceil(max(each[-1] for each in times))
        with self._lock:
            digests = [self._save_keys(batch.keys) for batch in batches]
            table = pa.table(
                {
                    "signal": [batch.signal for batch in batches],
                    "keys": digests,
                    "times": pa.array(times, pa.large_list(pa.float64())),
                    "values": pa.array(
                        [batch.values.ravel() for batch in batches], pa.large_list(pa.float64())
                    ),
                }
            )
            path = self._samples / f"{first}_{last}_{uuid.uuid4().hex}.parquet"
            self._segments[path] = _Segment(last, first, _write(table, path), frozenset(digests))
            self.prune(-math.inf)  # by size alone, since the clock may be wrong

    def read(self, start: float, end: float) -> list[SeriesBatch]:
        """The samples from `start` to `end`, both included, oldest first."""
        found: list[SeriesBatch] = []
        lists: dict[str, list[SeriesKey] | None] = {}
        parts: dict[PartRef, PartRef] = {}
        with self._lock:
            for path, segment in sorted(self._segments.items(), key=lambda each: each[1].first):
                if segment.first <= end and segment.last >= start:
                    for digest in segment.digests - lists.keys():
                        lists[digest] = self._load_keys(digest, parts)
                    found += self._load_batches(path, lists, start, end)
        return found

    def prune(self, now: float) -> None:
        """Removes what is past its retention, then the oldest of the rest until it fits.

        The newest append stays even if it alone is too large, since it has been acknowledged.
        """
        with self._lock:
            oldest_first = sorted(self._segments, key=lambda path: self._segments[path].last)
            newest = next(reversed(self._segments), None)
            users = Counter(each for kept in self._segments.values() for each in kept.digests)
            size = self.size() - self._remove_keys(self._key_sizes.keys() - users.keys())
            for path in oldest_first:
                segment = self._segments[path]
                expired = segment.last < now - self.retention_s
                if expired or (size > self.max_bytes and path != newest):
                    path.unlink(missing_ok=True)
                    del self._segments[path]
                    users.subtract(segment.digests)
                    unused = [each for each in segment.digests if not users[each]]
                    size -= segment.size + self._remove_keys(unused)

    def size(self) -> int:
        """Bytes on disk."""
        with self._lock:
            samples = sum(segment.size for segment in self._segments.values())
            return samples + sum(self._key_sizes.values())

    def _describe(self, path: Path, first: int, last: int) -> _Segment:
        try:
            digests = frozenset(_read(path, ["keys"])["keys"].to_pylist())
        except _DAMAGE as error:
            self._report(path, error)
            digests = frozenset()
        return _Segment(last, first, path.stat().st_size, digests)

    def _save_keys(self, keys: list[SeriesKey]) -> str:
        _, digest = self._digests.get(id(keys), (None, ""))
        if digest in self._key_sizes:
            return digest
        columns = list(zip(*((*part, lane) for part, lane in keys), strict=True))
        digest = hashlib.sha256(orjson.dumps(columns)).hexdigest()[:32]
        if digest not in self._key_sizes:
            table = pa.table(dict(zip(_KEY_COLUMNS, columns, strict=True)))
            self._key_sizes[digest] = _write(table, self._keys / f"{digest}.parquet")
        self._digests[id(keys)] = (keys, digest)
        self._remembered += len(keys) + _LIST_OVERHEAD
        if self._remembered > _REMEMBERED_KEYS:
            self._digests, self._remembered = {}, 0
        return digest

    def _remove_keys(self, digests: Iterable[str]) -> int:
        freed = 0
        for digest in digests:
            (self._keys / f"{digest}.parquet").unlink(missing_ok=True)
            freed += self._key_sizes.pop(digest, 0)
        return freed

    def _load_keys(self, digest: str, parts: dict[PartRef, PartRef]) -> list[SeriesKey] | None:
        path = self._keys / f"{digest}.parquet"
        try:
            table = _read(path)
            *of_parts, lanes = (table[name].to_pylist() for name in _KEY_COLUMNS)
        except _DAMAGE as error:
            self._report(path, error)
            # The next append of these keys writes them again, which mends the older samples too.
            self._remove_keys([] if self._read_only else [digest])
            return None
        shared = (parts.setdefault(part, part) for part in map(PartRef, *of_parts))
        return list(map(SeriesKey, shared, lanes))

    def _load_batches(
        self, path: Path, lists: dict[str, list[SeriesKey] | None], start: float, end: float
    ) -> list[SeriesBatch]:
        batches = []
        try:
            table = _read(path)
            columns = (table[name] for name in ("signal", "keys", "times", "values"))
            for signal, digest, times, values in zip(*columns, strict=True):
                times = times.values.to_numpy()
                wanted = (start <= times) & (times <= end)
                if (keys := lists.get(digest.as_py())) and wanted.any():
                    matrix = values.values.to_numpy().reshape(len(keys), len(times))
                    batches.append(
                        SeriesBatch(signal.as_py(), keys, times[wanted], matrix[:, wanted])
                    )
        except _DAMAGE as error:
            self._report(path, error)
        return batches

    def _report(self, path: Path, error: Exception) -> None:
        if all(problem.file != str(path) for problem in self.problems):
            cause = f"is damaged, and its samples are skipped ({' '.join(str(error).split())})"
            self.problems.append(Problem(str(path), cause))
            log.warning("%s", self.problems[-1])


def _write(table: pa.Table, path: Path) -> int:
    partial = path.with_suffix(".partial")
    try:
        with partial.open("wb") as file:
            pq.write_table(
                table.replace_schema_metadata({_VERSION_KEY: str(FORMAT_VERSION)}),
                file,
                compression="zstd",
                use_dictionary=False,
                write_statistics=False,
                write_page_checksum=True,
            )
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    return path.stat().st_size


def _read(path: Path, columns: list[str] | None = None) -> pa.Table:
    with pq.ParquetFile(path, page_checksum_verification=True) as file:
        version = int((file.schema_arrow.metadata or {})[_VERSION_KEY])
        if version > FORMAT_VERSION:
            raise ConfigError(
                f"{path}: written by a newer graphsvc (format {version}, and this one reads "
                f"{FORMAT_VERSION}); upgrade, or use another folder"
            )
        return file.read(columns)
