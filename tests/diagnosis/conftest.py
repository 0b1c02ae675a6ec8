import re
from pathlib import Path

import pytest

from graphsvc.diagnosis.recording import SUFFIX, TrueCause, record
from graphsvc.service import assess
from support.simulated import diagnose_scenario


@pytest.fixture
def diagnose(database, cluster, tmp_path):
    return lambda scenario, until=None, edits=(): diagnose_scenario(
        scenario, tmp_path, database, cluster, until, edits
    )


@pytest.fixture(autouse=True)
def recorded(request, monkeypatch):
    """A test that passes vouches for its last verdict, which becomes the recording's label."""
    folder, real, cases = request.config.getoption("--record-cases"), assess.diagnose, []
    if folder:
        monkeypatch.setattr(assess, "diagnose", lambda *a: cases.append(a[0]) or real(*a))
    failed = request.session.testsfailed
    yield
    if cases and request.session.testsfailed == failed:
        # What is made from other people's files is kept out of the repository.
        path = Path(folder, "not-ours" if request.node.get_closest_marker("skipif") else "")
        path.mkdir(parents=True, exist_ok=True)
        name = re.sub(r"\W+", "-", request.node.name.removeprefix("test_")).strip("-")
        incidents = real(cases[-1]).report.incidents
        causes = [TrueCause([each.root], each.kind, each.jobs) for each in incidents]
        record(cases[-1], real, causes, path / f"{name}{SUFFIX}")
