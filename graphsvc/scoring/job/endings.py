"""Jobs of which nothing says how they ended, such as those known only by their GPUs' labels."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from graphsvc.model import names
from graphsvc.model.findings import Finding
from graphsvc.model.messages import Phrase
from graphsvc.scoring.job.health import JobStanding
from graphsvc.scoring.observations import Observations

# The other ranks wait in a collective until its time-out, which is 10 or 30 minutes by default.
_OUTLIVES_A_GPU_S = 1920.0
_SEEN_LATE_BY, _TOO_BRIEF_TO_SHOW = 2, 4  # steps

_ENDED_WITH_A_GPU = Phrase(
    "basis_ended_with_a_gpu",
    "it ended after one of its GPUs was lost",
    "它在所用的一块 GPU 丢失之后结束",
)


def judge_endings(
    seen: Observations, standings: Iterable[JobStanding], findings: Sequence[Finding]
) -> None:
    """No job outlives a GPU of its own, so one that lost a GPU just before its end has failed."""
    losses = defaultdict(list)
    for finding in findings:
        is_gone = finding.signal in ("silence", "frozen") or finding.facts.fatal
        if is_gone and finding.facts.stops and finding.onset_seen:
            losses[finding.part].append(finding.since)
    for standing in standings:
        job, health = standing.placed, standing.health
        if job.end is None or job.status not in ("ended", "requeued") or health.state == "failed":
            continue
        # If it kept its pace, the GPU worked on, and only its exporter fell silent.
        kept_its_pace = standing.pace is not None and not standing.pace.slow
        lead = _TOO_BRIEF_TO_SHOW * max(seen.step, 30) if kept_its_pace else _OUTLIVES_A_GPU_S
        earliest = max(job.start or 0, job.end - lead)
        latest = job.end + _SEEN_LATE_BY * seen.step
        lost = [at for gpu in job.gpus for at in losses.get(gpu, ()) if earliest <= at <= latest]
        # The loss may since have gone out of sight, but the job has not thereby ended well.
        held = seen.open_findings.get((names.job(job.id), "pace"))
        if lost or (held and held.kind == "failed" and held.facts.basis == _ENDED_WITH_A_GPU()):
            standing.stopped = min(standing.stopped or job.end, job.end)
            standing.current = standing.onset_seen = True
            health.state, health.basis, health.since = (
                "failed",
                _ENDED_WITH_A_GPU(),
                standing.stopped,
            )
            health.slowdown = health.step_time_s = None
