"""For each kind of fault: what it is, what to do, and a check that would confirm it."""

from typing import NamedTuple


class Advice(NamedTuple):
    """Each text may use {root}, {place}, {host}, {port} and {job}."""

    verdict: str
    action: str
    confirm: str


ADVICE = {
    "gpu_thermal": Advice(
        "{place} overheats and throttles its clock",
        "Drain {host}, then check the GPU's heat sink, fans or coolant flow.",
        "On {host}, `nvidia-smi -q -d TEMPERATURE,PERFORMANCE` shows a thermal slowdown.",
    ),
    "gpu_clock": Advice(
        "{place} runs at a low clock, without heat",
        "Drain {host}. Undo any clock or power limit (`nvidia-smi -rgc`); if there is none, "
        "replace the GPU.",
        "On {host}, compare `nvidia-smi -q -d CLOCK,POWER` across GPUs; run `dcgmi diag -r 3`.",
    ),
    "gpu_failure": Advice(
        "{place} has failed",
        "Drain and reboot {host}. Replace the GPU if it fails again.",
        "On {host}, look at `nvidia-smi` and `dmesg -T | grep Xid`.",
    ),
    "gpu_memory": Advice(
        "{place} has memory errors",
        "Drain {host} and reset the GPU. Replace it if row remapping has failed.",
        "On {host}, `nvidia-smi -q -d ECC,ROW_REMAPPER` shows the errors.",
    ),
    "pcie": Advice(
        "the PCIe link of {place} is degraded",
        "Drain {host}, then reseat the GPU or its riser.",
        "On {host}, `nvidia-smi -q` shows replays rising or a narrow link.",
    ),
    "nvlink": Advice(
        "{place} has NVLink faults",
        "Drain the hosts of {place} and reset the GPUs. If it recurs, reseat or replace the tray.",
        "`nvidia-smi nvlink -e` and Fabric Manager's log show which links fail.",
    ),
    "link_errors": Advice(
        "{place} is losing packets",
        "Disable {port}, then clean or replace the cable and its transceivers.",
        "`mlxlink -m -c` on {port} shows bit errors; the job speeds up once the port is disabled.",
    ),
    "link_flap": Advice(
        "{place} keeps going down",
        "Disable {port}, then reseat or replace the cable and its transceivers.",
        "The switch's log shows {port} going down.",
    ),
    "link_speed": Advice(
        "{place} has negotiated a low speed",
        "Reset {port} so that it trains again. If it stays slow, replace the cable.",
        "`mlxlink` on {port} shows a lower speed or width than the cable supports.",
    ),
    "pause_storm": Advice(
        "{place} cannot keep up, and holds the fabric back",
        "Disable {port} and drain {host}, then check the NIC's firmware and PCIe link.",
        "Back-pressure across the fabric stops once {port} is disabled.",
    ),
    "switch": Advice(
        "{place} is failing on several ports at once",
        "Route traffic around {place}, then reboot or replace it.",
        "The log, temperatures and power supplies of {place} show the fault.",
    ),
    "cooling": Advice(
        "{place} is not cooled enough, and its GPUs throttle",
        "Call facilities to {place}: check its airflow or coolant. Its GPUs are not at fault.",
        "The inlet or coolant temperature of {place} rose at the onset.",
    ),
    "power": Advice(
        "{place} is short of power",
        "Call facilities to {place}: check its feeds and power shelves. Its GPUs are not at fault.",
        "The PDU or BMC logs of {place} show a lost feed or a power brake.",
    ),
    "disk": Advice(
        "{place} is slow, and the job waits for it",
        "Drain {host} and replace the disk, or use another one for checkpoints and data.",
        "On {host}, `iostat -x` shows the latency and `smartctl -a` the wear.",
    ),
    "sdc": Advice(
        "{place} computes wrong numbers",
        "Take {place} out of service, and roll job {job} back to before the first bad step.",
        "Replay the first bad step on another GPU: the result differs. Then run `dcgmi diag -r 4`.",
    ),
    "input_stall": Advice(
        "input is late on {place}",
        "Look at the data loader and the storage that it reads. Do not drain anything.",
        "`py-spy dump` on a late rank shows it waiting in the data loader.",
    ),
    "gpu_contention": Advice(
        "another process competes for {place}",
        "Find the other process on {host} and stop it. The hardware is healthy.",
        "On {host}, `nvidia-smi` lists a second process on the GPU.",
    ),
    "config": Advice(
        "{place} uses a slow network path",
        "Load nvidia-peermem, check NCCL_IB_* and NCCL_NET_GDR_LEVEL, and restart the job.",
        "With NCCL_DEBUG=INFO, every channel line should end in /GDRDMA.",
    ),
    "out_of_memory": Advice(
        "{place} ran out of GPU memory",
        "Lower the micro-batch size or memory use and restart. The hardware is healthy.",
        "The job's log has the out-of-memory error before the first time-out.",
    ),
    "collective_mismatch": Advice(
        "{place} calls collectives that do not match",
        "Fix the code path that differs between ranks. The hardware is healthy.",
        "Rerun with TORCH_DISTRIBUTED_DEBUG=DETAIL: it stops at the mismatch.",
    ),
    "sequence_imbalance": Advice(
        "work is spread unevenly over the ranks, as with uneven sequence lengths",
        "Pack or balance sequences across ranks. Do not drain anything.",
        "Each step's slowest rank has the longest sequences.",
    ),
    "stage_imbalance": Advice(
        "one pipeline stage has more work than the others",
        "Move layers off the heaviest stage. Do not drain anything.",
        "The stage stays the slowest when the job moves to other hosts.",
    ),
    "gc_pause": Advice(
        "ranks pause at different steps, as with Python's garbage collection",
        "Turn automatic collection off and collect on all ranks at the same step.",
        "With `gc.disable()`, the pauses stop.",
    ),
    "divergence": Advice(
        "its training has diverged on all ranks alike",
        "Roll back to before the first bad step; skip those batches or lower the learning rate.",
        "The same steps go wrong again on other hardware.",
    ),
    "congestion": Advice(
        "{place} is healthy but full",
        "Spread the traffic: turn on adaptive routing, or move a job. Replace nothing.",
        "{port} runs near its line rate with no errors, while its siblings have room.",
    ),
    "power_cap": Advice(
        "a power cap has lowered clocks across the fleet",
        "Ask whoever manages power whether the cap is meant. The hardware is healthy.",
        "`nvidia-smi -q -d POWER` shows the same lowered limit on every host.",
    ),
    "slow_rank": Advice(
        "{place} is late in every step, and the data does not show why",
        "Restart without its host. Do not replace anything until the slowness follows the GPU.",
        "Profile the rank (`py-spy`, `nsys`), and collect its GPU's clocks, heat and processes.",
    ),
    "absent_rank": Advice(
        "{place} never arrived, and the others wait for it",
        "Take its stack trace, then restart the job without its host.",
        "`py-spy dump` on the rank shows where it is stuck; `dmesg -T` shows any Xid.",
    ),
    "unexplained": Advice(
        "nothing that can be seen explains it",
        "Do not drain anything on this evidence. Collect more, as below.",
        "",
    ),
}
