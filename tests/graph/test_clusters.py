import json

import pytest

from graphsvc.cli.main import main
from graphsvc.graph import clusters
from graphsvc.graph.writer import TopologyWriter
from graphsvc.model.errors import ConfigError, InputError
from graphsvc.model.records import CommunicatorRecord, Records
from support.topology import job, rails


def count(database, cluster):
    labels = ("Part", "Attempt", "Communicator", "Device", "Finding", "Incident", "Cluster")
    text = "MATCH (n:{} {{cluster: $c}}) WHERE n.name IS NOT NULL RETURN count(n) AS n"
    return sum(database.run(text.format(label), {"c": cluster})[0]["n"] for label in labels)


def test_a_snapshot_replaces_its_namesake_and_no_other(database, site, monkeypatch):
    monkeypatch.setattr(clusters, "BATCH", 7)
    name = f"{site.cluster}-snapshot"
    jobs = Records(jobs=[job()], communicators=[CommunicatorRecord("1", "all", (0, 1))])
    site.update(files=rails(), slurm=jobs)
    before = site.everything()
    clusters.begin_snapshot(database, name)
    TopologyWriter(database, name).update({"files": rails(), "slurm": jobs}, 0.0)
    create = "CREATE (:Finding {cluster: $c, name: 'f'}), (:Incident {cluster: $c, name: 'i'})"
    database.run(create, {"c": name}, write=True)
    clusters.begin_snapshot(database, name)
    assert count(database, name) == 1
    with pytest.raises(ConfigError, match="snapshot"):
        clusters.begin_live(database, name)
    clusters.drop_cluster(database, name)
    assert count(database, name) == 0
    assert site.everything() == before


def test_a_snapshot_never_replaces_a_live_cluster(database, site):
    site.update(files=rails())
    with pytest.raises(InputError, match="live"):
        clusters.begin_snapshot(database, site.cluster)
    assert len(site.nodes("gpu")) == 4


def test_the_commands(database, cluster, cli_env, capsys):
    clusters.begin_snapshot(database, cluster)
    TopologyWriter(database, cluster).update({"files": rails()}, 0.0)
    assert main(["cluster", "list", "--json"]) == 0
    (ours,) = [each for each in json.loads(capsys.readouterr().out) if each["name"] == cluster]
    assert (ours["mode"], ours["hosts"], ours["gpus"], ours["switches"]) == ("snapshot", 2, 4, 3)
    assert main(["cluster", "list"]) == 0
    assert cluster in capsys.readouterr().out
    assert main(["cluster", "drop", cluster]) == 0
    assert main(["cluster", "drop", cluster]) == 2
    assert "no cluster" in capsys.readouterr().err
