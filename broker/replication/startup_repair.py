"""Deals at a start with the damage whose remedy depends on whether a partition has other replicas."""

from contextlib import suppress

from odradek.broker.metadata.context import BrokerContext
from odradek.storage.log_dir import LogDir
from odradek.wire.errors import Refusal


def repair_at_start(broker: BrokerContext, log_dir: LogDir) -> None:
    """Call before the broker leads, follows, or tells the controller where its logs end."""
    _drop_unconfirmed_epochs(broker, log_dir)
    _recreate_missing_logs(broker, log_dir)


def _drop_unconfirmed_epochs(broker: BrokerContext, log_dir: LogDir) -> None:
    """Cut off an unsynced last batch whose leader epoch may be damaged, if another replica can be elected.

    An epoch that is too high would win the comparison of logs, and committed records would be cut from the others.
    Without such a replica the batch stays: its records pass their CRC, and there is no election to win.
    """
    image = broker.metadata.image
    for log in log_dir.logs():
        offset, (topic, index) = log.unconfirmed_epoch_offset, log.directory.key
        state = image.partition(topic, index)
        if offset is None or state is None or image.topics[topic].id != log.directory.topic_id:
            continue
        if broker.id in state.replicas and {*state.isr, *state.elr, *state.last_known_elr} - {broker.id}:
            broker.log.warning(
                "%r is cut at offset %d: its last batch was not known to be synced, and has an unknown leader epoch.",
                *(log.directory.path, offset),
            )
            with suppress(Refusal):  # storage has reported it
                log.truncate_to(offset)


def _recreate_missing_logs(broker: BrokerContext, log_dir: LogDir) -> None:
    """Keep the offsets of a partition whose only replica has lost its folder. Any other is copied from its leader.

    The checkpoints hold no topic ids. So after a crash, an entry may be that of a deleted topic of the same name.
    """
    image = broker.metadata.image
    deleted = {topic.name for topic in image.deleted_topics.values()}
    for topic, index in list(log_dir.missing):
        state = image.partition(topic, index)
        is_this_topic = topic not in deleted or log_dir.stopped_cleanly
        if state is not None and state.replicas == (broker.id,) and is_this_topic:
            with suppress(Refusal):  # storage has reported it
                log_dir.recreate_missing(topic, index, image.topics[topic].id)
