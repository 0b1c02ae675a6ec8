"""A short way to write the rows of one exporter."""

from typing import Any

from graphsvc.ingest.metrics.metric import Metric


def exporter(prefix: str, part: str, *rows: tuple[Any, ...], **common: Any) -> list[Metric]:
    """Each row is a name without the prefix, a signal and, perhaps, a dict of other fields."""
    return [
        Metric(f"{prefix}(?:{name})" if "|" in name else prefix + name, part, signal, **fields)
        for name, signal, *more in rows
        for fields in [common | dict(*more)]
    ]
