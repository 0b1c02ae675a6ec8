import gzip
import json
import os
import time

import pytest

from graphsvc.ingest.collect.collector import Site
from graphsvc.ingest.collect.files import read_paths
from graphsvc.ingest.collect.settings import FilesSource
from graphsvc.ingest.collect.watching import FilesCollector
from graphsvc.model.errors import SourceError
from graphsvc.model.records import Allocation, JobRecord
from graphsvc.sim import Scenario, write_incident

NOW = time.time() + 60


def watching(*paths, jobs=(), **settings):
    source = FilesSource(name="files", kind="files", paths=list(paths), **settings)
    return FilesCollector(source, Site(scheduled=lambda: list(jobs)))


def append(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(text)


def init_line(rank, size=2):
    return (
        f"n{rank}:10{rank}:20{rank} [0] NCCL INFO ncclCommInitRank comm 0x55 rank {rank} "
        f"nranks {size} cudaDev 0 nvmlDev 0 busId 19000 commId 0xabc - Init COMPLETE\n"
    )


def iteration(step):
    return (
        f" iteration {step}/ 900 | elapsed time per iteration (ms): 2000.0 | lm loss: 2.0E+00 |\n"
    )


def steps_of(records):
    return [step for table in records.steps for step in table.rows["step"]]


def test_a_folder_gives_what_reading_it_at_once_does(tmp_path):
    write_incident(Scenario(32, "roce", duration=120), tmp_path / "site")
    whole, watched = read_paths([tmp_path / "site"]).records, watching(tmp_path / "site")
    first, second = watched.collect(NOW), watched.collect(NOW)
    for name in ("ranks", "channels", "cables", "gpus", "jobs"):
        assert set(map(repr, getattr(first, name))) == set(map(repr, getattr(whole, name)))
        assert getattr(second, name) is getattr(first, name)
    assert sorted(steps_of(first)) == sorted(steps_of(whole))
    assert (second.steps, second.series, second.problems) == ([], [], [])


def test_a_half_written_line_waits_for_its_end(tmp_path):
    log, watched = tmp_path / "slurm-7.out", watching(tmp_path / "slurm-*.out")
    assert watched.collect(NOW).steps == []
    append(log, iteration(1) + iteration(2)[:55])
    assert steps_of(watched.collect(NOW)) == [1]
    append(log, iteration(2)[55:])
    (table,) = watched.collect(NOW).steps
    assert (table.job, table.rows["step_time_s"].tolist()) == ("7", [2.0])


@pytest.mark.parametrize("pattern", ["slurm-7.out", "slurm-7.out*"])
def test_renaming_a_log_loses_no_line_and_no_placement(tmp_path, pattern):
    log = tmp_path / "slurm-7.out"
    append(log, init_line(0) + init_line(1) + iteration(1))
    watched = watching(tmp_path / pattern)
    watched.collect(NOW)
    append(log, iteration(2))
    log.rename(tmp_path / "slurm-7.out.1")
    append(log, iteration(3))
    records = watched.collect(NOW)
    assert steps_of(records) == [2, 3]
    assert [(rank.job, rank.host) for rank in records.ranks] == [("7", "n0"), ("7", "n1")]


def test_a_log_that_is_truncated_and_outgrows_its_old_size_is_read_from_its_start(tmp_path):
    log, watched = tmp_path / "slurm-7.out", watching(tmp_path)
    append(log, iteration(1))
    watched.collect(NOW)
    log.write_text(iteration(2) + iteration(3))
    assert steps_of(watched.collect(NOW)) == [2, 3]


def test_ranks_that_log_to_files_of_their_own_are_joined_as_they_appear(tmp_path):
    task = JobRecord("70", "running", 1.0, facts={"array": "7_2"})
    watched = watching(tmp_path, jobs=[task])
    for rank in (1, 0):
        append(tmp_path / "jobs" / "7_2" / f"nccl-{rank}.log", init_line(rank))
        records = watched.collect(NOW)
    assert [(each.job, each.rank, each.host) for each in records.ranks] == [
        ("70", 0, "n0"),
        ("70", 1, "n1"),
    ]


def test_steps_without_times_are_counted_back_from_their_arrival(tmp_path):
    log, watched = tmp_path / "slurm-7.out", watching(tmp_path)
    append(log, "starting\n")
    watched.collect(NOW)
    append(log, iteration(10) + iteration(20))
    assert watched.collect(NOW).steps[0].rows["time"].tolist() == [NOW - 20, NOW]


@pytest.mark.parametrize("as_csv", [True, False])
def test_step_records_are_read_a_few_rows_at_a_time(tmp_path, as_csv):
    def row(step, rank):
        fields = {"job": "7", "step": step, "rank": rank, "host": f"n{rank}", "time": NOW}
        return (",".join(map(str, fields.values())) if as_csv else json.dumps(fields)) + "\n"

    path, watched = tmp_path / "steps", watching(tmp_path)
    append(path, "job,step,rank,host,time\n" if as_csv else "")
    assert watched.collect(NOW).problems == []
    append(path, row(1, 0))
    watched.collect(NOW)
    append(path, row(2, 1))
    records = watched.collect(NOW)
    assert (steps_of(records), [rank.host for rank in records.ranks]) == ([2], ["n0", "n1"])


def test_an_old_log_is_read_only_if_its_job_is_still_listed(tmp_path):
    for job in ("7", "8"):
        append(tmp_path / f"slurm-{job}.out", init_line(0) + init_line(1))
        os.utime(tmp_path / f"slurm-{job}.out", (NOW - 86_400, NOW - 86_400))
    hung = JobRecord("8", "running", 1.0, allocations=(Allocation("n0"), Allocation("n1")))
    assert {rank.job for rank in watching(tmp_path, jobs=[hung]).collect(NOW).ranks} == {"8"}


def test_an_xid_without_a_date_is_news_only_if_it_is_seen_to_arrive(tmp_path):
    line = (
        "[ {}.0] NVRM: Xid (PCI:0000:19:00): {}, pid=1, name=python, GPU has fallen off the bus.\n"
    )
    log, watched = tmp_path / "kern.log", watching(tmp_path, host="n1")
    append(log, line.format(100, 79))
    assert watched.collect(NOW).events == []
    append(log, line.format(900, 48))
    assert [(e.code, e.part.owner, e.time) for e in watched.collect(NOW).events] == [
        (48, "n1", NOW)
    ]


def test_a_file_that_goes_bad_keeps_what_it_said_and_is_reported_until_it_is_mended(tmp_path):
    path, watched = tmp_path / "inventory.csv", watching(tmp_path)
    path.write_text("host,rack\nn1,r1\n")
    watched.collect(NOW)
    path.write_bytes(gzip.compress(b"host,rack\n")[:10] + b"\xff" * 20)
    for records in (watched.collect(NOW), watched.collect(NOW)):
        assert (records.hosts[0].rack, len(records.problems)) == ("r1", 1)
    path.write_text("host,rack\nn1,r2\n")
    records = watched.collect(NOW)
    assert ([host.rack for host in records.hosts], records.problems) == (["r2"], [])


def test_a_folder_that_is_not_there_is_a_failure(tmp_path):
    with pytest.raises(SourceError, match="unmounted: no such file or folder"):
        watching(tmp_path / "unmounted" / "*.out").collect(NOW)


def test_a_log_that_is_followed_for_a_year_keeps_the_right_year(tmp_path):
    log, watched = tmp_path / "kern.log", watching(tmp_path)
    for now in (NOW, NOW + 300 * 86_400):
        date = time.strftime("%b %e %H:%M:%S", time.gmtime(now))
        append(
            log, f"{date} n1 kernel: NVRM: Xid (PCI:0000:19:00): 79, GPU has fallen off the bus.\n"
        )
        assert [event.time for event in watched.collect(now).events] == [int(now)]


def test_a_folder_that_is_known_still_shows_a_new_file(tmp_path, monkeypatch):
    monkeypatch.setattr("graphsvc.ingest.collect.walking._SETTLED_S", -1)
    append(tmp_path / "jobs/7/a.log", iteration(1))
    files = watching(tmp_path)
    assert steps_of(files.collect(NOW)) == [1]
    append(tmp_path / "jobs/7/a.log", iteration(2))
    assert steps_of(files.collect(NOW + 30)) == [2]
    append(tmp_path / "jobs/7/b.log", iteration(3))
    os.utime(tmp_path / "jobs/7", (NOW, NOW))  # as it would be, later than one tick of the clock
    assert steps_of(files.collect(NOW + 60)) == [3]
