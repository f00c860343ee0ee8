from uuid import uuid4

import pytest

from compat_tests.reference import ZooKeeper


@pytest.fixture(scope="package")
def zookeeper():
    with ZooKeeper() as server:
        yield server


@pytest.fixture
def zookeeper_address(zookeeper):
    """With a chroot that no other test uses."""
    return f"{zookeeper.address}/tests/{uuid4().hex}"
