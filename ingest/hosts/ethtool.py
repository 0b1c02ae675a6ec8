"""`ethtool -m`, a transceiver's light and temperature, and `ethtool -S`, mlx5's counters."""

import math
import re
from collections.abc import Iterator

from graphsvc.ingest.hosts.port_readings import Reading, parse_port_readings
from graphsvc.ingest.readings import leading_number
from graphsvc.ingest.source import Document, Parsed, Source

_DARK_MW = 0.0001  # the least that a module reports, -40 dBm
_MODULE = re.compile(r"^[ \t]*(?:Identifier +: 0x[0-9a-f]{2} \(|Module temperature +:)", re.M)
_LIGHT = re.compile(
    r"(?:(Rcvr signal avg optical power|Receiver signal average optical power)"
    r"|Transmit avg optical power|Laser output power) ?(?:\(Channel (\d+)\))?"
)
_PER_PRIORITY = re.compile(r"(?<=x_)prio(\d)_")
_STATISTICS = {  # each with its signal and scale
    "tx_bytes_phy": ("sent_bytes", 1),
    "rx_bytes_phy": ("received_bytes", 1),
    "rx_crc_errors_phy": ("link_errors", 1),
    "rx_symbol_err_phy": ("link_errors", 1),
    "link_down_events_phy": ("link_downs", 1),
    "rx_discards_phy": ("discards", 1),
    "tx_discards_phy": ("discards", 1),
    "rx_out_of_buffer": ("discards", 1),
    "rx_marked": ("ecn_marks", 1),
    "rx_pause": ("pauses_received", 1),
    "tx_pause": ("pauses_sent", 1),
    "rx_pause_duration": ("paused_time", 1e-6),
    "tx_pause_duration": ("pausing_time", 1e-6),
}


def _module_readings(key: str, value: str) -> Iterator[Reading]:
    if key == "Module temperature":
        yield "module_temperature", "", leading_number(value)
    elif (light := _LIGHT.fullmatch(key)) and " mW" in value:
        # From the milliwatts, since darkness is printed as -inf dBm.
        milliwatts = leading_number(value)
        dbm = None if milliwatts is None else round(10 * math.log10(max(milliwatts, _DARK_MW)), 2)
        yield "received_light" if light[1] else "sent_light", light[2] or "", dbm


def _statistics(key: str, value: str) -> Iterator[Reading]:
    name = _PER_PRIORITY.sub("", key.replace("_global_", "_"))
    if name in _STATISTICS and (count := leading_number(value)) is not None:
        signal, scale = _STATISTICS[name]
        yield signal, key, count * scale


def _parse_module(document: Document) -> Parsed:
    return parse_port_readings(document, MODULE_SOURCE.format, _module_readings)


def _parse_statistics(document: Document) -> Parsed:
    return parse_port_readings(document, STATISTICS_SOURCE.format, _statistics)


def _is_module(document: Document) -> bool:
    head = document.head
    return ("Identifier" in head or "Module temp" in head) and bool(_MODULE.search(head))


MODULE_SOURCE = Source("ethtool-module", _is_module, _parse_module)
STATISTICS_SOURCE = Source(
    "ethtool-statistics", lambda document: "NIC statistics:" in document.head, _parse_statistics
)
