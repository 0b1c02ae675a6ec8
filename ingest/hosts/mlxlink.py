"""`mlxlink -m -c`: a port's light levels, and its error rates before and after FEC."""

import re
from collections.abc import Iterator

from graphsvc.ingest.hosts.port_readings import Reading, parse_port_readings
from graphsvc.ingest.readings import leading_number
from graphsvc.ingest.source import Document, Parsed, Source

_SECTION = re.compile(
    r"^[ \t]*(?:Operational Info|Module Info|Physical Counters and BER Info)[ \t]*\n[ \t]*---", re.M
)
_SINGLE = {
    "Temperature [C]": "module_temperature",
    "Raw Physical BER": "raw_ber",
    "Effective Physical BER": "effective_ber",
    "Effective Physical Errors": "link_errors",
    "Link Down Counter": "link_downs",
}
_PER_LANE = {"Rx Power Current [dBm]": "received_light", "Tx Power Current [dBm]": "sent_light"}
_NO_ERRORS = 1e-200  # none at all is printed as 15E-255


def _readings(key: str, value: str) -> Iterator[Reading]:
    if key in _SINGLE:
        number = leading_number(value)
        yield _SINGLE[key], "", 0.0 if number is not None and abs(number) < _NO_ERRORS else number
    elif key in _PER_LANE:
        for lane, cell in enumerate(value.partition("[")[0].split(","), 1):
            yield _PER_LANE[key], str(lane), leading_number(cell)
    elif key == "State" and value:
        yield "link_up", "", float(value == "Active")


def _parse(document: Document) -> Parsed:
    return parse_port_readings(document, SOURCE.format, _readings)


SOURCE = Source(
    "mlxlink", lambda doc: " Info" in doc.head and bool(_SECTION.search(doc.head)), _parse
)
