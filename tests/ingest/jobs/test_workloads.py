"""Operators, resource claims and scheduler states, as their own sources spell them."""

import json

import pytest

from graphsvc.ingest.collect.collector import Site
from graphsvc.ingest.collect.kinds import collector_for
from graphsvc.service.config import Config
from support.hardware_files import AT_1400, parse_bytes
from support.http_server import http_server

LWS = "leaderworkerset.sigs.k8s.io"
JOBSET = "jobset.sigs.k8s.io"


def pod(name, node, labels, gpus=8, phase="Running", started="14:00"):
    return {
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "ml", "labels": labels},
        "spec": {
            "nodeName": node,
            "containers": [{"resources": {"limits": {"nvidia.com/gpu": str(gpus)}}}],
        },
        "status": {"phase": phase, "startTime": f"2026-09-21T{started}:00Z"},
    }


def claiming(name, node):
    made = pod(name, node, {"job-name": "d"}, gpus=0)
    made["spec"]["resourceClaims"] = [{"name": "gpu", "resourceClaimTemplateName": "two"}]
    made["status"]["resourceClaimStatuses"] = [{"name": "gpu", "resourceClaimName": f"{name}-x"}]
    return made


def claim(name, *drivers):
    results = [{"driver": driver, "pool": "n", "device": "gpu-0"} for driver in drivers]
    return {
        "kind": "ResourceClaim",
        "metadata": {"name": f"{name}-x", "namespace": "ml"},
        "status": {"allocation": {"devices": {"results": results}}},
    }


def listed(*items, **origin):
    return parse_bytes(json.dumps({"apiVersion": "v1", "items": items}), **origin).records


def layout(records):
    return {job.job: [(a.host, a.gpu_count) for a in job.allocations] for job in records.jobs}


def test_a_ray_cluster_is_one_job_with_its_head_first():
    roles = {"r-a-abcde": "worker", "r-z-fghij": "head"}
    pods = [pod(n, n[2], {"ray.io/cluster": "r", "ray.io/node-type": r}) for n, r in roles.items()]
    assert layout(listed(*pods)) == {"ml/r": [("z", 8), ("a", 8)]}


def test_each_group_of_a_leader_worker_set_is_a_job():
    pods = [
        pod(
            f"t-{group}-{worker}",
            f"n{group}{worker}",
            {f"{LWS}/name": "t", f"{LWS}/group-index": group, f"{LWS}/worker-index": worker},
        )
        for group in "01"
        for worker in "10"
    ]
    assert layout(listed(*pods)) == {f"ml/t-{g}": [(f"n{g}0", 8), (f"n{g}1", 8)] for g in "01"}


def test_a_sites_own_label_names_the_job():
    pods = [pod(f"p-{n}", f"n{n}", {"example.org/run": "r", "job-name": str(n)}) for n in (0, 1)]
    labels = Config(job_labels=["example.org/run"]).job_labels
    assert layout(listed(*pods, job_labels=labels)) == {"ml/r": [("n0", 8), ("n1", 8)]}


def test_a_trainers_job_starts_after_its_initialisers():
    def member(role, *more):
        labels = {f"{JOBSET}/jobset-name": "tj", f"{JOBSET}/replicatedjob-name": role}
        return pod(f"tj-{role}-0", "n0", labels, *more)

    download = member("dataset-initializer", 0, "Succeeded", "13:00")
    assert [job.status for job in listed(download).jobs] == ["pending"]
    assert [job.start for job in listed(download, member("node")).jobs] == [AT_1400]


def test_gpus_that_are_claimed_are_counted_or_reported_as_unknown():
    pods = claiming("d-0", "n0"), claiming("d-1", "n1")
    held = claim("d-0", "gpu.nvidia.com", "gpu.nvidia.com", "compute-domain.nvidia.com")
    records = listed(*pods, held)
    assert layout(records) == {"ml/d": [("n0", 2), ("n1", None)]}
    assert "resourceclaims" in records.problems[0].cause
    assert layout(listed(pods[0], claim("d-0", "dra.net"))) == {}


def test_the_collector_lists_claims_in_the_version_that_is_served():
    lists = {
        "/api/v1/pods": ("Pod", [claiming("d-0", "n0")]),
        "/api/v1/nodes": ("Node", []),
        "/apis/resource.k8s.io/v1beta1/resourceclaims": (
            "ResourceClaim",
            [claim("d-0", "gpu.nvidia.com")],
        ),
    }

    def answer(request):
        kind, items = lists.get(request.path, ("", []))
        return 200 if kind else 404, {"kind": f"{kind}List", "items": items}

    with http_server(answer) as server:
        (source,) = Config(sources=[{"name": "k", "kind": "kubernetes", "url": server.url}]).sources
        assert layout(collector_for(source, Site()).collect(AT_1400)) == {"ml/d": [("n0", 1)]}


@pytest.mark.parametrize(
    ("state", "status"),
    [
        (["SUSPENDED"], "suspended"),
        (["RUNNING", "STOPPED"], "suspended"),
        (["RUNNING", "CONFIGURING"], "pending"),
        (["FAILED", "COMPLETING"], "failed"),
    ],
)
def test_a_job_that_slurm_holds_still_is_not_running(state, status):
    text = json.dumps({"jobs": [{"job_id": 1, "job_state": state, "nodes": "n1"}]})
    assert parse_bytes(text).records.jobs[0].status == status


def test_an_asynchronous_checkpoint_of_torchtitans():
    text = (
        "[titan] 2026-09-21 14:00:00,000 - root - INFO - Staging the checkpoint.\n"
        "[titan] 2026-09-21 14:00:30,000 - root - INFO - Finished staging the checkpoint in 30 s\n"
    )
    assert [(each.kind, each.time) for each in parse_bytes(text).records.events] == [
        ("checkpoint_start", AT_1400),
        ("checkpoint_end", AT_1400 + 30),
    ]
