"""The probe in one process."""

import copy
import subprocess
import sys
import time

import pytest
import torch
from torch.utils.checkpoint import checkpoint

from graphsvc.probe import CorruptionError, Probe, Profile
from graphsvc.probe.identity import host_index, job_name
from graphsvc.probe.inject import BitFlips
from graphsvc.probe.tensors import bits, checksum
from support.torch_training import batch, network, records, train

pytestmark = pytest.mark.integration

EVERY_STEP = Profile(replay_every=1)
HUGE = {"rank": 0, "values": 40}


def test_it_imports_nothing_else_of_ours_or_of_others():
    code = (
        "import sys, torch; before = set(sys.modules); import graphsvc.probe.inject; "
        "print(*(name for name in set(sys.modules) - before "
        "if name.partition('.')[0] not in {'torch', *sys.stdlib_module_names}))"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert {".".join(name.split(".")[:2]) for name in run.stdout.split()} == {
        "graphsvc",
        "graphsvc.probe",
    }


@pytest.mark.parametrize("profile", ["reliable", "doubtful", EVERY_STEP])
@pytest.mark.parametrize("dtype", [None, torch.bfloat16, torch.float16])
def test_training_is_bit_identical_and_raises_nothing(tmp_path, dtype, profile):
    watched = train(network(), tmp_path, 16, dtype=dtype, microbatches=2, profile=profile)
    assert torch.equal(watched, train(network(), None, 16, dtype=dtype, microbatches=2))
    assert [row["step"] for row in records(tmp_path)] == list(range(1, 17))
    assert records(tmp_path, "bad_numbers") == records(tmp_path, "replay_mismatch") == []


def test_overflow_under_loss_scaling_is_recorded_with_its_own_scale(tmp_path):
    train(network(), tmp_path, 16, dtype=torch.float16)
    first, *_, last = records(tmp_path)
    assert (first["grad_norm"], first["loss_scale"]) in [("inf", 2**24), ("nan", 2**24)]
    assert 0.1 < last["grad_norm"] < 10


@pytest.mark.parametrize("profile", ["reliable", "doubtful"])
def test_a_compiled_model_trains_as_before(tmp_path, profile):
    graphs = []

    def compiled():
        torch.compiler.reset()
        return torch.compile(network(), backend=lambda graph, _: graphs.append(graph) or graph)

    assert torch.equal(train(compiled(), tmp_path, profile=profile), train(compiled(), None))
    last = records(tmp_path)[-1]
    assert last["grad_norm"] > 0
    assert last["compute_time_s"] > 0
    assert ("activation_max" in last) == (profile == "doubtful")
    assert (len(graphs) == 2) == (profile == "reliable")


@pytest.mark.parametrize("reentrant", [False, True])
def test_activation_checkpointing_trains_as_before(tmp_path, reentrant):
    class Checkpointed(torch.nn.Sequential):
        def forward(self, inputs):
            return checkpoint(self[0], inputs.requires_grad_(), use_reentrant=reentrant)

    watched = train(Checkpointed(network()), tmp_path, profile=EVERY_STEP)
    assert torch.equal(watched, train(Checkpointed(network()), None))
    assert len(records(tmp_path, "replay_match")) == 12


@pytest.mark.parametrize(("phase", "layer"), [("forward", "0"), ("backward", "3")])
def test_the_first_bad_layer_is_named(tmp_path, phase, layer):
    fault = {**HUGE, "phase": phase}
    train(network(), tmp_path, 6, fault=fault, bad_steps=[6], profile="doubtful")
    (event,) = records(tmp_path, "bad_numbers")
    assert (event["step"], event["phase"], event["layer"]) == (6, phase, layer)


def test_between_scans_the_gradient_norm_names_the_layer(tmp_path):
    train(network(), tmp_path, 6, fault={**HUGE, "phase": "backward"}, bad_steps=[6])
    (event,) = records(tmp_path, "bad_numbers")
    assert (event["step"], event["phase"]) == (6, "backward")
    assert event["text"].endswith(f"first in {event['layer']}")
    assert event["layer"] == "3"


@pytest.mark.parametrize("phase", ["forward", "backward"])
def test_replay_finds_one_flip_of_the_lowest_bit(tmp_path, phase):
    fault = {"rank": 0, "phase": phase, "bit": "mantissa"}
    train(network(), tmp_path, fault=fault, bad_steps=[7], profile=EVERY_STEP)
    (event,) = records(tmp_path, "replay_mismatch")
    assert (event["step"], event["passed_step"], event["where"]) == (7, 6, "local")


def test_suspicion_starts_a_hunt_that_ends(tmp_path):
    train(network(), tmp_path, 40, fault=HUGE, bad_steps=[3, 14], policy="skip")
    scanned = [row["step"] for row in records(tmp_path) if "activation_mean" in row]
    assert scanned == list(range(11, 31))
    assert [event["step"] for event in records(tmp_path, "replay_mismatch")] == [14]


def test_values_that_are_always_large_are_not_bad(tmp_path):
    train(network(), tmp_path, profile=Profile(limit=1e-6), policy="stop")
    assert len(records(tmp_path)) == 12


@pytest.mark.parametrize(
    ("policy", "survives"), [("report", False), ("skip", True), ("clip", True)]
)
def test_policies_keep_the_weights_finite(tmp_path, policy, survives):
    weights = train(network(), tmp_path, fault=HUGE, bad_steps=[5], policy=policy)
    assert bool(weights.isfinite().all()) == survives


def test_stop_leaves_the_weights_of_the_step_before_and_a_record(tmp_path):
    model = network()
    with pytest.raises(CorruptionError, match=r"step 5: .* forward pass"):
        train(model, tmp_path, fault=HUGE, bad_steps=[5], policy="stop")
    kept = torch.nn.utils.parameters_to_vector(model.parameters())
    assert torch.equal(kept, train(network(), None, 4))
    assert records(tmp_path, "bad_numbers")[0]["step"] == 5


def test_a_record_says_who_when_and_where_the_time_went(tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "77")
    model = network()
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    probe = Probe(model, optimizer, tmp_path, stage=2)
    average = copy.deepcopy(model)
    time.sleep(0.05)
    loss = model(batch(1)).sum()
    loss.backward()
    optimizer.step()
    with torch.no_grad():
        average(batch(2) * 1e6)
    probe.step(loss, step=500, val_loss=1.5)
    probe.checkpoint_saved()
    probe.close()
    (row,) = records(tmp_path)
    assert (row["job"], row["step"], row["stage"], row["val_loss"]) == ("77", 500, 2, 1.5)
    assert row["loss"] == loss.item()
    assert row["activation_max"] < 100
    assert 0.05 <= row["data_time_s"] < row["step_time_s"]
    assert records(tmp_path, "checkpoint_end")[0]["step"] == 500


@pytest.mark.parametrize(
    "make",
    [
        lambda model, optimizer: Probe(model, optimizer, policy="ignore"),
        lambda model, optimizer: Probe(model, optimizer, profile="fast"),
        lambda model, optimizer: Probe(model, optimizer, "s3://bucket"),
        lambda model, optimizer: Probe(model, object()),
        lambda model, optimizer: Profile(replay_every=-1),
        lambda model, optimizer: BitFlips(0, "update"),
        lambda model, optimizer: BitFlips(0, bit="top"),
    ],
)
def test_bad_options_are_refused_at_once(make):
    model = network()
    with pytest.raises(ValueError, match=r"must be|needs|neither"):
        make(model, torch.optim.SGD(model.parameters(), 0.1))


def test_a_captured_pass_leaves_its_norm_for_steps_in_which_no_hook_runs(tmp_path, monkeypatch):
    model = network()
    probe = Probe(model, torch.optim.SGD(model.parameters(), 0.1), tmp_path)
    with monkeypatch.context() as patch:
        for question in ("is_initialized", "is_current_stream_capturing"):
            patch.setattr(torch.cuda, question, lambda: True)
        model(batch(1)).sum().backward()
    probe.step()
    probe.step()
    probe.close()
    norm = float(torch.cat([each.grad.flatten() for each in model.parameters()]).norm())
    assert [row["grad_norm"] for row in records(tmp_path)] == pytest.approx([norm, norm])
    assert not {"activation_max", "compute_time_s"} & records(tmp_path)[0].keys()


def test_opposite_flips_do_not_cancel_in_the_checksum():
    values = torch.tensor([1.0, 2.0, 3.0])
    flipped = values.clone()
    bits(flipped)[0] += 1
    bits(flipped)[2] -= 1
    assert checksum([values], values.device) != checksum([flipped], values.device)


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({}, 1),
        ({"CUDA_VISIBLE_DEVICES": "4,5"}, 5),
        ({"CUDA_VISIBLE_DEVICES": "GPU-a,GPU-b"}, None),
        ({"CUDA_VISIBLE_DEVICES": "0,1", "SLURM_STEP_GPUS": "0,1"}, 1),
        ({"CUDA_VISIBLE_DEVICES": "0,1", "SLURM_STEP_GPUS": "6,7"}, None),
        ({"KUBERNETES_SERVICE_HOST": "api"}, None),
    ],
)
def test_the_gpu_index_is_given_only_where_it_is_the_hosts(monkeypatch, environment, expected):
    monkeypatch.setattr("os.environ", environment)
    assert host_index(1) == expected


@pytest.mark.parametrize("named", [{}, {"GRAPHSVC_JOB": "ml/llama"}])
def test_a_pod_without_a_job_name_is_told_to_set_one(monkeypatch, caplog, named):
    pod = {"KUBERNETES_SERVICE_HOST": "api", "TORCHELASTIC_RUN_ID": "none"}
    monkeypatch.setattr("os.environ", pod | named)
    assert (job_name() == "ml/llama") == bool(named)
    assert ("GRAPHSVC_JOB" in caplog.text) != bool(named)
