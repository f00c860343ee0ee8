"""WriteTxnMarkers: a coordinator ends a transaction in the partitions led here.

An administrator sends it too, to abort a transaction that no coordinator knows of any more (KIP-664).
"""

from odradek.broker.call import Call
from odradek.broker.coordination.markers import write_markers
from odradek.broker.dispatch import handles
from odradek.broker.pacing import Pace
from odradek.broker.security.access import Operation, Resource
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.write_txn_markers import (
    WritableTxnMarker,
    WritableTxnMarkerPartitionResult,
    WritableTxnMarkerResult,
    WritableTxnMarkerTopicResult,
    WriteTxnMarkersRequest,
    WriteTxnMarkersResponse,
)


@handles(WriteTxnMarkersRequest)
async def write_txn_markers(request: WriteTxnMarkersRequest, call: Call) -> WriteTxnMarkersResponse:
    cluster = Resource.cluster()
    is_allowed = call.allows(Operation.ALTER, cluster) or call.allows(Operation.CLUSTER_ACTION, cluster)
    pace = Pace()
    results = [await _write(marker, is_allowed, call, pace) for marker in request.markers]
    return WriteTxnMarkersResponse(markers=[result for result in results if result.topics])


async def _write(marker: WritableTxnMarker, is_allowed: bool, call: Call, pace: Pace) -> WritableTxnMarkerResult:
    partitions = dict.fromkeys((topic.name, index) for topic in marker.topics for index in topic.partition_indexes)
    if not is_allowed:
        codes = dict.fromkeys(partitions, ErrorCode.CLUSTER_AUTHORIZATION_FAILED)
    elif marker.producer_id < 0 or marker.producer_epoch == -1:
        # There is no such producer. Kafka fails as it builds the marker, which it does only for a partition it has.
        has_any = any(call.node.replicas.get(*partition) for partition in partitions)
        code = ErrorCode.UNKNOWN_SERVER_ERROR if has_any else ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
        codes = dict.fromkeys(partitions, code)
    else:
        codes = await write_markers(call.node, marker, partitions)
    results: dict[str, list[WritableTxnMarkerPartitionResult]] = {}
    async for topic, index in pace.over(partitions):
        result = WritableTxnMarkerPartitionResult(partition_index=index, error_code=codes[topic, index])
        results.setdefault(topic, []).append(result)
    topics = [WritableTxnMarkerTopicResult(name=name, partitions=each) for name, each in results.items()]
    return WritableTxnMarkerResult(producer_id=marker.producer_id, topics=topics)
