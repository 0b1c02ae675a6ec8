"""The statements for Neo4j Browser, on a simulated cluster with three faults."""

import uuid

import pytest
from neo4j.graph import Node, Path

from graphsvc.cypher import names_in, statement
from graphsvc.service.snapshot import diagnose_paths
from support import ROOT
from support.troubled_cluster import ROOTS, write_troubled_cluster

NAMES = [name.removeprefix("explore/") for name in names_in("explore")]


@pytest.fixture(scope="module")
def explore(database, tmp_path_factory):
    """Runs a statement with values typed into its first lines, as a user would."""
    cluster = f"test-{uuid.uuid4().hex}"
    folder = write_troubled_cluster(tmp_path_factory.mktemp("explore") / "incident")
    diagnose_paths([folder], database, cluster=cluster)

    def run(name, **values):
        text = statement(f"explore/{name}")
        for variable, value in {"cluster": cluster, **values}.items():
            assert f"'' AS {variable}" in text
            text = text.replace(f"'' AS {variable}", f"'{value}' AS {variable}")
        return database.run(text)

    run.cluster = cluster
    return run


def drawn(value):
    """The names of the nodes that Browser would show."""
    if isinstance(value, Node):
        return {value["name"]}
    parts = value.nodes if isinstance(value, Path) else value
    return set().union(*map(drawn, parts.values() if isinstance(parts, dict) else parts))


@pytest.mark.parametrize("name", NAMES)
def test_each_runs_as_it_is_and_is_checked_and_documented(name, explore):
    assert explore(name) or name == "unwatched_hosts"
    # Its limit on jobs may be spent on other tests' clusters, which have no routes.
    assert explore(name, cluster="") or name in ("unwatched_hosts", "rank_route")
    assert explore(name, cluster="no such cluster") == []
    assert any(each.startswith(f"test_{name}") for each in globals())
    assert f"`{name}`" in (ROOT / "docs/exploring.md").read_text()


def test_incidents_come_by_cost(explore):
    rows = explore("incidents")
    assert {row["root"] for row in rows} == set(ROOTS.values())
    assert rows[0]["root"] == ROOTS["cable"]
    assert rows[0]["since"].startswith("2026-09-21T14:2")


def test_an_incident_of_a_whole_job_with_no_clock_breaks_none(explore, database, cluster, tmp_path):
    losses = "".join(f"{step},0,{2.0 if step < 40 else 30.0}\n" for step in range(60))
    (tmp_path / "steps.csv").write_text(f"step,rank,loss\n{losses}")
    diagnose_paths([tmp_path], database, cluster=cluster)
    found = {name: explore(name, cluster=cluster) for name in NAMES}
    assert [row["since"] for row in found["incidents"]] == [None]
    assert [row["ways"] for row in found["incident_paths"]] == [[]]


def test_incident_paths_follow_the_traffic(explore):
    ways = {row["cause"].end_node["name"]: row["ways"][0] for row in explore("incident_paths")}
    kinds = {root: [n["name"].split("/")[0] for n in way.nodes] for root, way in ways.items()}
    assert kinds == {
        ROOTS["cable"]: ["job", "rank", "gpu", "nic", "link", "port", "switch", "port", "link"],
        ROOTS["gpu"]: ["job", "rank", "gpu"],
        ROOTS["rank"]: ["job", "rank"],
    }


def test_jobs_that_are_harmed_come_first(explore):
    rows = [(row["job"], row["state"], row["causes"]) for row in explore("jobs")]
    assert rows[0] == ("4096", "slow", [ROOTS["cable"]])
    assert rows[3:] == [("4110", "healthy", [])]


def test_findings_tell_the_explained_from_the_rest(explore):
    causes = [row for row in explore("findings") if row["role"] == "cause"]
    assert {row["explained_by"] for row in causes} == {*ROOTS.values(), None}
    assert not any(row["part"].startswith("link/") for row in causes)


def test_back_pressure_reaches_from_the_cable_to_the_nics(explore):
    names = drawn(explore("back_pressure"))
    assert {ROOTS["cable"], "switch/leaf-02", "switch/spine-03"} <= names
    assert any(name.startswith("nic/") for name in names)


def test_neighbours_are_those_of_each_root_or_of_a_chosen_part(explore):
    assert {row["centre"]["name"] for row in explore("neighbours")} == set(ROOTS.values())
    assert {"rack/r003", ROOTS["gpu"]} <= drawn(explore("neighbours", part="host/n0009"))


def test_placement_has_a_row_a_host(explore):
    assert {row["job"] for row in explore("placement")} == {"4096", "4101", "4107"}
    first, second = explore("placement", job="4101")
    assert first["host"] == "host/n0009"
    assert first["ranks"] + second["ranks"] == list(range(16))
    assert len(first["leaves"]) == 8


def test_rank_route_crosses_the_fabric_between_two_ranks(explore):
    (row,) = explore("rank_route", job="4096")
    assert row["near"].start_node["name"] == "rank/4096/0"
    assert row["near"].end_node == row["fabric"].start_node
    assert row["far"].end_node == row["fabric"].end_node
    assert any(name.startswith("switch/spine") for name in drawn(row["fabric"]))


def test_timeline_has_the_faults_in_the_order_that_they_began(explore):
    parts = [row["part"] for row in explore("timeline")]
    places = [parts.index(ROOTS[fault]) for fault in ("cable", "rank", "gpu")]
    assert places == sorted(places)


def test_repeat_offenders_are_hardware_only(explore):
    rows = {row["part"]: (row["incidents"], row["kinds"]) for row in explore("repeat_offenders")}
    assert rows == {ROOTS["cable"]: (1, ["link_errors"]), ROOTS["gpu"]: (1, ["gpu_thermal"])}


def test_unwatched_hosts_are_those_without_a_score(explore, database):
    assert explore("unwatched_hosts") == []
    forget = "MATCH (gpu:Gpu {cluster: $cluster, name: 'gpu/n0001/0'}) REMOVE gpu.anomaly_score"
    database.run(forget, {"cluster": explore.cluster}, write=True)
    (row,) = explore("unwatched_hosts")
    assert (row["host"], row["unwatched_gpus"], row["jobs"]) == ("host/n0001", 1, ["4096"])
