"""The notebook client, on a folder and on a service."""

import socket
import uuid

import pandas as pd
import pytest

from graphsvc.client import Client, client
from graphsvc.model.errors import (
    ConfigError,
    DatabaseError,
    GraphsvcError,
    InputError,
    NotFoundError,
)
from support.api import app_of, served
from support.live_cluster import live_cluster
from support.troubled_cluster import ROOTS, write_troubled_cluster

ODD_NAME = r"<script>$\frac{$'}) DETACH DELETE n"


@pytest.fixture(scope="module")
def folder(database, tmp_path_factory):
    files = write_troubled_cluster(tmp_path_factory.mktemp("client") / "incident")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRAPHSVC_NEO4J_URI", database.address.uri)
        patch.setenv("GRAPHSVC_NEO4J_PASSWORD", database.address.password)
        opened = Client.from_folder(files, cluster=f"test-{uuid.uuid4().hex}")
    with opened:
        yield opened


def texts(figure):
    figure.draw_without_rendering()
    return [text.get_text() for text in figure.findobj(lambda each: hasattr(each, "get_text"))]


def test_jobs_and_incidents_are_tables_with_typed_columns(folder, monkeypatch):
    monkeypatch.setattr(client, "LARGEST_PAGE", 2)
    jobs, incidents = folder.jobs().set_index("id"), folder.incidents()

    states = {"4096": "slow", "4101": "slow", "4107": "hung", "4110": "healthy"}
    assert jobs["state"].to_dict() == states
    assert jobs.loc["4096", "slowdown"] == pytest.approx(2, rel=0.05)
    assert set(incidents["root"]) == set(ROOTS.values())
    assert incidents["gpu_hours_lost"].is_monotonic_decreasing
    assert str(incidents["since"].dt.tz) == "UTC"
    assert list(folder.incidents("resolved").columns) == list(incidents.columns)
    assert list(folder.warnings()["kind"]) == ["link_errors"]


def test_a_hot_gpu_stands_out_in_its_evidence_its_series_and_its_jobs_ranks(folder):
    incident = folder.incidents().set_index("root").loc[ROOTS["gpu"], "id"]
    heat = folder.series(ROOTS["gpu"], ["temperature"]).iloc[-1]
    ranks = folder.ranks(4101, "compute_time_s")
    slowest = ranks.loc[ranks["over_peers"].idxmax()]

    assert ROOTS["gpu"] in set(folder.evidence(incident)["part"])
    assert list(folder.alternatives(incident).columns) == ["root", "confidence", "why_not"]
    assert "cause" in set(folder.findings(ROOTS["gpu"])["role"])
    assert heat["value"] > heat["peers_high"] > heat["peers_low"]
    assert isinstance(heat["time"], pd.Timestamp)
    assert (slowest["host"], slowest["rank"] % 8) == ("host/n0009", 4)


def test_figures_show_the_path_the_signals_and_the_ranks(folder):
    incident = folder.incidents().set_index("root").loc[ROOTS["cable"], "id"]

    assert "LINK\nleaf-02:swp7\nspine-03:swp2" in texts(folder.draw_path(incident))
    assert {"job/4096: step time", "onset"} <= set(texts(folder.draw_evidence(incident)))
    assert len(folder.draw_signals(ROOTS["gpu"], ["clock", "power"]).axes) == 2
    assert "n0009" in texts(folder.draw_ranks("4101"))
    assert folder.draw_path(incident)._repr_png_().startswith(b"\x89PNG")


def test_cypher_reads_its_own_cluster_and_cannot_write(folder):
    hosts = "MATCH (host:Host {cluster: $cluster}) WHERE host.name = $name RETURN host"

    assert folder.cypher(hosts, name="host/n0001")["host"][0]["caption"] == "n0001"
    assert list(folder.cypher(hosts, name=ODD_NAME).columns) == ["host"]
    with pytest.raises(DatabaseError, match="read"):
        folder.cypher("MATCH (job:Job {cluster: $cluster}) DETACH DELETE job")
    assert len(folder.jobs()) == 4


@pytest.mark.parametrize(
    ("ask", "error", "words"),
    [
        (lambda c: c.series("gpu/nowhere/0"), NotFoundError, "no part 'gpu/nowhere/0'"),
        (lambda c: c.series(ROOTS["gpu"], ["heat"]), InputError, "'heat' is no signal"),
        (lambda c: c.evidence("123"), NotFoundError, "no incident '123'"),
        (lambda c: c.ranks("9"), NotFoundError, "no job '9'"),
        (lambda c: c.draw_signals("rack/r001"), NotFoundError, "no samples"),
        (lambda c: c.graphql("{ nothing }"), InputError, "nothing"),
    ],
)
def test_a_wrong_name_is_an_error_that_says_so(folder, ask, error, words):
    with pytest.raises(error, match=words):
        ask(folder)


def test_a_part_without_samples_has_an_empty_table(folder):
    empty = folder.series("rack/r001")

    assert empty.empty
    assert list(empty.columns) == list(folder.series(ROOTS["gpu"]).columns)


def test_a_jobs_name_is_only_text(cli_env, cluster, tmp_path):
    rows = [(step, rank, ODD_NAME, 1.0) for step in range(30) for rank in range(2)]
    table = pd.DataFrame(rows, columns=["step", "rank", "job", "compute_time_s"])
    table.to_csv(tmp_path / "steps.csv", index=False)

    with Client.from_folder(tmp_path, cluster=cluster) as opened:
        assert list(opened.jobs()["id"]) == [ODD_NAME]
        assert f"job/{ODD_NAME}: compute time" in texts(opened.draw_ranks(ODD_NAME))
    with pytest.raises(InputError, match="absent"):
        Client.from_folder(tmp_path / "absent")


def test_a_service_answers_as_a_folder_does(
    folder, cli_env, database, cluster, tmp_path, monkeypatch
):
    monkeypatch.setenv("GRAPHSVC_TOKEN", "a-token-that-is-long-enough")
    with live_cluster(database, cluster, tmp_path) as live, served(app_of(live.service)) as address:
        url = f"http://{address}"
        root = live.break_cable().root
        with Client.from_url(url) as service:
            assert list(service.incidents()["root"]) == [root]
            assert service.series(root, ["link_errors"])["value"].max() > 0
            assert service.cypher("RETURN $cluster AS name")["name"][0] == cluster
        with Client.from_url(f"{url}/graphql", cluster=folder.cluster) as stored:
            pd.testing.assert_frame_equal(stored.incidents(), folder.incidents())
            assert stored.blind_spots() == folder.blind_spots()
        with pytest.raises(ConfigError, match="needs a token"):
            Client.from_url(url, token="wrong")
        with pytest.raises(NotFoundError, match="elsewhere"):
            Client.from_url(url, cluster="elsewhere")
        with pytest.raises(GraphsvcError, match="no GraphQL answer"):
            Client.from_url(f"{url}/wrong")


def test_a_service_that_is_away_is_one_line():
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        with pytest.raises(GraphsvcError, match="cannot be reached"):
            Client.from_url(f"http://127.0.0.1:{unanswered.getsockname()[1]}")
    with pytest.raises(ConfigError, match="not an address"):
        Client.from_url("graphsvc:8080")
