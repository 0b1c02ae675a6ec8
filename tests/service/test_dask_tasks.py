"""Work that is cut into tasks gives what one process gives. Real workers are in integration/."""

import gzip
import subprocess
import sys

import pytest

from graphsvc.cli.main import main
from graphsvc.ingest.collect import files
from graphsvc.model.errors import ConfigError
from graphsvc.service.config import load_config
from support import FIXTURES
from support.two_buildings import through_pickles


def test_files_are_read_alike_whether_they_are_sent_or_too_large(tmp_path, monkeypatch):
    (tmp_path / "notes.txt").write_text("nothing that we read")
    (tmp_path / "cut.json.gz").write_bytes(gzip.compress(b'{"resultType": "matrix", "res')[:-9])
    paths = [FIXTURES / "hardware", FIXTURES / "jobs", tmp_path]
    monkeypatch.setattr(files, "_LARGEST_SENT", 2000)
    monkeypatch.setattr(files, "_TASK_BYTES", 3000)
    here, there = files.read_paths(paths), files.read_paths(paths, spread=through_pickles)
    assert here.unrecognised and here.records.problems
    assert repr(there) == repr(here)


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
