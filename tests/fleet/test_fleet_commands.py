"""A folder is diagnosed once, and then read through the commands and GraphQL."""

import json
import uuid

import pytest

from graphsvc.cli.main import main
from graphsvc.client import Client
from graphsvc.graph.clusters import drop_cluster
from graphsvc.sim import Fault, write_incident
from support.simulated import two_jobs


@pytest.fixture(scope="module")
def capped(database, tmp_path_factory):
    folder, cluster = tmp_path_factory.mktemp("capped"), f"test-{uuid.uuid4().hex[:12]}"
    write_incident(two_jobs(Fault("power_cap", severity=0.25, onset=900)), folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRAPHSVC_NEO4J_URI", database.address.uri)
        patch.setenv("GRAPHSVC_NEO4J_PASSWORD", database.address.password)
        with Client.from_folder(folder, cluster=cluster) as client:
            yield client
    drop_cluster(database, cluster)


@pytest.fixture
def ask(capped, capsys):
    def ask(*words):
        assert main([*map(str, words), "--cluster", capped.cluster]) == 0
        out = capsys.readouterr().out
        return json.loads(out) if "--json" in words else out

    return ask


def test_a_folders_slowdown_is_charged_to_its_incident(ask):
    report = ask("goodput", "--json")
    (loss,) = (each for each in report["losses"] if each["incident"])
    assert (loss["kind"], loss["jobs"]) == ("power_cap", ["1", "2"])
    # A fifth of the time of 120 GPUs, for a quarter of an hour.
    assert loss["gpu_hours"] == pytest.approx(6, rel=0.2)
    assert report["until"].endswith("Z")
    assert [job["job"] for job in ask("goodput", "--json", "--job", "2")["jobs"]] == ["2"]


def test_power_shows_the_cap_and_never_calls_a_partial_sum_within_budget(ask, capped, tmp_path):
    racks = [rack["part"] for rack in ask("power", "--json")["racks"]]
    config = tmp_path / "site.toml"
    config.write_text(f'[fleet.power_budget_kw]\nrack = 500\njob = 500\n"{racks[0]}" = 1\n')
    report = ask("power", "--json", "--config", config)
    assert [rack["status"] for rack in report["racks"]] == ["over", *["unknown"] * (len(racks) - 1)]
    assert {job["status"] for job in report["jobs"]} == {"within"}
    assert report["total"]["kw"] == pytest.approx(sum(rack["kw"] for rack in report["racks"]))
    assert [cap["incident"] for cap in report["caps"]] == list(capped.incidents().id)
    assert ask("reliability", "--json")["faults"]["count"] == 0


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("goodput", "Faults cost"),
        ("reliability", "too little data"),
        ("spares", "too small for a slice"),
        ("power", "A fleet-wide power cap"),
    ],
)
def test_each_report_reads_as_text(ask, command, said):
    assert said in ask(command)


def test_graphql_agrees_with_the_commands(ask, capped):
    answer = capped.graphql(
        """query($cluster: String) {
          goodput(cluster: $cluster, period: hour) { until total { goodput } }
          reliability(cluster: $cluster) { verdict interruptions { count } }
          spares(cluster: $cluster) { sliceGpus }
          power(cluster: $cluster) { total { kw } }
        }""",
        cluster=capped.cluster,
    )
    goodput = ask("goodput", "--json")
    assert answer["goodput"]["until"] == goodput["until"]
    assert answer["goodput"]["total"]["goodput"] == pytest.approx(goodput["total"]["goodput"])
    assert answer["reliability"] == {"verdict": "too little data", "interruptions": {"count": 0}}
    assert answer["spares"] == {"sliceGpus": 64}
    assert answer["power"]["total"]["kw"] == ask("power", "--json")["total"]["kw"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("power --cluster absent", "no cluster named 'absent'"),
        ("goodput --since yesterday", "is not a time"),
        ("reliability --hosts 4", "go with --import"),
        ("reliability --import absent.csv", "absent.csv"),
    ],
)
def test_bad_arguments_get_one_line(cli_env, capsys, words, cause):
    assert main(words.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
