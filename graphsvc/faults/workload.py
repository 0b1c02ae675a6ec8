"""Faults of the program, and of what runs beside it."""

from graphsvc.faults.spec import ByChance, Fault, Lift, Symptom, wordings

INPUT_STALL = Fault(
    name="input_stall",
    blame="workload",
    shown_by="the time spent waiting for input, slow shared storage, or GPUs that fall idle",
    sits_on=("gpu", "rank", "host", "storage", "job"),
    harms=("slows",),
    remedy="fix",
    verdict=("input is late on {place}", "{place} 的输入数据来得太晚"),
    action=(
        "Look at the data loader and the storage that it reads. Do not drain anything.",
        "检查数据加载器及其读取的存储。不要排空任何节点。",
    ),
    confirm=(
        "`py-spy dump` on a late rank shows it waiting in the data loader.",
        "对迟到的 rank 运行 `py-spy dump`，会看到它在等待数据加载器。",
    ),
    causes=(Symptom.STARVED_RANK,),
    is_symptom=Symptom.STARVED_RANK,
    by_chance=ByChance.SELDOM,
    lifts=(Lift("host"), Lift("storage")),
    alerts=("storage",),
    needs=("CPU pressure", "storage waits"),
    topics=("storage",),
    seen_in="real data",
)

GPU_CONTENTION = Fault(
    name="gpu_contention",
    blame="workload",
    shown_by="a second process or more memory in use, on a rank that is late",
    sits_on=("gpu", "host"),
    harms=("slows",),
    remedy="fix",
    verdict=("another process competes for {place}", "另一个进程在争用 {place}"),
    action=(
        "Find the other process on {host} and stop it. The hardware is healthy.",
        "在 {host} 上找到并停止那个进程。硬件没有故障。",
    ),
    confirm=(
        "On {host}, `nvidia-smi` lists a second process on the GPU.",
        "在 {host} 上，`nvidia-smi` 会列出该 GPU 上的第二个进程。",
    ),
    causes=(Symptom.LATE_RANK,),
    must_show=True,
    by_chance=ByChance.OFTEN,
    lifts=(Lift("host"),),
    needs=("GPU memory use",),
    topics=("gpu",),
    seen_in="real data",
)

OUT_OF_MEMORY = Fault(
    name="out_of_memory",
    blame="workload",
    shown_by="the job's first error",
    sits_on=("gpu", "rank", "host", "job"),
    harms=("stops",),
    remedy="fix",
    verdict=("{place} ran out of GPU memory", "{place} 显存耗尽"),
    action=(
        "Lower the micro-batch size or memory use and restart. The hardware is healthy.",
        "减小微批大小或显存用量后重启。硬件没有故障。",
    ),
    confirm=(
        "The job's log has the out-of-memory error before the first time-out.",
        "作业日志中，显存不足的报错出现在第一次超时之前。",
    ),
    signatures=wordings(
        0.95,
        r"(?:torch|cuda|memory)\.OutOfMemoryError: ",
        r"(?:CUDA|HIP)(?: [Ee]rror:|\]:)? out of memory",
        r"OOM when allocating tensor with shape.*GPU",
        r"HSA_STATUS_ERROR_OUT_OF_RESOURCES.*Available Free mem ?: \d{1,3} MB",
        r"Error: No available memory for the cache blocks",
        r"(?:Cuda|HIP) failure (?:2 )?'out of memory'",
        r"RESOURCE_EXHAUSTED: (?:Out of memory|Failed to allocate)",
        r"CUBLAS_STATUS_ALLOC_FAILED",
        r"Failed to CUDA calloc",
        r"Error: .*CUDA_ERROR_OUT_OF_MEMORY",
    ),
    topics=("memory",),
    seen_in="real data",
)

COLLECTIVE_MISMATCH = Fault(
    name="collective_mismatch",
    blame="workload",
    shown_by="logs and flight recorders",
    sits_on=("rank", "job"),
    harms=("stops",),
    remedy="fix",
    verdict=("{place} calls collectives that do not match", "{place} 调用的集合通信不匹配"),
    action=(
        "Fix the code path that differs between ranks. The hardware is healthy.",
        "修正各 rank 之间不一致的代码路径。硬件没有故障。",
    ),
    confirm=(
        "Rerun with TORCH_DISTRIBUTED_DEBUG=DETAIL: it stops at the mismatch.",
        "设置 TORCH_DISTRIBUTED_DEBUG=DETAIL 后重跑，作业会停在不匹配之处。",
    ),
    signatures=wordings(
        0.9,
        r"Detected mismatch between collectives on ranks(?:.*but Rank (?P<rank>\d+) is)?",
        r"DDP expects same model across all ranks",
        r"Message truncated : received \d+ bytes instead of",
        r"in this process with sizes .* appears not to match",
        r"Mismatched (?:ALLREDUCE|ALLGATHER|BROADCAST) tensor shapes",
        r"collective mismatch error",
        r"op\.preamble\.length <= op\.nbytes",
        waits=True,
    ),
    seen_in="written cases",
)

SEQUENCE_IMBALANCE = Fault(
    name="sequence_imbalance",
    blame="workload",
    shown_by="step records in which all ranks vary widely",
    sits_on=("job",),
    harms=("slows",),
    remedy="fix",
    verdict=(
        "work is spread unevenly over the ranks, as with uneven sequence lengths",
        "各 rank 的工作量不均，例如序列长度不均",
    ),
    action=(
        "Pack or balance sequences across ranks. Do not drain anything.",
        "在各 rank 之间打包或均衡序列。不要排空任何节点。",
    ),
    confirm=(
        "Each step's slowest rank has the longest sequences.",
        "每一步最慢的 rank 拿到的序列最长。",
    ),
    in_bursts=True,
    seen_in="real data",
)

STAGE_IMBALANCE = Fault(
    name="stage_imbalance",
    blame="workload",
    shown_by="step records in which one stage computes longest",
    sits_on=("job",),
    harms=("slows",),
    remedy="fix",
    verdict=(
        "one pipeline stage has more work than the others",
        "某个流水线阶段的工作量多于其他阶段",
    ),
    action=(
        "Move layers off the heaviest stage. Do not drain anything.",
        "把部分层移出最重的阶段。不要排空任何节点。",
    ),
    confirm=(
        "The stage stays the slowest when the job moves to other hosts.",
        "把作业换到其他主机后，该阶段仍然最慢。",
    ),
    is_symptom=Symptom.SLOW_STAGE,
    seen_in="real data",
)

GC_PAUSE = Fault(
    name="gc_pause",
    blame="workload",
    shown_by="step records in which a different rank pauses each time",
    sits_on=("job",),
    harms=("slows",),
    remedy="fix",
    verdict=(
        "ranks pause at different steps, as with Python's garbage collection",
        "各 rank 在不同的步上停顿，例如 Python 垃圾回收",
    ),
    action=(
        "Turn automatic collection off and collect on all ranks at the same step.",
        "关闭自动回收，让所有 rank 在同一步回收。",
    ),
    confirm=("With `gc.disable()`, the pauses stop.", "调用 `gc.disable()` 后，停顿会消失。"),
    in_bursts=True,
)
