import pytest

from support.action_site import ActionSite


@pytest.fixture
def site(database, cluster, tmp_path):
    return ActionSite(database, cluster, tmp_path)
