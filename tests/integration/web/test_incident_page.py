"""What people do on an incident's page, in a real browser."""

import time
from functools import partial

import httpx
import pytest

from graphsvc.service.views import Views
from graphsvc.sim import Simulation
from support.api import app_of, served
from support.components.daemons import eventually
from support.components.prometheus import running_alertmanager
from support.http_server import http_server
from support.live_cluster import live_cluster
from support.web import pushed_cluster, step_records, token_settings

pytestmark = pytest.mark.integration


def test_what_is_typed_outlives_a_change_of_token_and_is_saved_once(
    tab, database, cluster, tmp_path
):
    tokens = token_settings(tmp_path, night=["read", "act"], day=["read", "act"])
    with (
        pushed_cluster(database, cluster, tmp_path, step_records("7")) as service,
        served(app_of(service, tokens=tokens)) as address,
    ):
        (incident,) = service.latest.report.incidents

        def sign_in(name):
            tab.get_by_label("Token").fill(f"{name}-secret")
            tab.keyboard.press("Enter")
            tab.locator("#notes").wait_for()
            tab.wait_for_load_state()

        tab.goto(f"http://{address}/incidents/{incident.id}")
        sign_in("night")
        tab.fill("#judge-root", "n0")
        tab.select_option("#judge-kind", "input_stall")
        tab.fill("#note-text", "asked its owner")
        (cookie,) = tab.context.cookies()
        tab.context.add_cookies([cookie | {"value": "withdrawn"}])
        tab.get_by_role("button", name="Add note").click()
        sign_in("day")
        assert tab.input_value("#note-text") == "asked its owner"

        # A double click, whose first request reaches the service before the second replaces it.
        tab.evaluate("fetch(note.action, {method: 'POST', body: new FormData(note)})")
        tab.get_by_role("button", name="Add note").click()
        tab.wait_for_url("**#notes")
        assert tab.input_value("#note-text") == ""
        tab.get_by_role("button", name="Save correction").click()
        tab.get_by_role("heading", name="Corrected by day").wait_for()
        stored = Views(database, cluster).incident(incident.id)
    assert [(each.by, each.text) for each in stored.notes] == [("day", "asked its owner")]
    assert (stored.root, stored.kind) == ("host/n0", "input_stall")


def test_a_silence_reaches_a_real_alertmanager_and_does_not_hide_the_resolution(
    tab, database, cluster, tmp_path, monkeypatch
):
    # Alertmanager judges an alert's times by the real clock.
    start = time.time() // 30 * 30 - 7200
    monkeypatch.setattr("support.live_cluster.Simulation", partial(Simulation, start_time=start))
    with (
        http_server() as phone,
        running_alertmanager(phone.url) as alertmanager,
        live_cluster(
            *(database, cluster, tmp_path),
            gpus=32,
            notifications=[{"name": "pager", "kind": "alertmanager", "url": alertmanager}],
        ) as live,
        served(app_of(live.service)) as address,
    ):

        def paging():
            asked = {"silenced": "false"}
            alerts = httpx.get(f"{alertmanager}/api/v2/alerts", params=asked, trust_env=False)
            return [each["labels"]["root"] for each in alerts.json()]

        incident = live.break_cable()
        eventually(lambda: phone.requests, "the page")
        tab.goto(f"http://{address}/incidents/{incident.id}")

        def silence():
            tab.click("#silence-menu summary")
            tab.get_by_role("button", name="For 4 hours").click()
            tab.locator("#verdict", has_text="silenced by").wait_for()
            live.advance()
            assert paging() == []

        silence()
        author = Views(database, cluster).incident(incident.id).silenced_by
        (copied,) = httpx.get(f"{alertmanager}/api/v2/silences", trust_env=False).json()
        assert copied["createdBy"] == author
        assert f"Silenced by {author}" in tab.inner_text("#history")

        tab.get_by_role("button", name="End the silence").click()
        tab.locator("#silence-menu").wait_for()
        live.advance()
        assert paging() == [incident.root]

        silence()
        live.mend()
        eventually(lambda: phone.requests[-1].json["status"] == "resolved", "the resolution")
