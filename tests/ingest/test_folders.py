import io
import json
import tarfile
import zipfile
from datetime import UTC

import numpy as np
import pytest

from graphsvc.cli.main import main
from graphsvc.ingest import limits
from graphsvc.ingest.collect.files import read_paths
from graphsvc.ingest.collect.newest import newest_time
from graphsvc.ingest.collect.origins import origin_of
from graphsvc.ingest.collect.owners import name_jobs
from graphsvc.model.errors import InputError, LimitError
from graphsvc.model.records import Allocation, JobRecord, RankRecord, Records, SeriesBatch
from support.hardware_files import AT_1400, HARDWARE, fixture_text

FILES = {
    "inventory.csv": fixture_text("inventory.csv"),
    "hosts/N001.example.org/dmesg.txt": fixture_text("dmesg.txt"),
    "hosts/n002/messages": "Sep 21 13:00:00 n002 kernel: NVRM: Xid (PCI:0000:1b:00): 63, row\n",
    "topo-n003.txt": fixture_text("nvidia-smi-topo.txt"),
    "switches/leaf-01/lldp.json": '{"lldp": {"interface": [',
    "notes.md": "It was slow.",
    ".DS_Store": "",
}


def write_folder(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def write_zip(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return path


def write_tar(path, files):
    with tarfile.open(path, "w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    return path


@pytest.mark.parametrize(
    ("write", "name"), [(write_folder, "case"), (write_zip, "case.zip"), (write_tar, "case.tar.gz")]
)
def test_a_folder_and_its_archives_read_alike(tmp_path, write, name):
    progress = []
    snapshot = read_paths(
        [write(tmp_path / name, FILES)], progress=lambda *each: progress.append(each)
    )
    records = snapshot.records
    assert (snapshot.name, snapshot.now, len(snapshot.files)) == ("case", AT_1400 + 300, 4)
    assert snapshot.unrecognised == ["notes.md"]
    assert [problem.file for problem in records.problems] == ["switches/leaf-01/lldp.json"]
    assert {e.code: (e.part.owner, e.time) for e in records.events if e.code in (63, 79)} == {
        79: ("n001", AT_1400),
        63: ("n002", AT_1400 - 3600),
    }
    assert {gpu.host for gpu in records.gpus if gpu.nvlink} == {"n003"}
    assert progress[-1][1:] == (6, 6)


def test_a_file_whose_host_cannot_be_told_is_reported(tmp_path):
    files = {name: fixture_text(name) for name in ("inventory.csv", "dmesg.txt")}
    (problem,) = read_paths([write_folder(tmp_path, files)]).records.problems
    assert (problem.file, "hosts/<name>/" in problem.cause) == ("dmesg.txt", True)


def test_archive_members_stay_inside(tmp_path):
    files = {
        "../out.csv": FILES["inventory.csv"],
        f"{tmp_path}/out.txt": fixture_text("ibstat.txt"),
    }
    (tmp_path / "in").mkdir()
    assert len(read_paths([write_tar(tmp_path / "in" / "a.tgz", files)]).files) == 2
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.tgz", "in"]


def test_links_in_an_archive_are_not_followed(tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        link = tarfile.TarInfo("inventory.csv")
        link.type, link.linkname = tarfile.SYMTYPE, str(HARDWARE / "inventory.csv")
        archive.addfile(link)
    with pytest.raises(InputError, match="has nothing in a format"):
        read_paths([tmp_path / "a.tar"])


@pytest.mark.parametrize("write", [write_zip, write_tar])
def test_archive_expansion_is_bounded(tmp_path, monkeypatch, write):
    monkeypatch.setattr(limits, "EXPANSION_ALLOWANCE", limits.MIB)
    with pytest.raises(LimitError, match="unpacks to more than"):
        read_paths([write(tmp_path / "a", {"big": "\n" * 4 * limits.MIB})])


def test_a_torn_archive_gives_its_first_files(tmp_path):
    path = write_tar(tmp_path / "a.tgz", FILES | {"last": "".join(map(str, range(50_000)))})
    path.write_bytes(path.read_bytes()[:-5000])
    snapshot = read_paths([path])
    assert len(snapshot.files) == 4
    assert "cannot be unpacked past" in snapshot.records.problems[0].cause


def test_a_missing_path_is_an_error(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_paths([tmp_path / "gone"])


@pytest.mark.parametrize(
    ("path", "job", "rank"),
    [
        ("case/slurm-4096_2.out", "4096_2", None),
        ("case/jobs/7/steps-rank12.jsonl.gz", "7", 12),
        ("case/_dump_3", "", 3),
        ("case/rank5.log.1", "", 5),
        ("jobs/steps.csv", "", None),
    ],
)
def test_what_a_path_says(path, job, rank):
    origin = origin_of(path, path.split("/"), UTC, None)
    assert (origin.job, origin.rank) == (job, rank)


@pytest.mark.parametrize(("host", "job"), [("n1", "1"), ("n2", "case"), ("n9", "case")])
def test_an_unnamed_job_is_the_only_one_that_fits(host, job):
    held = {"1": ("n1", "n2"), "2": ("n2",)}
    jobs = [JobRecord(j, "running", allocations=tuple(map(Allocation, h))) for j, h in held.items()]
    log = Records(ranks=[RankRecord("", 0, host)])
    name_jobs([Records(jobs=jobs), log], "case")
    assert log.ranks[0].job == job


def test_now_passes_over_forecasts_and_a_wrong_clock():
    times = np.append(AT_1400 - np.arange(10.0)[::-1], AT_1400 + 400 * 86_400)
    records = Records(
        series=[SeriesBatch("clock", [], times, np.empty((0, 11)))],
        jobs=[JobRecord("1", "pending", start=AT_1400 + 600)],
    )
    assert newest_time(records) == AT_1400
    assert newest_time(Records()) is None


def test_inspect(capsys):
    assert main(["inspect", str(HARDWARE / "nvidia-smi-topo.txt"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {
        "format": "nvidia-smi-topo",
        "counts": {"gpus": 2, "nics": 2},
        "problems": [],
    }


@pytest.mark.parametrize(
    "words",
    [[str(HARDWARE)], [__file__ + ".gone"], [str(HARDWARE / "dmesg.txt"), "--timezone=Mars"]],
)
def test_inspect_refuses_in_one_line(capsys, words):
    assert main(["inspect", *words]) == 2
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
