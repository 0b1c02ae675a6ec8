"""`nvidia-smi --query-gpu=... --format=csv`, once or in a loop, with or without units."""

import re

from graphsvc.ingest.source import Document, Parsed, Source
from graphsvc.ingest.tables import Header, find_header

_TELLING = re.compile(
    r"pci_bus_id|vbios_version|temperature_gpu|utilization_gpu|memory_(used|total)_mib"
    r"|(clocks_(current|event|throttle)|power_draw|ecc_errors|pcie_link)_\w+"
)

# Columns that a script adds, or that someone has retyped.
_SPELLINGS = {"timestamp": ("time", "datetime"), "hostname": ("host_name", "node", "node_name")}


def _is_header(columns: tuple[str, ...]) -> bool:
    is_ours = any(map(_TELLING.fullmatch, columns)) or {"index", "uuid"} <= set(columns)
    return is_ours and len(columns) > 1 and not {"host", "rack", "step"} & set(columns)


def _header(document: Document) -> Header | None:
    return find_header(document.head, _is_header, _SPELLINGS)


def _parse(document: Document) -> Parsed:
    # Imported here, since they bring NumPy and Arrow with them.
    from graphsvc.ingest.columns import read_table
    from graphsvc.ingest.hosts.nvidia_csv_rows import read_gpus

    header = _header(document)
    assert header
    records = read_gpus(read_table(document, header), document.origin)
    counts = {"gpus": len(records.gpus), "series": len(records.series)}
    return Parsed(SOURCE.format, records, counts)


SOURCE = Source("nvidia-smi-csv", lambda document: _header(document) is not None, _parse)
