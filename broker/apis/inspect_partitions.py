"""InspectPartitions: the offsets, size and open transactions of partitions led here, for any broker's console."""

import trio

from odradek.broker.apis.helpers.inspection import first_timestamp, leader_log, read_range
from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.storage.log import Log
from odradek.wire.errors import Refusal
from odradek.wire.messages.inspect_partitions import (
    AskedPartition,
    Delivery,
    InspectedPartition,
    InspectPartitionsRequest,
    InspectPartitionsResponse,
    OpenTransaction,
)

_MOST_DELIVERIES = 20


@handles(InspectPartitionsRequest)
async def inspect_partitions(request: InspectPartitionsRequest, context: RequestContext) -> InspectPartitionsResponse:
    context.require(Operation.CLUSTER_ACTION, Resource.cluster())
    partitions = []
    async for asked in YieldBudget().over(request.partitions):
        try:
            partitions.append(_inspect(leader_log(context, asked.topic_id, asked.index), asked, request))
        except Refusal as refusal:
            partitions.append(InspectedPartition(error_code=refusal.code))
        if request.share_group is not None:
            _add_deliveries(partitions[-1], request.share_group, asked, context)
        if request.timestamp >= 0 or asked.low < asked.high:
            await trio.lowlevel.checkpoint()  # it read the log
    return InspectPartitionsResponse(partitions=partitions)


def _inspect(log: Log, asked: AskedPartition, request: InspectPartitionsRequest) -> InspectedPartition:
    inspected = InspectedPartition(
        start_offset=log.start_offset,
        last_stable_offset=log.last_stable_offset,
        high_watermark=log.high_watermark,
        end_offset=log.end_offset,
        size_bytes=log.size_bytes,
        open_transactions=_open_transactions(log) if log.last_stable_offset < log.high_watermark else [],
    )
    if request.timestamp >= 0:
        found = log.offset_for_time(request.timestamp)
        inspected.offset_for_time = min(found.offset, log.high_watermark) if found else log.high_watermark
    if batches := read_range(log, asked.low, asked.high, 1, request.backwards):
        inspected.next_timestamp = first_timestamp(batches[0][0], request.backwards)
    return inspected


def _add_deliveries(inspected: InspectedPartition, group: str, asked: AskedPartition, context: RequestContext) -> None:
    leader = context.services.share_partitions.get(group, (asked.topic_id, asked.index))
    if leader is None or not leader.is_loaded:
        return
    runs = leader.state.in_flight.runs
    inspected.deliveries_left_out = max(len(runs) - _MOST_DELIVERIES, 0)
    inspected.deliveries = [
        Delivery(
            first=run.first,
            last=run.last,
            state=run.state.name,
            delivery_count=run.delivery_count,
            member_id=run.lock.member_id if run.lock else "",
        )
        for run in runs[:_MOST_DELIVERIES]
    ]


def _open_transactions(log: Log) -> list[OpenTransaction]:
    return [
        OpenTransaction(
            producer_id=producer.id,
            producer_epoch=producer.epoch,
            coordinator_epoch=producer.coordinator_epoch,
            first_offset=producer.transaction_start,
            last_timestamp=producer.last_timestamp,
        )
        for producer in log.producers.all()
        if producer.transaction_start is not None
    ]
