"""Accounting for the logs that a broker has stored. Kafka's counterpart is `LogManager.isStrayReplica`.

A log is deleted only for a deletion or a move that the metadata records. Any other that is not a current replica on
this broker is a stray: its folder is renamed and kept, and `odradek adopt` brings it back.
"""

from __future__ import annotations

from contextlib import suppress
from typing import Final

from odradek.broker.metadata.checkpoint import read_checkpoint
from odradek.broker.metadata.context import BrokerContext
from odradek.broker.metadata.controller_client import ControllerClient
from odradek.broker.metadata.store import StoreError
from odradek.broker.replication.startup_repair import repair_at_start
from odradek.coordinator.controller.commands import AdoptLogs, Command, LeaveIsr, RaiseEpochs, Verdict
from odradek.coordinator.controller.image import MetadataImage
from odradek.storage.directory import METADATA
from odradek.storage.log import Log
from odradek.storage.log_dir import LogDir
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.uuids import random_uuid, uuid_text

_LARGEST_PRODUCER_ID: Final = 2**62  # a client can make one up, and must not use up the rest


class Strays:
    def __init__(self, broker: BrokerContext, log_dir: LogDir, controller: ControllerClient) -> None:
        self._broker = broker
        self._log_dir = log_dir
        self._controller = controller

    def remove(self, log: Log) -> None:
        """Delete a log that is not a current replica on this broker, or set it aside."""
        topic, index = log.directory.key
        if self._log_dir.find(topic, index) is not log:
            return  # a later topic of its name has made room for itself
        with suppress(Refusal):  # storage has reported it, and the next start tries again
            if not log.directory.exists or _may_delete(self._broker.metadata.image, self._broker.id, log):
                self._log_dir.delete(topic, index)
            else:
                self._log_dir.set_aside(topic, index, self._why_it_is_a_stray(log))

    def remove_all_strays(self) -> None:
        for log in self._log_dir.logs():
            if not self._is_current_replica(log):
                self.remove(log)

    async def reconcile(self) -> None:
        """Make the metadata fit the logs where it can. For a broker that is registered and still fenced."""
        if strays := self._log_dir.strays:
            self._broker.log.warning(
                "%d partition folder(s) are set aside, such as %s. `odradek adopt` brings them back; or delete them.",
                len(strays),
                strays[0],
            )
        try:
            read_checkpoint(self._broker.env.disk, self._log_dir.path)
        except (ValueError, OSError) as error:
            self._broker.log.warning("A copy of the metadata cannot be used, and is written again: %s", error)
        await self._adopt()
        for log in self._log_dir.logs():
            self._repair_topic_id(log)
        repair_at_start(self._broker, self._log_dir)
        await self._raise_epochs_above_logs()
        # A replica whose folder is set aside starts empty, and must not be elected for what it used to hold.
        image = self._broker.metadata.image
        emptied = [
            (image.topics[topic].id, index)
            for log in self._log_dir.logs()
            for topic, index in [log.directory.key]
            if self._is_assigned(log)
            and not self._is_current_replica(log)
            and not _may_delete(image, self._broker.id, log)
        ]
        if emptied:
            await self._submit(LeaveIsr(self._broker.id, emptied, lost_data=True))

    def _is_assigned(self, log: Log) -> bool:
        state = self._broker.metadata.image.partition(*log.directory.key)
        return state is not None and self._broker.id in state.replicas

    def _is_current_replica(self, log: Log) -> bool:
        return (
            self._is_assigned(log)
            and self._broker.metadata.image.topics[log.directory.key[0]].id == log.directory.topic_id
        )

    def _why_it_is_a_stray(self, log: Log) -> str:
        topic_id, (name, index) = log.directory.topic_id, log.directory.key
        topic = self._broker.metadata.image.topics.get(name)
        if topic is None:
            return f"the metadata has no topic {name}"
        if topic_id is None:
            return f"its {METADATA} is missing or damaged"
        if topic_id != topic.id:
            return f"its {METADATA} gives the topic id {uuid_text(topic_id)}, and {name} has {uuid_text(topic.id)}"
        return f"the metadata does not assign partition {index} to broker {self._broker.id}"

    def _repair_topic_id(self, log: Log) -> None:
        """Give a log the id of the topic of its name, if its own is lost or differs by less than chance allows."""
        image, directory = self._broker.metadata.image, log.directory
        topic = image.topics.get(directory.key[0])
        if topic is None or directory.topic_id == topic.id:
            return
        if directory.topic_id is None:
            is_this_topic = all(deleted.name != topic.name for deleted in image.deleted_topics.values())
        else:  # one character of the id's text lies in at most two of its bytes
            is_this_topic = sum(ours != its for ours, its in zip(topic.id, directory.topic_id, strict=True)) <= 2
        if is_this_topic:
            self._broker.log.warning("%s/%s is missing or damaged, and is written again.", directory.path, METADATA)
            with suppress(Refusal):  # then it is set aside
                self._log_dir.claim(log, topic.id)

    async def _adopt(self) -> None:
        """Register the logs that `odradek adopt` has put here."""
        by_topic: dict[str, list[Log]] = {}
        for log in self._log_dir.logs():
            if log.directory.awaits_adoption:
                by_topic.setdefault(log.directory.key[0], []).append(log)
        for name, logs in by_topic.items():
            await self._submit(RaiseEpochs({}, _next_producer_id(logs)))
            ids = [each for each in (logs[0].directory.topic_id, random_uuid(self._broker.env.random)) if each]
            epochs = {log.directory.key[1]: log.epochs.latest_epoch for log in logs}
            try:
                (verdict,) = await self._submit(AdoptLogs(self._broker.id, name, ids, epochs))
            except Refusal as refusal:
                for log in logs:
                    self._log_dir.set_aside(*log.directory.key, f"it cannot be adopted: {refusal.message}")
                continue
            for log in logs:
                # Its producers' ids may belong to others here, whose first batches would pass for repeats.
                log.expire_all_producers()
                with log.directory.io():
                    log.snapshots.remove(lambda _: True)
                self._log_dir.claim(log, verdict.topic_id)
                self._report_open_transactions(log)
            self._broker.log.info("Adopted %d partition(s) of %s, which has %d.", len(logs), name, verdict.partitions)

    def _report_open_transactions(self, log: Log) -> None:
        """They are left open, since a coordinator that is adopted too may have decided to commit them."""
        for producer in log.producers.all():
            if producer.transaction_start is not None:
                self._broker.log.warning(
                    "%s has an open transaction, which holds back read_committed consumers. If it outlasts its "
                    "timeout, run: kafka-transactions.sh --bootstrap-server ADDRESS abort --topic %s "
                    "--partition %d --start-offset %d",
                    *(log.directory.path, *log.directory.key, producer.transaction_start),
                )

    async def _raise_epochs_above_logs(self) -> None:
        """Raise the metadata's leader epochs and next producer id above those in the logs.

        The metadata can be older than the logs without a checkpoint that shows it. A producer that was given an id for
        the second time would have its first batches taken for repeats, and acknowledged without being written.
        """
        image, logs = self._broker.metadata.image, self._log_dir.logs()
        ahead = {
            (image.topics[topic].id, index): log.epochs.latest_epoch
            for log in logs
            for topic, index in [log.directory.key]
            if self._is_current_replica(log)
            and log.epochs.latest_epoch > image.topics[topic].partitions[index].leader_epoch
        }
        if ahead:
            self._broker.log.warning(
                "%d log(s) in %s are ahead of the metadata's leader epochs.", len(ahead), self._log_dir.path
            )
        if ahead or _next_producer_id(logs) > image.next_producer_id:
            await self._submit(RaiseEpochs(ahead, _next_producer_id(logs)))

    async def _submit(self, command: Command) -> list[Verdict]:
        try:
            return await self._controller.submit(command)
        except Refusal as refusal:
            if refusal.code != ErrorCode.REQUEST_TIMED_OUT:
                raise
            raise StoreError(
                f"broker {self._broker.id} cannot account for the logs in {self._log_dir.path}: {refusal}"
            ) from None


def _may_delete(image: MetadataImage, broker_id: int, log: Log) -> bool:
    topic_id, (name, index) = log.directory.topic_id, log.directory.key
    if topic_id is None or log.directory.is_imported:  # somebody has put an imported one here on purpose
        return False
    if (topic := image.topics_by_id.get(topic_id)) is None:
        return topic_id in image.deleted_topics and image.deleted_topics[topic_id].name == name
    if topic.name != name or index >= len(topic.partitions):
        return False
    return log.epochs.latest_epoch < dict(topic.partitions[index].removed).get(broker_id, -1)


def _next_producer_id(logs: list[Log]) -> int:
    ids = (producer.id for log in logs for producer in log.producers.all())
    return 1 + max((each for each in ids if each < _LARGEST_PRODUCER_ID), default=-1)
