"""GPUs that have stopped reporting, or whose readings have stopped changing."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress

import numpy as np

from graphsvc.faults.gpu import GPU_FAILURE, GPU_MISSING
from graphsvc.model import names
from graphsvc.model.findings import Finding, FindingFacts
from graphsvc.model.memo import remembered
from graphsvc.model.messages import Phrase
from graphsvc.scoring.gpu.frozen import Frozen, frozen_gpus
from graphsvc.scoring.job.health import JobStanding
from graphsvc.scoring.observations import FRESH_SLOTS, Observations
from graphsvc.scoring.partitioning import beside

_FEWEST_GPUS, _NEARLY_ALL = 4, 0.75

_ONE_SHORT = Phrase(
    "gpus_reporting",
    "{count} GPUs report, against {usual} on other hosts",
    "有 {count} 块 GPU 上报数据，而其他主机为 {usual} 块",
)
_SILENT_ALONE = Phrase(
    "silent_alone",
    "stopped reporting, unlike its host's other GPUs",
    "停止上报，而同主机的其他 GPU 仍在上报",
)
_SILENT_ALIKE = Phrase(
    "silent_alike",
    "stopped reporting, like its host's other GPUs",
    "与同主机的其他 GPU 一同停止上报",
)
_FROZEN = Phrase(
    "readings_frozen",
    "its exporter has repeated the same readings for {time:duration}, as it does for a GPU that "
    "fell off the bus",
    "导出器已连续 {time:duration}重复相同的读数，GPU 从总线上掉线时即是如此",
)
_STUCK_EXPORTER = Phrase(
    "stuck_exporter",
    "no Xid confirms it; if `nvidia-smi` on the host shows the GPU, only the exporter is stuck",
    "没有 Xid 佐证；若主机上的 `nvidia-smi` 能看到该 GPU，则只是导出器卡住了",
)


def score_silent_gpus(seen: Observations, standings: Sequence[JobStanding]) -> list[Finding]:
    vanished, frozen, missing = beside(seen, ("power", "temperature", "utilization"), _scan)
    return vanished + _frozen(seen, standings, frozen) + missing


def _scan(seen: Observations) -> tuple[list[Finding], dict[str, Frozen], list[Finding]]:
    return _vanished(seen), frozen_gpus(seen), _never_reported(seen)


def _never_reported(seen: Observations) -> list[Finding]:
    """A GPU that was lost before the window leaves its host one short of nearly all others."""
    series = seen.series("power") or seen.series("temperature")
    if series is None or len(seen.times) <= FRESH_SLOTS:
        return []
    is_heard = np.ravel(np.isfinite(series.values).any(axis=1))
    fitted = _gpus_a_host(list(compress(series.parts, is_heard.tolist())))
    usual, hosts = max(Counter(fitted.values()).items(), key=lambda e: e[::-1], default=(0, 0))
    if usual < _FEWEST_GPUS or hosts < _NEARLY_ALL * len(fitted):
        return []
    return [
        Finding(
            names.host(names.id_of(host)),
            "gpus_reporting",
            "trend",
            float(seen.times[0]),
            _ONE_SHORT(count=count, usual=usual),
            0.7,
            kind=GPU_MISSING.name,
            onset_seen=False,
        )
        for host, count in fitted.items()
        if count == usual - 1
    ]


@remembered()
def _gpus_a_host(parts: list[str]) -> Counter[str]:
    return Counter([part.rpartition("/")[0] for part in parts if part.startswith("gpu/")])


def _frozen(
    seen: Observations, standings: Sequence[JobStanding], frozen: dict[str, Frozen]
) -> list[Finding]:
    jobs = {gpu: each for each in (standings if frozen else ()) for gpu in each.placed.gpus}
    working = {gpu for gpu, each in jobs.items() if each.health.state in ("healthy", "slow")}
    stops = {gpu: each.stopped for gpu, each in jobs.items()}
    return [
        Finding(
            part,
            "frozen",
            "cause",
            seen.onset_time(slot),
            _FROZEN(time=seen.now - float(seen.times[slot])),
            0.9 if reported else 0.75,
            kind=GPU_FAILURE.name,
            onset_seen=slot > 0,
            facts=FindingFacts(
                stops=True,
                fatal=reported,
                # A stop that is dated by these very readings is no second witness.
                tied=not reported and stops.get(part) == seen.onset_time(slot),
                last=seen.onset_time(slot) if slot else seen.now,
                remarks=() if reported else (_STUCK_EXPORTER(),),
            ),
        )
        for part, (slot, reported) in frozen.items()
        if part not in working
    ]


def _vanished(seen: Observations) -> list[Finding]:
    series = seen.series("power") or seen.series("temperature") or seen.series("utilization")
    if series is None or len(seen.times) <= 2 * FRESH_SLOTS:
        return []
    silent = ~np.isfinite(series.values[:, -FRESH_SLOTS:]).any(axis=1)
    if silent.mean() > 0.5:  # the monitoring has failed, not the GPUs
        return []
    rows = np.flatnonzero(silent)
    gone = Counter(names.owner_of(series.parts[row]) for row in rows)
    fitted = Counter(names.owner_of(part) for part in series.parts) if gone else gone
    findings = []
    for row in rows:
        part, slots = series.parts[row], np.flatnonzero(np.isfinite(series.values[row]))
        if not slots.size:
            continue
        alone = gone[names.owner_of(part)] < fitted[names.owner_of(part)]
        since = seen.onset_time(int(slots[-1]) + 1)
        findings.append(
            Finding(
                part,
                "silence",
                "cause" if alone else "symptom",
                since,
                _SILENT_ALONE() if alone else _SILENT_ALIKE(),
                0.8 if alone else 0.4,
                kind=GPU_FAILURE.name,
                facts=FindingFacts(stops=True, last=since),
            )
        )
    return findings
