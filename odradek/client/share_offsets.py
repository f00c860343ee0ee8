"""Where a share group stands in its partitions (KIP-932). Its records before a start offset are done with."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import check
from odradek.client.topic_partition import TopicPartition, by_topic
from odradek.wire.messages.alter_share_group_offsets import (
    AlterShareGroupOffsetsRequest,
    AlterShareGroupOffsetsRequestPartition,
    AlterShareGroupOffsetsRequestTopic,
    AlterShareGroupOffsetsResponse,
)
from odradek.wire.messages.delete_share_group_offsets import (
    DeleteShareGroupOffsetsRequest,
    DeleteShareGroupOffsetsRequestTopic,
    DeleteShareGroupOffsetsResponse,
)
from odradek.wire.messages.describe_share_group_offsets import (
    DescribeShareGroupOffsetsRequest,
    DescribeShareGroupOffsetsRequestGroup,
    DescribeShareGroupOffsetsResponse,
)


class SharePosition(NamedTuple):
    """All are None in a partition that no member has fetched from yet."""

    start_offset: int | None
    leader_epoch: int | None
    lag: int | None  # the records from there on that are not yet done with


async def share_positions(cluster: ClusterClient, group: str) -> dict[TopicPartition, SharePosition]:
    def read(response: DescribeShareGroupOffsetsResponse) -> dict[TopicPartition, SharePosition]:
        positions = {}
        for answer in response.groups:
            check(answer.error_code, f"group {group!r}", answer.error_message)
            for topic in answer.topics:
                for one in topic.partitions:
                    tp = TopicPartition(topic.topic_name, one.partition_index)
                    check(one.error_code, f"group {group!r}, {tp}", one.error_message)
                    numbers = (one.start_offset, one.leader_epoch, one.lag)
                    positions[tp] = SharePosition(*(n if min(n, one.start_offset) >= 0 else None for n in numbers))
        return dict(sorted(positions.items()))

    asked = DescribeShareGroupOffsetsRequestGroup(group_id=group, topics=None)
    return await cluster.at_coordinator(group, DescribeShareGroupOffsetsRequest(groups=[asked]), read)


async def alter_share_offsets(cluster: ClusterClient, group: str, offsets: Mapping[TopicPartition, int]) -> None:
    """Set an empty group's start offsets. It forgets what it was delivered there."""

    def read(response: AlterShareGroupOffsetsResponse) -> None:
        check(response.error_code, f"group {group!r}", response.error_message)
        for topic in response.responses:
            for one in topic.partitions:
                tp = TopicPartition(topic.topic_name, one.partition_index)
                check(one.error_code, f"group {group!r}, {tp}", one.error_message)

    topics = [
        AlterShareGroupOffsetsRequestTopic(
            topic_name=name,
            partitions=[
                AlterShareGroupOffsetsRequestPartition(partition_index=at.partition, start_offset=offsets[at])
                for at in own
            ],
        )
        for name, own in by_topic(offsets)
    ]
    await cluster.at_coordinator(group, AlterShareGroupOffsetsRequest(group_id=group, topics=topics), read)


async def delete_share_offsets(cluster: ClusterClient, group: str, topics: Iterable[str]) -> None:
    def read(response: DeleteShareGroupOffsetsResponse) -> None:
        check(response.error_code, f"group {group!r}", response.error_message)
        for topic in response.responses:
            check(topic.error_code, f"group {group!r}, topic {topic.topic_name!r}", topic.error_message)

    asked = [DeleteShareGroupOffsetsRequestTopic(topic_name=name) for name in topics]
    await cluster.at_coordinator(group, DeleteShareGroupOffsetsRequest(group_id=group, topics=asked), read)
