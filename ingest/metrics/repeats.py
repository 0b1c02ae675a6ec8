"""Reads an answer that differs from the one before only in its times and its values.

That is what a live service is sent, for each metric in each interval. Where each series ends is
guessed, or else found in one pass. All that lies between the points must then hash as it did.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from graphsvc.ingest.metrics import scan
from graphsvc.ingest.metrics.points import Points, read_points
from graphsvc.ingest.metrics.scan import Floats, Offsets

_CHUNK_SERIES = 12_000  # about as many as stay in the processor's cache


class Shape:
    """Each span from `points` to `ends` is `":[[1,"2`, perhaps with more points."""

    def __init__(
        self, data: bytes, start: int, points: Offsets, ends: Offsets, closing: bytes
    ) -> None:
        self._start = start  # of the first series
        self._closing = closing  # what follows a series' last value
        befores = np.append(start, ends[:-1])
        self._strides = _narrow(points - befores)
        self._digest = _Digest(data, befores, points).whole()
        self._size, self._widths = len(data), _narrow(ends - points)

    def read(self, data: bytes) -> tuple[Points, bytes] | None:
        """The points, and the answer without its series. None if it has another shape."""
        for ends in self._likely_ends(data):
            befores = np.append(self._start, ends[:-1])
            starts = befores + self._strides
            if not (data.startswith(self._closing, ends[-1]) and (starts < ends).all()):
                continue
            digest = _Digest(data, befores, starts)
            points = _one_each(data, starts, ends, digest)
            if digest.whole() == self._digest and (
                points := points or read_points(data, starts, ends)
            ):
                self._size, self._widths = len(data), _narrow(ends - starts)
                return points, data[: self._start] + data[ends[-1] + len(self._closing) :]
        return None

    def _likely_ends(self, data: bytes) -> Iterator[Offsets]:
        # Error counters, states and speeds seldom gain or lose a digit.
        if len(data) == self._size:
            sizes = np.add(self._strides, self._widths, dtype=np.int64)
            yield self._start + sizes.cumsum()
        (braces,) = scan.find(data, b"}")
        ends = braces[1 : 2 * len(self._strides) : 2] - (len(self._closing) - 1)
        if len(ends) == len(self._strides):
            yield ends


class _Digest:
    """Of the pieces between points. It goes through them once, a chunk at a time."""

    def __init__(self, data: bytes, starts: Offsets, ends: Offsets) -> None:
        self._hashed = xxhash.xxh3_64()
        self.chunks = self._hashing(data, starts, ends)

    def whole(self) -> int:
        for _ in self.chunks:
            pass
        return self._hashed.intdigest()

    def _hashing(self, data: bytes, starts: Offsets, ends: Offsets) -> Iterator[slice]:
        for at in range(0, len(starts), _CHUNK_SERIES):
            some = slice(at, at + _CHUNK_SERIES)
            self._hashed.update(scan.packed(scan.cut(data, starts[some], ends[some]))[0])
            yield some


def _one_each(data: bytes, starts: Offsets, ends: Offsets, digest: _Digest) -> Points | None:
    """If all series have one point, at the same time. Each chunk is read just as it is hashed."""
    stamp = data[starts[0] : data.find(b'"', starts[0] + 1) + 1]
    values, numbers = starts + len(stamp), np.empty((len(starts), 1))
    if not (stamp and (values < ends).all()) or (times := _times_in(stamp)) is None:
        return None
    for some in digest.chunks:
        if not scan.all_begin_with(data, starts[some], stamp):
            return None
        if (read := scan.floats(scan.cut(data, values[some], ends[some]))) is None:
            return None
        numbers[some, 0] = read
    return Points(times.copy(), numbers, len(numbers))


def _narrow(sizes: Offsets) -> NDArray[Any]:
    return sizes.astype(np.min_scalar_type(sizes.max()))


@lru_cache(maxsize=4)  # every metric of an interval has the same
def _times_in(stamp: bytes) -> Floats | None:
    points = read_points(stamp + b"0", np.array([0]), np.array([len(stamp) + 1]))
    return None if points is None else points.times
