import copy
import socket
from dataclasses import replace

import pytest

from graphsvc.graph.database import Database
from graphsvc.service.snapshot import diagnose_paths
from graphsvc.service.views import Views
from graphsvc.web.wording import moment
from support.api import Api, app_of
from support.web import HOSTILE_JOBS, Html, hostile_cluster, page, pushed_cluster, step_records


def test_the_overview_leads_to_the_incident_and_on_to_its_cable(web, cable):
    overview = page(web, "/")
    assert "1 open incident" in overview.text and cable.summary in overview.text
    address = f"/incidents/{cable.id}"
    assert address in [link["href"] for link in overview.all("a")]

    incident = page(web, address)
    assert cable.action in incident.text
    assert all(name in incident.text for name in cable.alert_counts)
    (root,) = [node for node in incident.spec("part-graph")["nodes"] if node["role"] == "root"]
    assert root["id"] == cable.root

    part = page(web, root["href"])
    assert "root of an open incident" in part.text
    assert part.spec("time-charts")["series"][0]["signal"] == "link_errors"


def test_an_incident_shows_the_pace_above_the_culprit_and_its_peers(web, cable):
    charts = page(web, f"/incidents/{cable.id}").spec("time-charts")
    pace, culprit, *_ = charts["series"]
    assert (pace["signal"], culprit["signal"]) == ("pace", "link_errors")
    assert culprit["values"][-1] > culprit["high"][-1]
    assert charts["onset"] == cable.since


def test_the_link_to_neo4j_browser_names_the_incident(site, cable):
    service = copy.copy(site.service)
    service.database = copy.copy(site.database)
    service.database.address = replace(site.database.address, browser="http://localhost/browser/")
    links = page(Api(app_of(service)), f"/incidents/{cable.id}").all("a")
    (link,) = [each["href"] for each in links if "/browser/" in each["href"]]
    assert cable.id in link


def test_every_kind_of_part_has_a_page(web, site):
    query = """MATCH (part:Part {cluster: $cluster}) WHERE part.name IS NOT NULL
        RETURN split(part.name, '/')[0] AS kind, min(part.name) AS name"""
    examples = site.database.run(query, {"cluster": site.service.cluster})
    assert {"gpu", "rank", "switch", "job", "rack"} <= {each["kind"] for each in examples}
    for each in examples:
        assert each["name"].partition("/")[2] in page(web, "/part", name=each["name"]).text


def test_a_job_maps_its_ranks_by_the_chosen_measure(web):
    ranks = page(web, "/job", id="4096", measure="clock").spec("rank-map")["map"]
    assert ranks["unit"] == "MHz" and len(ranks["values"]) == len(ranks["ranks"]) > 8


@pytest.mark.parametrize(
    ("address", "wanted"),
    [
        ("/incidents?status=open", "1 open incident"),
        ("/incidents?status=resolved", "0 resolved incidents"),
        ("/jobs?status=running", "4096"),
        ("/search?q=n000", "host/n0001"),
        ("/search?q=4096", "Job 4096"),
        ("/search?q=nothing+like+it", "Ask the assistant instead"),
        ("/fleet", "of allocated GPU time was productive"),
        ("/fleet", "% is not known"),
        ("/fleet?span=day", "Losses by incident"),
        ("/fleet?view=reliability", "Link errors"),
        ("/fleet?view=spares", "NVLink domain"),
        ("/fleet?view=power", "kW"),
        ("/ask", "What is wrong now?"),
    ],
)
def test_pages_say_what_they_are_about(web, address, wanted):
    assert wanted in page(web, address).text


def test_the_assistant_links_to_what_it_rests_on_and_keeps_the_conversation(web, cable):
    answer = page(web, "/ask", q="为什么 Job 4096 在过去两小时速度下降？")
    assert f"/incidents/{cable.id}" in [link["href"] for link in answer.all("a")]
    kept = {each["name"]: each["value"] for each in answer.all("input") if each.get("value")}
    again = web.post("/ask", data=kept | {"q": "What is wrong now?"})
    assert cable.root in again.text and kept["asked"] in again.text
    (body,) = Html(again.text).all("body")
    assert kept["asked"] in page(web, body["data-address"]).text
    assert cable.root in page(web, body["data-address"] + "-forgotten").text


@pytest.mark.parametrize(
    ("address", "status", "cause"),
    [
        ("/job?id=7", 404, "There is no job '7'"),
        ("/part?name=gpu/nowhere/0", 404, "There is no part named"),
        ("/incidents/abc", 404, "There is no incident"),
        ("/?cluster=nowhere", 404, "There is no cluster named 'nowhere'"),
        ("/job?id=4096&measure=height", 400, "has no 'height'"),
        ("/jobs?after=x", 400, "not a cursor"),
        ("/fleet?view=weather", 400, "View: Input should be"),
    ],
)
def test_a_wrong_address_is_explained(web, address, status, cause):
    assert cause in page(web, address, status).text


def test_an_unknown_address_is_a_page_only_for_a_browser(web):
    assert "There is no page at /job/7" in web.get("/job/7", headers={"Accept": "text/html"}).text
    assert web.get("/job/7").json() == {"detail": "Not Found"}


def test_pages_say_so_while_neo4j_is_away(site):
    service = copy.copy(site.service)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        uri = f"bolt://127.0.0.1:{closed.getsockname()[1]}"
        service.database = Database(replace(site.database.address, uri=uri))
        with service.database.driver:
            assert "Neo4j cannot be reached" in page(Api(app_of(service)), "/", 503).text


def test_a_service_with_no_data_does_not_look_healthy(database, cluster, tmp_path):
    with pushed_cluster(database, cluster, tmp_path) as service:
        web = Api(app_of(service))
        assert "Nothing has been diagnosed yet" in page(web, "/").text
        before = web.get("/pulse").text
        service.tick(service.clock())
        assert web.get("/pulse").text != before
        assert "No running job is known" in page(web, "/").text
        for view in ("goodput", "reliability", "spares", "power"):
            page(web, "/fleet", view=view)


def test_links_within_a_snapshot_stay_in_it(web, database, cluster, tmp_path):
    (tmp_path / "steps.csv").write_bytes(step_records("77"))
    (incident,) = diagnose_paths([tmp_path], database, cluster=cluster).report.incidents
    assert f"/?cluster={cluster}" in [link["href"] for link in page(web, "/clusters").all("a")]
    shown = page(web, f"/incidents/{incident.id}", cluster=cluster)
    own = [each["href"] for each in shown.all("a") if each["href"].startswith("/")]
    assert all(f"cluster={cluster}" in address for address in own)
    assert "Job 77" in page(web, "/job", id="77", cluster=cluster).text
    assert "Snapshot" in shown.text and "Actions" not in shown.text
    assert web.post(f"/incidents/{incident.id}?cluster={cluster}").status_code == 403


def test_every_asset_is_ours_and_no_script_is_inline(web, cable):
    policy = web.get("/").headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    for address in (f"/incidents/{cable.id}", "/job?id=4096"):
        shown = page(web, address)
        assets = [each["src"] for each in shown.all("script")]
        assets += [each["href"] for each in shown.all("link")]
        assert all(each.startswith("/static/") and web.get(each).is_success for each in assets)


def test_hostile_job_names_are_only_text(database, cluster, tmp_path):
    with hostile_cluster(database, cluster, tmp_path) as service:
        web = Api(app_of(service))
        incidents = {each.jobs[0]: each for each in service.latest.report.incidents}
        for job in HOSTILE_JOBS:
            incident = page(web, f"/incidents/{incidents[job].id}")
            linked = [node["href"] for node in incident.spec("part-graph")["nodes"][:2]]
            pages = [incident, *(page(web, each) for each in ("/", "/jobs", "/fleet", *linked))]
            pages += [page(web, "/search", q=job), page(web, "/ask", q=f"Why is {job} slow?")]
            for shown in pages:
                assert job in shown.text
                assert all("src" in script for script in shown.all("script"))
                assert [image["src"] for image in shown.all("img")] == ["/static/logo.svg"]


def test_a_parts_page_shows_its_readings_and_names_the_unknown(web, site):
    gpu = Views(site.database, site.config.cluster).part("gpu/n0001/0")
    text = page(web, "/part", name=gpu.name).text
    assert f"Temperature{gpu.readings['temperature_c']} °C" in text
    assert moment(gpu.readings_at) in text
    assert "Unknown: inlet temperature" in page(web, "/part", name="host/n0001").text
