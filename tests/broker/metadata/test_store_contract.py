"""What the controller relies on, asked of every store."""

from contextlib import asynccontextmanager, closing

import pytest
import trio

from odradek.broker.metadata.sqlite_store import SqliteStore
from odradek.broker.metadata.store import (
    MAX_COMMIT_BYTES,
    Rejected,
    Reload,
    StoreError,
    apply_to,
    size_of,
    split,
)

IN_ZOOKEEPER = pytest.param("zookeeper", marks=pytest.mark.toolchain)


def opener(kind, request, tmp_path):
    """Each use gives the store as two brokers hold it."""
    address = request.getfixturevalue("zookeeper_address") if kind == "zookeeper" else None

    @asynccontextmanager
    async def open_twice():
        if address is None:
            with closing(SqliteStore(tmp_path / "metadata.sqlite" if kind == "file" else None)) as store:
                yield store, store
            return
        from odradek.broker.metadata.zookeeper_store import open_zookeeper_store

        async with (
            open_zookeeper_store(address, 6000, 30_000, cluster_id="one", is_new=True) as first,
            open_zookeeper_store(address, 6000, 30_000, cluster_id="two", is_new=True) as second,
        ):
            yield first, second

    return open_twice


@pytest.fixture(params=["memory", "file", IN_ZOOKEEPER])
def stores(request, tmp_path):
    return opener(request.param, request, tmp_path)


@pytest.fixture(params=["file", IN_ZOOKEEPER])
def lasting_stores(request, tmp_path):
    return opener(request.param, request, tmp_path)


async def test_a_load_shows_every_commit_so_far(stores):
    async with stores() as (writer, reader):
        assert await reader.load() == (0, {})
        term = await writer.campaign(1)
        assert await writer.commit(term, 0, {"a": b"1", "b/é": b"", "c": b"3"}) == 1
        assert await writer.commit(term, 1, {"a": None, "c": b"4", "never there": None}) == 2
        assert await reader.load() == (2, {"b/é": b"", "c": b"4"})


async def test_a_watch_waits_for_whole_commits_and_gives_them_in_order(stores):
    commits = [(revision, {"a": b"%d" % revision, "b": None}) for revision in range(1, 21)]
    seen = []

    async def follow(store):
        while len(seen) < len(commits):
            seen.extend(await store.watch(len(seen)))

    async with stores() as (writer, reader), trio.open_nursery() as nursery:
        nursery.start_soon(follow, reader)
        term = await writer.campaign(1)
        for revision, changes in commits:
            await writer.commit(term, revision - 1, changes)
    assert seen == commits


@pytest.mark.parametrize("base", [0, 2])
async def test_a_commit_on_another_revision_than_the_latest_is_rejected(stores, base):
    async with stores() as (store, _):
        term = await store.campaign(1)
        await store.commit(term, 0, {"a": b"1"})
        with pytest.raises(Rejected):
            await store.commit(term, base, {"a": b"2"})
        assert await store.load() == (1, {"a": b"1"})


@pytest.mark.parametrize("ending", ["resign", "depose"])
async def test_one_term_follows_another_and_the_old_one_can_no_longer_commit(stores, ending):
    async with stores() as (first, second):
        old = await first.campaign(1)
        with trio.move_on_after(0.05) as rival:
            await second.campaign(2)
        assert rival.cancelled_caught
        old.resign() if ending == "resign" else second.depose(old.epoch)
        new = await second.campaign(2)
        assert new.epoch > old.epoch
        await old.lost.wait()
        old.lost = trio.Event()  # as if the hint had not arrived
        with pytest.raises(Rejected):
            await first.commit(old, 0, {"a": b"zombie"})
        old.resign()
        first.depose(old.epoch)
        assert await second.commit(new, 0, {"a": b"1"}) == 1


async def test_a_commit_at_the_cap_is_taken_and_a_larger_one_rejected(stores):
    room = MAX_COMMIT_BYTES - size_of({"a": b""})
    async with stores() as (store, _):
        term = await store.campaign(1)
        with pytest.raises(Rejected):
            await store.commit(term, 0, {"a": bytes(room + 1)})
        assert await store.commit(term, 0, {"a": bytes(room)}) == 1


async def test_a_watcher_that_is_far_behind_is_told_to_load_again(stores):
    expected = {}
    async with stores() as (writer, reader):
        term = await writer.campaign(1)
        with pytest.raises(Reload):
            for base in range(1000):
                changes = {f"key {base % 30}": b"%06d" % base * 5000}
                apply_to(expected, changes)
                await writer.commit(term, base, changes)
                await reader.watch(0)
        assert await reader.load() == (base + 1, expected)
        assert await reader.watch(base) == [(base + 1, changes)]


async def test_entries_revision_and_epoch_outlive_the_process(lasting_stores):
    async with lasting_stores() as (store, _):
        before = await store.campaign(1)
        await store.commit(before, 0, {"a": b"1", "b": b"2"})
        await store.commit(before, 1, {"a": None})
    async with lasting_stores() as (store, _):
        assert await store.load() == (2, {"b": b"2"})
        assert (await store.campaign(1)).epoch > before.epoch


def test_a_file_that_is_no_database_is_refused_untouched(tmp_path):
    path = tmp_path / "metadata.sqlite"
    path.write_bytes(b"not a database" * 100)
    with pytest.raises(StoreError, match=r"metadata\.sqlite is damaged"):
        SqliteStore(path)
    assert path.read_bytes() == b"not a database" * 100


def test_large_changes_are_split_in_order():
    changes = {f"key {number}": bytes(1000) for number in range(2000)}
    parts = list(split(changes))
    assert [key for part in parts for key in part] == list(changes)
    assert len(parts) == 3
    assert all(size_of(part) <= MAX_COMMIT_BYTES for part in parts)
