"""Deleting records from the start of partitions (KIP-107)."""

from collections.abc import Iterable, Mapping

from odradek.client.addresses import Address
from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import NEW_PARTITION, check
from odradek.client.offsets import Offsets
from odradek.client.topic_partition import TopicPartition, by_topic
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.delete_records import DeleteRecordsPartition, DeleteRecordsRequest, DeleteRecordsTopic

HIGH_WATERMARK = -1

_REASONS: dict[int, str] = {
    ErrorCode.POLICY_VIOLATION: "records can be deleted only where cleanup.policy includes delete",
    ErrorCode.OFFSET_OUT_OF_RANGE: "that offset is past its end",
}


async def delete_records(cluster: ClusterClient, before: Mapping[TopicPartition, int]) -> Offsets:
    """Delete each partition's records before an offset, and return where the logs start afterwards."""
    due, starts = set(before), {}

    async def visit(leader: Address, led: list[TopicPartition]) -> None:
        topics = [
            DeleteRecordsTopic(
                name=name,
                partitions=[DeleteRecordsPartition(partition_index=at.partition, offset=before[at]) for at in own],
            )
            for name, own in by_topic(led)
        ]
        request = DeleteRecordsRequest(topics=topics, timeout_ms=cluster.broker_timeout_ms)
        for topic in (await cluster.ask(leader, request)).topics:
            for answer in topic.partitions:
                tp = TopicPartition(topic.name, answer.partition_index)
                check(answer.error_code, str(tp), _REASONS.get(answer.error_code), NEW_PARTITION)
                starts[tp] = answer.low_watermark
                due.discard(tp)
        due.difference_update(led)

    await cluster.at_leaders(due, visit)
    return dict(sorted(starts.items()))


async def empty_topic(cluster: ClusterClient, name: str, indexes: Iterable[int] = ()) -> Offsets:
    """Delete all records of a topic, or of some of its partitions. Its settings and its groups' offsets stay."""
    await cluster.require([name])
    return await delete_records(cluster, dict.fromkeys(cluster.partitions_of(name, indexes), HIGH_WATERMARK))
