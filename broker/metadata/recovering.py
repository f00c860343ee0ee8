"""Checks the store against the brokers' checkpoints before a start, and rebuilds it from the newest of them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Final

import trio
from msgspec.msgpack import decode
from msgspec.structs import replace

from odradek.broker.metadata.checkpoint import CHECKPOINT, MetadataCheckpoint, read_checkpoint
from odradek.broker.metadata.store import Rejected, Store, StoreError, Unknown, decoding_entries, split
from odradek.coordinator.controller import records
from odradek.coordinator.controller.history import History
from odradek.coordinator.controller.image import BrokerInfo, PartitionState
from odradek.storage.disk import Disk

_NO_BROKER: Final = -1
# A checkpoint may lack the last few commits. These steps go past whatever those can have handed out.
_LEADER_EPOCH_STEP: Final = 100
_PRODUCER_ID_STEP: Final = 1_000_000


def read_checkpoints(disk: Disk, folders: list[Path]) -> dict[Path, MetadataCheckpoint]:
    """Read the sound checkpoints, by their paths. Its broker reports a damaged one, and writes it again."""
    found = {}
    for folder in folders:
        try:
            if checkpoint := read_checkpoint(disk, folder):
                found[folder / CHECKPOINT] = checkpoint
        except ValueError:
            continue
        except OSError as error:
            raise StoreError(f"cannot read {folder / CHECKPOINT}: {error.strerror}") from None
    return found


async def newest_unknown(store: Store, checkpoints: Mapping[Path, MetadataCheckpoint]) -> Path | None:
    """The latest of the checkpoints that show commits which the store lacks."""
    if not checkpoints:
        return None
    revision, entries = await store.load()
    history = _history_of(entries, revision)
    unknown = [path for path, each in checkpoints.items() if not history.includes(each.position, revision)]
    return max(unknown, key=lambda path: checkpoints[path].position, default=None)


async def restore(store: Store, checkpoint: MetadataCheckpoint, now_ms: int, timeout_s: float) -> bool:
    """Make the store hold what the checkpoint does. If this is cut short, the next start asks for it again.

    Returns False, having changed nothing, if another broker has meanwhile restored a checkpoint that is no older.
    """
    controller_epoch = None
    with trio.move_on_after(timeout_s):
        controller_epoch = await store.campaign(_NO_BROKER)
    try:
        revision, present = await store.load()
        history = _history_of(present, revision)
        if history.includes(checkpoint.position, revision):
            return False
        if controller_epoch is None:
            raise StoreError(
                "this broker has seen metadata that the running ones lack: stop them, and start this one first, "
                "with --recover-metadata"
            )
        with decoding_entries(revision):
            wanted = _after_a_crash_of_all(checkpoint.entries, present)
        last_seen = checkpoint.position.revision
        history = history.merged(revision, _history_of(checkpoint.entries, last_seen), last_seen, now_ms)
        # Each prefix must be valid: a topic goes before its partitions and comes after them. The history comes last.
        gone = sorted((key for key in present if key not in wanted), key=lambda key: not key.startswith("topic/"))
        new = sorted((key for key in wanted if wanted[key] != present.get(key)), key=lambda k: k.startswith("topic/"))
        changes = {key: wanted.get(key) for key in (*gone, *new) if key != records.HISTORY}
        for part in split({**changes, records.HISTORY: records.encode(history)}):
            revision = await store.commit(controller_epoch, revision, part)
    except (Rejected, Unknown) as error:
        raise StoreError(f"--recover-metadata was cut short, and can be repeated: {error}") from None
    finally:
        if controller_epoch:
            controller_epoch.resign()
    return True


def _history_of(entries: Mapping[str, bytes], revision: int) -> History:
    with decoding_entries(revision):
        return decode(entries[records.HISTORY], type=History) if records.HISTORY in entries else History()


def _after_a_crash_of_all(entries: Mapping[str, bytes], present: Mapping[str, bytes]) -> dict[str, bytes]:
    """The entries, with no broker trusted: the ISRs may be out of date, so the logs must decide who leads."""
    wanted = {key: value for key, value in entries.items() if key != records.CONTROLLER}
    for key, value in wanted.items():
        if key.startswith("broker/"):  # no clean stop was made in epoch 0
            wanted[key] = records.encode(replace(decode(value, type=BrokerInfo), epoch=0, fenced=True))
        elif key.startswith("partition/"):
            state, other = (decode(each, type=PartitionState) for each in (value, present.get(key, value)))
            leader_epoch = max(state.leader_epoch, other.leader_epoch) + _LEADER_EPOCH_STEP
            wanted[key] = records.encode(replace(state, leader_epoch=leader_epoch))
    ids = [decode(each[records.NEXT_PRODUCER_ID]) for each in (entries, present) if records.NEXT_PRODUCER_ID in each]
    wanted[records.NEXT_PRODUCER_ID] = records.encode(max(ids, default=0) + _PRODUCER_ID_STEP)
    return wanted
