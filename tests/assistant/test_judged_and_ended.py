"""Questions about what people have judged, and about jobs that are over."""

from graphsvc.assistant.ask import ask
from graphsvc.service.judging import judge
from graphsvc.service.views import Views
from support.action_site import ActionSite
from support.idle_hosts import idle_hosts
from support.topology import job


def test_verdicts_are_listed_by_their_judgement_and_counted(database, cluster, tmp_path):
    site, views = ActionSite(database, cluster, tmp_path), Views(database, cluster)
    incident = site.fault("gpu/n1/0")
    assert ask(views, "how often were you right?").answer == "Nobody has judged a verdict."
    assert ask(views, "which verdicts has nobody judged?").incidents
    judge(views, incident, "on-call", "corrected", root="gpu/n5/1", kind="gpu_thermal")
    for question in ("which verdicts were corrected?", "any false alarms?", "哪些结论被更正了"):
        assert [each.id for each in ask(views, question).incidents] == [incident]
    assert ask(views, "which incidents were rejected?").answer == "Rejected incidents: none."
    assert ask(views, "what is your track record?").answer.startswith("0 of 1 judged verdicts")
    assert "corrected by on-call" in ask(views, "are you right about n5?").answer


def test_ended_jobs_are_read_only_by_a_question_that_looks_back(
    database, cluster, tmp_path, monkeypatch
):
    monkeypatch.setattr("graphsvc.assistant.reading.subjects.LARGEST_PAGE", 1)
    with idle_hosts(database, cluster, tmp_path) as site:
        large = job("1", ["n1", "n2"], start=site.now - 600, facts={"user": "vision"})
        small = job("2", ["n3"], start=site.now - 600, facts={"user": "speech"})
        site.jobs = [large, small]
        site.advance(1)
        site.jobs = [small]
        site.advance(3)
        views = Views(database, cluster)
        assert views.job("1").end <= views.now()
        assert ask(views, "how many users?").answer.startswith("Users: 1.")
        assert ask(views, "how many users in the last hour?").answer.split("\n")[0].endswith(": 2.")
        assert "Job 1 " in ask(views, "which jobs have ended?").answer
        assert "vision" in ask(views, "who owns job 1?").answer
        assert "Job 2 " in ask(views, "what is speech running?").answer
