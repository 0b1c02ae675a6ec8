import re

import numpy as np
import pandas as pd
import pytest

from graphsvc.model import names
from graphsvc.model.errors import InputError
from graphsvc.sim import Fault, JobSpec, Scenario, Simulation, demo_scenario
from graphsvc.sim.fat_tree import build_fat_tree
from graphsvc.sim.network import Flows, Network

JOBS = [JobSpec("1", 64), JobSpec("2", 32)]
GPU = "gpu/n0002/3"
RANK = 11


class Run:
    """Ten healthy intervals, then ten with the fault."""

    def __init__(self, name, fabric="ib", severity=1.0, near=GPU, **options):
        fault = Fault(name, severity, onset=300, job="1", near=near)
        self.simulation = Simulation(Scenario(128, fabric, 3, [fault], JOBS, **options))
        self.intervals = [self.simulation.step() for _ in range(20)]
        self.cause = self.simulation.truth().causes[0]

    def steps(self, job="1", after=True):
        intervals = self.intervals[11:] if after else self.intervals[:10]
        return pd.concat(t.rows for i in intervals for t in i.step_tables() if t.job == job)

    def gauge(self, signal, after=True):
        batches = self.simulation.batches(self.intervals[12:] if after else self.intervals[:10])
        return np.median(next(b for b in batches if b.signal == signal).values, axis=1)

    def growth(self, signal):
        """By end."""
        cluster = self.simulation.cluster
        growth = np.zeros(cluster.ends)
        for batch in self.simulation.batches(self.intervals[11:]):
            if batch.signal == signal:
                ends = cluster.nic_ends if batch.keys[0].part.kind == "nic" else cluster.port_ends
                growth[ends] = batch.values[:, -1] - batch.values[:, 0]
        return growth

    def end(self, name):
        cluster = self.simulation.cluster
        return next(end for end in range(cluster.ends) if cluster.end_name(end) == name)


def test_the_slowed_rank_waits_least_and_all_share_one_step_time():
    run = Run("gpu_clock")
    steps = run.steps()
    by_rank = steps.groupby("rank").median()
    assert by_rank.comm_time_s.idxmin() == by_rank.compute_time_s.idxmax() == RANK
    assert (steps.groupby("step").step_time_s.nunique() == 1).all()
    parts = steps.data_time_s + steps.compute_time_s + steps.comm_time_s
    assert np.allclose(parts, steps.step_time_s, atol=3e-4)
    assert run.cause.roots == [GPU]


@pytest.mark.parametrize("name", ["gpu_thermal", "uplink_errors", "gc_pause", "host_input_stall"])
def test_the_true_slowdown_is_the_one_in_the_step_records(name):
    run = Run(name, severity=0.4)
    measured = run.steps().step_time_s.mean() / run.steps(after=False).step_time_s.mean()
    assert measured == pytest.approx(run.cause.slowdown, abs=0.05)
    assert run.cause.slowdown == pytest.approx(1.4, abs=0.02)


def test_victims_draw_less_power_and_clock_higher_while_the_straggler_stays_busy():
    run = Run("gpu_thermal")
    victims = np.delete(np.arange(64), RANK)
    for signal, sign in (("power", -1), ("tensor_activity", -1), ("clock", 1)):
        change = run.gauge(signal) - run.gauge(signal, after=False)
        assert (sign * change[victims] > 0).all(), signal
    assert run.gauge("tensor_activity")[:64].argmax() == RANK
    assert run.gauge("temperature").argmax() == RANK


def test_healthy_noise_has_the_size_measured_on_an_h100():
    run = Run("gpu_clock")
    clock = next(b for b in run.simulation.batches(run.intervals[:10]) if b.signal == "clock")
    training = clock.values[:96][clock.values[:96] < 1950]
    assert training.mean() == pytest.approx(1665, abs=20)
    assert training.std() == pytest.approx(67, rel=0.15)


@pytest.mark.parametrize(("fabric", "signal"), [("ib", "send_wait"), ("roce", "pauses_received")])
@pytest.mark.parametrize("tiers", [2, 3])
def test_back_pressure_leads_to_the_congested_port_which_does_not_wait(fabric, signal, tiers):
    run = Run("congestion", fabric, tiers=tiers)
    cluster, waits, root = run.simulation.cluster, run.growth(signal), run.end(run.cause.roots[0])
    blocked = np.flatnonzero(waits > waits.max() / 10)
    sinks = set(cluster.end_switch[blocked ^ 1]) - set(cluster.end_switch[blocked])
    assert root not in blocked
    assert cluster.end_switch[root] in sinks
    assert run.growth("sent_bytes").argmax() == root


def test_a_storming_nic_sends_pauses_and_receives_none():
    run = Run("pause_storm", "roce")
    nic, nics = run.end(run.cause.roots[0]), run.simulation.cluster.nic_ends
    assert nics[run.growth("pauses_sent")[nics].argmax()] == nic
    assert run.growth("pauses_received")[nic] < run.growth("pauses_sent")[nic] / 100


def test_errors_are_counted_at_the_receiver_alone():
    run = Run("host_link_errors")
    sender, receiver = map(run.end, run.cause.roots[1:])
    assert np.flatnonzero(run.growth("link_errors")).tolist() == [receiver]
    assert run.cause.roots[0] == names.link(*run.cause.roots[1:])
    assert sender == receiver ^ 1
    assert run.cause.jobs == ["1"]


def test_a_hung_job_spins_at_full_utilisation_and_sends_nothing():
    run = Run("hang_watchdog")
    assert (run.gauge("utilization")[:64] > 0.98).all()
    assert not run.gauge("tensor_activity")[:64].any()
    assert not run.growth("sent_bytes")[: 2 * 64].any()
    assert run.cause.unsolvable == "no watchdog has timed out yet"


@pytest.mark.parametrize(
    "options",
    [{}, {"tiers": 3}, {"rail_optimised": False}, {"buildings": 2}, {"nics_per_gpu": 2}],
)
@pytest.mark.parametrize("fabric", ["ib", "nvl72"])
def test_each_switch_sends_what_it_receives(fabric, options):
    cluster = build_fat_tree(Scenario(360, fabric, **options))
    nics = np.arange(cluster.nics)
    flows = Flows(nics, np.random.default_rng(0).permutation(nics), np.ones(len(nics)))
    load, ports = Network(cluster).load(flows), cluster.port_ends
    sent = np.bincount(cluster.end_switch[ports], load[ports])
    assert np.allclose(sent, np.bincount(cluster.end_switch[ports], load[ports ^ 1]))
    assert load.max() <= 1 + 1e-9


def test_the_reference_cluster_has_523_racks_in_buildings_of_at_most_20736_gpus():
    cluster = build_fat_tree(Scenario(37_656, "nvl72"))
    assert (cluster.host_rack.max() + 1, cluster.switch_tier.max()) == (523, 3)
    assert (4 * np.bincount(cluster.host_building)).tolist() == [20_736, 16_920]


def test_the_demo_doubles_one_job_and_fires_thousands_of_alerts():
    simulation = Simulation(demo_scenario(onset=120))
    intervals = [simulation.step() for _ in range(16)]
    truth = simulation.truth([alert for each in intervals for alert in each.alerts])
    last = {t.job: t.rows.step_time_s.mean() for i in intervals for t in i.step_tables()}
    assert last == pytest.approx({"4096": 2.4, "4101": 1.9, "4107": 0.9}, rel=0.04)
    assert [cause.jobs for cause in truth.causes] == [["4096"]]
    assert len(truth.caused_alerts) > 2000


def test_a_habit_changes_its_own_job_alone():
    def logs(habit):
        jobs = [JobSpec("1", 16), JobSpec("2", 16, habit=habit)]
        simulation = Simulation(Scenario(32, jobs=jobs))
        intervals = [simulation.step() for _ in range(120)]
        texts = [b"".join(each.logs.get(f"slurm-{n}.out", b"") for each in intervals) for n in "12"]
        return [set(re.findall(rb"global batch size: +(\d+)", text)) for text in texts]

    steady, growing = logs("growing_batch")

    assert steady == {b"2048"}
    assert len(growing) > 2
    assert logs("serving") == [steady, set()]
    with pytest.raises(InputError, match="no habit called 'napping'"):
        logs("napping")
