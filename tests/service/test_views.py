"""The views, on a simulated incident that was read from files."""

import base64
import uuid
from itertools import pairwise

import pytest

from graphsvc.graph.clusters import drop_cluster
from graphsvc.model.errors import InputError, LimitError, NotFoundError
from graphsvc.service.views import Views
from graphsvc.sim import Fault
from support.simulated import diagnose_scenario, two_jobs


@pytest.fixture(scope="module")
def views(database, tmp_path_factory):
    # A quote in the name, which the statement for Neo4j Browser has to escape.
    cluster = f"test-'\\u0027\"$id-{uuid.uuid4().hex[:8]}"
    scenario = two_jobs(Fault("host_link_errors", job="1"), fabric="roce")
    case = diagnose_scenario(scenario, tmp_path_factory.mktemp("views"), database, cluster)
    yield Views(database, cluster, flow=case.flow)
    drop_cluster(database, cluster)


@pytest.fixture(scope="module")
def stored(views):
    """The same cluster, as another process sees it: without samples."""
    return Views(views.database, views.cluster)


@pytest.fixture(scope="module")
def incident(views):
    (only,) = views.incidents().items
    return only


def walk(read, **filters):
    items, after = [], None
    while True:
        page = read(after=after, **filters)
        items += page.items
        if not (after := page.next):
            assert page.total == len(items)
            return items


def test_the_overview_puts_the_harmed_job_first(stored):
    overview = stored.overview()
    assert [(job.id, job.state) for job in overview.jobs] == [("1", "slow"), ("2", "healthy")]
    (incident,) = overview.incidents
    assert (overview.mode, incident.kind, incident.status) == ("snapshot", "link_errors", "open")
    assert [(each.job_id, each.gpus, each.hosts) for each in incident.victims] == [("1", 96, 12)]


def test_pages_neither_skip_nor_repeat(views, incident):
    gpus = [part.name for part in walk(views.parts, kind="gpu", first=50)]
    assert gpus == sorted(set(gpus)) and len(gpus) == 128
    assert [job.id for job in walk(views.jobs, first=1)] == ["1", "2"]
    assert [rank.rank for rank in walk(views.ranks, job_id="2", first=7)] == list(range(24))
    assert incident.root in [part.name for part in walk(views.parts, anomalous=True, first=20)]
    alerts = walk(views.alerts, incident=incident, first=25)
    assert alerts and sorted(each.fingerprint for each in alerts) == sorted(incident.alerts)


@pytest.mark.parametrize("key", [b"", b"{}", b'["a"]', b"[1, 2]", b'[99999999999999999999, "a"]'])
def test_a_cursor_of_another_list_is_refused(views, key):
    with pytest.raises(InputError, match="not a cursor"):
        views.jobs(after=base64.urlsafe_b64encode(key).decode() or "é")


def test_what_is_unknown_or_too_large_is_named(views):
    for read in (views.part, views.job, views.incident, views.blast_radius, views.rank_map):
        with pytest.raises(NotFoundError, match="'nothing'"):
            read("nothing")
    with pytest.raises(NotFoundError, match="rank/1/96"):
        views.route("1", 0, 96)
    with pytest.raises(NotFoundError, match="no cluster named"):
        Views(views.database, "nowhere").overview()
    with pytest.raises(InputError, match="link_errors"):
        views.incidents(kind="link_error")
    with pytest.raises(InputError, match="'heat' is no signal"):
        views.series("gpu/n0001/0", ["heat"])
    with pytest.raises(LimitError):
        views.parts(first=1001)


def test_incidents_are_filtered(views, incident):
    kept = [
        {"job": "1"},
        {"root": incident.root, "kind": "link_errors", "blame": "hardware", "status": "open"},
        {"at": incident.since},
        {"since": incident.since + 60},
    ]
    dropped = [{"job": "2"}, {"blame": "workload"}, {"at": incident.since - 1}, {"until": 5.0}]
    assert [views.incidents(**each).total for each in kept + dropped] == [1] * 4 + [0] * 4


def test_a_host_has_the_incidents_of_its_cables(views, incident):
    host = "host/" + incident.path[2].split("/")[1]
    found = views.incidents_of([host, incident.root, "job/1", "job/2"])
    assert [len(each) for each in found.values()] == [1, 1, 1, 0]


def test_search_finds_names_identifiers_and_incidents(views, incident):
    gpu = views.parts(kind="gpu", first=1).items[0]
    host = gpu.properties["host"]
    assert views.search(f"{host.upper()}.example.org")[0].name == f"host/{host}"
    assert [hit.name for hit in views.search(gpu.properties["uuid"].upper())] == [gpu.name]
    assert [hit.kind for hit in views.search(incident.id)] == ["incident"]
    assert views.search("1")[0].name == "job/1"
    assert views.search(" ") == views.search(".*") == []


def test_a_route_follows_edges_of_the_graph(views):
    assert [name.split("/")[0] for name in views.route("1", 0, 1).path][2] == "nvlink"
    route = views.route("1", 0, 95)
    assert route.complete and (route.path[0], route.path[-1]) == ("rank/1/0", "rank/1/95")
    assert any(name.startswith("switch/spine") for name in route.path)
    around = views.neighbours(route.path, first=1000)
    for here, there in pairwise(route.path):
        assert there in [each.part.name for each in around[here]]


def test_a_blast_radius_holds_the_jobs_that_depend_on_the_part(views, incident):
    def jobs(part):
        return [each.job.id for each in views.blast_radius(part).jobs]

    assert all("1" in jobs(part) for part in incident.path)
    spine = next(name for name in views.route("1", 0, 95).path if name.startswith("switch/spine"))
    assert jobs(spine) == ["1"]
    host = views.blast_radius(views.ranks("2").items[8].host)
    assert (host.gpus, host.jobs[0].ranks) == (24, list(range(8, 16)))


def test_a_cable_has_the_series_of_its_ends(views, stored, incident):
    recent = views.series(incident.root, ["link_errors"], since=incident.since + 60)
    assert {each.part.split("/")[0] for each in recent} == {"nic", "port"}
    worst = max(recent, key=lambda each: each.values[-1])
    assert worst.values[-1] > worst.high[-1] and min(worst.times) >= incident.since + 60
    assert stored.series(incident.root) == []
    assert stored.evidence_series([incident.id])[incident.id][0].signal == "pace"


def test_a_job_and_a_rank_have_their_step_records(views):
    for part in ("job/1", "rank/1/5"):
        (steps,) = views.series(part, ["step_time_s"])
        assert steps.values[-2] > 1.2 * steps.values[1]


def test_a_rank_map_falls_back_on_scores(views, stored):
    heat = views.rank_map("2", "temperature")
    assert (heat.ranks, heat.host_indexes[7:9], len(heat.hosts)) == (list(range(24)), [0, 1], 3)
    assert all(30 < value < 90 for value in heat.values)
    assert stored.rank_map("2").measures == ["anomaly_score"]


def test_the_past_is_diagnosed_again_only_where_there_are_samples(views, stored, incident):
    before, after = incident.since - 120, incident.since + 400
    earlier = views.diagnose("1", before)
    assert (earlier.jobs[0].state, earlier.incidents) == ("healthy", [])
    for each in (views, stored):
        assert [found.root for found in each.diagnose("1", after).incidents] == [incident.root]
    earlier = stored.diagnose("1", before)
    assert (earlier.jobs[0].state, earlier.incidents) == ("unknown", [])
    assert stored.diagnose("2").incidents == []
    assert stored.diagnose("2", stored.now() + 9000).at == stored.now()


def test_changes_show_the_onset(views, incident):
    changes = views.changes(incident.since - 60, kinds=["incident_opened", "finding_opened"])
    assert {f"incident/{incident.id}", incident.root} <= {each.subject for each in changes}


def test_the_statement_for_the_browser_runs_as_it_is(views, incident):
    assert {row["part"]["name"] for row in views.database.run(incident.cypher)} == {*incident.path}
