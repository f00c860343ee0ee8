"""Idempotent and transactional producers."""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass
from typing import Any

from odradek.conformance.drivers.batches import batch
from odradek.conformance.drivers.coordinators import TRANSACTION_KEY, coordinator_of
from odradek.conformance.drivers.groups import LONG_MS, Group
from odradek.conformance.drivers.partitions import Partition
from odradek.conformance.probe import Probe
from odradek.conformance.verdicts import NotSupported
from odradek.wire.declaration import Request, ResponseT
from odradek.wire.errors import ErrorCode
from odradek.wire.messages import describe_transactions, list_transactions
from odradek.wire.messages.add_offsets_to_txn import AddOffsetsToTxnRequest, AddOffsetsToTxnResponse
from odradek.wire.messages.add_partitions_to_txn import (
    AddPartitionsToTxnPartitionResult,
    AddPartitionsToTxnRequest,
    AddPartitionsToTxnTopic,
    AddPartitionsToTxnTransaction,
)
from odradek.wire.messages.describe_transactions import DescribeTransactionsRequest
from odradek.wire.messages.end_txn import EndTxnRequest, EndTxnResponse
from odradek.wire.messages.init_producer_id import InitProducerIdRequest, InitProducerIdResponse
from odradek.wire.messages.list_transactions import ListTransactionsRequest
from odradek.wire.messages.produce import PartitionProduceResponse, ProduceRequest
from odradek.wire.messages.txn_offset_commit import (
    TxnOffsetCommitRequest,
    TxnOffsetCommitRequestPartition,
    TxnOffsetCommitRequestTopic,
    TxnOffsetCommitResponsePartition,
)

# The last versions of the older transaction protocol. The next ones mean that of KIP-890.
_LAST_OLD_PRODUCE, _LAST_OLD_END_TXN, _LAST_OLD_TXN_OFFSET_COMMIT, _LAST_CLIENT_ADD_PARTITIONS = 11, 4, 4, 3


@dataclass
class Idempotent:
    id: int
    epoch: int

    def batch(self, sequence: int, count: int = 1, epoch: int | None = None) -> bytes:
        epoch = self.epoch if epoch is None else epoch
        return batch(*[b"value"] * count, producer_id=self.id, producer_epoch=epoch, base_sequence=sequence)


async def new_idempotent(t: Probe) -> Idempotent:
    response = t.given(await t.ask(InitProducerIdRequest(transactional_id=None)), "get a producer id")
    return Idempotent(response.producer_id, response.producer_epoch)


class Transactional:
    """A producer that keeps its id, epoch and sequences as a client does. A `zombie` copy is not updated."""

    def __init__(self, t: Probe, name: str, broker: int, bumps_epochs: bool) -> None:
        self.t = t
        self.name = name
        self.broker = broker
        self.bumps_epochs = bumps_epochs
        self.id = self.epoch = -1
        self._asks_once = False
        self._sequences: dict[tuple[str, int, int], int] = {}

    def zombie(self, **changes: int) -> Transactional:
        twin = copy(self)
        vars(twin).update(changes, _sequences=dict(self._sequences))
        return twin

    def at_other_broker(self) -> Transactional:
        return self.zombie(broker=self.t.other_broker(self.broker), _asks_once=True)

    async def init(self, timeout_ms: int | None = None, **fields: Any) -> InitProducerIdResponse:
        timeout_ms = long_transaction_ms(self.t) if timeout_ms is None else timeout_ms
        response = await self._ask(
            InitProducerIdRequest(transactional_id=self.name, transaction_timeout_ms=timeout_ms, **fields)
        )
        if response.error_code == ErrorCode.NONE:
            self.id, self.epoch = response.producer_id, response.producer_epoch
        return response

    async def add_all(
        self, *partitions: Partition, verify_only: bool = False
    ) -> list[AddPartitionsToTxnPartitionResult]:
        """Add the partitions to the transaction, and return the results in the order of the arguments."""
        indexes: dict[str, list[int]] = {}
        for each in partitions:
            indexes.setdefault(each.name, []).append(each.index)
        topics = [AddPartitionsToTxnTopic(name=name, partitions=listed) for name, listed in indexes.items()]
        request = AddPartitionsToTxnRequest(
            transactions=[AddPartitionsToTxnTransaction(**self._identity(), topics=topics, verify_only=verify_only)],
            v3_and_below_transactional_id=self.name,
            v3_and_below_producer_id=self.id,
            v3_and_below_producer_epoch=self.epoch,
            v3_and_below_topics=topics,
        )
        self.t.created.open_transactions[self.name] = self.broker
        version = self.t.version(AddPartitionsToTxnRequest, at_most=_LAST_CLIENT_ADD_PARTITIONS)
        response = self.t.expect(await self._ask(request, version))
        results = (
            self.t.only(response.results_by_transaction).topic_results
            if version >= 4
            else response.results_by_topic_v3_and_below
        )
        found = {(topic.name, each.partition_index): each for topic in results for each in topic.results_by_partition}
        return [found[each.name, each.index] for each in partitions]

    async def add(self, partition: Partition, verify_only: bool = False) -> AddPartitionsToTxnPartitionResult:
        return (await self.add_all(partition, verify_only=verify_only))[0]

    async def produce(
        self, partition: Partition, value: bytes = b"value", sequence: int | None = None
    ) -> PartitionProduceResponse:
        key = (partition.name, partition.index, self.epoch)
        sequence = self._sequences.get(key, 0) if sequence is None else sequence
        records = batch(
            value, producer_id=self.id, producer_epoch=self.epoch, base_sequence=sequence, transactional=True
        )
        self.t.created.open_transactions[self.name] = self.broker
        response = await partition.produce(
            records, self._version(ProduceRequest, _LAST_OLD_PRODUCE), transactional_id=self.name
        )
        if response.error_code == ErrorCode.NONE:
            self._sequences[key] = sequence + 1
        return response

    async def write(self, partition: Partition, value: bytes = b"value") -> None:
        """Add the partition, where the protocol leaves that to the client, and produce to it."""
        if not self.bumps_epochs:
            self.t.given(await self.add(partition), "add a partition to a transaction")
        self.t.given(await self.produce(partition, value), "write in a transaction")

    async def add_group(self, group: Group) -> AddOffsetsToTxnResponse:
        self.t.created.open_transactions[self.name] = self.broker
        return await self._ask(AddOffsetsToTxnRequest(**self._identity(), group_id=group.name))

    async def commit_offset(
        self,
        group: Group,
        partition: Partition,
        offset: int,
        metadata: str | None = "",
        add: bool = True,
        **member: Any,
    ) -> TxnOffsetCommitResponsePartition:
        if add and not self.bumps_epochs:
            self.t.given(await self.add_group(group), "add a group to a transaction")
        entry = TxnOffsetCommitRequestPartition(
            partition_index=partition.index, committed_offset=offset, committed_metadata=metadata
        )
        topic = TxnOffsetCommitRequestTopic(name=partition.name, topic_id=partition.topic.id, partitions=[entry])
        request = TxnOffsetCommitRequest(**self._identity(), group_id=group.name, topics=[topic], **member)
        self.t.created.open_transactions[self.name] = self.broker
        response = await group.ask(request, self._version(TxnOffsetCommitRequest, _LAST_OLD_TXN_OFFSET_COMMIT))
        return self.t.only(self.t.only(response.topics).partitions)

    async def end(self, commit: bool) -> EndTxnResponse:
        request = EndTxnRequest(**self._identity(), committed=commit)
        response = await self._ask(request, self._version(EndTxnRequest, _LAST_OLD_END_TXN))
        if response.error_code == ErrorCode.NONE:
            self.t.created.open_transactions.pop(self.name, None)
            if self.bumps_epochs:
                self.id, self.epoch = response.producer_id, response.producer_epoch
        return response

    async def finish(self, commit: bool) -> None:
        self.t.given(await self.end(commit), "end a transaction")

    async def describe(self) -> describe_transactions.TransactionState:
        return self.t.only(
            (await self._ask(DescribeTransactionsRequest(transactional_ids=[self.name]))).transaction_states
        )

    async def listed(self, **filters: Any) -> list[list_transactions.TransactionState]:
        response = self.t.expect(await self._ask(ListTransactionsRequest(**filters)))
        return [each for each in response.transaction_states if each.transactional_id == self.name]

    def _identity(self) -> dict[str, Any]:
        return {"transactional_id": self.name, "producer_id": self.id, "producer_epoch": self.epoch}

    def _version(self, request: type[Request[Any]], last_old: int) -> int:
        return self.t.version(request, at_most=None if self.bumps_epochs else last_old)

    async def _ask(self, request: Request[ResponseT], version: int | None = None) -> ResponseT:
        return await self.t.ask(request, self.broker, version=version, once=self._asks_once)


async def unknown_transactional(t: Probe, bumps_epochs: bool = False) -> Transactional:
    """A producer that has not sent InitProducerId. It speaks KIP-890 also when a subject's version does."""
    last_old = {
        ProduceRequest.api: _LAST_OLD_PRODUCE,
        EndTxnRequest.api: _LAST_OLD_END_TXN,
        TxnOffsetCommitRequest.api: _LAST_OLD_TXN_OFFSET_COMMIT,
    }
    bumps_epochs |= any(t.pinned.get(api, 0) > last for api, last in last_old.items())
    if bumps_epochs and t.target.features.get("transaction.version", 0) < 2:
        raise NotSupported("the target does not have the feature transaction.version 2")
    name = t.name("txn")
    return Transactional(t, name, await coordinator_of(t, name, TRANSACTION_KEY), bumps_epochs)


async def new_transactional(t: Probe, timeout_ms: int | None = None, bumps_epochs: bool = False) -> Transactional:
    producer = await unknown_transactional(t, bumps_epochs)
    t.given(await producer.init(timeout_ms), "start a transactional producer")
    return producer


def long_transaction_ms(t: Probe) -> int:
    return min(LONG_MS, t.target.number("transaction.max.timeout.ms") or LONG_MS)


def fenced(t: Probe, request: type[Request[Any]], since: int) -> ErrorCode:
    """The error that a fenced producer gets. Older versions do not have PRODUCER_FENCED (KIP-588)."""
    return ErrorCode.PRODUCER_FENCED if t.version(request) >= since else ErrorCode.INVALID_PRODUCER_EPOCH
