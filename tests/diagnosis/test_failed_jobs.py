"""Why a job died, from its own output alone. All but the captures are written cases."""

from dataclasses import replace

import pytest

from graphsvc.faults.catalogue import CATALOGUE, Catalogue
from graphsvc.faults.spec import Signature
from graphsvc.incidents.judgement import judged
from graphsvc.model.messages import say
from graphsvc.model.report import Judgement
from graphsvc.service.snapshot import diagnose_paths
from support import FIXTURES
from support.job_output import (
    PEER_GONE,
    STEPS,
    addresses,
    cancelled,
    everywhere,
    nccl,
    no_answer,
    others_time_out,
    prefixed,
    raised,
    summaries,
    summary,
    timeouts,
)

ECC = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
OOM = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB."
OVER_NVLINK = "RuntimeError: CUDA error: Invalid access of peer GPU memory over nvlink"
NCCL_ERROR = (
    "torch.distributed.DistBackendError: NCCL error in: NCCLUtils.hpp:317, unhandled system error"
    "\nncclSystemError: System call failed.\nLast error:\n"
)
SIGTERM = raised("torch.distributed.elastic.multiprocessing.api.SignalException: got signal: 15")
OOM_KILL = "slurmstepd: error: Detected 1 oom-kill event(s) in StepId=7.0 cgroup.\n"
DEEPSPEED = (
    "n0: [2026-09-21 13:40:00,1] [INFO] [launch.py:163:main] global_rank_mapping=defaultdict("
    "<class 'list'>, {'n0': [0, 1, 2, 3], 'n1': [4, 5, 6, 7]})\n"
)
DEEPSPEED_EXIT = (
    "n1: [2026-09-21 14:00:05,1] [ERROR] [launch.py:321:sigkill_handler] ['python', '-u', "
    "'train.py', '--local_rank=3'] exits with return code = {}\n"
    "pdsh@n0: n1: ssh exited with exit code 1\n"
)
JAX_HEARTBEAT = (
    "F0921 14:02:00.0 client.h:77] Terminating process because the JAX distributed service "
    "detected fatal errors. absl::Status: UNAVAILABLE: The following tasks are unhealthy (stopped "
    "sending heartbeats):\n/job:jax_worker/replica:0/task:2\nThe tasks have crashed.\n"
)
JAX_ABORTS = "".join(f"srun: error: n{n}: task {n}: Aborted (core dumped)\n" for n in (0, 1, 3))
SACCT = (
    "JobID|JobIDRaw|JobName|State|Start|End|NodeList|AllocTRES\n"
    "7|7|t|FAILED|2026-09-21T13:00:00|2026-09-21T14:11:00|n[0-2]|gres/gpu=12,node=3\n"
)
ADAPTER = "hca_id:\tmlx5_0\n\t\tport:\t1\n\t\t\tstate:\tPORT_ACTIVE (4)\n"
LATER = "14:30:20"
RAY = "(Worker pid=31, ip=192.0.2.2) "


def one_rank(error, code=1):
    return STEPS + raised(error, 5) + summary(5, code) + others_time_out(0, 2)


# Each with its root and its fault.
CASES = {
    "an exception": (one_rank("KeyError: 'labels'"), "rank/7/5", "exception"),
    "an exception with an odd name": (one_rank("mylib.Unsupported: no"), "rank/7/5", "exception"),
    "a bare assert": (one_rank("AssertionError"), "rank/7/5", "exception"),
    "an exception without a rank's prefix": (
        STEPS + raised("KeyError: 1") + summary(5) + others_time_out(0),
        "rank/7/5",
        "exception",
    ),
    "an exception after its peers' errors": (
        STEPS + raised(PEER_GONE, 0) + raised("KeyError: 1", 5) + summary(0) + summary(5),
        "rank/7/5",
        "exception",
    ),
    "an exception that torchrun quotes": (
        STEPS
        + summary(5).partition("srun")[0]
        + '  traceback : Traceback (most recent call last):\n    File "t.py", line 1, in f\n'
        + "      f()\n  ValueError: no\n",
        "rank/7/5",
        "exception",
    ),
    "an exception on every rank": (everywhere("ImportError: no apex"), "job/7", "exception"),
    "an exception on every rank, without prefixes": (
        raised("ImportError: no apex") * 8 + summaries((0, 4)),
        "job/7",
        "exception",
    ),
    "an exception on all of one host's ranks": (
        "".join(raised("FileNotFoundError: /data/a.idx", rank) for rank in range(4, 8))
        + summary(5)
        + others_time_out(0, 2),
        "host/n1",
        "exception",
    ),
    "a traceback and nothing else": (STEPS + raised("KeyError: 1"), "job/7", "exception"),
    "old steps flushed after the traceback": (
        raised("KeyError: 1", 5) + "".join(f"step {n} loss 2\n" for n in range(9)) + summary(5),
        "rank/7/5",
        "exception",
    ),
    "a crash in teardown": (
        STEPS + raised("KeyError: 1", 5) + "Fatal Python error: Segmentation fault\n" + summary(5),
        "rank/7/5",
        "exception",
    ),
    "peers' NVLink errors as a rank exits": (
        STEPS + raised("KeyError: 1", 5) + raised(OVER_NVLINK, 6) + summary(5),
        "rank/7/5",
        "exception",
    ),
    "a crash, and then the time limit": (
        STEPS + raised("KeyError: 1", 5) + summary(5) + cancelled("DUE TO TIME LIMIT "),
        "rank/7/5",
        "exception",
    ),
    "a failure after a restart": (
        raised(ECC, 2) + summary(2, at="13:30:00") + one_rank("KeyError: 1"),
        "rank/7/5",
        "exception",
    ),
    "a device assert": (
        STEPS
        + "Indexing.cu:1: indexSelect: block: [1,0,0], thread: [9,0,0] Assertion `a < b` failed.\n"
        * 64
        + one_rank("RuntimeError: CUDA error: device-side assert triggered")[len(STEPS) :],
        "rank/7/5",
        "device_assert",
    ),
    "GPU memory on every rank": (everywhere(OOM), "job/7", "out_of_memory"),
    "GPU memory on every rank of one host": (everywhere(OOM, 4), "job/7", "out_of_memory"),
    "a kill": (STEPS + summary(5, -9) + others_time_out(0), "rank/7/5", "host_memory"),
    "the OOM killer under srun": (
        STEPS + OOM_KILL + "srun: error: n1: task 1: Out Of Memory\n" + others_time_out(0),
        "host/n1",
        "host_memory",
    ),
    "a segfault": (STEPS + summary(5, -11) + others_time_out(0), "rank/7/5", "segfault"),
    "a segfault that faulthandler prints": (
        STEPS + "Fatal Python error: Segmentation fault\n" + summary(5, -11) + others_time_out(0),
        "rank/7/5",
        "segfault",
    ),
    "an exit without a word": (
        STEPS + "[rank5]: giving up\n" + summary(5, 3) + others_time_out(0),
        "rank/7/5",
        "first_to_fail",
    ),
    "an NCCL error that is not known": (
        one_rank(NCCL_ERROR + "Something new went wrong"),
        "rank/7/5",
        "first_to_fail",
    ),
    "the same on every host at start-up": (
        everywhere(NCCL_ERROR + "Something new went wrong"),
        "job/7",
        "fails_everywhere",
    ),
    "a GPU error on every host at start-up": (everywhere(OVER_NVLINK), "job/7", "fails_everywhere"),
    "an ECC error": (one_rank(ECC), "gpu/n1/1", "ecc_error"),
    "an ECC error that old versions print twice": (
        STEPS + raised(ECC) + f"  what():  {ECC[14:]}\n" + summary(5, -6) + summary(0, -6),
        "gpu/n1/1",
        "ecc_error",
    ),
    "an NVLink error after a time-out": (
        STEPS + timeouts(range(8)) + raised(OVER_NVLINK, 5) + summaries((0, 4), -6, "14:10:02"),
        "job/7",
        "unexplained",
    ),
    "a dead node, reported after the time-outs": (
        STEPS + others_time_out(0, 2) + "srun: error: Node failure on n1\n",
        "host/n1",
        "node_failure",
    ),
    "a dead node that is not named": (
        STEPS + cancelled("DUE TO NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS "),
        "job/7",
        "node_failure",
    ),
    "a dead node that is not named, and a survivor's exit": (
        STEPS + others_time_out(0) + cancelled("DUE TO NODE FAILURE "),
        "job/7",
        "node_failure",
    ),
    "a dead node that only its peers name": (
        addresses(3)
        + STEPS
        + no_answer(0, 1)
        + no_answer(2, 1)
        + cancelled("DUE TO NODE FAILURE "),
        "host/n1",
        "node_failure",
    ),
    "a kill that a wrapper reports": (
        STEPS
        + raised("subprocess.CalledProcessError: Command 'a' died with <Signals.SIGKILL: 9>."),
        "job/7",
        "host_memory",
    ),
    "a peer that many name": (
        addresses(3) + STEPS + no_answer(0, 1) + no_answer(2, 1) + no_answer(1, 2),
        "host/n1",
        "lost_peer",
    ),
    "a host that can reach no peer": (
        addresses(3) + STEPS + no_answer(1, 0) + no_answer(1, 2),
        "host/n1",
        "lost_peer",
    ),
    "two hosts that name each other": (
        addresses(2) + STEPS + no_answer(0, 1) + no_answer(1, 0),
        "job/7",
        "unexplained",
    ),
    "a peer whose address is not known": (STEPS + no_answer(0, 1), "job/7", "unexplained"),
    "one rank that loses a peer, and its host's others that are stopped": (
        STEPS + "".join(raised(PEER_GONE, rank) for rank in range(3)) + summary(0),
        "job/7",
        "unexplained",
    ),
    "locked memory on every host, without prefixes": (
        raised(NCCL_ERROR + "Call to ibv_create_cq failed with error Cannot allocate memory") * 8
        + summaries((0, 4)),
        "job/7",
        "locked_memory",
    ),
    "a peer that closed its connections": (
        STEPS
        + "".join(nccl(n, "socketProgress: Connection closed by remote peer n1<4>") for n in (0, 2))
        + raised(PEER_GONE, 0)
        + summary(0),
        "host/n1",
        "lost_peer",
    ),
    "no host reaches another at start-up": (
        addresses(2) + no_answer(0, 1) + no_answer(1, 0),
        "job/7",
        "wrong_gid",
    ),
    "a port that went down": (
        addresses(2)
        + STEPS
        + nccl(1, "NET/IB : mlx5_1:1 Got non-fatal async event: port error(10)")
        + no_answer(0, 1),
        "nic/n1/mlx5_1",
        "port_down",
    ),
    "a port that had gone down before": (
        addresses(2)
        + nccl(1, "NET/IB : mlx5_1:1 Got async event : port error")
        + STEPS
        + no_answer(0, 1),
        "nic/n1/mlx5_1",
        "port_down",
    ),
    "a port that came back, and then an exception": (
        STEPS
        + nccl(0, "NET/IB : mlx5_1:1 Got async event : port error")
        + raised("KeyError: 1", 5),
        "rank/7/5",
        "exception",
    ),
    "a hang in the first collective": (
        timeouts(range(4), sequence=1) + summary(0, -6, "14:10:02"),
        "job/7",
        "first_collective_hangs",
    ),
    "a rank that only hears of the others' time-outs": (
        STEPS
        + timeouts((0, 1, 2, 3, 4, 6, 7))
        + "[rank5]:[E921 14:10:01.0 P.cpp:1] Observed flight recorder dump signal from 0\n"
        + "[rank5]:[W921 14:10:02.0 TCPStore.cpp:1] sendBytes failed: Broken pipe\n"
        + summaries((0, 4), -6, "14:10:03"),
        "rank/7/5",
        "absent_rank",
    ),
    "a container bridge": (
        nccl(0, "Bootstrap : Using docker0:172.17.0.1<0>", "INFO")
        + timeouts(range(8), sequence=1)
        + summaries((0, 4), -6, "14:10:02"),
        "job/7",
        "wrong_interface",
    ),
    "a name that never resolves": (
        "[W921 13:40:00.0 socket.cpp:7] [c10d] The IPv6 network addresses of (head, 29500) cannot "
        "be retrieved (gai error: -2 - Name or service not known).\n"
        + raised("torch.distributed.DistNetworkError: The client socket has timed out after 900s"),
        "job/7",
        "unresolved_name",
    ),
    "a warning that says more than the error": (
        "cuda/__init__.py:1: UserWarning: CUDA initialization: Error 802: system not yet "
        "initialized\n"
        + raised("ValueError: ProcessGroupNCCL is only supported with GPUs, no GPUs found!")
        + summary(5),
        "host/n1",
        "fabric_manager",
    ),
    "a harmless warning before an exception": (
        nccl(0, 'Missing "iommu=pt" from kernel command line') + everywhere("KeyError: 1"),
        "job/7",
        "exception",
    ),
    "ranks that name the odd one's collective": (
        STEPS
        + "".join(
            raised(
                f"RuntimeError: Detected mismatch between collectives on ranks. Rank {rank} is "
                f"running collective: A, but Rank {0 if rank == 2 else 2} is running collective: B",
                rank,
            )
            for rank in range(4)
        ),
        "rank/7/2",
        "collective_mismatch",
    ),
    "a torn file in Triton's cache": (
        raised("json.decoder.JSONDecodeError: Expecting value", 5, "/v/triton/runtime/cache.py")
        + summary(5),
        "rank/7/5",
        "compile_cache_race",
    ),
    "DeepSpeed, killed": (DEEPSPEED + STEPS + DEEPSPEED_EXIT.format(-9), "host/n1", "host_memory"),
    "DeepSpeed, with an error": (
        DEEPSPEED + STEPS + prefixed("n1: ", raised(ECC, 6)) + DEEPSPEED_EXIT.format(1),
        "gpu/n1/2",
        "ecc_error",
    ),
    "mpirun, with a signal": (
        STEPS + "mpirun noticed that process rank 5 with PID 0 on node n1 exited on signal 11 (S).",
        "rank/7/5",
        "segfault",
    ),
    "mpirun, with an exit code": (
        STEPS + raised("KeyError: 1") + "  Process name: [[48312,1],5]\n  Exit code:    1\n",
        "rank/7/5",
        "exception",
    ),
    "Hydra": (
        STEPS + "=   RANK 5 PID 41 RUNNING AT n1\n=   KILLED BY SIGNAL: 9 (Killed)\n",
        "rank/7/5",
        "host_memory",
    ),
    "srun, one task a rank": (
        STEPS
        + prefixed(" 5: ", raised("KeyError: 1"))
        + "srun: error: n1: task 5: Exited with exit code 1\n"
        + cancelled(what="STEP 7.0")
        + "srun: error: n0: tasks 0-3: Terminated\n",
        "rank/7/5",
        "exception",
    ),
    "srun's labels over torchrun": (
        STEPS + prefixed("1: ", prefixed("[default2]:", raised(ECC)) + summary(6)),
        "gpu/n1/2",
        "ecc_error",
    ),
    "AMD, a hang": (
        STEPS
        + "HW Exception by GPU node-9 (Agent handle: 0x63) reason :GPU Hang\n"
        + summary(5, -6)
        + others_time_out(0),
        "gpu/n1/1",
        "gpu_lost",
    ),
    "AMD, a page fault": (
        STEPS + "Memory access fault by GPU node-3 (Agent handle: 0x5) on address 0x7f.\n"
        f"{summary(5, -6)}",
        "rank/7/5",
        "bad_kernel",
    ),
    "JAX, an ECC error": (
        STEPS
        + prefixed("2: ", raised("jax.errors.JaxRuntimeError: CUDA_ERROR_ECC_UNCORRECTABLE: u"))
        + "srun: error: n2: task 2: Exited with exit code 1\n"
        + prefixed("0: ", JAX_HEARTBEAT)
        + JAX_ABORTS,
        "host/n2",
        "ecc_error",
    ),
    "JAX, a task without heartbeats": (
        STEPS + prefixed("0: ", JAX_HEARTBEAT) + prefixed("1: ", JAX_HEARTBEAT) + JAX_ABORTS,
        "rank/7/2",
        "lost_peer",
    ),
    "JAX, a task that is late to a barrier": (
        STEPS
        + raised("jaxlib.xla_extension.XlaRuntimeError: DEADLINE_EXCEEDED: Barrier timed out.")
        + "The first task at the barrier: /job:jax_worker/replica:0/task:0. Some timed out task "
        "names:\n/job:jax_worker/replica:0/task:2\n",
        "rank/7/2",
        "late_to_rendezvous",
    ),
    "mpirun, a lost daemon": (
        STEPS + "ORTE has lost communication with a remote daemon.\n"
        "  HNP daemon   : [[1,0],0] on node n0\n  Remote daemon: [[1,0],1] on node n1\n",
        "host/n1",
        "lost_peer",
    ),
    "Ray, an exception": (
        "- (node_id=a, ip=192.0.2.2, pid=31) world_rank=5, local_rank=1, node_rank=1\n"
        + STEPS
        + prefixed(RAY, raised("KeyError: 1"))
        + raised("ray.exceptions.RayTaskError(KeyError): ray::Worker.run()"),
        "rank/7/5",
        "exception",
    ),
    "Ray, low on memory": (
        STEPS
        + raised(
            "ray.exceptions.OutOfMemoryError: Task was killed due to the node running low on "
            "memory.\nMemory on the node (IP: 192.0.2.2, ID: e5) where the task was running was"
        ),
        "host/192.0.2.2",
        "host_memory",
    ),
    "Open MPI 5, with a signal": (
        STEPS + "prterun noticed that process rank 5 with PID 41 on node n1 exited on\n"
        "signal 11 (Segmentation fault).\n",
        "rank/7/5",
        "segfault",
    ),
    "peers' NVLink errors as a rank is killed": (
        STEPS + raised(OVER_NVLINK, 6) + summary(5, -9),
        "rank/7/5",
        "host_memory",
    ),
    "GPU memory in a task that may have started ranks": (
        STEPS + raised(OOM) + "srun: error: n2: task 2: Exited with exit code 1\n" + JAX_ABORTS,
        "host/n2",
        "out_of_memory",
    ),
    "one file that all of a host's ranks cannot read": (
        STEPS
        + "".join(raised("OSError: Stale file handle: '/a/last.pt'", rank) for rank in range(4, 8))
        + summary(5)
        + others_time_out(0),
        "host/n1",
        "files_unreadable",
    ),
    "kubectl logs, one pod after the other": (
        prefixed(
            "[pod/w-0/main] 2026-09-21T14:00:09.5Z ", raised("OSError: [Errno 5] shutting down", 1)
        )
        + prefixed("[pod/w-1/main] 2026-09-21T14:00:01.5Z ", raised(ECC, 5)),
        "host/w-1",
        "ecc_error",
    ),
}
HARMLESS = {
    "the time limit": STEPS + cancelled("DUE TO TIME LIMIT ") + SIGTERM + raised(OVER_NVLINK, 5),
    "a preemption": STEPS
    + raised(PEER_GONE, 1)
    + cancelled("DUE TO PREEMPTION ")
    + summary(1, at=LATER),
    "a cancellation": STEPS
    + cancelled()
    + summary(5, -9, LATER)
    + "srun: error: n1: task 1: Killed\n",
    "a cancellation after a handled error": raised("ImportError: apex") + cancelled(),
    "a warning of the time limit": STEPS + "srun: error: n1: task 1: User defined signal 1\n",
    "submitit's time limit": STEPS
    + "submitit WARNING - Caught signal SIGUSR2 on n0: this job is timed-out.\n"
    + raised("submitit.core.utils.UncompletedJobError: Job not requeued"),
    "a logger's thread": STEPS + "Exception in thread NetStatThr:\n" + raised("MailboxError: a"),
    "a SIGTERM": STEPS + SIGTERM + raised(PEER_GONE, 1),
    "errors that the job outlived": raised(OOM, 3) + no_answer(0, 1) + STEPS,
    "a restart that went well": one_rank(ECC) + STEPS.replace(" 13:", " 15:"),
    "an error that Python ignores": STEPS + "Exception ignored in: <f>\n" + raised("TypeError: 1"),
    "a library's chatter": STEPS + "vfs.c:4 UCX DIAG error: no watch: Input/output error\n",
    "sockets that close at the end": STEPS + nccl(0, "Connection closed by remote peer n1<4>"),
}


@pytest.fixture
def diagnosed(database, cluster, tmp_path):
    def diagnose(output, others=(), **options):
        for name, text in {"slurm-7.out": output, **dict(others)}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return diagnose_paths([tmp_path], database, cluster=cluster, **options).report

    return diagnose


def verdicts(report):
    return [(each.root, each.fault) for each in report.incidents]


@pytest.mark.parametrize(("output", "root", "fault"), CASES.values(), ids=CASES)
def test_the_first_failure_that_is_no_echo(diagnosed, output, root, fault):
    report = diagnosed(output)

    assert verdicts(report) == [(root, fault)]
    assert [job.state for job in report.jobs] == ["failed"]
    quotes = any("slurm-7.out:" in each.text for each in report.incidents[0].evidence)
    assert quotes or fault == "absent_rank"  # which printed nothing


@pytest.mark.parametrize("output", HARMLESS.values(), ids=HARMLESS)
def test_what_is_nobodys_fault_raises_no_incident(diagnosed, output):
    report = diagnosed(output)

    assert verdicts(report) == []
    assert [job.state for job in report.jobs] in (["unknown"], ["healthy"])


@pytest.mark.parametrize(
    ("capture", "root", "fault"),
    [
        ("python_exception", "rank/7/1", "exception"),
        ("segfault", "rank/7/1", "segfault"),
        ("sigkill", "rank/7/1", "host_memory"),
        ("dataloader_killed", "rank/7/1", "host_memory"),
        ("gloo_timeout", "rank/7/1", "absent_rank"),
        ("port_in_use", "job/7", "port_taken"),
    ],
)
def test_real_output_of_torchrun(diagnosed, capture, root, fault):
    """Captured from PyTorch 2.13, with two CPU processes and Gloo."""
    output = (FIXTURES / "torchrun" / f"{capture}.log").read_text()
    assert verdicts(diagnosed(output)) == [(root, fault)]


def test_a_doubtful_verdict_says_so_until_a_person_confirms_it(diagnosed):
    (incident,) = diagnosed((FIXTURES / "torchrun/sigkill.log").read_text()).incidents
    said = Judgement("confirmed", "on-call", 0.0, incident.root, incident.kind, 0.65, "")

    confirmed = judged(incident, incident, said, None)

    assert incident.summary == "Job 7 failed: probably rank 1 ran out of host memory (OOM)."
    assert confirmed.summary == "Job 7 failed: rank 1 ran out of host memory (OOM)."


def test_the_evidence_gives_the_line_its_rank_and_its_host_in_both_languages(diagnosed):
    (incident,) = diagnosed(one_rank("KeyError: 'labels'")).incidents

    first, writer, frame, *_ = (each.text for each in incident.evidence)
    assert first == "the first failure is at slurm-7.out:11: KeyError: 'labels'"
    assert (writer, say(writer, "zh")) == ("it came from rank 5, on n1", "它来自 n1 上的 rank 5")
    assert frame.endswith('File "/home/me/train.py", line 9, in step')


def test_an_unknown_end_gives_the_ranks_last_lines(diagnosed):
    output = STEPS + "[rank5]: the licence has run out\n[rank4]: all well\n" + summary(5, 3)
    texts = [each.text for each in diagnosed(output).incidents[0].evidence]

    assert [text for text in texts if "before it ended" in text] == [
        "before it ended: the licence has run out"
    ]


def test_a_vague_exception_comes_with_the_librarys_complaint(diagnosed):
    output = STEPS + "libodd error: no licence\n" + raised("RuntimeError: it failed", 5)
    report = diagnosed("error: from before the steps\n" + output + summary(5))

    texts = [each.text for each in report.incidents[0].evidence if "shortly" in each.text]
    assert texts == ["shortly before it: libodd error: no licence"]
    assert not any("telemetry" in spot or "cabling" in spot for spot in report.blind_spots)


@pytest.mark.parametrize(
    ("output", "english", "chinese"),
    [
        (everywhere(OOM), "it ran out of GPU memory.", "：它显存耗尽。"),
        (STEPS + cancelled("DUE TO NODE FAILURE "), "a node died under the job.", "节点已宕机。"),
        (
            STEPS + prefixed("n1: ", raised(ECC)),
            "a GPU of n1 hit an uncorrectable ECC error.",
            "n1 的一块 GPU 遇到了不可纠正的 ECC 错误。",
        ),
    ],
    ids=["the job", "a part that is not named", "some GPU of a host"],
)
def test_the_summary_says_what_is_known_of_the_place(diagnosed, output, english, chinese):
    (incident,) = diagnosed(output).incidents

    assert incident.summary == f"Job 7 failed: {english}"
    assert say(incident.summary, "zh").endswith(chinese)


@pytest.mark.parametrize(
    ("reason", "basis", "step"),
    [
        ("DUE TO TIME LIMIT ", "it reached its time limit", "restart"),
        ("DUE TO PREEMPTION ", "it was preempted or requeued", "restart"),
        ("", "it was cancelled", None),
    ],
)
def test_the_log_alone_says_whether_an_ended_job_should_restart(diagnosed, reason, basis, step):
    (job,) = diagnosed(STEPS + cancelled(reason)).jobs
    assert (job.basis, job.next_step and job.next_step.do) == (basis, step)


def test_each_of_a_list_of_dead_nodes_is_named(diagnosed):
    report = diagnosed(STEPS + others_time_out(0, 2) + "srun: error: Node failure on n[1,3]\n")
    assert sorted(verdicts(report)) == [("host/n1", "node_failure"), ("host/n3", "node_failure")]


def test_a_reset_after_a_programs_page_fault_blames_no_hardware(diagnosed):
    output = STEPS + "Memory access fault by GPU node-3 on address 0x7f.\n" + summary(5, -6)
    reset = "[Mon Sep 21 14:00:01 2026] amdgpu 0000:85:00.0: amdgpu: GPU reset begin!\n"
    report = diagnosed(output, {"hosts/n1/dmesg.txt": reset})

    assert verdicts(report) == [("rank/7/5", "bad_kernel")]


def test_errors_and_exits_are_joined_across_files(diagnosed):
    others = {"slurm-7.err": summary(5) + others_time_out(0)}
    assert verdicts(diagnosed(STEPS + raised(ECC), others)) == [("gpu/n1/1", "ecc_error")]


def test_a_rendezvous_that_another_file_shows_to_have_worked_is_no_failure(diagnosed):
    error = raised("torch.distributed.elastic.rendezvous.api.RendezvousConnectionError: no store")
    steps = "".join(f" iteration {n}/ 9 | elapsed time per iteration (ms): 9 |\n" for n in range(9))
    assert verdicts(diagnosed(steps, {"worker.log": error})) == []


def test_a_warning_in_nccls_own_file_does_not_fail_a_job_at_work(diagnosed):
    warning = nccl(1, "NET/IB : mlx5_1:1 Got async event : port error")
    steps = "".join(f"iteration {n}/ 9 | elapsed time per iteration (s): 9 |\n" for n in range(9))
    assert verdicts(diagnosed(steps, {"nccl.log": warning})) == []


def test_a_job_that_was_cancelled_long_after_its_last_step_had_hung(diagnosed):
    line = " [2026-09-21 13:{}:00] iteration {}/ 9 | elapsed time per iteration (s): 60 |\n"
    report = diagnosed("".join(line.format(n, n) for n in range(10, 30)) + cancelled())

    assert ([job.state for job in report.jobs], verdicts(report)) == (
        ["hung"],
        [("job/7", "unexplained")],
    )


def test_a_host_whose_ranks_are_all_silent_is_one_cause(diagnosed):
    report = diagnosed(STEPS + others_time_out(0, 2), {"sacct.txt": SACCT})
    assert verdicts(report) == [("host/n1", "lost_peer")]


def test_an_address_that_all_other_hosts_complain_of_is_the_last_hosts(diagnosed):
    report = diagnosed(STEPS + no_answer(0, 1) + no_answer(2, 1), {"sacct.txt": SACCT})
    assert verdicts(report) == [("host/n1", "lost_peer")]


@pytest.mark.parametrize("pattern", [r"(?i)(?<!no )licen[cs]e server", r"Licence server \w+ gone"])
def test_a_sites_signature_names_its_fault(diagnosed, pattern):
    own = replace(CATALOGUE["storage_failure"], signatures=(Signature(pattern),))
    catalogue = Catalogue([*CATALOGUE.values(), own])
    chatter = "a line of no interest, of which there are many\n" * 12_000
    output = chatter + STEPS + "[rank5]: Licence server a gone\n" + summary(5)

    assert verdicts(diagnosed(output, catalogue=catalogue)) == [("host/n1", "storage_failure")]


@pytest.mark.parametrize(
    ("interface", "others", "expected"),
    [
        ("eth0", {}, []),
        ("ib0", {}, [("job/7", "config")]),
        ("eth0", {"hosts/n0/ibv_devinfo.txt": ADAPTER}, [("job/7", "config")]),
    ],
    ids=["a site without RDMA", "TCP over InfiniBand", "a host with an adapter"],
)
def test_tcp_is_a_fault_only_where_there_is_rdma(diagnosed, interface, others, expected):
    lines = (
        "NET/IB : No device found.",
        "NET/Socket : Using [0]{interface}:192.0.2.1<0>",
        "Channel 00/0 : {rank}[{gpu}] -> {peer}[{gpu}] [send] via NET/Socket/0",
        "comm 0x1 rank {rank} nranks 16 cudaDev {gpu} nvmlDev {gpu} busId {gpu}1000 commId 0xa "
        "- Init COMPLETE",
    )
    output = "".join(
        nccl(rank // 8, line, "INFO", rank % 8).format(
            interface=interface, rank=rank, gpu=rank % 8, peer=rank ^ 8
        )
        for rank in range(16)
        for line in lines
    )
    assert verdicts(diagnosed(output + STEPS, others)) == expected
