import uuid

import pytest

from graphsvc.graph.clusters import drop_cluster
from support.api import Api, app_of
from support.live_cluster import live_cluster


@pytest.fixture(scope="session")
def site(database, tmp_path_factory):
    """A live cluster whose job 4096 is slowed by a cable. Its clock must not be moved."""
    name = f"test-{uuid.uuid4().hex[:12]}"
    with live_cluster(database, name, tmp_path_factory.mktemp("web")) as live:
        live.break_cable()
        live.advance(2)
        yield live
    drop_cluster(database, name)


@pytest.fixture
def cable(site):
    return site.incidents[0]


@pytest.fixture
def web(site):
    return Api(app_of(site.service))
