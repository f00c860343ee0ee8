"""One broker's folder of logs: its partitions, their checkpoints, and whether it was closed cleanly.

In Kafka this is part of `LogManager`.
"""

import json
import logging
import shlex
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import PurePath
from typing import NamedTuple

from odradek.storage import flushing, recovery
from odradek.storage.checkpoints import CheckpointOffsets, Checkpoints
from odradek.storage.config import LogConfig
from odradek.storage.directory import (
    ADOPT,
    DELETED_FOLDER,
    DirectoryNames,
    PartitionDirectory,
    parse_name,
    parse_stray_name,
    read_topic_id,
)
from odradek.storage.disk import Disk, StrPath
from odradek.storage.log import Log
from odradek.storage.volume import Logger, Volume
from odradek.wire.errors import Refusal

CLEAN_SHUTDOWN = ".kafka_cleanshutdown"
_LOCK = ".lock"


class LogDirUnusable(Exception):
    """The folder cannot be opened. The message says why, in one line."""


class StoredPartition(NamedTuple):
    topic: str
    partition: int
    topic_id: bytes


class LogDir:
    """Loads, creates and deletes the logs of one folder.

    `open` it and ask it for logs. Run `tidy` when `on_untidy` calls, `checkpoint` now and then, and `close` last.
    """

    def __init__(
        self,
        disk: Disk,
        path: StrPath,
        logger: Logger | None = None,
        reserve_bytes: int = 1 << 20,
    ) -> None:
        self.disk = disk
        self.path = str(path)
        self.volume = Volume(disk, self.path, logger or logging.getLogger("odradek.storage"), reserve_bytes)
        self.clean_shutdown_epoch: int | None = None  # the broker epoch at the last close; None if data may be lost
        self.strays: list[str] = []  # the paths of the folders that `open` found set aside
        self._logs: dict[tuple[str, int], Log] = {}
        self.missing: dict[tuple[str, int], CheckpointOffsets] = {}  # checkpointed, but without a folder
        self.stopped_cleanly = False  # the last time
        self._names = DirectoryNames()
        self._checkpoints = Checkpoints(self.volume, self._checkpoint_offsets)
        self._unlock: Callable[[], None] | None = None

    @property
    def offline(self) -> str | None:
        """Why the folder refuses everything until the broker restarts, if it does."""
        return self.volume.offline

    @property
    def full(self) -> bool:
        """Whether writes are refused for lack of space. Asking looks again, so it turns False once there is room."""
        return self.volume.full and not self.volume.closed and not self.volume.hold_reserve()

    def on_untidy(self, callback: Callable[[], None]) -> None:
        """Have `callback` called when `tidy` has work."""
        self.volume.on_untidy = callback
        if self.volume.garbage or self.volume.unflushed:
            callback()

    def on_offline(self, callback: Callable[[], None]) -> None:
        """Have `callback` called when a failed fsync, or a change that failed halfway, takes the folder offline."""
        self.volume.on_offline = callback
        if self.volume.offline:  # while the logs were being opened
            callback()

    def on_damage(self, callback: Callable[[str, int, int], None]) -> None:
        """Have `callback(topic, index, first bad offset)` called, in the midst of the read that meets the damage."""

        def report(folder: str, offset: int) -> None:
            if key := parse_name(folder.rpartition("/")[2]):
                callback(*key, offset)

        self.volume.on_damage = report

    def open(self) -> None:
        """Lock the folder and load its logs. After a crash, check all that was written past the recovery points."""
        try:
            self._create()
            self._unlock = self.disk.lock(f"{self.path}/{_LOCK}")
            self._load()
        except BlockingIOError as error:
            raise LogDirUnusable(f"{self.path} is in use by another broker") from error
        except (OSError, Refusal) as error:
            self.abandon()
            raise LogDirUnusable(f"cannot load the logs in {self.path}: {error}") from error

    def _create(self) -> None:
        missing = [path for path in (PurePath(self.path), *PurePath(self.path).parents) if not self.disk.exists(path)]
        self.disk.make_folder(self.path)
        if missing:
            self.disk.restrict(self.path)
        self.volume.sync_now([str(path.parent) for path in missing])

    def _load(self) -> None:
        epoch = self._take_clean_marker()
        checkpointed = self._checkpoints.load()
        # Neither a clean stop nor a crash of ours leaves logs that the checkpoints have never heard of.
        crashed = epoch is None and self._checkpoints.existed
        set_aside, folders = set(), []
        self.volume.remove_short_reserve(entries := self.disk.entries(self.path))
        for entry in entries:
            if entry.name.endswith(".tmp"):
                self.disk.remove(f"{self.path}/{entry.name}")
            elif entry.name.endswith(DELETED_FOLDER):
                self.volume.discard(f"{self.path}/{entry.name}")
            elif entry.is_folder and (key := parse_name(entry.name)):
                folders.append((key, entry.name))
            elif entry.is_folder and (key := parse_stray_name(entry.name)):
                self.strays.append(f"{self.path}/{entry.name}")
                if crashed:  # the checkpoints may still list what was set aside
                    set_aside.add(key)
        with self.volume.keeping_room() if crashed else nullcontext():
            for key, name in folders:
                self._load_log(key, name, checkpointed.pop(key, None), crashed)
        imported = [log for log in self._logs.values() if log.directory.is_imported]
        self.missing = {key: known for key, known in checkpointed.items() if any(known) and key not in set_aside}
        self.stopped_cleanly = epoch is not None  # after a crash, they may be deleted topics'
        for key, known in self.missing.items() if self.stopped_cleanly else ():
            self.volume.report_damage(self._describe_missing(key, known))
        for log in self._logs.values():
            # DeleteRecords had passed what power loss took. This may rewrite the checkpoints, so every log is loaded.
            if log.end_offset < log.start_offset or not log.segments.all:
                log.restart_at(log.start_offset)
        if crashed:  # a truncation may have been killed before its sync, and its tail must not return among new writes
            self.volume.sync_now([log.segments.active.file.path for log in self._logs.values() if log.segments.active])
        flushing.flush_now(imported)
        if imported or not self._checkpoints.existed:
            self._checkpoints.write_now()
        self._checkpoints.lower(self._checkpoint_offsets())
        self.volume.hold_reserve()
        self.clean_shutdown_epoch = None if self.volume.damaged else epoch
        self.volume.damaged = False  # the next start finds again what is not repaired

    def _describe_missing(self, key: tuple[str, int], known: CheckpointOffsets) -> str:
        path = f"{self.path}/{key[0]}-{key[1]}"
        return f"{path!r} is missing, and its log had reached offset {max(known)}"

    def recreate_missing(self, topic: str, index: int, topic_id: bytes) -> None:
        """Give a partition in `missing` a folder whose checkpointed offsets are one hole, so that none is reused."""
        known = self.missing.pop((topic, index))
        if not self.stopped_cleanly:
            self.volume.report_damage(self._describe_missing((topic, index), known))
        log = self._add(topic, index, topic_id, LogConfig(), self._names.choose(topic, index))
        with log.directory.io():
            self.disk.make_folder(log.directory.path)
            log.directory.adopt(topic_id)
            recovery.load(log, known._replace(recovery_point=max(known), cleaned_offset=0), imported=False)
            if not log.segments.all:  # it had no records left
                log.restart_at(log.start_offset)
            flushing.flush_now([log])

    def _load_log(self, key: tuple[str, int], name: str, checkpointed: CheckpointOffsets | None, crashed: bool) -> None:
        path = f"{self.path}/{name}"
        log = self._add(*key, read_topic_id(self.disk, path), LogConfig(), name)
        directory = log.directory
        directory.is_imported = not crashed and (checkpointed is None or not self._checkpoints.existed)
        if self.disk.exists(f"{path}/{ADOPT}"):
            directory.awaits_adoption = directory.is_imported = True
            checkpointed = None  # they are another log's
        directory.is_new = crashed  # even an empty segment's name may be unsynced, and the next write goes into it
        recovery.load(log, checkpointed or CheckpointOffsets(), directory.is_imported)

    def _take_clean_marker(self) -> int | None:
        """Read and remove the mark of a clean stop, first of all, or a crash during this start would pass for one."""
        path = f"{self.path}/{CLEAN_SHUTDOWN}"
        content = self.disk.read(path) if self.disk.exists(path) else b""
        self.disk.remove(path)
        self.volume.sync_now([self.path])  # also settles a checkpoint that a killed process had just renamed
        try:
            return int(json.loads(content)["brokerEpoch"])
        except (ValueError, KeyError, TypeError):
            return None

    def log(self, topic: str, index: int, topic_id: bytes, config: LogConfig) -> Log:
        """The partition's log, which has no files until its first write. One of another topic id is set aside."""
        log = self._logs.get((topic, index))
        if log is not None and log.directory.topic_id != topic_id:
            self.set_aside(topic, index, "it belongs to another topic of this name")
            log = None
        if (known := self.missing.pop((topic, index), None)) and not self.stopped_cleanly:
            self.volume.logger.warning("%s. It starts empty", self._describe_missing((topic, index), known))
        if log is None:
            log = self._add(topic, index, topic_id, config, None)
        log.config, log.directory.is_imported = config, False
        return log

    def find(self, topic: str, index: int) -> Log | None:
        return self._logs.get((topic, index))

    def logs(self) -> list[Log]:
        """The logs that have files."""
        return [log for log in self._logs.values() if log.directory.exists]

    def claim(self, log: Log, topic_id: bytes) -> None:
        """Make a log belong to this topic, durably."""
        directory = log.directory
        with directory.io():
            directory.adopt(topic_id)
            flushing.flush_now([log])
            self.disk.remove(f"{directory.path}/{ADOPT}")
            self.volume.sync_now(directory.unsynced_paths() or [directory.path])
        directory.awaits_adoption = False

    def _add(self, topic: str, index: int, topic_id: bytes | None, config: LogConfig, name: str | None) -> Log:
        directory = PartitionDirectory(self.volume, self._names, self._checkpoints, topic, index, topic_id, name)
        log = self._logs[topic, index] = Log(directory, config)
        return log

    def stored(self) -> list[StoredPartition]:
        """The partitions that have files here. The id is all zeros where `partition.metadata` is missing."""
        return [
            StoredPartition(topic, index, log.directory.topic_id or bytes(16))
            for (topic, index), log in self._logs.items()
            if log.directory.exists
        ]

    def delete(self, topic: str, index: int) -> None:
        """Forget a partition at once. `tidy` removes its files."""
        log = self._logs[topic, index]
        log.segments.close()
        if log.directory.exists:
            with log.directory.io():
                log.directory.discard()
        self._forget(log)

    def set_aside(self, topic: str, index: int, reason: str) -> None:
        """Forget a partition, keep its files under another name, and say how to get them back. An empty one goes."""
        log = self._logs[topic, index]
        log.segments.close()
        if log.directory.exists and not log.end_offset and not log.directory.has_files_to_keep():
            self.delete(topic, index)  # a crash came before its first batch
            return
        if log.directory.exists:
            with log.directory.io():
                path = log.directory.set_aside()
            self.volume.logger.warning(
                "%s-%d is set aside, as %s. To get its records back, stop the broker and run: odradek adopt %s",
                *(topic, index, reason, shlex.quote(path)),
            )
        self._forget(log)

    def _forget(self, log: Log) -> None:
        log.directory.closed = True
        del self._logs[log.directory.key]

    async def tidy(self) -> None:
        """Do the slow work that appends and deletions left behind: remove files, and sync rolled segments.

        What fails waits for the next call. So do all flushes on a full disk, since they would use up the reserve.
        """
        await self.volume.remove_garbage()
        failed: dict[tuple[str, int], None] = {}
        while self.volume.unflushed and not (self.volume.offline or self.full):
            key, _ = self.volume.unflushed.popitem()
            try:
                if log := self._logs.get(key):
                    await log.flush()
            except Refusal:  # it was reported
                failed[key] = None
        self.volume.unflushed |= failed

    async def checkpoint(self) -> None:
        """Save each log's recovery point, start offset, high watermark and cleaned offset, where they have changed."""
        with self.volume.io():
            await self._checkpoints.write()

    def _checkpoint_offsets(self) -> dict[tuple[str, int], CheckpointOffsets]:
        return {key: log.checkpoint_offsets() for key, log in self._logs.items() if log.directory.exists}

    def close(self, broker_epoch: int) -> None:
        """Sync everything and mark the stop as clean. This blocks: nothing else may be using the folder."""
        if self._unlock is None:
            return
        try:
            with suppress(Refusal), self.volume.io():  # it was reported, and the next start recovers
                self.volume.remove_garbage_now()
                with self.volume.keeping_room() if self.volume.full else nullcontext():
                    flushing.flush_now(list(self._logs.values()))
                self._checkpoints.write_now()
                if not self.volume.damaged:
                    marker = json.dumps({"version": 0, "brokerEpoch": broker_epoch}, separators=(",", ":"))
                    path = f"{self.path}/{CLEAN_SHUTDOWN}"
                    self.volume.write_small(path, marker.encode())  # a torn one does not parse, and counts as none
                    self.volume.sync_now([path, self.path])
        finally:
            self.abandon()

    def abandon(self) -> None:
        """Let go of the folder as a killed process would: nothing is written, and the next start recovers."""
        self.volume.closed = True
        for log in self._logs.values():
            log.directory.closed = True
            log.segments.close()
        if self._unlock is not None:
            self._unlock()
            self._unlock = None

    def lose_unsynced(self) -> None:
        """Abandon the folder and cut each log back to its last fsync, as a power failure may. For tests."""
        self.abandon()
        for log in self._logs.values():
            recovery.lose_unsynced(log)
