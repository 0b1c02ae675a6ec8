"""From a failed test to a cleared host, through the printed commands."""

import json
import os
import subprocess
import time

import pytest

from graphsvc.cli.main import main
from graphsvc.graph.clusters import begin_live
from graphsvc.ingest.collect.collector import Site
from graphsvc.ingest.collect.settings import FilesSource
from graphsvc.ingest.collect.watching import FilesCollector
from graphsvc.model.findings import Event
from graphsvc.series.window import Window
from graphsvc.service.flow import Flow
from graphsvc.validation.planning import Host, plan_tests
from graphsvc.validation.suspects import Suspect, slow_uplinks
from graphsvc.validation.wiring import End, Wire
from support.host_tests import diag_json, nccl, write_bw
from support.topology import rails

HOSTS = {f"n{n}": Host(f"n{n}", 8, "H100", "fit", busy=n == 5) for n in range(12)}
WIRES = [
    Wire(f"link/{n}", End(f"n{n}", "mlx5_0", 0), End(f"leaf{n // 4}", "1", 1)) for n in range(12)
]


@pytest.fixture
def site(database, cluster, tmp_path):
    """Writes results where the service watches, and gives the hosts that are then unfit."""
    begin_live(database, cluster)
    flow, folder = Flow(database, cluster, Window(30, 3600)), tmp_path / "validation"
    folder.mkdir()
    flow.feed("site", rails(("n1", "n2", "n3", "n4")))
    watcher = FilesCollector(FilesSource(name="results", kind="files", paths=[folder]), Site())

    def after(files, now=None):
        now = now or time.time()
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        flow.feed("results", watcher.collect(now))
        return {host.name[5:]: host.fitness for host in flow.tick(now).report.hosts}

    return after


def test_only_a_whole_later_pass_that_covers_the_fault_clears_it(
    site, cluster, cli_env, capsys, tmp_path
):
    began, file = time.time() - 900, "hosts/n1/diag.json"
    assert site({file: diag_json(at=began, memory="Fail")}, began + 10) == {"n1": "faulty"}
    for later, text in enumerate(
        (
            diag_json(at=began - 60),
            diag_json(),
            diag_json(at=began + 60)[:-50],
            diag_json(["software"], at=began + 70),
            diag_json(at=began + 80, memory="Skip"),
        )
    ):
        assert site({file: text}, began + 100 + later) == {"n1": "faulty"}

    assert main(["validate", "--cluster", cluster]) == 0
    script, ssh = capsys.readouterr().out, tmp_path / "ssh"
    assert "ssh -n n1 'dcgmi diag -r 2 -j'" in script
    ssh.write_text(f"#!/bin/sh\ncat <<'END'\n{diag_json(['software', 'memory'])}\nEND\n")
    ssh.chmod(0o755)
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    subprocess.run(["sh", "-c", script], cwd=tmp_path, env=path, check=True)
    assert site({}) == {}


def test_a_slow_host_and_a_slow_nic_are_suspect_until_they_keep_up(site, cluster, cli_env, capsys):
    def results(at, share):
        files = {
            f"{at}-a.log": nccl("n1", "n3", 48 * share, at),
            f"{at}-b.log": nccl("n3", "n4", at=at),
        }
        for one, other, rate in ((2, 3, 390 * share), (3, 4, 390)):
            files[f"hosts/n{one}/{at}-{other}.txt"] = write_bw(one, other, rate, at)
            files[f"hosts/n{other}/{at}-{one}.txt"] = write_bw(other, one, rate, at)
        return files

    began = int(time.time()) - 900
    assert site(results(began, 0.5), began + 10) == {"n1": "suspect", "n2": "suspect"}
    assert main(["validate", "--cluster", cluster, "--json"]) == 0
    planned = json.loads(capsys.readouterr().out)["tests"]
    assert [(each["tool"], *each["hosts"]) for each in planned] == [
        ("nccl-tests", "n3", "n4"),
        ("nccl-tests", "n1", "n3"),
        ("ib_write_bw", "n3", "n4"),
        ("ib_write_bw", "n2", "n3"),
    ]
    assert site(results(began + 700, 1.0)) == {}


def test_suspects_share_an_idle_partner_on_their_leaf():
    suspects = [Suspect(f"nic/{host}/mlx5_0", "slow", host, nic="mlx5_0") for host in ("n0", "n1")]
    suspects += [Suspect("host/n4", "slow", "n4", nccl=True), Suspect("link/a:1--b:2", "errors")]
    plan = plan_tests(suspects, HOSTS, WIRES)
    pairs = [("n6", "n7"), ("n4", "n6"), ("n2", "n3"), ("n0", "n2"), ("n1", "n2")]
    assert [test.hosts for test in plan.tests] == pairs
    assert plan.notes == ["No test here covers link/a:1--b:2: errors"]


@pytest.mark.parametrize("name", ["n1; echo", "-n1", "a,b"])
def test_an_odd_name_gets_into_no_command(name):
    hosts = HOSTS | {name: Host(name, 8, "H100", "faulty", False)}
    plan = plan_tests([Suspect(f"host/{name}", "slow", name, 3, True)], hosts, WIRES)
    assert (plan.tests, len(plan.notes)) == ([], 1)


def test_slow_runs_that_share_no_host_may_share_a_leafs_uplinks():
    rates = {(a, b): 20 if a < 4 <= b else 48 for b in range(12) for a in range(b)}
    events = [
        Event(
            "bandwidth_test",
            "job/1",
            None,
            facts={"hosts": f"n{a},n{b}", "work": "w", "gb_per_s": rate},
        )
        for (a, b), rate in rates.items()
    ]
    (note,) = slow_uplinks(events, WIRES)
    assert note.startswith("32 of the 32 runs that leave leaf0 are slow")
