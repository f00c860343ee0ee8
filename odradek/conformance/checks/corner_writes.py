"""Writes and transactions on which generated scripts showed brokers to differ. Most have two faults at once."""

from odradek.conformance.check import check
from odradek.conformance.drivers.batches import altered, batch
from odradek.conformance.drivers.partitions import new_partition, new_partitions, shared_partition
from odradek.conformance.drivers.producers import new_idempotent, new_transactional
from odradek.conformance.matching import one_of
from odradek.conformance.probe import Probe
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.add_partitions_to_txn import AddPartitionsToTxnRequest, AddPartitionsToTxnTopic
from odradek.wire.messages.write_txn_markers import WritableTxnMarker, WritableTxnMarkerTopic, WriteTxnMarkersRequest

_TRANSACTIONS = "InitProducerId, AddPartitionsToTxn"
_NOT_ADDED = one_of(ErrorCode.INVALID_TXN_STATE, ErrorCode.TRANSACTION_ABORTABLE)


def _transactional_batch(producer_id: int, epoch: int = 0) -> bytes:
    return batch(producer_id=producer_id, producer_epoch=epoch, base_sequence=0, transactional=True)


@check("Produce")
async def framing_before_acks(t: Probe) -> None:
    """Two batches for a partition get INVALID_RECORD even if `acks` is wrong too."""
    t.expect(await (await shared_partition(t)).produce(batch() * 2, acks=2), ErrorCode.INVALID_RECORD)


@check("Produce", needs="InitProducerId")
async def transaction_before_acks(t: Probe) -> None:
    """A write under another's transactional id gets INVALID_PRODUCER_ID_MAPPING even if `acks` is wrong too."""
    owner, other = await new_transactional(t), await new_idempotent(t)
    partition = await shared_partition(t)
    answer = await partition.produce(_transactional_batch(other.id), acks=2, transactional_id=owner.name)
    t.expect(answer, ErrorCode.INVALID_PRODUCER_ID_MAPPING)


@check("Produce", needs="InitProducerId")
async def one_batch_without_its_transactional_id(t: Probe) -> None:
    """A transactional batch, sound or not, fails every partition of a request that has no transactional id."""
    first, second = await new_partitions(t, 2)
    request = first.produce_request(batch())
    damaged = altered(_transactional_batch((await new_idempotent(t)).id), last_offset_delta=1)
    request.topic_data[0].partition_data += second.produce_data(damaged).partition_data
    results = t.only((await t.ask(request, first.broker)).responses).partition_responses
    t.equal("the errors", [each.error_code for each in results], [ErrorCode.TRANSACTIONAL_ID_AUTHORIZATION_FAILED] * 2)
    await first.expect_end(0)


@check("Produce", needs="Fetch", only="4.4")
async def transactional_batch_without_a_producer(t: Probe) -> None:
    """A batch that is marked transactional but has no producer id is written, and opens no transaction."""
    partition = await new_partition(t)
    t.expect(await partition.produce(_transactional_batch(-1, -1), transactional_id=t.name("txn")), base_offset=0)
    t.expect(await partition.fetch(isolation_level=1), last_stable_offset=1)


@check("Produce 3-11", needs=_TRANSACTIONS)
async def batch_behind_one_that_was_not_verified(t: Probe) -> None:
    """After a transaction's first batch was refused as not added, a later one is OUT_OF_ORDER_SEQUENCE_NUMBER."""
    producer, partition = await new_transactional(t), await new_partition(t)
    t.expect(await producer.produce(partition, sequence=3), _NOT_ADDED)
    t.given(await producer.add(partition), "add a partition to a transaction")
    t.expect(await producer.produce(partition, sequence=4), ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER)
    t.expect(await producer.produce(partition, sequence=3), base_offset=0)


@check("AddPartitionsToTxn 0-3", needs="InitProducerId")
async def added_partitions_are_mirrored(t: Probe) -> None:
    """AddPartitionsToTxn answers a repeated partition twice, and a topic with no partition too."""
    producer, partition = await new_transactional(t), await shared_partition(t)
    t.created.open_transactions[producer.name] = producer.broker
    request = AddPartitionsToTxnRequest(
        v3_and_below_transactional_id=producer.name,
        v3_and_below_producer_id=producer.id,
        v3_and_below_producer_epoch=producer.epoch,
        v3_and_below_topics=[
            AddPartitionsToTxnTopic(name=partition.name, partitions=[partition.index] * 2),
            AddPartitionsToTxnTopic(name=t.name("topic"), partitions=[]),
        ],
    )
    topics = (await t.ask(request, producer.broker)).results_by_topic_v3_and_below
    codes = [[each.partition_error_code for each in topic.results_by_partition] for topic in topics]
    t.equal("the errors by topic", codes, [[ErrorCode.NONE] * 2, []])


@check("Produce", needs="InitProducerId")
async def producer_without_an_epoch(t: Probe) -> None:
    """After a batch with epoch -1 the producer is as good as unknown, so any sequence may follow."""
    producer, partition = await new_idempotent(t), await new_partition(t)
    t.expect(await partition.produce(producer.batch(0, epoch=-1)), base_offset=0)
    t.expect(await partition.produce(producer.batch(4)), base_offset=1)


@check("WriteTxnMarkers", needs="InitProducerId")
async def marker_with_an_epoch_below_minus_one(t: Probe) -> None:
    """Even a producer's first marker is stale if its own epoch, or its coordinator's, is below -1."""
    producer, partition = await new_idempotent(t), await new_partition(t)
    topics = [WritableTxnMarkerTopic(name=partition.name, partition_indexes=[partition.index])]
    for epoch, coordinator_epoch, error in (
        (-2, 0, ErrorCode.INVALID_PRODUCER_EPOCH),
        (0, -2, ErrorCode.TRANSACTION_COORDINATOR_FENCED),
    ):
        marker = WritableTxnMarker(
            producer_id=producer.id, producer_epoch=epoch, coordinator_epoch=coordinator_epoch, topics=topics
        )
        answer = await t.ask(WriteTxnMarkersRequest(markers=[marker]), partition.broker)
        t.expect(t.only(t.only(t.only(answer.markers).topics).partitions), error)


@check("WriteTxnMarkers", needs="InitProducerId")
async def two_markers_of_one_producer(t: Probe) -> None:
    """A producer that has two markers in a request is answered once, for the partitions of both."""
    producer, partitions = await new_idempotent(t), await new_partitions(t, 2)
    markers = [
        WritableTxnMarker(
            producer_id=producer.id, topics=[WritableTxnMarkerTopic(name=each.name, partition_indexes=[each.index])]
        )
        for each in partitions
    ]
    answer = await t.ask(WriteTxnMarkersRequest(markers=markers), partitions[0].broker)
    results = t.only(t.only(answer.markers).topics).partitions
    t.equal("the errors", [each.error_code for each in results], [ErrorCode.NONE] * 2)


@check("WriteTxnMarkers 2+", needs="InitProducerId", only="4.4")
async def marker_of_an_unknown_version(t: Probe) -> None:
    """A marker with transaction version -1 is refused."""
    producer, partition = await new_idempotent(t), await new_partition(t)
    topics = [WritableTxnMarkerTopic(name=partition.name, partition_indexes=[partition.index])]
    marker = WritableTxnMarker(producer_id=producer.id, topics=topics, transaction_version=-1)
    answer = await t.ask(WriteTxnMarkersRequest(markers=[marker]), partition.broker)
    refused = one_of(ErrorCode.UNKNOWN_SERVER_ERROR, ErrorCode.INVALID_REQUEST)
    t.expect(t.only(t.only(t.only(answer.markers).topics).partitions), refused)
