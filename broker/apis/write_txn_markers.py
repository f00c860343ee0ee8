"""WriteTxnMarkers: a coordinator ends a transaction in the partitions led here.

An administrator sends it too, to abort a transaction that no coordinator knows of any more (KIP-664).
"""

from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.transactions.transaction import TopicPartition
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.write_txn_markers import (
    WritableTxnMarker,
    WritableTxnMarkerPartitionResult,
    WritableTxnMarkerResult,
    WritableTxnMarkerTopicResult,
    WriteTxnMarkersRequest,
    WriteTxnMarkersResponse,
)

_UNKNOWN_VERSION = -1


@handles(WriteTxnMarkersRequest)
async def write_txn_markers(request: WriteTxnMarkersRequest, context: RequestContext) -> WriteTxnMarkersResponse:
    cluster = Resource.cluster()
    is_allowed = context.allows(Operation.ALTER, cluster) or context.allows(Operation.CLUSTER_ACTION, cluster)
    budget = YieldBudget()
    codes: dict[int, dict[TopicPartition, ErrorCode]] = {}  # a producer is answered once, however many markers it has
    for marker in request.markers:
        codes.setdefault(marker.producer_id, {}).update(await _write(marker, is_allowed, context))
        await budget.step()
    return WriteTxnMarkersResponse(
        markers=[await _result(producer, each, budget) for producer, each in codes.items() if each]
    )


async def _write(
    marker: WritableTxnMarker, is_allowed: bool, context: RequestContext
) -> dict[TopicPartition, ErrorCode]:
    partitions = dict.fromkeys((topic.name, index) for topic in marker.topics for index in topic.partition_indexes)
    if not is_allowed:
        return dict.fromkeys(partitions, ErrorCode.CLUSTER_AUTHORIZATION_FAILED)
    unknown = dict.fromkeys(partitions, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)
    held = [partition for partition in partitions if context.services.replicas.get(*partition)]
    if marker.producer_id < 0 or marker.producer_epoch == -1:
        # There is no such producer. Kafka fails as it builds the marker, which it does only for a partition it has.
        return dict.fromkeys(partitions, ErrorCode.UNKNOWN_SERVER_ERROR) if held else unknown
    if marker.transaction_version == _UNKNOWN_VERSION:
        return unknown | dict.fromkeys(held, ErrorCode.UNKNOWN_SERVER_ERROR)  # it decides which epochs are stale
    return unknown | await context.services.transactions.markers.write(marker, partitions)


async def _result(
    producer_id: int, codes: dict[TopicPartition, ErrorCode], budget: YieldBudget
) -> WritableTxnMarkerResult:
    results: dict[str, list[WritableTxnMarkerPartitionResult]] = {}
    async for (topic, index), code in budget.over(codes.items()):
        results.setdefault(topic, []).append(WritableTxnMarkerPartitionResult(partition_index=index, error_code=code))
    topics = [WritableTxnMarkerTopicResult(name=name, partitions=each) for name, each in results.items()]
    return WritableTxnMarkerResult(producer_id=producer_id, topics=topics)
