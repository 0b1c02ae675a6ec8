import uuid

import httpx
import httpx2
import pytest
from mcp.client.streamable_http import streamable_http_client

from graphsvc.assistant.ask import ask
from graphsvc.service.views import Views
from graphsvc.sim import Fault
from support.api import Api, app_of, served
from support.live_cluster import live_cluster
from support.mcp_calls import call

ASK = "query($q: String!, $h: [Turn!]) { ask(question: $q, history: $h) { %s } }"
SECRETS = {right: right * 12 for right in ("read", "act", "ingest")}


@pytest.fixture(scope="module")
def live(database, tmp_path_factory):
    """Job 4096 was slowed by a cable, which is mended; now one of its GPUs is hot."""
    cluster = f"test-{uuid.uuid4().hex[:12]}"
    with live_cluster(database, cluster, tmp_path_factory.mktemp("live")) as live:
        live.cable = live.break_cable()
        live.mend()
        live.gpu = live.start(Fault("gpu_thermal", job="4096"))
        yield live


@pytest.fixture(scope="module")
def url(live, tmp_path_factory):
    folder, tokens = tmp_path_factory.mktemp("tokens"), []
    for right, secret in SECRETS.items():
        (folder / right).write_text(secret)
        rights = ["read", "act"] if right == "act" else [right]
        tokens.append({"name": right, "rights": rights, "token_file": folder / right})
    with served(app_of(live.service, tokens=tokens)) as address:
        yield f"http://{address}/mcp"


def with_token(url, right):
    headers = {"Authorization": f"Bearer {SECRETS[right]}"}
    return streamable_http_client(url, http_client=httpx2.AsyncClient(headers=headers, timeout=60))


def test_graphql_answers_and_follows_up(live):
    api = Api(app_of(live.service))
    answer = api.ask(ASK % "understood steps incidents { id }", q="why is 4096 slow?")["ask"]
    assert answer["understood"]
    assert answer["incidents"] == [{"id": live.gpu.id}]
    earlier = [{"question": f"what runs on {live.gpu.root}?"}]
    assert "°C" in api.ask(ASK % "answer", q="how hot is it?", h=earlier)["ask"]["answer"]
    assert api.refusal(ASK % "answer", q="").startswith("BAD_INPUT")


def test_a_period_brings_in_what_has_resolved(live):
    answer = ask(Views(live.database, live.service.cluster, live.service), "4096 in the last hour")
    assert [each.id for each in answer.incidents] == [live.gpu.id, live.cable.id]
    assert "Resolved at" in answer.answer


def test_a_service_that_has_stopped_is_a_blind_spot(live, monkeypatch):
    monkeypatch.setattr("time.time", lambda: live.now + 3600)
    answer = ask(Views(live.database, live.service.cluster), "what is wrong?")
    assert "nothing since then is known" in answer.blind_spots[0]


def test_only_the_mutation_proposes(live):
    api, order = Api(app_of(live.service)), f"fix {live.gpu.root}"
    proposing = "mutation($q: String!) { askToAct(question: $q) { answer } }"
    before = api.ask("{ actions { totalCount } }")
    assert "I have run nothing" in api.ask(ASK % "answer", q=order)["ask"]["answer"]
    assert api.ask("{ actions { totalCount } }") == before
    assert "graphsvc action approve" in api.ask(proposing, q=order)["askToAct"]["answer"]


def test_the_actions_are_those_of_what_is_named(live):
    views = Views(live.database, live.service.cluster, live.service)
    drain = live.service.remediation.actions(live.gpu.id)[-1]
    for question in ("which actions are pending?", f"any pending actions for {live.gpu.root}?"):
        assert f"graphsvc action approve {drain.id}" in ask(views, question).answer
    other = "gpu/n0002/0" if "n0001" in live.gpu.root else "gpu/n0001/0"
    assert f"no action for {other}." in ask(views, f"any pending actions for {other}?").answer


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_mcp_over_http(live, url, mode):
    found = call(with_token(url, "read"), "describe_part", part=live.gpu.root, mode=mode)
    assert found["incidents"][0]["id"] == live.gpu.id
    assert any("°C" in reading for reading in found["readings"])


def test_mcp_is_under_the_services_tokens(live, url):
    assert httpx.post(url, json={}).status_code == 401
    headers = {"Authorization": f"Bearer {SECRETS['ingest']}"}
    assert httpx.post(url, json={}, headers=headers).status_code == 403
    proposed = call(with_token(url, "act"), "propose_actions", incident=live.gpu.id)["actions"][0]
    refusal = call(with_token(url, "read"), "run_action", action=proposed["id"])
    assert "the token read lacks the act right" in refusal
    assert "policy" in call(with_token(url, "act"), "run_action", action=proposed["id"])["blocked"]
