"""Accounting for the logs that a broker has stored. Kafka's counterpart is `LogManager.isStrayReplica`.

A log is deleted only for a deletion or a move that the metadata records. Any other that has no place on this broker is
a stray: its folder is renamed and kept, and `odradek adopt` brings it back.
"""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Final

from odradek.broker.metadata.checkpoint import read_checkpoint
from odradek.broker.metadata.store import StoreError
from odradek.coordinator.controller.commands import AdoptLogs, Command, LeaveIsr, RaiseEpochs, Verdict
from odradek.coordinator.controller.image import MetadataImage
from odradek.storage.directory import METADATA
from odradek.storage.log import Log
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.uuids import random_uuid, uuid_text

if TYPE_CHECKING:
    from odradek.broker.hosting.node import Node

_LARGEST_PRODUCER_ID: Final = 2**62  # a client can make one up, and must not use up the rest
_END_OF_TIME_MS: Final = 2**63


def remove(node: Node, log: Log) -> None:
    """Delete a log that has no place on this broker, or set it aside."""
    topic, index = log.directory.key
    if node.folder.find(topic, index) is not log:
        return  # a later topic of its name has made room for itself
    with suppress(Refusal):  # storage has reported it, and the next start tries again
        if not log.directory.exists or _may_delete(node.metadata.image, node.id, log):
            node.folder.delete(topic, index)
        else:
            node.folder.set_aside(topic, index, _why_it_is_a_stray(node, log))


def remove_all_without_a_place(node: Node) -> None:
    for log in node.folder.logs():
        if not _has_a_place(node, log):
            remove(node, log)


async def reconcile(node: Node) -> None:
    """Make the metadata fit the logs where it can. For a broker that is registered and still fenced."""
    if strays := node.folder.strays:
        node.log.warning(
            "%d partition folder(s) are set aside, such as %s. `odradek adopt` brings them back; or delete them.",
            len(strays),
            strays[0],
        )
    try:
        read_checkpoint(node.env.disk, node.folder.path)
    except (ValueError, OSError) as error:
        node.log.warning("A copy of the metadata cannot be used, and is written again: %s", error)
    await _adopt(node)
    for log in node.folder.logs():
        _repair_topic_id(node, log)
    await _go_past_the_logs(node)
    # A replica whose folder is set aside starts empty, and must not be elected for what it used to hold.
    image = node.metadata.image
    emptied = [
        (image.topics[topic].id, index)
        for log in node.folder.logs()
        for topic, index in [log.directory.key]
        if _is_assigned(node, log) and not _has_a_place(node, log) and not _may_delete(image, node.id, log)
    ]
    if emptied:
        await _submit(node, LeaveIsr(node.id, emptied, lost_data=True))


def _is_assigned(node: Node, log: Log) -> bool:
    state = node.metadata.image.partition(*log.directory.key)
    return state is not None and node.id in state.replicas


def _has_a_place(node: Node, log: Log) -> bool:
    return _is_assigned(node, log) and node.metadata.image.topics[log.directory.key[0]].id == log.directory.topic_id


def _may_delete(image: MetadataImage, broker_id: int, log: Log) -> bool:
    topic_id, (name, index) = log.directory.topic_id, log.directory.key
    if topic_id is None or log.directory.is_imported:  # somebody has put an imported one here on purpose
        return False
    if (topic := image.topics_by_id.get(topic_id)) is None:
        return topic_id in image.deleted_topics and image.deleted_topics[topic_id].name == name
    if topic.name != name or index >= len(topic.partitions):
        return False
    return log.epochs.latest_epoch < dict(topic.partitions[index].removed).get(broker_id, -1)


def _why_it_is_a_stray(node: Node, log: Log) -> str:
    topic_id, (name, index) = log.directory.topic_id, log.directory.key
    topic = node.metadata.image.topics.get(name)
    if topic is None:
        return f"the metadata has no topic {name}"
    if topic_id is None:
        return f"its {METADATA} is missing or damaged"
    if topic_id != topic.id:
        return f"its {METADATA} gives the topic id {uuid_text(topic_id)}, and {name} has {uuid_text(topic.id)}"
    return f"the metadata does not assign partition {index} to broker {node.id}"


def _repair_topic_id(node: Node, log: Log) -> None:
    """Give a log the id of the topic of its name, if it has none, or one that differs by less than chance allows."""
    image, directory = node.metadata.image, log.directory
    topic = image.topics.get(directory.key[0])
    if topic is None or directory.topic_id == topic.id:
        return
    if directory.topic_id is None:
        is_this_topic = all(deleted.name != topic.name for deleted in image.deleted_topics.values())
    else:  # one character of the id's text lies in at most two of its bytes
        is_this_topic = sum(ours != its for ours, its in zip(topic.id, directory.topic_id, strict=True)) <= 2
    if is_this_topic:
        node.log.warning("%s/%s is missing or damaged, and is written again.", directory.path, METADATA)
        with suppress(Refusal):  # then it is set aside
            node.folder.claim(log, topic.id)


async def _adopt(node: Node) -> None:
    """Register the logs that `odradek adopt` has put here."""
    by_topic: dict[str, list[Log]] = {}
    for log in node.folder.logs():
        if log.directory.awaits_adoption:
            by_topic.setdefault(log.directory.key[0], []).append(log)
    for name, logs in by_topic.items():
        await _submit(node, RaiseEpochs({}, _next_producer_id(logs)))
        ids = [each for each in (logs[0].directory.topic_id, random_uuid(node.env.random)) if each]
        epochs = {log.directory.key[1]: log.epochs.latest_epoch for log in logs}
        try:
            (verdict,) = await _submit(node, AdoptLogs(node.id, name, ids, epochs))
        except Refusal as refusal:
            for log in logs:
                node.folder.set_aside(*log.directory.key, f"it cannot be adopted: {refusal.message}")
            continue
        for log in logs:
            # Its producers' ids may belong to others here, whose first batches would pass for repeats.
            log.expire_producers(lambda _: _END_OF_TIME_MS, 0)
            with log.directory.io():
                log.snapshots.remove(lambda _: True)
            node.folder.claim(log, verdict.topic_id)
            _report_open_transactions(node, log)
        node.log.info("Adopted %d partition(s) of %s, which has %d.", len(logs), name, verdict.partitions)


def _report_open_transactions(node: Node, log: Log) -> None:
    """They are left open, since a coordinator that is adopted too may have decided to commit them."""
    for producer in log.producers.all():
        if producer.transaction_start is not None:
            node.log.warning(
                "%s has an open transaction, which holds back read_committed consumers. If it outlasts its timeout, "
                "run: kafka-transactions.sh --bootstrap-server ADDRESS abort --topic %s --partition %d "
                "--start-offset %d",
                *(log.directory.path, *log.directory.key, producer.transaction_start),
            )


async def _go_past_the_logs(node: Node) -> None:
    """Raise the metadata's leader epochs and next producer id above those in the logs.

    The metadata can be older than the logs without a checkpoint that shows it. A producer that was given an id for
    the second time would have its first batches taken for repeats, and acknowledged without being written.
    """
    image, logs = node.metadata.image, node.folder.logs()
    ahead = {
        (image.topics[topic].id, index): log.epochs.latest_epoch
        for log in logs
        for topic, index in [log.directory.key]
        if _has_a_place(node, log) and log.epochs.latest_epoch > image.topics[topic].partitions[index].leader_epoch
    }
    if ahead:
        node.log.warning("%d log(s) in %s are ahead of the metadata's leader epochs.", len(ahead), node.folder.path)
    if ahead or _next_producer_id(logs) > image.next_producer_id:
        await _submit(node, RaiseEpochs(ahead, _next_producer_id(logs)))


def _next_producer_id(logs: list[Log]) -> int:
    ids = (producer.id for log in logs for producer in log.producers.all())
    return 1 + max((each for each in ids if each < _LARGEST_PRODUCER_ID), default=-1)


async def _submit(node: Node, command: Command) -> list[Verdict]:
    try:
        return await node.controller.submit(command)
    except Refusal as refusal:
        if refusal.code != ErrorCode.REQUEST_TIMED_OUT:
            raise
        raise StoreError(f"broker {node.id} cannot account for the logs in {node.folder.path}: {refusal}") from None
