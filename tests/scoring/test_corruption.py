"""Scoring of a job's numbers, on simulated step records."""

import numpy as np
import pandas as pd
import pytest

from graphsvc.model.findings import Event
from graphsvc.model.records import WHOLE_JOB
from graphsvc.scoring.numerics.corruption import lines_up_with, score_numbers

START = 1_790_000_000.0
FORWARD = ["loss", "grad_norm", "activation_max", "activation_mean"]


def healthy(ranks=4, steps=400, seed=0):
    random = np.random.default_rng(seed)
    step = np.repeat(np.arange(1, steps + 1), ranks)

    def noise(sigma):
        return np.exp(sigma * random.standard_t(8, len(step)))

    return pd.DataFrame(
        {
            "step": step,
            "rank": np.tile(np.arange(ranks), steps),
            "time": START + 2.0 * step,
            "loss": (2 + 8 / np.sqrt(step)) * noise(0.04),
            "grad_norm": 0.7 * noise(0.1),
            "activation_max": 5 * noise(0.04),
            "activation_mean": 0.4 * noise(0.01),
        }
    )


def job_log(losses, steps=None):
    steps = np.arange(1, len(losses) + 1) if steps is None else steps
    return pd.DataFrame({"step": steps, "rank": WHOLE_JOB, "time": np.nan, "loss": losses})


def smooth(count=300):
    return 2.2 * np.exp(np.random.default_rng(1).normal(0, 0.01, count))


def at(table, rank, steps):
    return (table["rank"] == rank) & table["step"].isin(steps)


def event(kind, rank, step, **facts):
    return Event(kind, f"rank/j/{rank}", START + 2 * step, step=step, facts=facts)


def verdicts(table, events=(), stages=None):
    return [(found.kind, found.part) for found in score_numbers("j", table, events, stages)]


@pytest.mark.parametrize("ranks", [1, 2, 3, 8, 4096])
def test_a_healthy_job_raises_nothing_at_any_size(ranks):
    assert verdicts(healthy(ranks, steps=120, seed=ranks)) == []


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame(),
        healthy().head(0),
        healthy().head(1),
        healthy()[["step", "rank"]],
        healthy().assign(loss=np.nan, grad_norm=0.0),
        healthy().sample(frac=1, random_state=0).drop(columns="time"),
        healthy().sample(frac=0.5, random_state=0),
        pd.concat([healthy(), healthy()]),
        job_log(np.random.default_rng(0).normal(0, 1, 200)),
        job_log(np.exp(np.random.default_rng(0).normal(0, 0.5, 2000))),
    ],
)
def test_odd_but_healthy_tables_raise_nothing(table):
    assert verdicts(table) == []


def test_recurring_nans_name_the_rank_and_the_checkpoint_before_them():
    table = healthy()
    table.loc[at(table, 2, [130, 171, 260, 266, 340, 391, 399]), FORWARD] = np.inf
    saves = [Event("checkpoint_end", "job/j", None, step=step) for step in (50, 100, 150)]
    (found,) = score_numbers("j", table, saves)
    assert (found.kind, found.part, found.role) == ("sdc", "rank/j/2", "cause")
    assert found.score > 0.9
    assert found.since == START + 260
    assert found.facts.first_bad_step == 130
    assert found.facts.last_checkpoint_step == 100
    assert found.facts.fingerprint == "sudden collapse"
    assert "checkpoint of step 100" in found.facts.advice
    assert "first bad step is 130" in found.facts.advice


def test_one_nan_that_then_spreads_is_a_doubtful_verdict_on_its_first_rank():
    table = healthy()
    table.loc[at(table, 1, [200]) | (table["step"] > 200), FORWARD] = np.inf
    (found,) = score_numbers("j", table, [])
    assert found.part == "rank/j/1"
    assert found.score < 0.7
    assert found.facts.advice.startswith("Confirm")


def test_nans_that_move_between_ranks_blame_no_gpu():
    table = healthy()
    for rank, step in [(0, 100), (3, 170), (1, 290)]:
        table.loc[at(table, rank, [step]), FORWARD] = np.inf
    assert verdicts(table) == [("divergence", "job/j")]


def test_a_nan_loss_from_sound_activations_is_the_batch():
    table = healthy()
    table.loc[at(table, 1, [200]), ["loss", "grad_norm"]] = np.inf
    assert verdicts(table) == [("divergence", "job/j")]


def test_bad_batches_blame_no_gpu_even_on_one_rank():
    table = healthy()
    table.loc[at(table, 1, range(100, 400, 37)), ["loss", "grad_norm"]] *= [5, 12]
    assert verdicts(table) == [("divergence", "job/j")]


def test_overflow_is_normal_under_loss_scaling_only():
    table = healthy()
    table.loc[at(table, 3, [100, 210, 330]), "grad_norm"] = np.inf
    assert verdicts(table) == [("sdc", "rank/j/3")]
    assert verdicts(table.assign(loss_scale=65536.0)) == []


def test_overflow_that_changes_rank_is_normal_where_the_scale_is_not_logged():
    table = healthy()
    table.loc[at(table, 3, [100, 330]) | at(table, 0, [210]), "grad_norm"] = np.inf
    assert verdicts(table) == []
    table.loc[at(table, 2, [150, 222, 301]), FORWARD] = np.inf
    assert verdicts(table) == [("sdc", "rank/j/2")]


def test_a_record_spike_proves_nothing_where_other_ranks_spike_too():
    table = healthy()
    table.loc[at(table, 0, [120, 320]), "grad_norm"] *= 200
    assert verdicts(table) == [("sdc", "rank/j/0")]
    table.loc[at(table, 1, [250]), "grad_norm"] *= 12
    assert verdicts(table) == []


def test_overflow_that_drives_the_scale_down_from_one_rank_is_not_normal():
    table, steps = healthy(), [100, 130, 170, 230, 260]
    table.loc[at(table, 3, steps), "grad_norm"] = np.inf
    table["loss_scale"] = 2.0 ** (20 - np.searchsorted(steps, table["step"]))
    assert verdicts(table) == [("sdc", "rank/j/3")]


@pytest.mark.parametrize(("ranks", "factor"), [(3, 1.02), (4, 0.985), (1024, 1.02)])
def test_a_small_lasting_shift_is_silent_degradation(ranks, factor):
    table = healthy(ranks)
    table.loc[at(table, 2, range(250, 401)), "activation_mean"] *= factor
    (found,) = score_numbers("j", table, [])
    assert (found.part, found.facts.fingerprint) == ("rank/j/2", "silent degradation")
    assert abs(found.facts.first_bad_step - 250) < 10


@pytest.mark.parametrize(("first", "expected"), [(200, [("sdc", "rank/j/1")]), (1, [])])
def test_frequent_peaks_name_a_rank_only_if_it_did_not_always_have_them(first, expected):
    table = healthy()
    steps = np.random.default_rng(0).choice(range(first, 401), 30)
    table.loc[at(table, 1, steps), "activation_max"] *= 1.5
    assert verdicts(table) == expected


def test_a_lasting_fault_explains_its_ranks_high_loss():
    table = healthy()
    table.loc[at(table, 2, range(300, 401)), "activation_mean"] *= 1.05
    table.loc[at(table, 2, range(298, 401)), "loss"] *= 3
    assert verdicts(table) == [("sdc", "rank/j/2")]


def test_a_shift_with_a_lower_loss_or_from_the_start_is_other_data():
    table = healthy()
    table.loc[at(table, 2, range(250, 401)), ["activation_mean", "loss"]] *= [1.03, 0.8]
    table.loc[table["rank"] == 0, "grad_norm"] *= 20
    assert verdicts(table) == []


def test_only_the_first_stage_to_see_a_nan_is_blamed():
    table, stages = healthy(12), {rank: rank // 4 for rank in range(12)}
    table["activation_max"] *= 10.0 ** (table["rank"] // 4)
    assert verdicts(table, stages=stages) == []
    for rank in (5, 9):
        table.loc[at(table, rank, [100, 222]), FORWARD] = np.inf
    table.loc[at(table, 1, [100, 222]), "grad_norm"] = np.inf
    assert verdicts(table, stages=stages) == [("sdc", "rank/j/5")]


def test_two_faulty_ranks_among_many_are_both_named():
    table = healthy(256, steps=100)
    table.loc[at(table, 7, [20, 45, 80]) | at(table, 99, [31, 50, 52, 97]), "grad_norm"] *= 300
    assert sorted(verdicts(table)) == [("sdc", "rank/j/7"), ("sdc", "rank/j/99")]


def test_a_nan_that_returns_at_the_same_step_after_a_restart_is_the_data():
    table = healthy().drop(columns="time")
    table.loc[at(table, 1, [300]), FORWARD] = np.inf
    twice = pd.concat([table[table["step"] <= 300], table[table["step"] > 250]])
    assert verdicts(twice) == [("divergence", "job/j")]


def test_a_periodic_fault_lines_up_with_the_heat_that_causes_it():
    table = healthy()
    table.loc[at(table, 0, range(100, 401, 25)), FORWARD] = np.inf
    (found,) = score_numbers("j", table, [])
    assert found.facts.fingerprint == "periodic oscillation"
    assert (found.facts.period_steps, found.facts.period_s) == (25, 50.0)
    seconds = np.arange(0.0, 810, 5)
    times, heat = START + seconds, 70 + 10 * np.cos(2 * np.pi * seconds / 50)
    assert lines_up_with(found, table, times, heat) > 0.9
    assert lines_up_with(found, table, times, -heat) < -0.9
    assert abs(lines_up_with(found, table, times, np.cos(seconds / 3))) < 0.3
    assert lines_up_with(found, table, times, 0 * heat) == 0
    assert lines_up_with(found, table, times[::12], heat[::12]) is None
    assert lines_up_with(found, table, times + 9999, heat) is None


def test_a_spike_that_heals_is_recovered():
    losses = smooth()
    losses[150:155] *= [1.3, 2.5, 1.8, 1.4, 1.1]
    (found,) = score_numbers("j", job_log(losses), [])
    assert (found.kind, found.since) == ("divergence", 0.0)
    assert (found.facts.first_bad_step, found.facts.fingerprint) == (151, "spike")
    assert found.facts.recovered


@pytest.mark.parametrize(
    ("factor", "fingerprint"),
    [(np.inf, "sudden collapse"), (12, "sudden collapse"), (np.linspace(1, 2, 100), "rising loss")],
)
def test_a_loss_that_stays_up_has_not_recovered(factor, fingerprint):
    losses = smooth()
    losses[200:] *= factor
    (found,) = score_numbers("j", job_log(losses), [])
    assert (found.facts.fingerprint, found.facts.recovered) == (fingerprint, False)


def test_a_restart_from_an_early_checkpoint_is_no_spike():
    steps = np.r_[1:301, 5:100]
    assert verdicts(job_log(2 + 10 / np.sqrt(steps), steps)) == []


def test_gradients_that_stay_nan_are_a_collapse():
    table = job_log(smooth()).assign(grad_norm=np.r_[np.ones(250), np.full(50, np.inf)])
    (found,) = score_numbers("j", table, [])
    assert (found.signal, found.facts.first_bad_step) == ("grad_norm", 251)


def test_worse_validation_alone_is_silent_degradation_of_the_job():
    table = job_log(smooth())
    table.loc[19::20, "val_loss"] = np.r_[np.linspace(2.6, 2.3, 10), np.linspace(2.4, 2.8, 5)]
    (found,) = score_numbers("j", table, [])
    assert (found.kind, found.facts.fingerprint) == ("divergence", "silent degradation")
    assert found.facts.first_bad_step == 220


@pytest.mark.parametrize("kind", ["replay_mismatch", "replica_mismatch"])
def test_a_failed_check_names_its_rank_from_the_last_check_that_passed(kind):
    (found,) = score_numbers("j", healthy(), [event(kind, 3, 300, passed_step=200)])
    assert (found.part, found.signal) == ("rank/j/3", kind)
    assert found.facts.first_bad_step == 201


def test_checks_that_fail_everywhere_blame_no_gpu():
    assert verdicts(healthy(), [event("replay_mismatch", rank, 9) for rank in range(4)]) == []
    split = [event("replica_mismatch", rank, 9, majority=False) for rank in range(4)]
    assert verdicts(healthy(), split) == [("divergence", "job/j")]


def test_a_bad_result_that_repeats_on_a_peer_clears_the_gpu():
    table = healthy()
    table.loc[at(table, 1, [200, 203]), FORWARD] = np.inf
    seen = event("bad_numbers", 1, 200, layer="blocks.3.up", phase="forward")
    (found,) = score_numbers("j", table, [seen, event("replay_match", 1, 203, suspect=False)])
    assert (found.kind, found.facts.layer) == ("sdc", "blocks.3.up")
    cleared = event("replay_match", 1, 203, suspect=True)
    assert verdicts(table, [seen, cleared]) == [("divergence", "job/j")]
