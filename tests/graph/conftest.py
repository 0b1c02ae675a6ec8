import pytest

from graphsvc.graph.clusters import drop_cluster
from support.topology import Site


@pytest.fixture
def site(database, cluster):
    yield Site(database, cluster)
    drop_cluster(database, cluster)
