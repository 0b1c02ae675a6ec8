"""Hardware that ends a job, as the job's own output shows it."""

from graphsvc.faults.spec import Fault, Symptom, Unfit, kernel_lines, wordings

NODE_FAILURE = Fault(
    name="node_failure",
    leaves_part_down=True,
    blame="hardware",
    sits_on=("host", "job"),
    harms=("stops",),
    remedy="restart_without_hosts",
    unfit=Unfit(suspect=("shows_node_not_ready",)),
    verdict=("a node died under the job ({place})", "作业所在的节点已宕机（{place}）"),
    action=(
        "Restart without that node, and keep it drained until its BMC log has been read.",
        "避开该节点重启作业，并在查看其 BMC 日志之前保持排空。",
    ),
    confirm=(
        "`sinfo -R` or `kubectl get nodes` shows it down; `ipmitool sel list` may say why.",
        "`sinfo -R` 或 `kubectl get nodes` 会显示它已下线；`ipmitool sel list` 可能给出原因。",
    ),
    signatures=(
        *wordings(
            0.97,
            r"error: Node failure on (?P<host>[\w.,\[\]-]*[\w\]])?",
            r"CANCELLED AT \S+ DUE TO NODE FAILURE",
            r"ON (?P<host>[\w.-]+) UNCORRECTABLE MEMORY ERROR AT",
            reported=True,
        ),
        *kernel_lines(
            0.9,
            r"Kernel panic - not syncing",
            r"Machine Check Exception",
            r"Hardware Error\]: event severity: fatal",
            r"Memory failure: .*(?:Sending SIGBUS|[Kk]illing)",
            r"MCE: Killing ",
        ),
        *kernel_lines(
            0.7,
            r"EDAC \w+: \d+ UE ",
            r"detected hard LOCKUP on cpu",
            r"Uncorrected hardware memory error",
        ),
    ),
    is_symptom=Symptom.STOPPED_RANK,
    warns_from=0.0,
    surfaces_as=("lost_peer",),
    seen_in="real data",
)

ECC_ERROR = Fault(
    name="ecc_error",
    kind="gpu_memory",
    blame="hardware",
    sits_on=("gpu", "rank", "host", "job"),
    harms=("stops",),
    remedy="restart_without_hosts",
    unfit=Unfit(),
    verdict=("{place} hit an uncorrectable ECC error", "{place} 遇到了不可纠正的 ECC 错误"),
    action=(
        "Drain the GPU's host, reset the GPU and restart. Replace it if row remapping has failed.",
        "排空该 GPU 所在的主机，重置 GPU 后重启作业。若行重映射失败，则更换。",
    ),
    confirm=(
        "`nvidia-smi -q -d ECC,ROW_REMAPPER` on the job's hosts shows which GPU has the errors.",
        "在作业的主机上运行 `nvidia-smi -q -d ECC,ROW_REMAPPER`，可看到是哪块 GPU 出错。",
    ),
    signatures=wordings(
        0.95,
        r"uncorrectable ECC error(?!s)",  # a health check counts "errors"
        r"CUDA_ERROR_ECC_UNCORRECTABLE",
        r"hipErrorECCNotCorrectable",
        r"HW Exception by GPU node.*reason :ECC",
    ),
    topics=("memory", "gpu"),
    seen_in="real data",
)

NVLINK_ERROR = Fault(
    name="nvlink_error",
    kind="nvlink",
    blame="hardware",
    sits_on=("gpu", "rank", "host", "job"),
    harms=("stops",),
    remedy="restart_without_hosts",
    unfit=Unfit(),
    verdict=("{place} hit an NVLink error", "{place} 遇到了 NVLink 错误"),
    action=(
        "Restart without its host, and reset that host's GPUs. The GPU that reports the error "
        "may be only a peer of the one that failed.",
        "避开它的主机重启作业，并重置该主机的 GPU。报错的 GPU 可能只是故障 GPU 的对端。",
    ),
    confirm=(
        "`dmesg -T | grep Xid` and `nvidia-smi nvlink -s` on the host show whose links failed.",
        "在该主机上运行 `dmesg -T | grep Xid` 和 `nvidia-smi nvlink -s`，可看到是谁的链路出错。",
    ),
    signatures=(
        *wordings(0.9, r"uncorrectable NVLink error", r"CUDA_ERROR_NVLINK_UNCORRECTABLE"),
        # A peer that exits with its memory still mapped causes this too.
        *wordings(0.8, r"Invalid access of peer GPU memory over nvlink"),
    ),
    topics=("nvlink", "gpu"),
    seen_in="real data",
)

GPU_LOST = Fault(
    name="gpu_lost",
    kind="gpu_failure",
    blame="hardware",
    sits_on=("gpu", "rank", "host", "job"),
    harms=("stops",),
    remedy="restart_without_hosts",
    unfit=Unfit(),
    verdict=("a GPU stopped answering its driver ({place})", "有 GPU 不再响应驱动（{place}）"),
    action=(
        "Drain and reboot its host. Replace the GPU if it fails again.",
        "排空并重启它的主机。若再次失效，则更换该 GPU。",
    ),
    confirm=(
        "On the host, look at `nvidia-smi` or `amd-smi`, and at `dmesg -T`.",
        "在该主机上查看 `nvidia-smi` 或 `amd-smi`，以及 `dmesg -T`。",
    ),
    signatures=(
        *wordings(
            0.9, r"(?:failed|Error\w*): GPU is lost", r"(?:failed|Error\w*): GPU requires reset"
        ),
        *wordings(0.7, r"HW Exception by GPU node.*GPU Hang"),
    ),
    topics=("gpu",),
    seen_in="written cases",
)

NIC_FAILURE = Fault(
    name="nic_failure",
    leaves_part_down=True,
    blame="hardware",
    sits_on=("nic", "host", "job"),
    harms=("stops",),
    remedy="restart_without_hosts",
    unfit=Unfit(),
    verdict=("a network adapter had a fatal error ({place})", "网卡发生了致命错误（{place}）"),
    action=(
        "Drain and reboot its host. If it recurs, update the adapter's firmware or replace it.",
        "排空并重启它的主机。若复发，则升级网卡固件或更换网卡。",
    ),
    confirm=(
        "On the host, `dmesg -T | grep mlx5` shows the adapter's health report.",
        "在该主机上运行 `dmesg -T | grep mlx5`，会显示网卡的健康报告。",
    ),
    signatures=(
        *wordings(
            0.9,
            r"NET/IB ?: (?:(?P<nic>[\w.-]+):\d+ )?.*async.*: local catastrophic error",
            r"IBV_EVENT_DEVICE_FATAL",
        ),
        *kernel_lines(
            0.9,
            r"mlx5_core .*Fatal error \d+ detected",
            r"mlx5_core .*device's health compromised",
            r"mlx5_core .*(?:handling bad device|unrecoverable hardware error)",
            r"mlx5_core .*PCI slot is unavailable",
            r"mlx4_core .*Internal error detected",
        ),
        *kernel_lines(0.7, r"mlx5_core .*timeout\. Will cause a leak of a command resource"),
    ),
    warns_from=0.0,
    surfaces_as=("no_answer", "lost_peer"),
    topics=("network",),
    seen_in="written cases",
)

STORAGE_FAILURE = Fault(
    name="storage_failure",
    blame="hardware",
    sits_on=("storage", "host", "job"),
    harms=("stops",),
    remedy="restart_without_hosts",
    unfit=Unfit(),
    verdict=("{place} lost its storage", "{place} 与存储失去了连接"),
    action=(
        "Check the file system's servers, and mount it again where it was lost. Then restart.",
        "检查文件系统的服务器，并在丢失挂载的主机上重新挂载，然后重启作业。",
    ),
    confirm=(
        "`dmesg -T` shows Lustre or NFS errors; for GPFS, see `mmhealth node show`.",
        "`dmesg -T` 会显示 Lustre 或 NFS 错误；GPFS 请查看 `mmhealth node show`。",
    ),
    signatures=(
        *wordings(0.85, r"Cannot send after transport endpoint shutdown"),
        *wordings(0.7, r"\[Errno 107\] Transport endpoint is not connected: "),
        *kernel_lines(
            0.88,
            r"This client was evicted by",
            r"mmfs.*(?:is being expelled|Lost membership in cluster|MMFS_SYSTEM_UNMOUNT)",
        ),
        # A job waits these out, unless they last.
        *kernel_lines(
            0.65,
            r"Lustre: .*Connection to \S+ \(at \S+\) was lost",
            r"nfs: server \S+ not responding",
            r"ThCond\w*Wait.*\[mmfs26\]",
        ),
    ),
    warns_from=0.0,
    surfaces_as=("files_unreadable",),
    topics=("storage",),
    seen_in="written cases",
)
