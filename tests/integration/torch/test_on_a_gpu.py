"""The probe and the agent on a real NVIDIA GPU. Without one, these tests skip."""

import subprocess
import sys
import time

import pytest
import torch
import torch.distributed as dist
from prometheus_client.parser import text_string_to_metric_families
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel

from graphsvc.agent.node import Node
from graphsvc.probe import Probe, Profile
from support.torch_training import batch, network, records, train

pytestmark = [
    pytest.mark.integration,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU"),
]

EVERY_STEP = Profile(replay_every=1, replicas_every=1)


def on_gpu():
    return network().cuda()


def nvidia_smi(field):
    command = ["nvidia-smi", "-i", "0", f"--query-gpu={field}", "--format=csv,noheader,nounits"]
    return subprocess.check_output(command, text=True).strip()


def one_step(model, optimizer, inputs):
    loss = model(inputs).square().mean()
    loss.backward()
    optimizer.step()
    return loss


@pytest.fixture(scope="module")
def nccl(tmp_path_factory):
    store = dist.FileStore(str(tmp_path_factory.mktemp("nccl") / "store"), 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NCCL_SOCKET_IFNAME", "lo")
        dist.init_process_group("nccl", store=store, rank=0, world_size=1)
        yield
        dist.destroy_process_group()


@pytest.fixture
def node(tmp_path):
    node = Node("n012", tmp_path)
    yield node
    node.stopping.set()


@pytest.mark.parametrize("profile", ["reliable", "doubtful", EVERY_STEP])
@pytest.mark.parametrize("dtype", [None, torch.bfloat16, torch.float16])
def test_training_is_bit_identical_and_raises_nothing(tmp_path, dtype, profile):
    watched = train(on_gpu(), tmp_path, 16, dtype=dtype, microbatches=2, profile=profile)
    assert torch.equal(watched, train(on_gpu(), None, 16, dtype=dtype, microbatches=2))
    assert [row["step"] for row in records(tmp_path)] == list(range(1, 17))
    assert records(tmp_path, "bad_numbers") == records(tmp_path, "replay_mismatch") == []
    assert records(tmp_path)[0]["gpu_uuid"] == nvidia_smi("uuid")


@pytest.mark.parametrize("phase", ["forward", "backward"])
def test_replay_finds_one_flip_of_the_lowest_bit(tmp_path, phase):
    fault = {"rank": 0, "phase": phase, "bit": "mantissa"}
    train(on_gpu(), tmp_path, fault=fault, bad_steps=[7], profile=EVERY_STEP)
    assert [event["step"] for event in records(tmp_path, "replay_mismatch")] == [7]


@pytest.mark.parametrize("policy", ["skip", "clip"])
def test_policies_keep_the_weights_finite(tmp_path, policy):
    fault = {"rank": 0, "values": 40}
    assert train(on_gpu(), tmp_path, fault=fault, bad_steps=[5], policy=policy).isfinite().all()
    assert records(tmp_path, "bad_numbers")[0]["step"] == 5


@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
def test_samples_and_scans_never_wait_for_the_device(tmp_path):
    model, inputs = on_gpu(), batch(1).cuda()
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    probe = Probe(model, optimizer, tmp_path, profile=Profile(scan_every=2))
    torch.cuda.set_sync_debug_mode("error")
    try:
        for _ in range(6):
            probe.step(one_step(model, optimizer, inputs))
            optimizer.zero_grad()
    finally:
        torch.cuda.set_sync_debug_mode("default")
        probe.close()
    assert len(records(tmp_path)) == 6


def test_a_cuda_graph_gives_each_replays_own_norm(tmp_path):
    model, inputs = on_gpu(), batch(1).cuda()
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    probe = Probe(model, optimizer, tmp_path)
    graph, side, norms = torch.cuda.CUDAGraph(), torch.cuda.Stream(), []
    with torch.cuda.stream(side):
        for _ in range(3):
            probe.step(one_step(model, optimizer, inputs))
            optimizer.zero_grad()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph):
        loss = one_step(model, optimizer, inputs)
    for step in range(4):
        inputs.copy_(batch(step))
        graph.replay()
        probe.step(loss)
        norms.append(torch.cat([each.grad.flatten() for each in model.parameters()]).norm().item())
    probe.close()
    assert [row["grad_norm"] for row in records(tmp_path)[3:]] == pytest.approx(norms, rel=1e-4)


@pytest.mark.parametrize("wrap", [DistributedDataParallel, fully_shard])
def test_a_wrapped_model_trains_as_before_on_nccl(tmp_path, nccl, wrap):
    watched = train(wrap(on_gpu()), tmp_path, profile=EVERY_STEP, policy="stop")
    assert torch.equal(watched, train(wrap(on_gpu()), None))
    assert all(row["grad_norm"] > 0 for row in records(tmp_path))
    assert len(records(tmp_path, "replay_match")) == 12


def test_a_model_compiled_by_inductor_trains_as_before(tmp_path):
    watched = train(torch.compile(on_gpu()), tmp_path)
    assert torch.equal(watched, train(torch.compile(on_gpu()), None))
    assert records(tmp_path)[-1]["grad_norm"] > 0


def test_the_agent_agrees_with_nvidia_smi(node):
    gpu = {
        sample.name: sample
        for family in text_string_to_metric_families(node.report()["metrics"])
        for sample in family.samples
        if sample.labels["gpu"] == "0"
    }
    assert gpu["graphsvc_gpu_up"].labels["UUID"] == nvidia_smi("uuid")
    for name, field, within in [
        ("DCGM_FI_DEV_GPU_TEMP", "temperature.gpu", 3),
        ("DCGM_FI_DEV_FB_USED", "memory.used", 2),
        ("DCGM_FI_DEV_MEM_CLOCK", "clocks.mem", 0),
        ("DCGM_FI_DEV_ENFORCED_POWER_LIMIT", "enforced.power.limit", 0),
    ]:
        assert gpu[name].value == pytest.approx(float(nvidia_smi(field)), abs=within)


def test_the_agent_reports_the_xid_of_a_program_that_indexes_out_of_range(node):
    node.report()
    code = "import torch; print(torch.ones(2).cuda()[torch.tensor([9]).cuda()])"
    subprocess.run([sys.executable, "-c", code], capture_output=True, check=False)
    events = []
    for _ in range(20):
        if events := node.report()["events"]:
            break
        time.sleep(0.25)
    assert [(event["code"], event["uuid"]) for event in events] == [(43, nvidia_smi("uuid"))]
