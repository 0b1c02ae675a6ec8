"""Fits a logistic regression in the current folder, with checkpoints and step records.

While a file `gpu-lost-NODE` exists for one of its nodes, it does what that file says.
"""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np

CHECKPOINT, CHECKPOINT_EVERY, STEP_S = Path("checkpoint.npz"), 10, 0.1
LAST_STEP = 2000
WATCHDOG = (
    "[rank1]:[E ProcessGroupNCCL.cpp:633] [Rank 1] Watchdog caught collective operation timeout: "
    "WorkNCCL(SeqNum=9, OpType=ALLREDUCE, NumelIn=8, NumelOut=8, Timeout(ms)=1000) "
    "ran for 1001 milliseconds before timing out."
)


def step_once(weights, step):
    """The batch depends on the step alone, so a resumed run repeats an unbroken one."""
    inputs = np.random.default_rng(step).normal(size=(512, 16))
    labels = inputs @ np.linspace(-1, 1, 16) > 0
    chances = 1 / (1 + np.exp(-inputs @ weights))
    loss = -np.log(np.where(labels, chances, 1 - chances)).mean()
    return weights - 0.1 * inputs.T @ (chances - labels) / len(inputs), float(loss)


def meet_fault(nodes):
    for fault in Path().glob("gpu-lost-*"):
        if fault.name.removeprefix("gpu-lost-") in nodes:
            if fault.read_text() == "crash":
                sys.exit("[rank0]: RuntimeError: CUDA error: unspecified launch failure")
            time.sleep(2)
            print(WATCHDOG, flush=True)
            time.sleep(200)
            sys.exit(1)


def train(job, nodes):
    saved = np.load(CHECKPOINT) if CHECKPOINT.exists() else {"weights": np.zeros(16), "step": 0}
    weights = saved["weights"]
    for step in range(int(saved["step"]) + 1, LAST_STEP):
        meet_fault(nodes)
        weights, loss = step_once(weights, step)
        time.sleep(STEP_S)
        # Its own pace is fixed, so that a busy test machine does not look like a slow GPU.
        record = {
            "job": job,
            "step": step,
            "time": time.time(),
            "step_time_s": STEP_S,
            "loss": loss,
        }
        rows = [record | {"rank": rank, "host": node} for rank, node in enumerate(nodes)]
        with Path("steps.jsonl").open("a") as records:
            records.write("".join(f"{json.dumps(row)}\n" for row in rows))
        if step % CHECKPOINT_EVERY == 0:
            np.savez("partial.npz", weights=weights, step=step)
            Path("partial.npz").replace(CHECKPOINT)


if __name__ == "__main__":
    train(os.environ["SLURM_JOB_ID"], sys.argv[1:])
