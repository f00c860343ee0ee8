"""Appends one produced batch: finds its partition, verifies its transaction, and writes it.

Kafka's counterpart is `ReplicaManager.handleProduceAppend`.
"""

from __future__ import annotations

from contextlib import suppress
from functools import partial

import msgspec
import trio

from odradek.broker.replication.partition import Partition
from odradek.broker.replication.rejected_batches import RETRIED_BY_PRODUCERS
from odradek.broker.replication.verification import VerificationGuard
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import OLD_FORMAT_ADVICE
from odradek.coordinator.coordinators import INTERNAL_TOPICS
from odradek.storage.log import Origin
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.produce import BatchIndexAndErrorMessage, PartitionProduceResponse
from odradek.wire.records.batch import (
    COMPRESSION_BITS,
    LOG_APPEND_TIME,
    TRANSACTIONAL,
    BatchHeader,
    Buffer,
    seal,
    writable,
)
from odradek.wire.records.refusals import BadBatch, BadFraming, InvalidRecords, OldMessageFormat
from odradek.wire.records.validation import SlowToRewrite, sole_batch, validate

ACKS_ALL = -1

_FROM_A_CLIENT = Origin.CLIENT  # looking up the member of an enum is slow in Python 3.11
_WRITES_PER_STEP = 100
_MAX_RECORD_ERRORS = 10_000  # in one response: each is far larger than the record that it is about

_FIRST_WITH_STORAGE_ERROR = 4
_FIRST_WITH_ABORTABLE = 11
_FIRST_WITH_TRANSACTIONS_V2 = 12

# With these Kafka does not say where the log starts.
_WITHOUT_START_OFFSET = (
    ErrorCode.CORRUPT_MESSAGE,
    ErrorCode.KAFKA_STORAGE_ERROR,
    ErrorCode.MESSAGE_TOO_LARGE,
    ErrorCode.NOT_LEADER_OR_FOLLOWER,
    ErrorCode.RECORD_LIST_TOO_LARGE,
)
_RETRIABLE = (ErrorCode.KAFKA_STORAGE_ERROR, ErrorCode.NOT_ENOUGH_REPLICAS, ErrorCode.NOT_LEADER_OR_FOLLOWER)
_COORDINATOR_IS_AWAY = (
    ErrorCode.COORDINATOR_LOAD_IN_PROGRESS,
    ErrorCode.COORDINATOR_NOT_AVAILABLE,
    ErrorCode.NETWORK_EXCEPTION,
    ErrorCode.NOT_COORDINATOR,
)


class PartitionAppend(msgspec.Struct, eq=False):
    """One partition of a Produce. Each step fills in `result`, and an error there ends the steps."""

    context: RequestContext
    topic: str
    topic_id: bytes
    records: Buffer | None
    result: PartitionProduceResponse
    verified: bool = False
    guard: VerificationGuard | None = None

    def fail(self, refusal: Refusal) -> None:
        result, code = self.result, refusal.code
        if code == ErrorCode.KAFKA_STORAGE_ERROR and self.context.version < _FIRST_WITH_STORAGE_ERROR:
            code = ErrorCode.NOT_LEADER_OR_FOLLOWER
        result.error_code, result.error_message = code, refusal.message
        result.base_offset = result.log_append_time_ms = -1
        if code in _WITHOUT_START_OFFSET or isinstance(refusal, BadFraming):
            result.log_start_offset = -1
        if code in _RETRIABLE:
            note_rejected(self.context, self.topic, result.index, self.records, code)
        elif isinstance(refusal, InvalidRecords):
            result.record_errors = [
                BatchIndexAndErrorMessage(batch_index=index, batch_index_error_message=message)
                for index, message in refusal.record_errors
            ]
        elif isinstance(refusal, OldMessageFormat):
            self.context.warn_once(OLD_FORMAT_ADVICE)
        elif isinstance(refusal, BadBatch):
            self.context.warn_once(f"sent a batch that was refused with {code.name}", refusal.reason)

    def locate(self) -> Partition:
        if self.topic in INTERNAL_TOPICS:
            raise Refusal(ErrorCode.INVALID_TOPIC_EXCEPTION)
        try:
            partition = self.context.services.replicas.led_here(self.topic, self.result.index)
        except Refusal:
            sole_batch(self.records, self.context.version)  # as in Kafka, bad framing comes before the wrong broker
            raise
        if partition.topic_id != self.topic_id:  # the topic was deleted and made again while this write waited
            raise Refusal(ErrorCode.NOT_LEADER_OR_FOLLOWER)
        return partition

    def append(
        self, acks: int, now_ms: int, waiting: list[Unacknowledged], rewritten: tuple[BatchHeader, Buffer] | None = None
    ) -> BatchHeader:
        """Validate and write the batch, and add it to `waiting` unless it may be acknowledged at once."""
        partition = self.locate()
        context, result, acks_all = self.context, self.result, acks == ACKS_ALL
        result.log_start_offset = partition.log.start_offset
        header, batch = rewritten or validate(
            self.records, partition.config.batch, now_ms, partition.name, context.version, in_a_hurry=True
        )
        transactions_v2 = False
        if header.attributes & TRANSACTIONAL:  # the header's properties cost too much for the path of every write
            transactions_v2 = context.version >= _FIRST_WITH_TRANSACTIONS_V2
            if self.verified:
                partition.check_verification(self.guard, header.producer_id, header.producer_epoch)
        rejected, connection_id = partition.rejected_batches, context.session.id
        if (
            rejected
            and rejected.overtakes(header, connection_id)
            and partition.log.producers.get(header.producer_id) is None
        ):
            raise Refusal(rejected.answer_to_gap(header, connection_id))
        try:
            appended = partition.append(header, batch, now_ms, acks_all, _FROM_A_CLIENT, transactions_v2)
        except Refusal as refusal:
            context.broker.log.debug("%s refuses a batch of the %s: %s", partition.name, context.session, refusal)
            if refusal.code == ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER:
                raise Refusal(rejected.answer_to_gap(header, connection_id)) from None
            raise Refusal(refusal.code) from None  # as in Kafka, the client gets the code alone
        if rejected:
            rejected.pop(header.producer_id, None)
        if header.producer_id >= 0:
            context.services.replicas.log_manager.producer_connections[header.producer_id] = connection_id
        result.base_offset = appended.base_offset
        if appended.duplicate or header.attributes & LOG_APPEND_TIME:
            result.log_append_time_ms = appended.max_timestamp
        # A repeated batch must pass this too: its first copy may not have.
        if acks and not partition.may_acknowledge(appended.end_offset, acks_all):
            waiting.append(Unacknowledged(self, partition, partition.leader_epoch, appended.end_offset))
            if header.producer_id >= 0:
                rejected.unacknowledged[self] = header, connection_id
        return header

    async def rewrite(self) -> tuple[BatchHeader, Buffer]:
        """Validate and recompress the batch on a thread.

        140 kB of zstd can be 64 MB of records, which take two seconds to turn into gzip.
        """
        broker, partition = self.context.broker, self.locate()
        async with self.context.services.one_large_message:
            now_ms = broker.env.clock.now_ms()
            work = partial(validate, self.records, partition.config.batch, now_ms, partition=partition.name)
            header, batch = await broker.env.disk.offload(work)
        if header.attributes & LOG_APPEND_TIME:  # or it would be earlier than that of the batches appended meanwhile
            header.max_timestamp = broker.env.clock.now_ms()
            seal(header, batch := writable(batch))
        return header, batch


class Unacknowledged(msgspec.Struct):
    """A write that is in its log, and waits for the disk or the ISR."""

    write: PartitionAppend
    partition: Partition
    leader_epoch: int
    end_offset: int


def note_rejected(context: RequestContext, topic: str, index: int, records: Buffer | None, code: ErrorCode) -> None:
    """Remember a refused batch, so that its producer's batches in flight cannot overtake its retry."""
    if partition := context.services.replicas.get(topic, index):
        with suppress(Refusal):
            header, _ = sole_batch(records, context.version)
            if header.producer_id >= 0 and code in RETRIED_BY_PRODUCERS:
                partition.rejected_batches.reject(header, context.connection_id, code)
            elif header.producer_id >= 0 and partition.log.producers.get(header.producer_id) is None:
                partition.rejected_batches.reject(header, context.connection_id)


async def verify_transaction(context: RequestContext, transactional_id: str, writes: list[PartitionAppend]) -> None:
    """Before a transaction's first write to a partition, check with its coordinator (KIP-890).

    From v12 the write itself adds the partition to the transaction. Earlier, the producer must have added it.
    """
    adds = context.version >= _FIRST_WITH_TRANSACTIONS_V2
    if not adds and not context.broker.settings["transaction.partition.verification.enable"]:
        return
    producers: dict[tuple[int, int], None] = {}
    unconfirmed = []
    for write in writes:
        try:
            header, _ = sole_batch(write.records, context.version)
            if header.is_transactional and header.producer_id >= 0:  # without an id, the mark opens nothing
                producers[header.producer_id, header.producer_epoch] = None
                write.guard = write.locate().begin_verification(header.producer_id, header.producer_epoch, adds)
                write.verified = True
        except Refusal as refusal:
            write.fail(refusal)
        if write.guard is not None:
            write.locate().log.producers.await_first_batch(header, adds, context.broker.env.clock.now_ms())
            unconfirmed.append(write)
    if len(producers) > 1:
        message = "Transactional records contained more than one producer ID"
        for write in writes:
            write.fail(Refusal(ErrorCode.INVALID_PRODUCER_ID_MAPPING, message))
    elif unconfirmed:
        keys = [(write.topic, write.result.index) for write in unconfirmed]
        codes = await context.services.transactions.verify(transactional_id, *next(iter(producers)), keys, add=adds)
        for write, key in zip(unconfirmed, keys, strict=True):
            if codes[key] != ErrorCode.NONE:
                write.fail(_for_producer(codes[key], context.version))


def _for_producer(code: ErrorCode, version: int) -> Refusal:
    """A coordinator's answer, as a code that a producer of this age expects from a Produce."""
    busy = code == ErrorCode.CONCURRENT_TRANSACTIONS and version < _FIRST_WITH_TRANSACTIONS_V2
    if busy or code in _COORDINATOR_IS_AWAY:
        message = f"Unable to verify the partition has been added to the transaction. Underlying error: {code.name}"
        return Refusal(ErrorCode.NOT_ENOUGH_REPLICAS, message)  # which every producer retries
    if code == ErrorCode.INVALID_TXN_STATE or (
        code == ErrorCode.TRANSACTION_ABORTABLE and version < _FIRST_WITH_ABORTABLE
    ):
        return Refusal(ErrorCode.INVALID_TXN_STATE, "Partition was not added to the transaction")
    return Refusal(code)


def refuse_acks(writes: list[PartitionAppend]) -> None:
    """Fail the writes for an invalid `acks`.

    Kafka looks at `acks` late: after the framing of each batch, and after its transaction.
    """
    for write in writes:
        if not write.result.error_code:
            try:
                sole_batch(write.records, write.context.version)
            except Refusal as refusal:
                write.fail(refusal)
            else:
                write.fail(Refusal(ErrorCode.INVALID_REQUIRED_ACKS))


async def append_all(context: RequestContext, writes: list[PartitionAppend], acks: int) -> list[Unacknowledged]:
    """Append each write, and return those that are in their logs but may not be acknowledged yet."""
    waiting: list[Unacknowledged] = []
    clock = context.broker.env.clock
    now_ms = clock.now_ms()  # and again after each wait, so that LogAppendTime never goes back
    steps_left = _WRITES_PER_STEP
    record_errors_left = _MAX_RECORD_ERRORS
    for write in writes:
        if write.result.error_code:
            continue
        if not steps_left:
            await trio.lowlevel.checkpoint()
            steps_left, now_ms = _WRITES_PER_STEP, clock.now_ms()
        steps_left -= 1
        try:
            try:
                header = write.append(acks, now_ms, waiting)
            except SlowToRewrite:
                steps_left = 0
                rewritten = await write.rewrite()
                header = write.append(acks, clock.now_ms(), waiting, rewritten)
        except Refusal as refusal:
            write.fail(refusal)
            if isinstance(refusal, BadBatch):
                steps_left = 0
            del write.result.record_errors[record_errors_left:]
            record_errors_left -= len(write.result.record_errors)
            continue
        if header.attributes & COMPRESSION_BITS:
            steps_left = 0  # even a small request can hold many batches that take long to inflate
    return waiting
