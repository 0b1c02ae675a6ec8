"""What `ethtool` and `mlxlink` share: `key : value` lines about a port that they do not name."""

import re
from collections.abc import Callable, Iterable
from pathlib import PurePath

from graphsvc.ingest.readings import Readings
from graphsvc.ingest.source import Document, Parsed
from graphsvc.model import names
from graphsvc.model.records import PartRef, Problem, Records

Reading = tuple[str, str, float | None]  # signal, lane, value
FieldReader = Callable[[str, str], Iterable[Reading]]

_DEVICE = (
    r"mlx\d_(?:bond_|an)?\d+|roce[pP]\w+?\d(?![a-zA-Z\d])|rdma\d+|(?:en|ib)[opsP]?\d[a-zA-Z\d]*"
    r"|eth\d+|swp\d+(?:s\d+)?|Ethernet\d+"
)
_IN_FILE_NAME = re.compile(rf"(?<![a-zA-Z\d])({_DEVICE})")
_HEADING = re.compile(rf"[\W_]*({_DEVICE})[\W_]*$")
_ETHTOOL = re.compile(r"\bethtool +(?:-[mS]|--module-info|--statistics) +([\w.-]+)")
_MLXLINK = re.compile(r"\b(?:mlx|mst)link\b.* (?:-d|--device)[ =]+(\S+)")
_MLXLINK_PORT = re.compile(r" (?:-p|--port)[ =]+([\d/]+)")
_UNNAMED = (
    "does not name its port; put the name in the file's name, or the command above the output"
)


def parse_port_readings(document: Document, format_name: str, read: FieldReader) -> Parsed:
    """The port comes from the command or heading above the lines, else from the file's name."""
    origin = document.origin
    named = _IN_FILE_NAME.search(PurePath(origin.file).name)
    port = named[1] if named else ""
    readings, records = Readings(), Records()
    keys: set[tuple[str, str]] = set()
    for number, line in enumerate(document.lines(), 1):
        if heading := _port_named_by(line):
            port = heading
            keys -= {each for each in keys if each[0] == port}
            continue
        key, _, value = line.partition(":")
        key = " ".join(key.split())
        found = list(read(key, value.strip()))
        if found and (port, key) in keys:
            cause = "holds several ports without their names; put each one's command above it"
            records.problems.append(Problem(origin.file, cause, number))
            return Parsed(format_name, records, {"series": 0})
        for signal, lane, reading in found:
            keys.add((port, key))
            readings.add(signal, _part(document, port), reading, lane)
    records.series = readings.batches()
    if not all(_is_named(key.part) for batch in records.series for key in batch.keys):
        records.series = []
        records.problems.append(Problem(origin.file, _UNNAMED))
    counts = {"ports": len({port for port, _ in keys}), "series": len(readings)}
    return Parsed(format_name, records, counts)


def _port_named_by(line: str) -> str:
    if "link" in line and (command := _MLXLINK.search(line)):
        switch_port = _MLXLINK_PORT.search(line)
        is_adapter = re.fullmatch(_DEVICE, command[1])
        return switch_port[1] if switch_port and not is_adapter else command[1]
    found = _ETHTOOL.search(line) or _HEADING.match(line)
    return found[1] if found else ""


def _part(document: Document, port: str) -> PartRef:
    origin = document.origin
    if origin.switch or (not origin.host and port.startswith(("swp", "Ethernet"))):
        return PartRef("port", origin.switch, port)
    return PartRef("nic", origin.host, port)


def _is_named(part: PartRef) -> bool:
    """`/dev/mst/mt4129_pciconf0`, `lid-7` and PCI addresses are no names that others use."""
    return bool(part.local) and not (part.local.startswith(("/", "lid-")) or names.pci(part.local))
