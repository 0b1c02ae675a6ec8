import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

from graphsvc.assistant.answer import Asker
from graphsvc.assistant.ask import ask
from graphsvc.assistant.mcp.server import mcp_server
from graphsvc.assistant.mcp.tools import Tools
from graphsvc.cli.main import main
from graphsvc.fitness.readings import Readings
from graphsvc.fitness.store import FitnessStore
from graphsvc.fleet.spares import spares
from graphsvc.graph.clusters import prune
from graphsvc.ingest.hostlist import compress_hostlist, expand_hostlist
from graphsvc.model.findings import JobHealth
from graphsvc.model.placement import PlacedJob
from graphsvc.model.signals import THERMAL
from graphsvc.model.times import iso
from graphsvc.service.fleet import Fleet
from graphsvc.service.snapshot import diagnose_paths
from graphsvc.service.views import Views
from support import SHARED, needs_shared
from support.action_site import PERSON
from support.api import Api, app_of
from support.http_server import http_server
from support.idle_hosts import idle_hosts
from support.mcp_calls import call
from support.topology import job
from support.web import page

DAY = 1440
ARMED = {"dry_run": False, "withhold": "faulty", "budgets": {"fleet_share": 0.25}}


@pytest.fixture
def site(database, cluster, tmp_path):
    with idle_hosts(database, cluster, tmp_path) as site:
        yield site


def test_a_state_lasts_until_it_reads_normally(site):
    site.silent = {"gpu/n4/0"}
    assert site.advance() == {"n4": "faulty"}  # three GPUs, against four
    site.readings["gpu/n1/0"]["remap_failed"] = 1
    site.readings["port/leaf/2"]["link_up"] = 0
    site.silent = {"gpu/n3/1"}
    assert site.advance() == {"n1": "faulty", "n2": "faulty", "n3": "faulty"}
    roots = [host.reasons[0].root for host in site.service.latest.report.hosts]
    assert sorted(roots) == ["gpu/n1/0", "gpu/n3/1", "link/leaf:2--n2:mlx5_0"]

    site.service.stop()
    site.start()
    site.silent = {"port/leaf/2", *(gpu for gpu in site.uuids if gpu != "gpu/n2/0")}
    assert site.advance(2 * DAY) == dict.fromkeys(["n1", "n2", "n3"], "faulty") | {"n4": "unknown"}
    site.silent = set()
    site.readings["port/leaf/2"]["link_up"] = 1
    site.hosts.clear("n1", "on-call")
    assert site.advance() == {"n1": "faulty"}


def test_a_gpu_that_is_lost_while_nothing_watches_is_missed_afterwards(site):
    assert site.advance() == {}
    site.silent = {"gpu/n2/3"}
    assert site.advance(120) == {"n2": "faulty"}


def test_what_shows_only_under_load_is_not_cleared_by_idleness(site):
    for gpu in ("gpu/n1/0", "gpu/n2/0"):
        site.readings[gpu] |= {"clock_events": THERMAL, "utilization": 1}
    site.log("xid", "gpu/n3/0", 48)
    site.log("xid", "gpu/n4/0", 13)
    assert site.advance() == {"n1": "suspect", "n2": "suspect", "n3": "faulty"}
    site.readings["gpu/n1/0"] |= {"clock_events": 1, "utilization": 0}
    site.readings["gpu/n2/0"] |= {"clock_events": 0}
    site.log("test_passed", "host/n3", covers="link_speed")
    assert site.advance(60) == {"n1": "suspect", "n3": "faulty"}
    assert site.advance(DAY) == {"n3": "faulty"}
    site.log("test_passed", "host/n3", covers="gpu_memory,pcie")
    assert site.advance() == {}


def test_the_record_follows_the_device(site):
    site.advance()
    for afterwards in ({}, {}, {"n1": "suspect"}):
        site.log("xid", "gpu/n1/0", 79)
        assert site.advance() == {"n1": "faulty"}
        site.hosts.clear("n1", "on-call")
        assert site.advance(120) == afterwards
    assert site.service.latest.report.hosts[0].reasons[0].text == "3 faults within 30 days"
    site.log("xid", "gpu/n1/0", 79)
    site.advance(1)
    site.uuids["gpu/n1/0"] = "GPU-new"
    assert site.advance(1) == {}
    site.uuids["gpu/n3/2"] = "GPU-n1-0"
    assert site.advance(1) == {"n3": "faulty"}
    site.hosts.clear("gpu/n3/2", "on-call", forgive=True)
    assert site.advance(1) == {}


def test_maintenance_pages_nobody_and_counts_against_nothing(database, cluster, tmp_path):
    with http_server() as pager:
        receivers = [{"name": "pager", "kind": "webhook", "url": pager.url}]
        with idle_hosts(database, cluster, tmp_path, notifications=receivers) as site:
            site.jobs = [job(host, [host], start=site.now - 3600) for host in ("n1", "n3")]
            site.advance()
            api = Api(app_of(site.service))
            start = 'mutation { startMaintenance(part: "rack/r0", until: "%s") { part } }'
            api.ask(start % iso(site.now + 3600))
            assert "must end in the future" in api.refusal(start % iso(site.now - 1))
            site.jobs = [replace(each, status="failed", end=site.now + 5) for each in site.jobs]
            site.log("xid", "gpu/n1/0", 79)
            site.log("xid", "gpu/n3/0", 79)
            site.readings["port/leaf/2"]["link_up"] = 0
            assert site.advance(1) == {"n3": "faulty", "n1": "unknown", "n2": "unknown"}
            assert len(site.service.latest.report.incidents) == 2

            api.ask('mutation { endMaintenance(part: "rack/r0") { until } }')
            assert site.advance() == {"n2": "faulty", "n3": "faulty"}
            assert [each.json["incident"]["root"] for each in pager.requests] == ["gpu/n3/0"]
            causes = Fleet(Views(database, cluster)).reliability().faults.causes
            assert [cause.count for cause in causes] == [1]


def test_a_job_that_an_older_fault_ends_beneath_a_window_pages_nobody(database, cluster, tmp_path):
    with http_server() as pager:
        receivers = [{"name": "pager", "kind": "webhook", "url": pager.url}]
        with idle_hosts(database, cluster, tmp_path, notifications=receivers) as site:
            site.jobs = [job("1", ["n1"], start=site.now - 3600)]
            site.advance()
            site.log("xid", "gpu/n1/0", 79)
            site.hosts.start_maintenance("n1", "on-call", site.now + 3600, site.now + 10)
            site.jobs = [replace(site.jobs[0], status="failed", end=site.now + 20)]
            assert site.advance(1) == {"n1": "faulty"}
            assert [each.root for each in site.service.latest.report.incidents] == ["gpu/n1/0"]
            assert not pager.requests


def test_a_host_whose_fault_is_past_but_not_cleared_is_no_spare(site):
    site.log("xid", "gpu/n1/0", 79)
    site.advance()
    assert site.advance(DAY) == {"n1": "faulty"}
    domains = spares(site.database, site.cluster, slice_gpus=4).domains
    assert sorted(domain.spare for domain in domains) == [0, 4, 4, 4]


def test_retention_keeps_open_faults_and_windows(site):
    site.log("xid", "gpu/n1/0", 79)
    site.log("xid", "gpu/n2/0", 79)
    site.advance()
    site.hosts.clear("n2", "on-call")
    site.hosts.start_maintenance("n3", "on-call", site.now + 3600)
    site.advance()
    site.service.stop()
    prune(site.database, site.cluster, before=site.now + 1)
    store = FitnessStore(site.database, site.cluster)
    assert [each.part for each in (*store.marks(0), *store.orders(0))] == ["gpu/n1/0", "host/n3"]
    site.start()


@pytest.mark.parametrize(("hosts", "has_worked"), [(["n1"], False), (["n1", "n2"], True)])
def test_only_a_job_of_several_hosts_puts_the_network_to_work(hosts, has_worked):
    placed = PlacedJob("1", "running", 0.0, None, 3600.0, hosts=hosts)
    seen = SimpleNamespace(now=3600.0, jobs=[placed])
    readings = Readings(seen, [JobHealth("1", "healthy")], (), ())
    assert readings.has_worked("host/n1", ["host/n1"], after=0.0)
    for part in ("nic/n1/mlx5_0", "port/leaf/1", "link/leaf:1--n1:mlx5_0", "switch/leaf"):
        assert readings.has_worked(part, ["host/n1"], after=0.0) == has_worked


def test_every_surface_gives_the_same_verdict(site, cli_env, capsys):
    site.log("xid", "gpu/n1/0", 79)
    site.log("xid", "gpu/n2/0", 79)
    site.silent = {f"gpu/n4/{index}" for index in range(4)}
    site.advance()

    def printed(*words):
        assert main([*words, "--cluster", site.cluster]) == 0
        return capsys.readouterr().out

    assert printed("hosts", "--exclude") == "n[1-2]\n"
    assert "2 faulty, 0 suspect, 1 unknown, 1 fit" in printed("hosts")
    assert json.loads(printed("hosts", "--json"))["hosts"][0]["since"] == iso(site.now - 299)
    printed("maintenance", "start", "n[3-4]", "--hours", "1", "--note", "fans")
    assert printed("maintenance", "list").count("fans") == 2
    assert main(["hosts", "--clear", "n9", "--cluster", site.cluster]) == 2

    api = Api(app_of(site.service))
    found = api.ask("{ hostFitness(fitness: [faulty]) { name reasons { root } } }")["hostFitness"]
    assert found[0] == {"name": "host/n1", "reasons": [{"root": "gpu/n1/0"}]}
    assert "--exclude=n[1-2]" in page(api, "/hosts").text
    views = Views(site.database, site.cluster)
    assert "Keep jobs off n[1-2]" in ask(views, "Which hosts can I trust?").answer
    assert "host/n2 is faulty" in ask(views, "Can I trust n2?").answer
    assert "host/n1 有故障" in ask(views, "哪些节点不能用？").answer
    server = mcp_server(Tools(lambda _: views, site.config, lambda _: Asker()))
    assert "host/n4 is unknown" in call(server, "host_fitness", host="n4")["summary"]


def admission(site, host):
    answer = Api(app_of(site.service)).get(f"/admission/{host}")
    return answer.text.split()[0]


def test_hosts_are_withheld_within_the_budget(database, cluster, tmp_path):
    with idle_hosts(database, cluster, tmp_path, actions=ARMED) as site:
        assert admission(site, "n1") == "unknown"
        site.log("xid", "gpu/n1/0", 79)
        site.log("xid", "gpu/n2/0", 79)
        site.advance()
        assert [admission(site, host) for host in ("N1.example", "n2")] == ["refuse", "admit"]
        (blocked,) = site.service.remediation.actions(states=["proposed"])
        assert "the fleet's budget is 1" in blocked.blocked
        site.service.remediation.approve(blocked.id, PERSON, override=True)
        site.hosts.clear("n1", "on-call")
        site.advance()
        assert [admission(site, host) for host in ("n1", "n2")] == ["admit", "refuse"]


@pytest.mark.parametrize(
    ("settings", "state"),
    [({"dry_run": True}, "rehearsed"), ({"breaker": {"faults": 2}}, "proposed")],
)
def test_a_dry_run_or_the_breaker_withholds_nothing(database, cluster, tmp_path, settings, state):
    actions = ARMED | {"budgets": {"fleet_share": 1.0}} | settings
    with idle_hosts(database, cluster, tmp_path, actions=actions) as site:
        site.log("xid", "gpu/n1/0", 79)
        site.log("xid", "gpu/n2/0", 79)
        site.advance()
        assert [each.state for each in site.service.remediation.actions()] == [state] * 2
        assert site.service.remediation.withheld == {}


def test_a_host_list_expands_to_what_was_compressed():
    hosts = ["n008", "n009", "n010", "n012", "n9", "n10", "login", "r1n2"]
    assert compress_hostlist(hosts) == "login,n9,n10,n[008-010,012],r1n2"
    assert sorted(expand_hostlist(compress_hostlist(hosts))) == sorted(hosts)


@needs_shared
@pytest.mark.parametrize(("name", "faulty"), [("still-broken", 7), ("healthy", 0)])
def test_real_hosts_with_no_job(database, cluster, name, faulty):
    path = SHARED / f"samples/host-health/gwdg-{name}.json.gz"
    report = diagnose_paths([path], database, cluster=cluster).report
    assert [host.fitness for host in report.hosts] == ["faulty"] * faulty
