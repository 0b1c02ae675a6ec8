"""Budgets and the breaker, which only a person can pass."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.action_site import PERSON, approve_first, proposed

DRAINS = [{"kinds": ["gpu_failure"]}]


def three_faults(site):
    return [site.fault(f"gpu/n{number}/0", job=str(number)) for number in (1, 2, 3)]


def blocked_drain(remediation):
    (drain,) = [each for each in remediation.actions(states=["proposed"]) if each.verb == "drain"]
    return drain


@pytest.mark.parametrize(
    ("budgets", "reason"),
    [
        ({"per_hour": 2, "domain_hosts": 4}, "2 actions an hour"),
        ({"fleet_hosts": 2}, "the fleet's budget is 2"),
        ({"fleet_share": 0.25}, "the fleet's budget is 2"),
        ({}, "nvlink/block0 would lose 3 hosts"),
    ],
)
def test_a_budget_stops_the_third_drain_unless_overridden(site, budgets, reason):
    remediation = site.remediation(policy=DRAINS, budgets=budgets)
    three_faults(site)
    remediation.attend()
    third = blocked_drain(remediation)
    assert reason in remediation.approve(third.id, PERSON).blocked
    assert len(site.drained) == 2
    overridden = remediation.approve(third.id, PERSON, override=True)
    assert overridden.state == "done"
    assert reason in overridden.log[-2].text


def test_the_hourly_budget_comes_back(site):
    remediation = site.remediation(policy=DRAINS, budgets={"per_hour": 2, "domain_hosts": 4})
    three_faults(site)
    for _ in range(3):
        remediation.attend()
    assert [entry.event for entry in blocked_drain(remediation).log] == ["proposed", "blocked"]
    site.tick(3601)
    remediation.attend()
    assert len(site.drained) == 3


def test_a_host_is_not_drained_over_and_over(site):
    remediation = site.remediation()
    for wait, reason in ((0, ""), (0, "less than 30 min ago"), (1800, ""), (1800, "2 times")):
        site.now += wait
        drain = approve_first(remediation, site.fault("gpu/n1/0"))
        assert reason in drain.blocked if reason else drain.state == "done"
        site.heal()
        if not reason:
            remediation.resume("n1", PERSON)


def test_approvals_at_the_same_moment_cannot_share_the_last_of_a_budget(site):
    drains = [proposed(site.remediation(), each)[0].id for each in three_faults(site)] * 2
    with ThreadPoolExecutor(len(drains)) as pool:
        remediation = site.remediation(budgets={"per_hour": 1})
        list(pool.map(lambda drain: remediation.approve(drain, PERSON), drains))
    assert len(site.slurm["changes"]) == len(remediation.actions(states=["done"])) == 1


def test_the_breaker_survives_a_restart_and_replays_nothing_on_reset(site):
    def restarted():
        return site.remediation(policy=DRAINS, breaker={"faults": 3})

    old = three_faults(site)
    restarted().attend()
    site.tick(7200)
    restarted().attend()
    assert restarted().breaker().reason == "3 faults within 5 min"
    assert "breaker is tripped" in approve_first(restarted(), old[0]).blocked
    restarted().reset_breaker(PERSON)
    site.fault("gpu/n8/0", job="4")
    restarted().attend()
    assert site.drained == ["n8"]
    assert [entry.event for entry in restarted().breaker().log] == ["tripped", "reset"]
    assert approve_first(restarted(), old[0]).state == "done"


def test_actions_that_fail_trip_the_breaker(site):
    remediation = site.remediation(policy=DRAINS, breaker={"failures_per_hour": 2})
    site.set_slurm(refusal="Invalid user id")
    three_faults(site)
    remediation.attend()
    failed = remediation.actions(states=["failed"])
    assert ["Invalid user id" in each.result for each in failed] == [True, True]
    assert "2 actions failed" in blocked_drain(remediation).blocked


def test_a_person_can_trip_the_breaker(site):
    remediation = site.remediation(policy=DRAINS)
    remediation.trip_breaker(PERSON, "maintenance")
    site.fault("gpu/n1/0")
    remediation.attend()
    assert blocked_drain(remediation).blocked == "the breaker is tripped: maintenance"
