"""Writes a home, a backup and a capture with a released graphsvc, on a simulated cluster.

Run it from that release's checkout, so that it is the release that is imported:

    PYTHONPATH=.:tests python THIS_FILE FOLDER
"""

import json
import os
import sys
import tarfile
import tempfile
from pathlib import Path
from unittest.mock import patch

NODES = "MATCH (n) RETURN elementId(n) AS id, labels(n) AS labels, properties(n) AS properties"
RELATIONSHIPS = """
MATCH (a)-[r]->(b)
RETURN elementId(r) AS id, [elementId(a), type(r), elementId(b)] AS labels,
       properties(r) AS properties
"""


def whole_graph(database):
    """As JSON holds it."""
    rows = [
        row for each in (NODES, RELATIONSHIPS) for row in database.driver.execute_query(each)[0]
    ]
    return json.loads(json.dumps([row.data() for row in rows], default=str))


def serve(folder):
    """Ends with one incident resolved, one open and acted on, and a push still in the inbox."""
    from graphsvc.actions.model import Caller
    from graphsvc.graph.connection import connect
    from graphsvc.service.capture import capture
    from graphsvc.service.views import Views
    from graphsvc.sim import Fault
    from support.live_cluster import JOB, live_cluster

    with connect() as database:
        with live_cluster(database, "site", Path(), gpus=32) as live:
            views = Views(database, "site", live.service)
            mended = live.break_cable()
            live.advance(2)
            broken_at = live.now
            views.annotate(mended.id, "on-call", "Reseated; 已重新插拔")
            capture(live.config, JOB, live.now, folder / "capture", live.data)
            live.mend()
            hot = live.start(Fault("gpu_thermal", severity=1.0, job=JOB))
            live.advance(2)
            views.acknowledge(hot.id, "on-call")
            live.service.remediation.propose(hot.id, Caller("on-call"))
            actions = [action.id for action in live.service.remediation.actions()]
            alert = {"labels": {"alertname": "LeftWaiting"}, "status": "firing"}
            live.service.push("alerts", json.dumps({"alerts": [alert]}).encode())
        graph = whole_graph(database)
    Path("home/live").mkdir()
    live.data.rename("home/live/site")
    return {
        "now": live.now,
        "broken_at": broken_at,
        "resolved": {"id": mended.id, "root": mended.root},
        "open": {"id": hot.id, "root": hot.root},
        "actions": actions,
        "graph": graph,
    }


def main():
    from graphsvc.cli.main import main as graphsvc

    target = Path(sys.argv[1]).absolute() / "data.tar.xz"
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["GRAPHSVC_HOME"] = "home"
        with patch("secrets.token_hex", lambda size=16: "0" * 2 * size):  # so it holds no secret
            Path("facts.json").write_text(json.dumps(serve(Path())))
        assert graphsvc(["backup", "backup.tar"]) == 0
        # Logs and the server's configuration name the machine, and are written anew at each start.
        kept = ["home/neo4j/data", "home/neo4j/password", "home/live"]
        with tarfile.open(target, "w:xz") as archive:
            for name in [*kept, "backup.tar", "capture", "facts.json"]:
                archive.add(name)


if __name__ == "__main__":
    main()
