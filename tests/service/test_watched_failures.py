"""A job that dies while the service watches gets the verdict that its files get afterwards."""

import os
from datetime import datetime
from types import SimpleNamespace

import pytest

from graphsvc.ingest.collect.settings import FilesSource
from graphsvc.service.config import Config, Notification
from graphsvc.service.live import LiveService
from graphsvc.service.snapshot import diagnose_paths
from support.http_server import http_server
from support.job_output import (
    STEPS,
    cancelled,
    others_time_out,
    raised,
    summary,
)

ECC = "RuntimeError: CUDA error: uncorrectable ECC error encountered"


@pytest.fixture
def receiver():
    with http_server() as server:
        yield server


@pytest.fixture
def watch(database, cluster, tmp_path, receiver):
    """Appends to the job's log at a time of day, and returns the report of that moment."""
    log, clock = tmp_path / "logs" / "slurm-7.out", SimpleNamespace(now=0.0)
    log.parent.mkdir()
    source = FilesSource(name="logs", kind="files", paths=[log.parent])
    notifications = [
        Notification(name=name, kind="webhook", url=f"{receiver.url}/{name}", **settings)
        for name, settings in (("pager", {}), ("chat", {"user_crashes": True}))
    ]
    config = Config(cluster=cluster, sources=[source], notifications=notifications)
    service = LiveService(config, database, clock=lambda: clock.now, folder=tmp_path / "data")

    def write(at, text=""):
        clock.now = datetime.fromisoformat(f"2026-09-21T{at}Z").timestamp()
        if text:
            with log.open("a") as file:
                file.write(text)
            os.utime(log, (clock.now, clock.now))
        return service.tick(clock.now).report

    yield write
    service.stop()


def verdicts(report):
    return [(each.root, each.fault) for each in report.incidents]


@pytest.mark.parametrize(
    ("error", "ending", "verdict"),
    [
        (raised("KeyError: 1", 5), summary(5), ("rank/7/5", "exception")),
        (raised(ECC), summary(5), ("gpu/n1/1", "ecc_error")),
        ("", summary(5, -9), ("rank/7/5", "host_memory")),
        ("", "srun: error: Node failure on n1\n", ("host/n1", "node_failure")),
    ],
    ids=["an exception", "an error without a rank", "a kill", "a dead node"],
)
def test_the_verdict_is_that_of_the_files(
    watch, database, cluster, tmp_path, error, ending, verdict
):
    assert verdicts(watch("13:57:30", STEPS)) == []
    watch("13:59:30", error[:60])  # in the middle of a line
    assert verdicts(watch("14:00:00", error[60:])) == []
    watch("14:00:30", ending)
    assert verdicts(watch("14:02:00")) == [verdict]
    live = watch("14:10:30", others_time_out(0, 2))

    after = diagnose_paths([tmp_path / "logs"], database, cluster=f"{cluster}-files").report
    assert verdicts(live) == verdicts(after) == [verdict]
    assert [job.state for job in live.jobs] == ["failed"]


@pytest.mark.parametrize(
    ("output", "told"),
    [
        (raised("KeyError: 1", 5) + summary(5), ["/chat"]),
        (raised("RuntimeError: system not yet initialized", 5) + summary(5), ["/chat", "/pager"]),
        ("srun: error: Node failure on n1\n", ["/chat", "/pager"]),
    ],
    ids=["an exception", "Fabric Manager", "a dead node"],
)
def test_a_users_own_crash_is_told_only_to_those_who_ask(watch, receiver, output, told):
    watch("13:57:30", STEPS)
    watch("14:00:30", output)
    watch("14:02:00")
    assert len(watch("14:04:00").incidents) == 1

    assert sorted(request.path for request in receiver.requests) == told


def test_an_error_that_the_job_outlives_opens_no_incident(watch):
    watch("13:57:30", STEPS)
    reports = [
        watch("13:58:00", raised("TimeoutError: the metrics server is away", 0)),
        watch("13:58:30", "".join(f"step {step} loss 2.1\n" for step in (71, 72, 73))),
        watch("14:05:00"),
    ]
    assert [verdicts(report) for report in reports] == [[], [], []]


def test_a_job_that_reaches_its_time_limit_opens_no_incident(watch):
    watch("14:29:30", STEPS)
    watch("14:30:30", cancelled("DUE TO TIME LIMIT ") + summary(5, -9, "14:30:20"))
    report = watch("14:33:00")

    assert (verdicts(report), report.jobs[0].basis) == ([], "it reached its time limit")
