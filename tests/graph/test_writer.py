from dataclasses import replace

import pytest

from graphsvc.graph.clusters import prune
from graphsvc.graph.job_writer import EMPTY_LISTING_GRACE_S
from graphsvc.model.errors import DatabaseError
from graphsvc.model.records import GpuRecord, HostRecord, PartRef, RankRecord, Records
from support.topology import job, port, rails, series

UPLINK = "link/leaf0:99--spine:0"


def full():
    files = rails()
    files.hosts = [HostRecord("a", "r1", "east", "block", ("10.0.0.1",), {"bios": "7"})]
    metrics = Records(series=[series(PartRef("gpu", "a", "0"), PartRef("disk", "a", "sda"))])
    return {"files": files, "slurm": Records(jobs=[job()]), "metrics": metrics}


def status(site, name="job/1"):
    return site.nodes("job")[name]["status"]


def test_an_unchanged_cycle_runs_no_statement(site, database):
    assert site.update(**full()).changed
    before = database.statements_run
    assert not site.update(2000.0, **full()).changed
    assert database.statements_run == before


def test_a_restart_changes_nothing(site):
    site.update(**full())
    before = site.everything()
    site.restart()
    joined = site.update(2000.0, **full())
    assert site.everything() == before
    assert joined.resolve(PartRef("rank", "1", "3")) == "rank/1/3"


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("sources", [{}, {"files": Records(), "slurm": Records()}])
def test_absent_and_empty_sources_close_nothing(site, sources, restart):
    site.update(**full())
    hardware = site.nodes("link"), site.nodes("gpu"), site.nodes("switch")
    kinds = ("PLUGGED_INTO", "USES_NIC", "MEMBER_OF", "CONTAINS", "RUNS_ON", "SENDS_TO")
    before = [site.current(kind) for kind in kinds]
    if restart:
        site.restart()
    joined = site.update(2000.0, **sources)
    assert [site.current(kind) for kind in kinds] == before
    assert (site.nodes("link"), site.nodes("gpu"), site.nodes("switch")) == hardware
    assert status(site) == "running"
    assert joined.resolve(PartRef("gpu", "10.0.0.1", pci="0000:11:00")) == "gpu/a/1"


@pytest.mark.parametrize("restart", [False, True])
def test_a_cable_that_is_down_stays_and_one_that_moved_is_closed(site, restart):
    def update(now, cables):
        if restart:
            site.restart()
        site.update(now, files=replace(rails(), cables=cables))
        return [
            row[2:] for row in site.history("PLUGGED_INTO", "from", "until") if row[1] == UPLINK
        ]

    uplink, *rest = rails().cables
    update(1000.0, [uplink, *rest])
    assert update(2000.0, rest) == update(2500.0, rest[::-1]) == [(0.0, None)] * 2
    assert site.nodes("link")[UPLINK]["missing_since"] == 2000.0
    update(3000.0, [uplink, *rest])
    assert "missing_since" not in site.nodes("link")[UPLINK]
    assert update(4000.0, [replace(uplink, b=port("spine", 7)), *rest]) == [(0.0, 4000.0)] * 2
    assert ("port/spine/7", "link/leaf0:99--spine:7", 4000.0) in site.current(
        "PLUGGED_INTO", "from"
    )
    assert update(5000.0, [uplink, *rest]) == [(0.0, 4000.0), (5000.0, None)] * 2


def test_devices_are_followed_from_place_to_place(site):
    site.update(files=Records(gpus=[GpuRecord("a", 0, "GPU-x", facts={"serial": "1"})]))
    site.update(2000.0, files=Records(gpus=[GpuRecord("b", 0, "GPU-x"), GpuRecord("b", 1)]))
    site.update(3000.0, files=Records(gpus=[GpuRecord("a", 0, "GPU-y")]))
    site.update(4000.0, files=Records(gpus=[GpuRecord("a", 0, "GPU-z")]))
    assert site.history("INSTALLED_IN", "from", "until", label="Device") == [
        ("device/GPU-x", "gpu/a/0", 0.0, 2000.0),
        ("device/GPU-x", "gpu/b/0", 2000.0, None),
        ("device/GPU-y", "gpu/a/0", 3000.0, 4000.0),
        ("device/GPU-z", "gpu/a/0", 4000.0, None),
    ]
    assert "serial" not in site.nodes("gpu")["gpu/a/0"]


def test_a_change_keeps_the_scores(site):
    site.update(files=Records(hosts=[HostRecord("a", "r1")]))
    site.query("MATCH (h:Host {cluster: $cluster, name: 'host/a'}) SET h.anomaly_score = 0.5")
    site.update(2000.0, files=Records(hosts=[HostRecord("a", "r2")]))
    assert site.nodes("host")["host/a"]["anomaly_score"] == 0.5
    assert site.current("CONTAINS") == [("rack/r2", "host/a")]


def test_a_new_job_touches_nothing_else(site, database, monkeypatch):
    sources = full()
    site.update(**sources)
    written, write = [], database.write
    monkeypatch.setattr(database, "write", lambda n, **p: written.append(str(p)) or write(n, **p))
    site.update(2000.0, **sources | {"slurm": Records(jobs=[job(), job("2", "a")])})
    assert "rank/2/1" in "".join(written)
    assert not any(word in "".join(written) for word in ("job/1", "rank/1/", "gpu/", "link/"))


@pytest.mark.parametrize("restart", [False, True])
def test_a_job_that_leaves_the_listing_has_ended(site, restart):
    site.update(files=rails(), slurm=Records(jobs=[job(), job("2")]))
    if restart:
        site.restart()
    site.update(2000.0, files=rails(), slurm=Records(jobs=[job("2")]))
    assert (status(site), status(site, "job/2")) == ("ended", "running")
    assert {(r[0][:6], r[2]) for r in site.history("RUNS_ON", "until")} == {
        ("rank/1", 2000.0),
        ("rank/2", None),
    }
    accounting = Records(jobs=[job(status="failed", end=1900.0, gpus=None)])
    site.update(3000.0, files=rails(), slurm=Records(jobs=[job("2")]), sacct=accounting)
    assert status(site) == "failed"
    assert {row[2] for row in site.history("SENDS_TO", "until")} == {1900.0, None}


def test_a_listing_that_stays_empty_ends_the_last_job(site):
    site.update(slurm=Records(jobs=[job()]))
    site.update(2000.0, slurm=Records())
    site.update(2000.0 + EMPTY_LISTING_GRACE_S, slurm=Records())
    assert site.nodes("job")["job/1"]["end"] == 2000.0


@pytest.mark.parametrize("fails_at", range(1, 24, 4))
def test_an_update_that_failed_halfway_is_completed(site, database, monkeypatch, fails_at):
    write, left = database.write, iter(range(fails_at))

    def failing(name, **parameters):
        if next(left, None) is None:
            raise DatabaseError("gone")
        return write(name, **parameters)

    with monkeypatch.context() as patch, pytest.raises(DatabaseError):
        patch.setattr(database, "write", failing)
        site.update(**full())
    site.update(**full())
    counts = [len(site.history(kind)) for kind in ("PLUGGED_INTO", "RUNS_ON", "SENDS_TO")]
    assert counts == [12, 4, 4]


def test_prune_takes_only_what_had_ended(site, database, cluster):
    uplink, *rest = rails().cables
    log = Records(ranks=[RankRecord("logged", 0, "a", 0)])
    site.update(files=rails(), slurm=Records(jobs=[job(), job("2")]), log=log)
    files = replace(rails(), cables=[replace(uplink, b=port("spine", 7)), *rest])
    listing = [job(status="completed", end=1500.0), job("2")]
    site.update(2000.0, files=files, slurm=Records(jobs=listing))
    prune(database, cluster, 1400.0)
    assert len(site.nodes("job")) == 3
    prune(database, cluster, 2001.0)
    assert list(site.nodes("job")) == ["job/2"]
    assert list(site.nodes("attempt", "Attempt")) == ["attempt/2/100"]
    assert (len(site.nodes("rank")), len(site.history("PLUGGED_INTO"))) == (4, 12)
    assert UPLINK not in site.nodes("link")
    site.update(3000.0, files=rails(), slurm=Records(jobs=[job(start=2900.0), job("2")]))
    assert len(site.current("RUNS_ON")) == 8


def test_a_load_of_many_batches_says_how_far_it_is(site, monkeypatch, caplog):
    monkeypatch.setattr("graphsvc.graph.sync.BATCH", 5)
    with caplog.at_level("INFO", "graphsvc.graph.sync"):
        site.update(**full())
    assert caplog.messages[:2] == ["loading the graph: 5 nodes", "loading the graph: 10 nodes"]
    counts = [len(site.history(kind)) for kind in ("PLUGGED_INTO", "RUNS_ON", "SENDS_TO")]
    assert counts == [12, 4, 4]
