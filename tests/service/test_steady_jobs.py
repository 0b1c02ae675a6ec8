"""Jobs that take turns to be judged get the verdicts and the GPU-hours of those that do not."""

import pytest

from graphsvc.fleet.goodput import ledger_rows
from graphsvc.graph.clusters import begin_live, drop_cluster
from graphsvc.ingest.collect.collector import Site
from graphsvc.ingest.collect.settings import FilesSource
from graphsvc.ingest.collect.watching import FilesCollector
from graphsvc.model.records import Records
from graphsvc.scoring import steady
from graphsvc.series.window import Window
from graphsvc.service.flow import Flow
from graphsvc.sim import Fault, JobSpec, Scenario, Simulation
from graphsvc.sim.folder import FolderWriter


def ticks(database, cluster, folder, monkeypatch, always_judged):
    jobs = [JobSpec(str(n), 8, logs=n != 4) for n in range(1, 7)]
    faults = [Fault("gpu_clock", 0.2, 1290, job="1"), Fault("hang_watchdog", onset=1290, job="2")]
    simulation = Simulation(Scenario(48, "ib", 0, faults, jobs))
    writer = FolderWriter(simulation, folder)
    files = FilesCollector(FilesSource(name="files", kind="files", paths=[folder]), Site())
    begin_live(database, cluster)
    flow, found = Flow(database, cluster, Window(30, 1800)), []
    for count in (40, *[1] * 10):
        intervals = [simulation.step() for _ in range(count)]
        for interval in intervals:
            writer.add(interval)
        writer.write_queue()
        flow.feed("files", files.collect(simulation.now))
        flow.feed("series", Records(series=simulation.batches(intervals)))
        # The last pass judges every job, which brings the ledger up to date.
        monkeypatch.setattr(steady, "ALWAYS_JUDGED", always_judged if len(found) < 10 else 100)
        found.append(flow.tick(simulation.now))
    return found, {row["job"]: row for row in ledger_rows(database, cluster, None, None, "week")}


def verdicts(tick):
    states = {job.id: job.state for job in tick.report.jobs}
    return states, sorted((each.kind, each.root) for each in tick.report.incidents)


def test_taking_turns_changes_no_verdict_and_no_hours(database, cluster, tmp_path, monkeypatch):
    in_turns, hours = ticks(database, cluster, tmp_path / "a", monkeypatch, 1)
    in_full, all_hours = ticks(database, f"{cluster}-all", tmp_path / "b", monkeypatch, 100)
    drop_cluster(database, f"{cluster}-all")
    spared = [set(tick.assessment.seen.steady) for tick in in_turns]
    assert {"1", "2", "3", "4"} <= set().union(*spared)
    assert not any(tick.assessment.seen.steady for tick in in_full)
    assert list(map(verdicts, in_turns)) == list(map(verdicts, in_full))
    states, _ = verdicts(in_turns[-1])
    assert (states["1"], states["2"], states["3"]) == ("slow", "hung", "healthy")
    for job in "3456":
        assert hours[job]["productive"] == pytest.approx(all_hours[job]["productive"], rel=0.01)
