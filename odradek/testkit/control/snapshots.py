"""Commands that save a running cluster's state and go back to it.

A snapshot is taken without yielding to any other task, so it is what a crash of all brokers at one instant would leave.
Going back is that crash: the brokers are killed, their folders and the metadata are swapped, and they recover.
"""

from __future__ import annotations

import trio

from odradek.broker.hosting.errors import as_host_error
from odradek.broker.hosting.host import Host
from odradek.broker.metadata.sqlite_store import SqliteStore
from odradek.commands.state import Reset, RestoreSnapshot, Seed, Snapshot, TakeSnapshot
from odradek.testkit.control.completion import run_to_completion
from odradek.testkit.control.registry import CommandFailed, performs
from odradek.testkit.control.seeding import apply_pending_seeds
from odradek.testkit.harness import Harness
from odradek.testkit.pending import PendingRestore
from odradek.testkit.restoring import copy_folder, finish_restore, remove_staged_folders, stage_folders
from odradek.testkit.saved_state import StoredSnapshot


@performs(TakeSnapshot)
async def take_snapshot(command: TakeSnapshot, harness: Harness) -> Snapshot:
    host = harness.host
    _require_own_metadata(host)
    disk, saved = host.env.disk, harness.saved
    async with saved.lock:
        for node in host.nodes():
            await node.replicas.log_manager.checkpoint()  # for the high watermarks
        metadata = await _metadata_now(host)
        folder = saved.new_folder()
        try:
            for hosted in host.brokers.values():
                copy_folder(disk, hosted.broker.folder_path, folder / hosted.broker.folder_path.name)
        except OSError as error:
            disk.remove(folder)
            raise CommandFailed(f"cannot write a snapshot to {folder}: {error.strerror}") from None
        name = command.name or saved.unused_name()
        if name in saved.snapshots:
            disk.remove(saved.snapshots[name].folder)
        stopped = [broker_id for broker_id, hosted in host.brokers.items() if hosted.node is None]
        saved.snapshots[name] = StoredSnapshot(folder, metadata, stopped)
    return Snapshot(name=name)


def _require_own_metadata(host: Host) -> None:
    if not isinstance(host.store, SqliteStore):
        raise CommandFailed("snapshots and reset are refused with ZooKeeper, which other brokers may depend on")


async def _metadata_now(host: Host) -> dict[str, bytes]:
    """Load the metadata at a revision that no broker is past, or one could hold logs that it does not know."""
    while True:
        revision, metadata = await host.store.load()
        if all(node.metadata.image.revision <= revision for node in host.nodes()):
            return metadata


@performs(RestoreSnapshot)
async def restore_snapshot(command: RestoreSnapshot, harness: Harness) -> None:
    async def restore() -> None:
        if command.name not in harness.saved.snapshots:
            raise CommandFailed(
                f"name: there is no snapshot {command.name!r}, only {list(harness.saved.snapshots)[-10:]}"
            )
        with harness.injector.paused():
            await _go_back(harness, harness.saved.snapshots[command.name], [])
            # A connected producer is ahead of the restored logs, and librdkafka takes the gap for a fatal loss of data.
            for node in harness.host.nodes():
                await node.replicas.log_manager.expire_all_producers()

    await run_to_completion(harness, restore)


@performs(Reset)
async def reset(command: Reset, harness: Harness) -> None:
    async def go_back_and_seed() -> None:
        with harness.injector.paused():
            await _go_back(harness, None, harness.saved.seeds)
            harness.injector.reset()
            if harness.connections:
                harness.connections.checker.clear()
            await apply_pending_seeds(harness)

    await run_to_completion(harness, go_back_and_seed)


async def _go_back(harness: Harness, state: StoredSnapshot | None, seeds: list[Seed]) -> None:
    host = harness.host
    _require_own_metadata(host)
    saved = harness.saved
    with as_host_error():
        await finish_restore(saved, host.store)  # one that failed has left the brokers down
        folders = [hosted.broker.folder_path.name for hosted in host.brokers.values()]
        pending = PendingRestore(metadata=state.metadata if state else {}, folders=folders, seeds=list(seeds))
        try:
            await stage_folders(saved, folders, state.folder if state else None)
        except OSError as error:
            remove_staged_folders(saved)
            raise CommandFailed(f"cannot prepare the logs in {host.options.path}: {error.strerror}") from None
        if harness.connections:
            await harness.connections.leave_logs()
        async with trio.open_nursery() as killing:
            for broker_id in host.brokers:
                killing.start_soon(harness.kill_broker, broker_id)
        harness.stopped_log_dirs.clear()
        if harness.registry:
            harness.registry.store.distrust()
        await saved.pending_restore.save(pending)
        await finish_restore(saved, host.store)
        if state is None:  # before the start: a request that comes during it is served after the reset
            harness.journal.clear()
            harness.client_metrics.clear()
        await host.start_together([each for each in host.brokers if state is None or each not in state.stopped])
