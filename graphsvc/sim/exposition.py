"""Scrapes as Prometheus text, as range-query JSON, and as the model's own batches."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.model.records import SeriesBatch, SeriesKey
from graphsvc.sim.cluster import Floats
from graphsvc.sim.metrics import Labeller, Metric, Space
from graphsvc.sim.scraper import BLANK, Scrape

SERIES_PER_CHUNK = 8192


class Exposition:
    def __init__(self, labeller: Labeller) -> None:
        self._labeller = labeller
        self._text_labels = cache(self._make_text_labels)
        self._json_labels = cache(self._make_json_labels)
        self._keys = cache(self._make_keys)

    def text(self, scrape: Scrape, time: float | None) -> bytes:
        ending = "\n" if time is None else f" {time * 1000:.0f}\n"
        chunks = []
        for metric, values in scrape.items():
            present = ~np.isnan(values)
            labels = self._text_labels(metric.space).filter(present)
            chunks.append(
                f"# TYPE {metric.name} {'counter' if metric.counter else 'gauge'}\n".encode()
            )
            chunks.append(
                _bytes(_join(metric.name, labels, _strings(metric, values[present]), ending))
            )
        return b"".join(chunks)

    def range_json(self, metric: Metric, times: Floats, values: Floats) -> Iterator[bytes]:
        """The pieces of one response. `values` has a row a series and a column a time."""
        yield b'{"status":"success","data":{"resultType":"matrix","result":['
        stamps = pa.array([f'[{f"{time:.3f}".rstrip("0").rstrip(".")},"' for time in times])
        rows = np.flatnonzero(~np.isnan(values).all(axis=1))
        for first in range(0, len(rows), SERIES_PER_CHUNK):
            chosen = rows[first : first + SERIES_PER_CHUNK]
            chunk = values[chosen]
            present = ~np.isnan(chunk)
            points = _join(
                stamps.take(np.nonzero(present)[1]), _strings(metric, chunk[present]), ""
            )
            offsets = np.concatenate([[0], present.sum(axis=1).cumsum()]).astype(np.int32)
            series = pc.binary_join(pa.ListArray.from_arrays(offsets, points), '"],')
            head = f',{{"metric":{{"__name__":"{metric.name}",'
            labels = self._json_labels(metric.space).take(chosen)
            yield _bytes(_join(head, labels, ',"values":[', series, '"]]}'))[first == 0 :]
        yield b"]}}"

    def batches(self, times: Floats, scrapes: Sequence[Scrape]) -> list[SeriesBatch]:
        batches = []
        for metric in scrapes[0]:
            values = np.column_stack([scrape[metric] for scrape in scrapes])
            if metric.space == "gpu":
                values[values == BLANK] = np.nan
            keys = self._keys(metric.space, metric.lane)
            batches.append(SeriesBatch(metric.signal, keys, times, values / metric.scale))
        return batches

    def _make_keys(self, space: Space, lane: str) -> list[SeriesKey]:
        return [SeriesKey(part, lane) for part in self._labeller.parts(space)]

    def _all_labels(self, space: Space) -> Iterator[dict[str, str]]:
        return (self._labeller.labels(space, i) for i in range(self._labeller.size(space)))

    def _make_text_labels(self, space: Space) -> Any:
        pairs = (",".join(f'{k}="{v}"' for k, v in row.items()) for row in self._all_labels(space))
        return pa.array([f"{{{text}}} " for text in pairs])

    def _make_json_labels(self, space: Space) -> Any:
        return pa.array([orjson.dumps(row)[1:] for row in self._all_labels(space)], pa.string())


def _strings(metric: Metric, values: Floats) -> Any:
    return pa.array(values if metric.digits else values.astype(np.int64)).cast(pa.string())


def _join(*columns: Any) -> Any:
    return pc.binary_join_element_wise(*columns, "")


def _bytes(strings: Any) -> bytes:
    if not len(strings):
        return b""
    _, offsets, data = strings.buffers()
    return bytes(data[: int(np.frombuffer(offsets, np.int32)[len(strings)])])
