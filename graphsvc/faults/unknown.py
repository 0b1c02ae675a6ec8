"""Verdicts for when the data does not show the reason."""

from graphsvc.faults.spec import ByChance, Fault, Lift, Symptom, Unfit, wordings

SLOW_RANK = Fault(
    name="slow_rank",
    blame="unknown",
    shown_by="a rank's compute time, or a GPU that stays busier than its peers",
    sits_on=("rank", "host"),
    harms=("slows",),
    remedy="restart_without_hosts",
    unfit=Unfit(),
    verdict=(
        "{place} is late in every step, and the data does not show why",
        "{place} 每一步都迟到，但数据未显示原因",
    ),
    action=(
        "Restart without its host. Do not replace anything until the slowness follows the GPU.",
        "避开它的主机重启作业。在确认变慢跟随该 GPU 之前，不要更换任何部件。",
    ),
    confirm=(
        "Profile the rank (`py-spy`, `nsys`), and collect its GPU's clocks, heat and processes.",
        "对该 rank 做性能分析（`py-spy`、`nsys`），并收集其 GPU 的频率、温度和进程。",
    ),
    is_symptom=Symptom.LATE_RANK,
    by_chance=ByChance.SOMETIMES,
    lifts=(Lift("host"),),
    seen_in="real data",
)

SLOW_HOST = Fault(
    name="slow_host",
    kind="slow_rank",
    blame="unknown",
    sits_on=("host",),
    harms=("slows", "stops"),
    remedy="restart_without_hosts",
    unfit=Unfit(suspect=("bandwidth_test",)),
    verdict=(
        "{place} slows or fails most tests of bandwidth that it is in",
        "{place} 参与的大多数带宽测试都变慢或失败",
    ),
    action=(
        "Keep jobs off {host}, then check its NICs, cables, PCIe links and GPUDirect.",
        "不要在 {host} 上运行作业，然后检查它的网卡、线缆、PCIe 链路和 GPUDirect。",
    ),
    confirm=(
        "On {host}, `ibstat` shows each port's rate, and `ib_write_bw` which NIC is slow.",
        "在 {host} 上，`ibstat` 会显示各端口的速率，`ib_write_bw` 可找出较慢的网卡。",
    ),
    shown_by="the host that the slow or failed runs of nccl-tests share",
    seen_in="written cases",
)

SLOW_NIC = Fault(
    name="slow_nic",
    kind="link_speed",
    blame="hardware",
    sits_on=("nic",),
    harms=("slows",),
    remedy="restart_without_hosts",
    verdict=(
        "{place}, or its cable, slows every test of bandwidth that it is in",
        "{place}（或其线缆）参与的每次带宽测试都变慢",
    ),
    action=(
        "Keep jobs off {host}, then check this NIC's cable and PCIe link.",
        "不要在 {host} 上运行作业，然后检查这块网卡的线缆和 PCIe 链路。",
    ),
    confirm=(
        "On {host}, `ibstat` shows the port's rate, and `lspci -vv` the NIC's PCIe width.",
        "在 {host} 上，`ibstat` 会显示端口速率，`lspci -vv` 会显示网卡的 PCIe 宽度。",
    ),
    unfit=Unfit(suspect=("bandwidth_test",)),
    shown_by="the NIC that the slow or failed runs of `ib_write_bw` share",
    seen_in="written cases",
)

ABSENT_RANK = Fault(
    name="absent_rank",
    blame="unknown",
    shown_by="flight recorders, time-outs, or a GPU that is idle while the others spin",
    sits_on=("rank",),
    harms=("stops",),
    remedy="restart_without_hosts",
    verdict=(
        "{place} never arrived, and the others wait for it",
        "{place} 始终没有到达，其他 rank 都在等它",
    ),
    action=(
        "Take its stack trace, then restart the job without its host.",
        "先获取它的调用栈，然后避开它的主机重启作业。",
    ),
    confirm=(
        "`py-spy dump` on the rank shows where it is stuck; `dmesg -T` shows any Xid.",
        "对该 rank 运行 `py-spy dump` 可看到它卡在何处；`dmesg -T` 可查看有无 Xid。",
    ),
    is_symptom=Symptom.STOPPED_RANK,
    needs=("scheduler",),
)

DEVICE_ERROR = Fault(
    name="device_error",
    kind="absent_rank",
    blame="unknown",
    sits_on=("rank", "host", "job"),
    harms=("stops",),
    remedy="restart_without_hosts",
    verdict=(
        "{place} failed first, with a GPU error that hardware or a bug can cause",
        "{place} 最先失败，其 GPU 报错既可能源于硬件，也可能源于程序缺陷",
    ),
    action=(
        "Restart without its host. Replace nothing until an Xid or a test confirms it.",
        "避开它的主机重启作业。在 Xid 或测试确认之前，不要更换任何部件。",
    ),
    confirm=(
        "On its host, `dmesg -T | grep Xid` tells: 13, 31 and 43 are the program's.",
        "在它的主机上运行 `dmesg -T | grep Xid` 即可分辨：13、31 和 43 是程序的问题。",
    ),
    signatures=wordings(
        0.7,
        r"(?:CUDA|HIP) (?:driver )?error: unknown error",
        r"Cuda failure (?:999 )?'unknown error'",
        r"unspecified launch failure",
        r"the launch timed out and was terminated",
        r"CUDA_ERROR_(?:UNKNOWN|LAUNCH_FAILED|LAUNCH_TIMEOUT)",
        r"nvmlDeviceGetHandleBy\w+\(.*\) failed: Unknown Error",
    ),
    is_symptom=Symptom.STOPPED_RANK,
    topics=("gpu",),
    seen_in="real data",
)

FILES_UNREADABLE = Fault(
    name="files_unreadable",
    kind="absent_rank",
    blame="unknown",
    sits_on=("host", "rank", "job"),
    harms=("stops",),
    remedy="collect",
    verdict=(
        "{place} got an I/O error from its storage, as when a file system is lost",
        "{place} 访问存储时出现 I/O 错误，例如文件系统掉线",
    ),
    action=(
        "Check that the file system is mounted there and that its servers are up, then restart.",
        "确认该处已挂载文件系统且其服务器正常，然后重启作业。",
    ),
    confirm=(
        "On the host, `ls` the path, and look for Lustre, GPFS or NFS errors in `dmesg -T`.",
        "在该主机上对该路径运行 `ls`，并在 `dmesg -T` 中查找 Lustre、GPFS 或 NFS 错误。",
    ),
    signatures=wordings(
        0.75,
        r"(?:Error|error:).*Input/output error",
        r"(?:Error|error:|cannot).*Stale (?:NFS )?file handle",
        r"Error.*Remote I/O error",
    ),
    is_symptom=Symptom.STOPPED_RANK,
    lifts=(Lift("host", "storage_failure"),),
    needs_an_operator=True,
    topics=("storage",),
    seen_in="written cases",
)

FIRST_TO_FAIL = Fault(
    name="first_to_fail",
    kind="absent_rank",
    blame="unknown",
    sits_on=("rank", "host", "job"),
    harms=("stops",),
    remedy="collect",
    verdict=(
        "{place} failed first, and its output does not say why",
        "{place} 最先失败，但其输出没有说明原因",
    ),
    action=(
        "Read its last lines and its own log. Do not drain anything on this evidence.",
        "查看它最后的输出及其单独的日志。不要据此排空任何节点。",
    ),
    confirm=(
        "Collect its host's `dmesg -T`, and rerun with NCCL_DEBUG=WARN and PYTHONFAULTHANDLER=1.",
        "收集其主机的 `dmesg -T`，并设置 NCCL_DEBUG=WARN 和 PYTHONFAULTHANDLER=1 重跑。",
    ),
    shown_by="a launcher's report of the first rank to exit",
    is_symptom=Symptom.STOPPED_RANK,
    seen_in="written cases",
)

LOST_PEER = Fault(
    name="lost_peer",
    kind="absent_rank",
    blame="unknown",
    sits_on=("host", "rank"),
    harms=("stops",),
    remedy="restart_without_hosts",
    verdict=("{place} stopped answering its peers", "{place} 不再应答它的对端"),
    action=(
        "Restart without that host. The hosts that complain are most likely healthy.",
        "避开该主机重启作业。报错的那些主机很可能没有问题。",
    ),
    confirm=(
        "See whether it is still up. If so, collect its output, `dmesg -T` and `ibstat`.",
        "确认它是否仍在运行。若是，请收集它的输出、`dmesg -T` 和 `ibstat`。",
    ),
    shown_by="errors that name it as the peer, or silence while all other hosts time out",
    signatures=wordings(
        0.8,
        r"address: (?P<host>[\w.-]+) and node name: \S+ has been marked dead",
        r"(?:ORTE|PRTE) has lost communication with a remote daemon",
        r"Remote daemon: \S+ on node (?P<host>[\w.-]+)",
        reported=True,
    ),
    is_symptom=Symptom.STOPPED_RANK,
    topics=("network",),
    seen_in="real data",
)

UNEXPLAINED = Fault(
    name="unexplained",
    blame="unknown",
    shown_by="a harmed job that no other fault explains",
    sits_on=("job",),
    harms=("slows", "stops"),
    remedy="collect",
    verdict=("nothing that can be seen explains it", "现有数据无法解释原因"),
    action=(
        "Do not drain anything on this evidence. Collect more, as below.",
        "不要据此排空任何节点。请先收集更多数据。",
    ),
    confirm=("", ""),
)
