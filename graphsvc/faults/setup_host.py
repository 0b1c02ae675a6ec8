"""Mistakes in the set-up of hosts, containers and software that end a job."""

from graphsvc.faults.spec import Fault, Symptom, Unfit, kernel_lines, wordings

SHARED_MEMORY = Fault(
    name="shared_memory",
    kind="config",
    blame="workload",
    sits_on=("host", "job"),
    harms=("stops",),
    remedy="fix",
    verdict=(
        "{place} ran out of shared memory in /dev/shm",
        "{place} 的共享内存 /dev/shm 不足",
    ),
    action=(
        "Enlarge /dev/shm (`--shm-size`, or an emptyDir with `medium: Memory`), and remove what "
        "earlier jobs left in it.",
        "增大 /dev/shm（`--shm-size`，或 `medium: Memory` 的 emptyDir），并清理先前作业的残留。",
    ),
    confirm=(
        "`df -h /dev/shm`, inside the job, shows how small it is.",
        "在作业内运行 `df -h /dev/shm` 可看到它的大小。",
    ),
    signatures=(
        *wordings(
            0.93,
            r"failed to extend /dev/shm/",
            r"Error while creating shared memory segment",
            r"posix_fallocate failed",
            r"insufficient shared memory \(shm\)",
            r"out of shared memory",
            r"unable to (?:write to file|allocate shared memory\S* for file) </torch_",
            r"No space left on device: '/dev/shm",
            r"killed by signal: Bus error",
        ),
        *wordings(
            0.7,
            r"Fatal Python error: Bus error",
            r"Caught signal 7 \(",
            r"(?:^|\d )Bus error +\(core dumped",
        ),
    ),
    signals=("SIGBUS",),
    topics=("memory",),
    seen_in="written cases",
)

LOCKED_MEMORY = Fault(
    name="locked_memory",
    kind="config",
    blame="workload",
    sits_on=("host", "job"),
    harms=("stops",),
    remedy="fix",
    verdict=(
        "{place} may not lock enough memory for RDMA (memlock)",
        "{place} 可锁定的内存不足以使用 RDMA（memlock）",
    ),
    action=(
        "Make `ulimit -l` unlimited: LimitMEMLOCK=infinity for slurmd or the container runtime, "
        "and PropagateResourceLimitsExcept=MEMLOCK in Slurm.",
        "把 `ulimit -l` 设为 unlimited：为 slurmd 或容器运行时设置 LimitMEMLOCK=infinity，"
        "并在 Slurm 中设置 PropagateResourceLimitsExcept=MEMLOCK。",
    ),
    confirm=("Run `ulimit -l` inside a job.", "在作业内运行 `ulimit -l`。"),
    signatures=(
        *wordings(
            0.88,
            r"ibv_(?:create_cq|create_qp|reg_mr)\w*.* failed.*Cannot allocate memory",
            r"Unable to register memory.*Cannot allocate memory",
            r"Please set max locked memory \(ulimit -l\)",
        ),
        *wordings(0.7, r"Call to ibv_(?:reg_mr|create_cq|create_qp) failed$", at_start_up=True),
        *wordings(0.8, r"RLIMIT_MEMLOCK is \d+ bytes", at_start_up=True, warns=True),
    ),
    needs_an_operator=True,
    topics=("memory", "network"),
    seen_in="written cases",
)

GPUDIRECT_BROKEN = Fault(
    name="gpudirect_broken",
    kind="config",
    blame="workload",
    sits_on=("host", "job"),
    harms=("stops",),
    remedy="fix",
    verdict=(
        "{place} cannot register GPU memory for GPUDirect RDMA",
        "{place} 无法为 GPUDirect RDMA 注册显存",
    ),
    action=(
        "Load an nvidia-peermem that was built for this driver and OFED, or use DMA-BUF.",
        "加载与当前驱动和 OFED 匹配的 nvidia-peermem，或改用 DMA-BUF。",
    ),
    confirm=(
        "The job starts with NCCL_NET_GDR_LEVEL=LOC.",
        "设置 NCCL_NET_GDR_LEVEL=LOC 后作业可以启动。",
    ),
    signatures=(
        *wordings(
            0.8, r"ibv_reg_(?:dmabuf_)?mr\w* failed.*(?:Bad address|Invalid arg)", at_start_up=True
        ),
        *kernel_lines(0.4, r"nvidia_peermem: (?:disagrees about version|Unknown symbol)"),
    ),
    set_at_start_up=True,
    needs_an_operator=True,
    topics=("network",),
    seen_in="written cases",
)

GPUS_INVISIBLE = Fault(
    name="gpus_invisible",
    kind="config",
    blame="workload",
    sits_on=("host", "job"),
    harms=("stops",),
    remedy="fix",
    verdict=(
        "{place} has fewer visible GPUs than its ranks need",
        "{place} 可见的 GPU 少于其 rank 所需",
    ),
    action=(
        "Compare the GPUs that were asked for (--gres, --gpus, CUDA_VISIBLE_DEVICES) with the "
        "ranks on each host, and give each rank its own device.",
        "对比申请的 GPU（--gres、--gpus、CUDA_VISIBLE_DEVICES）与每台主机的 rank 数，"
        "并让每个 rank 使用各自的设备。",
    ),
    confirm=(
        "Run `nvidia-smi -L` inside the job. If the host itself lacks a GPU, see `dmesg -T`.",
        "在作业内运行 `nvidia-smi -L`。若主机本身缺少 GPU，请查看 `dmesg -T`。",
    ),
    signatures=(
        *wordings(
            0.8,
            r"(?i:error|failure).*invalid device ordinal",
            r"Error: No (?:CUDA|HIP) GPUs are available",
            # TensorFlow says it of cuInit wherever it only loads data.
            r"^(?!.*call to cuInit).*(?i:error|failure).*no (?:CUDA|ROCm)-capable device is det",
            r"Error: Attempting to deserialize object on (?:a )?CUDA device",
            r"Exception: No supported gpu backend found",
            r"Exception: You requested gpu: ",
            r"Error: Found no NVIDIA driver",
            r"ProcessGroupNCCL is only supported with GPUs",
            r"Duplicate GPU detected",
            r"device >= 0 && device < num_gpus",
            r"Error: Unable to initialize backend '(?:cuda|rocm)'",
            r"Error: CUDA (?:unknown error - this may be due|driver initialization failed)",
        ),
        *wordings(0.7, r"Failed to initialize NVML: Unknown Error", warns=True),
    ),
    is_symptom=Symptom.STOPPED_RANK,
    topics=("gpu",),
    seen_in="written cases",
)

GPU_HELD = Fault(
    name="gpu_held",
    kind="gpu_contention",
    blame="workload",
    sits_on=("gpu", "rank", "host", "job"),
    harms=("stops",),
    remedy="fix",
    verdict=(
        "another process holds the GPU memory that {place} needs, or keeps it busy",
        "另一个进程占用了 {place} 所需的 GPU 或显存",
    ),
    action=(
        "End the other process, often one left over from an earlier job, or keep ranks off "
        "each other's GPUs. The hardware is healthy.",
        "结束那个进程（通常是先前作业的残留），或避免各 rank 使用彼此的 GPU。硬件没有故障。",
    ),
    confirm=(
        "`nvidia-smi` or `fuser -v /dev/nvidia*` on the host lists the process.",
        "在该主机上运行 `nvidia-smi` 或 `fuser -v /dev/nvidia*` 会列出该进程。",
    ),
    signatures=(
        *wordings(0.75, r"(?i:error|failure).*(?:is/)?are busy or unavailable"),
        *wordings(0.85, r"Free memory on device .* on startup is less than desired"),
        # Out of memory, though tens of GiB are gone and PyTorch has allocated under two.
        *wordings(
            0.96,
            r"out of memory.*total capac\w+ of \d{2,}\.\d+ GiB of which "
            r"(?:[\d.]+ (?:bytes|[KM]iB)|\d\.\d+ GiB) is free.*Process \d+ has \d{2,}\.\d+ GiB"
            r".*this process has (?:[\d.]+ MiB|1?\d\.\d+ GiB)",
            r"out of memory.*total capac\w+ of \d{2,}\.\d+ GiB of which "
            r"(?:[\d.]+ (?:bytes|[KM]iB)|[0-3]\.\d+ GiB) is free.*allocated memory "
            r"(?:[\d.]+ (?:bytes|[KM]iB)|[01]\.\d+ GiB) is allocated by PyTorch, and [\d.]+ [bKM]",
        ),
    ),
    is_symptom=Symptom.STOPPED_RANK,
    surfaces_as=("out_of_memory",),
    needs_an_operator=True,
    topics=("gpu",),
    seen_in="written cases",
)

MIXED_VERSIONS = Fault(
    name="mixed_versions",
    kind="config",
    blame="workload",
    sits_on=("host", "job"),
    harms=("stops",),
    remedy="fix",
    unfit=Unfit(faulty=("shows_driver_unusable",)),
    verdict=(
        "versions of NCCL, CUDA, the driver or a library do not match on {place}",
        "{place} 上的 NCCL、CUDA、驱动或某个库的版本不匹配",
    ),
    action=(
        "Install the same, compatible versions on every host. After a driver update, reboot.",
        "在每台主机上安装相同且相互兼容的版本。更新驱动后需要重启主机。",
    ),
    confirm=(
        "Compare `nvidia-smi` and `python -m torch.utils.collect_env` across the hosts.",
        "对比各主机的 `nvidia-smi` 和 `python -m torch.utils.collect_env`。",
    ),
    signatures=(
        *wordings(
            0.9,
            r"driver version is insufficient for CUDA runtime",
            r"Error: The NVIDIA driver on your system is too old",
            r"unsupported display driver / cuda driver combination",
            r"forward compatibility was attempted on non supported HW",
            r"Loaded runtime CuDNN library: \S+ but source was compiled with",
            r"CUDNN_STATUS_(?:SUBLIBRARY_)?VERSION_MISMATCH",
            r"Outdated (?:CUDA|cu\w+) installation found",
            r"Unsupported \.version [\d.]+; current version is",
            r"hipErrorNoBinaryForGpu",
            r"no kernel image is available for execution",
            r"PTX was compiled with an unsupported toolchain",
            r"HIP error: invalid device function",
            r"Error: .*undefined symbol: ",
            r"version `(?:GLIBC|CXXABI)\S+' not found",
            r"CUDA version .*(?:does not match|mismatches) the version",
            r"Mismatched NCCL version",
            r"cuDNN version incompatibility",
        ),
        *wordings(
            0.85, r"[NR]CCL version:? (?P<version>\d+\.\d+\.\d+)", at_start_up=True, warns=True
        ),
    ),
    set_at_start_up=True,
    seen_in="written cases",
)

DRIVER_MISMATCH = Fault(
    name="driver_mismatch",
    kind="config",
    blame="workload",
    sits_on=("host", "job"),
    harms=("stops",),
    remedy="fix",
    verdict=(
        "the NVIDIA driver is not loaded on {place}, or its version does not match",
        "{place} 上的 NVIDIA 驱动未加载，或版本不匹配",
    ),
    action=(
        "Install the same driver and libraries on every host, and reboot after an update.",
        "在每台主机上安装相同的驱动和库，更新后需要重启主机。",
    ),
    confirm=(
        "Compare `nvidia-smi` and `cat /proc/driver/nvidia/version` across the hosts.",
        "对比各主机的 `nvidia-smi` 和 `cat /proc/driver/nvidia/version`。",
    ),
    signatures=(
        *wordings(
            0.9,
            r"[Dd]river/library version mismatch",
            r"kernel version [\d.]+ does not match DSO version",
        ),
        *kernel_lines(0.6, r"NVRM: API mismatch"),
    ),
    surfaces_as=("gpus_invisible", "mixed_versions"),
    set_at_start_up=True,
    needs_an_operator=True,
    seen_in="written cases",
)

FABRIC_MANAGER = Fault(
    name="fabric_manager",
    kind="config",
    blame="workload",
    sits_on=("host", "job"),
    harms=("stops",),
    remedy="fix",
    unfit=Unfit(suspect=("shows_fabric_not_ready",)),
    verdict=(
        "Fabric Manager or IMEX is not ready on {place}",
        "{place} 上的 Fabric Manager 或 IMEX 未就绪",
    ),
    action=(
        "Enable and start nvidia-fabricmanager, in the driver's own version (nvidia-imex where "
        "NVLink spans hosts). If it was restarted under running GPUs, reset them.",
        "启用并启动与驱动版本一致的 nvidia-fabricmanager（跨主机 NVLink 则为 nvidia-imex）。"
        "若它在 GPU 运行期间被重启过，请重置 GPU。",
    ),
    confirm=(
        "See `systemctl status nvidia-fabricmanager`, and Fabric State in `nvidia-smi -q`.",
        "查看 `systemctl status nvidia-fabricmanager`，以及 `nvidia-smi -q` 中的 Fabric State。",
    ),
    signatures=(
        *wordings(
            0.9,
            r"system not yet initialized",
            r"CUDA_ERROR_SYSTEM_NOT_READY",
            r"cudaErrorSystemNotReady",
            r"Failed to bind NVLink SHARP \(NVLS\) Multicast memory",
            r"nvls\.cc:\d+ NCCL WARN Cuda failure (?!2 )",
            r"MNNVL \(cliqueSize \d+\) is available but not",
        ),
        *kernel_lines(
            0.4,
            r"fabric manager NVIDIA GPU driver interface version \S+ do",
            r"nvidia-fabricmanager\.service: Failed with result",
            r"Failed to start (?:\S+ - )?NVIDIA fabric manager",
        ),
    ),
    is_symptom=Symptom.STOPPED_RANK,
    set_at_start_up=True,
    needs_an_operator=True,
    topics=("nvlink",),
    seen_in="written cases",
)

DISK_FULL = Fault(
    name="disk_full",
    kind="config",
    blame="workload",
    sits_on=("job",),
    harms=("stops",),
    remedy="fix",
    verdict=(
        "a write failed because a disk is full or a quota is used up",
        "磁盘已满或配额用尽，导致写入失败",
    ),
    action=(
        "Free space or raise the quota, and restart from the last whole checkpoint.",
        "释放空间或提高配额，然后从最后一个完整的检查点重启。",
    ),
    confirm=(
        "See `df -h`, `df -i` and the quota. On Lustre, `lfs df` may show a single full OST.",
        "查看 `df -h`、`df -i` 和配额。在 Lustre 上，`lfs df` 可能显示个别 OST 已满。",
    ),
    signatures=(
        *wordings(0.9, r"No space left on device", r"Disk quota exceeded"),
        *wordings(0.7, r"PytorchStreamWriter failed writing file", r"unexpected pos \d+ vs \d+"),
    ),
    topics=("storage",),
    seen_in="written cases",
)

LOCAL_DISK_FULL = Fault(
    name="local_disk_full",
    kind="config",
    blame="workload",
    sits_on=("host", "job"),
    harms=("stops",),
    remedy="fix",
    verdict=("a local disk of {place} is full", "{place} 的本地磁盘已满"),
    action=(
        "Free space on it, or point TMPDIR and the caches at a larger disk.",
        "释放该磁盘的空间，或把 TMPDIR 和缓存指向更大的磁盘。",
    ),
    confirm=("On the host, see `df -h /tmp`.", "在该主机上查看 `df -h /tmp`。"),
    signatures=wordings(
        0.91,
        r"No space left on device: '/(?:tmp|var|local|raid)",
        r"No usable temporary directory found",
    ),
    needs_an_operator=True,
    topics=("storage",),
    seen_in="written cases",
)

OPEN_FILES = Fault(
    name="open_files",
    kind="config",
    blame="workload",
    sits_on=("rank", "host", "job"),
    harms=("stops",),
    remedy="fix",
    verdict=("{place} has too many open files", "{place} 打开的文件过多"),
    action=(
        "Raise `ulimit -n`, or use fewer loader workers.",
        "调高 `ulimit -n`，或减少加载进程。",
    ),
    confirm=("Run `ulimit -n` inside a job.", "在作业内运行 `ulimit -n`。"),
    signatures=wordings(0.88, r"Too many open files", r"received 0 items of ancdata"),
    seen_in="written cases",
)

EVICTED = Fault(
    name="evicted",
    kind="config",
    blame="workload",
    sits_on=("host",),
    harms=("stops",),
    remedy="fix",
    verdict=(
        "Kubernetes evicted a pod of the job ({place})",
        "Kubernetes 驱逐了该作业的一个 Pod（{place}）",
    ),
    action=(
        "Request enough of the resource that the eviction names, or write to a volume instead of "
        "the container's own disk. Then restart.",
        "为驱逐信息中提到的资源申请足够的额度，或改为写入卷而不是容器自身的磁盘，然后重启作业。",
    ),
    confirm=(
        "`kubectl describe pod` gives the reason, and `kubectl describe node` any pressure.",
        "`kubectl describe pod` 会给出原因，`kubectl describe node` 会显示资源压力。",
    ),
    shown_by="`kubectl describe` or `kubectl get events`",
    surfaces_as=("lost_peer", "first_to_fail", "host_memory", "disk_full", "local_disk_full"),
    seen_in="written cases",
)

FAILS_EVERYWHERE = Fault(
    name="fails_everywhere",
    kind="config",
    blame="workload",
    sits_on=("job",),
    harms=("stops",),
    remedy="fix",
    verdict=(
        "every host fails alike at start-up, so the set-up is at fault",
        "每台主机在启动时都以同样的方式失败，因此问题在于配置",
    ),
    action=(
        "Look at what the hosts share: the image, the environment and the launch command. "
        "Do not drain anything.",
        "检查各主机共用的部分：镜像、环境变量和启动命令。不要排空任何节点。",
    ),
    confirm=(
        "It fails alike on other hosts. NCCL_DEBUG=INFO shows the step that fails.",
        "换到其他主机后仍会同样失败。NCCL_DEBUG=INFO 会显示失败的步骤。",
    ),
    shown_by="the same error on every host before the first step",
    seen_in="written cases",
)
