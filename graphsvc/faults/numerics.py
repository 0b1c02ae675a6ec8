"""Faults that make a job's numbers wrong."""

from graphsvc.faults.spec import Fault, Unfit, wordings

SDC = Fault(
    name="sdc",
    title="silent data corruption",
    blame="hardware",
    shown_by="[one rank's numbers](corruption.md), a replay or a vote among replicas",
    sits_on=("gpu", "rank"),
    harms=("corrupts",),
    remedy="restart_without_hosts",
    unfit=Unfit(),
    verdict=("{place} computes wrong numbers", "{place} 算出了错误的数值"),
    action=(
        "Take {place} out of service, and roll job {job} back to before the first bad step.",
        "停用 {place}，并把作业 {job} 回滚到第一个异常步之前。",
    ),
    confirm=(
        "Replay the first bad step on another GPU: the result differs. Then run `dcgmi diag -r 4`.",
        "在另一块 GPU 上重放第一个异常步，结果会不同。然后运行 `dcgmi diag -r 4`。",
    ),
    corroborated_by=("gpu_memory", "gpu_failure"),
    warns_from=0.0,
    alerts=("errors",),
    topics=("gpu",),
)

DIVERGENCE = Fault(
    name="divergence",
    blame="workload",
    shown_by="the job's loss, gradients and activations",
    sits_on=("job",),
    harms=("corrupts",),
    remedy="fix",
    verdict=("its training has diverged on all ranks alike", "训练在所有 rank 上同样地发散"),
    action=(
        "Roll back to before the first bad step; skip those batches or lower the learning rate.",
        "回滚到第一个异常步之前，并跳过那些批次或降低学习率。",
    ),
    confirm=(
        "The same steps go wrong again on other hardware.",
        "换到其他硬件上，同样的步仍会出错。",
    ),
    warns_from=0.0,
    seen_in="real data",
)

LOSS_SCALE_OVERFLOW = Fault(
    name="loss_scale_overflow",
    kind="exception",
    blame="workload",
    sits_on=("job",),
    harms=("stops",),
    remedy="fix",
    verdict=(
        "its gradients overflowed until the loss scale reached its minimum",
        "梯度持续溢出，损失缩放已降到下限",
    ),
    action=(
        "Resume from before the overflows, in bf16 or with a lower learning rate. "
        "Do not drain anything.",
        "从溢出之前的检查点恢复，并改用 bf16 或降低学习率。不要排空任何节点。",
    ),
    confirm=(
        "The same steps overflow again on other hosts.",
        "换到其他主机上，同样的步仍会溢出。",
    ),
    signatures=wordings(0.9, r"loss scale already at minimum", r"Minimum loss scale reached"),
    seen_in="written cases",
)
