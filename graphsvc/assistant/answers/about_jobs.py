"""Why a job is as it is, and where it runs."""

from graphsvc.assistant.answer import Answer
from graphsvc.assistant.answers.inquiry import Inquiry, incidents_about
from graphsvc.assistant.answers.reasoning import explain, joined
from graphsvc.assistant.voice import Voice
from graphsvc.model import names
from graphsvc.model.kinds import HARMED_STATES
from graphsvc.service.views import Job, StoredIncident


def why(inquiry: Inquiry) -> Answer:
    return joined([why_job(inquiry, subject) for subject in inquiry.subjects])


def why_job(inquiry: Inquiry, subject: str) -> Answer:
    say, period = inquiry.say, inquiry.question.period
    if names.kind_of(subject) == "incident":
        return explain(say, incidents_about(inquiry.views, subject))
    job = inquiry.views.job(names.id_of(subject))
    ever = incidents_about(inquiry.views, subject)
    if period:
        harming = [each for each in ever if period.overlaps(*_harm_to(job, each))]
    else:
        harming = [each for each in ever if _harm_to(job, each)[1] is None]
    lines = [standing_of(say, job)]
    if harming:
        # The verdict leads with the largest job that is harmed, which may be another.
        leads = all(each.status == "open" and each.jobs[0] == job.id for each in harming)
        answer = explain(say, harming, "" if leads else lines[0])
    elif ever and not period:
        lines.append(say("Its latest incident:", "它最近的一次故障："))
        answer = explain(say, ever[:1], "\n".join(lines))
    elif period:
        span = say.period(period)
        quiet = say(
            f"No incident is recorded for job {job.id} {span}.",
            f"{span} 没有作业 {job.id} 的故障记录。",
        )
        lines = [quiet, say("Now: ", "目前：") + lines[0]] if ever else [*lines, quiet]
        current = [each for each in ever if each.status == "open"]
        answer = explain(say, current, "\n".join(lines))
        answer.steps = answer.steps or _pace_of(say, job)
    else:
        if job.state in HARMED_STATES:
            lines.append(say("No cause has been found in the cluster.", "尚未在集群中找到原因。"))
        answer = Answer("\n".join(lines), _pace_of(say, job))
    answer.steps.append(placement(inquiry, subject).answer)
    answer.parts.insert(0, subject)
    return answer


def placement(inquiry: Inquiry, subject: str) -> Answer:
    say, job = inquiry.say, inquiry.views.job(names.id_of(subject))
    attempts = inquiry.views.attempts([job.id])[job.id]
    hosts = attempts[-1].hosts if attempts else []
    owner = say(f" of user {job.user}", f"（用户 {job.user}）") if job.user else ""
    if not hosts:
        return Answer(
            say(f"The hosts of job {job.id} are not known.", f"作业 {job.id} 的主机未知。")
        )
    gpus, count = say.count(job.gpus, "GPU", "块 GPU"), say.count(len(hosts), "host", "台主机")
    verb, listed = "runs" if job.end is None else "ran", say.some(hosts, 16)
    text = say(
        f"Job {job.id}{owner} {verb} on {gpus} in {count}: {listed}.",
        f"作业 {job.id}{owner} 使用 {count}上的 {gpus}：{listed}。",
    )
    steps = [
        say(f"Attempt {a.number} ({a.status}): ", f"第 {a.number} 次运行（{a.status}）：")
        + say.some(a.hosts)
        for a in attempts[-5:]
    ]
    return Answer(text, steps, parts=[subject, *map(names.host, hosts[:16])])


def standing_of(say: Voice, job: Job) -> str:
    basis = say.word(job.basis)
    if job.state == "healthy" and job.end is None and basis:
        return say(f"{say.job(job)}, judged by {basis}.", f"{say.job(job)}（依据：{basis}）。")
    if job.state in ("unknown", "failed") and basis:
        return say(f"{say.job(job)}: {basis}.", f"{say.job(job)}（{basis}）。")
    if job.end is not None:
        ended = say.time(job.end)
        return say(
            f"Job {job.id} ended at {ended} ({job.status}); its last verdict was {job.state}.",
            f"作业 {job.id} 已于 {ended} 结束（{job.status}），最后的判断是{say.word(job.state)}。",
        )
    return say.job(job) + say(".", "。")


def _pace_of(say: Voice, job: Job) -> list[str]:
    if not (job.step_time_s and job.expected_step_time_s):
        return []
    now, usual = f"{job.step_time_s:.2f}", f"{job.expected_step_time_s:.2f}"
    return [
        say(
            f"A step of job {job.id} takes {now} s, against {usual} s expected.",
            f"作业 {job.id} 每步耗时 {now} 秒，预期为 {usual} 秒。",
        )
    ]


def _harm_to(job: Job, incident: StoredIncident) -> tuple[float | None, float | None]:
    harm = next(victim for victim in incident.victims if victim.job_id == job.id)
    return harm.since, harm.until or incident.until
