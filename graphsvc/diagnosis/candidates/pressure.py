"""Follows back-pressure downstream, to where it ends.

An end that waits, or is paused, is held back by the device that it feeds. If that device is a
switch with blocked ports of its own, the cause lies further on. The culprit is usually not waiting
itself, so ranking ports by their counters would pick victims.
"""

from collections import defaultdict
from collections.abc import Iterable

from graphsvc.diagnosis.case import Case
from graphsvc.diagnosis.walks import Cable
from graphsvc.model.findings import Finding, FindingKey
from graphsvc.scoring.fabric.cable_ends import BLOCKED, BLOCKING

# A port that waits this many times less than its feeders is not what holds them back.
_FAINTER = 12.0
RARE_WAIT = 40.0  # times the usual; very few healthy ports wait this long


class Pressure:
    def __init__(self, case: Case) -> None:
        self._together = case.within.together
        relevant = [finding for finding in case.findings if finding.signal in (*BLOCKED, *BLOCKING)]
        cables = case.walks.cables_of(finding.part for finding in relevant)
        self.signs: dict[str, list[Finding]] = defaultdict(list)  # by the end that is held back
        self.cables: dict[str, Cable] = {}
        self._held_back: dict[FindingKey, str] = {}
        self.uncabled = [f for f in relevant if f.part.startswith("nic/") and f.part not in cables]
        # Ports wait as they send, so a full one waits more than most without being held back.
        full = {finding.part for finding in case.findings if finding.signal == "sent_bytes"}
        for finding in relevant:
            cable = cables.get(finding.part)
            cable = cable.reversed() if cable and finding.signal in BLOCKING else cable
            if cable and (cable.end not in full or severity(finding) >= RARE_WAIT):
                self.signs[cable.end].append(finding)
                self.cables[cable.end] = cable
                self._held_back[finding.key] = cable.end
        self._feeding: dict[str, list[Cable]] = defaultdict(list)
        self._leaving: dict[str, list[Cable]] = defaultdict(list)
        for cable in self.cables.values():
            self._feeding[cable.far_device].append(cable)
            self._leaving[cable.device].append(cable)

    def behind(self, cable: Cable) -> list[str]:
        """The ends that would be held back if this cable could not take what is sent into it."""
        if cable.end in self.cables:
            return [cable.end, *self.upstream(cable.device, cable.far_device)]
        return self.upstream(cable.device, cable.far_device) if self._ends_at(cable.device) else []

    def upstream(self, device: str, but_from: str = "") -> list[str]:
        """The blocked ends that feed a switch, those that feed theirs, and so on."""
        ends: list[str] = []
        visited, frontier = {device, but_from}, [device] if device.startswith("switch/") else []
        while frontier:
            feeding = [c for c in self._feeding[frontier.pop()] if c.far_device != but_from]
            for cable in feeding:
                if cable.device == but_from:
                    continue
                ends.append(cable.end)
                if cable.device not in visited and cable.device.startswith("switch/"):
                    visited.add(cable.device)
                    frontier.append(cable.device)
        return ends

    def sinks(self) -> list[str]:
        """The devices that hold others back and are not held back themselves."""
        return sorted(
            device
            for device, feeding in list(self._feeding.items())
            if feeding and (device.startswith("nic/") or self._ends_at(device))
        )

    def alongside(self, cable: Cable) -> set[str]:
        """The ends that became blocked together with this cable's, toward the same device."""
        if cable.end in self.cables:
            own = self.signs[cable.end][0]
            peers = self._feeding[cable.far_device]
            return {c.end for c in peers if self._same_episode(own, self.signs[c.end][:1])}
        return {each.end for each in self._feeding[cable.device]}

    def ends_of(self, findings: Iterable[Finding]) -> set[str]:
        return {self._held_back[finding.key] for finding in findings}

    def feeding(self, device: str) -> list[Cable]:
        return self._feeding[device]

    def findings(self, ends: Iterable[str]) -> list[Finding]:
        return [finding for end in dict.fromkeys(ends) for finding in self.signs[end]]

    def _ends_at(self, switch: str) -> bool:
        """True unless a port of the switch is blocked as the ends that feed it are."""
        inputs = [self.signs[cable.end][0] for cable in self._feeding[switch]]
        worst = max(map(severity, inputs), default=0.0)
        telling = [finding for finding in inputs if severity(finding) > worst / _FAINTER]
        outputs = (self.signs[cable.end][0] for cable in self._leaving[switch])
        return not any(
            severity(output) > worst / _FAINTER and self._same_episode(output, telling)
            for output in outputs
        )

    def _same_episode(self, finding: Finding, others: list[Finding]) -> bool:
        near = sum(_apart(finding, other) <= self._together for other in others)
        return near > len(others) / 2


def _apart(one: Finding, other: Finding) -> float:
    """The least time that can lie between their onsets."""
    earliest = max(each.facts.idle_from or each.since for each in (one, other))
    return earliest - min(one.since, other.since)


def severity(finding: Finding) -> float:
    """How many times what a healthy end counts."""
    return (finding.value or 0.0) / (finding.facts.usual or 1.0)
