import pytest

import odradek
from tests.support.web import Web


@pytest.fixture
def web(cluster):
    return Web(cluster.http_url)


@pytest.fixture(scope="module")
def shared_web():
    """For tests that change nothing."""
    with odradek.Cluster() as cluster:
        yield Web(cluster.http_url)
