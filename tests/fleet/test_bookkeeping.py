"""The rules of the ledger, on one job of 8 GPUs whose steps take 10 s."""

import math
from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphsvc.fleet.account import Account, Attempt
from graphsvc.fleet.bookkeeping import Bookkeeper
from graphsvc.fleet.evidence import Evidence, Harm
from graphsvc.fleet.goodput import CATEGORIES
from graphsvc.fleet.progress import marks_of
from graphsvc.model.findings import Event

START, GPUS = 1_000_000.0, 8


class Job:
    def __init__(self):
        self.now, self.step = START, 0
        self.rows, self.events, self.harms, self.busy = [], [], [], []
        self.attempts = [Attempt(START, None, "running", 1, GPUS)]

    def wait(self, seconds):
        self.now += seconds
        return self

    def train(self, steps, seconds=10.0, ranks=GPUS):
        for _ in range(steps):
            self.now, self.step = self.now + seconds, self.step + 1
            self.rows += [(self.step, rank, self.now, seconds) for rank in range(ranks)]
        return self

    def log(self, kind):
        self.events.append(Event(kind, "job/1", self.now))
        return self

    def harm(self, state, seconds, incident="i", slowdown=None):
        self.harms.append(Harm(incident, state, self.now, self.now + seconds, slowdown))
        return self

    def back_to(self, step):
        self.step = step
        return self

    def requeue(self, queued):
        last = self.attempts.pop()
        self.attempts.append(Attempt(last.start, self.now, "node_fail", last.number, GPUS))
        self.attempts.append(Attempt(self.wait(queued).now, None, "running", last.number + 1, GPUS))
        return self

    def keeper(self, account, now, watched_since=START):
        rows = pd.DataFrame(self.rows, columns=["step", "rank", "time", "step_time_s"])
        marks = marks_of(rows if self.rows else None, now - 1e9, now)
        events = [event for event in self.events if event.time <= now]
        evidence = Evidence(marks, events, self.harms, self.busy, 10.0 if self.rows else None)
        keeper = Bookkeeper(account, evidence, now - 900, watched_since)
        keeper.book(self.attempts, now)
        return keeper

    def booked(self, **options):
        """Seconds of the whole job, and counts, by `column` or `column:incident`."""
        totals = Counter()
        for start, end, column, incident, amount in self.keeper(
            Account(START), self.now, **options
        ).lines:
            key = f"{column}:{incident}" if incident else column
            totals[key] += amount * (end - start) / GPUS if end > start else amount
        return {key: round(value) for key, value in totals.items() if round(value)}


def test_start_up_and_checkpoints_are_told_from_work():
    job = Job().wait(300).train(50).log("checkpoint_start").wait(40).log("checkpoint_end").train(50)
    assert job.booked() == {"startup": 300, "productive": 1000, "checkpoint": 40, "checkpoints": 1}


def test_a_pause_that_nothing_explains_is_unknown():
    assert Job().train(50).wait(200).train(50).booked() == {"productive": 1000, "unknown": 200}


def test_a_job_that_tells_nothing_is_unknown():
    assert Job().wait(7200).booked() == {"unknown": 7200}


def test_a_log_that_begins_late_is_no_long_start_up():
    job = Job().wait(1500).back_to(9000).train(50)
    assert job.booked(watched_since=START + 1400) == {"unknown": 1500, "productive": 500}


def test_steps_that_went_unrecorded_are_unknown_even_if_it_looked_hung():
    job = Job().train(50).harm("hung", 2000).wait(2000).back_to(250).train(50)
    assert job.booked() == {"productive": 1000, "unknown": 2000}


def test_two_incidents_share_a_slowdown():
    job = Job().train(60).harm("slow", 900, "a").harm("slow", 900, "b").train(60, 15.0).train(60)
    assert job.booked() == {"productive": 1800, "slowdown:a": 150, "slowdown:b": 150}


def test_a_restart_from_a_checkpoint_is_charged_to_its_incident_but_not_the_queue():
    job = Job().train(100).harm("hung", 630).wait(600).log("watchdog_timeout").wait(30)
    job.requeue(queued=5000).wait(400).back_to(70).train(100)
    assert job.booked() == {
        "productive": 1700,
        "hang:i": 600,
        "restart:i": 430,
        "redone:i": 300,
        "restarts:i": 1,
    }


def test_a_dropped_replica_waits_while_the_others_carry_on():
    job = Job().train(50).harm("failed", 60).log("rank_error").wait(60)
    job.train(100, ranks=6).wait(20).train(50)
    assert job.booked() == {"productive": 1750, "restart:i": 330, "replica_drops:i": 1}


def test_ranks_that_only_fall_silent_are_unknown():
    job = Job().train(50).train(100, ranks=6).train(50)
    assert job.booked() == {"productive": 1750, "unknown": 250}


def test_corrupt_steps_are_lost_once_not_twice():
    job = Job().train(100).wait(1).harm("corrupt", 500).train(50).wait(299).back_to(80).train(100)
    assert job.booked() == {"productive": 1800, "redone:i": 701, "restart:i": 299, "restarts:i": 1}


def test_a_second_run_in_one_allocation_is_no_restart():
    job = Job().train(100).wait(120).back_to(0).train(100)
    assert job.booked() == {"productive": 2000, "startup": 120}


def test_without_steps_only_busy_gpus_count_as_work():
    job = Job().wait(1200).harm("slow", 600, slowdown=2.0).wait(1000)
    job.busy = [(START + 200, START + 1800)]
    assert job.booked() == {
        "startup": 200,
        "productive": 1300,
        "inferred": 1300,
        "slowdown:i": 300,
        "unknown": 400,
    }


def test_a_host_with_a_slow_clock_is_no_restart():
    job = Job().train(200)
    job.rows = [(step, rank, time - 35 * (rank > 5), s) for step, rank, time, s in job.rows]
    assert job.booked().keys() <= {"productive", "unknown"}


EPISODES = st.lists(
    st.tuples(
        st.sampled_from(
            ["train", "slow", "thin", "wait", "save", "hang", "fall", "skip", "requeue"]
        ),
        st.integers(1, 90),
    ),
    max_size=10,
)


def play(episodes):
    job = Job()
    moves = {
        "train": job.train,
        "slow": lambda n: job.harm("slow", n * 20, slowdown=2.0).train(n, 20.0),
        "thin": lambda n: job.train(n, ranks=4),
        "wait": lambda n: job.wait(n * 60),
        "save": lambda n: job.log("checkpoint_start").wait(n).log("checkpoint_end"),
        "hang": lambda n: job.harm("hung", n * 30).wait(n * 30).log("watchdog_timeout"),
        "fall": lambda n: job.back_to(max(0, job.step - n)),
        "skip": lambda n: job.back_to(job.step + n * 10),
        "requeue": lambda n: job.wait(1).requeue(n),
    }
    for move, size in episodes:
        moves[move](size)
    return job.wait(1)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(EPISODES, st.sampled_from([700, 1e6]))
def test_the_parts_add_up_to_the_allocation_however_often_it_is_booked(episodes, interval):
    job, account, booked = play(episodes), Account(START), 0.0
    ticks = [*np.arange(START + interval, job.now, interval), job.now]
    for now, following in pairwise([*ticks, None]):
        keeper = job.keeper(account, now)
        account = keeper.settled
        until = account.settled if following else math.inf
        lines = [line for line in keeper.lines if line.column in CATEGORIES]
        assert all(line.amount > 0 for line in lines)
        booked += sum(line.amount * max(0, min(line.end, until) - line.start) for line in lines)
    allocated = sum((attempt.end or job.now) - attempt.start for attempt in job.attempts)
    assert booked == pytest.approx(allocated * GPUS)
