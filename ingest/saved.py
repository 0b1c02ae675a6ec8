"""Records as JSON: what the service keeps of its past, and what `graphsvc capture` writes."""

import json
from functools import cache
from typing import Any

import orjson

from graphsvc.ingest.source import Document, Parsed, Source
from graphsvc.model import records as model
from graphsvc.model.errors import InputError
from graphsvc.model.records import PartRef, Records, SeriesBatch, SeriesKey

FORMAT = "graphsvc-records"
VERSION = 1

# Steps have formats of their own, and processes have been made into ranks.
_TYPES: dict[str, Any] = {
    "hosts": list[model.HostRecord],
    "gpus": list[model.GpuRecord],
    "nics": list[model.NicRecord],
    "switches": list[model.SwitchRecord],
    "cables": list[model.CableRecord],
    "tree": list[model.TreeSwitchRecord],
    "jobs": list[model.JobRecord],
    "ranks": list[model.RankRecord],
    "communicators": list[model.CommunicatorRecord],
    "channels": list[model.ChannelRecord],
    "collectives": list[model.CollectiveRecord],
    "events": list[model.EventRecord],
    "alerts": list[model.AlertRecord],
}


def dump_records(records: Records) -> bytes:
    document: dict[str, Any] = {"format": FORMAT, "version": VERSION}
    for name in _TYPES:
        if items := getattr(records, name):
            document[name] = _adapter(name).dump_python(items, warnings=False)
    if records.series:
        lists = {id(batch.keys): batch.keys for batch in records.series}
        place = {each: number for number, each in enumerate(lists)}
        document["keys"] = list(lists.values())
        document["series"] = [
            {"signal": b.signal, "keys": place[id(b.keys)], "times": b.times, "values": b.values}
            for b in records.series
        ]
    return json.dumps(
        document, separators=(",", ":"), default=lambda array: array.tolist()
    ).encode()


def dump_alerts(alerts: list[model.AlertRecord]) -> bytes:
    """As `dump_records` would, and sooner in a storm. They must be storable."""
    return orjson.dumps({"format": FORMAT, "version": VERSION, "alerts": alerts}, list)


def load_records(data: bytes, file: str) -> Records:
    try:
        document = json.loads(data)
        if document["version"] > VERSION:
            raise InputError("was written by a newer graphsvc; upgrade to read it", file)
        lists = {n: _adapter(n).validate_python(document[n]) for n in _TYPES if n in document}
        return Records(**lists, series=_series(document))
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        raise InputError(f"is damaged: {str(error).splitlines()[0]}", file) from None


def _series(document: dict[str, Any]) -> list[SeriesBatch]:
    import numpy as np

    lists = [
        [SeriesKey(PartRef(*map(str, part)), str(lane)) for part, lane in keys]
        for keys in document.get("keys", ())
    ]
    return [
        SeriesBatch(
            str(each["signal"]),
            lists[each["keys"]],
            np.array(each["times"], np.float64).reshape(len(each["times"])),
            np.array(each["values"], np.float64).reshape(
                len(lists[each["keys"]]), len(each["times"])
            ),
        )
        for each in document.get("series", ())
    ]


@cache
def _adapter(name: str) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(_TYPES[name])


def _parse(document: Document) -> Parsed:
    records = load_records(document.utf8(), document.origin.file)
    counted = ("hosts", "gpus", "nics", "switches", "jobs", "events", "alerts")
    counts = {name: len(getattr(records, name)) for name in counted}
    counts["links"] = len(records.cables)
    counts["series"] = sum({(b.signal, id(b.keys)): len(b.keys) for b in records.series}.values())
    return Parsed(FORMAT, records, {name: count for name, count in counts.items() if count})


SOURCE = Source(FORMAT, lambda document: f'"{FORMAT}"' in document.head[:100], _parse)
