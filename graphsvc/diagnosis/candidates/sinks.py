"""What could hold traffic back where back-pressure ends, other than a cable that shows a fault."""

import numpy as np

from graphsvc.diagnosis.candidates.candidate import Candidate
from graphsvc.diagnosis.candidates.pressure import Pressure
from graphsvc.diagnosis.case import Case
from graphsvc.diagnosis.walks import Cable
from graphsvc.faults.spec import Fault
from graphsvc.model.findings import Finding
from graphsvc.model.messages import Phrase, clauses
from graphsvc.scoring.fabric.cable_ends import is_brief
from graphsvc.scoring.stats.shifts import quantile

_MOST_UNSEEN_CABLES = 8
ENDS_AT_NIC = Phrase(
    "pressure_ends_at_nic",
    "back-pressure ends at this NIC: it holds its switch back",
    "反压止于这块网卡：它拖住了所连的交换机",
)
_ENDS_AT_UNSEEN = Phrase(
    "pressure_ends_at_unseen_cable",
    "back-pressure ends here, and the error counter of {end} is missing or saturated",
    "反压止于此处，而 {end} 的错误计数器缺失或已饱和",
)
_CARRIES_LESS = Phrase("carries_less", "it carries less than its siblings", "它的流量低于同组线缆")


def full_ports(case: Case) -> dict[str, tuple[Fault, Finding]]:
    """A full port is a symptom by itself, and a cause only where others are held back by it."""
    return {
        finding.part: (fault, finding)
        for finding in case.findings
        if (fault := case.catalogue.get(finding.kind)) and fault.sits_on == ("port",)
    }


def where_pressure_ends(case: Case, pressure: Pressure, known: list[Candidate]) -> list[Candidate]:
    full, sinks = full_ports(case), pressure.sinks()
    outputs = case.walks.cables_of_switches(sink for sink in sinks if sink.startswith("switch/"))
    faulty = {cable.link for each in known if each.onset_seen for cable in each.cables}
    found = []
    for sink in sinks:
        feeding = pressure.feeding(sink)
        if sink.startswith("nic/"):
            found += _slow_receiver(case, feeding[0], pressure)
            continue
        inputs = {cable.far_device for cable in feeding} | {cable.device for cable in feeding}
        # Where one sender alone is held back, its own cable is in doubt too.
        doubtful = [*outputs[sink], *(feeding if len(feeding) == 1 else ())]
        doubtful = [cable for cable in doubtful if cable.link not in faulty]
        for cable in doubtful:
            if cable.end in full and cable.device == sink:
                (fault, finding), blocked = full[cable.end], _behind(cable, pressure)
                found.append(
                    Candidate(cable.end, fault, [finding], cables=[cable], blocked=blocked)
                )
        onward = [each for each in doubtful if each in feeding or each.far_device not in inputs]
        found += _unseen_cables(case, onward, pressure)
    return [candidate for candidate in found if candidate.blocked]


def _behind(cable: Cable, pressure: Pressure) -> list[Finding]:
    return pressure.findings(pressure.behind(cable))


def _slow_receiver(case: Case, cable: Cable, pressure: Pressure) -> list[Candidate]:
    fault = case.catalogue.inferred_on("nic")
    own, blocked = pressure.findings([cable.end]), _behind(cable, pressure)
    # A port that waits only briefly for its NIC is not why others wait long.
    if fault is None or all(map(is_brief, own)):
        return []
    return [Candidate(cable.far, fault, own, cables=[cable], blocked=blocked, note=ENDS_AT_NIC())]


def _unseen_cables(case: Case, cables: list[Cable], pressure: Pressure) -> list[Candidate]:
    """Cables that may be lossy without showing it. Those that count no errors are cleared."""
    counted = set(case.readings.reporting("link_errors", [cable.far for cable in cables]))
    unseen = [cable for cable in cables if cable.far not in counted]
    fault = case.catalogue.inferred_on("link")
    if fault is None or not unseen:
        return []
    # A saturated or missing counter among working ones is telling. A host without telemetry is not.
    watched = set(case.readings.reporting("sent_bytes", [cable.far for cable in unseen]))
    starved = _carrying_less(case, unseen, cables)
    chosen = starved or [cable for cable in unseen if cable.far in watched] or unseen
    return [
        Candidate(
            cable.link,
            fault,
            [],
            cables=[cable],
            blocked=_behind(cable, pressure),
            inferred=True,
            note=clauses([_ENDS_AT_UNSEEN(end=cable.far), _CARRIES_LESS() if starved else ""]),
        )
        for cable in (chosen if len(chosen) <= _MOST_UNSEEN_CABLES else ())
    ]


def _carrying_less(case: Case, cables: list[Cable], siblings: list[Cable]) -> list[Cable]:
    """The cables whose traffic fell by more than that of the switch's other cables."""
    kept = case.readings.traffic_kept([cable.end for cable in siblings])
    if len(kept) <= 2:
        return []
    usual = quantile(np.array(list(kept.values())), 0.25)
    return [cable for cable in cables if kept.get(cable.end, np.inf) < 0.7 * usual]
