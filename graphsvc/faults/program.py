"""Faults of the program that end it. None of them is a reason to drop a host."""

from graphsvc.faults.spec import Fault, Signature, Symptom, kernel_lines, wordings

EXCEPTION = Fault(
    name="exception",
    blame="workload",
    sits_on=("rank", "host", "job"),
    harms=("stops",),
    remedy="fix",
    verdict=("{place} raised an error in the program", "{place} 的程序抛出了错误"),
    action=(
        "Fix the code or the data that the quoted error points to. If only one host shows it, "
        "compare that host's mounts and environment with the others'. Do not drain anything.",
        "根据所引用的报错修正代码或数据。若只有一台主机出现，请对比它与其他主机的挂载和环境。"
        "不要排空任何节点。",
    ),
    confirm=(
        "The same error returns when the job runs on other hosts.",
        "把作业换到其他主机后，同样的错误会再次出现。",
    ),
    shown_by="a traceback that no other fault accounts for",
    seen_in="real data",
)

DEVICE_ASSERT = Fault(
    name="device_assert",
    kind="exception",
    blame="workload",
    sits_on=("rank", "host", "job"),
    harms=("stops",),
    remedy="fix",
    verdict=("a device-side assert failed in {place}", "{place} 触发了设备端断言"),
    action=(
        "Look for an index out of range, such as a token id or a label. The hardware is healthy.",
        "查找越界的下标，例如 token id 或标签。硬件没有故障。",
    ),
    confirm=(
        "Rerun the batch with CUDA_LAUNCH_BLOCKING=1: the traceback then shows the operation.",
        "设置 CUDA_LAUNCH_BLOCKING=1 重跑该批数据，调用栈会指出出错的算子。",
    ),
    signatures=wordings(
        0.93,
        r"device-side assert triggered",
        r"thread: \[[\d,]+\] Assertion [`'].* failed",
        r"CUDA_ERROR_ASSERT",
        r"Device-side assertion .* failed",
    ),
    seen_in="written cases",
)

BAD_KERNEL = Fault(
    name="bad_kernel",
    kind="exception",
    blame="workload",
    sits_on=("rank", "host", "job"),
    harms=("stops",),
    remedy="fix",
    verdict=(
        "a GPU kernel of {place} made an illegal access, most likely by a bug",
        "{place} 的 GPU 内核发生非法访问，很可能是程序缺陷",
    ),
    action=(
        "Find the kernel with CUDA_LAUNCH_BLOCKING=1 or compute-sanitizer. Drain nothing yet.",
        "用 CUDA_LAUNCH_BLOCKING=1 或 compute-sanitizer 找出该内核。暂不要排空任何节点。",
    ),
    confirm=(
        "A bug follows the data to other GPUs, and `dmesg -T` shows only Xid 13, 31 or 43.",
        "程序缺陷会跟随数据出现在其他 GPU 上，且 `dmesg -T` 只显示 Xid 13、31 或 43。",
    ),
    signatures=wordings(
        0.75,
        r"an illegal (?:memory access|instruction) was encountered",
        r"error: misaligned address",
        r"CUDA_ERROR_(?:ILLEGAL_ADDRESS|MISALIGNED_ADDRESS|ILLEGAL_INSTRUCTION)",
        r"Memory access fault by GPU node",
        r"HSA_STATUS_ERROR_(?:MEMORY_APERTURE_VIOLATION|MEMORY_FAULT|EXCEPTION|ILLEGAL_INSTR)",
    ),
    is_symptom=Symptom.STOPPED_RANK,
    seen_in="written cases",
)

HOST_MEMORY = Fault(
    name="host_memory",
    blame="workload",
    sits_on=("rank", "host", "job"),
    harms=("stops",),
    remedy="fix",
    verdict=("{place} ran out of host memory (OOM)", "{place} 耗尽了主机内存（OOM）"),
    action=(
        "Ask for more memory, or use less: fewer loader workers, less offloading or caching. "
        "The hardware is healthy.",
        "申请更多内存，或减少用量：减少加载进程、卸载或缓存。硬件没有故障。",
    ),
    confirm=(
        "The host's `dmesg -T` shows the OOM killer; on Slurm, so does `sacct -j {job} -o State`.",
        "主机的 `dmesg -T` 会显示 OOM killer；在 Slurm 上，`sacct -j {job} -o State` 也会显示。",
    ),
    signatures=(
        *wordings(
            0.95,
            r"Detected \d+ oom[-_]kill event",
            r"srun: error: (?P<host>[\w.-]+): tasks? [\d,-]+: Out Of Memory",
            r"Exceeded (?:job|step) memory limit",
            r"exceeded (?:virtual )?memory limit \(\d+ > \d+\), being killed",
            r"killed due to the node running low on memory(?:.*?\(IP: (?P<host>[\d.]+))?",
            r"Memory on the node \(IP: (?P<host>[\d.]+)",
            r"TERM_MEMLIMIT",
            r"PBS: job killed: v?mem ",
            reported=True,
        ),
        *wordings(
            0.85,
            r"DefaultCPUAllocator: (?:can't allocate|not enough) memory",
            r"(?:\b|_Array)MemoryError(?::|$)",
            r"std::bad_alloc",
            r"unable to mmap \d+ bytes from file .*Cannot allocate memory",
            r"\[Errno 12\] Cannot allocate memory",
        ),
        *wordings(
            0.75,
            r"DataLoader worker \(pid \d+\) is killed by signal: Killed",
            r"line \d+: +\d+ Killed ",
            r"^Killed$",
        ),
        *kernel_lines(0.88, r"ut of memory[^:]*: Kill(?:ed)? process \d+"),
    ),
    signals=("SIGKILL",),
    surfaces_as=("loader_died", "first_to_fail", "lost_peer"),
    topics=("memory",),
    seen_in="written cases",
)

LOADER_DIED = Fault(
    name="loader_died",
    kind="exception",
    blame="workload",
    sits_on=("rank", "host", "job"),
    harms=("stops",),
    remedy="fix",
    verdict=("a data loader worker of {place} died", "{place} 的数据加载进程已退出"),
    action=(
        "Check the host memory and /dev/shm that the workers use, and the sample that they read. "
        "Do not drain anything.",
        "检查加载进程所用的主机内存、/dev/shm 及其读取的样本。不要排空任何节点。",
    ),
    confirm=(
        "With num_workers=0, the error shows in the rank itself.",
        "设置 num_workers=0 后，错误会直接出现在该 rank 中。",
    ),
    signatures=wordings(
        0.7,
        r"DataLoader worker \(pid.*\) (?:exited unexpectedly|is killed by signal: (?!Term))",
        r"Unexpected segmentation fault encountered in worker",
        r"DataLoader timed out after",
    ),
    seen_in="written cases",
)

SEGFAULT = Fault(
    name="segfault",
    kind="exception",
    blame="workload",
    sits_on=("rank", "host", "job"),
    harms=("stops",),
    remedy="fix",
    verdict=(
        "{place} crashed in native code, as with a segmentation fault",
        "{place} 在原生代码中崩溃，例如段错误",
    ),
    action=(
        "Rerun with PYTHONFAULTHANDLER=1 to find the library, and check that it was built for "
        "this PyTorch and CUDA. Do not drain anything.",
        "设置 PYTHONFAULTHANDLER=1 重跑以找出出错的库，并确认它与当前 PyTorch 和 CUDA 匹配。"
        "不要排空任何节点。",
    ),
    confirm=(
        "The host's `dmesg -T` names the library in its segfault line.",
        "主机 `dmesg -T` 的 segfault 行会给出该库的名称。",
    ),
    signatures=(
        *wordings(
            0.8,
            r"Fatal Python error: (?:Segmentation fault|Illegal instruction|Floating)",
            r"Caught signal (?:11|4|8) \(",
            r"Signal: Segmentation fault \(11\)",
            r"\d Segmentation fault ",
            r"^Segmentation fault",
            r"\*\*\* SIGSEGV ",
            r"double free or corruption",
            r"free\(\): invalid (?:pointer|next size)",
        ),
        *kernel_lines(
            0.6,
            r"\]: segfault at [0-9a-f]+ ip ",
            r"traps: \S+\[\d+\] (?:general protection|trap invalid opcode)",
        ),
    ),
    signals=("SIGSEGV", "SIGILL", "SIGFPE"),
    is_symptom=Symptom.STOPPED_RANK,
    surfaces_as=("loader_died", "first_to_fail"),
    seen_in="written cases",
)

LATE_TO_RENDEZVOUS = Fault(
    name="late_to_rendezvous",
    kind="absent_rank",
    blame="unknown",
    sits_on=("rank", "job"),
    harms=("stops",),
    remedy="fix",
    verdict=(
        "ranks timed out at a rendezvous, waiting for a late rank ({place})",
        "各 rank 在会合点等待迟到的 rank 而超时（{place}）",
    ),
    action=(
        "Move slow work that one rank does alone, such as preparing data, out of the job, or "
        "raise the time-out. Check that as many ranks were started as the world size says.",
        "把单个 rank 独自完成的耗时工作（如准备数据）移出作业，或调大超时。"
        "确认启动的 rank 数与 world size 一致。",
    ),
    confirm=(
        "`py-spy dump` on the late rank, while the others wait, shows what it is doing.",
        "在其他 rank 等待时对迟到的 rank 运行 `py-spy dump`，可看到它在做什么。",
    ),
    signatures=(
        *wordings(
            0.8,
            # Within any other group, [0] is not rank 0 of the job.
            r"retrieving ncclUniqueId from \[(?P<rank>0)\].* by key '0'.*(?i:time[d ]*out)",
            r"Ranks? (?P<rank>\d+)[\d, ]* failed to pass monitoredBarrier",
            waits=True,
        ),
        *wordings(
            0.65,
            r"retrieving ncclUniqueId from .*(?i:time[d ]*out)",
            r"Timed out after \d+ seconds waiting for clients",
            r"Timed out initializing process group in store based barrier",
            r"RendezvousTimeoutError",
            r"DEADLINE_EXCEEDED: Barrier timed out",
            waits=True,
        ),
    ),
    is_symptom=Symptom.STOPPED_RANK,
    seen_in="written cases",
)

_CACHES = (r"[./]triton", "torchinductor", "torch_extensions", "torch_compile_cache", "flashinfer/")
_TORN_FILE = (
    "(?:Stale file handle|No such file|File exists|file too short|Text file busy|not empty"
    "|resource busy|invalid ELF)"
)
COMPILE_CACHE_RACE = Fault(
    name="compile_cache_race",
    kind="config",
    blame="workload",
    sits_on=("rank", "job"),
    harms=("stops",),
    remedy="fix",
    verdict=(
        "{place} lost a race in a compile cache that ranks share",
        "{place} 在各 rank 共用的编译缓存中发生了竞争",
    ),
    action=(
        "Put TRITON_CACHE_DIR, TORCHINDUCTOR_CACHE_DIR, TORCH_EXTENSIONS_DIR or "
        "MIOPEN_USER_DB_PATH on each host's own disk, and clear the old cache. "
        "The storage is healthy.",
        "把 TRITON_CACHE_DIR、TORCHINDUCTOR_CACHE_DIR、TORCH_EXTENSIONS_DIR 或 MIOPEN_USER_DB_PATH "
        "放到各主机的本地磁盘，并清除旧缓存。存储没有故障。",
    ),
    confirm=(
        "The quoted path is on a file system that the hosts share.",
        "所引用的路径位于各主机共用的文件系统上。",
    ),
    signatures=(
        *wordings(0.88, *(rf"Error: (?=.*{_TORN_FILE})(?!.*-packages/).*{at}" for at in _CACHES)),
        *wordings(0.88, r"MIOpen.*accessing SQLite database: (?:locking|database (?:is|disk))"),
        *(
            Signature(error, certainty=0.85, raised_in=r"triton/(?:runtime|compiler)/|codecache")
            for error in ("Stale file handle", "JSONDecodeError", "Text file busy", "EOFError")
        ),
    ),
    seen_in="written cases",
)
