"""A real Prometheus, a real VictoriaMetrics and a real Alertmanager."""

import subprocess
from contextlib import contextmanager

import httpx
import yaml

from support.components.daemons import Daemons, free_ports


@contextmanager
def running_prometheus(*, targets=(), rules=(), alertmanager=None, history="", flags=()):
    """Gives its address. It scrapes each second. `history` is OpenMetrics text to start with."""
    (port,) = free_ports(1)
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": ["rules.yml"],
        "scrape_configs": [
            {"job_name": "gpus", "honor_labels": True, "static_configs": [_static(targets)]}
        ],
    }
    if alertmanager:
        config["alerting"] = {"alertmanagers": [{"static_configs": [_static([alertmanager])]}]}
    with Daemons() as daemons:
        folder = daemons.folder
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        (folder / "rules.yml").write_text(
            yaml.safe_dump({"groups": [{"name": "rules", "rules": list(rules)}]})
        )
        if history:
            (folder / "history").write_text(f"{history}# EOF\n")
            backfill = ["promtool", "tsdb", "create-blocks-from", "openmetrics", "-q"]
            subprocess.run([*backfill, "history", "data"], cwd=folder, check=True)
        words = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        words += ["--storage.tsdb.retention.time=10y", "--rules.alert.resend-delay=1s", *flags]
        yield _start(daemons, words, port)


@contextmanager
def running_victoria_metrics(*, history):
    (port,) = free_ports(1)
    url = f"http://127.0.0.1:{port}"
    words = ["victoria-metrics", f"-httpListenAddr=127.0.0.1:{port}", "-retentionPeriod=10y"]
    with Daemons() as daemons, httpx.Client(base_url=url, trust_env=False, timeout=120) as http:
        daemons.start(words[0], [*words, "-storageDataPath=data", "-memory.allowedBytes=200MB"])
        daemons.wait_for(lambda: _answers(f"{url}/health"), words[0])
        http.post("/api/v1/import/prometheus", content=history).raise_for_status()
        lines = history.count("\n")

        def has_it_all():
            taken = f"vm_rows_added_to_storage_total {lines}\n" in http.get("/metrics").text
            return taken and http.get("/internal/force_flush").is_success

        daemons.wait_for(has_it_all, "the history")
        yield url


@contextmanager
def running_alertmanager(webhook):
    (port,) = free_ports(1)
    config = {
        "route": {
            "receiver": "webhook",
            "group_by": ["alertname"],
            "group_wait": "0s",
            "group_interval": "1s",
        },
        "receivers": [{"name": "webhook", "webhook_configs": [{"url": webhook}]}],
    }
    with Daemons() as daemons:
        (daemons.folder / "alertmanager.yml").write_text(yaml.safe_dump(config))
        words = ["prometheus-alertmanager", "--config.file=alertmanager.yml", "--storage.path=data"]
        yield _start(daemons, [*words, "--cluster.listen-address="], port)


def _static(urls):
    return {"targets": [httpx.URL(url).netloc.decode() for url in urls]}


def _answers(url):
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.TransportError:
        return False


def _start(daemons, words, port):
    url = f"http://127.0.0.1:{port}"
    listening = [f"--web.listen-address=127.0.0.1:{port}", f"--web.external-url={url}"]
    daemons.start(words[0], [*words, *listening])
    daemons.wait_for(lambda: _answers(f"{url}/-/ready"), words[0])
    return url
