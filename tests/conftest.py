import os
import uuid

import pytest

from graphsvc.graph.database import Address, Database


@pytest.fixture(scope="session")
def database():
    database = Database(
        Address(
            os.environ["GRAPHSVC_TEST_NEO4J_URI"],
            password=os.environ["GRAPHSVC_TEST_NEO4J_PASSWORD"],
        )
    )
    yield database
    database.close()


@pytest.fixture
def cluster():
    """A name of its own, so that tests can share one server."""
    return f"test-{uuid.uuid4().hex[:12]}"
