"""What to do next about each job, as a field that a script can act on."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from graphsvc.faults.echoes import ENDINGS
from graphsvc.faults.spec import Fault
from graphsvc.model.findings import JobHealth, NextStep
from graphsvc.model.kinds import Step
from graphsvc.model.messages import Phrase
from graphsvc.model.report import Incident, Report
from graphsvc.scoring.job.health import JobStanding

# With several causes the most cautious step counts: a restart is no use until the fix is made.
_CAUTION: tuple[Step, ...] = ("fix", "collect", "restart_without_hosts", "restart", "wait")
_ENDINGS = {ending.name: ending for ending in ENDINGS}
_NO_REASON = Phrase(
    "next.no_reason",
    "Nothing that was read says why it failed.",
    "已读取的内容都没有说明它为何失败。",
)


def with_next_step(incident: Incident, fault: Fault, standing: JobStanding) -> Incident:
    """The incident must have its `recovery`."""
    assert incident.recovery is not None
    hosts, job = incident.recovery.exclude_hosts, standing.placed.id
    if fault.remedy == "fix" or fault.corrupts:  # only a person can choose the checkpoint
        step = NextStep("fix", incident.action, hosts)
    elif fault.remedy == "restart":
        step = NextStep("restart", incident.action)
    elif fault.remedy == "collect" or not (hosts or standing.health.state == "slow"):
        # A restart could land on the same faulty part, until it is known which that is.
        step = NextStep("collect", incident.confirm, command=_gathering(job))
    elif incident.recovery.advice == "wait":
        step = NextStep("wait", incident.action)
    else:
        step = NextStep("restart_without_hosts", incident.action, hosts)
    return replace(incident, next_step=step)


def job_with_next_step(standing: JobStanding, incidents: Sequence[Incident]) -> JobHealth:
    """`incidents` are those that harm the job."""
    health, steps = standing.health, [each.next_step for each in incidents if each.next_step]
    if steps:
        step = min(steps, key=lambda each: _CAUTION.index(each.do))
        hosts = sorted({host for each in steps for host in each.exclude_hosts})
        return replace(health, next_step=replace(step, exclude_hosts=hosts))
    ending = _ENDINGS.get(standing.placed.status) or _ENDINGS.get(standing.ended_by)
    if ending and ending.restarts:
        reason = Phrase(f"ending.{ending.name}", *ending.says)()
        return replace(health, next_step=NextStep("restart", reason))
    if health.state == "failed":
        step = NextStep("collect", _NO_REASON(), command=_gathering(health.id))
        return replace(health, next_step=step)
    return health


def with_judged_steps(report: Report, standings: Mapping[str, JobStanding]) -> Report:
    """A job's next step follows what people found, where they have overruled a verdict."""
    overruled = (each for each in report.incidents if each.judgement and each.judgement.overrules)
    jobs = {
        job: job_with_next_step(standings[job], [i for i in report.incidents if job in i.jobs])
        for incident in overruled
        for job in incident.jobs
        if job in standings
    }
    return replace(report, jobs=[jobs.get(each.id, each) for each in report.jobs])


def _gathering(job: str) -> str:
    is_slurms = job.isascii() and job.replace("_", "").isdigit()
    return f"gather-incident.sh {job}" if is_slurms else "dmesg -T; nvidia-smi -q -x"
