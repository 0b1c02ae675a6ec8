"""Scoring of a job's numbers, on real training runs."""

import json

import numpy as np
import pandas as pd
import pytest

from graphsvc.model.records import WHOLE_JOB
from graphsvc.scoring.numerics.corruption import score_numbers
from support import SHARED, needs_shared

pytestmark = needs_shared

RUNS = SHARED / "incidents" / "training"
ALWAYS_LOGGED = ["loss", "grad_norm", "activation_max", "activation_mean"]
ITERATION = r"iteration +(?P<step>\d+)/.*?lm.loss: (?P<loss>\S+).*?grad norm: (?P<grad_norm>\S+)"


def runs():
    for name, answer in json.loads((RUNS / "answers.json").read_text()).items():
        table = pd.read_csv(RUNS / name / "steps.csv.gz")
        yield table.fillna(dict.fromkeys(ALWAYS_LOGGED, np.inf)), answer


def test_every_recorded_run_gets_its_answer():
    for table, answer in runs():
        expected = [f"rank/j/{rank}" for rank in answer["ranks"]]
        expected += ["job/j"] * (answer["blame"] == ["workload"])
        assert [found.part for found in score_numbers("j", table, [])] == expected, answer


def test_no_stretch_of_a_sound_run_blames_a_gpu():
    for table, answer in runs():
        for first, last in [(1, 46), (1, 157), (1, 231), (1, 860), (301, 675)]:
            found = score_numbers("j", table[table["step"].between(first, last)], [])
            assert answer["ranks"] or all(each.kind != "sdc" for each in found), (first, last)


def test_no_thinned_copy_of_a_run_blames_the_wrong_gpu():
    for table, answer in runs():
        thinned = [table[table["step"] % every == 0] for every in (2, 5)]
        for copy in (*thinned, table.drop(columns="loss_scale")):
            blamed = {each.part for each in score_numbers("j", copy, []) if each.kind == "sdc"}
            assert blamed <= {f"rank/j/{rank}" for rank in answer["ranks"]}, answer


def test_a_small_shift_is_found_on_any_rank_of_a_clean_run():
    clean = [table for table, answer in runs() if not answer["blame"]]
    for index, table in enumerate(clean):
        rank, onset = index % 4, 300 + 70 * index
        table.loc[(table["rank"] == rank) & (table["step"] >= onset), "activation_mean"] *= 1.015
        assert [found.part for found in score_numbers("j", table, [])] == [f"rank/j/{rank}"]


def test_long_healthy_runs_raise_no_alarm():
    paths = list((SHARED / "traces" / "megatron-golden").glob("*.json"))
    assert paths
    for path in paths:
        losses = json.loads(path.read_text())["lm loss"]["values"]
        table = pd.DataFrame({"step": map(int, losses), "loss": map(float, losses.values())})
        assert score_numbers("j", table.assign(rank=WHOLE_JOB), []) == []


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("bigscience-104b-divergence", [(6910, False)]),
        ("bigscience-104b-spike", [(8740, False)]),
        ("bloom-176b-loss-spike", [(31215, True)]),
        ("bloom-176b-slow-gpu", []),
    ],
)
def test_real_spikes_are_divergence(name, expected):
    lines = (SHARED / "samples" / "megatron-log" / f"{name}.txt").read_text().splitlines()
    table = pd.Series(lines).str.extract(ITERATION).dropna().astype(float)
    found = score_numbers("j", table.astype({"step": int}).assign(rank=WHOLE_JOB), [])
    assert [(each.facts.first_bad_step, each.facts.recovered) for each in found] == expected
    assert all(each.kind == "divergence" for each in found)
