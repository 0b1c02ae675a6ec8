"""Candidates in the network: cables, switches, NICs that cannot keep up, and full ports."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import comb
from statistics import mode

from graphsvc.diagnosis.candidates.candidate import Candidate, together
from graphsvc.diagnosis.candidates.pressure import Pressure
from graphsvc.diagnosis.candidates.rails import on_rails
from graphsvc.diagnosis.candidates.sinks import full_ports, where_pressure_ends
from graphsvc.diagnosis.case import Case
from graphsvc.diagnosis.walks import Cable, Crossing, Exposure, device_of
from graphsvc.faults.spec import Symptom
from graphsvc.model import names
from graphsvc.model.findings import Finding
from graphsvc.model.messages import Phrase
from graphsvc.scoring.fabric.cable_ends import DISCARDING, RESENDING, SLOWED, is_brief

_FEWEST_FOR_A_SWITCH = 3
_AT_SENDERS = dict.fromkeys(RESENDING, Symptom.RESENDING) | dict.fromkeys(
    SLOWED, Symptom.SLOWED_SENDERS
)
_SWITCH = Phrase(
    "lifted.switch",
    "{bad} of its {all} cables went bad together",
    "它的 {all} 根线缆中有 {bad} 根同时出错",
)

Users = Mapping[str, Mapping[str, Exposure]]  # the jobs that send through each NIC


def fabric_candidates(case: Case, causes: Sequence[Finding], pressure: Pressure) -> list[Candidate]:
    found = _lift_to_switches(case, _faulty_cables(case, causes, pressure), pressure)
    found += where_pressure_ends(case, pressure, found)
    at_senders = [finding for finding in case.findings if finding.signal in _AT_SENDERS]
    if any(finding.signal in SLOWED for finding in at_senders):
        found += _full_without_pressure(case, found)
    crossings = case.walks.crossings(cable.link for each in found for cable in each.cables)
    found = [_match_pattern(each, _senders(each, crossings), pressure) for each in found]
    found = on_rails(case, pressure, [each for each in found if each.findings or each.blocked])

    nics = [each.root for each in found if not each.cables]
    nics += [finding.part for each in found for finding in each.blocked]
    nics += [finding.part for finding in at_senders]
    users = case.walks.nic_users(part for part in nics if part.startswith("nic/"))
    users = _users_by_host(case, [each for each in found if each.uncabled]) | users
    found = [_exposed(each, crossings, users) for each in found]
    found = [_felt(case, each, at_senders, _senders(each, crossings), users) for each in found]
    drops = {finding.part: finding for finding in case.findings if finding.signal in DISCARDING}
    return [
        replace(
            each, asides=[drops[end] for cable in each.cables[:1] for end in cable if end in drops]
        )
        for each in found
    ]


def _full_without_pressure(case: Case, known: Sequence[Candidate]) -> list[Candidate]:
    """Congestion control can slow the senders before any queue has to pause them."""
    full, roots = full_ports(case), {each.root for each in known}
    # Marks and slowed senders are one mechanism, so the port's own traffic must bear them out.
    loaded = {finding.part for finding in case.findings if finding.signal == "sent_bytes"}
    cables = case.walks.cables_of(full.keys() & loaded - roots)
    return [Candidate(end, full[end][0], [full[end][1]], cables=[c]) for end, c in cables.items()]


def _faulty_cables(case: Case, causes: Sequence[Finding], pressure: Pressure) -> list[Candidate]:
    cable_of = case.walks.cables_of(finding.part for finding in causes)
    by_root: dict[str, list[Finding]] = defaultdict(list)
    for finding in causes:
        cable = cable_of.get(finding.part)
        by_root[cable.link if cable else finding.part].append(finding)
    candidates = []
    for root, found in by_root.items():
        # A cable that is full of errors may drop once, and the errors are then the fault.
        telling = [finding for finding in found if finding.facts.count != 1]
        telling = [finding for finding in telling if finding.onset_seen] or telling or found
        fault = case.catalogue.gravest(finding.kind for finding in telling)
        found.sort(key=lambda finding: finding.kind != fault.name)
        directions: list[Cable] = []
        for finding in found:
            if cable := cable_of.get(finding.part):
                directions.append(cable.reversed())
                # Lost credits and acknowledgements hold up the other direction, at this end alone.
                waits_alone = cable.end in pressure.cables and len(pressure.alongside(cable)) == 1
                if waits_alone or not case.catalogue[finding.kind].one_way:
                    directions.append(cable)
        cables = list(dict.fromkeys(directions))
        blocked = pressure.findings(end for cable in cables for end in pressure.behind(cable))
        candidates.append(Candidate(root, fault, found, cables=cables, blocked=blocked))
    return candidates


def _lift_to_switches(case: Case, cables: list[Candidate], pressure: Pressure) -> list[Candidate]:
    by_switch: dict[str, list[Candidate]] = defaultdict(list)
    for candidate in cables:
        lifts = candidate.fault.lift_to("switch") in case.catalogue
        for cable in candidate.cables[:1] if lifts else ():
            for device in sorted({cable.device, cable.far_device}):
                if device.startswith("switch/"):
                    by_switch[device].append(candidate)
    crowded = [name for name, found in by_switch.items() if len(found) >= _FEWEST_FOR_A_SWITCH]
    fitted = case.walks.cables_of_switches(crowded)
    taken: set[str] = set()
    switches = []
    for switch in sorted(crowded, key=lambda name: -len(by_switch[name])):
        free = [each for each in by_switch[switch] if each.root not in taken]
        group = together(free, case.within.together)
        if len(group) > len(fitted[switch]) / 2:
            group += [each for each in free if each not in group]  # noisy before, or late to show
        elif group:  # a few cables point at their switch only if they fail alike
            commonest = mode(each.fault.name for each in group)
            group = [each for each in group if each.fault.name == commonest]
        if not _beyond_chance(case, switch, group, cables, len(fitted[switch])):
            continue
        taken.update(each.root for each in group)
        blocked = [finding for each in group for finding in each.blocked]
        blocked += pressure.findings(pressure.upstream(switch))
        switches.append(
            Candidate(
                switch,
                case.catalogue[group[0].fault.lift_to("switch") or ""],
                [finding for each in group for finding in each.findings],
                members=[each.root for each in group],
                cables=[cable for each in group for cable in each.cables],
                blocked=list({finding.key: finding for finding in blocked}.values()),
                note=_SWITCH(bad=len(group), all=len(fitted[switch])),
            )
        )
    return switches + [each for each in cables if each.root not in taken]


def _beyond_chance(
    case: Case, switch: str, group: list[Candidate], cables: list[Candidate], ports: int
) -> bool:
    # A host that reboots drops all its cables at once, and that is no fault of the switch.
    neighbours = {
        names.owner_of(end)
        for each in group
        for end in (each.cables[0].end, each.cables[0].far)
        if device_of(end) != switch
    }
    if len(group) < _FEWEST_FOR_A_SWITCH or len(neighbours) < 2:
        return False
    all_cables = max(case.readings.parts_with("link_errors") // 2, len(cables))
    alike = sum(abs(other.since - group[0].since) <= case.within.together for other in cables)
    chance = (max(alike - len(group), 0) + 1) / max(all_cables, ports, 1)
    switches = max(1, 2 * all_cables // max(ports, 1))
    return (
        len(group) > ports / 2 or switches * comb(ports, len(group)) * chance ** len(group) < 0.02
    )


def _senders(candidate: Candidate, crossings: Mapping[str, Crossing]) -> set[str]:
    return set().union(*(crossings[cable.link].senders(cable) for cable in candidate.cables))


def _match_pattern(candidate: Candidate, senders: set[str], pressure: Pressure) -> Candidate:
    """Tomography: the senders that are held back should be those whose traffic crosses here."""
    held = pressure.ends_of(candidate.blocked)
    held_nics = {end for end in held if end.startswith("nic/")}
    # Logs show only some of the flows, so a sender on the same rail counts too.
    rails = set(map(names.local_of, senders))
    if not held or (held_nics and senders and not rails & set(map(names.local_of, held_nics))):
        return replace(candidate, blocked=())
    alongside = set().union(*(pressure.alongside(cable) for cable in candidate.cables))
    covered = len(held) / len(held | alongside)
    confirmed = len(senders & held_nics) / len(senders) if senders and held_nics else 0.5
    return replace(candidate, pattern=(2 * covered + confirmed) / 3)


def _users_by_host(case: Case, uncabled: Sequence[Candidate]) -> dict[str, dict[str, Exposure]]:
    """Where nothing says which GPU uses a NIC, one on a rail that waits serves its host's jobs."""
    held_back = [each for each in uncabled if each.blocked]
    nics = {each.root for each in held_back} | {f.part for each in held_back for f in each.blocked}
    users: dict[str, dict[str, Exposure]] = defaultdict(dict)
    for job in (each.placed for each in case.standings.values() if nics and each.current):
        rank_on = dict(zip(job.hosts, job.ranks, strict=True))
        for nic in nics:
            if (host := names.owner_of(nic)) in rank_on:
                route = [names.rank(job.id, rank_on[host]), names.host(host), nic]
                users[nic][job.id] = Exposure(route)
    return users


def _exposed(candidate: Candidate, crossings: Mapping[str, Crossing], users: Users) -> Candidate:
    jobs = {} if candidate.cables else dict(users.get(candidate.root, {}))
    for cable in candidate.cables:
        jobs = crossings[cable.link].jobs | jobs
    if candidate.uncabled and not any(
        jobs.keys() & users.get(f.part, {}) for f in candidate.blocked
    ):
        return replace(candidate, jobs=jobs, blocked=())  # its rail waits only in other jobs
    # Pauses stop a whole link, so they also reach jobs that never touch the culprit.
    for finding in candidate.blocked if jobs else ():
        jobs = {**users.get(finding.part, {}), **jobs}
    return replace(candidate, jobs=jobs)


def _felt(
    case: Case, candidate: Candidate, at_senders: list[Finding], senders: set[str], users: Users
) -> Candidate:
    """A fault need not cause pauses. The senders on its paths still resend, or slow down."""
    if candidate.inferred:
        return candidate
    found = [
        finding
        for finding in at_senders
        if _AT_SENDERS[finding.signal] in candidate.fault.causes
        and candidate.jobs.keys() & users.get(finding.part, {}).keys()
        and finding.onset_seen == candidate.onset_seen
        and -case.within.together <= finding.since - candidate.since <= case.within.creeping
    ]
    if candidate.cables and all(cable.end.startswith("nic/") for cable in candidate.cables):
        found = [finding for finding in found if finding.part in senders]
    elif senders or candidate.uncabled:
        rails = set(map(names.local_of, senders or [candidate.root]))
        found = [finding for finding in found if names.local_of(finding.part) in rails]
    if not all(map(is_brief, candidate.blocked)) or not found:
        # Left unclaimed, they would speak for any other cable on the same paths.
        return replace(candidate, accounts_for=found)
    if not senders:
        return replace(candidate, blocked=found)
    confirmed = len(senders & {finding.part for finding in found}) / len(senders)
    return replace(candidate, blocked=found, pattern=(1 + confirmed) / 2)
