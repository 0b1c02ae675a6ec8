"""A cluster's history of faults: those that it diagnosed, and those that were imported."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from graphsvc.graph.database import Database
from graphsvc.graph.sync import BATCH
from graphsvc.ingest.past_faults import PastFault
from graphsvc.model import names

# An imported fault this close to a diagnosed one of the same host is the ticket for it.
_SAME_FAULT_S = 3600.0


@dataclass(frozen=True, slots=True)
class Fault:
    part: str
    start: float
    end: float | None
    blame: str
    kind: str
    imported: bool = True
    device: str | None = None  # what sat in that place then
    device_place: str | None = None  # where that device is now; None if it was taken out

    @property
    def host(self) -> str | None:
        on_a_host = names.kind_of(self.part) in names.IN_A_HOST
        return names.host(names.owner_of(self.part)) if on_a_host else None


def read_faults(database: Database, cluster: str) -> list[Fault]:
    """Oldest first."""
    faults = [Fault(**row) for row in database.read("fleet/faults", cluster=cluster)]
    diagnosed = defaultdict(list)
    for fault in faults:
        if not fault.imported:
            diagnosed[fault.host].append(fault.start)
    return sorted(
        (
            fault
            for fault in faults
            if not fault.imported
            or all(abs(fault.start - start) > _SAME_FAULT_S for start in diagnosed[fault.host])
        ),
        key=lambda fault: (fault.start, fault.part),
    )


def save_faults(
    database: Database,
    cluster: str,
    faults: Sequence[PastFault],
    hosts: int | None,
    gpus_per_host: int | None,
) -> int:
    """Returns how many are new. One that is imported again only has its end and cause updated."""
    rows = [
        {
            "name": name,
            "part": names.host(fault.host),
            "start": fault.start,
            "end": fault.end,
            "blame": fault.blame,
            "kind": fault.kind,
            "text": fault.text,
        }
        for name, fault in zip(_names(faults), faults, strict=True)
    ]
    database.write("fleet/begin_import", cluster=cluster, hosts=hosts, gpus=gpus_per_host)
    batches = (rows[start : start + BATCH] for start in range(0, len(rows), BATCH))
    return sum(
        database.write("fleet/save_faults", cluster=cluster, faults=batch)[0]["new"]
        for batch in batches
    )


def _names(faults: Iterable[PastFault]) -> Iterable[str]:
    """Two faults may share a host and a start, as they do where a file gives only dates."""
    seen: Counter[tuple[str, int]] = Counter()
    for fault in faults:
        key = fault.host, round(fault.start)
        seen[key] += 1
        yield f"fault/{hashlib.sha256(repr((key, seen[key])).encode()).hexdigest()[:20]}"
