"""A verdict that is judged on the page or through GraphQL, and the diagnoses that follow."""

from graphsvc.diagnosis import refit
from graphsvc.diagnosis.diagnose import diagnose
from graphsvc.diagnosis.ranker import RANKER
from graphsvc.diagnosis.recording import unpacked
from graphsvc.service import judging
from graphsvc.service.fleet import Fleet
from graphsvc.service.hosts import Hosts
from graphsvc.service.views import Views
from graphsvc.sim import Fault
from support.api import Api, app_of
from support.live_cluster import JOB, live_cluster
from support.web import Html, page

TRUE_GPU = "gpu/n0002/5"
JUDGE = """mutation($id: String!, $outcome: Outcome!) {
  judgeIncident(id: $id, outcome: $outcome) { root judgement { outcome by root } history { event } }
}"""


def test_a_correction_outlasts_diagnoses_and_a_restart_and_the_record_follows_it(
    database, cluster, tmp_path
):
    with live_cluster(database, cluster, tmp_path, gpus=32) as live:
        views = Views(database, cluster)

        def unfit():
            return [each.name for each in Hosts(views).fitness(("faulty", "suspect"))]

        incident = live.start(Fault("host_link_errors", job=JOB, near="gpu/n0001/3"))
        assert unfit() == ["host/n0001"]
        web, address = Api(app_of(live.service)), f"/incidents/{incident.id}"
        form = {"shown_root": incident.root, "shown_kind": incident.kind, "outcome": "corrected"}
        form |= {"root": TRUE_GPU, "note": "<b>swapped</b> it"}
        refused = web.post(f"{address}/judge", data=form)
        assert refused.status_code == 400
        assert "gpu_thermal" in (said := Html(refused.text).text) and "<b>swapped</b> it" in said
        assert web.post(f"{address}/judge", data=form | {"kind": "pcie"}).status_code == 303
        assert "Corrected by" in page(web, address).text

        report = live.advance().report
        assert live.changes == [("opened", incident.id), ("judged", incident.id)]
        assert next(job for job in report.jobs if job.id == JOB).next_step.exclude_hosts == [
            "n0002"
        ]
        live.restart()
        live.advance(2)
        assert [(each.id, each.root) for each in live.incidents] == [(incident.id, TRUE_GPU)]
        assert unfit() == ["host/n0002"]
        live.mend()
        stored = views.incident(incident.id)
        worst = stored.victims[0].slowdown
        assert stored.summary.split()[3] in (f"{worst:.1f}×", f"{worst - 1:.0%}")
        assert "GPU 5 of n0002" in stored.summary
        assert Fleet(views).reliability().faults.count == 1

        # Judged again once the diagnosis has forgotten it, and while no service runs.
        live.site.backfill(live.service, 64)
        web = Api(app_of(live.service))
        judged = web.ask(JUDGE, id=incident.id, outcome="rejected")["judgeIncident"]
        assert (judged["root"], judged["judgement"]["root"]) == (f"job/{JOB}", incident.root)
        live.restart()
        live.advance(2)
        assert [change for change, _ in live.changes] == ["opened", "judged", "resolved", "judged"]
        marks = database.read("fitness/marks", cluster=cluster, since=0)
        own = [row["mark"] for row in marks if row["mark"]["sign"].startswith("incident/")]
        assert [each["counts"] for each in own] == [False, False]
        assert (unfit(), Fleet(views).reliability().faults.count) == ([], 0)
        record = Api(app_of(live.service)).ask("{ trackRecord { kind rejected right } }")
        assert record["trackRecord"] == [{"kind": incident.kind, "rejected": 1, "right": 0}]
        case, labels = unpacked("live", judging.export(views, incident.id).content)
        assert [each.root for each in diagnose(case).report.incidents] == [incident.root]
        assert not refit.is_right(case, labels, RANKER) and refit.pairs_of(case, labels)
