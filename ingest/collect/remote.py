"""Parses Prometheus' answers on other machines.

Nearly every answer lists the same series as the last. Their names cost more to receive than the
answer does to parse, so a worker sends them only when they are new.
"""

import hashlib
import pickle
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from threading import get_ident

from graphsvc.ingest.collect.combining import STANDING, only
from graphsvc.ingest.metrics.metric import Metric
from graphsvc.ingest.metrics.query import RangeParser
from graphsvc.ingest.source import Origin, Parsed
from graphsvc.model.records import Records, SeriesKey
from graphsvc.model.tasks import Spread

_MOST_DIGESTS = 64


@dataclass
class _Names:
    devices: Records
    keys: list[list[SeriesKey]]  # of each batch


class RemoteRangeParser:
    """Keep one for each source. Like `RangeParser`, it gives the same lists for the same series."""

    def __init__(self, extra: Sequence[Metric], spread: Spread) -> None:
        self._extra, self._spread = tuple(extra), spread
        # By metric. Two workers may pickle equal names differently, so each has several digests.
        self._known: dict[str, tuple[_Names, list[bytes]]] = {}

    def parse(self, data: bytes, origin: Origin) -> Parsed:
        names, digests = self._known.get(origin.file) or (_Names(Records(), []), [])
        ((bare, digest, sent),) = self._spread(
            [partial(_parse, data, origin, self._extra, digests)]
        )
        if sent is not None:
            if sent != names:
                names, digests = sent, []
            self._known[origin.file] = names, [digest, *digests][:_MOST_DIGESTS]
        batches = zip(bare.records.series, names.keys, strict=True)
        series = [replace(batch, keys=keys) for batch, keys in batches]
        records = replace(names.devices, series=series, problems=bare.records.problems)
        return replace(bare, records=records)


def _parse(
    data: bytes, origin: Origin, extra: tuple[Metric, ...], known: list[bytes]
) -> tuple[Parsed, bytes, _Names | None]:
    parsed = _parser(pickle.dumps(extra), get_ident()).parse(data, origin)
    records = parsed.records
    names = _Names(only(records, STANDING), [batch.keys for batch in records.series])
    digest = hashlib.blake2b(pickle.dumps(names)).digest()
    series = [replace(batch, keys=[]) for batch in records.series]
    bare = replace(parsed, records=Records(series=series, problems=records.problems))
    return bare, digest, None if digest in known else names


@lru_cache(maxsize=64)
def _parser(pickled_metrics: bytes, thread: int) -> RangeParser:
    """One a thread. What it remembers saves time, and changes no result."""
    return RangeParser(pickle.loads(pickled_metrics))
