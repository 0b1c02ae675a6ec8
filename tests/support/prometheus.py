"""Short ways to parse metrics and to look at the result."""

import math

from graphsvc.ingest.metrics.exposition import TextParser
from graphsvc.ingest.source import Origin

ORIGIN = Origin("scrape")


def scrape(text, extra=(), origin=ORIGIN):
    return TextParser(extra).parse(text.encode(), origin)


def samples(parsed):
    """Every known sample as (signal, part, lane, time or None, value), in order."""
    return sorted(
        (batch.signal, key.part, key.lane, None if math.isnan(time) else time, value)
        for batch in parsed.records.series
        for key, row in zip(batch.keys, batch.values.tolist(), strict=True)
        for time, value in zip(batch.times.tolist(), row, strict=True)
        if not math.isnan(value)
    )
