"""The state of each job once its causes are known."""

from dataclasses import replace

from graphsvc.diagnosis.candidates.candidate import Candidate
from graphsvc.diagnosis.case import Case
from graphsvc.diagnosis.features.features import Features
from graphsvc.diagnosis.features.size import greatest_cost
from graphsvc.diagnosis.selection import Selection
from graphsvc.model.findings import JobHealth
from graphsvc.model.kinds import JobState
from graphsvc.model.messages import Phrase
from graphsvc.scoring.job.health import JobStanding
from graphsvc.scoring.job.pace import SLIGHTLY_SLOW, SLOW

_GPU_FAILED = Phrase("basis.gpu_failed", "a GPU that it runs on has failed", "它所用的 GPU 已失效")
_WITHOUT_THE_FAULT = Phrase(
    "basis.without_the_fault",
    "what its ranks would do without the fault",
    "没有该故障时各 rank 应有的速度",
)
_ALWAYS_HELD_BACK = Phrase(
    "basis.always_held_back",
    "it has been held back since the data began",
    "自数据开始起它就一直受到拖累",
)
_HELD_BACK = Phrase(
    "basis.held_back",
    "its traffic is held back, and its own changes hide by how much",
    "其流量受到阻滞，而作业自身的变化使影响程度无法测出",
)
_MIXED_UP = Phrase(
    "basis.mixed_up",
    "a fault holds it back, and its own changes hide by how much",
    "它受到故障拖累，而作业自身的变化使影响程度无法测出",
)
_PAUSED = Phrase(
    "basis.paused",
    "most of its GPUs do no work, but no fault shows",
    "其大部分 GPU 没有工作，但没有出现故障",
)
_DOUBTS = {
    "no_steps": Phrase(
        "basis.no_steps",
        "its GPUs do less than before, but it logs no steps and no fault shows",
        "其 GPU 的工作量比之前少，但它没有记录步数，也没有出现故障",
    ),
    "new_phase": Phrase(
        "basis.new_phase",
        "its pace has changed along with the work that its GPUs do, and no fault shows",
        "其速度随 GPU 所做的工作一同改变，没有出现故障",
    ),
    "phase_ended": Phrase(
        "basis.phase_ended",
        "it was slower towards the end of an earlier phase, but no fault shows now",
        "其在上一阶段的后期变慢过，但现在没有出现故障",
    ),
    "wander": Phrase(
        "basis.wander",
        "its steps are slower, but they often vary and no fault shows",
        "其每步变慢了，但步时一向有波动，也没有出现故障",
    ),
    "paused": _PAUSED,
    "idle": _PAUSED,
    "unseen": Phrase(
        "basis.unseen",
        "its steps have stopped for under 10 min, and no GPU metrics tell a hang from a validation",
        "其训练步已停止不到 10 分钟，而没有 GPU 指标可以区分卡住与验证",
    ),
}


def settled_standings(case: Case, selection: Selection) -> dict[str, JobStanding]:
    standings = dict(case.standings)
    for choice in selection.choices:
        for job, score in choice.scores.items():
            standings[job] = _harmed(standings[job], choice.candidate, score.features)
    for job, standing in standings.items():
        health = standing.health
        barely = health.state == "slow" and (health.slowdown or SLOW) < SLOW
        if job in selection.explained.onsets:
            continue
        if standing.doubt and health.state in ("slow", "hung"):
            standings[job] = _by_design(standing)
        elif barely:
            standings[job] = replace(standing, health=replace(health, state="healthy", since=None))
    return standings


def _by_design(standing: JobStanding) -> JobStanding:
    """No physical cause was found, so the job is taken to do what it should."""
    assert standing.doubt is not None
    basis = _DOUBTS[standing.doubt]()
    state: JobState = "unknown" if standing.doubt == "unseen" else "healthy"
    health = replace(standing.health, state=state, since=None, slowdown=None, basis=basis)
    return replace(standing, health=replace(health, expected_step_time_s=None), stopped=None)


def _harmed(standing: JobStanding, cause: Candidate, features: Features) -> JobStanding:
    """A cause can show harm that a job's own pace could not."""
    health, costs, dated = standing.health, features.costs, features.timing.yes
    if health.since is None:
        health = replace(health, since=cause.since or None)
    if cause.fault.corrupts and health.state not in ("hung", "failed"):
        health = replace(health, state="corrupt", basis=cause.findings[0].text)
    elif health.state in ("healthy", "slow") and cause.fatal:
        health = replace(
            health, state="slow", slowdown=None, since=cause.since, basis=_GPU_FAILED()
        )
    elif health.state == "unknown" and cause.fatal:
        running = standing.placed.end is None
        health = replace(health, state="hung" if running else "failed", basis=_GPU_FAILED())
        standing = replace(standing, stopped=cause.since)
    elif health.state == "slow" and standing.by_activity and costs and not dated:
        # Its activity fell at another time, and for reasons of its own.
        health = replace(_slowed_by(health, costs), since=cause.since or None)
    elif health.state == "slow" and standing.doubt == "new_phase" and costs:
        if 1 / (1 - costs) < (health.slowdown or 1.0):  # the rest is the new phase's own
            health = _slowed_by(health, costs)
    elif health.state == "slow" and standing.doubt and _is_beyond(cause, health.slowdown):
        health = replace(health, slowdown=None, expected_step_time_s=None, basis=_MIXED_UP())
    elif health.state in ("healthy", "unknown"):
        health = replace(health, state="slow")
        if costs:
            health = _slowed_by(health, costs)
        elif not cause.onset_seen:
            health = replace(health, slowdown=None, basis=_ALWAYS_HELD_BACK())
        elif (health.slowdown or 1.0) < SLIGHTLY_SLOW:
            health = replace(health, slowdown=None, basis=_HELD_BACK())
        else:
            health = _with_expected_step(health)
    return replace(standing, health=health)


def _is_beyond(cause: Candidate, slowdown: float | None) -> bool:
    """A link at half its speed makes no job more than twice as slow."""
    most = greatest_cost(cause)
    return bool(most and slowdown and slowdown * (1 - most) > SLOW)


def _slowed_by(health: JobHealth, costs: float) -> JobHealth:
    slowdown = round(1 / (1 - costs), 3)
    return _with_expected_step(replace(health, slowdown=slowdown, basis=_WITHOUT_THE_FAULT()))


def _with_expected_step(health: JobHealth) -> JobHealth:
    if not (health.step_time_s and health.slowdown):
        return health
    return replace(health, expected_step_time_s=round(health.step_time_s / health.slowdown, 4))
