"""`systemctl status nvidia-fabricmanager`: without that service, CUDA fails on an NVSwitch host."""

import re

from graphsvc.ingest.hosts.transcript import Line, sections, transcript_source
from graphsvc.model.records import PartRef, Records

_UNIT = re.compile(r"\s*(?:\S{1,3} )?([\w@.-]+)\.service(?: \S |$)")
_STOPPED = re.compile(r"\s*Active: (?:inactive|failed)")


def _read(host: str, lines: list[Line]) -> Records:
    return Records(
        events=[
            line.event("fabric_not_ready", PartRef("host", host))
            for unit, rows in sections(lines, _UNIT)
            for line in rows
            if unit[1] == "nvidia-fabricmanager" and _STOPPED.match(line.text)
        ]
    )


SOURCE = transcript_source(
    "systemctl-status", r"(?:\S{1,3} )?nvidia-fabricmanager\.service \S ", _read
)
