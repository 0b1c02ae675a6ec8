"""A line in each tool's wording, and what the catalogue makes of it."""

import pytest

from graphsvc.faults.catalogue import CATALOGUE
from graphsvc.faults.matching import job_matcher, required_literal

MATCHER = job_matcher(CATALOGUE)
OOM = "torch.OutOfMemoryError: CUDA out of memory. GPU 0 has a total capacity of 79.11 GiB of which"
COMPLETION = "NET/IB : Got completion from peer 192.0.2.2<4100> with"

FAULTS = {
    "device_assert": [
        "RuntimeError: CUDA error: device-side assert triggered",
        "Loss.cu:250: nll_loss: block: [0,0,0], thread: [3,0,0] Assertion `t >= 0` failed.",
    ],
    "bad_kernel": [
        "RuntimeError: HIP error: an illegal memory access was encountered",
        "XlaRuntimeError: INTERNAL: CUDA_ERROR_ILLEGAL_ADDRESS",
        "Memory access fault by GPU node-1 (Agent handle: 0x5) on address 0x7f. Reason: Page",
    ],
    "out_of_memory": [
        "RuntimeError: CUDA out of memory. Tried to allocate 20.00 MiB",
        "torch.cuda.OutOfMemoryError: HIP out of memory.",
        "XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 8 bytes.",
        "NCCL WARN Cuda failure 2 'out of memory'",
        "RuntimeError: Triton Error [CUDA]: out of memory",
        "OOM when allocating tensor with shape[8,8] and type float on /device:GPU:0 by allocator",
        "HSA_STATUS_ERROR_OUT_OF_RESOURCES: The runtime failed. Available Free mem : 62 MB",
        # In a container, the other process is often the rank itself.
        f"{OOM} 1.10 GiB is free. Process 71 has 78.00 GiB memory in use. Of the allocated memory "
        "70.00 GiB is allocated by PyTorch, and 4.00 GiB is reserved",
    ],
    "gpu_held": [
        "RuntimeError: CUDA error: CUDA-capable device(s) is/are busy or unavailable",
        "RuntimeError: CUDA error: all CUDA-capable devices are busy or unavailable",
        f"{OOM} 90.00 MiB is free. Process 71 has 70.00 GiB memory in use. Including non-PyTorch "
        "memory, this process has 8.90 GiB memory in use.",
    ],
    "host_memory": [
        "slurmstepd: error: Detected 1 oom-kill event(s) in step 7.0 cgroup.",
        "slurmstepd: error: Detected 2 oom_kill events in StepId=7.0.",
        "RuntimeError: DefaultCPUAllocator: can't allocate memory: you tried to allocate 9 bytes.",
        "numpy.core._exceptions._ArrayMemoryError: Unable to allocate 9 GiB",
        "ray.exceptions.OutOfMemoryError: 1 worker(s) were killed due to the node running low on "
        "memory.",
        "Killed",
        "run.sh: line 9: 4100 Killed                  python train.py",
    ],
    "loader_died": ["RuntimeError: DataLoader worker (pid(s) 41, 42) exited unexpectedly"],
    "segfault": ["[n1:41   :0:41] Caught signal 11 (Segmentation fault: address not mapped)"],
    "late_to_rendezvous": [
        "DistStoreError: Timed out after 601 seconds waiting for clients. 3/4 clients joined.",
        "RuntimeError: [Rank 0]: Ranks 3 failed to pass monitoredBarrier in 2000 ms",
    ],
    "collective_mismatch": ["NCCL WARN Message truncated : received 1024 bytes instead of 256"],
    "compile_cache_race": [
        "FileNotFoundError: [Errno 2] No such file or directory: '/home/me/.triton/cache/a/b.json'",
        "OSError: [Errno 116] Stale file handle: '/nfs/torchinductor_me/ab/c.py'",
        "MIOpen Error: db.cpp:2: Internal error while accessing SQLite database: locking protocol",
    ],
    "shared_memory": [
        "RuntimeError: DataLoader worker (pid 41) is killed by signal: Bus error.",
        "RuntimeError: unable to write to file </torch_41_1_0>: No space left on device (28)",
        "NCCL WARN Call to posix_fallocate failed : No space left on device",
    ],
    "locked_memory": [
        "NCCL WARN Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory",
        "libibverbs: Warning: RLIMIT_MEMLOCK is 65536 bytes.",
    ],
    "gpudirect_broken": ["NCCL WARN Call to ibv_reg_mr failed with error Bad address"],
    "gpus_invisible": [
        "RuntimeError: No HIP GPUs are available",
        "RuntimeError: CUDA error: no CUDA-capable device is detected",
        "Duplicate GPU detected : rank 0 and rank 1 both on CUDA device 1000",
    ],
    "mixed_versions": [
        "NCCL WARN Mismatched NCCL version detected : rank 1 version 22703 rank 0 version 22605",
        "ImportError: libtorch_cuda.so: undefined symbol: ncclCommRegister",
        "Loaded runtime CuDNN library: 9.1.1 but source was compiled with: 9.8.0.",
        "Outdated cuBLAS installation found.",
    ],
    "driver_mismatch": ["NCCL WARN nvmlInit_v2() failed: Driver/library version mismatch"],
    "loss_scale_overflow": [
        "Exception: Current loss scale already at minimum - cannot decrease scale anymore.",
        "FloatingPointError: Minimum loss scale reached (0.0001).",
    ],
    "fabric_manager": [
        "RuntimeError: Unexpected error from cudaGetDeviceCount(). Error 802: system not yet "
        "initialized",
        "NCCL WARN MNNVL (cliqueSize 72) is available but not working on this system.",
    ],
    "disk_full": ["OSError: [Errno 122] Disk quota exceeded"],
    "local_disk_full": ["OSError: [Errno 28] No space left on device: '/tmp/pymp-a'"],
    "open_files": ["RuntimeError: received 0 items of ancdata"],
    "wrong_interface": [
        "NCCL WARN Bootstrap : no socket interface found",
        "socketStartConnect: Connect to 172.17.0.1<4> failed : Software caused connection abort",
        "socketPollConnect: connect to 192.0.2.2<4> returned No route to host, exceeded error "
        "retry count after 35 attempts",
    ],
    "unresolved_name": ["socket.gaierror: [Errno -2] Name or service not known"],
    "master_unreachable": ["The client socket has timed out after 900s while trying to connect"],
    "port_taken": ["RuntimeError: Address already in use"],
    "wrong_gid": ["NCCL WARN Call to ibv_modify_qp failed with error Network is unreachable"],
    "wrong_mtu": [f"{COMPLETION} status=IBV_WC_LOC_LEN_ERR(1) opcode=0"],
    "acs": [f"{COMPLETION} status=4 opcode=0 len=0 vendor err 81 (Send)"],
    "security_group": ["NET/OFI Error: 15 (Unreachable remote (never received a response))"],
    "config": ["NCCL INFO Failed to open libibverbs.so[.1]"],
    "node_failure": ["srun: error: Node failure on n1"],
    "ecc_error": ["RuntimeError: HIP error: uncorrectable ECC error encountered"],
    "nvlink_error": ["XlaRuntimeError: INTERNAL: CUDA_ERROR_NVLINK_UNCORRECTABLE"],
    "gpu_lost": ["NCCL WARN nvmlDeviceGetHandleByIndex(2) failed: GPU is lost"],
    "nic_failure": ["NET/IB : mlx5_0:1 async fatal event: local catastrophic error"],
    "port_down": ["NCCL WARN NET/IB : Got async event : port error"],
    "storage_failure": [
        "BrokenPipeError: [Errno 108] Cannot send after transport endpoint shutdown"
    ],
    "files_unreadable": ["OSError: [Errno 116] Stale file handle: '/gpfs/data/a.bin'"],
    "device_error": ["RuntimeError: CUDA error: unspecified launch failure"],
    "lost_peer": [
        "The node with node id: 5a and address: 192.0.2.2 and node name: 192.0.2.2 has been marked "
        "dead because the detector has missed too many heartbeats from it."
    ],
}
ECHOES = {
    f"{COMPLETION} error 12, opcode 0, len 0, vendor err 129": "no_answer",
    "Error: 13 (Unresponsive remote (was previously responsive))": "no_answer",
    f"{COMPLETION} status=5 opcode=0 len=0 vendor err 249": "peer_gone",
    "RuntimeError: [pair.cc:598] Connection closed by peer [192.0.2.2]:4100": "peer_gone",
    "RuntimeError: NCCL communicator was aborted on rank 3.": "timed_out",
    "UnknownError: Horovod has been shut down. This was caused by an exception": "peer_gone",
    "Received 15 death signal, shutting down workers": "told_to_stop",
    "error: *** STEP 7.0 ON n1 CANCELLED AT 2026-09-21T14:00:00 ***": "told_to_stop",
    "error: *** JOB 7 CANCELLED AT 2026-09-21T14:00:00 ***": "cancelled",
    "error: *** JOB 7 CANCELLED AT 2026-09-21T14:00:00 DUE to SIGNAL Terminated ***": "cancelled",
    "error: *** JOB 7 ON n1 CANCELLED AT 2026-09-21T14:00:00 DUE TO JOB REQUEUE ***": "requeued",
    "error: *** STEP 7.0 CANCELLED AT 2026-09-21T14:00:00 DUE TO TIME LIMIT ***": "timeout",
}


@pytest.mark.parametrize(
    ("line", "fault"), [(line, fault) for fault, lines in FAULTS.items() for line in lines]
)
def test_a_line_shows_its_fault(line, fault):
    assert MATCHER.match(line).sign.fault == fault


def test_every_fault_with_a_wording_has_a_line_here():
    declared = {name for name, f in CATALOGUE.items() for s in f.signatures if s.log == "job"}
    assert declared == FAULTS.keys()


@pytest.mark.parametrize(("line", "name"), ECHOES.items())
def test_an_echo_or_an_ending_shows_no_fault(line, name):
    matched = MATCHER.match(line)
    assert (matched.sign, matched.echo.name) == (None, name)


@pytest.mark.parametrize(
    "line",
    [
        "health check: uncorrectable ECC errors: 0",
        "failed call to cuInit: CUDA_ERROR_NO_DEVICE: no CUDA-capable device is detected",
        "MIOpen(HIP): Warning [SQLiteBase] Unable to read system database file:gfx90a6e.kdb",
    ],
)
def test_what_healthy_jobs_print_shows_no_fault(line):
    assert MATCHER.match(line).sign is None


def test_no_declared_wording_makes_every_line_of_a_log_be_searched():
    assert MATCHER.without_literal == []


@pytest.mark.parametrize(
    ("pattern", "literal"),
    [
        (r"disk (is )?full of\.it", "full of.it"),
        (r"errors? seen", "error"),
        (r"abcd{0,2}[x(]+\d longest", " longest"),
        (r"one thing|another", ""),
        (r"(?i)any case", ""),
        (r"code \x41BCDEFG", ""),
    ],
)
def test_the_text_that_every_match_holds(pattern, literal):
    assert required_literal(pattern) == literal
