"""What the results of tests say, without a graph."""

import json

import pytest

from graphsvc.faults.checks import shown_by_diag
from graphsvc.ingest.collect.files import read_paths
from graphsvc.model.errors import InputError
from graphsvc.model.findings import Event
from graphsvc.scoring.host.bandwidth_tests import bandwidth_passes, compare_runs, slow_parts
from support import SHARED, needs_shared
from support.hardware_files import AT_1400, parse_bytes
from support.host_tests import diag_json, diag_table, nccl, stamp, write_bw

PASSED = (("Page Retirement/Row Remap", "Pass"), ("GPU Memory", "Pass - All"))


def said(text):
    events = parse_bytes(text, host="n1").records.events
    return [(e.kind, e.part.local, e.facts.get("test") or e.facts["tests"]) for e in events]


def joined(records):
    return [
        Event(e.kind, "/".join(filter(None, e.part[:3])), e.time, facts=e.facts)
        for e in records.events
    ]


def runs_of(*files):
    parsed = (parse_bytes(text, host=host).records for host, text in files)
    return compare_runs(event for records in parsed for event in joined(records))


def both_ends(one, other, rate=390.0):
    return (f"n{one}", write_bw(one, other, rate)), (f"n{other}", write_bw(other, one, rate))


def test_a_table_of_dcgm_3_names_the_gpu_and_joins_its_message():
    text = diag_table(
        *PASSED,
        ("PCIe", "Pass - GPU: 0"),
        ("", "Fail - GPU: 1"),
        ("Warning", "GPU 1 Error using the link between two GPUs N"),
        ("", "VLink 3 is down"),
        ("EUD Test", "Skip - All"),
    )
    assert said(text) == [
        ("diag_failed", "1", "pcie"),
        ("diag_passed", "0", "memory,pcie,software"),
    ]
    assert shown_by_diag("pcie", parse_bytes(text).records.events[0].text) == "nvlink"


def test_dcgm_4_gives_the_same_as_a_table_and_as_json():
    rows = ("memory", "Fail"), ("", "GPU0: Pass"), ("", "GPU1: Fail"), ("Warning: GPU1", "Fail")
    expected = [("diag_failed", "1", "memory"), ("diag_passed", "0", "memory")]
    assert said(diag_table(*rows)) == said(diag_json(["memory"], 2, memory="Fail")) == expected


def test_json_of_dcgm_3():
    tests = [{"name": "GPU Memory", "results": [{"gpu_id": "3", "status": "Fail"}]}]
    report = {"DCGM GPU Diagnostic": {"test_categories": [{"tests": tests}]}}
    assert said(json.dumps(report)) == [("diag_failed", "3", "memory")]


def test_a_failure_of_set_up_shows_no_fault_of_hardware():
    assert shown_by_diag("software", "Persistence mode for GPU 0 is disabled") == ""
    assert shown_by_diag("memory", "Couldn't allocate at least 75% of GPU memory") == ""
    assert shown_by_diag("software", "GPU 0 had uncorrectable errors and row remapping failed")


@pytest.mark.parametrize(
    "whole", [diag_table(*PASSED), nccl("n1", "n2"), write_bw(1, 2)], ids=["dcgm", "nccl", "rdma"]
)
def test_a_result_that_is_cut_short_is_reported_and_is_no_result(whole):
    (event,) = parse_bytes(stamp(AT_1400) + whole, host="n1").records.events
    assert event.time == AT_1400
    cut = parse_bytes(whole[:-90], host="n1").records
    assert (cut.events, ["clears nothing" in each.cause for each in cut.problems]) == ([], [True])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (diag_json()[:-40], "cut short"),
        ('{"DCGM Diagnostic": {"runtime_error": "no engine"}}', "ran no test. no engine"),
    ],
    ids=["cut", "error"],
)
def test_json_without_a_result_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_bytes(text)


def test_megabytes_and_gigabits_agree():
    texts = write_bw(1, 2, 390.0), write_bw(1, 2, 46491.62, unit="MB")
    rates = [parse_bytes(text).records.events[0].facts["gb_per_s"] for text in texts]
    assert rates == pytest.approx([48.75, 48.75])


def test_the_two_ends_of_a_run_are_joined_by_their_addresses():
    runs = runs_of(*both_ends(1, 2, 190.0), *both_ends(2, 3))
    assert (len(runs), list(slow_parts(runs))) == (2, ["nic/n1/mlx5_0"])
    assert [each.part for each in bandwidth_passes(runs)] == []


def test_one_run_alone_neither_blames_nor_clears():
    assert runs_of(*both_ends(1, 2, 19.0)) == []


def test_failed_runs_count_against_the_host_that_they_share():
    pairs = (("a", "b", 48), ("b", "c", 48), ("a", "x", 0), ("b", "x", 0), ("c", "x", 48))
    assert list(slow_parts(runs_of(*(("", nccl(*each)) for each in pairs)))) == ["host/x"]


def test_hosts_that_are_fast_with_each_other_are_not_blamed_for_their_uplinks():
    fast = [(a, b, 48) for a, b in ("xy", "ab", "ac", "bc", "ad", "bd", "cd")]
    slow = [(a, b, 20) for a in "xy" for b in "abcd"]
    assert slow_parts(runs_of(*(("", nccl(*each)) for each in fast + slow))) == {}


@needs_shared
def test_the_real_pairs_point_at_one_host():
    records = read_paths([SHARED / "samples/nccl-tests/pairs-sick"]).records
    assert list(slow_parts(compare_runs(joined(records)))) == ["host/cnode2-003"]
