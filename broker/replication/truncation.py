"""Gets a follower back onto its leader's history, by truncating its log or starting it again.

It never cuts to its own high watermark: that trails the leader's by a round trip, so committed records would go.
"""

from __future__ import annotations

from collections.abc import Callable

from odradek.broker.metadata.context import BrokerContext
from odradek.broker.network.client import Client
from odradek.broker.replication.offset_lookup import EARLIEST
from odradek.broker.replication.partition import Partition
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.fetch import EpochEndOffset
from odradek.wire.messages.list_offsets import ListOffsetsPartition, ListOffsetsRequest, ListOffsetsTopic


def truncate_to_common_history(broker: BrokerContext, partition: Partition, leaders: EpochEndOffset) -> None:
    """Cut off what the leader lacks.

    `leaders` is the leader's last epoch that is no later than ours, and where it ended there (KIP-101).

    Both logs agree at most up to the earlier of its two ends. If we never had that epoch, this cuts to the end of
    the one before, and the next fetch asks about that one (KIP-279).
    """
    log = partition.log
    _, own_end = log.epochs.end_of(leaders.epoch, log.end_offset)
    offset = leaders.end_offset if own_end < 0 else min(own_end, leaders.end_offset)
    if offset < log.high_watermark:
        broker.log.warning(
            "%s: the new leader lacks the committed offsets %d to %d. They are lost.",
            *(partition.name, offset, log.high_watermark - 1),
        )
    elif offset < log.end_offset:
        broker.log.info("%s: dropping the offsets from %d on, which the new leader lacks.", partition.name, offset)
    partition.truncate_to(offset)


async def restart_within_leader(
    broker: BrokerContext, partition: Partition, leader: Client, still_following: Callable[[], bool]
) -> bool:
    """Start again within the leader's log, usually because retention has deleted what would come next.

    Returns whether our log now ends somewhere else.
    """
    question = ListOffsetsPartition(
        partition_index=partition.index, current_leader_epoch=partition.leader_epoch, timestamp=EARLIEST
    )
    topics = [ListOffsetsTopic(name=partition.topic, partitions=[question])]
    response = await leader.request(ListOffsetsRequest(replica_id=broker.id, topics=topics))
    answer = response.topics[0].partitions[0]
    if answer.error_code:
        raise Refusal(ErrorCode(answer.error_code))
    log = partition.log
    if not still_following() or log.end_offset == answer.offset:
        return False
    if log.end_offset > answer.offset and log.start_offset < log.end_offset:
        return False  # a log that has records and reaches the leader's start is left for the epochs to judge
    broker.log.info("%s: starting again at offset %d, where the leader's log starts.", partition.name, answer.offset)
    partition.restart_at(answer.offset)
    return True
