"""The views, on a graph that changes."""

import pytest

from graphsvc.incidents.history import IncidentHistory
from graphsvc.model.errors import InputError, NotFoundError
from graphsvc.model.findings import JobHealth
from graphsvc.model.records import Records
from graphsvc.model.report import Incident
from graphsvc.service.views import Views
from support.topology import Site, job, rails


@pytest.fixture
def site(database, cluster):
    site = Site(database, cluster)
    site.update(1000, cables=rails("abc"), slurm=Records(jobs=[job(hosts="ab")]))
    return site


@pytest.fixture
def views(site):
    return Views(site.database, site.cluster)


@pytest.fixture
def diagnosed(site):
    """Call it with a time and the roots that are found then."""
    history = IncidentHistory(site.database, site.cluster, 1000, live=False)

    def update(now, *roots):
        found = [Incident(root, "gpu_thermal", "hardware", 0.99, now, ["1"]) for root in roots]
        history.update(found, {"1": JobHealth("1", "slow")}, now, lambda _: [], lambda _: [])

    return update


def test_a_requeued_job_is_seen_where_it_ran_at_the_time(site, views):
    site.update(2000, cables=rails("abc"), slurm=Records(jobs=[job(hosts="ac", start=1900.0)]))
    assert [each.hosts for each in views.attempts(["1"])["1"]] == [["a", "b"], ["a", "c"]]
    for at, host, other in ((500, "b", "c"), (1950, "c", "b")):
        assert views.ranks("1", at).items[2].gpu == f"gpu/{host}/0"
        assert views.rank_map("1", at=at).hosts == ["host/a", f"host/{host}"]
        assert f"nic/{host}/mlx5_0" in views.route("1", 0, 2, at).path
        assert views.blast_radius(f"host/{host}", at).gpus == 4
        assert views.blast_radius(f"host/{other}", at).jobs == []
    assert views.ranks("1").items[2].gpu == "gpu/c/0"
    assert (views.jobs(at=50).total, views.jobs(at=500).total) == (0, 1)
    assert not views.route("1", 0, 2, 50).complete
    assert [each.kind for each in views.changes(1000, kinds=["job_started"])] == ["job_started"]


def test_an_ended_job_keeps_its_last_placement(site, views):
    ended = job(hosts="ab", status="completed", end=1500.0)
    site.update(2000, cables=rails("abc"), slurm=Records(jobs=[ended]))
    assert views.ranks("1").items[3].gpu == "gpu/b/1"
    assert views.route("1", 0, 3).complete
    assert views.blast_radius("host/a", 1600).jobs == []


def test_a_new_incident_does_not_shift_the_next_page(views, diagnosed):
    diagnosed(1000, "gpu/a/0", "gpu/a/1", "gpu/b/0")
    page = views.incidents(first=2)
    diagnosed(1030, "gpu/a/0", "gpu/a/1", "gpu/b/0", "gpu/b/1")
    rest = views.incidents(first=2, after=page.next)
    roots = sorted(each.root for each in page.items + rest.items)
    assert (roots, rest.total, rest.next) == (["gpu/a/0", "gpu/a/1", "gpu/b/0"], 4, None)


def test_what_people_add_outlives_the_next_diagnosis(views, diagnosed):
    diagnosed(1000, "gpu/a/0")
    incident = views.incidents().items[0].id
    views.acknowledge(incident, "ana")
    views.annotate(incident, "ana", " fan swapped ")
    views.silence(incident, "ana", 600)
    diagnosed(1030, "gpu/a/0")
    after = views.incident(incident)
    assert (after.acknowledged_by, after.notes[0].text) == ("ana", "fan swapped")
    assert after.silenced_until > after.acknowledged_at
    assert views.silence(incident, "ana", 0).silenced_until is None
    with pytest.raises(InputError):
        views.annotate(incident, "ana", " ")
    with pytest.raises(NotFoundError):
        views.acknowledge("nothing", "ana")


def test_a_resolution_by_hand_stands_unless_the_cause_is_seen_again(views, diagnosed, monkeypatch):
    diagnosed(1000, "gpu/a/0", "gpu/b/0")
    monkeypatch.setattr(views, "now", lambda: 1020.0)
    for each in views.incidents().items:
        assert views.resolve(each.id, "ana").status == "resolved"
    diagnosed(1200, "gpu/a/0")
    found = {each.root: (each.status, each.resolved_by) for each in views.incidents().items}
    assert found == {"gpu/a/0": ("open", None), "gpu/b/0": ("resolved", "ana")}
