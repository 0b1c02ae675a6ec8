import json
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from graphsvc.ingest.collect.clocks.arrivals import Arrivals
from graphsvc.ingest.collect.files import read_paths
from graphsvc.ingest.timestamps import parse_timezone
from graphsvc.model.messages import say
from graphsvc.model.records import WHOLE_JOB, EventRecord, PartRef, Records, StepTable

END, HOUR = 1_790_001_660, 3600
TIMES = range(END - 1200, END + 1, 30)


def export(name="DCGM_FI_DEV_POWER_USAGE", value=lambda _: 650, shift=0, **more):
    labels = {"__name__": name, "Hostname": "n1", "gpu": "0", **more}
    result = [{"metric": labels, "values": [[t + shift, str(value(t))] for t in TIMES]}]
    return json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}})


def log(shift=0, until=END):
    return "".join(
        f" [{datetime.fromtimestamp(time + shift, UTC):%Y-%m-%d %H:%M:%S}] iteration {step}/ 900 | "
        "consumed samples: 8 | elapsed time per iteration (ms): 3000.0 | lm loss: 2.0E+00 |\n"
        for step, time in zip(range(10, 900, 10), TIMES, strict=False)
        if time <= until
    )


def steps(*skews):
    return "time,rank,host,step,step_time_s\n" + "".join(
        f"{time + skew},{rank},n{rank + 1},{step},3\n"
        for step, time in zip(range(10, 900, 10), TIMES, strict=False)
        for rank, skew in enumerate(skews)
    )


def xid(time):
    stamp = f"{datetime.fromtimestamp(time, UTC):%a %b %d %H:%M:%S %Y}"
    return f"[{stamp}] NVRM: Xid (PCI:0000:1b:00): 79, pid=1, GPU has fallen off the bus.\n"


@pytest.fixture
def read(tmp_path):
    def run(files, **options):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        snapshot = read_paths([tmp_path], **options)
        assert all(say(note, "zh") != note for note in snapshot.corrections)
        return snapshot

    return run


def last_steps(snapshot):
    return {time for t in snapshot.records.steps for time in t.rows.groupby("rank")["time"].max()}


@pytest.mark.parametrize(("hours", "zone"), [(8, "+08:00"), (5.5, "+05:30"), (-7, "-07:00")])
def test_the_zone_of_logs_is_found_from_the_metrics(read, hours, zone):
    shift = hours * HOUR
    logs = {"slurm-1.out": log(shift), "hosts/n1/dmesg.txt": xid(END - 60 + shift)}
    snapshot = read({"power.json": export(), **logs})

    assert (snapshot.now, last_steps(snapshot)) == (END, {END})
    assert [event.time for event in snapshot.records.events] == [END - 60]
    assert f"read as UTC{zone}" in snapshot.corrections[0]


def test_the_zone_of_a_hung_jobs_log_is_found_from_when_its_gpus_stopped(read):
    power = export(value=lambda time: 650 if time <= END - 600 else 120)
    snapshot = read({"power.json": power, "slurm-1.out": log(8 * HOUR, until=END - 600)})
    assert (snapshot.now, last_steps(snapshot)) == (END, {END - 600})


def test_a_job_that_has_hung_for_whole_hours_is_in_no_zone(read):
    snapshot = read({"power.json": export(value=lambda _: 120), "slurm-1.out": log(-2 * HOUR)})
    assert (last_steps(snapshot), snapshot.corrections) == ({END - 2 * HOUR}, [])


def test_a_host_may_keep_another_zone_than_its_jobs(read):
    files = {"slurm-1.out": log(8 * HOUR), "hosts/n1/dmesg.txt": xid(END - 60)}
    snapshot = read({"power.json": export(), **files})
    assert [event.time for event in snapshot.records.events] == [END - 60]


def test_a_zone_that_was_named_is_kept(read):
    files = {"power.json": export(), "slurm-1.out": log(8 * HOUR)}
    assert last_steps(read(files, timezone=parse_timezone("UTC"))) == {END + 8 * HOUR}


@pytest.mark.parametrize("skews", [(300, 0, 0), (-420, 0, 0), (300, 0)])
def test_a_hosts_clock_is_set_by_its_peers_steps(read, skews):
    files = {"jobs/1/steps.csv": steps(*skews), "hosts/n1/dmesg.txt": xid(END - 60 + skews[0])}
    snapshot = read({"power.json": export(), **files})

    assert (snapshot.now, last_steps(snapshot)) == (END, {END})
    assert [event.time for event in snapshot.records.events] == [END - 60]
    assert "the clock of host n1 is" in snapshot.corrections[0]


def test_a_ranks_time_out_is_moved_with_its_steps(read):
    stamp = f"{datetime.fromtimestamp(END - 1230, UTC):%m%d %H:%M:%S}"
    timed_out = (
        f"[rank0]:[E{stamp}.000000000 ProcessGroupNCCL.cpp:633] [Rank 0] Watchdog caught "
        "collective operation timeout: WorkNCCL(SeqNum=9, OpType=ALLREDUCE, NumelIn=8, NumelOut=8, "
        "Timeout(ms)=600000) ran for 600010 milliseconds before timing out.\n"
    )
    files = {"jobs/1/steps.csv": steps(-1200, 0, 0), "slurm-1.out": log() + timed_out}

    events = read({"power.json": export(), **files}).records.events

    assert [each.time for each in events if each.kind == "watchdog_timeout"] == [END - 30]


@pytest.mark.parametrize("skew", [400, -5 * HOUR])
def test_a_hosts_clock_is_set_by_the_xid_gauge(read, skew):
    gauge = export("DCGM_FI_DEV_XID_ERRORS", lambda time: 79 * (time >= END - 600))
    snapshot = read({"xid.json": gauge, "hosts/n1/dmesg.txt": xid(END - 610 + skew)})
    assert snapshot.records.events[0].time == pytest.approx(END - 610, abs=30)


def test_a_time_that_nothing_settles_is_set_aside(read):
    logs = {"slurm-1.out": log(), "slurm-2.out": log(300), "hosts/n1/dmesg.txt": xid(END + 300)}
    snapshot = read({"power.json": export(), **logs})

    assert (snapshot.now, snapshot.records.events[0].time) == (END, None)
    assert [note.phrase.id for note in snapshot.corrections] == ["job_log_ahead", "host_log_ahead"]


def test_logs_that_all_run_past_the_metrics_are_the_present(read):
    snapshot = read({"power.json": export(), "slurm-1.out": log(300), "slurm-2.out": log(300)})
    assert (snapshot.now, snapshot.corrections) == (END + 300, [])


def test_the_files_of_another_day_are_set_aside_unless_their_job_is_asked_about(read):
    old = {"old.json": export(shift=-100 * HOUR), "slurm-1.out": log(-100 * HOUR)}
    files = {"power.json": export(), "slurm-2.out": log(), **old}
    snapshot = read(files)

    assert (len(snapshot.records.series), snapshot.records.job_ids) == (1, {"2"})
    assert [note.split()[0] for note in snapshot.corrections] == list(old)
    assert len(read(files, job="1").records.series) == 2


def test_jobs_are_learnt_from_the_labels_of_the_present_export(read):
    old = export(shift=-100 * HOUR, hpc_job="6")
    (job,) = read({"power.json": export(hpc_job="7"), "old.json": old}).records.jobs
    assert (job.job, job.status, job.allocations) == ("7", "running", (("n1", (0,), 1),))


def deliver(arrivals, now, stamp):
    rows = pd.DataFrame({"step": [1], "rank": [WHOLE_JOB], "time": [float(stamp)]})
    return arrivals.corrected(Records(steps=[StepTable("1", rows)]), now).steps[0].rows["time"][0]


@pytest.mark.parametrize("skew", [0, 300, 8 * HOUR, -7 * HOUR])
def test_a_live_log_is_timed_by_its_arrival(skew):
    arrivals = Arrivals()
    times = [deliver(arrivals, now, now - 5 + skew) for now in TIMES]

    assert np.allclose(times[3:], TIMES[3:], rtol=0, atol=5)
    assert len(arrivals.corrections()) == bool(skew)
    assert deliver(arrivals, END + 30, END + 25) == END + 25
    assert arrivals.corrections() == []


def test_a_live_backlog_keeps_its_times():
    arrivals = Arrivals()
    assert {deliver(arrivals, now, END - 2 * HOUR) for now in TIMES} == {END - 2 * HOUR}


def test_a_live_event_from_the_future_happened_by_now():
    event = EventRecord("xid", PartRef("gpu", "n1", "0"), END - 10 + 8 * HOUR, 79)
    assert Arrivals().corrected(Records(events=[event]), END).events[0].time == END - 10
