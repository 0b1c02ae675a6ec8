from itertools import pairwise

import pytest

from graphsvc.sim import FAULTS, random_scenario

BESIDE = """
UNWIND $pairs AS pair
MATCH (a:Part {cluster: $cluster, name: pair[0]}), (b:Part {cluster: $cluster, name: pair[1]})
WHERE EXISTS { (a)--(b) }
RETURN pair
"""


@pytest.mark.parametrize("variant", FAULTS)
def test_each_fault_is_named_among_decoys(diagnose, database, cluster, variant):
    fabric = "nvl72" if variant in ("nvlink_domain", "nvlink_xid") else None
    case = diagnose(random_scenario(variant, 144 if fabric else 96, 6, fabric))

    assert case.wanted
    assert case.verdicts == case.wanted
    for incident in case.report.incidents:
        assert incident.path[0] in [f"job/{job}" for job in incident.jobs]
        assert incident.path[-1] == incident.root
        steps = [list(pair) for pair in pairwise(incident.path)]
        joined = database.run(BESIDE, {"cluster": cluster, "pairs": steps})
        assert [row["pair"] for row in joined] == steps
        assert all(case.state(job) != "healthy" for job in incident.jobs)
        assert incident.evidence and incident.action and incident.confirm
    folded = {alert for incident in case.report.incidents for alert in incident.alerts}
    assert not folded & set(case.truth.unrelated_alerts)
    assert len(folded) >= 0.98 * len(case.truth.caused_alerts)
