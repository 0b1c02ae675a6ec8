import pytest

from graphsvc.service.views import Views
from support.api import Api, app_of
from support.web import Html, page, pushed_cluster, step_records, token_settings


@pytest.fixture
def guarded(site, tmp_path):
    tokens = token_settings(tmp_path, reader=["read"], oncall=["read", "act"], agent=["ingest"])
    return Api(app_of(site.service, tokens=tokens))


def test_a_shared_link_survives_signing_in(guarded):
    wanted = "/job?id=4096&measure=clock"
    login = guarded.get(wanted, headers={"Accept": "text/html"}).headers["location"]
    form = page(guarded, login)
    (kept,) = [each["value"] for each in form.all("input") if each["name"] == "next"]
    response = guarded.post("/login", data={"token": " reader-secret\n", "next": kept})
    assert response.headers["location"] == wanted
    cookie = response.headers["set-cookie"].lower()
    assert cookie.startswith("graphsvc_token=") and "httponly" in cookie
    assert "samesite=strict" in cookie
    assert "Sign out" in page(guarded, wanted).text
    guarded.post("/logout")
    assert guarded.get(wanted).status_code == 401


def test_the_login_page_tells_a_stranger_nothing(guarded, site):
    assert site.service.cluster not in guarded.get("/login").text


@pytest.mark.parametrize(
    ("token", "cause"), [("guess", "not valid"), ("", "not valid"), ("agent-secret", "read right")]
)
def test_a_token_that_cannot_read_gets_no_cookie(guarded, token, cause):
    response = guarded.post("/login", data={"token": token})
    assert response.status_code == 401 and cause in response.text
    assert "set-cookie" not in response.headers


@pytest.mark.parametrize(
    "away", ["//a.invalid", "https://a.invalid", "/\\a.invalid", "/\t/a.invalid"]
)
def test_signing_in_never_leads_to_another_site(guarded, away):
    response = guarded.post("/login", data={"token": "reader-secret", "next": away})
    assert response.headers["location"] == "/"


def test_a_huge_form_is_refused_unread(guarded):
    response = guarded.post("/login", files={"token": b"x" * (1 << 20)})
    assert response.status_code == 413


def test_a_reader_sees_no_controls_and_cannot_act(guarded, cable):
    guarded.post("/login", data={"token": "reader-secret"})
    address = f"/incidents/{cable.id}"
    posts = [each["action"] for each in page(guarded, address).all("form") if "method" in each]
    assert posts == ["/logout"]
    form = {"text": "x", "seconds": "60", "action": "x", "decision": "approve", "tripped": "true"}
    for deed in ("", "/acknowledge", "/silence", "/note", "/resolve", "/actions", "/breaker"):
        assert guarded.post(address + deed, data=form).status_code == 403, deed
    for deed in ("/actions", "/breaker"):
        assert guarded.post(deed, data=form).status_code == 403, deed


def test_marks_are_kept_under_the_tokens_name(database, cluster, tmp_path):
    with pushed_cluster(database, cluster, tmp_path / "data", step_records("7")) as service:
        tokens = token_settings(tmp_path, oncall=["read", "act"])
        web, views = Api(app_of(service, tokens=tokens)), Views(database, cluster, service)
        web.post("/login", data={"token": "oncall-secret"})
        (incident,) = views.incidents().items
        address = f"/incidents/{incident.id}"
        web.post(f"{address}/acknowledge")
        web.post(f"{address}/silence", data={"seconds": "3600"})
        web.post(f"{address}/note", data={"text": "<b>reseated</b>\r\nstill slow"})
        shown = page(web, address).text
        assert "acknowledged by oncall" in shown and "End the silence" in shown
        assert "<b>reseated</b> still slow" in shown
        assert web.post(f"{address}/note", data={"text": " "}).status_code == 400
        for seconds in ("soon", "-1", "nan"):
            assert web.post(f"{address}/silence", data={"seconds": seconds}).status_code == 400
        web.post(f"{address}/resolve")
        assert views.incident(incident.id).resolved_by == "oncall"


def test_an_incident_with_nothing_to_run_says_why(web, cable):
    response = web.post(f"/incidents/{cable.id}")
    assert "hook" in Html(response.text).text
