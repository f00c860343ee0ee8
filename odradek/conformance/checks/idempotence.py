"""Producer ids and sequence numbers (KIP-98, KIP-360)."""

from odradek.conformance.check import check
from odradek.conformance.drivers.batches import batch, headers_in
from odradek.conformance.drivers.partitions import (
    Partition,
    missing_partition,
    new_partition,
    new_partitions,
    shared_partition,
)
from odradek.conformance.drivers.producers import Idempotent, new_idempotent
from odradek.conformance.matching import at_least, other_than
from odradek.conformance.probe import Probe
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.init_producer_id import InitProducerIdRequest

_LAST_SEQUENCE = 2**31 - 1


async def _started(t: Probe, batches: int = 1) -> tuple[Partition, Idempotent]:
    """A producer that has written that many batches of two records."""
    partition, producer = await new_partition(t), await new_idempotent(t)
    return await partition.fill(*(producer.batch(2 * number, 2) for number in range(batches))), producer


@check("InitProducerId")
async def fresh_id(t: Probe) -> None:
    """Without a transactional id, each request gets a producer id of its own at epoch 0."""
    first = t.expect(
        await t.ask(InitProducerIdRequest(transactional_id=None)), producer_id=at_least(0), producer_epoch=0
    )
    for broker in t.target.brokers:
        second = await t.ask(InitProducerIdRequest(transactional_id=None), broker)
        t.expect(second, producer_id=other_than(-1, first.producer_id), producer_epoch=0)


@check("InitProducerId 3+")
async def current_id_is_not_bumped(t: Probe) -> None:
    """Without a transactional id, a producer that sends its id and epoch gets a new id."""
    producer = await new_idempotent(t)
    request = InitProducerIdRequest(transactional_id=None, producer_id=producer.id, producer_epoch=producer.epoch)
    t.expect(await t.ask(request), producer_id=other_than(-1, producer.id), producer_epoch=0)


@check("InitProducerId")
async def empty_transactional_id(t: Probe) -> None:
    """An empty transactional id, unlike a null one, gets INVALID_REQUEST."""
    t.expect(
        await t.ask(InitProducerIdRequest(transactional_id="", transaction_timeout_ms=1000)),
        ErrorCode.INVALID_REQUEST,
        producer_id=-1,
    )


@check("InitProducerId 3+")
async def id_without_epoch(t: Probe) -> None:
    """A producer id without an epoch, or the reverse, gets INVALID_REQUEST."""
    t.expect(await t.ask(InitProducerIdRequest(transactional_id=None, producer_id=5)), ErrorCode.INVALID_REQUEST)
    t.expect(await t.ask(InitProducerIdRequest(transactional_id=None, producer_epoch=0)), ErrorCode.INVALID_REQUEST)


@check("Produce", needs="Fetch, InitProducerId")
async def producer_fields_are_kept(t: Probe) -> None:
    """A stored batch keeps its producer id, epoch and sequence."""
    partition, producer = await _started(t, 2)
    stored = [
        (each.producer_id, each.producer_epoch, each.base_sequence) for each in headers_in(await partition.read())
    ]
    t.equal("producer fields", stored, [(producer.id, producer.epoch, 0), (producer.id, producer.epoch, 2)])


@check("Produce", needs="ListOffsets, InitProducerId")
async def duplicate(t: Probe) -> None:
    """A batch that is sent again succeeds with its first offset, and is not written twice."""
    partition, producer = await _started(t, 2)
    t.expect(await partition.produce(producer.batch(2, 2)), base_offset=2)
    await partition.expect_end(4)


@check("Produce", needs="ListOffsets, InitProducerId")
async def five_batches_remembered(t: Probe) -> None:
    """Each of a producer's last five batches is recognised as a duplicate."""
    partition, producer = await _started(t, 6)
    for sequence in (2, 10, 6):
        t.expect(await partition.produce(producer.batch(sequence, 2)), base_offset=sequence)
    await partition.expect_end(12)


@check("Produce", needs="InitProducerId")
async def sixth_batch_forgotten(t: Probe) -> None:
    """A batch older than the last five gets OUT_OF_ORDER_SEQUENCE_NUMBER."""
    partition, producer = await _started(t, 6)
    t.expect(await partition.produce(producer.batch(0, 2)), ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER)


@check("Produce", needs="InitProducerId")
async def gap(t: Probe) -> None:
    """A gap gets OUT_OF_ORDER_SEQUENCE_NUMBER, and the right sequence is still taken."""
    partition, producer = await _started(t)
    t.expect(await partition.produce(producer.batch(3)), ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER, base_offset=-1)
    t.expect(await partition.produce(producer.batch(2)), base_offset=2)


@check("Produce", needs="InitProducerId")
async def overlap(t: Probe) -> None:
    """A batch that only overlaps an earlier one is no duplicate, and gets OUT_OF_ORDER_SEQUENCE_NUMBER."""
    partition, producer = await _started(t)
    for sequence, count in ((0, 3), (1, 1)):
        t.expect(await partition.produce(producer.batch(sequence, count)), ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER)


@check("Produce", needs="InitProducerId")
async def unknown_producer_starts_anywhere(t: Probe) -> None:
    """A producer that the partition does not know may start at any sequence."""
    partition, producer = await new_partition(t), await new_idempotent(t)
    t.expect(await partition.produce(producer.batch(41)), base_offset=0)
    t.expect(await partition.produce(producer.batch(42)), base_offset=1)


@check("Produce", needs="InitProducerId")
async def own_epoch_bump(t: Probe) -> None:
    """A producer may raise its own epoch, if it starts again at sequence 0."""
    partition, producer = await _started(t)
    t.expect(await partition.produce(producer.batch(2, epoch=3)), ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER)
    t.expect(await partition.produce(producer.batch(0, 2, epoch=3)), base_offset=2)


@check("Produce", needs="InitProducerId")
async def old_epoch(t: Probe) -> None:
    """An epoch below the last one written gets INVALID_PRODUCER_EPOCH."""
    partition, producer = await _started(t)
    await partition.fill(producer.batch(0, epoch=1))
    t.expect(await partition.produce(producer.batch(2)), ErrorCode.INVALID_PRODUCER_EPOCH)


@check("Produce", needs="ListOffsets, InitProducerId")
async def sequence_wraps(t: Probe) -> None:
    """After 2^31-1 the next sequence is 0, inside a batch too."""
    partition, first, second = await new_partition(t), await new_idempotent(t), await new_idempotent(t)
    for each in (first.batch(_LAST_SEQUENCE), first.batch(0), second.batch(_LAST_SEQUENCE, 3), second.batch(2)):
        t.expect(await partition.produce(each))
    await partition.expect_end(6)


@check("Produce", needs="InitProducerId")
async def negative_sequence(t: Probe) -> None:
    """A batch with a producer id and no sequence gets INVALID_RECORD."""
    partition, producer = await shared_partition(t), await new_idempotent(t)
    t.expect(await partition.produce(producer.batch(-1)), ErrorCode.INVALID_RECORD)


@check("Produce", needs="InitProducerId")
async def sequences_are_separate(t: Probe) -> None:
    """Each producer has its own sequence in each partition."""
    partitions = await new_partitions(t, 2)
    for offset in (0, 1):
        producer = await new_idempotent(t)
        for partition in partitions:
            t.expect(await partition.produce(producer.batch(0)), base_offset=offset)


@check("Produce", needs="DeleteRecords, InitProducerId")
async def state_outlives_records(t: Probe) -> None:
    """Deleting a producer's records does not make the partition forget its sequence."""
    partition, producer = await _started(t)
    t.given(await partition.delete_before(2), "delete records")
    t.expect(await partition.produce(producer.batch(7)), ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER)
    t.expect(await partition.produce(producer.batch(2)), base_offset=2)


@check("Produce")
async def no_producer_no_deduplication(t: Probe) -> None:
    """Without a producer id, equal batches are all written."""
    partition, same = await new_partition(t), batch()
    for offset in (0, 1):
        t.expect(await partition.produce(same), base_offset=offset)


@check("DescribeProducers", needs="Produce, InitProducerId")
async def describe_producers(t: Probe) -> None:
    """DescribeProducers tells each producer's epoch and last sequence."""
    partition, producer = await _started(t, 2)
    state = t.only(t.expect(await partition.producers()).active_producers)
    t.expect(
        state,
        producer_id=producer.id,
        producer_epoch=0,
        last_sequence=3,
        current_txn_start_offset=-1,
        coordinator_epoch=-1,
    )


@check("DescribeProducers", needs="Produce")
async def describe_no_producers(t: Probe) -> None:
    """Writes without a producer id leave no producer to describe."""
    t.expect(await (await (await new_partition(t)).fill(batch())).producers(), active_producers=[])


@check("DescribeProducers")
async def describe_unknown_partition(t: Probe) -> None:
    """An unknown topic or partition gets UNKNOWN_TOPIC_OR_PARTITION."""
    for partition in (missing_partition(t), (await shared_partition(t)).sibling(9999)):
        t.expect(await partition.producers(), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)
