"""Replaces siblings that went bad together with the part that they share.

Twelve GPUs in three hosts of one rack that overheat within a minute are one candidate: the rack.
Each fault's declaration says where it lifts, and what it becomes there.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import replace
from statistics import median

from graphsvc.diagnosis.candidates.candidate import Candidate, together
from graphsvc.diagnosis.candidates.layout import Layout
from graphsvc.diagnosis.case import Case
from graphsvc.faults.spec import Fault
from graphsvc.model import names
from graphsvc.model.messages import Phrase

_FLEET = Phrase(
    "lifted.fleet",
    "clocks fell across racks at once, without heat",
    "多个机柜同时降频，且没有过热",
)
_RACK = Phrase(
    "lifted.rack",
    "{gpus} GPUs in {hosts} of its hosts were hit together",
    "其中 {hosts} 台主机的 {gpus} 块 GPU 同时受到影响",
)
_UNKNOWN_RACK = Phrase(
    "lifted.unknown_rack",
    "{count} hosts were hit together ({hosts:, }), and no inventory says which rack they share",
    "{count} 台主机同时受到影响（{hosts:、}），但没有资产清单说明它们同属哪个机柜",
)
_NVSWITCH = Phrase(
    "lifted.nvswitch", "one of its NVSwitches reports the fault", "它的一个 NVSwitch 报告了故障"
)
_ECHOES = Phrase(
    "lifted.echoes",
    "{gpus} other GPUs of its NVLink domain only echo its fault",
    "同一 NVLink 域的另外 {gpus} 块 GPU 只是受它连累",
)
_DOMAIN = Phrase(
    "lifted.domain", "{gpus} of its GPUs suffer alike", "其中 {gpus} 块 GPU 出现同样的问题"
)
_HOST = Phrase(
    "lifted.host", "{ranks} of its ranks suffer alike", "其中 {ranks} 个 rank 出现同样的问题"
)
_STORAGE = Phrase("lifted.storage", "{hosts} hosts wait for it", "{hosts} 台主机在等待它")

_FEWEST_IN_A_RACK = 4  # GPUs
_NAMED_HOSTS = 8
_DEEP_FALL = 0.15  # of the clock

Siblings = list[Candidate]


def lift(case: Case, candidates: Siblings, layout: Layout) -> Siblings:
    lifter = _Lifter(case, candidates, layout)
    for to, parent_of, whole in (
        ("fleet", lambda _: "fleet", lifter.fleet),
        ("rack", lifter.rack_of, lifter.rack),
        ("nvlink", lifter.domain_of, lifter.domain),
        ("host", lifter.family_in_host, lifter.host),
        ("rack", lifter.unracked, lifter.unknown_rack),
        ("storage", lifter.storage_of, lifter.storage),
    ):
        candidates = _without_twins(_lifted(case, candidates, to, parent_of, whole))
    return candidates


def _lifted(
    case: Case,
    candidates: Siblings,
    to: str,
    parent_of: Callable[[Candidate], str | None],
    whole_of: Callable[[str, Siblings, Siblings], Candidate | None],
) -> Siblings:
    """Offers `whole_of` each parent, its candidates that began together, and all of them."""
    families: dict[str, Siblings] = defaultdict(list)
    result: Siblings = []
    for each in candidates:
        parent = parent_of(each) if each.fault.lift_to(to) in case.catalogue else None
        (families[parent] if parent else result).append(each)
    for parent, family in families.items():
        whole = whole_of(parent, together(family, case.within.together), family)
        absorbed = set(whole.members) if whole else set()
        result += [each for each in family if not absorbed.issuperset(each.members or [each.root])]
        result += [whole] if whole else []
    return result


def _without_twins(candidates: Siblings) -> Siblings:
    merged: dict[tuple[str, str], Candidate] = {}
    for each in candidates:
        if twin := merged.get((each.root, each.fault.name)):
            findings, members = [*twin.findings, *each.findings], [*twin.members, *each.members]
            each = replace(twin, findings=findings, members=members)
        merged[each.root, each.fault.name] = each
    return list(merged.values())


def _members(group: Siblings) -> list[str]:
    return list(dict.fromkeys(member for each in group for member in each.members or [each.root]))


def _merged(root: str, fault: Fault, group: Siblings, note: str) -> Candidate:
    findings = [finding for each in group for finding in each.findings]
    return Candidate(root, fault, findings, _members(group), note=note)


def _error_rate(candidate: Candidate) -> float:
    return max(finding.value or 0.0 for finding in candidate.findings)


def _span_the_fleet(rack_of: Mapping[str, str | None], ranks: int, braked: bool) -> bool:
    """Jobs that have just begun show no fall, so less than half of the GPUs will do."""
    share, racks = len(rack_of) / max(ranks, 1), Counter(rack_of.values())
    several = len(racks) > 2 or sum(count >= _FEWEST_IN_A_RACK for count in racks.values()) > 1
    return (several and share > 0.4 and not braked) or (len(racks) > 1 and share > 0.7)


class _Lifter:
    def __init__(self, case: Case, candidates: Sequence[Candidate], layout: Layout) -> None:
        self._case, self._catalogue, self._layout = case, case.catalogue, layout
        around = case.walks.surroundings(
            names.host(layout.host_of(each.root)) if each.fault.lift_to("storage") else each.root
            for each in candidates
            if any(lift.to != "host" for lift in each.fault.lifts)
        )
        self._racks = {part: place.rack for part, place in around.items() if place.rack}
        self._domains = {part: place.domain for part, place in around.items() if place.domain}
        self._mounts = {part: place.storage for part, place in around.items()}
        exposed = case.walks.part_exposure([*self._racks.values(), *self._domains.values()])
        self._harmless_signs = [
            each for each in case.findings if each.role != "cause" and each.part.startswith("gpu/")
        ]
        self._busy_gpus = Counter(
            {part: sum(len(each.ranks) for each in jobs.values()) for part, jobs in exposed.items()}
        )

    def _becomes(self, to: str, group: Siblings) -> Fault:
        """It follows the gravest fault that a good share of the siblings show."""
        shown = Counter(each.fault.name for each in group)
        least = min(len(group) / 4, max(shown.values()))
        fault = self._catalogue.gravest(name for name, count in shown.items() if count >= least)
        return self._catalogue[fault.lift_to(to) or fault.name]

    def _witnesses(self, group: Siblings, kinds: Set[str]) -> dict[str, str | None]:
        """The racks of the GPUs that show the same with them, although they slow no job."""
        first, within = group[0].findings[0], self._case.within.together
        known = set(_members(group))
        gpus = {
            each.part
            for each in self._harmless_signs
            if each.kind in kinds
            if not first.onset_seen or (each.onset_seen and abs(each.since - first.since) <= within)
        } - known
        around = self._case.walks.surroundings(gpus)
        return {gpu: place.rack for gpu, place in around.items()}

    def fleet(self, _: str, group: Siblings, family: Siblings) -> Candidate | None:
        """Cool GPUs that slow down in many racks at once have been told to."""
        fault = self._becomes("fleet", group)
        racks = {e.root: self._racks.get(e.root) for e in group if e.root.startswith("gpu/")}
        findings = [finding for each in group for finding in each.findings]
        ranks, capped = self._layout.ranks_on_host.total(), set[str]()
        # A slight fall may be the end of a validation. A deep one is missing only where it could
        # have shown, and an idle or varying GPU's clock may be anything.
        if median(each.facts.could_cost or 0.0 for each in findings) >= _DEEP_FALL:
            ranks = max(len(racks.keys() | self._layout.steadily_working_gpus), ranks // 2)
            # A cap holds them all at one clock, even those that were never seen to run faster.
            capped = self._layout.gpus_under_ceiling(median(each.value or 0.0 for each in findings))
        # A failed supply would pull the power brake.
        braked = any(each.facts.reported for each in findings)
        if (
            any(each.root.startswith("job/") for each in group)
            or (not braked and len(capped - racks.keys()) > len(racks) >= _FEWEST_IN_A_RACK)
            or _span_the_fleet(racks, ranks, braked)
            or _span_the_fleet(racks | self._witnesses(group, {fault.name}), ranks, braked)
        ):
            return _merged("", fault, family, _FLEET())
        return None

    def rack_of(self, candidate: Candidate) -> str | None:
        # A rack can slow single GPUs, but what it stops is whole hosts.
        reached = "slows" in candidate.fault.harms or candidate.root.startswith("host/")
        return self._racks.get(candidate.root) if reached else None

    def rack(self, rack: str, group: Siblings, family: Siblings) -> Candidate | None:
        parts = _members(group)
        slowed = _members([each for each in group if "slows" in each.fault.harms])
        # One hot GPU and one host whose scrapes fail make no pattern together.
        stopped = list(set(parts).difference(slowed))
        if not (self._fill(rack, slowed) or self._fill(rack, stopped)):
            witnesses = self._witnesses(group, {each.fault.name for each in group})
            parts = (slowed or stopped) + [gpu for gpu, own in witnesses.items() if own == rack]
            if not self._fill(rack, parts):
                return None
        gpus, hosts = len(parts), len(set(map(self._layout.host_of, parts)))
        return _merged(rack, self._becomes("rack", group), family, _RACK(gpus=gpus, hosts=hosts))

    def _fill(self, rack: str, parts: Sequence[str]) -> bool:
        several_hosts = len(set(map(self._layout.host_of, parts))) > 1
        return several_hosts and len(parts) >= max(_FEWEST_IN_A_RACK, self._busy_gpus[rack] / 4)

    def unracked(self, candidate: Candidate) -> str | None:
        is_slowed_host = candidate.root.startswith("host/") and "slows" in candidate.fault.harms
        is_racked = any(member in self._racks for member in candidate.members)
        return "unknown" if is_slowed_host and candidate.members and not is_racked else None

    def unknown_rack(self, _: str, group: Siblings, family: Siblings) -> Candidate | None:
        """Whole hosts that are hit together share a feed or a cooler. The first stands for all."""
        hosts = sorted({each.root for each in group})
        if len(hosts) < 2 or not group[0].onset_seen:
            return None
        note = _UNKNOWN_RACK(count=len(hosts), hosts=tuple(map(names.id_of, hosts[:_NAMED_HOSTS])))
        rack = _merged(hosts[0], self._becomes("rack", group), group, note)
        return replace(rack, stands_for=hosts[1:])

    def domain_of(self, candidate: Candidate) -> str | None:
        return self._domains.get(candidate.root)

    def domain(self, domain: str, group: Siblings, family: Siblings) -> Candidate | None:
        fault = self._becomes("nvlink", group)
        if any(each.root.startswith("nvswitch/") for each in group):
            return _merged(domain, fault, family, _NVSWITCH())
        # One link that goes down makes every peer log an error of its own.
        sources = [each for each in group if each.fatal]
        loudest, *rest = sorted(group, key=_error_rate, reverse=True)
        if not sources and rest and _error_rate(loudest) > 8 * _error_rate(rest[0]):
            sources = [loudest]
        if len(sources) == 1 and rest:
            echoes = [each for each in group if each is not sources[0]]
            return _merged(sources[0].root, fault, sources + echoes, _ECHOES(gpus=len(echoes)))
        if len(group) < max(3, self._busy_gpus[domain] / 6):
            return None
        return _merged(domain, fault, family, _DOMAIN(gpus=len(group)))

    def family_in_host(self, candidate: Candidate) -> str | None:
        small = names.kind_of(candidate.root) in ("gpu", "rank") and not candidate.members
        host = self._layout.host_of(candidate.root) if small else ""
        return host and f"{host} {candidate.fault.family or candidate.fault.name}"

    def host(self, _: str, group: Siblings, family: Siblings) -> Candidate | None:
        host = self._layout.host_of(group[0].root)
        if len(family) < max(2, 0.6 * self._layout.ranks_on_host[host]):
            return None
        usual = Counter(each.fault.name for each in family).most_common(1)[0][0]
        fault = self._becomes("host", [each for each in family if each.fault.name == usual])
        return _merged(names.host(host), fault, family, _HOST(ranks=len(family)))

    def storage_of(self, candidate: Candidate) -> str | None:
        waits = any(finding.signal == "storage_wait" for finding in candidate.findings)
        mounts = self._mounts.get(candidate.root, ()) if waits or candidate.can_stop else ()
        return min(mounts, default=None)

    def storage(self, storage: str, group: Siblings, family: Siblings) -> Candidate | None:
        if len(group) < 3:
            return None
        return _merged(storage, self._becomes("storage", group), family, _STORAGE(hosts=len(group)))
