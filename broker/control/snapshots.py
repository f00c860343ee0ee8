"""Commands that save a running cluster's state and go back to it.

A snapshot is taken without yielding to any other task, so it is what a crash of all brokers at one instant would leave.
Going back is that crash: the brokers are killed, their folders and the metadata are swapped, and they recover.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
import trio

from odradek.broker.control.registry import CommandFailed, performs
from odradek.broker.control.seeding import plant
from odradek.broker.control.state_commands import Reset, RestoreSnapshot, Snapshot, TakeSnapshot
from odradek.broker.host import Host, one_line
from odradek.broker.metadata.sqlite_store import SqliteStore
from odradek.broker.metadata.store import Store, split
from odradek.broker.saved_state import SavedState
from odradek.coordinator.controller import records
from odradek.coordinator.controller.image import PartitionState
from odradek.storage.disk import Disk

_CHUNK_BYTES = 1 << 20
_NO_BROKER = -1
_END_OF_TIME_MS = 2**63


@performs(TakeSnapshot)
async def take_snapshot(command: TakeSnapshot, host: Host) -> Snapshot:
    _require_own_metadata(host)
    disk, saved = host.env.disk, host.saved
    async with saved.turn:
        for node in host.nodes():
            await node.replicas.housekeeper.checkpoint()  # for the high watermarks
        metadata = await _metadata_now(host)
        folder = saved.new_folder()
        try:
            for hosted in host.brokers.values():
                _copy(disk, hosted.broker.folder_path, folder / hosted.broker.folder_path.name)
        except OSError as error:
            disk.remove(folder)
            raise CommandFailed(f"cannot write a snapshot to {folder}: {error.strerror}") from None
        name = command.name or saved.unused_name()
        if name in saved.snapshots:
            disk.remove(saved.snapshots[name].folder)
        stopped = [broker_id for broker_id, hosted in host.brokers.items() if hosted.node is None]
        saved.snapshots[name] = SavedState(folder, metadata, stopped)
    return Snapshot(name=name)


def _require_own_metadata(host: Host) -> None:
    if not isinstance(host.store, SqliteStore):
        raise CommandFailed("snapshots and reset are refused with ZooKeeper, which other brokers may depend on")


async def _metadata_now(host: Host) -> dict[str, bytes]:
    """Of a revision that no broker is past, or it could hold logs that the metadata does not know."""
    while True:
        revision, metadata = await host.store.load()
        if all(node.view.image.revision <= revision for node in host.nodes()):
            return metadata


@performs(RestoreSnapshot)
async def restore_snapshot(command: RestoreSnapshot, host: Host) -> None:
    async with host.saved.turn:
        if command.name not in host.saved.snapshots:
            raise CommandFailed(f"name: there is no snapshot {command.name!r}, only {list(host.saved.snapshots)[-10:]}")
        with host.tap.paused():
            await _go_back(host, host.saved.snapshots[command.name])
            _forget_sequences(host)


def _forget_sequences(host: Host) -> None:
    """A connected producer is ahead of the restored logs, and librdkafka takes the gap for a fatal loss of data."""
    for node in host.nodes():
        for partition in node.replicas.all():
            partition.log.expire_producers(lambda _: _END_OF_TIME_MS, 0)  # which spares open transactions


@performs(Reset)
async def reset(command: Reset, host: Host) -> None:
    async with host.saved.turn:
        with host.tap.paused():
            await _go_back(host, None)
            host.tap.reset()
            if host.lookout.observer:
                host.lookout.observer.clear()
            for seed in host.saved.seeds:
                await plant(seed, host)


async def _go_back(host: Host, state: SavedState | None) -> None:
    _require_own_metadata(host)
    disk = host.env.disk
    with trio.CancelScope(shield=True):  # a sender who gives up must not leave the folders and the metadata at odds
        async with trio.open_nursery() as killing:
            for broker_id in host.brokers:
                killing.start_soon(host.kill_broker, broker_id)
        await _replace_metadata(host.store, state.metadata if state else {})
        try:
            for hosted in host.brokers.values():
                hosted.last_folder = None
                disk.remove(hosted.broker.folder_path)
                if state:
                    _copy(disk, state.folder / hosted.broker.folder_path.name, hosted.broker.folder_path)
        except OSError as error:
            raise CommandFailed(f"cannot replace the logs in {host.plan.path}: {error.strerror}") from None
        with one_line():
            await host.start_together([each for each in host.brokers if state is None or each not in state.stopped])


async def _replace_metadata(store: Store, wanted: Mapping[str, bytes]) -> None:
    """Counters that connected clients have seen never go back: producer ids, and the epochs of leaders."""
    term = await store.campaign(_NO_BROKER)
    try:
        revision, present = await store.load()
        changes: dict[str, bytes | None] = {key: None for key in present if key not in wanted}
        for key, value in wanted.items():
            if key.startswith("partition/") and key in present:
                value = _with_later_epoch(value, present[key])
            if value != present.get(key):
                changes[key] = value
        changes.pop(records.NEXT_PRODUCER_ID, None)
        for part in split(changes):
            revision = await store.commit(term, revision, part)
    finally:
        term.resign()


def _with_later_epoch(wanted: bytes, present: bytes) -> bytes:
    """The Java client ignores what Metadata says of a partition if the epoch is lower than one that it has seen."""
    state, later = (msgspec.msgpack.decode(value, type=PartitionState) for value in (wanted, present))
    return records.encode(msgspec.structs.replace(state, leader_epoch=max(state.leader_epoch, later.leader_epoch)))


def _copy(disk: Disk, source: Path, target: Path) -> None:
    with suppress(FileNotFoundError):  # a thread is removing garbage, or a broker was added since the snapshot
        entries = disk.entries(source)
        disk.make_folder(target)
        for entry in entries:
            if entry.is_folder:
                _copy(disk, source / entry.name, target / entry.name)
            elif not entry.name.startswith("."):  # the lock, the reserve, and a clean stop that we are about to undo
                _copy_file(disk, source / entry.name, target / entry.name, entry.size)


def _copy_file(disk: Disk, source: Path, target: Path, size: int) -> None:
    original, copy = disk.file(source), disk.file(target)
    try:
        with suppress(FileNotFoundError):
            for position in range(0, max(size, 1), _CHUNK_BYTES):
                copy.write(position, original.read(position, _CHUNK_BYTES))
    finally:
        original.close()
        copy.close()
