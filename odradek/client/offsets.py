"""Offsets in a partition's log, and those that a group has committed."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from odradek.client.addresses import Address
from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import NEW_PARTITION, check
from odradek.client.topic_partition import TopicPartition, by_topic
from odradek.wire.messages.list_offsets import ListOffsetsPartition, ListOffsetsRequest, ListOffsetsTopic
from odradek.wire.messages.offset_commit import (
    OffsetCommitRequest,
    OffsetCommitRequestPartition,
    OffsetCommitRequestTopic,
    OffsetCommitResponse,
)
from odradek.wire.messages.offset_fetch import OffsetFetchRequest, OffsetFetchResponse

EARLIEST, LATEST = -2, -1

Offsets = dict[TopicPartition, int]


class Commit(NamedTuple):
    offset: int
    leader_epoch: int | None


async def offsets_at(
    cluster: ClusterClient, partitions: Iterable[TopicPartition], when: int, committed_only: bool = False
) -> Offsets:
    """Look up offsets with ListOffsets.

    `when` is EARLIEST, LATEST or a time in ms. Past the newest record's time is the end of the log.
    """
    due = set(partitions)
    found: Offsets = {}

    async def visit(leader: Address, led: list[TopicPartition]) -> None:
        topics = [
            ListOffsetsTopic(
                name=name, partitions=[ListOffsetsPartition(partition_index=at.partition, timestamp=when) for at in own]
            )
            for name, own in by_topic(led)
        ]
        request = ListOffsetsRequest(
            replica_id=-1, isolation_level=int(committed_only), topics=topics, timeout_ms=cluster.broker_timeout_ms
        )
        for topic in (await cluster.ask(leader, request)).topics:
            for answer in topic.partitions:
                tp = TopicPartition(topic.name, answer.partition_index)
                check(answer.error_code, str(tp), also_retriable=NEW_PARTITION)
                found[tp] = answer.offset
        due.difference_update(led)

    # The ends come first: a record written between the two questions must not be passed over.
    ends = await offsets_at(cluster, due, LATEST, committed_only) if when >= 0 else {}
    await cluster.at_leaders(due, visit)
    return ends | {tp: offset for tp, offset in found.items() if offset >= 0}


async def committed_offsets(cluster: ClusterClient, group: str, stable: bool = False) -> Offsets:
    return {tp: commit.offset for tp, commit in (await commits_of(cluster, group, stable)).items()}


async def commits_of(cluster: ClusterClient, group: str, stable: bool = False) -> dict[TopicPartition, Commit]:
    """Fetch a group's committed offsets.

    `stable` waits for transactions that have committed offsets and not yet ended (KIP-447).
    """

    def read(response: OffsetFetchResponse) -> dict[TopicPartition, Commit]:
        check(response.error_code, f"group {group!r}")
        commits = {}
        for topic in response.topics:
            for answer in topic.partitions:
                tp, epoch = TopicPartition(topic.name, answer.partition_index), answer.committed_leader_epoch
                check(answer.error_code, f"group {group!r}, {tp}")
                if answer.committed_offset >= 0:
                    commits[tp] = Commit(answer.committed_offset, epoch if epoch >= 0 else None)
        return commits

    request = OffsetFetchRequest(group_id=group, topics=None, require_stable=stable)
    return await cluster.at_coordinator(group, request, read)


async def commit_offsets(
    cluster: ClusterClient, group: str, offsets: Mapping[TopicPartition, int], member_id: str = "", generation: int = -1
) -> None:
    """Commit a group's offsets. With no member, only a group that has none takes them."""

    def read(response: OffsetCommitResponse) -> None:
        for topic in response.topics:
            for answer in topic.partitions:
                check(answer.error_code, f"group {group!r}, {TopicPartition(topic.name, answer.partition_index)}")

    topics = [
        OffsetCommitRequestTopic(
            name=name,
            partitions=[
                OffsetCommitRequestPartition(partition_index=at.partition, committed_offset=offsets[at]) for at in own
            ],
        )
        for name, own in by_topic(offsets)
    ]
    request = OffsetCommitRequest(
        group_id=group, member_id=member_id, generation_id_or_member_epoch=generation, topics=topics
    )
    await cluster.at_coordinator(group, request, read)
