"""Limits and errors."""

import copy
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from graphql import get_introspection_query

from graphsvc.graph.database import Address, Database
from graphsvc.service.views import Views
from support.api import Api, app_of
from support.live_cluster import JOB

JSON = {"Content-Type": "application/json"}
DEEP = "{ parts { nodes {" + " neighbours { part {" * 5 + " name" + " } }" * 6 + " }"
ALIASED = "{" + " ".join(f"a{n}: overview {{ at }}" for n in range(31)) + "}"
DOUBLING = "{ ...f0 } fragment f60 on Query { __typename }" + "".join(
    f"fragment f{n} on Query {{ ...f{n + 1} ...f{n + 1} }}" for n in range(60)
)
SERIES = '{ parts(kind: gpu, first: 5) { nodes { series(signals: ["clock"]) { values } } } }'


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        (DEEP, "LIMIT_EXCEEDED: the query has 13 levels; the limit is 12"),
        (ALIASED, "LIMIT_EXCEEDED: the query has 31 aliases"),
        (DOUBLING, "fields; the limit is 2000"),
        ("{" + "a{" * 900 + "a" + "}" * 901, "nested too deeply"),
        ("{" + "__typename " * 4000 + "}", "BAD_QUERY: Syntax Error: Document contains more"),
        ("{ ...a } fragment a on Query { ...a }", "BAD_QUERY: Cannot spread fragment"),
        ("{ parts(first: 1001) { totalCount } }", "LIMIT_EXCEEDED: a page holds 1 to 1000"),
        ("{ jobs { nodes { ranks(first: -1) { totalCount } } } }", "a page holds 1 to 1000"),
        ('{ jobs(after: "x") { totalCount } }', "BAD_INPUT: `after` is not a cursor"),
        ('{ incidents(cluster: "mian") { totalCount } }', "NOT_FOUND: there is no cluster"),
        ('{ diagnosis(job: "0") { at } }', "NOT_FOUND: there is no job '0'"),
        ('mutation { resolveIncident(id: "0") { id } }', "NOT_FOUND: there is no incident"),
        ("{ jobs(state: sluggish) { totalCount } }", "BAD_QUERY"),
        ("query($n: Int!) { jobs(first: $n) { totalCount } }", "BAD_QUERY: Variable '$n'"),
        ("subscription { incidentChanged { transition } }", "needs a WebSocket"),
        ('{ cypher(query: "RETURN 1") }', "BAD_QUERY: Cannot query field"),
    ],
    ids=lambda text: text[:30],
)
def test_a_refusal_has_a_code_and_a_cause(api, query, wanted):
    assert wanted in api.refusal(query)


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"[]", b"1", b'{"query": 1}', b"\xff", rb'{"query": "\ud800"}', b"[" * 100_000],
    ids=lambda body: repr(body[:12]),
)
def test_a_body_that_is_no_request_is_a_400(api, body):
    response = api.post("/graphql", content=body, headers=JSON)
    assert response.status_code == 400


def test_a_large_body_is_refused_whether_or_not_it_states_its_length(api):
    assert api.post("/graphql", json={"query": " " * (1 << 20)}).status_code == 413
    assert (
        api.post("/graphql", content=iter([b" " * (1 << 20), b" "]), headers=JSON).status_code
        == 413
    )


def test_introspection_passes_the_limits(api):
    assert api.ask(get_introspection_query())["__schema"]["subscriptionType"]


def test_a_result_that_is_too_large_is_one_error_and_no_data(broken):
    api = Api(app_of(broken.service, graphql={"max_values": 200}))
    assert api.ask("{ parts(first: 50) { nodes { name } } }")
    reading = "{ parts(first: 50) { nodes { events { text } } } }"
    for query in ("{ parts(first: 150) { nodes { name } } }", SERIES, reading):
        answer = api.answer(query)
        (error,) = answer["errors"]
        assert answer["data"] is None and "more than 200 values" in error["message"]


def test_a_slow_operation_ends_and_holds_up_no_other(broken, monkeypatch):
    entered, release = threading.Event(), threading.Event()
    monkeypatch.setattr(Views, "clusters", lambda _: entered.set() or (release.wait(60) and []))
    hasty = Api(app_of(broken.service, graphql={"timeout_s": 0.2}))
    with ThreadPoolExecutor() as threads, Api(app_of(broken.service)) as api:
        try:
            waiting = threads.submit(api.ask, "{ clusters { name } }")
            assert entered.wait(60)
            assert api.ask("{ overview { at } }") and not waiting.done()
            assert "took more than 0.2 s" in hasty.refusal("{ clusters { name } }")
        finally:
            release.set()
        assert waiting.result(60) == {"clusters": []}  # before its client is closed


def test_reads_go_on_during_a_diagnosis(api, broken):
    with broken.service.lock:
        found = api.ask(
            f"""{{ overview {{ incidents {{ alerts {{ totalCount }} series {{ signal }} }} }}
              job(id: "{JOB}") {{ series {{ signal }} }} rankMap(job: "{JOB}") {{ measures }} }}"""
        )
    assert "clock" in found["rankMap"]["measures"]
    assert found["overview"]["incidents"][0]["alerts"]["totalCount"] and found["job"]["series"]


def test_a_bug_shows_only_a_reference_to_the_log(api, monkeypatch, caplog):
    monkeypatch.setattr(Views, "overview", lambda _: {}["inner_detail"])
    refusal = api.refusal("{ overview { at } }")
    assert refusal.startswith("INTERNAL") and "inner_detail" not in refusal
    assert refusal.split()[-1] in caplog.text and "inner_detail" in caplog.text


def test_without_neo4j_reads_fail_clearly_and_pushes_are_kept(broken):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with closing(Database(Address(f"bolt://127.0.0.1:{deaf.getsockname()[1]}"))) as away:
            service = copy.copy(broken.service)
            service.database = away
            api = Api(app_of(service))
            refusal = api.refusal("{ incidents { totalCount } }")
    assert refusal.startswith("UNAVAILABLE: Neo4j is not answering") and "bolt" not in refusal
    assert api.post("/ingest/steps", content="job,step,rank,loss\n9,1,0,2\n").status_code == 200
    assert api.get("/healthz").status_code == 200
