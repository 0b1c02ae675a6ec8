"""The service outlasts a wrong clock and failing cycles, and forgets what is gone."""

import threading
from dataclasses import replace
from datetime import datetime, timedelta

import pytest

from graphsvc.graph.clusters import list_clusters
from graphsvc.service.hosts import Hosts
from graphsvc.service.runtime.schedule import Schedule
from graphsvc.service.timekeeping import Timekeeper
from graphsvc.service.views import Views
from graphsvc.sim import demo_scenario
from support.live_cluster import live_cluster
from support.pushed_service import NOW, Pushed, logged, step
from support.pushes import agent_report

HOUR, DAY, YEAR = 3600, 86_400, 365 * 86_400


@pytest.fixture
def pushed(database, cluster, tmp_path):
    return Pushed(database, cluster, tmp_path, retention={"graph_days": 30, "sample_days": 0.5})


def test_a_jump_of_the_clock_loses_nothing_and_the_next_fault_is_found(database, cluster, tmp_path):
    def stored():
        return len(list(live.data.glob("series/samples/*"))), len(
            service._intake.archive.read(0, 3e9).steps
        )

    scenario = replace(demo_scenario(32), faults=[])
    with live_cluster(database, cluster, tmp_path, scenario=scenario) as live:
        service, before = live.service, None
        for jump, way in ((DAY, "ahead"), (-YEAR, "back"), (YEAR, "ahead")):
            before = stored()
            assert service.tick(live.now + jump).report.at == live.now
            assert f"{way}, so this diagnosis is skipped" in service.not_ready()
            assert stored() == before
            assert {job.state for job in live.advance().report.jobs} == {"healthy"}
            assert service.not_ready() is None
        for jump in (DAY, -DAY):  # each lasts long enough to be believed
            before = stored()
            assert [service.tick(live.now + jump).report.at for _ in range(2)][1] == live.now + jump
            assert all(now >= then for now, then in zip(stored(), before, strict=True))
            assert {job.state for job in live.advance(2).report.jobs} == {"healthy"}
        live.break_cable()
    assert [change for change, _ in live.changes] == ["opened"]


def test_a_start_on_a_clock_that_is_ahead_prunes_nothing_and_is_undone(pushed):
    def steps(first):
        return b"".join(step(number=first + n, time=pushed.now - 29 + n) for n in range(30))

    with pushed:
        pushed.tick(steps(0), logged("early"), after=0)
    with pushed:
        pushed.tick(after=2 * DAY)
        assert max(pushed.stored("LedgerEntry", "hour")) > NOW + DAY
        pushed.tick(after=30 - 2 * DAY)
        assert [job.state for job in pushed.tick(steps(31), after=0).jobs] == ["healthy"]
        assert pushed.stored("Event", "text") == ["early"]
        assert max(pushed.stored("LedgerEntry", "hour")) < NOW
        for _ in range(2):
            pushed.tick(steps(61), after=HOUR / 2)
        assert NOW < max(pushed.stored("LedgerEntry", "hour")) <= pushed.now


def test_a_push_is_kept_while_the_clock_is_behind(pushed):
    with pushed:
        pushed.tick(step(), after=0)
        pushed.tick(logged("kept"), after=-DAY)
        pushed.tick(after=DAY)
    assert pushed.stored("Event", "text") == ["kept"]


def test_on_a_schedule_even_a_short_jump_is_doubted():
    keeper = Timekeeper(30, None)
    keeper.is_paced = True
    keeper.accept(NOW)
    assert [keeper.doubts(NOW + ahead) for ahead in (30, 600, 30, 600, 630)] == [0, 1, 0, 1, 0]


@pytest.mark.parametrize("days", [-1, 365])
def test_the_schedule_goes_on_after_the_clock_has_jumped(monkeypatch, days):
    class Jumped(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(days)

    schedule, runs = Schedule(), threading.Semaphore(0)
    schedule.repeat(runs.release, 0.01, 0)
    try:
        assert runs.acquire(timeout=60)
        for module in ("apscheduler.schedulers.base", Schedule.__module__):
            monkeypatch.setattr(f"{module}.datetime", Jumped)
        assert all(runs.acquire(timeout=60) for _ in range(50))
    finally:
        schedule.stop()


def test_failing_cycles_are_explained_and_the_service_starts_afresh(pushed):
    with pushed:
        pushed.tick(step())
        pushed.service.flow.journal.forget = None  # its memory is spoilt
        for count in (1, 2, 3):
            with pytest.raises(TypeError):
                pushed.tick(logged(f"{count}"))
            assert f"({count} in a row): TypeError" in pushed.service.not_ready()
        assert [job.id for job in pushed.tick().jobs] == ["7"]
        assert pushed.service.not_ready() is None
        assert (pushed.stored("Event", "text"), pushed.quarantined()) == (["1", "2", "3"], [])


def test_a_host_that_nothing_names_is_retired_and_may_return(pushed, database, cluster):
    def after(days, *hosts):
        for _ in range(3):  # a jump, the hour in which the clock proves steady, and one more
            pushed.now += days * DAY or HOUR
            days = 0
            for host in hosts:
                pushed.service.push("agent", agent_report(host, pushed.now, []))
            pushed.tick(after=0)
        counted = next((c.hosts, c.gpus) for c in list_clusters(database) if c.name == cluster)
        return sorted(pushed.service.flow.joined.hosts.gpus), counted

    with pushed:
        pushed.tick(step(host="pod", gpu=0))
        assert after(0, "n1", "n2") == (["host/n1", "host/n2", "host/pod"], (3, 3))
        assert after(8, "n1") == (["host/n1"], (1, 1))
        assert pushed.service.flow.window.get("temperature").parts == ["gpu/n1/0"]
        assert pushed.service.flow.journal.steps == {}
        assert pushed.stored("Host", "caption") == ["n1", "n2", "pod"]
        assert after(31, "n1", "n2") == (["host/n1", "host/n2"], (2, 2))
        assert pushed.stored("Gpu", "host") == ["n1", "n2"]
        assert pushed.stored("Job", "id") == []


def test_a_silent_host_in_maintenance_is_not_retired(pushed, database, cluster):
    with pushed:
        for host in ("n1", "n2"):
            pushed.service.push("agent", agent_report(host, pushed.now, []))
        pushed.tick(after=0)
        hosts = Hosts(Views(database, cluster, pushed.service))
        hosts.start_maintenance("host/n2", "on-call", pushed.now + 20 * DAY, pushed.now, "")
        for after in (30, 8 * DAY, HOUR, HOUR, HOUR):
            pushed.tick(after=after)
        assert sorted(pushed.service.flow.joined.hosts.gpus) == ["host/n2"]


def test_a_job_is_over_though_the_file_of_its_steps_stays(database, cluster, tmp_path):
    (watched := tmp_path / "steps.jsonl").write_bytes(step("old"))
    source = {"name": "site", "kind": "files", "paths": [watched]}
    with Pushed(database, cluster, tmp_path / "live", sources=[source]) as pushed:
        for number in range(4):
            with watched.open("ab") as file:
                file.write(step("new", number, pushed.now + 2000, host="n2"))
            report = pushed.tick(after=2000)
        assert [job.id for job in report.jobs] == ["new"]
