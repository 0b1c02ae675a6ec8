"""Real clients, against a real server."""

import asyncio
import gzip
import json
import re

import httpx
import pytest
from gql import Client, gql
from gql.transport.httpx import HTTPXTransport
from gql.transport.websockets import WebsocketsTransport

from graphsvc.agent.push import Pusher
from support import ROOT
from support.api import Api, app_of, served, wait_until
from support.live_cluster import live_cluster

TOKEN = {"Authorization": "Bearer secret"}
PATIENCE = {"http": {"timeout": 60}, "ws": {"connect_timeout": 60, "ack_timeout": 60}}
MANUAL = (ROOT / "docs/api.md").read_text("utf-8")
SUBSCRIPTION = re.findall(r"```graphql\n(subscription.*?)```", MANUAL, re.S)[0]


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("GRAPHSVC_TOKEN", "secret")


@pytest.fixture
def empty(database, cluster, tmp_path):
    with live_cluster(database, cluster, tmp_path, history=0, pushes={"max_body_mb": 1}) as live:
        yield live


@pytest.mark.parametrize(
    ("kind", "scheme"), [(HTTPXTransport, "http"), (WebsocketsTransport, "ws")]
)
def test_gql_reads_the_schema_and_the_incident(broken, incident, kind, scheme):
    with served(app_of(broken.service)) as address:
        transport = kind(f"{scheme}://{address}/graphql", headers=TOKEN, **PATIENCE[scheme])
        client = Client(transport=transport, fetch_schema_from_transport=True, execute_timeout=60)
        found = client.execute(gql("{ incidents(status: open) { nodes { root } } }"))
    assert found["incidents"]["nodes"] == [{"root": incident.root}]


def test_gql_hears_an_incident_open_resolve_and_reopen(database, cluster, tmp_path):
    async def listen(live, address):
        def connect(protocol):
            url = f"ws://{address}/graphql"
            options = {"headers": TOKEN, "subprotocols": [protocol], **PATIENCE["ws"]}
            return Client(transport=WebsocketsTransport(url, **options), execute_timeout=60)

        async def heard(changes):
            change = (await asyncio.wait_for(anext(changes), 120))["incidentChanged"]
            return change["transition"], change["incident"]["id"]

        async with connect("graphql-transport-ws") as early, connect("graphql-ws") as late:
            changes = early.subscribe(gql(SUBSCRIPTION))
            first = asyncio.create_task(heard(changes))
            await asyncio.to_thread(wait_until, lambda: len(listeners) > others)
            incident = await asyncio.to_thread(live.break_cable)
            assert await first == ("opened", incident.id)
            later = late.subscribe(gql(SUBSCRIPTION))
            assert await heard(later) == ("already_open", incident.id)
            by_hand = f'mutation {{ resolveIncident(id: "{incident.id}") {{ resolvedBy }} }}'
            assert await early.execute(gql(by_hand)) == {"resolveIncident": {"resolvedBy": "admin"}}
            await asyncio.to_thread(live.advance)
            for transition in ("resolved", "reopened"):  # since the cable is still broken
                assert await heard(changes) == await heard(later) == (transition, incident.id)

    with live_cluster(database, cluster, tmp_path) as live, served(app_of(live.service)) as address:
        listeners = live.service._listeners
        others = len(listeners)
        asyncio.run(listen(live, address))
        wait_until(lambda: len(listeners) == others)


def test_what_is_pushed_can_be_read(empty):
    xid = {"kind": "xid", "time": empty.now, "gpu": 0, "code": 79, "text": "fell off the bus"}
    alert = {"status": "firing", "fingerprint": "f1", "labels": {"alertname": "Hot"}}
    with served(app_of(empty.service)) as address:
        step = {"job": "<b>", "step": 1, "rank": 0, "time": empty.now, "loss": 2.5}
        httpx.post(f"http://{address}/ingest/steps", json=step, headers=TOKEN, timeout=60)
        pusher = Pusher(f"http://{address}", "secret", 1)
        pusher.add({"host": "x1", "time": empty.now, "metrics": "", "events": [xid]})
        assert pusher.flush()
        packed = gzip.compress(json.dumps({"version": "4", "alerts": [alert]}).encode())
        headers = {**TOKEN, "Content-Encoding": "gzip"}
        httpx.post(f"http://{address}/ingest/alerts", content=packed, headers=headers, timeout=60)
    empty.advance()
    api = Api(app_of(empty.service))
    api.headers.update(TOKEN)
    found = api.ask(
        """{ job(id: "<b>") { series(signals: ["loss"]) { values } }
          changes(since: 0, kinds: [event]) { text } }"""
    )
    assert found["job"]["series"] == [{"values": [2.5]}]
    assert {"text": "xid 79: fell off the bus"} in found["changes"]
    assert "f1" in empty.service.flow.journal.alerts


def test_a_push_that_is_not_kept_says_why(empty):
    api = Api(app_of(empty.service))
    api.headers.update(TOKEN)
    large = b"step,rank\n" + b"1,0\n" * 300_000
    for kind in ("alerts", "steps", "agent"):
        for body in (b"", b"\x00\xff", b"{}", b"[1]", gzip.compress(large)[:40]):
            response = api.post(f"/ingest/{kind}", content=body)
            assert response.status_code == 400 and response.json()["error"], (kind, body[:9])
    for body in (large, gzip.compress(large), iter([large])):
        assert api.post("/ingest/steps", content=body).status_code == 413
    assert api.post("/ingest/steps", headers={"Content-Encoding": "br"}).status_code == 415
    assert api.post("/ingest/logs").status_code == 404


def test_a_full_disk_asks_the_client_to_come_back(database, cluster, tmp_path):
    with live_cluster(database, cluster, tmp_path, history=0, pushes={"min_free_mb": 1e9}) as live:
        body = "step,rank,loss\n1,0,2\n"
        api = Api(app_of(live.service))
        response = api.post("/ingest/steps", content=body, headers=TOKEN)
        alerts = {"alerts": [{"labels": {"alertname": "Hot"}, "startsAt": "2026-09-21T14:00:00Z"}]}
        assert api.post("/ingest/alerts", json=alerts, headers=TOKEN).status_code == 503
    assert (response.status_code, response.headers["Retry-After"]) == (429, "10")
