"""From findings to incidents, warnings and blind spots."""

from dataclasses import dataclass, field, replace
from math import exp

from graphsvc.diagnosis.advice import ADVICE
from graphsvc.diagnosis.blind_spots import blind_spots, sees_pressure, what_to_collect
from graphsvc.diagnosis.choosing import Choice, choose, ruled_out
from graphsvc.diagnosis.corruption import corroborate
from graphsvc.diagnosis.describing import describe, in_words, summarise
from graphsvc.diagnosis.fabric_suspects import fabric_suspects
from graphsvc.diagnosis.host_suspects import Layout, host_suspects
from graphsvc.diagnosis.pressure import Pressure
from graphsvc.diagnosis.suspect import Suspect
from graphsvc.diagnosis.walks import Walks
from graphsvc.diagnosis.warnings import warnings
from graphsvc.diagnosis.weighing import Scales, Weight
from graphsvc.graph.database import Database
from graphsvc.model import names
from graphsvc.model.findings import Finding, FindingFacts
from graphsvc.model.report import Evidence, Incident, Report
from graphsvc.scoring.job.health import JobStanding, harm_finding
from graphsvc.scoring.job.pace import SLOW
from graphsvc.scoring.observations import Observations
from graphsvc.scoring.score import Scores

_WORTH_A_TRIAL = -2.0  # log odds: about one chance in eight
_WITH_A_LEAD = 0.5  # the most confidence in `unexplained` while a sign points into the fabric


@dataclass
class Diagnosis:
    report: Report
    findings: list[Finding]  # the scores' own, and those about harmed jobs and blamed parts
    # For each incident, in the report's order, the parts that its fault directly affects.
    reach: list[set[str]] = field(default_factory=list)


def diagnose(
    database: Database,
    cluster: str,
    seen: Observations,
    scores: Scores,
    incumbents: frozenset[tuple[str, str]] = frozenset(),
) -> Diagnosis:
    """`incumbents` are the roots and kinds of the open incidents, which do not flap for little."""
    standings = scores.standings
    moments = {job: each.placed.moment for job, each in standings.items() if each.current}
    walks = Walks(database, cluster, seen.now, moments)
    layout = Layout(standings)
    pressure = Pressure(scores.findings, walks)
    suspects = fabric_suspects(scores.findings, walks, seen, pressure)
    suspects += host_suspects(scores.findings, walks, layout)
    for suspect in suspects:
        if suspect.kind == "sdc":
            earlier = walks.earlier_corruption(suspect.root, suspect.jobs)
            corroborate(suspect, scores.findings, seen, earlier)

    scales = Scales(standings, sees_pressure(scores.coverage), seen.now, incumbents)
    choices = choose(suspects, scales)
    for choice in choices:
        _update_states(choice, standings)
    harms = {
        job: harm_finding(each, _data_start(seen))
        for job, each in standings.items()
        if each.health.state not in ("healthy", "unknown")
    }
    incidents = [describe(choice, standings, walks, layout) for choice in choices]
    reach = [_reach(choice.suspect) for choice in choices]
    for job in harms:
        if job not in scales.explained.onsets and _needs_a_cause(standings[job], seen):
            incidents.append(_unexplained(standings[job], suspects, scales, seen, scores, pressure))
            reach.append(set())
    for incident in incidents:
        _add_harm(incident, harms, scores.findings)

    chosen = {choice.suspect for choice in choices}
    roots = {part for each in chosen for part in (each.root, *each.members)}
    trends = [f for f in scores.findings if f.role == "trend" and f.part not in roots]
    unchosen = [s for s in suspects if s.root not in roots and scales.explained.fresh(s.findings)]
    lifted = _about_roots(
        [s for s in suspects if s in chosen or (s.cables and s.findings and s.kind != "congestion")]
    )
    report = Report(
        cluster,
        seen.now or None,
        [standing.health for standing in standings.values()],
        incidents,
        [w for w in warnings(unchosen, trends, walks, seen.now) if w.root not in roots],
        blind_spots(scores, walks),
    )
    return Diagnosis(report, [*scores.findings, *harms.values(), *lifted], reach)


def _about_roots(suspects: list[Suspect]) -> list[Finding]:
    """Cables, switches and racks have no telemetry. Their findings follow from their parts'."""
    lifted = {}
    for suspect in suspects:
        signs = suspect.findings or suspect.blocked
        if all(sign.part != suspect.root for sign in signs) and not names.job_of(suspect.root):
            text = suspect.note or f"{signs[0].text} at {signs[0].part}"
            lifted[suspect.root] = replace(
                signs[0],
                part=suspect.root,
                role="cause",
                kind=suspect.kind,
                text=text,
                facts=FindingFacts(),
            )
    return list(lifted.values())


def _data_start(seen: Observations) -> float:
    return float(seen.times[0]) if len(seen.times) else 0.0


def _update_states(choice: Choice, standings: dict[str, JobStanding]) -> None:
    """A cause can show harm that a job's own pace could not."""
    suspect = choice.suspect
    for job, weight in choice.weights.items():
        standing = standings[job]
        health = standing.health
        if suspect.kind in ("sdc", "divergence") and health.state not in ("hung", "failed"):
            health.state, health.basis = "corrupt", suspect.findings[0].text
        elif health.state in ("healthy", "unknown") and suspect.has("fatal"):
            health.state = "hung" if standing.placed.end is None else "failed"
            health.basis, standing.stopped = "a GPU that it runs on has failed", suspect.since
        elif health.state in ("healthy", "unknown"):
            health.state = "slow"
            if weight.costs:
                health.slowdown = round(1 / (1 - weight.costs), 3)
                health.basis = "what its ranks would do without the fault"
            elif not suspect.onset_seen:
                health.slowdown, health.basis = None, "it has been held back since the data began"
            if health.step_time_s and health.slowdown:
                health.expected_step_time_s = round(health.step_time_s / health.slowdown, 4)
        if health.since is None:
            health.since = suspect.since or None


def _needs_a_cause(standing: JobStanding, seen: Observations) -> bool:
    """Most jobs that fail do so on their own, and that is no incident of the cluster's."""
    placed, health = standing.placed, standing.health
    if health.state == "slow" and (health.slowdown or SLOW) < SLOW:
        health.state, health.since = "healthy", None
        return False
    if health.state != "failed" or placed.status == "node_fail":
        return True
    return bool(seen.job_events(placed, ("watchdog_timeout", "rdma_error")))


def _unexplained(
    standing: JobStanding,
    suspects: list[Suspect],
    scales: Scales,
    seen: Observations,
    scores: Scores,
    pressure: Pressure,
) -> Incident:
    job, advice = standing.placed.id, ADVICE["unexplained"]
    rivals = [(each, scales.weigh(each, job)) for each in suspects if job in each.jobs]
    total = 1 + sum(exp(weight.points) for _, weight in rivals)
    hosts = set(standing.placed.hosts)
    evidence = [
        Evidence(sink, "back-pressure from this job ends here, but no cable of it shows why")
        for sink in pressure.sinks()
        if any(names.owner_of(end) in hosts for end in pressure.upstream(sink))
    ]
    evidence += [
        Evidence(event.part, f"NCCL reports: {event.text[:160]}")
        for event in seen.job_events(standing.placed, ("rdma_error",))[:2]
    ]
    confirm = what_to_collect(standing, seen, scores)
    nearest, weight = max(rivals, key=lambda rival: rival[1].points, default=(None, Weight()))
    has_lead = bool(evidence)
    if nearest and nearest.root.startswith("link/") and weight.points > _WORTH_A_TRIAL:
        has_lead, cable = True, in_words(nearest.root)
        confirm = f"Run the job clear of {cable}: if it speeds up, that is the cause. {confirm}"
    return Incident(
        names.job(job),
        "unexplained",
        "unknown",
        round(min(_WITH_A_LEAD if has_lead else 0.9, 1 / total), 2),
        standing.health.since,
        [job],
        summary=summarise([standing], advice.verdict),
        path=[names.job(job)],
        evidence=evidence[:4],
        alternatives=ruled_out(rivals, total),
        action=advice.action,
        confirm=confirm,
    )


def _add_harm(incident: Incident, harms: dict[str, Finding], findings: list[Finding]) -> None:
    jobs = {names.job(job) for job in incident.jobs}
    symptoms = [f for f in findings if f.part in jobs and f.role == "symptom"]
    own = [harms[job] for job in incident.jobs]
    shown = own[:3] if incident.kind not in ("sdc", "divergence") else []
    incident.evidence += [Evidence(f.part, f.text, f.signal) for f in shown]
    incident.explains += [finding.key for finding in (*own, *symptoms)]


def _reach(suspect: Suspect) -> set[str]:
    parts = {suspect.root, *suspect.members}
    parts.update(finding.part for finding in suspect.findings + suspect.stragglers)
    parts.update(part for cable in suspect.cables for part in cable)
    return parts
