import uuid

import pytest

from graphsvc.graph.clusters import drop_cluster
from graphsvc.service.snapshot import diagnose_paths
from graphsvc.service.views import Views
from support.troubled_cluster import write_troubled_cluster


@pytest.fixture(scope="session")
def troubled(database, tmp_path_factory):
    """As another process sees it after `graphsvc diagnose`: the graph, and no samples."""
    name = f"test-{uuid.uuid4().hex[:12]}"
    diagnose_paths(
        [write_troubled_cluster(tmp_path_factory.mktemp("case"))], database, cluster=name
    )
    yield Views(database, name)
    drop_cluster(database, name)
