"""Back-pressure among NICs whose cables are not known, as on rented hosts.

NCCL sends from each NIC to its namesakes in the other hosts. So a fault of one NIC holds back
that rail, whatever the switches between them, and leaves the other rails alone.
"""

from collections.abc import Sequence
from dataclasses import replace

from graphsvc.diagnosis.candidates.candidate import Candidate
from graphsvc.diagnosis.candidates.pressure import Pressure
from graphsvc.diagnosis.candidates.sinks import ENDS_AT_NIC
from graphsvc.diagnosis.case import Case
from graphsvc.model import names
from graphsvc.model.findings import Finding
from graphsvc.scoring.fabric.cable_ends import BLOCKED, BLOCKING, is_brief

_PATTERN = 0.6  # a cable that cannot be seen could hold the same rail back


def on_rails(case: Case, pressure: Pressure, found: Sequence[Candidate]) -> list[Candidate]:
    """Gives each uncabled NIC the waits of its rail, and adds those that pause their rail."""
    waits = [finding for finding in pressure.uncabled if finding.signal in BLOCKED]

    def rail_of(nic: str) -> list[Finding]:
        return [each for each in waits if names.local_of(each.part) == names.local_of(nic)]

    def on_rail(candidate: Candidate) -> Candidate:
        return replace(candidate, blocked=rail_of(candidate.root), pattern=_PATTERN, uncabled=True)

    fault = case.catalogue.inferred_on("nic")
    pausing = {
        finding.part: Candidate(finding.part, fault, [finding], note=ENDS_AT_NIC())
        for finding in pressure.uncabled
        if fault and finding.signal in BLOCKING and not is_brief(finding) and rail_of(finding.part)
    }
    return [
        on_rail(each) if each.root.startswith("nic/") and not each.cables else each
        for each in (*found, *pausing.values())
    ]
