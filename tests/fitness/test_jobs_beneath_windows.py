from dataclasses import replace

import pandas as pd
import pytest

from graphsvc.model.records import Records, StepTable
from support.http_server import http_server
from support.idle_hosts import idle_hosts
from support.topology import job


@pytest.mark.parametrize(("worked_on", "pages_at_once"), [("n2", False), ("n3", True)])
def test_a_job_that_hangs_beneath_a_window_pages_once_that_is_over(
    database, cluster, tmp_path, worked_on, pages_at_once
):
    with http_server() as pager:
        receivers = [{"name": "pager", "kind": "webhook", "url": pager.url}]
        with idle_hosts(database, cluster, tmp_path, notifications=receivers) as site:
            site.jobs = [job("1", ["n1", "n2"], start=site.now - 3600)]
            site.silent = set(site.uuids)
            steps = [(step, rank, site.now + step) for step in range(300) for rank in range(4)]
            rows = pd.DataFrame(steps, columns=["step", "rank", "time"]).assign(step_time_s=1.0)
            site.service.flow.feed("steps", Records(steps=[StepTable("1", rows)]))
            site.advance(5)
            site.hosts.start_maintenance(worked_on, "on-call", site.now + 9 * 60, site.now - 60)
            site.advance(8.5)
            site.advance(1.5)
            report = site.service.latest.report
            assert [job.state for job in report.jobs] == ["hung"]
            assert [each.root for each in report.incidents] == ["job/1"]
            assert bool(pager.requests) == pages_at_once
            site.advance(2.5)
            assert [each.json["event"] for each in pager.requests] == ["opened"]
            site.jobs = [replace(site.jobs[0], status="cancelled", end=site.now + 5)]
            site.advance(1)
            site.advance(2)
            assert pager.requests[-1].json["status"] == "resolved"
