"""A job's log beside its hosts' files. The cases are written from the tools' own wordings."""

import json
import random
import time

import pytest

from graphsvc.service.snapshot import diagnose_paths
from support.hardware_files import AT_1400, fixture_text

SACCT = (
    "JobID|JobIDRaw|JobName|State|Start|End|NodeList|AllocTRES\n"
    "7|7|train|{}|2026-09-21T13:00:00|{}|{}|gres/gpu={},node={}\n"
)
FAILED = SACCT.format("FAILED", "2026-09-21T14:11:00", "n[1-2]", 8, 2)
TIME_OUT = (
    "[rank0]:[E921 14:10:20.000000000 ProcessGroupNCCL.cpp:616] [Rank 0] Watchdog caught "
    "collective operation timeout: WorkNCCL(SeqNum=9, OpType=ALLREDUCE, NumelIn=1, NumelOut=1, "
    "Timeout(ms)=600000) ran for 600010 milliseconds before timing out.\n"
)
NO_ANSWER = (
    "n1:41:52 [0] transport/net_ib.cc:2034 NCCL WARN NET/IB: Got completion from peer "
    "10.0.0.9<4771> with status=12 opcode=0 len=0 vendor err 129 (Send) hca mlx5_1\n"
)
OOM_KILL = "Memory cgroup out of memory: Killed process 4100 (python) total-vm:9kB, anon-rss:8kB"


def steps(seconds):
    """Megatron's line for every tenth step, the last at 14:00."""
    return "".join(
        f" [{time.strftime('%F %T', time.gmtime(AT_1400 - 10 * sum(seconds[n:])))}] iteration "
        f"{n * 10}/ 9000 | elapsed time per iteration (ms): {took * 1000:.1f} | lm loss: 2.5 |\n"
        for n, took in enumerate(seconds, 1)
    )


STEPS = steps([3] * 40)


def raised(error, rank=5):
    lines = ("Traceback (most recent call last):", '  File "train.py", line 9, in <module>', error)
    return "".join(f"[rank{rank}]: {line}\n" for line in lines)


def dmesg(line, at="14:00:20"):
    return f"[Mon Sep 21 {at} 2026] {line}\n"


def table(gpus=4, driver="550.90.07", heat=None, processes=()):
    rows = [f"| NVIDIA-SMI {driver}    Driver Version: {driver}    CUDA Version: 12.4 |"]
    for gpu in range(gpus):
        rows += [
            f"|   {gpu}  NVIDIA H100 80GB HBM3    On  |   00000000:1{gpu}:00.0 Off |     0 |",
            f"| N/A   {(heat or {}).get(gpu, 50)}C P0 90W / 700W | 1MiB / 81559MiB | 0% Default |",
        ]
    rows.append("| Processes: |")
    rows += [f"|  {gpu}  N/A  N/A  {pid}  C  python  {mib}MiB |" for gpu, pid, mib in processes]
    return "\n".join(rows) + "\n"


@pytest.fixture
def report(database, cluster, tmp_path):
    def run(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return diagnose_paths([tmp_path], database, cluster=cluster).report

    return run


def verdicts(report):
    return [(incident.root, incident.kind) for incident in report.incidents]


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        (OOM_KILL, "host_memory"),
        ("Out of memory: Kill process 4100 (python) score 912 or sacrifice child", "host_memory"),
        ("python[4100]: segfault at 0 ip 00007f1c sp 00007ffc error 4 in libc.so.6", "exception"),
        ("mlx5_core 0000:8c:00.0: poll_health:702:(pid 0): Fatal error 1 detected", "nic_failure"),
        ("amdgpu 0000:c3:00.0: amdgpu: device lost from bus!", "gpu_failure"),
        (
            "amdgpu 0000:c3:00.0: {1}1 uncorrectable hardware errors detected in umc block",
            "gpu_memory",
        ),
        (
            "LustreError: 167-0: fs-OST0002: This client was evicted by fs-OST0002",
            "storage_failure",
        ),
        ("nfs: server nas1 not responding, still trying", "storage_failure"),
        ("Memory failure: 0x1a2b: Sending SIGBUS to python:4100 due to hardware", "node_failure"),
        ("NVRM: Xid (PCI:0000:99:00): 79, pid=1, GPU has fallen off the bus.", "gpu_failure"),
    ],
)
def test_a_kernel_line_at_the_stop_names_its_host_and_is_quoted(report, line, kind):
    files = {"sacct.txt": FAILED, "slurm-7.out": STEPS, "hosts/n2/dmesg.txt": dmesg(line)}
    found = report(files)

    assert verdicts(found) == [("host/n2", kind)]
    assert any("hosts/n2/dmesg.txt:1: " in each.text for each in found.incidents[0].evidence)


@pytest.mark.parametrize(
    "log",
    [
        dmesg(OOM_KILL, at="13:20:00"),
        dmesg("nfs: server nas1 not responding, still trying", at="13:45:00"),
        dmesg("NVRM: Xid (PCI:0000:10:00): 48, pid=1, double bit ECC error", at="09:00:00"),
        "[ 100.000000] NVRM: Xid (PCI:0000:10:00): 48, pid=1\n[900000.000000] usb 1-1: reset\n",
        dmesg("NVRM: Xid (PCI:0000:10:00): 31, pid=1, name=python, MMU Fault"),
        dmesg("NVRM: Xid (PCI:0000:10:00): 13, pid=1, Graphics Exception: fatal"),
        dmesg("amdgpu 0000:c3:00.0: 0 uncorrectable hardware errors detected in umc block"),
        dmesg("mce: [Hardware Error]: Machine check events logged"),
    ],
)
def test_old_harmless_and_application_lines_blame_nothing(report, log):
    found = report(
        {"sacct.txt": FAILED, "slurm-7.out": STEPS + TIME_OUT, "hosts/n2/dmesg.txt": log}
    )
    assert [each.root for each in found.incidents if each.blame != "unknown"] == []


def test_a_job_that_names_no_host_is_taken_to_run_where_the_files_come_from(report):
    xid = dmesg("NVRM: Xid (PCI:0000:12:00): 119, pid=1, Timeout waiting for RPC from GSP2!")
    found = report({"job.log": STEPS + TIME_OUT, "n9-dmesg.txt": xid, "n9-nvidia-smi.txt": table()})

    assert verdicts(found) == [("gpu/n9/2", "gpu_failure")]
    assert any("assumed" in each.text for each in found.incidents[0].evidence)


@pytest.mark.parametrize(
    ("error", "first", "second", "verdict"),
    [
        (
            "RuntimeError: CUDA error: invalid device ordinal",
            table(),
            table(gpus=3),
            ("host/n2", "gpu_failure"),
        ),
        (
            "RuntimeError: CUDA driver version is insufficient for CUDA runtime version",
            table(),
            table(driver="470.82.01"),
            ("host/n2", "config"),
        ),
        (
            "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB",
            table(),
            table(processes=[(1, 999, 60000)]),
            ("gpu/n2/1", "gpu_contention"),
        ),
        (
            "RuntimeError: CUDA error: system not yet initialized",
            table(),
            fixture_text("systemctl-status.txt"),
            ("host/n2", "config"),
        ),
    ],
    ids=["a GPU is missing", "an older driver", "a GPU is held", "no Fabric Manager"],
)
def test_a_hosts_state_counts_only_if_the_jobs_error_fits(report, error, first, second, verdict):
    files = {"sacct.txt": FAILED, "hosts/n1/state.txt": first, "hosts/n2/state.txt": second}

    assert verdicts(report(files | {"slurm-7.out": raised(error)})) == [verdict]
    other = report(files | {"slurm-7.out": raised("KeyError: 'labels'")})
    assert verdicts(other) == [("rank/7/5", "exception")]


def test_a_port_that_is_down_on_one_host_and_on_all(report):
    down = fixture_text("ibv_devinfo.txt")
    up = down.replace("PORT_DOWN (1)", "PORT_ACTIVE (4)")
    files = {"sacct.txt": FAILED, "slurm-7.out": STEPS + NO_ANSWER, "hosts/n2/ibv.txt": down}

    assert verdicts(report(files | {"hosts/n1/ibv.txt": up})) == [("nic/n2/mlx5_1", "nic_failure")]
    uncabled = report(files | {"hosts/n1/ibv.txt": down})
    assert "nic_failure" not in [each.kind for each in (*uncabled.incidents, *uncabled.warnings)]


def test_an_mtu_that_differs(report):
    wide = fixture_text("ip-addr.txt")
    files = {
        "hosts/n1/ip.txt": wide.replace("0.12/", "0.11/"),
        "hosts/n2/ip.txt": wide.replace("9000", "1500"),
    }
    found = report(files | {"sacct.txt": FAILED, "slurm-7.out": NO_ANSWER})

    assert verdicts(found) == [("host/n2", "config")]
    assert "1500, against 9000 on n1" in found.incidents[0].evidence[0].text


def test_a_hot_gpu_in_one_table_explains_a_slow_job_and_only_warns_of_a_fast_one(report):
    slowed = steps([2] * 20 + [3] * 20)
    hot = {"hosts/n2/smi.txt": table(heat={3: 89})}

    assert verdicts(report(hot | {"job.log": slowed})) == [("gpu/n2/3", "gpu_thermal")]
    fast = report(hot | {"job.log": STEPS})
    assert (verdicts(fast), [each.root for each in fast.warnings]) == ([], ["gpu/n2/3"])


def test_an_error_without_a_time_does_not_overrule_the_jobs_own_mistake(report):
    log = raised("RuntimeError: CUDA error: an illegal memory access was encountered")
    old = "[ 100.000000] NVRM: Xid (PCI:0000:99:00): 48, pid=1\n"
    found = report({"sacct.txt": FAILED, "slurm-7.out": log, "hosts/n2/dmesg.txt": old})
    assert [each.blame for each in found.incidents] == ["workload"]


def test_storage_that_two_hosts_lose_is_neither_ones_fault(report):
    line = dmesg("LustreError: 167-0: fs-OST0002: This client was evicted by fs-OST0002")
    log = STEPS + raised("OSError: [Errno 5] Input/output error")
    found = report({"sacct.txt": FAILED, "slurm-7.out": log, "dmesg.txt": f"n1: {line}n2: {line}"})
    assert verdicts(found) == [("job/7", "storage_failure")]


def test_a_tools_own_error_names_its_host(report):
    said = "Failed to initialize NVML: Driver/library version mismatch\n"
    found = report({"sacct.txt": FAILED, "nvidia-smi-n2.txt": said})
    assert verdicts(found) == [("host/n2", "config")]


def test_a_preempted_pod_raises_no_incident(report):
    events = fixture_text("kubectl-get.txt").splitlines(keepends=True)
    log = STEPS + raised("RuntimeError: Connection closed by peer [10.88.0.8]:4100", rank=0)
    found = report({"master-0.log": log, "events.txt": events[3] + events[5]})
    assert (verdicts(found), "preempted" in found.jobs[0].basis) == ([], True)


def test_a_described_pod_alone_gives_a_verdict(report):
    pod = fixture_text("kubectl-describe.txt").partition("\n\n")[0]
    assert verdicts(report({"pod.txt": pod})) == [("host/n012", "config")]


@pytest.mark.parametrize(("slow", "expected"), [("n3", [("host/n3", "slow_rank")]), ("", [])])
def test_pairwise_tests_name_the_host_that_the_slow_runs_share(report, slow, expected):
    files = {
        f"{a}-{b}.log": fixture_text("nccl-tests.log")
        .replace("n011", a)
        .replace("n012", b)
        .replace("48.00", "23.00" if slow in (a, b) else "47.00")
        for a, b in (("n1", "n2"), ("n1", "n3"), ("n2", "n3"), ("n2", "n4"), ("n3", "n4"))
    }
    found = report(files)
    assert (verdicts(found), found.jobs[0].state) == (expected, "slow" if slow else "healthy")


def scrapes(step, *, frozen, xid, others_idle=True):
    """Four GPUs at work. In the last five scrapes the exporter repeats the `frozen` ones."""
    rng, result = random.Random(1), []
    for gpu in range(4):
        power = [round(rng.uniform(280, 320), 3) for _ in range(40)]
        use, code = [100] * 40, [0] * 40
        if gpu in frozen:
            power[35:], code[35:] = [power[35]] * 5, [79 * xid] * 5
        elif others_idle:
            power[35:], use[35:] = [60.5] * 5, [0] * 5
        for name, values in (("POWER_USAGE", power), ("GPU_UTIL", use), ("XID_ERRORS", code)):
            labels = {"__name__": f"DCGM_FI_DEV_{name}", "Hostname": "n1", "gpu": str(gpu)}
            samples = [[AT_1400 + n * step, str(value)] for n, value in enumerate(values)]
            result.append({"metric": labels, "values": samples})
    answer = {"status": "success", "data": {"resultType": "matrix", "result": result}}
    return {
        "metrics.json": json.dumps(answer),
        "sacct.txt": SACCT.format("RUNNING", "Unknown", "n1", 4, 1),
    }


@pytest.mark.parametrize("xid", [True, False])
@pytest.mark.parametrize("step", [30, 600])
def test_repeated_readings_are_no_work(report, step, xid):
    found = report(scrapes(step, frozen=[3], xid=xid))
    assert (verdicts(found), found.jobs[0].state) == ([("gpu/n1/3", "gpu_failure")], "hung")


def test_a_stuck_reading_harms_no_job_whose_other_gpus_work_on(report):
    found = report(scrapes(600, frozen=[3], xid=False, others_idle=False))
    assert (verdicts(found), found.jobs[0].state) == ([], "healthy")


def test_a_job_that_only_a_stuck_exporter_shows_is_unknown(report):
    found = report(scrapes(30, frozen=range(4), xid=False))
    assert (verdicts(found), found.jobs[0].state) == ([], "unknown")
