"""What destinations hear. Incidents are put in the graph as the diagnosis would save them."""

import threading
from contextlib import ExitStack
from dataclasses import replace

import pytest

from graphsvc.incidents.stored import row_of
from graphsvc.incidents.story import Tracked
from graphsvc.model.errors import ConfigError
from graphsvc.model.findings import NextStep
from graphsvc.model.report import Incident
from graphsvc.model.times import iso
from graphsvc.service.config import Config, load_config
from graphsvc.service.judging import judge
from graphsvc.service.notify.notifier import Notifier
from graphsvc.service.views import Views
from support.components.daemons import eventually
from support.http_server import http_server
from support.idle_hosts import idle_hosts
from support.topology import job

LINK = "https://graphsvc.example.org/incidents/a1"
HOT = Incident(
    *("gpu/n1/0", "gpu_thermal", "hardware", 0.9, 0.0, ["1"], "a1", "<!channel> it is hot"),
    action="Check the fan.",
    next_step=NextStep("restart_without_hosts", "Check the fan.", ["n1"]),
)
STALL = replace(HOT, root="host/n2", kind="input_stall", blame="workload", summary="it waits")
THE_INCIDENT = "MATCH (i:Incident {cluster: $cluster, name: 'incident/a1'})"
KINDS = ("webhook", "slack", "alertmanager", "pagerduty")


class Desk:
    """Each destination is a path of one server."""

    def __init__(self, site, server, folder):
        self.site, self.server, self.folder, self.notifier = site, server, folder, None
        self.views = Views(site.database, site.cluster, site.service)
        self.opened, self.down = site.now, {}
        server.answer = lambda request: (self.down.get(request.path.split("/")[1], 202), b"")
        (folder / "key").write_text("0" * 32)

    def start(self, **destinations):
        self.stop()
        listed = []
        for name, settings in destinations.items():
            kind = settings.get("kind", name if name in KINDS else "webhook")
            given = {} if "urls" in settings else {"url": f"{self.server.url}/{name}"}
            if kind == "pagerduty":
                given["routing_key_file"] = self.folder / "key"
            listed.append({"name": name, "kind": kind, **given, **settings})
        server = {"public_url": "https://graphsvc.example.org/"}
        config = Config(cluster=self.site.cluster, server=server, notifications=listed)
        self.notifier = Notifier(config, self.site.database, self.folder, lambda: self.site.now)

    def stop(self):
        if self.notifier:
            self.notifier.close()

    def save(self, incident, *, resolved=False):
        now, harms = self.site.now, {each: {"job": each} for each in incident.jobs}
        tracked = Tracked(incident, self.opened, now, now if resolved else None, harms=harms)
        rows = [row_of(tracked, set())]
        self.site.database.write("write/save_incidents", cluster=self.site.cluster, incidents=rows)

    def tell(self, incident=None, *, resolved=False, after=10):
        self.site.now += after
        if incident:
            self.save(incident, resolved=resolved)
        self.notifier.queue(self.site.now)
        self.notifier.send()
        self.notifier.wait()

    def heard(self, name):
        taken = (each for each in self.server.requests if each.status == 202)
        return [each.json for each in taken if each.path.split("/")[1] == name]

    def story(self, name):
        return [(each["event"], each["status"]) for each in self.heard(name)]

    def alerts(self, name="alertmanager"):
        """The kind of each that was posted, and whether it fires."""
        posted = (alert for alerts in self.heard(name) for alert in alerts)
        return [(a["labels"].get("kind"), a["endsAt"] > iso(self.site.now)) for a in posted]

    def events(self, name="pagerduty"):
        return [each["event_action"] for each in self.heard(name)]


@pytest.fixture
def desk(database, cluster, tmp_path):
    with ExitStack() as cleanup:
        site = cleanup.enter_context(idle_hosts(database, cluster, tmp_path / "site"))
        owners = {"1": ("n1", "vision"), "2": ("n3", "speech"), "3": ("n4", "vision")}
        site.jobs = [
            job(name, [host], start=site.now - 3600, facts={"user": owner})
            for name, (host, owner) in owners.items()
        ]
        site.advance(1)
        desk = Desk(site, cleanup.enter_context(http_server()), tmp_path)
        cleanup.callback(desk.stop)
        yield desk


def test_each_kind_gets_the_link_the_action_and_the_labels_then_each_turn_once(desk, cluster):
    everyone = {kind: {} for kind in KINDS}
    desk.start(**everyone)
    desk.tell(HOT)
    labels = {"cluster": cluster, "root": "gpu/n1/0", "kind": "gpu_thermal", "blame": "hardware"}
    labels |= {"host": "n1", "job": "1", "owner": "vision"}
    (hook,), (chat,), ((alert,),), (event,) = map(desk.heard, KINDS)
    assert (hook["version"], hook["cluster"], hook["incident"]["id"]) == (1, cluster, "a1")
    assert (hook["url"], hook["action"], hook["labels"]) == (LINK, "Check the fan.", labels)
    for words in (LINK, "Check the fan.", "host n1 · job 1 · owner vision", "&lt;!channel&gt;"):
        assert words in chat["text"]
    assert alert["labels"] == labels | {"alertname": "GraphsvcIncident", "incident": "a1"}
    assert (alert["generatorURL"], alert["annotations"]["action"]) == (LINK, "Check the fan.")
    assert (event["routing_key"], event["links"][0]["href"]) == ("0" * 32, LINK)
    assert (event["payload"]["source"], event["payload"]["severity"]) == ("gpu/n1/0", "critical")
    assert event["payload"]["custom_details"].items() >= labels.items()

    desk.start(**everyone)
    desk.tell(replace(HOT, summary="it is hotter", confidence=0.99))
    assert desk.heard("alertmanager")[-1][0]["annotations"]["summary"] == "it is hotter"
    desk.tell(replace(STALL, summary="long " * 400))
    desk.tell(STALL, resolved=True)
    desk.tell()
    desk.tell(STALL)
    assert desk.story("webhook") == [
        *(("opened", "open"), ("changed", "open"), ("resolved", "resolved"), ("reopened", "open"))
    ]
    assert desk.heard("webhook")[1]["previous"] == {"root": "gpu/n1/0", "kind": "gpu_thermal"}
    keys = [r.headers["Idempotency-Key"] for r in desk.server.requests if r.path == "/webhook"]
    assert keys == ["graphsvc-a1", "graphsvc-a1-2", "graphsvc-a1-3", "graphsvc-a1-4"]
    assert len(desk.heard("slack")) == 4
    assert desk.alerts()[2:] == [
        *(("gpu_thermal", False), ("input_stall", True)),
        *(("input_stall", False), ("input_stall", True)),
    ]
    assert desk.heard("alertmanager")[2][0]["labels"] == alert["labels"]
    assert desk.events() == ["trigger", "trigger", "resolve", "trigger"]
    assert {each["dedup_key"] for each in desk.heard("pagerduty")} == {"graphsvc-a1"}
    assert len(desk.heard("pagerduty")[1]["payload"]["summary"]) == 1024


def test_a_change_moves_an_incident_out_of_one_filter_and_into_another(desk):
    hardware = {"match": {"blame": "hardware"}}
    desk.start(
        **dict.fromkeys(("webhook", "alertmanager", "pagerduty"), hardware),
        users={"exclude": {"blame": "hardware"}},
        rack={"match": {"host": "N[3-4].example.org"}},
        speech={"match": {"owner": ["sp*"], "kind": "input_*"}},
        others={"exclude": {"job": 1}},
    )
    desk.tell(HOT)
    desk.tell(STALL)
    assert desk.alerts() == [("gpu_thermal", True), ("gpu_thermal", False)]
    assert desk.heard("speech") == desk.heard("others") == []
    desk.tell(replace(STALL, jobs=["1", "3"]))
    desk.tell(replace(STALL, jobs=["2"]))
    desk.tell(STALL, resolved=True)
    whole = [("opened", "open"), ("resolved", "resolved")]
    assert desk.story("webhook") == [whole[0], ("changed", "open"), whole[1]]
    assert [each["matches"] for each in desk.heard("webhook")] == [True, False, False]
    assert (desk.events(), len(desk.alerts())) == (["trigger", "resolve"], 2)
    assert desk.story("users") == desk.story("others") == [whole[0], ("spread", "open"), whole[1]]
    assert desk.heard("users")[1]["labels"]["owner"] == "speech,vision"
    assert (desk.story("speech"), desk.story("rack")) == (whole, [])


def test_a_rejected_verdict_stops_paging_and_a_late_correction_pages_nobody(desk):
    desk.start(**{kind: {"match": {"blame": "hardware"}} for kind in KINDS})
    desk.tell(HOT)
    desk.tell(HOT, resolved=True)
    desk.tell(HOT)
    judge(desk.views, "a1", "on-call", "confirmed")
    desk.tell()
    judge(desk.views, "a1", "on-call", "rejected")
    desk.tell()
    desk.tell(after=120)
    assert desk.story("webhook")[2:] == [("reopened", "open"), ("rejected", "resolved")]
    assert "Rejected verdict" in desk.heard("slack")[-1]["text"]
    assert desk.alerts() == [("gpu_thermal", True), ("gpu_thermal", False)] * 2

    desk.views.resolve("a1", "on-call")
    desk.tell(after=86_400)
    judge(desk.views, "a1", "on-call", "corrected", root="gpu/n1/1")
    desk.tell()
    assert desk.story("webhook")[4:] == [("changed", "resolved")]
    assert desk.heard("webhook")[-1]["labels"]["root"] == "gpu/n1/1"
    assert (desk.events(), len(desk.alerts())) == (["trigger", "resolve"] * 2, 4)


def test_the_host_of_a_rank_a_cable_and_a_rack(desk):
    desk.start(webhook={})
    hosts = {"rank/2/0": "n3", "link/leaf:2--n2:mlx5_0": "n2", "rack/r1": "n3,n4", "job/1": ""}
    for number, root in enumerate(hosts):
        desk.tell(replace(HOT, id=str(number), root=root))
    assert {e["labels"]["root"]: e["labels"]["host"] for e in desk.heard("webhook")} == hosts


def test_a_destination_that_is_down_for_a_day_and_a_restart_loses_nothing(desk):
    replicas = {"urls": [f"{desk.server.url}/{name}" for name in ("first", "second")]}
    everyone = {"webhook": {}, "pagerduty": {}, "alertmanager": replicas}
    desk.start(**everyone)
    desk.down = {"webhook": 500, "pagerduty": 429, "second": 503}
    desk.tell(HOT)
    desk.tell(after=60)
    assert desk.alerts("first") == [("gpu_thermal", True)] * 2
    desk.tell(STALL)
    desk.tell(STALL, resolved=True)
    assert [r.path for r in desk.server.requests].count("/pagerduty") == 1
    assert len(desk.notifier.failing) == 3
    assert desk.notifier.waiting("webhook") == 3

    desk.start(**everyone)
    desk.down = {}
    desk.tell(after=86_400)
    assert [event for event, _ in desk.story("webhook")] == ["opened", "changed", "resolved"]
    assert desk.events() == ["trigger", "resolve"]
    assert desk.heard("pagerduty")[0]["payload"]["class"] == "input_stall"
    assert [kind for kind, fires in desk.alerts("second") if fires] == ["input_stall"]
    desk.tell()
    assert desk.alerts("second")[-1] == ("input_stall", False)
    assert (desk.notifier.failing, desk.notifier.waiting("webhook")) == ({}, 0)


def test_an_alert_is_ended_by_the_severity_that_it_fired_with(desk):
    desk.start(alertmanager={"severity": "warning"})
    desk.tell(replace(HOT, confirm="half a pair: \ud83d"))
    desk.start(alertmanager={"severity": "critical"})
    desk.tell(HOT, resolved=True)
    assert [a["labels"]["severity"] for (a,) in desk.heard("alertmanager")] == ["warning"] * 2


def test_an_incident_that_is_refused_holds_up_no_other(desk):
    desk.start(webhook={})
    desk.server.answer = lambda r: (400 if r.json["incident"]["id"] == "a1" else 202, b"")
    desk.tell(HOT)
    desk.tell(replace(STALL, id="b2"))
    assert [each["incident"]["id"] for each in desk.heard("webhook")] == ["b2"]
    assert "400" in desk.notifier.failing["webhook"]


def test_a_refusal_that_quotes_the_address_is_not_quoted(desk, caplog):
    desk.start(webhook={"url": f"{desk.server.url}/hooks/s3cret"})
    desk.server.answer = lambda r: (404, f'{{"message": "{r.path} is not registered"}}'.encode())
    desk.tell(HOT)
    assert desk.notifier.failing == {"webhook": "answered 404 Not Found"}
    assert "s3cret" not in "".join(r.message for r in caplog.records if r.name != "httpx")


def test_a_silence_holds_back_pages_but_no_end(desk):
    desk.start(webhook={})
    desk.save(HOT)
    desk.views.silence("a1", "on-call", 100)
    desk.tell()
    assert desk.story("webhook") == []
    desk.tell(after=100)
    desk.views.silence("a1", "on-call", 1000)
    desk.tell(HOT, resolved=True)
    desk.tell(HOT)
    assert desk.story("webhook") == [("opened", "open"), ("resolved", "resolved")]


def test_whom_version_1_told_is_not_told_again_and_hears_the_end(desk, database, cluster):
    desk.save(HOT)
    told = {"cluster": cluster, "names": ["webhook", "alertmanager"]}
    database.run(f"{THE_INCIDENT} SET i.notified = $names", told, write=True)
    desk.start(webhook={}, alertmanager={})
    desk.tell()
    desk.tell(HOT, resolved=True)
    assert desk.story("webhook") == [("resolved", "resolved")]
    assert desk.alerts() == [(None, True), (None, False)]
    assert {*desk.heard("alertmanager")[1][0]["labels"]} == {"alertname", "cluster", "incident"}


def test_an_incident_that_leaves_the_graph_ends_its_alert(desk, database, cluster):
    desk.start(alertmanager={})
    desk.tell(HOT)
    database.run(f"{THE_INCIDENT} DETACH DELETE i", {"cluster": cluster}, write=True)
    desk.tell()
    assert desk.alerts() == [("gpu_thermal", True), ("gpu_thermal", False)]


def test_a_destination_that_hangs_delays_no_diagnosis_and_no_other(database, cluster, tmp_path):
    released = threading.Event()
    with http_server(lambda _: (released.wait() and 200, b"")) as stuck, http_server() as sound:
        destinations = [
            {"name": name, "kind": "webhook", "url": server.url, "timeout_s": 3600}
            for name, server in (("stuck", stuck), ("sound", sound))
        ]
        settings = {"notifications": destinations, "interval_s": 90}
        with idle_hosts(database, cluster, tmp_path, **settings) as site:
            site.jobs = [job(host, [host], start=site.now - 3600) for host in ("n1", "n3")]
            site.advance()
            site.service.start()
            for number, host in enumerate(("n1", "n3")):
                with site.service.lock:
                    site.log("xid", f"gpu/{host}/0", 79)
                    site.jobs[number] = replace(
                        site.jobs[number], status="failed", end=site.now + 5
                    )
                    site.advance(1.5)
                eventually(lambda told=number: len(sound.requests) > told, "the notification")
            value = site.service.registry.get_sample_value
            assert value("graphsvc_waiting_notifications", {"destination": "stuck"}) == 2
            released.set()
            eventually(lambda: len(stuck.requests) == 2, "what had waited")
    assert [each.json for each in stuck.requests] == [each.json for each in sound.requests]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ('kind = "pagerduty"', "set one of routing_key_file and routing_key_env"),
        ('kind = "slack"\nurls = ["http://a"]', "urls is for the replicas"),
        ('kind = "alertmanager"', "set one of url, url_file and url_env, or else urls"),
        ('kind = "slack"\nmatch.blame = "hardwre"', r"match.blame: 'hardwre' matches none of hard"),
        ('kind = "slack"\nmatch.host = "n[1-"', "match.host: .* unmatched bracket"),
        ('kind = "slack"\nmatch.owner = []', "match.owner: must be a name or a list"),
        ('kind = "slack"\nexclude.user = "a"', "exclude.user: is not a setting"),
    ],
)
def test_a_mistake_in_a_destination_is_named(tmp_path, settings, cause):
    (tmp_path / "site.toml").write_text(f'[[notifications]]\nname = "a"\n{settings}')
    with pytest.raises(ConfigError, match=rf"site.toml: notifications\[1\].*{cause}"):
        load_config(tmp_path / "site.toml")


def test_links_lead_to_the_address_that_is_served(monkeypatch):
    monkeypatch.setattr("socket.gethostname", lambda: "head1")
    urls = [Config(server={"host": host}).server.url for host in ("127.0.0.1", "::1", "0.0.0.0")]
    assert urls == ["http://127.0.0.1:8400", "http://[::1]:8400", "http://head1:8400"]
