"""How strongly the evidence speaks for one suspect as the cause of one job's harm.

Points are log odds against "unexplained", so a suspect needs a positive total. The size of an error
earns nothing: a louder error on a part that holds nothing up is the usual decoy.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from graphsvc.diagnosis.pressure import severity
from graphsvc.diagnosis.suspect import CREEPING_S, TOGETHER_S, Suspect
from graphsvc.model.findings import Finding
from graphsvc.model.times import duration
from graphsvc.scoring.job.health import JobStanding
from graphsvc.scoring.job.pace import MEASURED_SLOW

# A cause may come this long before the harm is measured, and be dated this long after it.
LEAD_S, LAG_S = 150.0, 100.0
IMPOSSIBLE = -20.0
_ROOM_FOR_ANOTHER = 1.15
_CLEAR_PRESSURE = 10.0  # times the usual

_PRIORS = {
    "link_errors": -1.5,
    "link_flap": -1.0,
    "link_speed": -0.5,
    "switch": 1.0,
    "pause_storm": -1.0,
    "congestion": -1.5,
    "gpu_thermal": -0.5,
    "gpu_clock": -2.0,
    "gpu_contention": -1.5,
    "pcie": -0.5,
    "nvlink": -0.3,
    "gpu_memory": -2.0,
    "cooling": 1.5,
    "power": 1.5,
    "power_cap": 1.5,
    "disk": -0.5,
    "input_stall": -0.5,
    "slow_rank": -1.0,
    "config": 2.5,
}
_SLOWS_ONE_GPU = ("gpu_thermal", "gpu_clock", "gpu_contention")
_IN_BURSTS = ("disk", "gc_pause", "sequence_imbalance")
_NUMERICAL = ("sdc", "divergence")
_STOPS_A_RANK = ("absent_rank", "out_of_memory", "collective_mismatch")


@dataclass
class Explained:
    """What the causes that were already chosen account for."""

    findings: set[int] = field(default_factory=set)  # by id()
    onsets: dict[str, list[float]] = field(default_factory=dict)  # of the causes, by job
    # By job, the share of its time that they are measured to waste; 1 if any is not measured.
    costs: dict[str, float] = field(default_factory=dict)

    def fresh(self, findings: list[Finding]) -> list[Finding]:
        return [finding for finding in findings if id(finding) not in self.findings]


@dataclass
class Weight:
    points: float = 0.0
    doubts: list[tuple[float, str]] = field(default_factory=list)
    costs: float | None = None  # the share of the job's time that it is measured to waste

    def add(self, points: float, doubt: str = "") -> None:
        self.points += points
        if doubt:
            self.doubts.append((points, doubt))

    @property
    def main_doubt(self) -> str:
        return min(self.doubts)[1] if self.doubts else ""


@dataclass
class Scales:
    standings: Mapping[str, JobStanding]
    sees_pressure: bool
    now: float
    incumbents: frozenset[tuple[str, str]] = frozenset()  # root and kind of the open incidents
    explained: Explained = field(default_factory=Explained)

    def weigh(self, suspect: Suspect, job: str) -> Weight:
        standing = self.standings[job]
        weight = Weight()
        if suspect.findings and not self.explained.fresh(suspect.findings):
            weight.add(IMPOSSIBLE, "another cause accounts for it")
        elif suspect.kind in _NUMERICAL:
            _weigh_numbers(suspect, weight)
        elif standing.health.state in ("hung", "failed") or self._may_have_stopped(
            standing, suspect
        ):
            self._weigh_stop(suspect, standing, weight)
        else:
            self._weigh_slowdown(suspect, standing, weight)
        return weight

    def _may_have_stopped(self, standing: JobStanding, suspect: Suspect) -> bool:
        """A job of unknown state cannot have outlived a fatal fault of its own GPU."""
        return standing.health.state == "unknown" and suspect.has("fatal")

    def _weigh_stop(self, suspect: Suspect, standing: JobStanding, weight: Weight) -> None:
        if suspect.kind in _STOPS_A_RANK:
            weight.add(_odds(max(finding.score for finding in suspect.findings)))
            return
        if not suspect.has("stops") and suspect.kind not in ("pause_storm", "switch"):
            weight.add(IMPOSSIBLE, "it could slow a job but not stop it")
            return
        weight.add(1.5 if suspect.has("fatal") else -2.5 if suspect.inferred else -1.0)
        stopped, began = standing.stopped, standing.placed.start
        if suspect.has("untimed"):
            weight.add(-0.5, "its log gives no time")
        elif began and suspect.last_sign < began:
            weight.add(-8, "it happened before the job began")
        elif stopped is None:
            weight.add(0.5)
        elif suspect.since - LAG_S * 1.5 <= stopped <= suspect.last_sign + LEAD_S:
            weight.add(3.0)
        else:
            early = stopped > suspect.last_sign
            gap = duration(stopped - (suspect.last_sign if early else suspect.since))
            weight.add(-5, f"it came {gap} {'before' if early else 'after'} the job stopped")
        if self.explained.fresh(suspect.stragglers):
            weight.add(3.0)
        elif standing.placed.id in self.explained.onsets:
            weight.add(-3.5, "another cause already accounts for the stop")

    def _weigh_slowdown(self, suspect: Suspect, standing: JobStanding, weight: Weight) -> None:
        if suspect.kind in (*_STOPS_A_RANK, "gpu_failure") or suspect.has("fatal"):
            weight.add(IMPOSSIBLE, "the job still makes progress")
            return
        weight.add(_PRIORS.get(suspect.kind, 0.0))
        weight.costs = self._measured_cost(suspect, standing)
        direct = self._weigh_mechanism(suspect, standing, weight)
        state = standing.health.state
        if state == "slow" and standing.onset_seen:
            self._weigh_timing(suspect, standing, weight, direct)
        elif state != "slow":
            _weigh_without_slowdown(suspect, standing, weight, direct)
        elif not direct:
            weight.add(0.5 if suspect.onset_seen else -1.0, "nothing dates the slowdown")
        self._weigh_other_jobs(suspect, weight)
        # A verdict without a reason gives way at once to one that has it.
        stands = state == "slow" and suspect.kind != "slow_rank"
        if stands and (suspect.root, suspect.kind) in self.incumbents:
            weight.add(2.5)

    def _measured_cost(self, suspect: Suspect, standing: JobStanding) -> float | None:
        signs = self.explained.fresh(suspect.findings + suspect.stragglers)
        timed = [f.facts.costs for f in signs if f.facts.costs is not None]
        if timed:
            return max(timed)
        if suspect.kind == "disk" and standing.pace and suspect.findings[0].baseline:
            sign = suspect.findings[0]
            avoidable = 1 - (sign.baseline or 0) / (sign.value or 1)
            stalls = [stall.lost_s for stall in standing.pace.stalls if stall.end < sign.since - 30]
            after = [stall.lost_s for stall in standing.pace.stalls if stall.end >= sign.since - 30]
            if stalls and after:
                avoidable = min(avoidable, 1 - float(np.median(stalls) / np.mean(after)))
            return standing.pace.stall_share(sign.since - 30) * avoidable
        # Activity shows a cost only where a physical sign says that it is not the job's own design.
        leads = [f.facts.leads for f in suspect.stragglers if f.facts.leads is not None]
        return float(np.median(leads)) if leads and suspect.kind != "slow_rank" else None

    def _weigh_mechanism(self, suspect: Suspect, standing: JobStanding, weight: Weight) -> bool:
        """Whether the job shows the very symptom that this fault would cause."""
        if suspect.cables:
            return self._weigh_pressure(suspect, weight)
        if suspect.kind == "config":
            return True
        late = [f for f in self.explained.fresh(suspect.stragglers) if _goes_with(f, suspect)]
        if suspect.kind == "slow_rank" and not suspect.has("costs"):
            self._weigh_activity_alone(suspect, standing, weight)
            return False
        if suspect.has("costs"):
            weight.add(3.5)
        elif late or (suspect.kind == "disk" and (weight.costs or 0) > 0.03):
            weight.add(4.5)
        elif suspect.kind in _SLOWS_ONE_GPU and not suspect.has("whole_job"):
            if standing.sees_stragglers:
                weight.add(-3.0, "its rank is not late")
            weight.add(1.0 if suspect.has("reported") else 0.0)
            return False
        else:
            return False
        # A late rank with a physical reason is better explained than one without.
        weight.add(
            2.0 if late and any(finding.facts.costs is not None for finding in late) else 0.0
        )
        return True

    def _weigh_activity_alone(
        self, suspect: Suspect, standing: JobStanding, weight: Weight
    ) -> None:
        lead = max(finding.facts.leads or 0.0 for finding in suspect.findings)
        if lead < (1 - 1 / (standing.health.slowdown or 1)) / 2:
            weight.add(-3.0, "it is not late enough to account for the slowdown")
        elif standing.placed.id not in self.explained.onsets:
            weight.add(1.5)

    def _weigh_pressure(self, suspect: Suspect, weight: Weight) -> bool:
        blocked = self.explained.fresh(suspect.blocked)
        if suspect.findings and suspect.onset_seen:
            blocked = [
                finding
                for finding in blocked
                if -LAG_S * 1.5 <= finding.since - suspect.since <= CREEPING_S
            ]
        if (
            suspect.kind == "link_flap"
            and max(f.facts.count or 2 * f.facts.stops for f in suspect.findings) == 1
        ):
            weight.add(-2.5, "it dropped only once")
        if _could_be_chance(suspect, blocked):
            blocked = []
        if not blocked:
            if suspect.blocked and not self.explained.fresh(suspect.blocked):
                weight.add(-4.0, "another cause accounts for the back-pressure")
            elif self.sees_pressure:
                # A link that is down or slow costs time whether or not queues fill behind it.
                points = -1.0 if suspect.kind in ("link_flap", "link_speed") else -3.0
                weight.add(points, "it holds nothing up: no back-pressure leads to it")
            return False
        weight.add(4.0 + min(1.0, 0.4 * float(np.log(len(blocked)))))
        if suspect.pattern < 1:
            weight.add(4 * (suspect.pattern - 1), "the back-pressure fits it less well")
        if suspect.inferred:
            weight.add(-2.0, "its errors cannot be seen")
        elif not suspect.onset_seen and any(finding.onset_seen for finding in blocked):
            weight.add(-4.0, "its errors predate the back-pressure")
            return False
        elif suspect.kind in ("pause_storm", "congestion"):
            weight.add(-0.5, "a faulty cable would explain the same back-pressure")
        return True

    def _weigh_timing(
        self, suspect: Suspect, standing: JobStanding, weight: Weight, direct: bool
    ) -> None:
        job = standing.placed.id
        taken = self.explained.onsets.get(job, [])
        if not suspect.onset_seen:
            if not direct:
                weight.add(-3.5, "it predates the slowdown")
            elif not weight.costs or weight.costs < 1 - 1 / MEASURED_SLOW:
                weight.add(-1.5, "it predates the slowdown")
            return
        gaps = [onset - suspect.since for onset in standing.onsets]
        rise = standing.pace.rise_at(suspect.since) if standing.pace else np.nan
        matched = any(-LAG_S <= gap <= LEAD_S for gap in gaps)
        # Two faults can begin together. Then the first is too small for the whole slowdown.
        left = (standing.health.slowdown or 1) * (1 - self.explained.costs.get(job, 1))
        is_second = suspect.kind in ("pcie", "nvlink") and left >= _ROOM_FOR_ANOTHER
        coincides = any(abs(suspect.since - other) <= LEAD_S for other in taken)
        if coincides and not (direct or is_second):
            weight.add(-1.5, "another cause accounts for that slowdown")
        elif matched:
            weight.add(3.0 - min(abs(gap) for gap in gaps) / LEAD_S)
        elif rise >= 1.035:
            weight.add(2.0)
        elif any(0 < gap <= CREEPING_S for gap in gaps) and not taken:
            weight.add(1.0, f"it began {duration(gaps[0])} before the slowdown")
        elif not direct or (suspect.cables and not _shows_its_fault(suspect)):
            when = "before" if gaps[0] > 0 else "after"
            weight.add(-3.0 - direct, f"it began {duration(gaps[0])} {when} the slowdown")

    def _weigh_other_jobs(self, suspect: Suspect, weight: Weight) -> None:
        exposed = [self.standings[job] for job in suspect.jobs]
        unharmed = [
            each.placed.id
            for each in exposed
            if each.health.state == "healthy" and (each.health.slowdown or 9) < 1.02
        ]
        harmed = [
            each
            for each in exposed
            if any(abs(onset - suspect.since) <= TOGETHER_S for onset in each.onsets)
        ]
        if unharmed and harmed and suspect.kind not in ("disk", "power_cap"):
            doubt = f"job {unharmed[0]} depends on it too, and is healthy"
            weight.add(-2.0 * len(unharmed) / (len(unharmed) + len(harmed)), doubt)
        weight.add(0.7 if len(harmed) > 1 else 0.0)


def _goes_with(late: Finding, suspect: Suspect) -> bool:
    """A fault that was always there does not explain a rank that has only now become late."""
    if not late.onset_seen:
        return True
    return suspect.onset_seen and -CREEPING_S <= late.since - suspect.since <= CREEPING_S


def _shows_its_fault(suspect: Suspect) -> bool:
    return any(finding.role == "cause" for finding in suspect.findings)


def _could_be_chance(suspect: Suspect, blocked: list[Finding]) -> bool:
    """Among thousands of healthy ports, a few always wait much more than the rest."""
    ends = {end for cable in suspect.cables for end in (cable.end, cable.far)}
    parts = {finding.part for finding in blocked}
    faulty = _shows_its_fault(suspect)
    clear = any(f.onset_seen and (faulty or severity(f) >= _CLEAR_PRESSURE) for f in blocked)
    return not (clear or (faulty and parts & ends) or len(parts - ends) > 2)


def _weigh_without_slowdown(
    suspect: Suspect, standing: JobStanding, weight: Weight, direct: bool
) -> None:
    """A job that never ran faster is harmed only if it plainly would, without this suspect."""
    measured = standing.health.slowdown or 1.0
    dated = suspect.onset_seen and standing.pace is not None
    if weight.costs is not None:
        # What began within the data must show in the pace, unless it comes in bursts.
        shows = not dated or measured >= 1.025 or suspect.kind in _IN_BURSTS
        harmed = shows and 1 / (1 - weight.costs) >= MEASURED_SLOW
    elif dated:
        harmed = direct and measured >= 1.03 and bool(standing.pace and standing.pace.onsets)
    else:
        harmed = direct and not suspect.inferred and suspect.kind != "congestion"
    if not harmed:
        weight.add(IMPOSSIBLE, "the job is not slowed")


def _weigh_numbers(suspect: Suspect, weight: Weight) -> None:
    if all(finding.facts.recovered for finding in suspect.findings):
        weight.add(IMPOSSIBLE, "the job recovered by itself")
    else:
        weight.add(max(0.1, _odds(max(finding.score for finding in suspect.findings))))


def _odds(chance: float) -> float:
    chance = min(max(chance, 0.01), 0.99)
    return float(np.log(chance / (1 - chance)))
