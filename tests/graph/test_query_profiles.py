"""No shipped statement scans the database, or reads more of a cluster than it has a reason to."""

import re
import uuid
from contextlib import closing

import pytest

from graphsvc.ingest.collect.files import read_paths
from support.every_statement import GPUS_A_RACK, live_through
from support.profiling import SHIPPED, ProfilingDatabase
from support.troubled_cluster import write_troubled_cluster

MORE_RACKS = 12  # four times the GPUs
LARGE = re.compile(r":(Part|Gpu|Nic|Port|Link|Rank|Device|CONTAINS|PLUGGED_INTO|RUNS_ON)\b")

# They are planned but not run: the schema is that of every other test too.
ONLY_PLANNED = {"schema/advance", "schema/constraint", "schema/lock", "schema/version"}

MAY_GROW = {
    "it writes, reads back or deletes the whole cluster": """
        write/create_nodes write/create_relationships write/empty_cluster
        read/stored_attempts read/stored_cables read/stored_hosts read/stored_nodes
        read/stored_switches read/scored_parts read/stored_readings
    """,
    "it looks for what has expired, once an hour": """
        write/prune_attempts write/prune_devices write/prune_fleet write/prune_jobs
        write/prune_links write/prune_relationships
        write/hear_hosts write/retire_hosts write/prune_hosts
    """,
    "it mends the whole cluster, after a wrong clock": "write/rewind fleet/rewind_ledger",
    "every job is judged, booked or listed": """
        read/placed_jobs read/unfinished_jobs read/view_jobs read/view_period write/save_state
        fleet/open_accounts fleet/save_accounts fleet/ledger_sums actions/running_jobs
        explore/jobs explore/placement explore/timeline
    """,
    "it reports on the whole fleet": """
        fleet/census fleet/domain_hosts fleet/population fleet/save_setups fleet/setups
        read/layers read/view_changes explore/unwatched_hosts validation/cables validation/hosts
        fitness/hosts fitness/save_hosts actions/unfit_hosts fleet/faulty_parts
    """,
    "it counts hosts or parts, for a budget or a total": "actions/ledger read/view_parts",
    "the assistant filters, ties and orders every part of a kind": """
        read/cable_ends read/host_ties read/parts_of_kind read/view_jobs_since
    """,
    "it lists all clusters": "read/list_clusters read/clusters_by_use",
    "it searches inside every name, after the index has found none": "read/view_search_within",
    "it proves that the fabric stays connected without a cable": "actions/trunks",
    "it meets a spine, which has a port for each added rack": """
        walk/route walk/identity explore/incident_paths explore/rank_route fitness/places
    """,
}
EXCUSED = {name for names in MAY_GROW.values() for name in names.split()}


@pytest.fixture(scope="module")
def profiles(database, tmp_path_factory):
    """Of the same life, in a cluster and in that cluster with more racks."""
    troubled = read_paths([write_troubled_cluster(tmp_path_factory.mktemp("profiles") / "case")])
    found = []
    for racks in (0, MORE_RACKS):
        with closing(ProfilingDatabase(database.address)) as profiling:
            live_through(profiling, f"test-{uuid.uuid4().hex}", troubled, racks)
            for name in ONLY_PLANNED:
                profiling.plan(name)
            found.append(profiling)
    return found


def scans(profile):
    return {
        (name, *step)
        for name, steps in profile.steps.items()
        for step in steps
        if step[0] == "AllNodesScan" or ("Scan" in step[0] and is_needless(name, step[1]))
    }


def is_needless(name, scanned):
    """The planner may scan a small label, by what else the database holds at the time.

    Browser's statements look at every cluster by default, so they may scan any.
    """
    return not name.startswith("explore/") and bool(LARGE.search(scanned))


def growth(small, large):
    """A hit a rack and one a call, or 3%, comes of the order in which things are stored."""
    return {
        name: (hits, large.hits[name])
        for name, hits in small.hits.items()
        if large.hits[name] - hits >= max(MORE_RACKS + small.calls[name], 0.03 * hits)
    }


def test_every_statement_is_profiled(profiles):
    """A new statement needs a call in support/every_statement.py."""
    for profile in profiles:
        assert set(profile.steps) == set(SHIPPED)
    assert EXCUSED.issubset(SHIPPED)


def test_none_scans_all_nodes_or_a_large_label(profiles):
    assert [scans(profile) for profile in profiles] == [set(), set()]


def test_hits_grow_with_unrelated_racks_only_for_a_reason(profiles):
    assert {name: hits for name, hits in growth(*profiles).items() if name not in EXCUSED} == {}


def test_none_touches_every_pair_of_gpus(profiles):
    pairs = (MORE_RACKS * GPUS_A_RACK) ** 2
    assert [name for name, (few, many) in growth(*profiles).items() if many - few > pairs] == []


def test_the_checks_see_a_scan_and_growth(database, profiles):
    with closing(ProfilingDatabase(database.address)) as profile:
        profile.profile("careless", "MATCH (n) RETURN n LIMIT 1")
    assert scans(profile) == {("careless", "AllNodesScan", "n")}
    assert "fleet/census" in growth(*profiles)
