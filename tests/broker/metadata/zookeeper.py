"""The ZooKeeper store as a broker opens it, and the same nodes as any other client sees them."""

from contextlib import asynccontextmanager, contextmanager

import pytest
from kazoo.client import KazooClient

from odradek.broker.hosting.errors import HostError, as_host_error
from odradek.broker.metadata.zookeeper_settings import read_security
from odradek.broker.metadata.zookeeper_store import open_zookeeper_store
from odradek.broker.settings.values import Settings


@asynccontextmanager
async def open_store(address, config=None, *, timeout_ms=30_000, session_ms=6000):
    security = read_security(Settings({"zookeeper.connect": address, **(config or {})}), ["PLAINTEXT"])
    async with open_zookeeper_store(
        address, session_ms, timeout_ms, cluster_id="one", is_new=True, security=security
    ) as store:
        yield store


async def commit_some(store, count, value=b"1"):
    """In a term of their own. Returns the last revision."""
    term = await store.campaign(1)
    revision, _ = await store.load()
    for _ in range(count):
        revision = await store.commit(term, revision, {"a": value})
    term.resign()
    return revision


@contextmanager
def stops_with(pattern):
    """The block fails in a way that a host turns into this one line."""
    with pytest.raises(HostError, match=pattern) as caught, as_host_error():
        yield
    assert "\n" not in str(caught.value)


@contextmanager
def stranger(address):
    """A client with no login, under the address's chroot."""
    hosts, _, chroot = address.partition("/")
    client = KazooClient(hosts)
    client.start()
    client.chroot = f"/{chroot}"
    try:
        yield client
    finally:
        client.stop()
        client.close()
