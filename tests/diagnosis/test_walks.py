import random

import pytest

from graphsvc.cypher import statement
from graphsvc.service.assess import assess
from graphsvc.service.views import Views
from graphsvc.sim import Fault, JobSpec, Scenario
from support import SHARED, needs_shared
from support.simulated import two_jobs

MOVE_PLUG = """
MATCH (end:Part {cluster: $cluster, name: $end})-[plug:PLUGGED_INTO]->(:Link)
MATCH (other:Part {cluster: $cluster, name: $other})-[theirs:PLUGGED_INTO]->(:Link)
WITH end, other, plug, theirs, endNode(plug) AS link, endNode(theirs) AS otherLink
CREATE (end)-[:PLUGGED_INTO {from: 0}]->(otherLink), (other)-[:PLUGGED_INTO {from: 0}]->(link)
DELETE plug, theirs
"""


def shared_cause(database, cluster, job):
    return database.run(statement("walk/shared_cause"), {"job": [cluster, job]})


def test_shared_cause_lists_suspects_with_the_jobs_exposed(diagnose, database, cluster):
    decoys = Fault("warm_gpu", job="2"), Fault("noisy_cable", onset=-86_400, job="1")
    case = diagnose(two_jobs(Fault("uplink_errors", job="1"), *decoys))

    first, *others = shared_cause(database, cluster, "1")
    assert first["part"] == case.report.incidents[0].root
    assert (first["slow_jobs"], first["healthy_jobs"]) == (["1"], [])
    assert first["since"].to_native().timestamp() == pytest.approx(
        case.truth.causes[0].since, abs=45
    )
    assert others
    suspects = Views(database, cluster).suspects("1")
    assert [each.part for each in suspects] == [row["part"] for row in (first, *others)]
    assert first["part"] not in [row["part"] for row in shared_cause(database, cluster, 2)]


@pytest.mark.parametrize("fault", ["gpu_thermal", "cooling", "leaf_switch", "nvlink_domain"])
def test_shared_cause_reaches_every_kind_of_part(diagnose, database, cluster, fault):
    case = diagnose(two_jobs(Fault(fault, job="1")))

    rows = {row["part"]: row for row in shared_cause(database, cluster, "1")}
    assert "1" in rows[case.report.incidents[0].root]["slow_jobs"]


def test_shared_cause_finds_a_job_by_its_id_alone(diagnose, database, cluster):
    jobs = [JobSpec(job := str(random.randrange(10**8, 10**9)), 16)]
    case = diagnose(Scenario(32, jobs=jobs, faults=[Fault("gpu_thermal")]))

    rows = database.run(statement("walk/shared_cause"), {"job": job})

    assert (cluster, case.report.incidents[0].root) in [(r["cluster"], r["part"]) for r in rows]


def test_rewiring_one_cable_changes_the_verdict(diagnose, database, cluster):
    case = diagnose(two_jobs(Fault("host_link_errors", job="1")))
    (before,) = case.report.incidents
    nic = next(part for part in before.path if part.startswith("nic/"))
    seen = case.flow.observe(case.report.at)
    elsewhere = f"nic/{seen.jobs[1].hosts[0]}/{nic.rpartition('/')[2]}"

    database.run(MOVE_PLUG, {"cluster": cluster, "end": nic, "other": elsewhere}, write=True)

    after = assess(database, cluster, seen).report.incidents
    assert before.kind == "link_errors"
    assert after
    assert before.root not in [incident.root for incident in after]


@needs_shared
@pytest.mark.parametrize(
    ("sample", "switches"), [("topograph-ndr-dgx.txt", 40), ("selene-storage-hdr.txt", 160)]
)
def test_a_fault_is_found_on_a_real_fabric(diagnose, database, cluster, sample, switches):
    topology = SHARED / "samples" / "ibnetdiscover" / sample
    case = diagnose(Scenario(faults=[Fault("uplink_errors")], topology=topology, duration=1200))

    assert case.verdicts == [("link_errors", "right")]
    counted = "MATCH (s:Switch {cluster: $cluster}) WHERE s.name IS NOT NULL RETURN count(s) AS n"
    assert database.run(counted, {"cluster": cluster})[0]["n"] == switches
