import pandas as pd

from graphsvc.model.records import (
    WHOLE_JOB,
    Allocation,
    ChannelRecord,
    CollectiveRecord,
    CommunicatorRecord,
    EventRecord,
    HostRecord,
    JobRecord,
    PartRef,
    RankRecord,
    Records,
    StepTable,
)
from support.topology import job, rails


def placement(site):
    return [gpu.removeprefix("gpu/") for _, gpu in site.current("RUNS_ON")]


def test_ranks_and_rings_are_inferred_from_the_allocation(site):
    site.update(files=rails(), slurm=Records(jobs=[job(hosts="ba")]))
    assert placement(site) == ["b/0", "b/1", "a/0", "a/1"]
    assert site.current("SENDS_TO", "nic", "peer_nic", "inferred") == [
        ("rank/1/0", "rank/1/2", "nic/b/mlx5_0", "nic/a/mlx5_0", True),
        ("rank/1/1", "rank/1/3", "nic/b/mlx5_1", "nic/a/mlx5_1", True),
        ("rank/1/2", "rank/1/0", "nic/a/mlx5_0", "nic/b/mlx5_0", True),
        ("rank/1/3", "rank/1/1", "nic/a/mlx5_1", "nic/b/mlx5_1", True),
    ]
    assert site.nodes("job")["job/1"]["gpus"] == 4


def test_rings_skip_hops_inside_an_nvlink_domain(site):
    records = rails("abc", gpus=1)
    records.hosts = [HostRecord(host, nvlink_domain="block") for host in "ab"]
    site.update(files=records, slurm=Records(jobs=[job(hosts="abc", gpus=(0,))]))
    hops = [(0, 2), (1, 2), (2, 0), (2, 1)]
    assert site.current("SENDS_TO") == [(f"rank/1/{a}", f"rank/1/{b}") for a, b in hops]


def test_a_partial_log_is_filled_in_from_the_allocation(site):
    log = Records(ranks=[RankRecord("1", 0, "b"), RankRecord("1", 1, "b")])
    site.update(files=rails(), slurm=Records(jobs=[job()]), log=log)
    assert placement(site) == ["b/0", "b/1", "a/0", "a/1"]
    inferred = [rank["inferred"] for _, rank in sorted(site.nodes("rank").items())]
    assert inferred == [False, False, True, True]


def test_gpus_renumbered_by_a_cgroup(site):
    log = Records(ranks=[RankRecord("1", n, "a", gpu=n) for n in range(2)])
    site.update(files=rails(gpus=4), slurm=Records(jobs=[job(hosts="a", gpus=(2, 3))]), log=log)
    assert placement(site) == ["a/2", "a/3"]


def test_part_of_a_host_without_indexes_is_not_guessed(site):
    record = JobRecord("1", "running", 100.0, allocations=(Allocation("a", gpu_count=1),))
    joined = site.update(files=rails(), slurm=Records(jobs=[record]))
    assert (placement(site), site.current("PLACED_ON")) == ([], [("rank/1/0", "host/a")])
    assert joined.unjoined == ["jobs with ranks on no known GPU: 1 (1)"]


def test_a_job_known_only_from_its_log(site):
    ranks = [
        RankRecord("1", 0, "a", pci="0000:9b:00"),
        RankRecord("1", 1, "a", pci="0000:1b:00"),
        RankRecord("1", 2, "b", gpu=0),
        RankRecord("1", 3, "b", gpu=0),
    ]
    xid = EventRecord("xid", PartRef("gpu", "a", pci="0000:9b:00"))
    joined = site.update(log=Records(ranks=ranks, events=[xid]))
    assert placement(site) == ["a/1", "a/0", "b/0", "b/0"]
    assert joined.events([xid])[0].part == "gpu/a/1"
    stored = site.nodes("job")["job/1"]
    assert (stored["status"], stored.get("start"), stored["gpus"]) == ("running", None, 3)


def test_ranks_from_steps_communicators_and_collectives(site):
    log = Records(
        steps=[StepTable("1", pd.DataFrame({"step": [1, 1], "rank": [WHOLE_JOB, 0]}))],
        communicators=[CommunicatorRecord("1", "tp", (1, 2))],
        collectives=[CollectiveRecord("1", 3, "tp", 5)],
    )
    site.update(log=log)
    assert sorted(site.nodes("rank")) == [f"rank/1/{n}" for n in range(4)]
    assert site.current("MEMBER_OF") == [(f"rank/1/{n}", "communicator/1/tp") for n in (1, 2)]


def test_a_channel_through_a_far_nic_makes_the_gpu_use_it(site):
    log = Records(channels=[ChannelRecord("1", 0, 2, 4, "mlx5_1", "mlx5_0")])
    site.update(files=rails(), slurm=Records(jobs=[job()]), log=log)
    assert site.current("SENDS_TO", "nic", "peer_nic", "channels", "inferred") == [
        ("rank/1/0", "rank/1/2", "nic/a/mlx5_1", "nic/b/mlx5_0", 4, False)
    ]
    assert ("gpu/a/0", "nic/a/mlx5_1") in site.current("USES_NIC")


def test_pending_and_gpuless_jobs_make_no_ranks(site):
    cpu = JobRecord("2", "running", 100.0, allocations=(Allocation("a", gpu_count=0),))
    site.update(files=rails(), slurm=Records(jobs=[JobRecord("1", "pending"), cpu]))
    assert site.nodes("rank") == {}
    assert {name: each["status"] for name, each in site.nodes("job").items()} == {
        "job/1": "pending",
        "job/2": "running",
    }


def test_a_log_corrects_what_was_inferred(site):
    sources = {"files": rails(), "slurm": Records(jobs=[job()])}
    site.update(**sources)
    log = Records(ranks=[RankRecord("1", 0, "a", 1), RankRecord("1", 1, "b", 1)])
    site.update(2000.0, **sources, log=log)
    expected = [("rank/1/0", "gpu/a/1", 100.0), ("rank/1/1", "gpu/b/1", 100.0)]
    assert site.history("RUNS_ON", "from") == expected
    assert len(site.nodes("rank")) == 2
    site.restart()
    site.update(3000.0, **sources)
    assert site.history("RUNS_ON", "from") == expected


def test_the_scheduler_takes_over_a_job_first_seen_in_a_log(site):
    log = Records(ranks=[RankRecord("1", 0, "a", 0)])
    site.update(log=log)
    site.update(2000.0, log=log, slurm=Records(jobs=[job(hosts="a", gpus=(0,))]))
    assert list(site.nodes("attempt", "Attempt")) == ["attempt/1/100"]
    assert site.history("RUNS_ON", "from") == [("rank/1/0", "gpu/a/0", 100.0)]


def test_a_requeue_is_a_new_attempt_that_ignores_the_old_log(site):
    sources = {"files": rails(), "log": Records(ranks=[RankRecord("1", 0, "a", 0)])}
    site.update(**sources, slurm=Records(jobs=[job(hosts="a", gpus=(0,))]))
    site.update(2000.0, **sources, slurm=Records(jobs=[JobRecord("1", "pending", restarts=1)]))
    assert (site.nodes("job")["job/1"]["status"], placement(site)) == ("pending", [])
    again = job(hosts="b", gpus=(0,), start=2500.0, restarts=1)
    site.update(3000.0, **sources, slurm=Records(jobs=[again]))
    assert site.history("RUNS_ON", "from", "until") == [
        ("rank/1/0", "gpu/a/0", 100.0, 2000.0),
        ("rank/1/0", "gpu/b/0", 2500.0, None),
    ]
    attempts = site.nodes("attempt", "Attempt").values()
    assert sorted((a["number"], a["status"]) for a in attempts) == [(1, "requeued"), (2, "running")]
