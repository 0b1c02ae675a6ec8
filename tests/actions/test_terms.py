"""An approval holds for what was shown, and a refusal for as long as its cause."""

import pytest

from graphsvc.actions.model import Caller, RefusedError
from support.action_site import PERSON, UPLINK, approve_first, proposed


def test_an_approval_lapses_with_the_mode_the_commands_or_the_blast_radius(site):
    remediation = site.remediation()
    drain = proposed(remediation, site.fault("gpu/n1/0"))[0]

    def refusal(terms, by=remediation):
        return by.approve(drain.id, PERSON, terms=terms).blocked

    rehearsing = site.remediation(dry_run=True)
    assert "shown as a dry run" in refusal(rehearsing.action(drain.id).terms)
    assert "only a dry run" in refusal(drain.terms, rehearsing)
    elsewhere = site.remediation(slurm={"scontrol": [*site.scontrol, "--clusters=other"]})
    assert "its commands" in refusal(drain.terms, elsewhere)
    site.move("2", ("n1", "n6"))
    site.tick()
    assert "its blast radius" in refusal(drain.terms)
    assert site.drained == []
    shown = remediation.action(drain.id)
    assert shown.blast.exposed_jobs == ["1", "2"] and shown.commands == drain.commands
    site.tick()
    assert refusal(shown.terms) == "" and site.drained == ["n1"]


def test_an_override_passes_only_the_limits_that_were_shown(site):
    remediation = site.remediation(budgets={"per_hour": 0})
    drain = proposed(remediation, site.fault("gpu/n1/0"))[0]
    assert "0 actions an hour" in drain.limits
    remediation.trip_breaker(PERSON, "drill")
    refused = remediation.approve(drain.id, PERSON, override=True, terms=drain.terms)
    assert "other limits" in refused.blocked
    assert "drill" in refused.limits and "0 actions an hour" in refused.limits
    assert remediation.approve(drain.id, PERSON, override=True, terms=refused.terms).state == "done"


def test_the_breaker_stops_an_undo_and_a_hook_that_only_reports(site):
    report = site.port_hook(name="report", disruptive=False, command=site.recorder("report"))
    remediation = site.remediation(hooks=[site.port_hook(), report])
    disable, report = proposed(remediation, site.fault(UPLINK, "link_errors"))
    remediation.approve(disable.id, PERSON)
    remediation.trip_breaker(PERSON, "drill")
    assert "breaker" in remediation.approve(report.id, PERSON).blocked
    site.heal()
    (resume,) = remediation.resume(UPLINK, PERSON)
    assert "breaker" in resume.blocked and len(site.recorded) == 1
    assert remediation.approve(resume.id, PERSON, override=True).state == "done"


def test_a_refusal_goes_with_its_cause(site):
    remediation = site.remediation()
    drain, requeue = proposed(remediation, site.fault("gpu/n1/0"))
    remediation.trip_breaker(PERSON, "drill")
    assert "must be done first" in remediation.approve(requeue.id, PERSON).blocked
    remediation.approve(drain.id, PERSON, override=True)
    assert remediation.action(requeue.id).blocked == "the breaker is tripped: drill"
    remediation.reset_breaker(PERSON)
    assert [each.blocked for each in remediation.actions()] == ["", ""]
    remediation.approve(requeue.id, Caller("agent", "mcp"))
    assert "a person must approve" in remediation.action(requeue.id).blocked


def test_a_failed_action_is_tried_again_alone_and_while_it_fits(site):
    remediation, incident = site.remediation(), site.fault("gpu/n1/0")
    site.set_slurm(refusal="Invalid user id")
    requeue = remediation.reject(proposed(remediation, incident)[1].id, PERSON)
    failed = remediation.approve(remediation.actions(states=["proposed"])[0].id, PERSON)
    again = remediation.retry(failed.id, PERSON)
    assert remediation.retry(failed.id, PERSON).id == again.id
    assert [each.id for each in remediation.actions(states=["proposed"])] == [again.id]
    site.set_slurm(refusal="")
    assert approve_first(remediation, incident).id == again.id and site.drained == ["n1"]
    site.heal()
    with pytest.raises(RefusedError, match="has resolved"):
        remediation.retry(requeue.id, PERSON)
