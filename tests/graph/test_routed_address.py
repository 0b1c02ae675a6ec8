"""`neo4j://` asks the server for a routing table. Here that names the single server itself."""

import json

from graphsvc.cli.main import main
from graphsvc.graph.clusters import list_clusters
from graphsvc.sim import Fault, Scenario, write_incident


def test_a_neo4j_address_serves_a_whole_diagnosis(
    database, cluster, cli_env, monkeypatch, capsys, tmp_path
):
    _, _, server = database.address.uri.partition("://")
    monkeypatch.setenv("GRAPHSVC_NEO4J_URI", f"neo4j://{server}")
    scenario = Scenario(32, faults=[Fault("gpu_thermal", 0.4)])
    (cause,) = write_incident(scenario, tmp_path / "case").causes
    assert main(["diagnose", str(tmp_path / "case"), "--json", "--cluster", cluster]) == 0
    (incident,) = json.loads(capsys.readouterr().out)["incidents"]
    assert incident["root"] in cause.roots
    assert [each.gpus for each in list_clusters(database) if each.name == cluster] == [32]
