"""A ZooKeeper that is restored from a copy, or damaged, under brokers that run."""

from contextlib import asynccontextmanager, suppress

import msgspec
import pytest
import trio

from compat_tests.reference import ZooKeeper
from odradek.broker.metadata import zookeeper_store
from odradek.broker.metadata.store import Reload
from tests.broker.metadata.zookeeper import commit_some, open_store, stops_with, stranger
from tests.support.waiting import wait_until

pytestmark = pytest.mark.toolchain

REMEDY = "put back the newer copy, or stop every broker and start each once with --recover-metadata"
IN_SOAK = [pytest.param(since, marks=pytest.mark.soak) for since in ("written as far", "empty", "founded anew")]


class Relay:
    """An address that leads to whichever ZooKeeper the test chooses."""

    async def run(self, zookeeper, task_status):
        self.lead_to(zookeeper)
        [listener] = await trio.open_tcp_listeners(0, host="127.0.0.1")
        task_status.started(f"127.0.0.1:{listener.socket.getsockname()[1]}")
        await trio.serve_listeners(self._relay, [listener])

    def lead_to(self, zookeeper):
        """Also cuts all connections. With None it leads nowhere."""
        self._zookeeper = zookeeper
        if hasattr(self, "_cut"):
            self._cut.set()
        self._cut = trio.Event()

    async def _relay(self, near):
        async def copy(source, target):
            with suppress(trio.BrokenResourceError):
                async for data in source:
                    await target.send_all(data)
            both.cancel_scope.cancel()

        if self._zookeeper:
            cut = self._cut
            async with (
                await trio.open_tcp_stream("127.0.0.1", self._zookeeper.port) as far,
                trio.open_nursery() as both,
            ):
                both.start_soon(copy, near, far)
                both.start_soon(copy, far, near)
                await cut.wait()
                both.cancel_scope.cancel()


@asynccontextmanager
async def behind_relay(zookeeper, address):
    relay = Relay()
    async with trio.open_nursery() as tasks:
        async with open_store(address.replace(zookeeper.address, await tasks.start(relay.run, zookeeper))) as store:
            yield relay, store
        tasks.cancel_scope.cancel()


@pytest.fixture(autouse=True)
def frequent_snapshots(monkeypatch):
    monkeypatch.setattr(zookeeper_store, "COMMITS_PER_SNAPSHOT", 10)


async def commit_until_pruned(address, revision):
    async with open_store(address) as store:
        store.depose(1)
        term, (base, _) = await store.campaign(1), await store.load()
        with stranger(address) as client:
            while base < revision or client.exists(f"/odradek/log/{revision:020}"):
                base = await store.commit(term, base, {"a": b"2"})


@pytest.mark.parametrize("since", ["untouched", "written past", "pruned", *IN_SOAK])
async def test_a_store_stops_before_it_shows_another_history(zookeeper, zookeeper_address, tmp_path, since):
    """Untouched, the copy would refuse the old session, which has seen a later zxid."""
    shown = []
    with stops_with(f"went back in time .*: {REMEDY}"):
        async with behind_relay(zookeeper, zookeeper_address) as (relay, store):
            await commit_some(store, 2)
            if since not in ("empty", "founded anew"):
                zookeeper.back_up(tmp_path / "version-2")
            await commit_some(store, 3)
            assert (await store.load())[0] == 5
            with ZooKeeper(folder=tmp_path) as restored:
                address = zookeeper_address.replace(zookeeper.address, restored.address)
                if since == "pruned":
                    await commit_until_pruned(address, 5)
                elif count := {"written as far": 3, "written past": 6, "founded anew": 6}.get(since):
                    async with open_store(address) as other:
                        other.depose(1)  # the copy may have caught the first term
                        await commit_some(other, count)
                relay.lead_to(restored)
                with trio.fail_after(30):
                    shown.append(await store.watch(5))
    assert shown == []


async def load_after_an_absence(zookeeper, address):
    async with behind_relay(zookeeper, address) as (relay, store):
        await commit_some(store, 5)
        await store.load()
        relay.lead_to(None)
        await commit_until_pruned(address, 5)
        relay.lead_to(zookeeper)
        return await store.load()


async def test_a_store_that_was_away_while_its_revision_was_pruned_carries_on(zookeeper, zookeeper_address):
    _, entries = await load_after_an_absence(zookeeper, zookeeper_address)
    assert entries == {"a": b"2"}


async def test_a_store_that_cannot_tell_stops_too(zookeeper, zookeeper_address, monkeypatch):
    monkeypatch.setattr(zookeeper_store, "FINGERPRINTS_KEPT", 3)
    with stops_with("too far past revision 5 .* start this broker again"):
        await load_after_an_absence(zookeeper, zookeeper_address)


async def test_a_watch_notices_that_the_nodes_were_deleted(zookeeper_address):
    with stops_with("no longer holds cluster one"):
        async with open_store(zookeeper_address) as store, trio.open_nursery() as tasks:
            await store.load()
            with stranger(zookeeper_address) as client:
                tasks.start_soon(trio.to_thread.run_sync, lambda: client.delete("/odradek", recursive=True))
                with pytest.raises(Reload):
                    await store.watch(0)
                await trio.to_thread.run_sync(wait_until, lambda: not client.exists("/odradek"))
            await store.load()


@pytest.mark.parametrize("data", [b"\xc1 no message", b"", msgspec.msgpack.encode([1]), b"\x81\xa1\xff\xc4\x00", None])
@pytest.mark.parametrize("node", [f"log/{1:020}", "snapshot", "snapshots/", "epoch"])
async def test_a_damaged_or_missing_node_is_named_in_one_line(zookeeper_address, node, data):
    with stops_with(f"is damaged .*/odradek/{node.rstrip('/')}"):
        async with open_store(zookeeper_address) as store:
            await commit_some(store, 2)
            with stranger(zookeeper_address) as client:
                path = f"/odradek/{node}" + (client.get_children("/odradek/snapshots")[0] if node[-1] == "/" else "")
                client.delete(path) if data is None else client.set(path, data)
            await commit_some(store, 1)
