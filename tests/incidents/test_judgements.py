"""The rules of judging, on a small cluster whose verdicts the test decides."""

from dataclasses import replace

import pytest

from graphsvc.graph.clusters import drop_cluster
from graphsvc.model.errors import InputError, NotFoundError
from graphsvc.service import judging
from graphsvc.service.fleet import Fleet
from graphsvc.service.views import Views
from support.action_site import PERSON, UPLINK, ActionSite, approve_first, proposed

GPU, OTHER_GPU = "gpu/n1/0", "gpu/n5/1"


@pytest.fixture
def site(database, cluster, tmp_path):
    site = ActionSite(database, cluster, tmp_path)
    site.views = Views(database, cluster)
    site.views.clock = lambda: site.now
    site.judge = lambda *said, **more: judging.judge(
        site.views, said[0], "on-call", *said[1:], **more
    )
    yield site
    drop_cluster(database, cluster)


def causes(site):
    return [(each.root, each.kind, each.status) for each in site.views.incidents().items]


def test_a_rejected_verdict_proposes_nothing_and_counts_against_no_part(site):
    hook = {"name": "gather", "kinds": ["unexplained"], "command": site.recorder("{job}")}
    remediation, incident = site.remediation(hooks=[hook | {"disruptive": False}]), site.fault(GPU)
    assert [each.verb for each in proposed(remediation, incident)] == ["drain", "requeue"]
    assert Fleet(site.views).reliability().faults.count == 1

    site.judge(incident, "rejected", note="it passes dcgmi diag")

    assert {each.state for each in remediation.actions(incident)} == {"expired"}
    site.tick()
    assert causes(site) == [("job/1", "unexplained", "open")]
    assert proposed(remediation, incident) == []
    assert Fleet(site.views).reliability().faults.count == 0
    assert not Fleet(site.views).spares().lost
    assert site.views.incidents_of([GPU]) == {GPU: []}


def test_a_host_drained_on_a_rejected_verdict_can_return_while_the_job_still_suffers(site):
    remediation, incident = site.remediation(), site.fault(GPU)
    approve_first(remediation, incident)
    assert "still open" in remediation.resume("n1", PERSON)[0].blocked
    site.judge(incident, "rejected")
    remediation.resume("n1", PERSON)
    assert site.drained == []
    told = [(each.by, each.event) for each in site.views.histories([incident])[incident]]
    assert {("on-call", "rejected"), ("on-call", "action_done")} <= set(told)


def test_a_host_stays_out_when_a_correction_blames_another_of_its_parts(site):
    remediation, incident = site.remediation(), site.fault(GPU)
    approve_first(remediation, incident)
    site.judge(incident, "corrected", root="gpu/n1/1", kind="gpu_thermal")
    assert "on gpu/n1/1 is still open" in remediation.resume("n1", PERSON)[0].blocked
    site.judge(incident, "corrected", root="gpu/n2/1", kind="gpu_thermal")
    remediation.resume("n1", PERSON)
    assert site.drained == []


@pytest.mark.parametrize(("slowdown", "verbs"), [(1.5, ["drain", "requeue"]), (1.05, ["drain"])])
def test_a_slow_job_is_moved_off_the_corrected_part_if_that_pays(site, slowdown, verbs):
    site.slowdown = slowdown
    remediation, incident = site.remediation(), site.fault(GPU, "gpu_thermal", state="slow")

    site.judge(incident, "corrected", root=OTHER_GPU)

    assert [each.verb for each in proposed(remediation, incident)] == verbs


def test_a_correction_moves_the_blame_and_the_proposals_and_can_be_taken_back(site):
    remediation, incident = site.remediation(), site.fault(GPU)
    proposed(remediation, incident)
    corrected = site.judge(incident, "corrected", root=OTHER_GPU)
    assert (corrected.path[0], corrected.path[-1]) == ("job/1", OTHER_GPU)
    site.tick()
    assert {each.hosts[0] for each in remediation.actions(incident) if each.waiting} == {"n5"}
    assert [each.id for each in site.views.incidents_of(["host/n5"])["host/n5"]] == [incident]

    confirmed = site.judge(incident, "confirmed")
    site.tick()
    assert (confirmed.root, confirmed.confidence, confirmed.judgement.confidence) == (GPU, 1, 0.95)
    assert causes(site) == [(GPU, "gpu_failure", "open")]
    assert judging.track_record(site.views) == [judging.KindRecord("gpu_failure", 1, 0, 0, 0)]


def test_a_judgement_holds_against_the_same_verdict_and_hides_no_new_one(site):
    incident = site.fault(GPU)
    site.judge(incident, "rejected")
    (verdict,) = site.faults
    site.heal()
    assert causes(site) == [("job/1", "unexplained", "resolved")]
    vaguer = replace(verdict, root="rank/1/0", kind="absent_rank", blame="unknown")
    for again in (verdict, replace(verdict, kind="gpu_memory"), vaguer, verdict):
        site.faults = [again]
        site.tick(700)
        assert causes(site) == [("job/1", "unexplained", "open")]
    site.faults = []
    assert site.fault(OTHER_GPU) != incident


def test_a_judgement_made_during_a_diagnosis_is_not_overwritten(site, monkeypatch):
    incident, write = site.fault(GPU), site.database.write

    def judge_first(name, /, **parameters):
        if name == "write/save_incidents":
            monkeypatch.undo()
            site.judge(incident, "corrected", root=OTHER_GPU)
        return write(name, **parameters)

    monkeypatch.setattr(site.database, "write", judge_first)
    for _ in range(2):
        site.tick()
        assert causes(site) == [(OTHER_GPU, "gpu_failure", "open")]


def test_what_a_correction_may_name(site):
    incident = site.fault(GPU)
    for error, why, outcome, more in [
        (InputError, "names the true part", "corrected", {}),
        (InputError, "names the true part", "rejected", {"root": OTHER_GPU}),
        (InputError, "not 'wrong'", "wrong", {}),
        (InputError, "no kind of fault", "corrected", {"kind": "gremlins"}),
        (InputError, "link_errors, link_flap", "corrected", {"root": UPLINK}),
        (InputError, "has changed", "rejected", {"shown": (OTHER_GPU, "gpu_failure")}),
        (NotFoundError, "no part 'gpu/n9/0'", "corrected", {"root": "gpu/n9/0"}),
    ]:
        with pytest.raises(error, match=why):
            site.judge(incident, outcome, **more)
    assert site.views.incident(incident).judgement is None

    by_its_end = site.judge(incident, "corrected", root="port/leaf0/90", kind="link_flap")
    assert (by_its_end.root, by_its_end.ticket["end_b"]) == (UPLINK, "port/spine0/0")
    assert (
        site.judge(incident, "corrected", root="N5.example", kind="node_failure").root == "host/n5"
    )
    assert site.judge(incident, "corrected", root=GPU).judgement.outcome == "confirmed"
