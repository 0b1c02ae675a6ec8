"""Peak memory and CPU time of `graphsvc inspect` on a large simulated job log."""

import argparse
import resource
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

CHATTER = "".join(
    f"{rank:4}: UserWarning: the loader of rank {rank} waited for shard {rank * 37:06} of the set\n"
    for rank in range(256)
)
XID = "NVRM: Xid (PCI:0000:9b:00): 63, pid=1, name=python, Row Remapper: New row marked"


def write_log(path: Path, size: float) -> None:
    """A Megatron line for each step, among the ranks' chatter, and now and then an Xid."""
    step = written = 0
    with path.open("w") as log:
        while written < size:
            step += 1
            stamp = f"[{datetime.fromtimestamp(1_790_000_000 + step, UTC):%Y-%m-%d %H:%M:%S}]"
            written += log.write(
                f"{CHATTER} {stamp} iteration {step:8}/ 9999999 | consumed samples: {step * 64} |"
                " elapsed time per iteration (ms): 1000.0 | lm loss: 2.5E+00 | grad norm: 0.5 |\n"
                + (f"{stamp} {XID}\n" if step % 1000 == 0 else "")
            )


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
