import json

import pytest

from graphsvc.model.errors import InputError
from graphsvc.model.records import Allocation
from support.job_files import TWO_PM, fixture, parsed, read


def number(value):
    return {"set": value is not None, "infinite": False, "number": value or 0}


def queue(*jobs):
    return json.dumps({"jobs": [{"job_state": ["RUNNING"], "nodes": "n1", **job} for job in jobs]})


@pytest.mark.parametrize("name", ["squeue.json", "scontrol.txt"])
def test_a_running_job_has_its_gpus_and_no_end(name):
    (job,) = read(fixture(name)).jobs
    assert (job.job, job.status, job.start, job.end) == ("1", "running", 1798176862, None)
    assert job.allocations == (Allocation("n1", (0, 1), 2), Allocation("n2", (0, 1), 2))


def test_a_requeued_job_has_not_started():
    (job,) = read(fixture("scontrol-requeued.txt")).jobs
    assert (job.status, job.start, job.restarts, job.allocations) == ("pending", None, 1, ())


def test_scontrol_on_one_line_is_the_same():
    text = fixture("scontrol.txt")
    assert read(" ".join(text.split())).jobs == read(text).jobs


def test_a_log_that_starts_with_scontrol_is_still_a_log():
    assert len(read(fixture("scontrol.txt") + fixture("nccl.log")).ranks) == 4


@pytest.mark.parametrize(
    ("gres", "gpus", "count"),
    [
        ("gpu:h100:2(IDX:0,2),gpu:h200:2(IDX:4-5)", (0, 2, 4, 5), 4),
        ("nic:2(IDX:0-1),gpu:1(IDX:7)", (7,), 1),
        ("gpu(CNT:4)", None, 4),
        ("shard:h100:2(2/8,0/8)", None, None),
        ("", None, 0),
    ],
)
def test_gres(gres, gpus, count):
    (job,) = read(queue({"job_id": 1, "gres_detail": [gres]})).jobs
    assert job.allocations == (Allocation("n1", gpus, count),)


def test_heterogeneous_components_are_one_job_in_order():
    parts = [
        {"job_id": 5 + n, "nodes": f"n{n}", "het_job_id": number(5), "het_job_offset": number(n)}
        for n in (2, 0, 1)
    ]
    (job,) = read(queue(*parts)).jobs
    assert (job.job, [each.host for each in job.allocations]) == ("5", ["n0", "n1", "n2"])


def test_the_log_of_an_array_task_joins_its_job():
    task = {"job_id": 53, "array_job_id": number(50), "array_task_id": number(0)}
    task |= {"standard_output": "slurm-%A_%a.out", "current_working_directory": "/w"}
    records = read(queue(task), fixture("nccl.log"), job="50_0")
    assert records.jobs[0].facts["log"] == "/w/slurm-50_0.out"
    assert {rank.job for rank in records.ranks} == {"53"}


def test_one_bad_job_is_reported_and_the_rest_used():
    records = read(queue({"job_id": 1, "nodes": "n[1-"}, {"job_id": 2}))
    assert [job.job for job in records.jobs] == ["2"]
    assert "job 1" in records.problems[0].cause


def test_slurms_own_error_is_not_an_empty_queue():
    assert read('{"meta": {}, "jobs": []}').jobs == []
    with pytest.raises(InputError, match="no controller"):
        read('{"meta": {}, "jobs": [], "errors": [{"description": "no controller"}]}')


def test_sacct_gives_attempts_arrays_and_heterogeneous_jobs():
    jobs = read(fixture("sacct.txt")).jobs
    assert [(j.job, j.status, j.restarts, [tuple(a) for a in j.allocations]) for j in jobs] == [
        ("40", "node_fail", 0, [("n1", None, 8), ("n2", None, 8)]),
        ("40", "running", 1, [("n3", None, 8), ("n2", None, 8)]),
        ("53", "cancelled", 0, [("n4", None, 2)]),
        ("60", "running", 0, [("n5", None, 8), ("n6", None, 4)]),
    ]
    assert (jobs[0].facts["title"], jobs[0].end) == ("a|b", TWO_PM - 3 * 3600)


def test_pods_are_in_rank_order_and_stand_for_their_nodes():
    records = read(fixture("pods.json"))
    (job,) = records.jobs
    assert (job.job, job.status, job.start) == ("ml/llm", "running", TWO_PM)
    assert job.allocations == tuple(Allocation(f"n{n}", None, 8) for n in (1, 2, 3))
    assert job.facts["pods"] == "llm-master-0=n1,llm-worker-2=n2,llm-worker-10=n3"
    aliases = {alias for host in records.hosts if host.host == "n2" for alias in host.aliases}
    assert aliases == {"llm-worker-2", "198.51.100.2", "192.0.2.2"}
    assert records.hosts[0].facts["cordoned"] is True


@pytest.mark.parametrize(
    ("job_key", "index_key"),
    [
        ("jobset.sigs.k8s.io/jobset-name", "batch.kubernetes.io/job-completion-index"),
        ("volcano.sh/job-name", "volcano.sh/task-index"),
        ("pod-group-name", "apps.kubernetes.io/pod-index"),
    ],
)
def test_a_replaced_pod_does_not_fail_its_job(job_key, index_key):
    pods = [
        {
            "metadata": {"name": name, "annotations": {job_key: "llm", index_key: index}},
            "spec": {
                "nodeName": name,
                "containers": [{"resources": {"limits": {"amd.com/gpu": 4}}}],
            },
            "status": {"phase": phase},
        }
        for name, index, phase in (
            ("a", "1", "Running"),
            ("b", "0", "Failed"),
            ("c", "0", "Running"),
        )
    ]
    result = parsed(json.dumps({"kind": "PodList", "apiVersion": "v1", "items": pods}))
    (job,) = result.records.jobs
    assert (job.job, job.status, job.facts["pods"]) == ("default/llm", "running", "c=c,a=a")
    assert result.counts["gpus"] == 8
