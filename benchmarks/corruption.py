"""What the probe catches, and what it costs, in real training on the CPU. Needs PyTorch.

`detection` trains a small transformer with DDP on four processes, flips bits on one of them, and
asks `score_numbers` about the probe's records. `overhead` times the probe's share of a step.
"""

import argparse
import inspect
import os
import random
import tempfile
import time
from bisect import bisect_left
from collections import defaultdict
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from statistics import median

import numpy as np
import orjson
import pandas as pd
import torch
import torch.distributed as dist
from small_transformer import loss_of, transformer
from torch import nn

from graphsvc.model.findings import Event
from graphsvc.model.records import STEP_MEASURES
from graphsvc.probe import RELIABLE, Probe, Profile
from graphsvc.probe.gradients import GradientWatch
from graphsvc.probe.inject import BitFlips
from graphsvc.probe.layers import LayerWatch
from graphsvc.probe.replay import Replay
from graphsvc.scoring.numerics.corruption import score_numbers

RANKS = 4
STEPS = 120
PROFILE = Profile(scan_every=20, replay_every=60, replicas_every=120)  # shortened, like the runs
PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
FAULTS = {
    "forward, exponent": {"phase": "forward", "bit": "exponent", "rate": 0.05},
    "backward, exponent": {"phase": "backward", "bit": "exponent", "rate": 0.05},
    "forward, mantissa": {"phase": "forward", "bit": "mantissa", "rate": 1.0},
    "backward, mantissa": {"phase": "backward", "bit": "mantissa", "rate": 1.0, "values": 16},
    "update, exponent": {"phase": "update", "bit": "exponent", "rate": 0.1},
    "update, mantissa": {"phase": "update", "bit": "mantissa", "rate": 0.1},
}
CLEAN = ("clean", "bad batches", "learning rate too high")
WAYS_IN = {  # from training to the probe's work; none calls another
    Probe: ("step", "_before_forward", "_before_update"),
    LayerWatch: ("_measure",),
    GradientWatch: ("_note", "_measure"),
    Replay: ("after_forward", "_after_backward"),
}
TEXT = torch.tensor(list(inspect.getsource(argparse).encode())).clamp(max=127)


@dataclass(frozen=True)
class Run:
    case: str
    precision: str
    seed: int

    @property
    def job(self):
        return f"{self.case}-{self.precision}-{self.seed}".replace(",", "").replace(" ", "-")

    @property
    def faulty_rank(self):
        return (self.seed + list(PRECISIONS).index(self.precision)) % RANKS


def batch(rows, length, generator):
    starts = torch.randint(len(TEXT) - length - 1, (rows, 1), generator=generator)
    return TEXT[starts + torch.arange(length + 1)]


def train(run, rank, folder):
    model = nn.parallel.DistributedDataParallel(transformer(24, 1, run.seed))
    rate = 0.5 if run.case == "learning rate too high" else 0.005
    optimizer = torch.optim.AdamW(model.parameters(), rate, fused=True)
    scaler = torch.amp.GradScaler("cpu", growth_interval=20, enabled=run.precision == "fp16")
    probe = Probe(model, optimizer, folder / run.job, scaler=scaler, profile=PROFILE, job=run.job)
    chance = random.Random(run.job)
    onset = chance.randrange(20, 40)
    fault = FAULTS.get(run.case, {"rate": 0.0})
    flips = BitFlips(run.faulty_rank, **fault, optimizer=optimizer, seed=chance.getrandbits(32))
    data = torch.Generator().manual_seed(run.seed * RANKS + rank)
    facts = {}
    for step in range(1, STEPS + 1):
        tokens = batch(8, 12, data)
        if run.case == "bad batches" and step >= onset and chance.randrange(15 * RANKS) == rank:
            tokens = torch.randint(128, tokens.shape, generator=data)
        with flips if step >= onset and run.case in FAULTS else nullcontext():
            with torch.autocast("cpu", PRECISIONS[run.precision], run.precision != "fp32"):
                loss = loss_of(model, tokens)
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            probe.step(loss)
        if flips.count:
            facts.setdefault("first_flip", step)
        if not loss.isfinite():
            facts.setdefault("first_nan", step)
    probe.close()
    (folder / run.job / f"truth-{rank}").write_bytes(orjson.dumps(facts))


def worker(rank, runs, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder}/rendezvous", rank=rank, world_size=RANKS)
    for run in runs:
        train(run, rank, folder)
    dist.destroy_process_group()


def judge(run, folder):
    """Whether a GPU was blamed, whether rightly, how late, and whether any loss was NaN."""
    paths = (folder / run.job).glob("*.jsonl")
    rows = [orjson.loads(line) for path in paths for line in path.read_bytes().splitlines()]
    steps = pd.DataFrame(row for row in rows if "loss" in row)
    for name in steps.columns.intersection(STEP_MEASURES):
        steps[name] = steps[name].replace("nan", "inf").astype(float)
    events = [
        Event(row["event"], f"rank/j/{row['rank']}", row["time"], step=row["step"], facts=row)
        for row in rows
        if "event" in row
    ]

    def blamed(last):
        seen = [event for event in events if event.step <= last]
        findings = score_numbers("j", steps[steps["step"] <= last], seen)
        return [finding.part for finding in findings if finding.kind == "sdc"]

    truths = [orjson.loads(path.read_bytes()) for path in (folder / run.job).glob("truth-*")]
    first_flip = max(truth.get("first_flip", 0) for truth in truths)
    verdict = blamed(STEPS)
    right = bool(first_flip) and verdict == [f"rank/j/{run.faulty_rank}"]
    later = range(first_flip, STEPS + 1)
    delay = bisect_left(later, True, key=lambda last: blamed(last) == verdict) if right else None
    return bool(verdict), right, delay, any("first_nan" in truth for truth in truths)


def detection(arguments):
    cases = [case for case in (*FAULTS, *CLEAN) if arguments.only in case]
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    runs = [Run(*each) for each in product(cases, PRECISIONS, seeds)]
    results = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.keep or Path(scratch)).resolve()
        folder.mkdir(exist_ok=not arguments.keep)
        torch.optim.AdamW([torch.zeros(1)])  # its slow imports, once rather than in each process
        torch.multiprocessing.start_processes(worker, (runs, folder), RANKS, start_method="fork")
        for run in runs:
            results[run.case, run.precision].append(judge(run, folder))
    print(
        "| case | precision | runs | a GPU blamed | right rank | median delay | NaN check fires |"
    )
    print("|---|---|---|---|---|---|---|")
    for (case, precision), each in results.items():
        blamed, right, delays, nan = zip(*each, strict=True)
        delay = f"{median(d for d in delays if d is not None):g}" if any(right) else "-"
        cells = case, precision, len(each), sum(blamed), sum(right), delay, sum(nan)
        print("|", " | ".join(map(str, cells)), "|")


def overhead(arguments):
    """The time inside the probe's hooks and calls, since a step's own varies by more than that."""
    torch.set_num_threads(1)
    model = transformer(256, arguments.blocks, 0)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    tokens = batch(arguments.tokens // 128, 128, torch.Generator().manual_seed(0))
    kinds = {
        "a sample": (RELIABLE, 1),
        "a scan": (replace(RELIABLE, scan_every=1), RELIABLE.scan_every),
        "a replay": (replace(RELIABLE, replay_every=1), RELIABLE.replay_every),
    }
    spent = np.zeros(2)
    for owner, names in WAYS_IN.items():
        for name in names:
            setattr(owner, name, timed(getattr(owner, name), spent))

    def one_step(probe):
        """The probe's seconds, then the rest's; each in CPU time, then in wall time."""
        spent[:], began = 0, clocks()
        loss = loss_of(model, tokens)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        probe.step(loss)
        return spent.copy(), clocks() - began - spent

    in_all = np.zeros(2)
    for kind, (profile, every) in kinds.items():
        with tempfile.TemporaryDirectory() as folder:
            probe = Probe(model, optimizer, folder, profile=profile)
            one_step(probe)
            own, rest = np.mean([one_step(probe) for _ in range(arguments.steps)], axis=0)
            probe.close()
        in_all += own / rest / every
        cpu, wall = (f"{a / b:.2%} of {b * 1000:.0f} ms" for a, b in zip(own, rest, strict=True))
        print(f"{kind}: {cpu} of CPU time, {wall} of wall time", flush=True)
    print(f"the default profile: {in_all[0]:.2%} of CPU time, {in_all[1]:.2%} of wall time")


def clocks():
    return np.array([time.thread_time(), time.perf_counter()])


def timed(method, spent):
    def run(*arguments):
        cpu, wall = time.thread_time(), time.perf_counter()
        method(*arguments)
        spent[:] += time.thread_time() - cpu, time.perf_counter() - wall

    return run


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("detection")
    command.add_argument("--seeds", type=int, default=2, help="runs of each case and precision")
    command.add_argument("--first-seed", type=int, default=0)
    command.add_argument("--only", default="", help="the cases whose name holds this")
    command.add_argument("--keep", type=Path, help="a new folder for the records")
    command.set_defaults(run=detection)
    command = commands.add_parser("overhead")
    command.add_argument("--steps", type=int, default=10)
    command.add_argument("--blocks", type=int, default=4, help="of the transformer")
    command.add_argument("--tokens", type=int, default=1024, help="in a step")
    command.set_defaults(run=overhead)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
