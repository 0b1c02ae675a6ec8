"""Reads the `[time,"value"]` pairs of a query's answer straight into a matrix."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.ingest.metrics import scan
from graphsvc.ingest.metrics.samples import to_matrix
from graphsvc.ingest.metrics.scan import Floats, Offsets
from graphsvc.ingest.timestamps import from_epochs

# All that stands between two values, or between the key "values" and the first.
_GAP = rf'^"\s*(?::\s*\[?|\]\s*,)\s*\[\s*(?P<time>{scan.NUMBER})\s*,\s*"$'
_CHUNK_BYTES = 1 << 20
_SAMPLED_SPANS = 64


class Points(NamedTuple):
    times: Floats
    matrix: Floats  # one row a series
    samples: int


class _Chunk(NamedTuple):
    counts: Offsets  # of each series' points
    times: Floats  # for each point; or, if every series has the same, for one series
    values: Floats


def read_points(data: bytes, starts: Offsets, ends: Offsets) -> Points | None:
    """Each span is `":[[1,"2"],[3,"4`, or `":[1,"2`. None if one is anything else."""
    # Chunks of about the same size keep the work in the processor's cache.
    edges = np.flatnonzero(np.diff(np.cumsum(ends - starts) // _CHUNK_BYTES, prepend=-1))
    chunks = []
    for first, last in zip(edges, (*edges[1:], len(starts)), strict=True):
        chunk = _read_each_once(scan.cut(data, starts[first:last], ends[first:last]))
        if chunk is None:
            return None
        chunks.append(chunk)
    values = np.concatenate([chunk.values for chunk in chunks])
    counts = np.concatenate([chunk.counts for chunk in chunks])
    axis = chunks[0].times
    if (
        (counts == len(axis)).all()
        and (np.diff(axis) > 0).all()
        and all(np.array_equal(chunk.times, axis) for chunk in chunks)
    ):
        return Points(axis, values.reshape(len(counts), len(axis)), len(values))
    times = np.concatenate([np.resize(chunk.times, len(chunk.values)) for chunk in chunks])
    rows = np.repeat(np.arange(len(counts)), counts)
    return Points(*to_matrix(len(counts), rows, times, values), len(values))


def _read_each_once(spans: pa.Array) -> _Chunk | None:
    """Most error counters, states and speeds have the very points that many others have."""
    some = spans[:_SAMPLED_SPANS]
    if 2 * len(scan.distinct(some)[0]) > len(some):
        return _read_chunk(spans)
    different, places = scan.distinct(spans)
    chunk = _read_chunk(different)
    if chunk is None or (chunk.counts != len(chunk.times)).any():
        return chunk and _read_chunk(spans)
    values = chunk.values.reshape(len(different), -1)[places].ravel()
    return _Chunk(chunk.counts[places], chunk.times, values)


def _read_chunk(spans: pa.Array) -> _Chunk | None:
    buffer, bounds = scan.packed(spans)
    (quotes,) = scan.find(buffer, b'"')
    counts, odd = np.divmod(np.diff(np.searchsorted(quotes, bounds)), 2)
    if odd.any():
        return None
    offsets = np.append(quotes, len(buffer))
    offsets[1::2] += 1
    gaps_and_values = scan.between(buffer, offsets)
    gaps, texts = (scan.take(gaps_and_values, np.arange(side, len(quotes), 2)) for side in (0, 1))
    if _all_alike(gaps, counts):
        gaps = gaps[: counts[0]]
    times, values = _read_times(gaps), scan.floats(texts)
    return None if times is None or values is None else _Chunk(counts, times, values)


def _all_alike(gaps: pa.Array, counts: Offsets) -> bool:
    buffer, bounds = scan.packed(gaps)
    if (counts != counts[0]).any() or len(buffer) != len(counts) * bounds[counts[0]]:
        return False
    by_series = np.frombuffer(buffer, np.uint8).reshape(len(counts), -1)
    return bool((by_series[1:] == by_series[:-1]).all())


def _read_times(gaps: pa.Array) -> Floats | None:
    different, places = scan.distinct(gaps)
    found = pc.extract_regex(different, _GAP)
    numbers = None if found.null_count else scan.floats(found.field("time"))
    if numbers is None or np.isnan(times := from_epochs(numbers)).any():
        return None
    return times[places]
