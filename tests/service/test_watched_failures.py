"""A job that dies while the service watches gets the verdict that its files get afterwards."""

import os
from datetime import datetime
from types import SimpleNamespace

import pandas as pd
import pytest

from graphsvc.graph.clusters import begin_live
from graphsvc.ingest.collect.settings import FilesSource
from graphsvc.model.records import Records, StepTable
from graphsvc.series.window import Window
from graphsvc.service.config import Config, Notification
from graphsvc.service.fleet import Fleet
from graphsvc.service.flow import Flow
from graphsvc.service.live import LiveService
from graphsvc.service.snapshot import diagnose_paths
from graphsvc.service.views import Views
from support.http_server import http_server
from support.job_output import (
    STEPS,
    cancelled,
    others_time_out,
    raised,
    summary,
)
from support.topology import job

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


def gpu_hours(database, cluster):
    """Of the only incident: as it says itself, and as the goodput page does."""
    views = Views(database, cluster)
    (incident,) = views.incidents().items
    (loss,) = [each for each in Fleet(views).goodput().losses if each.incident == incident.id]
    return incident.gpu_hours_lost, pytest.approx(loss.gpu_hours, abs=0.01)


def test_a_log_without_steps_costs_the_same_in_its_incident_and_the_ledger(
    database, cluster, tmp_path
):
    (tmp_path / "slurm-7.out").write_text(raised(ECC) + summary(5) + others_time_out(0, 2))
    diagnose_paths([tmp_path], database, cluster=cluster)
    own, booked = gpu_hours(database, cluster)
    assert 0 < own == booked


def test_a_restart_long_after_the_failure_is_charged_to_its_incident(database, cluster):
    begin_live(database, cluster)
    flow, start = Flow(database, cluster, Window(30, 1800)), 1_790_000_000.0

    def tick(minute, record, stepped=()):
        steps = {"step": list(stepped), "rank": 0, "time": [start + 60 * m for m in stepped]}
        tables = [StepTable("1", pd.DataFrame(steps))] if stepped else []
        flow.feed("site", Records(jobs=[record], steps=tables))
        flow.tick(start + 60 * minute)

    tick(10, job(start=start), range(1, 11))
    for minute in (11, 13, 45, 48, 90):
        tick(minute, job(status="node_fail", start=start, end=start + 630))
    (before,) = [each.gpu_hours_lost for each in Views(database, cluster).incidents().items]
    tick(110, job(start=start + 6000, restarts=1), range(106, 111))
    own, booked = gpu_hours(database, cluster)
    assert before < own == booked
