import pytest

from support.simulated import diagnose_scenario


@pytest.fixture
def diagnose(database, cluster, tmp_path):
    return lambda scenario, until=None: diagnose_scenario(
        scenario, tmp_path, database, cluster, until
    )
