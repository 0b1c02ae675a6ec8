"""Every notebook runs from top to bottom, in an empty folder."""

import re
from importlib.util import find_spec

import pytest

from support import ROOT

pytestmark = pytest.mark.integration

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
VERDICTS = {
    "slow_job": "Disable port swp7 of leaf-06",
    "hang": "absent_rank, blame unknown",
    "own_analysis": "overheats",
    "corruption": "Take rank 2 out of service",
}
MACHINE_PATH = re.compile(r"(?<![\w/])/(?:tmp|home|root|work|Users|private|var/folders)/\S*")


def read(path):
    import nbformat

    return nbformat.read(path, as_version=4)


def runnable(path):
    """One that trains a model is left to an interpreter that has PyTorch."""
    return find_spec("torch") or "import torch" not in path.read_text(encoding="utf-8")


@pytest.mark.parametrize("path", list(filter(runnable, NOTEBOOKS)), ids=lambda path: path.stem)
def test_a_notebook_runs_without_a_warning(path, cli_env, tmp_path):
    from nbclient import NotebookClient

    notebook = read(path)
    NotebookClient(notebook, timeout=600).execute(cwd=tmp_path)

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert outputs
    assert not [each.text for each in outputs if "Warning:" in each.get("text", "")]
    assert not list(tmp_path.iterdir())
    printed = "".join(each.get("text", "") for each in outputs)
    assert VERDICTS.get(path.stem, "") in printed


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_committed_with_its_results_and_no_machine_path(path):
    code = [cell for cell in read(path).cells if cell.cell_type == "code"]

    assert all(cell.execution_count for cell in code)
    assert not MACHINE_PATH.findall(path.read_text(encoding="utf-8"))
