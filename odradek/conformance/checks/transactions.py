"""The transaction coordinator: starting, adding, ending and fencing, in both protocols (KIP-98, KIP-890)."""

from typing import Any

import trio

from odradek.conformance.check import check
from odradek.conformance.drivers.batches import batch
from odradek.conformance.drivers.groups import new_group, short_ms
from odradek.conformance.drivers.partitions import LATEST, READ_COMMITTED, Partition, new_partition, shared_partition
from odradek.conformance.drivers.producers import (
    Idempotent,
    Transactional,
    fenced,
    long_transaction_ms,
    new_idempotent,
    new_transactional,
    unknown_transactional,
)
from odradek.conformance.matching import at_least, one_of, other_than
from odradek.conformance.probe import Probe
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.add_offsets_to_txn import AddOffsetsToTxnRequest
from odradek.wire.messages.add_partitions_to_txn import AddPartitionsToTxnRequest
from odradek.wire.messages.end_txn import EndTxnRequest
from odradek.wire.messages.init_producer_id import InitProducerIdRequest
from odradek.wire.messages.list_transactions import ListTransactionsRequest
from odradek.wire.messages.produce import ProduceRequest

_TIMEOUT_SWEEP_S = 12  # Kafka looks for timed-out transactions every 10 s


async def _open(t: Probe, **options: Any) -> tuple[Transactional, Partition]:
    """A transaction with one record."""
    partition, producer = await new_partition(t), await new_transactional(t, **options)
    await producer.write(partition)
    return producer, partition


async def _superseded(t: Probe) -> Transactional:
    producer = await new_transactional(t)
    zombie = producer.zombie()
    t.given(await producer.init(), "start the producer again")
    return zombie


@check("InitProducerId")
async def init_raises_the_epoch(t: Probe) -> None:
    """A transactional id starts at epoch 0, and each restart keeps its producer id and raises the epoch."""
    producer = await unknown_transactional(t)
    first = t.expect(await producer.init(), producer_id=at_least(0), producer_epoch=0)
    t.expect(await producer.init(), producer_id=first.producer_id, producer_epoch=1)


@check("InitProducerId 4", long=True)
async def epochs_run_out(t: Probe) -> None:
    """After epoch 32,766 a restart gets a new producer id at epoch 0. The last epoch is kept for fencing."""
    producer = await new_transactional(t)
    first_id = producer.id
    for epoch in range(1, 2**15 - 1):
        t.exchanges.clear()  # each look among them would cost more than the one before
        t.expect(await producer.init(), producer_id=first_id, producer_epoch=epoch)
    t.expect(await producer.init(), producer_id=other_than(first_id, -1), producer_epoch=0)


@check("InitProducerId")
async def timeout_bounds(t: Probe) -> None:
    """A timeout that is not positive, or above the broker's maximum, gets INVALID_TRANSACTION_TIMEOUT."""
    producer, longest = await unknown_transactional(t), t.setting("transaction.max.timeout.ms", 900_000)
    for timeout_ms in (0, -1, *([longest + 1] if longest < 2**31 - 1 else [])):
        t.expect(await producer.init(timeout_ms), ErrorCode.INVALID_TRANSACTION_TIMEOUT, producer_id=-1)
    t.expect(await producer.init(longest))


@check("InitProducerId 3+")
async def own_bump(t: Probe) -> None:
    """A producer that sends its id and epoch gets the next epoch, and a retry gets the same (KIP-360)."""
    producer = await new_transactional(t)
    for _ in range(2):
        t.expect(await producer.init(producer_id=producer.id, producer_epoch=0), producer_epoch=1)


@check("InitProducerId 3+")
async def zombie_cannot_bump(t: Probe) -> None:
    """An epoch that was superseded gets INVALID_PRODUCER_EPOCH, or from v4 PRODUCER_FENCED."""
    zombie = await _superseded(t)
    t.expect(await zombie.init(producer_id=zombie.id, producer_epoch=zombie.epoch), fenced(t, InitProducerIdRequest, 4))


@check("InitProducerId", needs="Produce, Fetch, ListOffsets, AddPartitionsToTxn")
async def init_aborts(t: Probe) -> None:
    """A restart aborts the open transaction, and answers CONCURRENT_TRANSACTIONS until it has."""
    producer, partition = await _open(t)
    request = InitProducerIdRequest(transactional_id=producer.name, transaction_timeout_ms=long_transaction_ms(t))
    t.equal(
        "first answer",
        (await t.ask(request, producer.broker, once=True)).error_code,
        one_of(ErrorCode.CONCURRENT_TRANSACTIONS, ErrorCode.NONE),
    )
    t.expect(await producer.init(), producer_epoch=at_least(1))
    await partition.until_stable(2)
    t.expect(t.only((await partition.fetch(isolation_level=READ_COMMITTED)).aborted_transactions), first_offset=0)


@check("AddPartitionsToTxn", "AddOffsetsToTxn", "EndTxn", needs="InitProducerId")
async def zombie_is_fenced(t: Probe) -> None:
    """A superseded epoch gets INVALID_PRODUCER_EPOCH, or from v2 PRODUCER_FENCED."""
    zombie = await _superseded(t)
    t.expect(await zombie.add(await shared_partition(t)), fenced(t, AddPartitionsToTxnRequest, 2))
    t.expect(await zombie.add_group(await new_group(t)), fenced(t, AddOffsetsToTxnRequest, 2))
    t.expect(await zombie.end(commit=True), fenced(t, EndTxnRequest, 2))


@check("Produce", needs="InitProducerId, AddPartitionsToTxn")
async def zombie_cannot_write(t: Probe) -> None:
    """A superseded producer's write gets INVALID_PRODUCER_EPOCH in every version."""
    producer, partition = await _open(t)
    zombie = producer.zombie()
    t.given(await producer.init(), "start the producer again")
    t.expect(await zombie.produce(partition), ErrorCode.INVALID_PRODUCER_EPOCH)


@check("AddPartitionsToTxn", "AddOffsetsToTxn", "EndTxn", needs="InitProducerId")
async def wrong_producer_id(t: Probe) -> None:
    """Another producer id, or an unknown transactional id, gets INVALID_PRODUCER_ID_MAPPING."""
    known, partition, group = await new_transactional(t), await shared_partition(t), await new_group(t)
    for producer in (known.zombie(id=known.id + 1), (await unknown_transactional(t)).zombie(id=known.id, epoch=0)):
        t.expect(await producer.add(partition), ErrorCode.INVALID_PRODUCER_ID_MAPPING)
        t.expect(await producer.add_group(group), ErrorCode.INVALID_PRODUCER_ID_MAPPING)
        t.expect(await producer.end(commit=False), ErrorCode.INVALID_PRODUCER_ID_MAPPING)


@check("Produce", needs="InitProducerId")
async def write_with_wrong_producer_id(t: Probe) -> None:
    """A write whose producer id is not its transactional id's gets INVALID_PRODUCER_ID_MAPPING."""
    producer, other = await new_transactional(t), await new_idempotent(t)
    t.expect(
        await producer.zombie(id=other.id).produce(await shared_partition(t)), ErrorCode.INVALID_PRODUCER_ID_MAPPING
    )


@check("Produce", needs="InitProducerId")
async def write_without_transactional_id(t: Probe) -> None:
    """A transactional batch in a request with no transactional id gets TRANSACTIONAL_ID_AUTHORIZATION_FAILED."""
    producer = await new_idempotent(t)
    records = batch(producer_id=producer.id, producer_epoch=0, base_sequence=0, transactional=True)
    t.expect(await (await shared_partition(t)).produce(records), ErrorCode.TRANSACTIONAL_ID_AUTHORIZATION_FAILED)


@check("AddPartitionsToTxn 0-3", "AddOffsetsToTxn", "EndTxn", needs="InitProducerId")
async def empty_transactional_id(t: Probe) -> None:
    """An empty transactional id gets INVALID_REQUEST."""
    producer = await new_transactional(t)
    producer.name = ""
    t.expect(await producer.add(await shared_partition(t)), ErrorCode.INVALID_REQUEST)
    t.expect(await producer.add_group(await new_group(t)), ErrorCode.INVALID_REQUEST)
    t.expect(await producer.end(commit=False), ErrorCode.INVALID_REQUEST)


@check("AddPartitionsToTxn", needs="InitProducerId, DescribeTransactions")
async def add_partitions(t: Probe) -> None:
    """Adding a partition, once or again, opens a transaction that holds it."""
    producer, partition = await new_transactional(t), await shared_partition(t)
    for _ in range(2):
        t.expect(await producer.add(partition), partition_index=partition.index)
    described = t.expect(await producer.describe(), transaction_state="Ongoing")
    t.expect(t.only(described.topics), topic=partition.name, partitions=[partition.index])


@check("AddPartitionsToTxn", needs="InitProducerId")
async def add_is_all_or_nothing(t: Probe) -> None:
    """With an unknown partition among them, the others get OPERATION_NOT_ATTEMPTED."""
    producer, partition = await new_transactional(t), await shared_partition(t)
    known, unknown = await producer.add_all(partition, partition.sibling(9999))
    t.expect(unknown, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)
    t.expect(known, ErrorCode.OPERATION_NOT_ATTEMPTED)


@check("AddPartitionsToTxn 4+", needs="InitProducerId")
async def verify_only(t: Probe) -> None:
    """With verify_only nothing is added, and a partition that is not in the transaction gets TRANSACTION_ABORTABLE."""
    producer, partition = await new_transactional(t), await shared_partition(t)
    t.expect(await producer.add(partition, verify_only=True), ErrorCode.TRANSACTION_ABORTABLE)
    t.expect(await producer.add(partition))
    t.expect(await producer.add(partition, verify_only=True))


@check("Produce 3-11", needs="ListOffsets, InitProducerId")
async def write_without_adding(t: Probe) -> None:
    """A write to a partition that was not added gets INVALID_TXN_STATE, or in v11 TRANSACTION_ABORTABLE."""
    producer, partition = await new_transactional(t), await shared_partition(t)
    error = ErrorCode.TRANSACTION_ABORTABLE if t.version(ProduceRequest) == 11 else ErrorCode.INVALID_TXN_STATE
    # Kafka verifies the requests of several clients in one batch, and picks the code by the version of the first.
    await t.eventually(lambda: producer.produce(partition), error)
    await partition.expect_end(0)


@check("Produce 3-11", needs="ListOffsets, InitProducerId, AddPartitionsToTxn, EndTxn")
async def late_write(t: Probe) -> None:
    """A write that arrives after its transaction has ended is refused, and opens no other."""
    producer, partition = await _open(t)
    await producer.finish(commit=False)
    await partition.until_stable(2)
    await t.eventually(
        lambda: producer.produce(partition), one_of(ErrorCode.INVALID_TXN_STATE, ErrorCode.TRANSACTION_ABORTABLE)
    )
    await partition.expect_end(2)


@check("Produce", needs="InitProducerId, AddPartitionsToTxn")
async def plain_write_in_a_transaction(t: Probe) -> None:
    """A batch that is not transactional, from a producer with a transaction open there, gets INVALID_TXN_STATE."""
    producer, partition = await _open(t)
    t.expect(await partition.produce(Idempotent(producer.id, producer.epoch).batch(1)), ErrorCode.INVALID_TXN_STATE)


@check("Produce", needs="ListOffsets, InitProducerId, AddPartitionsToTxn")
async def duplicate_in_a_transaction(t: Probe) -> None:
    """A transactional batch that is sent again is not written twice."""
    producer, partition = await _open(t)
    t.expect(await producer.produce(partition, sequence=0), base_offset=0)
    await partition.expect_end(1)


@check("EndTxn", needs="InitProducerId, AddPartitionsToTxn")
async def repeated_end(t: Probe) -> None:
    """An EndTxn that is sent again succeeds, and one with the other outcome gets INVALID_TXN_STATE."""
    for commit in (True, False):
        producer = await new_transactional(t)
        t.given(await producer.add(await shared_partition(t)), "add a partition to a transaction")
        retry, contrary = producer.zombie(), producer.zombie()
        t.expect(await producer.end(commit))
        t.expect(await retry.end(commit), producer_epoch=producer.epoch)
        t.expect(await contrary.end(not commit), ErrorCode.INVALID_TXN_STATE)


@check("EndTxn", needs="InitProducerId")
async def commit_of_nothing(t: Probe) -> None:
    """A commit with no transaction open gets INVALID_TXN_STATE."""
    t.expect(await (await new_transactional(t)).end(commit=True), ErrorCode.INVALID_TXN_STATE)


@check("EndTxn 0-4", needs="InitProducerId")
async def abort_of_nothing_before_v5(t: Probe) -> None:
    """Below v5 an abort with no transaction open gets INVALID_TXN_STATE."""
    t.expect(await (await new_transactional(t)).end(commit=False), ErrorCode.INVALID_TXN_STATE)


@check("EndTxn 5+", needs="InitProducerId", only="4.4")
async def abort_of_nothing(t: Probe) -> None:
    """From v5 an abort with no transaction open succeeds, and raises the epoch."""
    t.expect(await (await new_transactional(t)).end(commit=False), producer_epoch=1)


@check("Produce 12+", needs="InitProducerId, DescribeTransactions", only="4.4")
async def write_adds_the_partition(t: Probe) -> None:
    """From v12 a write adds its partition to the transaction."""
    producer, partition = await new_transactional(t), await new_partition(t)
    t.expect(await producer.produce(partition), base_offset=0)
    t.expect(t.only(t.expect(await producer.describe(), transaction_state="Ongoing").topics), topic=partition.name)


@check("Produce 12+", needs="InitProducerId", only="4.4")
async def first_sequence_is_zero(t: Probe) -> None:
    """From v12 a transaction's first batch in a partition must have sequence 0."""
    producer = await new_transactional(t)
    t.expect(await producer.produce(await new_partition(t), sequence=5), ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER)


@check("EndTxn 5+", needs="Produce 12+, InitProducerId", only="4.4")
async def end_raises_the_epoch(t: Probe) -> None:
    """From v5 each end raises the epoch, so that a late write cannot join the next transaction."""
    producer, partition = await _open(t)
    late = producer.zombie()
    t.expect(await producer.end(commit=True), producer_id=late.id, producer_epoch=late.epoch + 1)
    t.expect(await producer.produce(partition), base_offset=2)
    t.expect(await late.produce(partition), ErrorCode.INVALID_PRODUCER_EPOCH)


@check("EndTxn 0-4", needs="Produce, Fetch, ListOffsets, InitProducerId, AddPartitionsToTxn", slow=True)
async def timeout_aborts(t: Probe) -> None:
    """The coordinator aborts a transaction that outlasts its timeout, and a late commit is fenced."""
    producer, partition = await _open(t, timeout_ms=short_ms(t))
    await t.eventually(
        lambda: partition.offset_at(LATEST, READ_COMMITTED), offset=2, extra_s=short_ms(t) / 1000 + _TIMEOUT_SWEEP_S
    )
    t.expect(
        t.only((await partition.fetch(isolation_level=READ_COMMITTED)).aborted_transactions), producer_id=producer.id
    )
    t.expect(await producer.end(commit=True), fenced(t, EndTxnRequest, 2))


@check("EndTxn 5+", needs="Produce, InitProducerId, ListOffsets", slow=True, only="4.4")
async def commit_after_timeout(t: Probe) -> None:
    """A commit after the timeout is refused: as fenced in Kafka 3.9, and with INVALID_TXN_STATE by v5 in 4.4."""
    producer, partition = await _open(t, timeout_ms=short_ms(t))
    await t.eventually(
        lambda: partition.offset_at(LATEST, READ_COMMITTED), offset=2, extra_s=short_ms(t) / 1000 + _TIMEOUT_SWEEP_S
    )
    t.expect(
        await producer.end(commit=True),
        t.by_release(kafka_3=ErrorCode.PRODUCER_FENCED, kafka_4=ErrorCode.INVALID_TXN_STATE),
    )


@check("DescribeTransactions", needs="Produce, InitProducerId, AddPartitionsToTxn, EndTxn")
async def describe_states(t: Probe) -> None:
    """A transaction is described as Empty, Ongoing with its start, and CompleteCommit or CompleteAbort."""
    producer, partition = await new_transactional(t), await new_partition(t)
    described = t.expect(await producer.describe(), transaction_state="Empty", transaction_start_time_ms=-1, topics=[])
    t.expect(
        described, producer_id=producer.id, producer_epoch=producer.epoch, transaction_timeout_ms=long_transaction_ms(t)
    )
    for commit, state in ((True, "CompleteCommit"), (False, "CompleteAbort")):
        await producer.write(partition)
        t.expect(await producer.describe(), transaction_state="Ongoing", transaction_start_time_ms=at_least(1))
        await producer.finish(commit)
        await t.eventually(producer.describe, transaction_state=state, topics=[])


@check("DescribeTransactions")
async def describe_unknown(t: Probe) -> None:
    """An unknown id gets TRANSACTIONAL_ID_NOT_FOUND, and an empty one INVALID_REQUEST."""
    producer = await unknown_transactional(t)
    t.expect(await producer.describe(), ErrorCode.TRANSACTIONAL_ID_NOT_FOUND, transactional_id=producer.name)
    producer.name = ""
    t.expect(await producer.describe(), ErrorCode.INVALID_REQUEST)


@check("ListTransactions", needs="Produce, InitProducerId, AddPartitionsToTxn")
async def list_by_state_and_producer(t: Probe) -> None:
    """Transactions are listed by state and producer id, and an empty filter passes all."""
    producer, _ = await _open(t)
    t.expect(t.only(await producer.listed()), producer_id=producer.id, transaction_state="Ongoing")
    t.only(await producer.listed(state_filters=["Ongoing"], producer_id_filters=[producer.id]))
    t.equal("in another state", await producer.listed(state_filters=["Empty"]), [])
    t.equal("of another producer", await producer.listed(producer_id_filters=[producer.id + 1]), [])


@check("ListTransactions", needs="InitProducerId")
async def list_by_unknown_state(t: Probe) -> None:
    """A state that does not exist is reported back, and matches nothing."""
    producer = await new_transactional(t)
    response = await t.ask(ListTransactionsRequest(state_filters=["Sleepy"]), producer.broker)
    t.expect(response, unknown_state_filters=["Sleepy"], transaction_states=[])


@check("ListTransactions 1+", needs="Produce, InitProducerId, AddPartitionsToTxn")
async def list_by_duration(t: Probe) -> None:
    """The duration filter passes only transactions that have run longer (KIP-994)."""
    producer, _ = await _open(t)
    t.equal("older than an hour", await producer.listed(duration_filter=3_600_000), [])
    await trio.sleep(0.01)
    t.only(await producer.listed(duration_filter=1))


@check("ListTransactions 2+", needs="InitProducerId", only="4.4")
async def list_by_pattern(t: Probe) -> None:
    """The pattern must match a whole id, and one that is not valid gets INVALID_REGULAR_EXPRESSION (KIP-1152)."""
    producer = await new_transactional(t)
    t.only(await producer.listed(transactional_id_pattern=f"{producer.name[:-1]}."))
    t.equal("matching in part", await producer.listed(transactional_id_pattern=producer.name[1:]), [])
    t.expect(
        await t.ask(ListTransactionsRequest(transactional_id_pattern="("), producer.broker),
        ErrorCode.INVALID_REGULAR_EXPRESSION,
    )
