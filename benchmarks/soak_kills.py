"""Kills the service and its Neo4j in turn, under load, and counts what was lost or doubled.

python benchmarks/soak_kills.py --kills 20 --away 60

It starts a Neo4j of its own in a temporary folder, and kills nothing else.
"""

import argparse
import json
import os
import random
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import httpx

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from graphsvc.cli.serving.simulated_cluster import SimulatedSite
from graphsvc.graph.connection import verified
from graphsvc.graph.local.server import LocalServer
from graphsvc.sim import Simulation, demo_scenario
from support.components.daemons import eventually
from support.pushes import agent_report, stored_xids
from support.served import served

INTERVAL_S, HISTORY = 10, 120
CONFIG = f"""
interval_s = {INTERVAL_S}
[[sources]]
name = "site"
kind = "files"
paths = ["site"]
interval_s = {INTERVAL_S}
"""


class Load:
    """A cluster with a lasting fault, in real time, and an agent that pushes ten times a second."""

    def __init__(self, folder):
        scenario = replace(demo_scenario(32, onset=900), interval=INTERVAL_S)
        start = (time.time() // INTERVAL_S - HISTORY) * INTERVAL_S
        self.site = SimulatedSite(Simulation(scenario, start), folder / "site")
        self.site.write_history(None, HISTORY)
        self.url, self.acknowledged = "", []
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()

    def wait_for_pushes(self, count):
        target = len(self.acknowledged) + count
        eventually(lambda: len(self.acknowledged) >= target, "pushes", 300)

    def _run(self):
        with httpx.Client(trust_env=False) as client:
            while not self._stopping.wait(0.1):
                while self.site.clock() + INTERVAL_S <= time.time():
                    self.site.step(None)
                text = str(time.time_ns())
                body = agent_report("spare", time.time(), [text])
                with suppress(httpx.HTTPError):
                    if client.post(f"{self.url}/ingest/agent", content=body).is_success:
                        self.acknowledged.append(text)


def soak(folder, kills, away_s):
    server, chance = LocalServer(folder), random.Random(0)
    (folder / "graphsvc.toml").write_text(CONFIG)
    with server.held(), ExitStack() as cleanup, ExitStack() as running:
        database = cleanup.enter_context(verified(server.wait()))
        environment = {k: v for k, v in os.environ.items() if not k.startswith("GRAPHSVC_")} | {
            "GRAPHSVC_HOME": str(folder),
            "GRAPHSVC_NEO4J_URI": database.address.uri,
            "GRAPHSVC_NEO4J_PASSWORD": database.address.password,
        }

        def serve():
            words = ("serve", "--config", folder / "graphsvc.toml")
            service = running.enter_context(served(folder / "log", *words, environment=environment))
            load.url = service.url
            return service

        def incidents():
            return database.run(
                "MATCH (i:Incident) RETURN i.id AS id, i.root AS root, i.status AS status"
            )

        failed_reads = set()
        with Load(folder) as load:
            service = serve()
            service.wait_until_ready()
            first = eventually(incidents, "the incident", 300)
            for kill in range(kills):
                load.wait_for_pushes(chance.randint(10, 60))
                print(f"kill {kill + 1} of {kills}", file=sys.stderr, flush=True)
                if kill % 2 == 0:
                    running.close()  # by SIGKILL
                    service = serve()
                    continue
                server.state.process().kill()
                eventually(lambda: not server.state.process(), "Neo4j to end")
                load.wait_for_pushes(10)
                answer = service.http.post("/graphql", json={"query": "{ clusters { name } }"})
                failed_reads.add(answer.json()["errors"][0]["message"])
                time.sleep(away_s if kill == 1 else 0)
                server.launch(same_ports=True)
                server.wait(same_ports=True)

        def lost():
            return set(load.acknowledged) - set(stored_xids(database, "main"))

        with suppress(AssertionError):
            eventually(lambda: not lost(), "the pushes to be taken in", 300)
        service.wait_until_ready()
        stored = stored_xids(database, "main")
        return {
            "kills": kills,
            "pushes_acknowledged": len(load.acknowledged),
            "pushes_lost": len(lost()),
            "pushes_doubled": len(stored) - len(set(stored)),
            "incidents_before": first,
            "incidents_after": incidents(),
            "reads_without_neo4j": sorted(failed_reads),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--away", type=float, default=60, help="seconds that Neo4j stays away once")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(soak(Path(scratch), arguments.kills, arguments.away), indent=2))
