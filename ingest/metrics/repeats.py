"""Reads an answer that differs from the one before only in its time and its values.

That is what a live service is sent, for each metric in each interval. Where each series ends is
found in one pass. All that lies between the points must then hash as it did before.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphsvc.ingest.metrics import scan
from graphsvc.ingest.metrics.points import Points, read_points
from graphsvc.ingest.metrics.scan import Floats, Offsets


class Shape(NamedTuple):
    """Of an answer with one point a series."""

    start: int  # of the first series
    strides: NDArray[np.int32]  # to each series' point, from the end of the value before it
    digest: int  # of those bytes
    closing: bytes  # what follows a value, to the end of its series


def shape_of(data: bytes, start: int, points: Offsets, ends: Offsets, closing: bytes) -> Shape:
    """Each span from `points` to `ends` is `":[[1,"2`."""
    befores = np.append(start, ends[:-1])
    strides = (points - befores).astype(np.int32)
    return Shape(start, strides, scan.digest(data, befores, points), closing)


def read_as(shape: Shape, data: bytes) -> tuple[Points, bytes] | None:
    """The points, and the answer without its series. None if it has another shape."""
    count, brackets = len(shape.strides), shape.closing.count(b"]")
    (found,) = scan.find(data, b"]")
    ends = found[: count * brackets : brackets] - shape.closing.index(b"]")
    if len(ends) != count or not data.startswith(shape.closing, ends[-1]):
        return None
    befores = np.append(shape.start, ends[:-1])
    points = befores + shape.strides
    stamp = data[points[0] : data.find(b'"', points[0] + 1) + 1]
    values = points + len(stamp)
    if not (stamp and (values < ends).all() and scan.all_begin_with(data, points, stamp)):
        return None
    if scan.digest(data, befores, points) != shape.digest:
        return None
    times, numbers = _times_in(stamp), scan.floats(scan.cut(data, values, ends))
    if times is None or numbers is None:
        return None
    envelope = data[: shape.start] + data[ends[-1] + len(shape.closing) :]
    return Points(times.copy(), numbers.reshape(count, 1).copy(), count), envelope


@lru_cache(maxsize=4)  # every metric of an interval has the same
def _times_in(stamp: bytes) -> Floats | None:
    points = read_points(stamp + b"0", np.array([0]), np.array([len(stamp) + 1]))
    return None if points is None else points.times
