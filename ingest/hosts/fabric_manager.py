"""Fabric Manager's log: the errors of a host's NVSwitches."""

import re

from graphsvc.ingest.hosts.log_events import Bursts, read_stamp
from graphsvc.ingest.source import Document, LogSource, Origin, Parsed, Source
from graphsvc.model import names
from graphsvc.model.records import EventRecord, PartRef, Records

FORMAT = "fabric-manager-log"
_SWITCH_ERROR = re.compile(
    r"detected NVSwitch (non-)?fatal error (\d{1,6}) .*?pci bus id (\S+)(?:.*? port (\d{1,4}))?"
)
_LINE = re.compile(r"^\[\w{3} \d\d \d{4} [\d:]{8}\] \[[A-Z]+\] \[tid \d+\]", re.M)


class FabricManagerReader:
    def __init__(self, origin: Origin) -> None:
        self._origin = origin
        self._bursts = Bursts()

    def feed(self, line: str, number: int) -> None:
        if found := _SWITCH_ERROR.search(line):
            stamp = read_stamp(line[: found.start()], self._origin)
            part = PartRef("nvswitch", stamp.host, pci=names.pci(found[3]))
            event = EventRecord("sxid", part, code=int(found[2]), text=found[0][:300], line=number)
            event.facts |= {"fatal": not found[1], "file": self._origin.file}
            if found[4]:
                event.facts["port"] = int(found[4])
            self._bursts.add(event, stamp)

    def result(self) -> Parsed | None:
        if not self._bursts.total:
            return None
        return Parsed(FORMAT, Records(events=self._bursts.take()), {"events": self._bursts.total})


def _parse_quiet(_: Document) -> Parsed:
    return Parsed(FORMAT, counts={"events": 0})


LOG_SOURCE = LogSource(FORMAT, ("detected NVSwitch ",), FabricManagerReader)
QUIET_SOURCE = Source(FORMAT, lambda document: bool(_LINE.search(document.head)), _parse_quiet)
