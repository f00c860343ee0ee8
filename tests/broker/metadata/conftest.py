from contextlib import ExitStack
from uuid import uuid4

import pytest

from compat_tests.reference import ZooKeeper
from tests.broker.metadata.processes import Served


@pytest.fixture(scope="package")
def zookeeper():
    with ZooKeeper() as server:
        yield server


@pytest.fixture
def zookeeper_address(zookeeper):
    """With a chroot that no other test uses."""
    return f"{zookeeper.address}/tests/{uuid4().hex}"


@pytest.fixture
def served(tmp_path):
    with ExitStack() as stack:

        def served(broker_id, config, **options):
            server = Served(tmp_path / str(len(list(tmp_path.iterdir()))), broker_id, config, **options)
            stack.callback(server.kill)
            return server

        yield served
