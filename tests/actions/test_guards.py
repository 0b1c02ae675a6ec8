"""The checks just before acting, which nobody can override."""

import pytest

from graphsvc.actions.paths import last_path
from graphsvc.model.errors import NotFoundError
from support.action_site import OTHER_UPLINK, PERSON, UPLINK, approve_first, proposed
from support.topology import job


def test_the_evidence_is_checked_again(site):
    remediation = site.remediation()
    drain = proposed(remediation, site.fault("gpu/n1/0"))[0]
    site.now += 600
    assert "more than 3 min old" in remediation.approve(drain.id, PERSON, override=True).blocked
    site.tick()
    site.heal(30)
    assert "did not see the fault" in remediation.approve(drain.id, PERSON, override=True).blocked
    site.heal()
    expired = remediation.approve(drain.id, PERSON)
    assert (expired.state, expired.result) == ("expired", "the incident has resolved")
    assert site.drained == []


def test_a_revised_verdict_withdraws_the_proposal(site):
    remediation, incident = site.remediation(), site.fault("gpu/n1/0")
    drain = proposed(remediation, incident)[0]
    site.faults.clear()
    assert site.fault("gpu/n5/1") == incident
    assert "now gpu_failure on gpu/n5/1" in remediation.approve(drain.id, PERSON).result
    approve_first(remediation, incident)
    assert site.drained == ["n5"]


def test_a_job_is_requeued_only_after_the_drain_and_while_it_is_there(site):
    remediation = site.remediation()
    drain, requeue = proposed(remediation, site.fault("gpu/n1/0"))
    assert "must be done first" in remediation.approve(requeue.id, PERSON, override=True).blocked
    remediation.approve(drain.id, PERSON)
    site.move("1", ("n2", "n6"))
    site.tick()
    assert remediation.approve(requeue.id, PERSON).result == "the job has moved on"
    assert len(site.slurm["changes"]) == 1


def test_a_blast_radius_that_has_grown_must_be_seen_again(site):
    hook = {"name": "cycle", "kinds": ["power"], "command": site.recorder("{root}")}
    remediation = site.remediation(hooks=[hook])
    reset = proposed(remediation, site.fault("rack/r0", "power"))[0]
    assert reset.blast.interrupted_jobs == ["1", "2", "3", "4"]
    site.jobs["5"] = job("5", ("n1",))
    site.tick()
    assert "grown by job 5" in remediation.approve(reset.id, PERSON).blocked
    assert remediation.approve(reset.id, PERSON).state == "done"


def test_the_last_path_is_never_cut(site):
    remediation = site.remediation(hooks=[site.port_hook()])
    first = approve_first(remediation, site.fault(UPLINK, "link_errors"))
    assert "Rerouted: jobs 1, 2, 3, 4" in first.blast.summary
    second = site.fault(OTHER_UPLINK, "link_errors", job="2")
    assert "last sound path" in approve_first(remediation, second, override=True).blocked
    del site.faults[0]
    site.tick(120)
    remediation.resume(UPLINK, PERSON)
    assert approve_first(remediation, second).state == "done"
    assert site.recorded == [
        ["disable", "leaf0", "90"],
        ["enable", "leaf0", "90"],
        ["disable", "leaf0", "91"],
    ]


def trunk(lower, upper, **more):
    row = {"link": f"link/{lower}-{upper}", "lower": f"switch/{lower}", "upper": f"switch/{upper}"}
    known = {"serves_hosts": True, "coarse": False, "doubtful": False}
    return row | {"lower_tier": 1, "upper_tier": 2} | known | more


@pytest.mark.parametrize(
    ("part", "last", "reason"),
    [
        ("link/a-x", {}, ""),
        ("switch/x", {}, ""),
        ("switch/a", {}, "last path of the NICs"),
        ("link/a-x", {"doubtful": True}, "last sound path"),
        ("link/b-y", {"coarse": True}, "not known"),
        ("link/b-y", {"upper_tier": 1}, "not a tree"),
        ("link/c-x", {}, "not known"),
    ],
)
def test_what_the_fabric_can_spare(part, last, reason):
    cables = [trunk("a", "x"), trunk("a", "y"), trunk("b", "x"), trunk("b", "y", **last)]
    said = last_path(cables, part, set())
    assert reason in said if reason else not said


def test_a_host_is_not_reset_under_a_job(site):
    hook = {"name": "reset", "kinds": ["gpu_failure"], "command": site.recorder("{host}:{device}")}
    remediation = site.remediation(hooks=[hook])
    drain, _, reset = proposed(remediation, site.fault("gpu/n1/0"))
    remediation.approve(drain.id, PERSON)
    assert remediation.approve(reset.id, PERSON).blocked == "job 1 still runs on n1"
    site.move("1", ("n2", "n6"))
    site.heal()
    assert remediation.approve(reset.id, PERSON).state == "done"
    assert site.recorded == [["n1:0"]]


def test_our_own_drain_is_resumed_once_the_incident_is_over(site):
    remediation = site.remediation()
    drain = approve_first(remediation, site.fault("gpu/n1/0"))
    assert "still open" in remediation.resume("n1", PERSON)[0].blocked
    site.heal()
    assert [each.result for each in remediation.resume("n[1-2]", PERSON)] == ["n1 is resumed"]
    assert remediation.action(drain.id).released
    assert site.drained == []


@pytest.mark.parametrize("theirs_first", [True, False])
def test_a_persons_drain_is_never_undone(site, theirs_first):
    remediation, theirs = site.remediation(), {"n1": "PSU swap", "n2": "BIOS"}
    if theirs_first:
        site.set_slurm(reasons=theirs)
    approve_first(remediation, site.fault("gpu/n1/0"))
    if not theirs_first:
        site.set_slurm(reasons=theirs)
    site.heal()
    assert remediation.resume("n1", PERSON)[0].result == "n1 is left as it is (PSU swap)"
    with pytest.raises(NotFoundError):
        remediation.resume("n2", PERSON)
    assert site.slurm["reasons"] == theirs


def test_a_host_that_a_person_resumed_is_not_drained_again(site):
    remediation = site.remediation(policy=[{"kinds": ["gpu_failure"]}])
    site.fault("gpu/n1/0")
    remediation.attend()
    assert site.drained == ["n1"]
    site.set_slurm(reasons={"n1": ""})
    site.tick(3600)
    remediation.attend()
    assert remediation.actions(states=["done"])[0].released
    assert site.drained == []
