from contextlib import ExitStack

import pytest

import odradek
from tests.support.raw import RawClient


@pytest.fixture
def start_cluster():
    """Starts clusters that stop when the test ends. Takes the arguments of ``Cluster``."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(odradek.Cluster(**options))


@pytest.fixture
def cluster(start_cluster):
    return start_cluster()


@pytest.fixture
def raw(cluster):
    with RawClient(cluster.bootstrap_servers) as client:
        yield client
