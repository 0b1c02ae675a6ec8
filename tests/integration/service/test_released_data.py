"""What the release at commit 3fec417 stored opens whole. `support.released_data` wrote it."""

import json
import re
import shutil
import sqlite3
import tarfile
from contextlib import closing
from types import SimpleNamespace

import pytest

from graphsvc.cli.main import main
from graphsvc.graph.connection import connect
from graphsvc.service.config import Config
from graphsvc.service.live import LiveService
from graphsvc.service.views import Views
from support import surface
from support.live_cluster import JOB
from support.released_data import whole_graph

pytestmark = pytest.mark.integration

STORE_ID = re.compile(r"(?<=\d:)[0-9a-f-]{36}:")  # in an element's id; a restore gives a new one


@pytest.fixture
def released(tmp_path):
    with tarfile.open(surface.RELEASED / "data.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return SimpleNamespace(**json.loads((tmp_path / "facts.json").read_text()))


def lost(before, after):
    """A migration may add labels and properties, and may take none away."""
    before, after = (json.loads(STORE_ID.sub("", json.dumps(rows))) for rows in (before, after))
    now = {row["id"]: row for row in after}
    return [
        row
        for row in before
        if row["id"] not in now
        or not set(row["labels"]) <= set(now[row["id"]]["labels"])
        or not row["properties"].items() <= now[row["id"]]["properties"].items()
        if "Schema" not in row["labels"]
    ]


@pytest.mark.parametrize("stored_as", ["home", "backup"])
def test_a_live_cluster_is_whole_and_carries_on(released, stored_as, tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHSVC_HOME", str(tmp_path / "home"))
    if stored_as == "backup":
        shutil.rmtree(tmp_path / "home")
        assert main(["restore", str(tmp_path / "backup.tar")]) == 0

    with connect() as database:
        assert len(released.graph) > 500
        assert lost(released.graph, whole_graph(database)) == []
        service = LiveService(Config(cluster="site"), database, clock=lambda: released.now)
        try:
            views = Views(database, "site", service)
            mended = views.incident(released.resolved["id"])
            assert mended.root == released.resolved["root"]
            assert mended.summary in [row["properties"].get("summary") for row in released.graph]
            assert [note.text for note in mended.notes] == ["Reseated; 已重新插拔"]
            assert released.actions
            assert [action.id for action in service.remediation.actions()] == released.actions

            (hot,) = service.tick(released.now).report.incidents
            assert {"id": hot.id, "root": hot.root} == released.open
            assert "LeftWaiting" in {alert.name for alert in service.flow.journal.alerts.values()}
            past = service.diagnose(JOB, released.broken_at)
            assert [incident.root for incident in past.incidents] == [released.resolved["root"]]
        finally:
            service.stop()
    with closing(sqlite3.connect(tmp_path / "home/live/site/archive.sqlite")) as sql:
        assert sql.execute("PRAGMA user_version").fetchone() == (2,)


def test_a_capture_gives_its_verdict(released, cli_env, cluster, tmp_path, capsys):
    main(["diagnose", str(tmp_path / "capture"), "--json", "--cluster", cluster])
    report = json.loads(capsys.readouterr().out)
    assert [incident["root"] for incident in report["incidents"]] == [released.resolved["root"]]
