"""Mistakes in how a job or its hosts are set up."""

from graphsvc.faults.spec import Fault, Lift, Symptom, wordings

CONFIG = Fault(
    name="config",
    blame="workload",
    shown_by="NCCL's log: GPUDirect is off, or it fell back to TCP",
    sits_on=("gpu", "rank", "host", "job"),
    harms=("slows",),
    remedy="fix",
    verdict=("{place} uses a slow network path", "{place} 使用了较慢的网络路径"),
    action=(
        "Load nvidia-peermem, check NCCL_IB_* and NCCL_NET_GDR_LEVEL, and restart the job.",
        "加载 nvidia-peermem，检查 NCCL_IB_* 和 NCCL_NET_GDR_LEVEL，然后重启作业。",
    ),
    confirm=(
        "With NCCL_DEBUG=INFO, every channel line should end in /GDRDMA.",
        "设置 NCCL_DEBUG=INFO 后，每条通道都应以 /GDRDMA 结尾。",
    ),
    causes=(Symptom.LATE_RANK,),
    signatures=(
        *wordings(
            0.85,
            r"NET/OFI .*(?:initialization failed|Failed to initialize|No eligible providers)",
            r"NET/Socket : Using \[0\]ib\w*\d",  # TCP over InfiniBand
            r"Failed to open libibverbs",
            r"Call to ibv_open_device failed",
            r"NCCL_IB_DISABLE set by environment to 1",
            r"NCCL_NET_GDR_LEVEL set by environment to (?:LOC|0)",
            r"GPU Direct RDMA Disabled for HCA",
            r"libibverbs: Warning: (?:couldn't load driver|no userspace device-specific driver)",
            warns=True,
        ),
        # Some clusters have no RDMA at all.
        *wordings(0.6, r"NET/IB : No device found", warns=True),
    ),
    lifts=(Lift("host"),),
    set_at_start_up=True,
    warns_from=0.0,
    needs=("ranks from logs",),
    topics=("network",),
)
