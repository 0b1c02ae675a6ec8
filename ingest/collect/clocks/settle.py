"""Puts records from many sources on one clock."""

from typing import NamedTuple

from graphsvc.ingest.collect.clocks.present import up_to_the_present
from graphsvc.ingest.collect.clocks.skew import correct_clocks
from graphsvc.ingest.collect.clocks.spans import metrics_span
from graphsvc.model.records import Records


class Settled(NamedTuple):
    records: Records
    now: float | None
    corrections: list[str]


def on_one_clock(records: Records) -> Settled:
    """What is out of line is corrected where other sources settle it, and otherwise set aside."""
    span = metrics_span(records.series)
    records, corrected = correct_clocks(records, span)
    records, now, set_aside = up_to_the_present(records, span)
    return Settled(records, now, corrected + set_aside)
