"""The probe on four gloo processes. All runs share one process group, which is slow to start."""

import json
import os
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pandas as pd
import pytest
import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel

from graphsvc.model.findings import Event
from graphsvc.model.records import STEP_MEASURES
from graphsvc.probe import CorruptionError, Profile
from graphsvc.scoring.numerics.corruption import score_numbers
from support import ROOT
from support.torch_training import batch, network, records, train

pytestmark = pytest.mark.integration

RANKS = 4
OFTEN = Profile(replay_every=4, replicas_every=4)
HUGE = {"fault": {"rank": 2, "values": 40}, "bad_steps": [5]}
LATE = {"bad_steps": range(6, 13), "profile": OFTEN}
DRIFT = {"fault": {"rank": 3, "phase": "update", "bit": "mantissa"}, **LATE}


def ddp():
    return DistributedDataParallel(network())


def in_buckets():
    return DistributedDataParallel(network(), gradient_as_bucket_view=True)


def sharded(shape=(RANKS,), names=("shard",)):
    model, mesh = network(), init_device_mesh("cpu", shape, mesh_dim_names=names)
    fully_shard(model[3], mesh=mesh)
    return fully_shard(model, mesh=mesh)


def hybrid():
    return sharded((4, 1), ("replicate", "shard"))


def compiled():
    torch.compiler.reset()
    return torch.compile(ddp(), backend="aot_eager")


def with_bad_data():
    """From its third step, rank 1's batches overflow a layer on whichever rank computes it."""
    model, calls = ddp(), []

    def spoil(_, inputs):
        calls.append(None)
        return torch.full_like(inputs[0], 9e3) if len(calls) % 3 == 0 else inputs[0]

    model.module[0].weight.data.fill_(1.0)
    if dist.get_rank() == 1:
        model.register_forward_pre_hook(spoil)
    return model


CLEAN = {
    "ddp": (ddp, {"microbatches": 2}),
    "buckets": (in_buckets, {}),
    "fp16": (ddp, {"dtype": torch.float16, "profile": OFTEN}),
    "fsdp": (sharded, {"profile": OFTEN}),
    "compiled": (compiled, {"profile": OFTEN}),
}
FAULTY = {
    "skip": (ddp, {**HUGE, "policy": "skip"}),
    "stop": (ddp, {**HUGE, "policy": "stop"}),
    "fsdp-nan": (sharded, HUGE),
    "stuck": (ddp, {"fault": {"rank": 1, "bit": "mantissa", "stuck": True}, **LATE}),
    "drift": (ddp, DRIFT),
    "hybrid-drift": (hybrid, DRIFT),
    "bad-data": (with_bad_data, {"steps": 18, "policy": "skip"}),
}


def worker(rank, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    meeting = f"file://{folder}/rendezvous"
    dist.init_process_group("gloo", meeting, timedelta(minutes=3), RANKS, rank)
    results = {}
    for name, (make, options) in (CLEAN | FAULTY).items():
        try:
            results[name] = train(make(), folder / name, **options)
        except CorruptionError as error:
            results[name] = str(error)
        if name in CLEAN:
            results[f"plain-{name}"] = train(make(), None, **options)
    for count in (1, 2):
        model = network()
        sum((model(batch(1, index)) - 1).square().mean() for index in range(count)).backward()
        results[f"norm-{count}"] = torch.cat([p.grad.flatten() for p in model.parameters()]).norm()
    torch.save(results, folder / f"results-{rank}")
    dist.destroy_process_group()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("runs")
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "tests")}
    subprocess.run([sys.executable, __file__, path], env=environment, check=True, timeout=900)
    return path


def results(folder, name):
    return [torch.load(folder / f"results-{rank}")[name] for rank in range(RANKS)]


def verdicts(folder):
    steps = pd.DataFrame(records(folder)).replace("nan", "inf")
    steps = steps.astype(dict.fromkeys(steps.columns.intersection(STEP_MEASURES), float))
    events = [
        Event(kind, f"rank/j/{row['rank']}", row["time"], step=row["step"], facts=row)
        for kind in ("bad_numbers", "replay_match", "replay_mismatch", "replica_mismatch")
        for row in records(folder, kind)
    ]
    return [found.part for found in score_numbers("j", steps, events)]


@pytest.mark.parametrize("name", CLEAN)
def test_clean_training_is_bit_identical_and_raises_nothing(folder, name):
    assert torch.equal(results(folder, name)[0], results(folder, f"plain-{name}")[0])
    assert len(records(folder / name)) == 12 * RANKS
    assert records(folder / name, "replay_mismatch") == []
    assert verdicts(folder / name) == []


@pytest.mark.parametrize(
    ("name", "microbatches"), [("ddp", 2), ("buckets", 1), ("compiled", 1), ("fsdp", 1)]
)
def test_the_gradient_norm_is_each_ranks_own(folder, name, microbatches):
    norms = [row["grad_norm"] for row in records(folder / name) if row["step"] == 1]
    assert norms == pytest.approx([float(n) for n in results(folder, f"norm-{microbatches}")], 1e-5)
    assert len(set(norms)) == RANKS


def test_each_group_is_reported_once(folder):
    lines = [line for path in (folder / "ddp").iterdir() for line in path.read_text().splitlines()]
    (row,) = (json.loads(line) for line in lines if '"groups"' in line)
    assert list(row["groups"].values()) == [[0, 1, 2, 3]]


@pytest.mark.parametrize(
    ("name", "rank"),
    [("skip", 2), ("stop", 2), ("fsdp-nan", 2), ("stuck", 1), ("drift", 3), ("hybrid-drift", 3)],
)
def test_the_faulty_rank_is_named(folder, name, rank):
    assert verdicts(folder / name) == [f"rank/j/{rank}"]


def test_all_ranks_skip_together(folder):
    first, *others = results(folder, "skip")
    assert first.isfinite().all()
    assert all(torch.equal(first, other) for other in others)


def test_all_ranks_stop_in_the_same_step(folder):
    assert [text.partition(":")[0] for text in results(folder, "stop")] == ["step 5"] * RANKS


def test_a_stuck_bit_repeats_locally_and_is_outvoted_by_peers(folder):
    events = records(folder / "stuck", "replay_mismatch")
    assert {(event["where"], event["rank"]) for event in events} == {("peer", 1)}


def test_a_drifted_replica_reports_its_distance(folder):
    event = records(folder / "drift", "replica_mismatch")[0]
    assert (event["rank"], event["step"], event["passed_step"]) == (3, 8, 4)
    assert 0 < event["distance"] < 1e-6


def test_a_bad_result_that_repeats_on_peers_blames_no_gpu(folder):
    assert any(event["suspect"] for event in records(folder / "bad-data", "replay_match"))
    assert "rank/j/1" not in verdicts(folder / "bad-data")


if __name__ == "__main__":
    torch.multiprocessing.start_processes(worker, (Path(sys.argv[1]),), RANKS, start_method="fork")
