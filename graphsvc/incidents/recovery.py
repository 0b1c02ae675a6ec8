"""Whether restarting a harmed job would cost less than waiting, and which hosts to leave out."""

from dataclasses import replace

from graphsvc.faults.spec import Fault
from graphsvc.incidents.losses import wasted_share
from graphsvc.model import names
from graphsvc.model.messages import Phrase
from graphsvc.model.report import Incident, Recovery
from graphsvc.scoring.job.health import JobStanding

# Start-up, and the work redone since the last checkpoint.
RESTART_COST_S = 900.0
# A restart elsewhere is worth it if it pays for itself within this time.
PAYBACK_S = 4 * 3600.0
_LEFT_BEHIND_BY_MOVING = ("gpu", "host", "nic", "disk", "nvswitch")

_RESUME = Phrase("recovery.resume", "resume from a checkpoint", "从检查点恢复")
_FIX_FIRST = Phrase(
    "recovery.fix_first", "as it is, it would stop again", "不先修复根因，它还会停止"
)
_ROLL_BACK = Phrase(
    "recovery.roll_back",
    "resume from a checkpoint from before the first bad step",
    "从第一个异常步之前的检查点恢复",
)
_AT_START_UP = Phrase(
    "recovery.at_start_up",
    "NCCL chooses its transport only at start-up",
    "NCCL 只在启动时选择传输方式",
)
_NO_ESCAPE = Phrase(
    "recovery.no_escape", "a restart would not leave the cause behind", "重启无法避开根因"
)
_UNMEASURED = Phrase(
    "recovery.unmeasured", "the slowdown could not be measured", "无法测量变慢的幅度"
)
_PAYS_BACK = Phrase(
    "recovery.pays_back",
    "a restart of {cost:duration} pays for itself in {payback:duration}",
    "重启约需 {cost:duration}，{payback:duration}后即可弥补",
)


def with_recovery(
    incident: Incident, fault: Fault, faulty: set[str], standing: JobStanding
) -> Incident:
    moves = fault.remedy == "restart_without_hosts"
    exclude = _hosts_of(incident, fault, faulty, standing) if moves else []
    return replace(incident, recovery=_recovery(fault, exclude, standing))


def _hosts_of(
    incident: Incident, fault: Fault, faulty: set[str], standing: JobStanding
) -> list[str]:
    if incident.root.startswith("rank/"):
        places = zip(standing.placed.ranks, standing.placed.hosts, strict=True)
        return sorted({host for rank, host in places if rank in incident.ranks and host})
    is_alone = names.kind_of(incident.root) in ("gpu", "host") and "rack" not in fault.sits_on
    parts = [incident.root] if is_alone else faulty
    return sorted({names.owner_of(p) for p in parts if names.kind_of(p) in _LEFT_BEHIND_BY_MOVING})


def _recovery(fault: Fault, exclude: list[str], standing: JobStanding) -> Recovery:
    state = standing.health.state
    if state in ("failed", "hung") and fault.remedy == "fix":
        return Recovery("restart", _FIX_FIRST())
    if state != "slow":
        return Recovery("restart", _ROLL_BACK() if state == "corrupt" else _RESUME(), exclude)
    if fault.set_at_start_up:
        return Recovery("restart", _AT_START_UP(), exclude)
    if not exclude:
        return Recovery("wait", _NO_ESCAPE())
    wasted = wasted_share(standing)
    if not wasted:
        return Recovery("wait", _UNMEASURED(), exclude)
    reason = _PAYS_BACK(cost=RESTART_COST_S, payback=RESTART_COST_S / wasted)
    return Recovery("restart" if moving_pays(standing.health.slowdown) else "wait", reason, exclude)


def moving_pays(slowdown: float | None) -> bool:
    return (1 - 1 / (slowdown or 1.0)) * PAYBACK_S >= RESTART_COST_S
