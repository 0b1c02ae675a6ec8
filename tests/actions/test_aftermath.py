"""Crashes, and whether the job recovered."""

from unittest.mock import patch

import pytest

from graphsvc.actions.runner import Runner
from support.action_site import AUTOMATIC, PERSON, UPLINK, approve_first, proposed


def crash(remediation, action, step):
    """`_carry_out` comes just before the deed, and `finish` just after it."""
    with patch.object(Runner, step, side_effect=SystemExit), pytest.raises(SystemExit):
        remediation.approve(action.id, PERSON)
    assert remediation.approve(action.id, PERSON).state == "running"


@pytest.mark.parametrize("step", ["_carry_out", "finish"])
def test_after_a_crash_each_deed_is_done_once(site, step):
    for action in proposed(site.remediation(), site.fault("gpu/n1/0")):
        crash(site.remediation(), action, step)
        site.remediation().attend()
        assert site.remediation().action(action.id).state == "running"
        site.tick(100)
        site.remediation().attend()
        assert site.remediation().action(action.id).state == "done"
    changes = site.slurm["changes"]
    assert sum("state=drain" in words for words in changes) == changes.count(["requeue", "1"]) == 1


@pytest.mark.parametrize(
    ("repeatable", "state", "runs"), [(False, "interrupted", 1), (True, "done", 2)]
)
def test_a_hook_is_repeated_only_if_it_says_that_it_may_be(site, repeatable, state, runs):
    remediation = site.remediation(hooks=[site.port_hook(repeatable=repeatable)])
    (action,) = proposed(remediation, site.fault(UPLINK, "link_errors"))
    crash(remediation, action, "finish")
    site.tick(100)
    remediation.attend()
    action = remediation.action(action.id)
    assert (action.state, action.holding, len(site.recorded)) == (state, True, runs)


def test_a_crashed_action_is_dropped_once_the_fault_has_gone(site):
    remediation = site.remediation()
    drain = proposed(remediation, site.fault("gpu/n1/0"))[0]
    crash(remediation, drain, "_carry_out")
    site.heal()
    remediation.attend()
    assert remediation.action(drain.id).state == "interrupted"
    assert site.drained == []


def test_a_command_that_hangs_is_ended_and_may_have_had_its_effect(site):
    site.slurm_file.with_suffix(".hang").touch()
    drain = approve_first(site.remediation(timeout_s=1), site.fault("gpu/n1/0"))
    assert "ran out of time" in drain.result
    assert drain.holding or site.drained == []


@pytest.mark.parametrize(
    ("hosts", "state", "outcome", "said"),
    [
        (("n2", "n6"), "healthy", "recovered", "job 1 is healthy"),
        (("n2", "n6"), "slow", "not_recovered", "job 1 is slow"),
        (("n1", "n5"), "healthy", "not_recovered", "job 1 has not left the faulty host"),
        (("n2", "n6"), "unknown", "unknown", "job 1 shows too little to judge"),
    ],
)
def test_the_job_is_watched_afterwards(site, hosts, state, outcome, said):
    remediation = site.remediation(policy=AUTOMATIC)
    site.fault("gpu/n1/0")
    for _ in range(2):
        remediation.attend()
    requeue = remediation.actions()[0]
    assert (requeue.verb, requeue.recovery) == ("requeue", "watching")
    site.move("1", hosts)
    site.faults, site.states = [], {"1": state}
    site.tick(1801)
    remediation.attend()
    requeue = remediation.action(requeue.id)
    assert (requeue.recovery, requeue.log[-1].text) == (outcome, said)


def test_a_crashed_action_is_not_repeated_with_other_commands(site):
    drain = proposed(site.remediation(), site.fault("gpu/n1/0"))[0]
    crash(site.remediation(), drain, "_carry_out")
    site.tick(100)
    site.remediation(slurm={"scontrol": site.recorder()}).attend()
    assert "commands have changed" in site.remediation().action(drain.id).result
    assert site.recorded == []
