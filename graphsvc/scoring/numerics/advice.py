"""The finding that is made of a sign, with what to do about a sign of that fingerprint."""

from collections.abc import Sequence
from dataclasses import replace

from graphsvc.model import names
from graphsvc.model.findings import Event, Finding
from graphsvc.model.messages import Phrase, sentences
from graphsvc.scoring.numerics.signs import (
    BAD_BATCH,
    CLIMB,
    COLLAPSE,
    DRIFT,
    PERIODIC,
    SILENT,
    SPIKE,
    UNSTABLE,
    Sign,
)

_RANK_SILENT = Phrase(
    "numerics.rank_silent",
    "Save the state for study, move the job off this GPU and resume from {checkpoint}. Damage "
    "can predate its first sign: if validation does not recover, go back three checkpoints.",
    "保存现场以便分析，把作业移出这块 GPU，并从{checkpoint}恢复。损坏可能早于最初的迹象："
    "若验证损失没有恢复，再回退三个检查点。",
)
_RANK_PERIODIC = Phrase(
    "numerics.rank_periodic",
    "Compare the bad steps with this GPU's temperature and power. Move the job off the host, "
    "test it under load, and resume from {checkpoint}.",
    "把异常步与这块 GPU 的温度和功耗对照。把作业移出该主机，对它做压力测试，并从{checkpoint}恢复。",
)
_RANK_COLLAPSE = Phrase(
    "numerics.rank_collapse",
    "Move the job off this GPU and resume from {checkpoint}. Until then, skip the bad steps on "
    "all ranks.",
    "把作业移出这块 GPU，并从{checkpoint}恢复。在此之前，让所有 rank 跳过异常步。",
)
_JOB_SILENT = Phrase(
    "numerics.job_silent",
    "Save the state for study and rule out overfitting. Then go back three checkpoints from "
    "{checkpoint}, and run the probe to rule out a GPU.",
    "保存现场以便分析，并排除过拟合。然后从{checkpoint}再回退三个检查点，并运行探针以排除 GPU "
    "故障。",
)
_JOB_PERIODIC = Phrase(
    "numerics.job_periodic",
    "Look for what recurs at this period: a data shard, an epoch or a schedule. If nothing "
    "does, compare the bad steps with the GPUs' temperature and power.",
    "查找按此周期重复的因素：数据分片、epoch 或调度计划。若没有，则把异常步与 GPU "
    "的温度和功耗对照。",
)
_JOB_COLLAPSE = Phrase(
    "numerics.job_collapse",
    "Resume from {checkpoint}, skip the batches around step {step} and cut the learning rate "
    "to a tenth. If it recurs, run those steps at higher precision.",
    "从{checkpoint}恢复，跳过第 {step} 步前后的批次，并把学习率降到十分之一。若复发，"
    "则用更高的精度运行这些步。",
)
_JOB_CLIMB = Phrase(
    "numerics.job_climb",
    "Resume from {checkpoint} with a lower learning rate, and check whether the data changed "
    "at step {step}.",
    "用更低的学习率从{checkpoint}恢复，并检查数据是否在第 {step} 步发生了变化。",
)
_JOB_BAD_BATCH = Phrase(
    "numerics.job_bad_batch",
    "Inspect the batches of the bad steps, from step {step}, and filter or skip them.",
    "检查自第 {step} 步起各异常步的批次，并过滤或跳过它们。",
)
_JOB_UNSTABLE = Phrase(
    "numerics.job_unstable",
    "Lower the learning rate or lengthen the warm-up, and resume from {checkpoint}.",
    "降低学习率或延长预热，并从{checkpoint}恢复。",
)
_JOB_DRIFT = Phrase(
    "numerics.job_drift",
    "Check that every rank averages and applies the same gradients, then resume from {checkpoint}.",
    "确认每个 rank 平均并应用的是同样的梯度，然后从{checkpoint}恢复。",
)
_RECOVERED = Phrase(
    "numerics.recovered",
    "The loss came back by itself, so let the job run. If spikes recur, resume from "
    "{checkpoint}, skip the batches around step {step} and lower the learning rate.",
    "损失值已自行回落，可以让作业继续运行。若尖峰复发，则从{checkpoint}恢复，跳过第 {step} "
    "步前后的批次并降低学习率。",
)
_CONFIRM_FIRST = Phrase(
    "numerics.confirm_first",
    "Confirm it first, with the probe's replay or a stress test.",
    "请先用探针重放或压力测试加以确认。",
)
_FIRST_BAD = Phrase(
    "numerics.first_bad", "The first bad step is {step}.", "第一个异常步是第 {step} 步。"
)
_SAVED = Phrase("numerics.saved", "the checkpoint of step {step}", "第 {step} 步的检查点")
_LAST_BEFORE = Phrase(
    "numerics.last_before",
    "the last checkpoint before step {step}",
    "第 {step} 步之前的最后一个检查点",
)
_FOR_RANK = {SILENT: _RANK_SILENT, PERIODIC: _RANK_PERIODIC}
_FOR_JOB = {
    SILENT: _JOB_SILENT,
    PERIODIC: _JOB_PERIODIC,
    CLIMB: _JOB_CLIMB,
    BAD_BATCH: _JOB_BAD_BATCH,
    UNSTABLE: _JOB_UNSTABLE,
    DRIFT: _JOB_DRIFT,
}


def to_finding(job: str, sign: Sign, events: Sequence[Event]) -> Finding:
    saved = [
        event.step
        for event in events
        if event.kind in ("checkpoint_end", "checkpoint_load")
        and event.step is not None
        and event.step < sign.step
    ]
    checkpoint = _SAVED(step=max(saved)) if saved else _LAST_BEFORE(step=sign.step)
    advice = _advice(sign)(checkpoint=checkpoint, step=sign.step)
    doubtful = sign.rank is not None and sign.score < 0.8
    facts = replace(
        sign.facts,
        testified=True,
        first_bad_step=sign.step,
        fingerprint=sign.fingerprint,
        recovered=sign.recovered,
        last_checkpoint_step=max(saved, default=None),
        advice=sentences(
            [_CONFIRM_FIRST() if doubtful else "", advice, _FIRST_BAD(step=sign.step)]
        ),
    )
    return Finding(
        part=names.job(job) if sign.rank is None else names.rank(job, sign.rank),
        signal=sign.signal,
        role="cause",
        since=sign.time or 0.0,
        text=sign.text,
        score=round(sign.score, 3),
        kind="divergence" if sign.rank is None else "sdc",
        facts=facts,
    )


def _advice(sign: Sign) -> Phrase:
    if sign.rank is not None:
        return _FOR_RANK.get(sign.fingerprint, _RANK_COLLAPSE)
    if sign.recovered and sign.fingerprint in (SPIKE, COLLAPSE):
        return _RECOVERED
    return _FOR_JOB.get(sign.fingerprint, _JOB_COLLAPSE)
