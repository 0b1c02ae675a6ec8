"""Work that is cut into tasks gives what one process gives. Real workers are in integration/."""

import gzip
import subprocess
import sys
from dataclasses import replace

import pytest

from graphsvc.cli.main import main
from graphsvc.ingest.collect import files
from graphsvc.ingest.collect.remote import RemoteRangeParser
from graphsvc.ingest.metrics.query import RangeParser
from graphsvc.ingest.saved import dump_records
from graphsvc.model.errors import ConfigError, InputError
from graphsvc.scoring import partitioning
from graphsvc.scoring.detectors import PartDetector
from graphsvc.scoring.fabric import cable_ends
from graphsvc.scoring.partitioning import score_in_shares
from graphsvc.scoring.score import score
from graphsvc.service.config import load_config
from graphsvc.service.snapshot import diagnose_paths
from graphsvc.sim import Fault, Simulation
from support import FIXTURES
from support.prometheus import ORIGIN
from support.two_buildings import SPANNING, through_pickles, two_buildings, write_two_buildings

FAULTS = {
    "peers": [Fault("gpu_clock", job=SPANNING), Fault("uplink_speed", job=SPANNING), Fault("disk")],
    "counters": [Fault("spine_switch", job=SPANNING), Fault("pcie"), Fault("fading_optics")],
    "logs": [Fault("hang_flight_recorder", job=SPANNING), Fault("cooling", onset=-600, job="2")],
}


@pytest.mark.parametrize("faults", FAULTS)
def test_scores_are_those_of_one_process(faults, database, cluster, tmp_path, monkeypatch):
    write_two_buildings(tmp_path / "case", *FAULTS[faults], series="full")
    diagnosed = diagnose_paths([tmp_path / "case"], database, cluster=cluster)
    buildings = diagnosed.flow.joined.buildings()
    seen = diagnosed.tick.assessment.seen
    assert [{buildings[host] for host in job.hosts} for job in seen.jobs] == [{"b1", "b2"}, {"b2"}]
    for still_open in ({}, {finding.key: finding for finding in score(seen).findings}):
        seen = replace(seen, open_findings=still_open)
        whole, shared = score(seen), score_in_shares(through_pickles, buildings, seen)
        assert len(whole.findings) > 2
        assert repr(shared) == repr(whole)

    forgetful = PartDetector(cable_ends.score_fabric, list(set(cable_ends.READS) - {"sent_bytes"}))
    monkeypatch.setattr(partitioning, "PART_DETECTORS", [forgetful])
    with pytest.raises(LookupError, match="its task was not given"):
        score_in_shares(through_pickles, buildings, seen)


def test_files_are_read_alike_whether_they_are_sent_or_too_large(tmp_path, monkeypatch):
    (tmp_path / "notes.txt").write_text("nothing that we read")
    (tmp_path / "cut.json.gz").write_bytes(gzip.compress(b'{"resultType": "matrix", "res')[:-9])
    paths = [FIXTURES / "hardware", FIXTURES / "jobs", tmp_path]
    monkeypatch.setattr(files, "_LARGEST_SENT", 2000)
    monkeypatch.setattr(files, "_TASK_BYTES", 3000)
    here, there = files.read_paths(paths), files.read_paths(paths, spread=through_pickles)
    assert here.unrecognised and here.records.problems
    assert repr(there) == repr(here)


def test_known_series_keep_their_lists_and_new_ones_replace_them():
    simulation = Simulation(two_buildings())
    first, second, larger = (
        b"".join(next(each.range_json([each.step()]))[1])
        for each in (simulation, simulation, Simulation(replace(two_buildings(), gpus=256)))
    )
    remote = RemoteRangeParser((), through_pickles)
    results = [remote.parse(body, ORIGIN) for body in (first, second, larger)]
    for body, parsed in zip((first, second, larger), results, strict=True):
        expected = RangeParser().parse(body, ORIGIN)
        assert dump_records(parsed.records) == dump_records(expected.records)
        assert parsed.counts == expected.counts
    assert results[0].records.series[0].keys is results[1].records.series[0].keys
    assert results[0].records.gpus is results[1].records.gpus
    with pytest.raises(InputError, match="scrape"):
        remote.parse(b"<html>", ORIGIN)


@pytest.mark.parametrize("address", ["", "host", "http://host:8786", "tcp://:8786", "host:70000"])
def test_a_wrong_address_is_one_line(address, tmp_path, cli_env, capsys):
    (config := tmp_path / "graphsvc.toml").write_text(f'dask_scheduler = "{address}"')
    with pytest.raises(ConfigError, match="dask_scheduler: must be an address such as"):
        load_config(config)
    assert main(["diagnose", str(FIXTURES / "jobs"), "--dask-scheduler", address]) == 2
    assert capsys.readouterr().err == (
        "graphsvc: the Dask scheduler must be an address such as tcp://host:8786\n"
    )


def test_without_the_extra_the_error_names_it(cli_env, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert main(["diagnose", str(FIXTURES / "jobs"), "--dask-scheduler", "127.0.0.1:1"]) == 2
    assert "without its `dask` extra" in capsys.readouterr().err


def test_one_process_never_imports_dask():
    check = "import sys, graphsvc.service.live; sys.exit('dask' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
