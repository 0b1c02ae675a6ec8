"""Peak memory and CPU time of `graphsvc inspect` on a large simulated job log.

To measure another checkout, run this from a neutral folder with that checkout in PYTHONPATH.
"""

import argparse
import resource
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

RANKS, PER_HOST = 4096, 8
CULPRIT = 1234
CHATTER = [
    "".join(
        f"{rank:4}: UserWarning: the loader of rank {rank} waited for shard {rank * 37:06} of it\n"
        for rank in range(first, first + 256)
    )
    for first in range(0, RANKS, 256)
]
XID = "NVRM: Xid (PCI:0000:9b:00): 63, pid=1, name=python, Row Remapper: New row marked"


def write_log(path: Path, size: float) -> None:
    """A Megatron line for each step, among the ranks' chatter, and now and then an Xid.

    Then one rank dies, and all the others time out with a traceback each.
    """
    step = written = 0
    with path.open("w") as log:
        log.writelines(map(start_up, range(RANKS)))
        while written < size:
            step += 1
            stamp = f"[{datetime.fromtimestamp(1_790_000_000 + step, UTC):%Y-%m-%d %H:%M:%S}]"
            written += log.write(
                f"{CHATTER[step % len(CHATTER)]} {stamp} iteration {step:8}/ 9999999 |"
                f" consumed samples: {step * 64} |"
                " elapsed time per iteration (ms): 1000.0 | lm loss: 2.5E+00 | grad norm: 0.5 |\n"
                + (f"{stamp} {XID}\n" if step % 1000 == 0 else "")
            )
        end = datetime.fromtimestamp(1_790_000_600 + step, UTC)
        log.write(traceback(CULPRIT, "KeyError: 'labels'"))
        log.writelines(time_out(rank, end) for rank in range(RANKS) if rank != CULPRIT)


def start_up(rank: int) -> str:
    host, gpu = divmod(rank, PER_HOST)
    return (
        f"{rank:4}: n{host:03}:{100 + gpu}:9 [{gpu}] NCCL INFO comm 0x1 rank {rank} nranks {RANKS} "
        f"cudaDev {gpu} nvmlDev {gpu} busId {gpu + 1}000 commId 0xa - Init COMPLETE\n"
    )


def traceback(rank: int, error: str) -> str:
    frames = ['  File "/opt/model.py", line 9, in forward', "    return self.layer(batch)"] * 15
    lines = ("Traceback (most recent call last):", *frames, error)
    return "".join(f"{rank:4}: [rank{rank}]: {line}\n" for line in lines)


def time_out(rank: int, at: datetime) -> str:
    return (
        f"{rank:4}: [rank{rank}]:[E{at:%m%d %H:%M:%S}.0 ProcessGroupNCCL.cpp:1] [Rank {rank}] "
        "Watchdog caught collective operation timeout: WorkNCCL(SeqNum=99, OpType=ALLREDUCE)\n"
    ) + traceback(rank, "torch.distributed.DistBackendError: NCCL communicator was aborted")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=2.0)
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "slurm-1.out")
        write_log(path, parser.parse_args().gigabytes * 1e9)
        subprocess.run([sys.executable, "-m", "graphsvc", "inspect", path], check=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak_bytes = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"peak memory {peak_bytes / 1e6:.0f} MB, CPU time {used.ru_utime + used.ru_stime:.0f} s")


if __name__ == "__main__":
    main()
