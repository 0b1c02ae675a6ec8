import copy
import logging
import re

import pytest
from starlette.websockets import WebSocketDisconnect

from graphsvc.api import tokens
from graphsvc.model.errors import ConfigError
from graphsvc.service.config import load_config
from support.api import Api, app_of

QUERY = {"query": "{ __typename }"}
STEPS = "job,step,rank,loss\n9,1,0,2\n"
RIGHTS = {"viewer": ["read"], "agents": ["ingest"], "oncall": ["read", "act"]}
SOCKET = "ws://127.0.0.1:8400/graphql"


def bearer(name):
    return {"Authorization": f"Bearer secret-of-{name}"}


@pytest.fixture
def guarded(broken, tmp_path):
    for name in RIGHTS:
        (tmp_path / name).write_bytes(f"\ufeffsecret-of-{name}\r\n".encode())
    entries = [{"name": n, "rights": r, "token_file": tmp_path / n} for n, r in RIGHTS.items()]
    return Api(app_of(broken.service, tokens=entries, server={"host": "0.0.0.0"}))


def opens_socket(api, headers):
    try:
        with api.websocket_connect(SOCKET, ["graphql-transport-ws"], headers=dict(headers)) as ws:
            ws.send_json({"type": "connection_init"})
            return ws.receive_json()["type"] == "connection_ack"
    except WebSocketDisconnect:
        return False


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.7", "localhost.example.org"])
def test_any_address_but_loopback_needs_a_token(broken, monkeypatch, host):
    monkeypatch.setenv("GRAPHSVC_TOKEN", " ")
    with pytest.raises(ConfigError, match="needs a token: set GRAPHSVC_TOKEN"):
        app_of(broken.service, server={"host": host})


def test_the_variable_gives_all_rights_and_is_required_on_loopback(broken, monkeypatch):
    monkeypatch.setenv("GRAPHSVC_TOKEN", "secret-of-admin")
    api = Api(app_of(broken.service))
    assert api.post("/graphql", json=QUERY).status_code == 401
    api.headers.update(bearer("admin"))
    assert api.post("/ingest/steps", content=STEPS).status_code == 200
    assert api.ask("mutation { __typename }")


def test_no_route_answers_without_a_token_but_the_open_ones(guarded):
    listed = [re.sub(r"{.*?}", "x", path) for path in guarded.app.openapi()["paths"]]
    paths = {"/", "/mcp", "/docs", "/unknown", "/healthz/", "/loginx", *listed}
    assert {"/graphql", "/metrics", "/ingest/x"} < paths
    for path in paths - {"/healthz", "/readyz", "/login"}:
        for method in () if path.startswith("/static/") else ("GET", "POST", "OPTIONS"):
            for headers in ({}, bearer("nobody"), {"Authorization": "Bearer"}):
                assert guarded.request(method, path, headers=headers).status_code == 401, path
    assert [guarded.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]
    assert not opens_socket(guarded, {})


@pytest.mark.parametrize("name", RIGHTS)
def test_each_right_opens_only_its_own_routes(guarded, name):
    guarded.headers.update(bearer(name))
    read, ingest = (200 if right in RIGHTS[name] else 403 for right in ("read", "ingest"))
    assert guarded.post("/graphql", json=QUERY).status_code == read
    assert guarded.get("/metrics").status_code == read
    assert opens_socket(guarded, {}) == (read == 200)
    assert guarded.post("/ingest/steps", content=STEPS).status_code == ingest


def test_a_mutation_needs_the_act_right_on_any_transport(guarded, incident):
    mutation = f'mutation {{ acknowledgeIncident(id: "{incident.id}") {{ acknowledgedBy }} }}'
    guarded.headers.update(bearer("viewer"))
    assert guarded.refusal(mutation) == "FORBIDDEN: the token viewer lacks the act right"
    with guarded.websocket_connect(SOCKET, ["graphql-transport-ws"]) as ws:
        ws.send_json({"type": "connection_init"})
        ws.receive_json()
        ws.send_json({"type": "subscribe", "id": "1", "payload": {"query": mutation}})
        assert ws.receive_json()["payload"][0]["extensions"] == {"code": "FORBIDDEN"}
    guarded.headers.update(bearer("oncall"))
    assert guarded.get("/graphql", params={"query": mutation}).status_code == 400
    assert guarded.ask(mutation) == {"acknowledgeIncident": {"acknowledgedBy": "oncall"}}


def test_a_browser_is_sent_to_sign_in_and_then_uses_its_cookie(guarded):
    sent = guarded.get("/jobs/1?cluster=a", headers={"Accept": "text/html"})
    assert sent.headers["location"] == "/login?next=/jobs/1%3Fcluster%3Da"
    guarded.cookies["graphsvc_token"] = "secret-of-viewer"
    own = {"Origin": "http://127.0.0.1:8400"}
    assert guarded.post("/graphql", json=QUERY, headers=own).status_code == 200
    assert opens_socket(guarded, own)
    assert not opens_socket(guarded, {"Origin": "http://127.0.0.1:8401"})


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:3000"},
        {"Origin": "null"},
        {"Referer": "https://other.example/127.0.0.1:8400"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "other.example:8400", "Origin": "http://other.example:8400"},
        {"Host": "127.0.0.1.other.example", "Sec-Fetch-Site": "same-origin"},
    ],
    ids=str,
)
def test_a_page_on_another_origin_cannot_call(api, headers):
    form = {"Content-Type": "text/plain", **headers}
    assert api.post("/ingest/steps", content=STEPS, headers=form).status_code == 403
    response = api.post("/graphql", json=QUERY, headers=headers)
    assert response.status_code == 403 and "access-control-allow-origin" not in response.headers
    assert not opens_socket(api, headers)


def test_a_link_from_elsewhere_opens_a_page_but_runs_no_query(api):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert api.get("/healthz", headers=link).status_code == 200
    assert api.get("/healthz", headers={**link, "Sec-Fetch-Dest": "iframe"}).status_code == 403
    assert api.get("/graphql", params=QUERY, headers=link).status_code == 403
    assert api.post("/graphql", data=QUERY).status_code == 400


@pytest.mark.parametrize("host", ["localhost:9000", "[::1]:8400", "127.0.0.1"])
def test_every_spelling_of_loopback_is_answered(api, host):
    assert "POST a query" in api.get("/graphql", headers={"Host": host}).text


def test_a_token_is_rotated_and_revoked_by_its_file(guarded, tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setattr(tokens, "_REREAD_S", -1)
    (tmp_path / "viewer").write_text("secret-of-new")
    (tmp_path / "oncall").write_text("secret-of-oncall\nand a second line")
    answers = [guarded.get("/metrics", headers=bearer(n)) for n in ("new", "viewer", "oncall")]
    assert [each.status_code for each in answers] == [200, 401, 401]
    assert "token oncall" in caplog.text
    assert "secret-of" not in caplog.text + "".join(each.text for each in answers)


def test_a_token_that_cannot_be_used_stops_the_start(broken, monkeypatch):
    entries = [{"name": name, "rights": ["read"], "token_env": "SHARED_SECRET"} for name in "ab"]
    with pytest.raises(ConfigError, match="token a: SHARED_SECRET must hold one line"):
        app_of(broken.service, tokens=entries)
    monkeypatch.setenv("SHARED_SECRET", "x")
    with pytest.raises(ConfigError, match="tokens a and b have the same secret"):
        app_of(broken.service, tokens=entries)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ('rights = ["write"]\ntoken_env = "A"', r"tokens\[1\].rights\[1\]: must be 'read'"),
        ('rights = ["act"]\ntoken_env = "A"', "needs the right to read"),
        ('rights = ["read"]', "set one of token_file and token_env"),
        ('rights = ["read"]\ntoken = "hunter2"', r"tokens\[1\].token: is not a setting"),
    ],
)
def test_a_mistake_in_a_token_names_its_key(tmp_path, entry, cause):
    (tmp_path / "c.toml").write_text(f'[[tokens]]\nname = "a"\n{entry}')
    with pytest.raises(ConfigError, match=cause) as caught:
        load_config(tmp_path / "c.toml")
    assert "hunter2" not in str(caught.value)


def test_only_a_reader_learns_why_it_is_not_ready(broken, monkeypatch):
    monkeypatch.setenv("GRAPHSVC_TOKEN", "secret-of-admin")
    starting = copy.copy(broken.service)
    starting.latest = None
    api = Api(app_of(starting))
    assert (api.get("/readyz").status_code, list(api.get("/readyz").json())) == (503, ["status"])
    assert "first diagnosis" in api.get("/readyz", headers=bearer("admin")).json()["reason"]
    api.headers.update(bearer("admin"))
    assert "not current" in api.ask("{ overview { blindSpots } }")["overview"]["blindSpots"][0]
