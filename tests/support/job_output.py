"""Writes what a failing job prints. Hosts are n0, n1, ..., with four ranks each."""

PER_HOST = 4
STEPS = "".join(f"2026-09-21 13:5{n}:00 | step {10 * n} | loss 2.{9 - n}\n" for n in range(1, 8))
PEER_GONE = (
    "torch.distributed.DistBackendError: NCCL error: remote process exited or there was a network "
    "error, NCCL version 2.21.5"
)
_API = "site-packages/torch/distributed/elastic/multiprocessing/api.py:897]"


def raised(error, rank=None, frame="/home/me/train.py"):
    lines = (
        "Traceback (most recent call last):",
        f'  File "{frame}", line 9, in step',
        "    loss = model(batch)",
        *error.split("\n"),
    )
    return "".join(f"{'' if rank is None else f'[rank{rank}]: '}{line}\n" for line in lines)


def everywhere(error, ranks=8):
    return "".join(raised(error, rank) for rank in range(ranks)) + summaries(range(0, ranks, 4))


def timeouts(ranks, sequence=900):
    return "".join(
        f"[rank{rank}]:[E921 14:10:00.{rank:09} ProcessGroupNCCL.cpp:616] [Rank {rank}] Watchdog "
        f"caught collective operation timeout: WorkNCCL(SeqNum={sequence}, OpType=ALLREDUCE, "
        "NumelIn=1, NumelOut=1, Timeout(ms)=600000) ran for 600010 milliseconds before timing "
        "out.\n"
        for rank in ranks
    )


def summary(rank, code=1, at="14:00:05"):
    """torchrun's report of the host of this rank, and srun's of torchrun."""
    host, local = divmod(rank, PER_HOST)
    pids = [1000 * (host + 1) + each for each in range(PER_HOST)]
    pid = pids.pop(local)
    return (
        "".join(f"W0921 {at}.1 9 {_API} Sending process {p} closing signal SIGTERM\n" for p in pids)
        + f"E0921 {at}.2 9 {_API} failed (exitcode: {code}) local_rank: {local} (pid: {pid}) of b\n"
        + raised("torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ")
        + "Failures:\n  <NO_OTHER_FAILURES>\nRoot Cause (first observed failure):\n[0]:\n"
        f"  time      : 2026-09-21_{at}\n  host      : n{host}.example.org\n"
        f"  rank      : {rank} (local_rank: {local})\n  exitcode  : {code} (pid: {pid})\n"
        f"srun: error: n{host}: task {host}: Exited with exit code 1\n"
    )


def summaries(ranks, code=1, at="14:00:05"):
    return "".join(summary(rank, code, at) for rank in ranks)


def others_time_out(*hosts):
    ranks = [host * PER_HOST + local for host in hosts for local in range(PER_HOST)]
    return timeouts(ranks) + summaries(ranks[::PER_HOST], -6, "14:10:02")


def nccl(host, text, level="WARN", local=0):
    place = "transport/net_ib.cc:2034 " if level == "WARN" else ""
    return f"n{host}:{1000 * (host + 1) + local}:77 [{local}] {place}NCCL {level} {text}\n"


def addresses(hosts):
    return "".join(
        nccl(host, f"Bootstrap : Using eth0:192.0.2.{host + 1}<0>", "INFO")
        + nccl(
            host,
            f"comm 0x1 rank {host} nranks {hosts} cudaDev 0 busId 1000 commId 0xa - Init COMPLETE",
            "INFO",
        )
        for host in range(hosts)
    )


def no_answer(host, peer, nic="mlx5_1"):
    return nccl(
        host,
        f"NET/IB: Got completion from peer 192.0.2.{peer + 1}<4771> with status=12 opcode=0 len=0 "
        f"vendor err 129 (Send) hca {nic}",
    )


def cancelled(reason="", what="JOB 7"):
    return f"slurmstepd: error: *** {what} ON n0 CANCELLED AT 2026-09-21T14:30:00 {reason}***\n"


def prefixed(prefix, text):
    return "".join(prefix + line for line in text.splitlines(keepends=True))
