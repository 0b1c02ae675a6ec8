"""Jobs start and end all the time, and that must not cost what a change of hardware does."""

from dataclasses import replace

from graphsvc.graph.clusters import begin_live
from graphsvc.graph.placed_jobs import placed_jobs
from graphsvc.model.records import Allocation, JobRecord, Records
from graphsvc.series.window import Window
from graphsvc.service.flow import Flow
from support.topology import rails


def test_only_the_jobs_that_changed_are_read_again(database, cluster):
    def on(job, start, *hosts):
        return JobRecord(
            job, "running", start, allocations=tuple(Allocation(h, (0,)) for h in hosts)
        )

    def placed(now, *jobs):
        flow.feed("slurm", Records(jobs=list(jobs)))
        flow.ingest(now)
        found = flow.observe(now).jobs
        assert found == placed_jobs(database, cluster, now - 1770, now)
        return {job.id: job for job in found}

    begin_live(database, cluster)
    flow, first, second = (
        Flow(database, cluster, Window(30, 1800)),
        on("1", 9, "a"),
        on("2", 9, "b"),
    )
    flow.feed("files", rails())
    before = placed(3000, first)
    after = placed(3030, first, second)
    assert not flow.joined.hardware_changed
    assert after["1"].gpus is before["1"].gpus

    ended = replace(second, status="failed", end=3040)
    assert placed(3060, first, ended)["2"].end == 3040
    assert placed(3090, first, ended, on("2", 3070, "a"))["2"].hosts == ["b"]
    assert placed(3300, first, ended, on("2", 3070, "a"))["2"].hosts == ["a"]
    assert placed(3330, on("1", 9, "a", "b"))["1"].hosts == ["a", "b"]
