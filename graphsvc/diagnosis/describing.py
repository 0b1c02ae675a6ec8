"""Turns a chosen cause into an incident that a person can read and act on."""

from collections.abc import Mapping

from graphsvc.diagnosis.advice import ADVICE
from graphsvc.diagnosis.choosing import Choice
from graphsvc.diagnosis.host_suspects import Layout
from graphsvc.diagnosis.suspect import Suspect
from graphsvc.diagnosis.walks import Walks
from graphsvc.faults.catalogue import BLAME
from graphsvc.model import names
from graphsvc.model.findings import Finding
from graphsvc.model.report import Evidence, Incident
from graphsvc.model.times import clock, duration
from graphsvc.scoring.job.health import JobStanding

_SHOWN_FINDINGS = 3
_HARM = {"slow": "is slow", "hung": "is hung", "failed": "failed", "corrupt": "is corrupt"}


def describe(
    choice: Choice, standings: Mapping[str, JobStanding], walks: Walks, layout: Layout
) -> Incident:
    suspect = choice.suspect
    jobs = sorted(choice.weights, key=lambda job: -standings[job].health.gpus)
    suspect.root = suspect.root or names.job(jobs[0])
    advice = ADVICE[suspect.kind]
    words = _words(suspect, jobs[0], layout)
    action = advice.action.format(**words)
    for finding in suspect.findings[:1]:
        action = " ".join(filter(None, (action, finding.facts.advice)))
    at_fault = not suspect.cables and names.kind_of(suspect.root) in ("rank", "gpu", "host")
    incident = Incident(
        suspect.root,
        suspect.kind,
        BLAME[suspect.kind],
        choice.confidence,
        suspect.since or None,
        jobs,
        summary=summarise([standings[job] for job in jobs], advice.verdict.format(**words)),
        ranks=suspect.jobs[jobs[0]].ranks if at_fault else [],
        path=_path(suspect, jobs[0], walks),
        evidence=_evidence(suspect, standings[jobs[0]]),
        alternatives=choice.alternatives,
        action=action,
        confirm=advice.confirm.format(**words),
        explains=[f.key for f in suspect.findings + suspect.stragglers + suspect.blocked],
    )
    if incident.blame == "hardware":
        incident.ticket = _ticket(suspect, walks)
    return incident


def summarise(harmed: list[JobStanding], verdict: str) -> str:
    health = harmed[0].health
    harm = _HARM.get(health.state, "is harmed")
    if health.state == "slow" and health.slowdown:
        slowdown = health.slowdown
        harm = f"is {slowdown:.1f}× slower" if slowdown >= 1.5 else f"is {slowdown - 1:.0%} slower"
    others = len(harmed) - 1
    also = f" ({others} other job{'s' if others > 1 else ''} harmed too)" if others else ""
    return f"Job {health.id} {harm}{also}: {verdict}."


def in_words(part: str) -> str:
    kind, owner, local = names.kind_of(part), names.owner_of(part), names.local_of(part)
    if kind in ("gpu", "nic", "disk", "port"):
        return f"{kind.upper() if kind in ('gpu', 'nic') else kind} {local} of {owner}"
    if kind == "link":
        return "the cable between " + " and ".join(names.id_of(part).split("--"))
    if kind == "rank":
        return f"rank {local}"
    return f"{'NVLink domain' if kind == 'nvlink' else kind} {names.id_of(part)}"


def _words(suspect: Suspect, job: str, layout: Layout) -> dict[str, str]:
    ends = [end for cable in suspect.cables[:1] for end in (cable.end, cable.far)]
    ports = sorted(end for end in ends if end.startswith("port/"))
    hosted = names.kind_of(suspect.root) in ("gpu", "nic", "disk", "host", "rank")
    return {
        "root": suspect.root,
        "place": in_words(suspect.root),
        "host": (layout.host_of(suspect.root) if hosted else "") or "its host",
        "port": in_words(ports[0]) if ports else "its switch port",
        "job": job,
    }


def _path(suspect: Suspect, job: str, walks: Walks) -> list[str]:
    route = suspect.jobs[job].route
    if suspect.root.startswith("job/"):
        return [suspect.root]
    if route and route[-1].startswith("nic/"):
        route = route[:-1] + walks.route(route[-1], suspect.root)
    return [names.job(job), *route]


def _evidence(suspect: Suspect, standing: JobStanding) -> list[Evidence]:
    evidence = [Evidence(suspect.root, suspect.note)] if suspect.note else []
    shown = suspect.findings[:_SHOWN_FINDINGS] + suspect.stragglers[:1]
    evidence += [Evidence(f.part, f.text + _when(f, standing), f.signal) for f in shown]
    if heat := shown[0].facts.temperature if shown else None:
        evidence.append(Evidence(shown[0].part, f"runs at {heat:.0f} °C", "temperature"))
    remarks = next((f.facts.remarks for f in shown if f.facts.remarks), ())
    evidence += [Evidence(suspect.root, remark) for remark in remarks]
    victims = [finding for finding in suspect.blocked if finding not in shown]
    if victims:
        worst = max(victims, key=lambda finding: finding.value or 0)
        count = len({finding.part for finding in victims})
        others = (
            f"; {count - 1} more cable ends behind the fault show the same" if count > 1 else ""
        )
        evidence.append(Evidence(worst.part, f"{worst.text}{others}", worst.signal))
    return evidence


def _when(finding: Finding, standing: JobStanding) -> str:
    if not finding.onset_seen or not finding.since:
        timeless = finding.facts.untimed or finding.signal in ("collectives", "transport")
        return "" if timeless or not finding.since else ", since before the data begins"
    when = f", at {clock(finding.since)}"
    if not standing.onsets:
        return when
    gap = min((onset - finding.since for onset in standing.onsets), key=abs)
    change = "slowed" if standing.health.state == "slow" else "stopped"
    if abs(gap) <= 30:
        return f"{when}, as the job {change}"
    return f"{when}, {duration(gap)} {'before' if gap > 0 else 'after'} the job {change}"


def _ticket(suspect: Suspect, walks: Walks) -> dict[str, str]:
    ends = sorted(suspect.cables[0][::2]) if suspect.root.startswith("link/") else []
    known = walks.identities([suspect.root, *ends])
    ticket = {"part": suspect.root}
    for prefix, part in (("", suspect.root), *zip(("end_a", "end_b"), ends, strict=False)):
        if prefix:
            ticket[prefix] = part
        for name, value in known.get(part, {}).items():
            if value and name not in ("part", "coarse"):
                ticket[f"{prefix}_{name}".lstrip("_")] = str(value)
    if known.get(suspect.root, {}).get("coarse"):
        ticket["note"] = "drawn from a topology without ports: find the cable on site"
    return ticket
