"""A table of cables: how a site means its fabric to be cabled."""

import re

from graphsvc.ingest.source import Document
from graphsvc.ingest.tables import find_header, read_rows
from graphsvc.model.errors import InputError
from graphsvc.model.records import CableEnd, CableRecord, Problem, Records

_SIDES = {"a": "a source src from local side_a", "b": "b z destination dest dst to remote side_b"}
_NOUNS = {"device": "device switch host node name", "port": "port interface termination"}
_SPELLINGS = {
    f"{side}_{column}": (
        *(
            spelling
            for word in words.split()
            for noun in nouns.split()
            for spelling in (f"{word}_{noun}", f"{noun}_{word}")
        ),
        *(words.split() if column == "device" else ()),
    )
    for side, words in _SIDES.items()
    for column, nouns in _NOUNS.items()
}
_ENDS = tuple(_SPELLINGS)
_SPEED = {"gbps": ("speed", "speed_gbps", "speed_gb_s")}
_WITH_SPEED = _SPELLINGS | _SPEED
_GBPS = re.compile(r"(\d{1,4})(?:[.,]0+)? ?(?:G(?:bps|b/s|b)?)?", re.I)
_WHOLE_NUMBER = re.compile(r"0*(\d+)(?:[.,]0+)?")
COLUMNS = ", ".join(_ENDS)


def read_cable_table(document: Document) -> Records | None:
    """None if the file is no such table."""
    header = find_header(document.head, set(_ENDS).issubset, _WITH_SPEED)
    if header is None:
        return None
    file, records = document.origin.file, Records()
    for line, row in read_rows(document, header, records.problems):
        if not all(row[column] for column in _ENDS):
            records.problems.append(Problem(file, "the row lacks a device or a port", line))
            continue
        speed = _GBPS.fullmatch(row.get("gbps", ""))
        if row.get("gbps") and not speed:
            cause = f"{row['gbps'][:20]!r} is no speed in Gb/s, such as 400"
            records.problems.append(Problem(file, cause, line))
        a, b = (_end(row[f"{side}_device"], row[f"{side}_port"]) for side in _SIDES)
        records.cables.append(CableRecord(a, b, "infiniband", float(speed[1]) if speed else None))
    if not records.cables:
        raise InputError("no row has both ends of a cable", file)
    return records


def _end(device: str, port: str) -> CableEnd:
    number = _WHOLE_NUMBER.fullmatch(port)  # as a spreadsheet may write it: 07 or 7.0
    return CableEnd("unknown", device, number[1] if number else port)
