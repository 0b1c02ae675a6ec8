"""Every shipped query, on a real Prometheus that scrapes the service and a simulated exporter."""

import json
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
import yaml
from prometheus_client import generate_latest

from graphsvc.sim import Fault
from support.action_site import PERSON
from support.components.daemons import eventually
from support.components.prometheus import running_prometheus
from support.http_server import http_server
from support.live_cluster import JOB, live_cluster

pytestmark = pytest.mark.integration

ROOT = Path(__file__).parents[3]
RULE_FILES = sorted(ROOT.glob("docker/prometheus/*-rules.yml"))
BOARDS = [json.loads(each.read_text()) for each in ROOT.glob("docker/grafana/dashboards/*.json")]
HOST, GPU = "n0001", "3"


def rules():
    groups = (group for file in RULE_FILES for group in yaml.safe_load(file.read_text())["groups"])
    return [rule for group in groups for rule in group["rules"]]


class Prometheus:
    def __init__(self, url, cluster):
        self.http, self.cluster = httpx.Client(base_url=url, trust_env=False), cluster

    def get(self, path, **parameters):
        answer = self.http.get(f"/api/v1/{path}", params=parameters).json()
        assert answer["status"] == "success", (parameters, answer)
        return answer["data"]

    def filled(self, text):
        text = text.replace("$cluster", self.cluster)
        return text.replace("$host", HOST).replace("${host}", HOST)

    def query(self, text):
        found = self.get("query", query=self.filled(text))["result"]
        return [(each["metric"], float(each["value"][1])) for each in found]

    def panels(self):
        """What each shows, by its dashboard and its title."""
        return {
            (board["uid"].removeprefix("graphsvc-"), panel["title"]): self.query(target["expr"])
            for board in BOARDS
            for panel in board["panels"]
            for target in panel["targets"]
        }

    def alerts(self):
        """Those that wait out their `for` too."""
        return {each["labels"]["alertname"]: each for each in self.get("alerts")["alerts"]}


def test_the_rule_files_are_sound():
    subprocess.run(["promtool", "check", "rules", *RULE_FILES], check=True)


def test_every_query_finds_what_it_should(database, cluster, tmp_path):
    served = SimpleNamespace(service=None, dcgm=b"")
    with (
        http_server(lambda _: (200, generate_latest(served.service.registry))) as service,
        http_server(lambda _: (200, served.dcgm)) as exporter,
        http_server(lambda _: (200, b"")) as flaky,
        running_prometheus(targets=[service.url, exporter.url], rules=rules()) as url,
        live_cluster(
            *(database, cluster, tmp_path),
            gpus=32,
            notifications=[{"name": "pager", "kind": "webhook", "url": flaky.url}],
        ) as live,
    ):
        prometheus = Prometheus(url, cluster)
        eventually(lambda: {*prometheus.alerts()} == {"GraphsvcAbsent"}, "the alarm of no service")
        assert prometheus.panels()["cluster", "Open incidents"] == []

        # The simulated clock is far behind the real one.
        served.service, quiet = live.service, {"GraphsvcNotDiagnosing"}
        eventually(lambda: {*prometheus.alerts()} == quiet, "a healthy cluster")
        assert prometheus.panels()["cluster", "Slow jobs"] == [({}, 0)]

        flaky.answer = lambda _: (500, b"")
        incident = live.start(Fault("gpu_thermal", job=JOB, near=f"gpu/{HOST}/{GPU}"))
        scrape = live.simulation.metrics_text(live.site.step(live.service), timestamps=False)
        served.dcgm = scrape
        eventually(lambda: all(prometheus.panels().values()), "data in every panel")
        eventually(lambda: "GraphsvcHostFaulty" in prometheus.alerts(), "the faulty host")
        _check_verdicts(prometheus, incident)

        newer = re.sub(rb'Hostname="(\w+)"', rb'hostname="\1.example.org"', scrape)
        served.dcgm = newer
        eventually(lambda: not prometheus.query('DCGM_FI_DEV_GPU_TEMP{Hostname!=""}'), "new labels")
        _check_readings(prometheus.panels())

        live.service.remediation.trip_breaker(PERSON)
        live.service._metrics.pushes.labels("steps", "busy").inc()
        live.site.folder.rename(tmp_path / "gone")
        live.service.tick(live.now + 60)
        everything = {rule["alert"] for rule in rules()} - {"GraphsvcAbsent"}
        eventually(lambda: {*prometheus.alerts()} == everything, "every other alert")
        alerts = prometheus.alerts()
    assert alerts["GraphsvcIncidentOpen"]["annotations"] == {
        "summary": f"gpu_thermal on {incident.root} harms job {JOB}.",
        "url": f"http://127.0.0.1:8400/incidents/{incident.id}",
    }


def _check_verdicts(prometheus, incident):
    shown = prometheus.panels()
    _check_readings(shown)
    ((row, _),) = shown["host", "Incidents on this host"]
    assert (row["incident"], row["hpc_job"], row["owner"]) == (incident.id, JOB, "research")
    assert shown["cluster", "Hosts to keep jobs off"] == [
        ({"Hostname": HOST, "fitness": "faulty"}, 1)
    ]
    for title in ("Open incidents", "Slow jobs", "Faulty or suspect hosts"):
        assert shown["cluster", title] == [({}, 1)]
    for board in BOARDS:
        (marks,) = board["annotations"]["list"]
        ((labels, _),) = prometheus.query(marks["expr"])
        worded = re.findall(r"{{(\w+)}}", marks["titleFormat"] + marks["textFormat"])
        assert labels.keys() >= {*worded, *marks["tagKeys"].split(",")}
        for variable in (each for each in board["templating"]["list"] if each["type"] == "query"):
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            values = prometheus.get(
                f"label/{label}/values", **{"match[]": prometheus.filled(series)}
            )
            assert prometheus.filled(f"${variable['name']}") in values
    examples = re.findall(r"```promql\n(.*?)```", (ROOT / "docs/grafana.md").read_text(), re.DOTALL)
    assert examples and all(map(prometheus.query, examples))


def _check_readings(shown):
    ((labels, hottest),) = shown["cluster", "Temperature of blamed GPUs"]
    assert (labels["Hostname"], labels["gpu"]) == (HOST, GPU)
    assert len(shown["host", "Temperature"]) == 8
    assert hottest == max(value for _, value in shown["host", "Temperature"])
