"""What launchers and loggers put before the text of a line."""

import re
from datetime import datetime

from graphsvc.ingest.source import Origin
from graphsvc.ingest.timestamps import LATEST, find_time

_LABEL = re.compile(r"\s*(?:([0-9]{1,7}): |\[[0-9]+,([0-9]{1,7})\]<std)")
_STAMP = re.compile(r"[0-9]{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:[.,]\d+)?(?=\]| [-|a-z])", re.A)


def launcher_label(line: str) -> int | None:
    """The task number of `srun --label` or `mpirun --tag-output`."""
    found = _LABEL.match(line)
    return int(found[1] or found[2]) if found else None


def line_time(prefix: str, origin: Origin) -> float | None:
    """`find_time`, made quick for the spelling of Python's loggers and for no time at all."""
    if found := _STAMP.search(prefix):
        try:
            time = datetime.fromisoformat(found[0]).replace(tzinfo=origin.timezone).timestamp()
        except (ValueError, OverflowError):
            return None
        return time if 0 <= time < LATEST else None
    return find_time(prefix[:200], origin) if prefix.count(":") > 1 else None
