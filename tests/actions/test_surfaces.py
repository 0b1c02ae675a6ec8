"""The command line, GraphQL and the running service."""

import io
import json
import sys
import time

import pytest
from fastapi.testclient import TestClient
from filelock import FileLock

from graphsvc.cli.main import main
from graphsvc.graph.clusters import prune_incidents
from graphsvc.service.config import Config
from graphsvc.service.live import LiveService
from graphsvc.sim import Fault
from graphsvc.web.app import create_app
from support.action_site import PERSON, ActionSite, approve_first
from support.components.daemons import eventually
from support.live_cluster import JOB, live_cluster


@pytest.fixture
def site(database, cluster, tmp_path):
    """On the wall clock, as a command is."""
    return ActionSite(database, cluster, tmp_path, time.time() - 30)


@pytest.fixture
def command(site, cli_env, capsys):
    def command(*words, status=0, served=site.cluster):
        config = site.folder / "graphsvc.toml"
        config.write_text(
            f'cluster = "{served}"\n[actions]\ndry_run = false\n'
            f"slurm.scontrol = {json.dumps(site.scontrol)}\n"
        )
        assert main(["action", *words, "--config", str(config)]) == status
        said = capsys.readouterr()
        return json.loads(said.out) if "--json" in words else said.out + said.err

    return command


def test_from_proposal_to_resume(site, command):
    assert "No incident is open" in command("propose")
    incident = site.fault("gpu/n1/0")
    assert "No new job starts on n1 (2 GPUs)" in command("propose")
    drain, requeue = (each["id"] for each in command("propose", incident, "--json")[0]["actions"])
    assert "must be done first" in command("approve", requeue, status=3)
    terms = command("show", drain, "--json")["terms"]
    assert terms in command("show", drain)
    assert "are not an action's terms" in command("approve", drain, "--terms", "", status=2)
    rehearsal = site.remediation(dry_run=True).action(drain).terms
    assert "shown as a dry run" in command("approve", drain, "--terms", rehearsal, status=3)
    assert command("approve", drain, "--terms", terms, "--json")["holding"]
    assert "Drain n1 (still out of service)" in command("list")
    command("reject", requeue, "--reason", "[bold]not\x1b[2J now")
    assert "rejected: [bold]not?[2J now" in command("show", requeue)
    assert [each["id"] for each in command("list", "--state", "done", "--json")] == [drain]
    site.heal()
    assert "has changed" in command("resume", "n1", "--terms", terms, status=3)
    assert "n1 is resumed" in command("resume", "n1")
    assert "no action 'x'" in command("show", "x", status=2)
    assert "no cluster named" in command("list", served=f"{site.cluster}-not", status=2)


def test_the_breaker_is_tripped_and_reset_by_hand(command):
    assert "maintenance" in command("breaker", "trip", "--reason", "maintenance")
    assert "The breaker tripped" in command("list")
    assert command("breaker", "reset", "--json")["tripped"] is None


@pytest.mark.parametrize(("answer", "status", "drained"), [("\n", 3, []), ("y\n", 0, ["n1"])])
def test_a_terminal_shows_the_blast_radius_and_asks(
    site, command, monkeypatch, answer, status, drained
):
    drain = site.remediation().propose(site.fault("gpu/n1/0"), PERSON).actions[0]
    terminal = io.StringIO(answer)
    terminal.isatty = lambda: True
    monkeypatch.setattr("sys.stdin", terminal)
    assert "Left running there: job 1" in command("approve", drain.id, status=status)
    assert site.drained == drained


def test_a_terminal_approves_only_what_it_showed(site, command, monkeypatch):
    drain = site.remediation().propose(site.fault("gpu/n1/0"), PERSON).actions[0]

    class Pondering(io.StringIO):
        def isatty(self):
            site.move("2", ("n1", "n6"))
            site.tick(1)
            return True

    monkeypatch.setattr("sys.stdin", Pondering("y\n"))
    assert "what was approved has changed" in command("approve", drain.id, status=3)
    assert site.drained == []


def test_another_clusters_configuration_runs_nothing(site, command):
    drain = site.remediation().propose(site.fault("gpu/n1/0"), PERSON).actions[0]
    assert "dry run" in command("approve", drain.id, "--cluster", site.cluster, served="other")
    assert site.drained == []


def test_graphql_reads_with_one_right_and_acts_with_another(site, monkeypatch):
    rights = {"viewer": ["read"], "operator": ["read", "act"]}
    for name in rights:
        monkeypatch.setenv(name.upper(), name * 8)
    tokens = [{"name": n, "rights": r, "token_env": n.upper()} for n, r in rights.items()]
    config = Config(cluster=site.cluster, tokens=tokens, actions=site.settings())
    live = LiveService(config, site.database, clock=lambda: site.now, folder=site.folder / "data")
    client = TestClient(create_app(live), base_url="http://127.0.0.1")

    def ask(query, who="operator"):
        headers = {"Authorization": f"Bearer {who * 8}"}
        reply = client.post("/graphql", json={"query": query}, headers=headers).json()
        return reply["errors"][0]["extensions"]["code"] if "errors" in reply else reply["data"]["x"]

    try:
        incident = site.fault("gpu/n1/0")
        proposal = ask(
            f'mutation {{ x: proposeActions(incident: "{incident}") {{ actions {{ id }} }} }}'
        )
        drain, requeue = (each["id"] for each in proposal["actions"])
        approve = (
            f'mutation {{ x: approveAction(id: "{drain}") {{ state holding log {{ who }} }} }}'
        )
        assert (ask(approve, "viewer"), site.drained) == ("FORBIDDEN", [])
        other = ask(f'{{ x: action(id: "{requeue}") {{ terms }} }}')["terms"]
        assert ask(approve.replace(")", f', terms: "{other}")'))["state"] == "proposed"
        assert ask(approve) == {"state": "done", "holding": True, "log": [{"who": "operator"}] * 4}
        fields = "{ totalCount pageInfo { endCursor } nodes { verb blast { gpus } } }"
        first = ask(f"{{ x: actions(first: 1) {fields} }}", "viewer")
        second = ask(f'{{ x: actions(after: "{first["pageInfo"]["endCursor"]}") {fields} }}')
        assert (first["totalCount"], first["nodes"][0]["verb"]) == (2, "requeue")
        assert second["nodes"] == [{"verb": "drain", "blast": {"gpus": 2}}]
        ask(f'mutation {{ x: rejectAction(id: "{requeue}") {{ id }} }}')
        assert ask("{ x: actions(states: [rejected]) { nodes { id } } }")["nodes"] == [
            {"id": requeue}
        ]
        assert ask('mutation { x: tripBreaker(reason: "drill") { reason } }') == {"reason": "drill"}
        assert ask("mutation { x: resetBreaker { tripped } }") == {"tripped": None}
        site.heal()
        resume = 'mutation { x: returnToService(target: "n1") { state } }'
        assert ask(resume.replace(")", f', terms: "{other}")')) == [{"state": "proposed"}]
        assert ask(resume) == [{"state": "done"}]
        assert (ask("{ x: dryRun }"), ask('{ x: action(id: "x") { id } }')) == (False, "NOT_FOUND")
    finally:
        live.stop()


def test_an_incident_is_kept_while_its_drain_holds(site):
    remediation = site.remediation()
    approve_first(remediation, site.fault("gpu/n1/0"))
    site.heal()
    remediation.attend()
    prune_incidents(site.database, site.cluster, site.now + 1)
    assert remediation.resume("n1", PERSON)[0].state == "done"


def test_a_slow_action_delays_no_diagnosis(database, cluster, tmp_path):
    gate = tmp_path / "gate"
    waits = "import filelock, sys; filelock.FileLock(sys.argv[1]).acquire()"
    hook = {
        "name": "page",
        "kinds": ["gpu_failure"],
        "command": [sys.executable, "-c", waits, str(gate)],
        "disruptive": False,
    }
    policy = {"kinds": ["gpu_failure"], "verbs": ["hook"], "min_confidence": 0.0}
    actions = {"dry_run": False, "timeout_s": 600, "hooks": [hook], "policy": [policy]}
    with live_cluster(database, cluster, tmp_path, actions=actions) as live:
        service = live.service

        def after_a_diagnosis(state):
            service.tick(live.now)
            return service.remediation.actions(states=[state])

        with FileLock(gate):
            live.simulation.start_fault(Fault("gpu_failure", job=JOB))
            live.site.step(service)
            service.start()
            eventually(lambda: after_a_diagnosis("running"), "the hook to start")
            assert after_a_diagnosis("running")
        eventually(lambda: service.remediation.actions(states=["done"]), "the hook to end")
