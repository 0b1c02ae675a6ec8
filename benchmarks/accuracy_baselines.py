"""What simpler methods would have named. Each is told the true onset, and names one part."""

import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Sequence
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import pandas as pd

from graphsvc.model.findings import Alert, Finding
from graphsvc.model.records import AlertRecord
from graphsvc.scoring.observations import Observations

HARDWARE_ALERTS = {
    "GpuHot",
    "GpuClockLow",
    "GpuXid",
    "GpuPcieReplays",
    "GpuNvlinkErrors",
    "LinkErrors",
    "LinkDown",
}


def by_thresholds(alerts: Sequence[Alert], onset: float) -> str:
    """The hardware alert that began nearest to the onset."""
    fired = [alert for alert in alerts if alert.name in HARDWARE_ALERTS and alert.start]
    return min(fired, key=lambda alert: abs((alert.start or 0) - onset)).part if fired else ""


def without_graph(findings: Sequence[Finding], onset: float) -> str:
    """Our own strongest finding that began near the onset, with no walk."""
    causes = [finding for finding in findings if finding.role == "cause"]
    near = [finding for finding in causes if abs(finding.since - onset) <= 150] or causes
    physical = [finding for finding in near if finding.kind != "slow_rank"] or near
    return max(physical, key=lambda finding: finding.score).part if physical else ""


def by_baro(seen: Observations, onset: float) -> str:
    """BARO ranks rises only, so metrics that are bad when they fall are flipped."""
    from baro.root_cause_analysis import robust_scorer

    frames, parts = [], []
    for name in seen.window.signal_names():
        series = seen.series(name)
        if series is not None:
            sign = -1 if seen.signals[name].bad == "low" else 1
            frames.append(pd.DataFrame(sign * series.values.T.astype(np.float64)))
            parts += series.parts
    table = pd.concat(frames, axis=1, ignore_index=True).ffill().fillna(0)
    table.columns = pd.Index([str(number) for number in range(len(parts))])
    table = table.loc[:, table.max() > table.min()].copy()  # a constant scores 0, and takes time
    table["time"] = seen.times
    # A fault that is older than the data has no onset in it, so the data is cut in half.
    inside = seen.times[3] < onset
    ranks = robust_scorer(table, inject_time=onset if inside else np.median(seen.times))["ranks"]
    return parts[int(ranks[0])] if ranks else ""


def alertmanager_notifications(storms: Sequence[Sequence[AlertRecord]]) -> list[int] | None:
    """How many first notifications a real Alertmanager sends for each storm, grouped by name."""
    program = shutil.which("alertmanager") or shutil.which("prometheus-alertmanager")
    if program is None:
        return None
    received: list[str] = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            received.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Hook) as hook, TemporaryDirectory() as folder:
        threading.Thread(target=hook.serve_forever, daemon=True).start()
        config = Path(folder, "config.yml")
        config.write_text(
            "route: {receiver: hook, group_by: [storm, alertname], group_wait: 5s}\n"
            "receivers: [{name: hook, webhook_configs: "
            f"[{{url: 'http://127.0.0.1:{hook.server_port}', max_alerts: 1}}]}}]\n"
        )
        address = f"127.0.0.1:{_free_port()}"
        options = [f"--config.file={config}", f"--storage.path={folder}"]
        options += [f"--web.listen-address={address}", "--cluster.listen-address="]
        with subprocess.Popen([program, *options], stderr=subprocess.DEVNULL) as server:
            try:
                _post_storms(f"http://{address}", storms)
                time.sleep(15)
            finally:
                server.terminate()
        hook.shutdown()
    return [sum(f'"storm":"{n}"' in body for body in received) for n in range(len(storms))]


def _post_storms(url: str, storms: Sequence[Sequence[AlertRecord]]) -> None:
    transport = httpx.HTTPTransport(retries=6)
    with httpx.Client(transport=transport, timeout=120, trust_env=False) as client:
        for number, storm in enumerate(storms):
            alerts = [{"labels": alert.labels | {"storm": str(number)}} for alert in storm]
            client.post(f"{url}/api/v2/alerts", json=alerts).raise_for_status()


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
