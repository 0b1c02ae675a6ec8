"""Suspects in the network: cables, switches, NICs that cannot keep up, and full ports."""

from collections import defaultdict
from collections.abc import Sequence
from math import comb

import numpy as np

from graphsvc.diagnosis.pressure import Pressure
from graphsvc.diagnosis.suspect import CREEPING_S, TOGETHER_S, Suspect, together
from graphsvc.diagnosis.walks import Cable, Crossing, Walks, device_of
from graphsvc.model import names
from graphsvc.model.findings import Finding
from graphsvc.scoring.fabric.cable_ends import RESENDING
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.stats.shifts import quantile

# A flapping or retrained cable counts errors too, so the graver sign names the fault.
_CABLE_KINDS = ("link_speed", "link_flap", "link_errors")
_FEWEST_FOR_A_SWITCH = 3
_MOST_UNSEEN_CABLES = 8


def fabric_suspects(
    findings: Sequence[Finding], walks: Walks, seen: Observations, pressure: Pressure
) -> list[Suspect]:
    cables = _faulty_cables([f for f in findings if f.role == "cause"], walks)
    for suspect in cables:
        ends = [end for cable in suspect.cables for end in pressure.behind(cable)]
        suspect.blocked = pressure.findings(ends)
    suspects = _lift_to_switches(cables, walks, seen, pressure)
    suspects += _where_pressure_ends(findings, walks, seen, pressure, suspects)
    crossings = walks.crossings(cable.link for s in suspects for cable in s.cables)
    _expose(suspects, crossings, walks, pressure)
    _add_retransmissions(suspects, findings, crossings, walks)
    return suspects


def _faulty_cables(causes: list[Finding], walks: Walks) -> list[Suspect]:
    causes = [finding for finding in causes if finding.kind in _CABLE_KINDS]
    cable_of = walks.cables_of(finding.part for finding in causes)
    by_root: dict[str, list[Finding]] = defaultdict(list)
    for finding in causes:
        cable = cable_of.get(finding.part)
        by_root[cable.link if cable else finding.part].append(finding)
    suspects = []
    for root, found in by_root.items():
        telling = [f for f in found if f.kind != "link_flap" or f.facts.count != 1]
        telling = [finding for finding in telling if finding.onset_seen] or telling or found
        kind = min((finding.kind for finding in telling), key=_CABLE_KINDS.index)
        found.sort(key=lambda finding: finding.kind != kind)
        directions: list[Cable] = []
        for finding in found:
            if cable := cable_of.get(finding.part):
                # Errors are counted where they arrive. Anything else hits both directions.
                both = finding.kind != "link_errors"
                directions += [cable.reversed(), cable] if both else [cable.reversed()]
        suspects.append(Suspect(root, kind, found, cables=list(dict.fromkeys(directions))))
    return suspects


def _lift_to_switches(
    cables: list[Suspect], walks: Walks, seen: Observations, pressure: Pressure
) -> list[Suspect]:
    by_switch: dict[str, list[Suspect]] = defaultdict(list)
    for suspect in cables:
        for cable in suspect.cables[:1]:
            for device in {cable.device, cable.far_device}:
                if device.startswith("switch/"):
                    by_switch[device].append(suspect)
    crowded = [s for s, found in by_switch.items() if len(found) >= _FEWEST_FOR_A_SWITCH]
    fitted = walks.cables_of_switches(crowded)
    counters = seen.series("link_errors")
    all_cables = max(len(counters.parts) // 2 if counters else 0, len(cables))
    taken: set[Suspect] = set()
    switches = []
    for switch in sorted(crowded, key=lambda name: -len(by_switch[name])):
        owner = {id(s.findings[0]): s for s in by_switch[switch] if s not in taken}
        group = [owner[id(f)] for f in together([s.findings[0] for s in owner.values()])]
        if not _beyond_chance(switch, group, cables, len(fitted[switch]), all_cables):
            continue
        taken.update(group)
        blocked = [f for suspect in group for f in suspect.blocked]
        blocked += pressure.findings(pressure.upstream(switch))
        switches.append(
            Suspect(
                switch,
                "switch",
                [finding for suspect in group for finding in suspect.findings],
                members=[suspect.root for suspect in group],
                cables=[cable for suspect in group for cable in suspect.cables],
                blocked=list({id(finding): finding for finding in blocked}.values()),
                note=f"{len(group)} of its {len(fitted[switch])} cables went bad together",
            )
        )
    return switches + [suspect for suspect in cables if suspect not in taken]


def _beyond_chance(
    switch: str, group: list[Suspect], cables: list[Suspect], ports: int, all_cables: int
) -> bool:
    # A host that reboots drops all its cables at once, and that is no fault of the switch.
    neighbours = {
        names.owner_of(end)
        for suspect in group
        for end in (suspect.cables[0].end, suspect.cables[0].far)
        if device_of(end) != switch
    }
    if len(group) < _FEWEST_FOR_A_SWITCH or len(neighbours) < 2:
        return False
    alike = sum(abs(other.since - group[0].since) <= TOGETHER_S for other in cables) - len(group)
    chance = (max(alike, 0) + 1) / max(all_cables, ports, 1)
    switches = max(1, 2 * all_cables // max(ports, 1))
    return (
        len(group) > ports / 2 or switches * comb(ports, len(group)) * chance ** len(group) < 0.02
    )


def _where_pressure_ends(
    findings: Sequence[Finding],
    walks: Walks,
    seen: Observations,
    pressure: Pressure,
    known: list[Suspect],
) -> list[Suspect]:
    """What could hold traffic back at a sink, other than a cable that shows its fault."""
    full = {finding.part: finding for finding in findings if finding.kind == "congestion"}
    sinks = pressure.sinks()
    outputs = walks.cables_of_switches(sink for sink in sinks if sink.startswith("switch/"))
    faulty = {cable.link for suspect in known if suspect.onset_seen for cable in suspect.cables}
    suspects = []
    for sink in sinks:
        feeding = pressure.feeding(sink)
        if sink.startswith("nic/"):
            suspects.append(_slow_receiver(feeding[0], pressure))
            continue
        inputs = {cable.far_device for cable in feeding} | {cable.device for cable in feeding}
        # Where one sender alone is held back, its own cable is in doubt too.
        doubtful = [*outputs[sink], *(feeding if len(feeding) == 1 else ())]
        doubtful = [cable for cable in doubtful if cable.link not in faulty]
        for cable in doubtful:
            if cable.end in full and cable.device == sink:
                blocked = pressure.findings(pressure.behind(cable))
                suspects.append(
                    Suspect(cable.end, "congestion", [full[cable.end]], [], {}, [cable], blocked)
                )
        onward = [c for c in doubtful if c in feeding or c.far_device not in inputs]
        suspects += _unseen_cables(onward, seen, pressure)
    return [suspect for suspect in suspects if suspect.blocked]


def _slow_receiver(cable: Cable, pressure: Pressure) -> Suspect:
    return Suspect(
        cable.far,
        "pause_storm",
        pressure.findings([cable.end]),
        cables=[cable],
        blocked=pressure.findings(pressure.behind(cable)),
        note="back-pressure ends at this NIC: it holds its switch back",
    )


def _unseen_cables(cables: list[Cable], seen: Observations, pressure: Pressure) -> list[Suspect]:
    """Cables that may be lossy without showing it. Those that count no errors are cleared."""
    unseen = [cable for cable in cables if seen.recent("link_errors", cable.far) is None]
    # A saturated or missing counter among working ones is telling. A host without telemetry is not.
    odd = [cable for cable in unseen if seen.recent("sent_bytes", cable.far) is not None]
    starved = _carrying_less(unseen, cables, seen)
    chosen = starved or odd or unseen
    if len(chosen) > _MOST_UNSEEN_CABLES:
        return []
    return [
        Suspect(
            cable.link,
            "link_errors",
            [],
            cables=[cable],
            blocked=pressure.findings(pressure.behind(cable)),
            inferred=True,
            note=f"back-pressure ends here, and the error counter of {cable.far} is missing or "
            "saturated" + ("; it carries less than its siblings" if starved else ""),
        )
        for cable in chosen
    ]


def _carrying_less(cables: list[Cable], siblings: list[Cable], seen: Observations) -> list[Cable]:
    """The cables whose traffic fell by more than that of the switch's other cables."""
    sent = seen.matrix("sent_bytes", [cable.end for cable in siblings])
    if sent is None or sent.shape[1] < 12:
        return []
    before, after = sent[:, : sent.shape[1] // 5], sent[:, -3:]
    kept = {
        cable: quantile(after[row]) / quantile(before[row])
        for row, cable in enumerate(siblings)
        if quantile(before[row]) > 0
    }
    usual = quantile(np.array(list(kept.values())), 0.25)
    return [cable for cable in cables if len(kept) > 2 and kept.get(cable, np.inf) < 0.7 * usual]


def _match_pattern(suspect: Suspect, senders: set[str], pressure: Pressure) -> None:
    """Tomography: the senders that are held back should be those whose traffic crosses here."""
    held = pressure.ends_of(suspect.blocked)
    held_nics = {end for end in held if end.startswith("nic/")}
    # Logs show only some of the flows, so a sender on the same rail counts too.
    rails = set(map(names.local_of, senders))
    if held_nics and senders and not rails & set(map(names.local_of, held_nics)):
        suspect.blocked = []
    if not suspect.blocked:
        return
    alongside = set().union(*(pressure.alongside(cable) for cable in suspect.cables))
    covered = len(held) / len(held | alongside)
    confirmed = len(senders & held_nics) / len(senders) if senders and held_nics else 0.5
    suspect.pattern = (2 * covered + confirmed) / 3


def _expose(
    suspects: list[Suspect], crossings: dict[str, Crossing], walks: Walks, pressure: Pressure
) -> None:
    for suspect in suspects:
        _match_pattern(suspect, _senders(suspect, crossings), pressure)
    loose = [s.root for s in suspects if not s.cables and s.root.startswith("nic/")]
    blocked = [f.part for s in suspects for f in s.blocked if f.part.startswith("nic/")]
    users = walks.nic_users([*loose, *blocked])
    for suspect in suspects:
        for cable in suspect.cables:
            suspect.jobs = crossings[cable.link].jobs | suspect.jobs
        if not suspect.cables:
            suspect.jobs = dict(users.get(suspect.root, {}))
        # Pauses stop a whole link, so they also reach jobs that never touch the culprit.
        for finding in suspect.blocked if suspect.jobs else ():
            suspect.jobs = users.get(finding.part, {}) | suspect.jobs


def _add_retransmissions(
    suspects: list[Suspect],
    findings: Sequence[Finding],
    crossings: dict[str, Crossing],
    walks: Walks,
) -> None:
    """A lossy cable need not cause pauses. It does make the senders on its paths send again."""
    resending = [finding for finding in findings if finding.signal in RESENDING]
    users = walks.nic_users(finding.part for finding in resending)
    for suspect in suspects:
        if suspect.kind not in ("link_errors", "link_flap", "switch") or suspect.blocked:
            continue
        found = [
            finding
            for finding in resending
            if suspect.jobs.keys() & users.get(finding.part, {}).keys()
            and finding.onset_seen == suspect.onset_seen
            and -TOGETHER_S <= finding.since - suspect.since <= CREEPING_S
        ]
        senders = _senders(suspect, crossings)
        if suspect.cables and all(cable.end.startswith("nic/") for cable in suspect.cables):
            found = [finding for finding in found if finding.part in senders]
        elif senders:
            # Logs show only some of the flows, so a sender on the same rail counts too.
            rails = set(map(names.local_of, senders))
            found = [finding for finding in found if names.local_of(finding.part) in rails]
        suspect.blocked = found
        if found and senders:
            suspect.pattern = (1 + len(senders & {f.part for f in found}) / len(senders)) / 2


def _senders(suspect: Suspect, crossings: dict[str, Crossing]) -> set[str]:
    return set().union(*(crossings[cable.link].senders(cable) for cable in suspect.cables))
