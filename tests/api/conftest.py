import uuid

import pytest

from graphsvc.graph.clusters import drop_cluster
from support.api import Api, app_of
from support.live_cluster import live_cluster


@pytest.fixture(scope="session")
def broken(database, tmp_path_factory):
    """A live cluster with one open incident. Tests share it, so none may move its clock."""
    cluster = f"test-{uuid.uuid4().hex[:12]}"
    with live_cluster(database, cluster, tmp_path_factory.mktemp("api")) as live:
        live.break_cable()
        live.advance(3)
        yield live
    drop_cluster(database, cluster)


@pytest.fixture
def incident(broken):
    (only,) = broken.incidents
    return only


@pytest.fixture
def api(broken):
    return Api(app_of(broken.service))
