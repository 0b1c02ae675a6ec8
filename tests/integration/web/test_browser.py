import copy
import uuid
from dataclasses import replace
from urllib.parse import urlsplit

import pytest

from graphsvc.graph.clusters import drop_cluster
from graphsvc.service.views import Views
from graphsvc.web.report import html_report
from support.api import app_of, served
from support.components.nginx import tls_proxy
from support.live_cluster import live_cluster
from support.web import HOSTILE_JOBS, hostile_cluster, pushed_cluster, step_records, token_settings

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def demo(database, tmp_path_factory):
    name = f"test-{uuid.uuid4().hex[:12]}"
    with live_cluster(database, name, tmp_path_factory.mktemp("web")) as live:
        live.break_cable()
        with served(app_of(live.service)) as address:
            live.url = f"http://{address}"
            live.incident_url = f"{live.url}/incidents/{live.incidents[0].id}"
            yield live
    drop_cluster(database, name)


def drawn(tab):
    tab.wait_for_load_state()
    tab.locator("[data-spec]:not([data-drawn])").first.wait_for(state="detached")
    return tab


def test_two_clicks_lead_from_the_overview_to_the_cable(tab, demo):
    (incident,) = demo.incidents
    tab.goto(demo.url)
    tab.get_by_role("link", name=incident.summary).click()
    tab.wait_for_url(demo.incident_url)
    for shown in (drawn(tab).locator(each) for each in ("h1", "part-graph", ".advice")):
        assert shown.bounding_box()["y"] + shown.bounding_box()["height"] < 768
    culprit = tab.locator("time-charts figure", has_text="Receive errors").bounding_box()
    assert culprit["y"] + culprit["height"] < 768
    tab.locator("part-graph a.root").click()
    tab.get_by_text("root of an open incident").wait_for()
    assert incident.root in drawn(tab).locator("#part").inner_text()


def test_an_update_leaves_the_reader_where_they_were(tab, demo):
    tab.goto(demo.incident_url)
    drawn(tab).get_by_text("The statement that draws this subgraph").click()
    tab.get_by_label("Note").fill("half a thought")
    scrolled, newest = tab.evaluate("scrollY"), tab.locator("time-charts output").last.inner_text()
    demo.advance()
    tab.locator("time-charts output").last.filter(has_not_text=newest).wait_for()
    assert tab.evaluate("scrollY") == scrolled > 0
    assert tab.evaluate("document.activeElement.value") == "half a thought"
    assert tab.locator("details[open] pre").is_visible()
    tab.get_by_role("button", name="Add note").click()
    tab.locator("#notes li", has_text="half a thought").wait_for()


def test_a_page_says_that_a_selection_pauses_it(tab, demo):
    tab.goto(demo.url)
    diagnosed = tab.locator("#freshness").inner_text()
    tab.locator("h1").select_text()
    demo.advance()
    tab.get_by_text("Updates are paused").wait_for()
    assert tab.locator("#freshness").inner_text() == diagnosed
    tab.get_by_role("button", name="Resume").click()
    tab.locator("#freshness").filter(has_not_text=diagnosed).wait_for()
    assert tab.locator("#paused").is_hidden()


def test_back_from_a_link_returns_to_the_answer(tab, demo):
    tab.goto(f"{demo.url}/ask?q=What+is+wrong+now")
    tab.get_by_label("Question").fill("Why did job 4096 slow down?")
    tab.keyboard.press("Enter")
    tab.wait_for_url("**/ask?*turn=*")
    answer = tab.locator(".answer").inner_text()
    tab.locator("#answer .chip").first.click()
    tab.wait_for_url(demo.incident_url)
    tab.go_back()
    assert tab.locator(".answer").inner_text() == answer
    assert tab.locator(".earlier summary").inner_text() == "What is wrong now"


def test_behind_a_tls_proxy_the_cookie_is_secure_and_forms_work(tab, demo, tmp_path):
    app = app_of(demo.service, tokens=token_settings(tmp_path, oncall=["read", "act"]))
    with served(app) as address, tls_proxy(address) as url:
        tab.goto(f"{url}/actions")
        tab.get_by_label("Token").fill("oncall-secret")
        tab.keyboard.press("Enter")
        tab.wait_for_url(f"{url}/actions")
        (cookie,) = tab.context.cookies()
        assert (cookie["secure"], cookie["httpOnly"], cookie["sameSite"]) == (True, True, "Strict")
        tab.on("dialog", lambda dialog: dialog.accept())
        tab.get_by_role("button", name="Trip the breaker").click()
        tab.get_by_role("button", name="Reset the breaker").click()
        tab.get_by_text("reset by oncall").wait_for()
        tab.get_by_role("button", name="Sign out").click()
        tab.wait_for_url(f"{url}/login")
        assert tab.context.cookies() == []


def test_signing_in_works_when_the_check_for_a_cookie_fails(tab, demo, tmp_path):
    app = app_of(demo.service, tokens=token_settings(tmp_path, oncall=["read"]))
    tab.route("**/pulse", lambda request: request.abort(), times=1)
    with served(app) as address:
        with tab.expect_event("requestfailed"):
            tab.goto(f"http://{address}/actions")
        tab.get_by_label("Token").fill("oncall-secret")
        tab.keyboard.press("Enter")
        tab.wait_for_url(f"http://{address}/actions")
        assert len(tab.context.cookies()) == 1


def test_the_link_into_neo4j_browser_draws_the_incident(tab, demo, database):
    (setting,) = database.run("SHOW SETTINGS 'server.http.advertised_address' YIELD value")
    service = copy.copy(demo.service)
    service.database = copy.copy(database)
    browser = f"http://{setting['value']}/browser/"
    service.database.address = replace(database.address, browser=browser)
    assert browser.startswith("http://127.0.0.1:")
    tab.context.route(lambda url: urlsplit(url).hostname != "127.0.0.1", lambda way: way.abort())
    (incident,) = demo.incidents
    with served(app_of(service)) as address:
        tab.goto(f"http://{address}/incidents/{incident.id}")
        with tab.context.expect_page() as opening:
            tab.get_by_role("link", name="Open in Neo4j Browser").click()
    neo4j = opening.value
    neo4j.get_by_test_id("password").fill(database.address.password)
    neo4j.get_by_test_id("connect").click()
    neo4j.get_by_text("You are connected as").first.wait_for()
    neo4j.get_by_test_id("editor-Run").click()
    nodes = neo4j.locator("g.node")
    nodes.first.wait_for(state="attached")
    drawn_parts = nodes.evaluate_all("all => all.map((each) => each.__data__.propertyMap.name)")
    assert {f"incident/{incident.id}", *incident.path} <= set(drawn_parts)


def test_a_page_says_when_the_service_has_gone(tab, demo):
    with served(app_of(demo.service)) as address:
        tab.goto(f"http://{address}")
    tab.get_by_text("The service does not answer").wait_for()
    assert demo.incidents[0].summary in tab.locator("main").inner_text()


def test_the_keyboard_searches_and_the_theme_is_remembered(tab, demo):
    tab.goto(demo.url)
    light = tab.evaluate("getComputedStyle(document.body).backgroundColor")
    tab.keyboard.press("t")
    tab.keyboard.press("/")
    tab.keyboard.type("job/4096\n")
    tab.wait_for_url("**/job?id=4096")
    assert tab.evaluate("getComputedStyle(document.body).backgroundColor") != light
    drawn(tab).locator("rank-map canvas").focus()
    tab.keyboard.press("ArrowRight")
    assert tab.locator("rank-map output").inner_text().startswith("Rank 1 on host/")
    tab.keyboard.press("Enter")
    tab.get_by_role("heading", name="Rank 1").wait_for()


def test_no_page_is_wider_than_a_phone(tab, demo):
    tab.set_viewport_size({"width": 375, "height": 700})
    paths = ("/", "/job?id=4096", "/part?name=host/n0001", "/fleet", "/ask?q=What+is+wrong")
    paths += ("/actions", "/hosts")
    for url in (demo.incident_url, *(demo.url + path for path in paths)):
        tab.goto(url)
        assert drawn(tab).evaluate("document.documentElement.scrollWidth") <= 375, url
    assert tab.get_by_role("link", name="Incidents").bounding_box()["height"] < 40, (
        "a word is split"
    )
    why = tab.get_by_role("columnheader", name="Why").bounding_box()
    assert why["x"] + why["width"] <= 375


def test_signing_in_keeps_the_token_from_scripts(tab, demo, tmp_path):
    with served(app_of(demo.service, tokens=token_settings(tmp_path, reader=["read"]))) as address:
        wanted = f"http://{address}/job?id=4096"
        tab.goto(wanted)
        tab.get_by_label("Token").fill("reader-secret")
        tab.keyboard.press("Enter")
        tab.wait_for_url(wanted)
        assert tab.evaluate("document.cookie") == ""
        # A link from elsewhere is sent without the cookie, and must still need no second sign-in.
        (tmp_path / "chat.html").write_text(f'<a href="{wanted}">look</a>')
        tab.goto((tmp_path / "chat.html").as_uri())
        tab.get_by_text("look").click()
        tab.get_by_role("heading", name="Job 4096").wait_for()


def test_hostile_names_are_drawn_as_text_on_pages_and_in_a_report(tab, database, cluster, tmp_path):
    dialogs = []
    tab.on("dialog", lambda dialog: (dialogs.append(dialog.message), dialog.dismiss()))
    with (
        hostile_cluster(database, cluster, tmp_path) as service,
        served(app_of(service)) as address,
    ):
        for job in HOSTILE_JOBS:
            tab.goto(f"http://{address}")
            tab.locator(".verdict", has_text=job).click()
            tab.locator("part-graph a.harmed").click()
            tab.get_by_role("heading", name=f"Job {job}", exact=True).wait_for()
            tab.get_by_label("Find a rank or host").fill("5")
            tab.keyboard.press("Enter")
            tab.locator("#part", has_text=f"rank/{job}/5").wait_for()
        views = Views(database, cluster, service)
        (tmp_path / "report.html").write_bytes(html_report(views, service.latest.report))
    tab.goto((tmp_path / "report.html").as_uri())
    captions = " ".join(drawn(tab).locator("figcaption").all_text_contents())
    assert all(job in captions for job in HOSTILE_JOBS)
    assert tab.locator("part-graph a.root").count() == len(HOSTILE_JOBS)
    assert not dialogs


def test_one_straggler_is_found_among_32768_ranks(tab, database, cluster, tmp_path):
    records = step_records("big", ranks=32_768, straggler=20_001, steps=1)
    with (
        pushed_cluster(database, cluster, tmp_path, records) as service,
        served(app_of(service)) as address,
    ):
        tab.goto(f"http://{address}/job?id=big")
        assert "rank 20001 on n2500" in drawn(tab).locator("#odd").inner_text()
        canvas = tab.locator("rank-map canvas")
        assert canvas.bounding_box()["height"] < 768
        canvas.focus()
        cell = tab.locator("rank-map .pointer").bounding_box()
        assert cell["width"] >= 3
        tab.mouse.click(cell["x"] + 1, cell["y"] + 1)
        tab.get_by_role("heading", name="Rank 20001").wait_for()
