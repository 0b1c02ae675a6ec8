"""From a simulated fault, through a real Alertmanager and a real browser, to the resolution."""

import time
from functools import partial

import pytest

from graphsvc.cli.serving import hosting
from graphsvc.sim import Simulation
from support.components.daemons import eventually
from support.components.prometheus import running_alertmanager
from support.http_server import http_server
from support.live_cluster import JOB, live_cluster

pytestmark = pytest.mark.integration

TRUE_GPU = "gpu/n0001/3"


def test_a_page_leads_to_the_incident_whose_correction_and_resolution_arrive(
    tab, database, cluster, tmp_path, monkeypatch
):
    # Alertmanager judges an alert's times by the real clock.
    start = time.time() // 30 * 30 - 7200
    monkeypatch.setattr("support.live_cluster.Simulation", partial(Simulation, start_time=start))
    with (
        http_server() as phone,
        http_server(lambda _: (503, b"")) as tickets,
        running_alertmanager(phone.url) as alertmanager,
        hosting.bound("127.0.0.1", 0) as listener,
        live_cluster(
            *(database, cluster, tmp_path),
            gpus=32,
            server={"port": listener.getsockname()[1]},
            notifications=[
                {"name": "tickets", "kind": "webhook", "url": tickets.url},
                {"name": "pager", "kind": "alertmanager", "urls": [tickets.url, alertmanager]},
            ],
        ) as live,
        hosting.serving(live.service, listener),
    ):

        def arrival(status, root):
            def found():
                alerts = (alert for each in phone.requests for alert in each.json["alerts"])
                same = (each for each in alerts if each["labels"]["root"] == root)
                return next((each for each in same if each["status"] == status), None)

            return eventually(found, f"the {status} alert on {root}")

        incident = live.break_cable()
        page = arrival("firing", incident.root)
        routed_by = {"cluster": cluster, "blame": "hardware", "job": JOB, "owner": "research"}
        assert page["labels"].items() >= routed_by.items()
        assert page["annotations"]["action"] == incident.action

        tab.goto(page["generatorURL"])
        assert incident.action in tab.inner_text("main")
        tab.fill("#judge-root", TRUE_GPU)
        tab.select_option("#judge-kind", "gpu_thermal")
        tab.click("button[value=corrected]")
        tab.get_by_role("heading", name="Corrected by").wait_for()
        live.advance()
        arrival("resolved", incident.root)
        labels = arrival("firing", TRUE_GPU)["labels"]
        assert (labels["incident"], labels["host"]) == (incident.id, "n0001")

        live.mend()
        assert arrival("resolved", TRUE_GPU)["labels"] == labels

        tickets.answer = lambda _: (200, b"")
        live.advance()
    told = [each.json for each in tickets.requests if (each.status, each.path) == (200, "/")]
    assert [each["event"] for each in told] == ["opened", "changed", "resolved"]
