"""Scores a job's GPUs against each other and against their own past.

When one GPU is slow, all the others wait: their power and activity fall and their clocks rise.
They are victims. The straggler is the one that keeps its activity.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from graphsvc.model import names
from graphsvc.model.findings import Finding
from graphsvc.model.messages import Phrase
from graphsvc.scoring.gpu.clocks import slow_clocks
from graphsvc.scoring.gpu.idleness import idle_among_waiting, starved
from graphsvc.scoring.job.health import JobStanding
from graphsvc.scoring.job.job_gpus import WAITING, JobGpus, doubt
from graphsvc.scoring.job.unevenness import stands_out
from graphsvc.scoring.stats.shifts import (
    PERSISTENCE,
    Floats,
    Shift,
    by_group,
    departures,
    healthy_level,
    log,
    median,
    quantile,
    quantiles,
    rises,
    sample,
    surprise,
)

BUSIER = 0.035  # log of activity over the peers'
_IN_STEP_S = 45.0  # scrapes that are closer than this see a job in the same state
_AT_WORK = 0.001  # peers that do less are idle, and wait for no one
SECOND_TENANT_MIB = 400.0

_BUSIER = Phrase(
    "busier_than_peers",
    "stays {lead:.0%} busier than its peers, which wait for it",
    "比同类 GPU 忙 {lead:.0%}，其他 GPU 在等它",
)
_MORE_MEMORY = Phrase(
    "more_memory",
    "holds {more:,.0f} MiB more memory than {than}",
    "比{than}多占用 {more:,.0f} MiB 显存",
)
_MORE_PROCESSES = Phrase(
    "more_processes",
    "runs {more:.0f} more processes than {than}",
    "比{than}多运行 {more:.0f} 个进程",
)
_BEFORE = Phrase("than_before", "before", "此前")
_PEERS = Phrase("than_peers", "its peers", "同类")
_FELL = Phrase(
    "activity_fell",
    "its GPUs' {title} fell from {before:.0%} to {after:.0%}",
    "其 GPU 的{title}从 {before:.0%} 降至 {after:.0%}",
)


def score_gpus(gpus: JobGpus, standing: JobStanding) -> list[Finding]:
    if standing.health.state in ("hung", "failed"):
        return idle_among_waiting(gpus)
    stragglers = _stragglers(gpus, standing)
    findings = slow_clocks(gpus, standing, stragglers)
    stragglers += _late_since_they_slowed(gpus, findings, {shift.row for shift in stragglers})
    if standing.health.state == "slow":
        findings += _activity_fell(gpus, standing)
    findings += starved(gpus, standing)
    for shift in stragglers:
        text = _BUSIER(lead=np.expm1(shift.size))
        signal = gpus.activity_signal or "power"
        finding = gpus.finding(shift, signal, "cause", "slow_rank", text, BUSIER)
        leads = round(float(-np.expm1(-shift.size)), 4)
        # Stages that we were not told of also differ, so this alone proves no harm.
        findings.append(finding.knowing(leads=leads, by_activity=standing.by_activity))
    return findings


def _against_peers(gpus: JobGpus, signal: str | None, share: float) -> Floats | None:
    values = gpus.working(signal) if signal else None
    if values is None or np.isfinite(values).any(axis=1).sum() < 2:
        return None
    peers = gpus.peers(values, share)
    if gpus.seen.step > _IN_STEP_S:
        peers = _at_the_same_moment(gpus, values, peers, share)
    return log(values / np.where(peers > _AT_WORK, peers, np.nan))


def _at_the_same_moment(gpus: JobGpus, values: Floats, peers: Floats, share: float) -> Floats:
    """Hosts are scraped at different moments, and one may miss every checkpoint that others see.

    So a GPU is compared with its own host's, as long as those do what the job did around then.
    """
    mates: dict[tuple[int, str], list[int]] = {}
    for group, rows in enumerate(gpus.groups):
        for row in rows.tolist():
            mates.setdefault((group, names.owner_of(gpus.names[row])), []).append(row)
    hosts = [np.array(rows) for rows in mates.values()]
    own = by_group(values, hosts, lambda alike: quantiles(alike, share, axis=0))
    lowest, highest = (
        extreme.reduce(_neighbours(gpus.peers(values, level)), axis=2)
        for extreme, level in ((np.fmin, share / 3), (np.fmax, 0.5))
    )
    return np.where(np.isnan(own), peers, np.clip(own, lowest, highest))


def _neighbours(values: Floats) -> Floats:
    padded = np.pad(values, ((0, 0), (1, 1)), constant_values=np.nan)
    return np.lib.stride_tricks.sliding_window_view(padded, 3, axis=1)


def _stragglers(gpus: JobGpus, standing: JobStanding) -> list[Shift]:
    lead = _against_peers(gpus, gpus.activity_signal, 0.3)
    if lead is None or gpus.activity_signal is None:
        return []
    utilization = gpus.typical("utilization")
    # GPUs that wait for a peer look busy. Those of a server or a rollout go their own ways, and
    # slow scrapes can catch one host in a checkpoint time after time.
    may_differ = standing.by_activity or gpus.seen.step > _IN_STEP_S
    if may_differ and (busier := _against_peers(gpus, "utilization", 0.3)) is not None:
        lead = lead - np.fmin(np.fmax(busier, 0.0), np.fmax(lead, 0.0))
    if standing.by_activity and utilization is not None:
        lead = np.where(utilization < WAITING, np.nan, lead)
        if not np.isfinite(sample(lead)[:, ~gpus.interludes][:, -2 * PERSISTENCE :]).any():
            return []
    # Among GPUs that differ as widely as experts do, one that is this late need not stand out.
    spread = healthy_level(median(sample(lead)[:, -4 * PERSISTENCE :], axis=1))[1]
    least = max(BUSIER * 3, np.log(standing.health.slowdown or 1.0) / 1.5)
    standing.sees_stragglers = not surprise(len(lead)) * spread > least
    held = gpus.seen.held(gpus.activity_signal, gpus.row_of)

    def late(lead: Floats) -> list[Shift]:
        shifts = departures(lead, BUSIER, held, BUSIER * doubt(lead))
        return [
            each for each in shifts if each.row in held or (_leads(each) and stands_out(lead, each))
        ]

    return gpus.over_turns(late, lead)


def _late_since_they_slowed(gpus: JobGpus, slowed: list[Finding], known: set[int]) -> list[Shift]:
    """Fewer samples show a straggler when its clock has already said which GPU, and from when."""
    slots = {
        row: int(np.searchsorted(gpus.seen.times, each.since))
        for each in slowed
        if each.signal == "clock" and each.onset_seen and not each.facts.whole_job
        if (row := gpus.row_of.get(each.part)) is not None and row not in known
    }
    lead = _against_peers(gpus, gpus.activity_signal, 0.3) if slots else None
    if lead is None:
        return []
    shifts = [
        Shift(row, slot, quantile(lead[row, :slot]), quantile(lead[row, slot:]))
        for row, slot in slots.items()
    ]
    return [s for s in shifts if _leads(s) and s.size >= BUSIER * doubt(lead[:, s.slot :])]


def _leads(shift: Shift) -> bool:
    """A GPU that had less to do than its peers, and has caught up, keeps no one waiting."""
    return shift.after >= BUSIER


def score_second_tenants(gpus: JobGpus, _: JobStanding) -> list[Finding]:
    findings = []
    for signal, effect, over_peers, phrase in (
        ("memory_used", SECOND_TENANT_MIB, 5 * SECOND_TENANT_MIB, _MORE_MEMORY),
        ("processes", 0.9, 0.9, _MORE_PROCESSES),
    ):
        values = gpus.values(signal)
        if values is None:
            continue
        alone = np.isfinite(values).any(axis=1).sum() < 2
        extra = values if alone else values - gpus.peers(values, 0.3)
        held = gpus.seen.held(signal, gpus.row_of)
        for shift in departures(extra, effect, held, over_peers):
            text = phrase(more=shift.size, than=_BEFORE() if shift.slot or alone else _PEERS())
            findings.append(gpus.finding(shift, signal, "cause", "gpu_contention", text, effect))
    return findings


def _activity_fell(gpus: JobGpus, standing: JobStanding) -> list[Finding]:
    """The symptom that the victims share."""
    signal = gpus.activity_signal
    activity = gpus.typical(signal) if signal else None
    if signal is None or activity is None or not standing.onset_seen:
        return []
    findings = []
    for shift in gpus.over_turns(partial(rises, effect=BUSIER), -log(activity)[None, :]):
        before, after = np.exp(-shift.before), np.exp(-shift.after)
        text = _FELL(title=gpus.seen.signals[signal].title, before=before, after=after)
        finding = gpus.finding(shift, signal, "symptom", "", text, BUSIER)
        findings.append(replace(finding, part=names.job(gpus.job.id)))
    return findings
