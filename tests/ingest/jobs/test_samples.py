"""Real captures give the counts that were made of them by other means."""

import csv
import re

import pytest

from graphsvc.ingest.collect.files import read_paths
from support import SHARED, needs_shared
from support.job_files import parsed

pytestmark = needs_shared

FOLDERS = (
    "megatron-log",
    "nccl-log",
    "nemo-",
    "slurm-jobs",
    "slurm-sacct",
    "slurm-scontrol",
    "torch",
)
COUNTS = {name: name for name in ("jobs", "hosts", "gpus", "processes", "steps", "records")}
COUNTS |= {"gpu_indexes": "gpus", "timed_steps": "steps", "ranks": "processes"}


def samples():
    if not SHARED.is_dir():
        return []
    with (SHARED / "sources.tsv").open() as table:
        listed = list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))
    return [
        pytest.param(row["file"], dict(re.findall(r"(\w+)=([^;]+)", row["facts"])), id=row["file"])
        for row in listed
        if row["file"].removeprefix("samples/").startswith(FOLDERS)
    ]


@pytest.mark.parametrize(("file", "facts"), samples())
def test_counts(file, facts):
    result = parsed((SHARED / file).read_bytes())
    if "step_lines" in facts:
        assert result.records.steps[0].rows["step"].tolist() == list(
            map(int, re.findall(r"\d+", facts.pop("steps")))
        )
    expected = {COUNTS[name]: int(value) for name, value in facts.items() if name in COUNTS}
    assert {name: result.counts.get(name) for name in expected} == expected
    assert not result.records.problems
    if "max_loss" in facts:
        assert result.records.steps[0].rows["loss"].max() == pytest.approx(float(facts["max_loss"]))
    if "median_step_s" in facts:
        median = result.records.steps[0].rows["step_time_s"].median()
        assert median == pytest.approx(float(facts["median_step_s"]), rel=1e-3)


def incident(name):
    return read_paths([SHARED / "incidents" / "real" / name]).records


def test_split_communicators_join_across_the_files_of_a_real_job():
    records = incident("h100-job-1")
    assert {each.job for each in records.ranks + records.channels} == {"h100-job-1"}
    pairs = {tuple(sorted((each.sender, each.receiver))) for each in records.channels}
    assert pairs == {(0, 1), (2, 3), (0, 2), (1, 3)}


def test_real_pickles_show_the_ranks_that_wait_for_nothing():
    collectives = incident("flight-recorder-2").collectives
    assert set(range(16)) - {each.rank for each in collectives if each.waiting} == {9, 14}


def test_the_rank_that_ran_out_of_memory_comes_before_its_victims():
    first, *rest = incident("mlperf-log").events
    assert (first.kind, first.part.local, first.line) == ("out_of_memory", "7", 4513)
    assert {int(each.part.local) for each in rest if each.kind == "watchdog_timeout"} == set(
        range(7)
    )
