"""The site that `scale.py` watches, in a process of its own: its Prometheus, files and users."""

import json
import random
import re
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from scale_recording import GPUS_A_HOST, JOB, Recording

ALERTS_A_PUSH, SMALL_PUSH_BYTES = 1000, 20_000
LARGEST_WEBHOOK_BYTES = 16 << 20
READS = {
    "incidents": "{ incidents(status: open) { nodes { id summary root confidence action path "
    "evidence { part text } victims { job { id state slowdown } } } } }",
    "overview": "{ overview { at blindSpots } }",
    "jobs": "{ jobs { nodes { id user state slowdown } } }",
    "diagnosis": '{ diagnosis(job: "$job") { jobs { state } incidents { root kind } } }',
    "ranks": '{ job(id: "$job") { ranks(first: 50) { nodes { rank gpu { name } } } } }',
    "anomalous parts": "{ parts(anomalousOnly: true) { nodes { name anomalyScore } } }",
    "a GPU's series": '{ part(name: "gpu/$host/0") { findings { text } '
    'series(signals: ["clock"]) { times values low high } } }',
    "blast radius": '{ blastRadius(part: "host/$host") { gpus jobs { job { id } ranks } } }',
    "search": '{ search(text: "$host") { name } }',
    "rank map": '{ rankMap(job: "$job") { values } }',
}
# A page draws it again after each diagnosis, so this is about once a client and interval.
RARE_READS = {"rank map": 0.3}


class Read(NamedTuple):
    name: str
    began: float
    seconds: float


class Site:
    def __init__(self, recording: Recording, folder: Path) -> None:
        self._recording, self._script, self._folder = recording, recording.script, folder
        self._said, self._coming = self._script.intervals[0], iter(self._script.intervals)
        for name, content in self._script.files:
            self._append(name, content)
        self._ready: dict[str, bytes] = {}
        self._clients: list[Future[list[Read]]] = []
        self._stopping = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def prometheus_url(self) -> str:
        return f"http://127.0.0.1:{self._server.server_port}"

    def planted(self) -> str:
        return self._script.root

    def advance(self, count: int) -> tuple[float, list[tuple[str, bytes]]]:
        """Returns the time and the pushes. The newest slot's answers are made ready beforehand."""
        pushes = []
        for said in islice(self._coming, count):
            for name, content in said.logs.items():
                self._append(name, content)
            pushes += [each for push in said.pushes for each in _in_groups(*push)]
            self._said = said
        (self._folder / "squeue.json").write_bytes(self._said.queue)
        now = self._said.time
        self._ready.clear()  # gigabytes, at a large site
        self._ready = {
            name: self._recording.answer(name, now, now) for name in self._script.metrics
        }
        return now, pushes if count == 1 else _joined(pushes)

    def storm(self, count: int) -> list[tuple[str, bytes]]:
        """Alerts about the GPUs that wait for the fault."""
        since = datetime.fromtimestamp(self._said.time, UTC).isoformat()
        gpus = [(host, str(gpu)) for host in self._script.hosts for gpu in range(GPUS_A_HOST)]
        alerts = [
            {
                "labels": {"alertname": f"GpuIdle{n // len(gpus)}", "Hostname": host, "gpu": gpu},
                "startsAt": since,
                "fingerprint": f"{n:016x}",
            }
            for n in range(count)
            for host, gpu in [gpus[n % len(gpus)]]
        ]
        groups = (alerts[start : start + ALERTS_A_PUSH] for start in range(0, count, ALERTS_A_PUSH))
        return [("alerts", json.dumps({"status": "firing", "alerts": g}).encode()) for g in groups]

    def answer(self, query: dict[str, str]) -> bytes:
        if "query" not in query:
            return json.dumps({"status": "success", "data": self._script.metrics}).encode()
        (name,) = re.findall(r'__name__="(\w+)"', query["query"])
        start, end = float(query["start"]), float(query["end"])
        if start == self._said.time:
            return self._ready[name]
        return self._recording.answer(name, start, end)

    def _append(self, name: str, content: bytes) -> None:
        (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (self._folder / name).open("ab") as file:
            file.write(content)

    def start_reading(self, url: str, clients: int, pause_s: float) -> None:
        self._stopping.clear()
        pool = ThreadPoolExecutor(clients)
        self._clients = [pool.submit(self._read, url, seed, pause_s) for seed in range(clients)]
        pool.shutdown(wait=False)

    def stop_reading(self) -> list[Read]:
        self._stopping.set()
        return [read for client in self._clients for read in client.result()]

    def _read(self, url: str, seed: int, pause_s: float) -> list[Read]:
        chance, reads = random.Random(f"{seed} {self._said.time}"), []
        while not self._stopping.wait(chance.uniform(0, 2 * pause_s)):
            (name,) = chance.choices(list(READS), [RARE_READS.get(each, 1) for each in READS])
            host = chance.choice(self._script.hosts)
            body = json.dumps({"query": READS[name].replace("$job", JOB).replace("$host", host)})
            began, connection = time.time(), HTTPConnection(urlsplit(url).netloc)
            connection.request("POST", "/graphql", body, {"Content-Type": "application/json"})
            answer = connection.getresponse().read()
            reads.append(Read(name, began, time.time() - began))
            connection.close()
            if b'"errors"' in answer or b'"data"' not in answer:
                raise RuntimeError(f"{name}: {answer[:300]!r}")
        return reads


def _in_groups(kind: str, body: bytes) -> list[tuple[str, bytes]]:
    """So large a site groups its alerts by more than their name, or one webhook is too long."""
    if kind != "alerts" or len(body) <= LARGEST_WEBHOOK_BYTES:
        return [(kind, body)]
    whole, count = json.loads(body), -(-len(body) // LARGEST_WEBHOOK_BYTES)
    groups = (whole | {"alerts": whole["alerts"][first::count]} for first in range(count))
    return [(kind, json.dumps(each).encode()) for each in groups]


def _joined(pushes: list[tuple[str, bytes]]) -> list[tuple[str, bytes]]:
    """A small job's past records go in one push, as from a probe that has kept them for us."""
    by_job: dict[bytes, bytes] = {}
    others = []
    for kind, body in pushes:
        job = body.rpartition(b",")[2]
        if kind != "steps" or len(body) > SMALL_PUSH_BYTES:
            others.append((kind, body))
        else:
            by_job[job] = by_job[job] + body.partition(b"\n")[2] if job in by_job else body
    return others + [("steps", body) for body in by_job.values()]


def _handler(site: Site) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = site.answer(dict(parse_qsl(urlsplit(self.path).query)))
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    return Handler
