"""The service does not page what the next scrape would correct."""

from graphsvc.graph.clusters import begin_live
from graphsvc.incidents.history import IncidentHistory
from graphsvc.model.findings import JobHealth
from graphsvc.model.report import Incident


def pages(database, cluster, state, *passes):
    begin_live(database, cluster)
    history, jobs = IncidentHistory(database, cluster, 0, live=True), {"1": JobHealth("1", state)}
    sent = []
    for number, verdicts in enumerate(passes):
        found = [Incident(root, kind, "hardware", sure, 10, ["1"]) for root, kind, sure in verdicts]
        changes = history.update(found, jobs, 30.0 * number, lambda _: [], lambda _: [])
        sent += [(number, incident.root) for _, incident in changes]
    return sent


def test_the_first_gpus_of_a_rack_are_not_paged(database, cluster):
    gpus = [(f"gpu/a/{index}", "gpu_clock", 0.99) for index in range(3)]

    assert pages(database, cluster, "slow", gpus, [("rack/r", "power", 0.99)]) == [(1, "rack/r")]


def test_a_doubtful_cause_is_paged_once_the_next_pass_agrees(database, cluster):
    doubtful = [("gpu/a/0", "pcie", 0.9)]

    assert pages(database, cluster, "slow", doubtful, [], doubtful, doubtful) == [(3, "gpu/a/0")]


def test_the_cause_of_a_stop_is_paged_at_once(database, cluster):
    assert pages(database, cluster, "hung", [("gpu/a/0", "gpu_failure", 0.9)]) == [(0, "gpu/a/0")]
