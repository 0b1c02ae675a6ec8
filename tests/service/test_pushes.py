import gzip
import json
import resource
import sqlite3
from contextlib import closing, contextmanager

import pytest

from graphsvc.model.errors import BusyError, ConfigError, DatabaseError, InputError, LimitError
from graphsvc.service.config import Config
from graphsvc.service.live import LiveService
from support.pushes import agent_report, stored_xids

NOW = 1_790_000_010.0


@pytest.fixture
def service(database, cluster, tmp_path):
    def opened(**pushes):
        config = Config(cluster=cluster, pushes=pushes)
        return closing_service(LiveService(config, database, clock=lambda: NOW, folder=tmp_path))

    return opened


@contextmanager
def closing_service(live):
    try:
        yield live
    finally:
        live.stop()


@contextmanager
def neo4j_away(database):
    def refuse(*_, **__):
        raise DatabaseError("Neo4j cannot be reached")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(database, "run", refuse)
        yield


def step(number, rank=0, **more):
    row = {"job": "7", "step": number, "rank": rank, "host": "n1", "step_time_s": 1, **more}
    return json.dumps(row).encode() + b"\n"


def test_an_acknowledged_push_outlives_a_restart_and_counts_once(service, database, cluster):
    report = agent_report("n1", NOW, ["first"])
    with service() as live:
        for body in (step(1), step(1), gzip.compress(step(1, rank=1))):
            live.push("steps", body)
        live.push("agent", report)
    for _ in range(2):
        with service() as live:
            live.push("agent", report)
            live.push("steps", step(1))
            live.tick(NOW)
            assert live.flow.journal.steps["7"]["rank"].tolist() == [0, 1]
            assert live.flow.window.get("temperature").parts == ["gpu/n1/0"]
            assert live.registry.get_sample_value("graphsvc_waiting_push_bytes") == 0
    assert stored_xids(database, cluster) == ["first"]


def test_ranks_that_push_one_at_a_time_make_one_job(service):
    with service() as live:
        for rank in range(3):
            live.push("steps", step(1, rank))
            tick = live.tick(NOW)
    assert [sorted(job.ranks) for job in tick.assessment.seen.jobs] == [[0, 1, 2]]


def test_a_job_that_only_pushes_is_over_once_it_falls_silent(service):
    with service() as live:
        live.push("steps", step(1))
        assert [len(live.tick(NOW + 2000 * n).report.jobs) for n in range(5)][::4] == [1, 0]


@pytest.mark.parametrize(
    ("kind", "body", "cause"),
    [
        ("alerts", b"{", "not valid JSON"),
        ("alerts", b"", "not valid JSON"),
        ("steps", b"\x00\xff", "need the columns step and rank"),
        ("steps", step(1, time=NOW + 7200), "2.0 h ahead"),
        ("agent", b"[]", "not an agent's report"),
        ("gossip", b"{}", "one of alerts, steps, agent"),
    ],
)
def test_an_unusable_push_is_refused_with_its_cause(service, kind, body, cause):
    with service() as live, pytest.raises(InputError, match=cause):
        live.push(kind, body)


def test_the_size_limit_counts_a_body_unzipped(service):
    with service(max_body_mb=0.01) as live:
        for body in (step(1) * 1000, gzip.compress(step(1) * 1000)):
            with pytest.raises(LimitError):
                live.push("steps", body)


def test_pushes_wait_for_neo4j_up_to_their_limit(service, database, cluster):
    kept = []
    with service(max_waiting_mb=0.002) as live:
        live.tick(NOW)
        with neo4j_away(database), pytest.raises(BusyError, match="max_waiting_mb"):
            for number in range(100):
                live.push("agent", agent_report("n1", NOW, [f"{number:02}"]))
                kept.append(f"{number:02}")
                with pytest.raises(DatabaseError):
                    live.tick(NOW)
        assert live.not_ready() == "Neo4j cannot be reached"
        live.tick(NOW + 60)
        assert live.not_ready() is None
        live.push("steps", step(1))
    assert kept and stored_xids(database, cluster) == kept


def test_a_nearly_full_disk_refuses_pushes(service):
    with service(min_free_mb=1e9) as live, pytest.raises(BusyError, match="nearly full"):
        live.push("steps", step(1))


def test_a_full_disk_refuses_pushes_and_corrupts_nothing(service, database, cluster, tmp_path):
    kept, usual = [], resource.getrlimit(resource.RLIMIT_FSIZE)
    with service() as live:
        live.tick(NOW)
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, usual[1]))
            with pytest.raises(BusyError):
                for number in range(1000):
                    live.push("agent", agent_report("n1", NOW, [f"{number:03}"]))
                    kept.append(f"{number:03}")
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, usual[1]))
            spots = live.tick(NOW).report.blind_spots
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        assert any("samples are not being stored" in spot for spot in spots)
    with service() as live:
        live.push("agent", agent_report("n1", NOW, ["later"]))
        assert not any("stored" in spot for spot in live.tick(NOW).report.blind_spots)
    assert kept and stored_xids(database, cluster) == [*kept, "later"]
    for path in tmp_path.glob("*.sqlite"):
        with closing(sqlite3.connect(path)) as sql:
            assert sql.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_one_service_owns_a_folder_and_a_newer_format_is_refused(service, tmp_path):
    with service(), pytest.raises(ConfigError, match="another graphsvc"):
        service()
    with closing(sqlite3.connect(tmp_path / "inbox.sqlite")) as sql:
        sql.execute("PRAGMA user_version = 2")
    with pytest.raises(ConfigError, match="newer graphsvc"):
        service()
