"""The transaction coordinator of one broker. Kafka's counterpart is `TransactionCoordinator`."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any, TypeVar

import trio
from msgspec.structs import replace

from odradek.broker.coordination.fencing import code_for_client
from odradek.broker.coordination.group_coordinator import GroupCoordinator
from odradek.broker.coordination.hosted_shard import HostedShard
from odradek.broker.coordination.markers import MarkerDelivery, MarkerWriter
from odradek.broker.coordination.partitioning import coordinator_of, partition_of
from odradek.broker.coordination.producer_ids import ProducerIds
from odradek.broker.coordination.runtime import CoordinatorRuntime
from odradek.broker.metadata.context import BrokerContext
from odradek.broker.metadata.controller_client import ControllerClient
from odradek.broker.metadata.peers import Peers
from odradek.broker.network.client import ConnectionFailed
from odradek.broker.replication.replica_manager import ReplicaManager
from odradek.coordinator.controller.features import TRANSACTION_VERSION, feature_level
from odradek.coordinator.coordinators import OFFSETS_TOPIC, TRANSACTIONS_TOPIC
from odradek.coordinator.outcome import Now, Outcome, Producer
from odradek.coordinator.transactions import ending
from odradek.coordinator.transactions.add_partitions import add_partitions, partitions_in_transaction
from odradek.coordinator.transactions.init_producer import init_producer
from odradek.coordinator.transactions.shard import PartitionsAdded, ProducerSeen, Sweeps, TransactionShard
from odradek.coordinator.transactions.transaction import (
    NeedsProducerId,
    SendMarkers,
    TopicPartition,
    Transaction,
    by_topic,
)
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.add_partitions_to_txn import (
    AddPartitionsToTxnRequest,
    AddPartitionsToTxnTopic,
    AddPartitionsToTxnTransaction,
)

T = TypeVar("T")

Transition = Callable[[TransactionShard, Now, int | None], Outcome[T]]
"""Takes the id's shard, the time, and a spare producer id if it has asked for one."""

_RETRY_S = 0.5


class TransactionCoordinator:
    def __init__(
        self,
        broker: BrokerContext,
        replicas: ReplicaManager,
        controller: ControllerClient,
        peers: Peers,
        groups: GroupCoordinator,
        has_left: Callable[[int], bool],
    ) -> None:
        self._broker = broker
        self._peers = peers
        self._groups = groups
        self._has_left = has_left
        self.producer_ids = ProducerIds(controller.allocate_producer_ids)
        self.markers = MarkerWriter(broker, replicas, groups.runtime)
        self._is_strict: bool = broker.settings["strict"]
        sweeps = Sweeps()
        if self._is_strict:
            sweeps = Sweeps(
                broker.settings["transaction.abort.timed.out.transaction.cleanup.interval.ms"],
                broker.settings["transaction.remove.expired.transaction.cleanup.interval.ms"],
            )
        self.runtime: CoordinatorRuntime[TransactionShard] = CoordinatorRuntime(
            broker,
            replicas.on_leadership,
            TRANSACTIONS_TOPIC,
            lambda: TransactionShard(
                broker.settings["transactional.id.expiration.ms"],
                self._is_connected,
                sweeps,
                has_tags=lambda: feature_level(broker.metadata.image, TRANSACTION_VERSION) >= 1,
            ),
            write_timeout_ms=lambda: broker.settings["request.timeout.ms"],
            # A decision is a little longer than the record before it, and refusing it would block readers for good.
            obeys_max_message_bytes=False,
            perform=self._finish,
        )

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        await self.runtime.run(task_status)

    # What producers ask of their coordinator

    async def init_producer(
        self, transactional_id: str, timeout_ms: int, holder: Producer | None, connection_id: int | None = None
    ) -> Producer:
        if not transactional_id:
            raise Refusal(ErrorCode.INVALID_REQUEST)
        if not 0 < timeout_ms <= self._broker.settings["transaction.max.timeout.ms"]:
            raise Refusal(ErrorCode.INVALID_TRANSACTION_TIMEOUT)

        def transition(shard: TransactionShard, now: Now, spare: int | None) -> Outcome[Producer | None]:
            current = shard.transactions.get(transactional_id)
            outcome = init_producer(current, transactional_id, timeout_ms, holder, now, spare)
            if connection_id is None:
                return outcome
            return replace(outcome, changes=(ProducerSeen(transactional_id, connection_id),))

        producer = await self._write(transactional_id, transition)
        if producer is None:
            raise Refusal(ErrorCode.CONCURRENT_TRANSACTIONS)
        return producer

    async def add_partitions(
        self,
        transactional_id: str,
        producer: Producer,
        partitions: Collection[TopicPartition],
        version: int,
        connection_id: int | None = None,
    ) -> None:
        """Add partitions to the transaction.

        `connection_id` is the producer's own, and None when the leader of a partition asks on its behalf.
        """

        def transition(shard: TransactionShard, now: Now, _: int | None) -> Outcome[None]:
            current = shard.transactions.get(transactional_id)
            outcome = add_partitions(current, producer, partitions, version, now)
            if connection_id is None:
                return outcome
            return replace(outcome, changes=(PartitionsAdded(transactional_id, connection_id),))

        await self._write(transactional_id, transition, is_for_a_write=connection_id is None)

    async def answer_leader(
        self, transactional_id: str, producer: Producer, partitions: list[TopicPartition], add: bool
    ) -> dict[TopicPartition, ErrorCode]:
        """Return an error code for each partition: NONE if it is in the producer's transaction, or `add` put it in."""
        if add:
            await self.add_partitions(transactional_id, producer, partitions, version=2)
            return dict.fromkeys(partitions, ErrorCode.NONE)
        added = await self._write(
            transactional_id,
            lambda shard, now, _: Outcome(
                partitions_in_transaction(shard.transactions.get(transactional_id), producer)
            ),
        )
        return {one: ErrorCode.NONE if one in added else ErrorCode.TRANSACTION_ABORTABLE for one in partitions}

    async def end(
        self, transactional_id: str, producer: Producer, *, commit: bool, bump: bool, connection_id: int
    ) -> Producer:
        """Commit or abort, and return once the decision is replicated. The markers follow.

        Without `bump` it can raise `DelayedEndTxn`.
        """

        def transition(shard: TransactionShard, now: Now, spare: int | None) -> Outcome[Producer]:
            current = shard.transactions.get(transactional_id)
            if bump:
                outcome = ending.end_and_bump(current, producer, commit, now, spare)
            else:
                is_older = shard.predates_transaction(transactional_id, connection_id)
                outcome = ending.end(current, producer, commit, now, on_older_connection=is_older)
            return replace(outcome, changes=(ProducerSeen(transactional_id, connection_id),))

        return await self._write(transactional_id, transition)

    async def describe(self, transactional_id: str) -> Transaction:
        if not transactional_id:
            raise Refusal(ErrorCode.INVALID_REQUEST)
        current = await self.runtime.read(transactional_id, lambda shard: shard.transactions.get(transactional_id))
        if current is None:
            raise Refusal(ErrorCode.TRANSACTIONAL_ID_NOT_FOUND)
        return current

    async def describe_all(self) -> list[Transaction]:
        shards = await self.runtime.read_all(lambda shard: list(shard.transactions.values()))
        return [current for shard in shards for current in shard]

    async def fence(self, transactional_id: str) -> None:
        """Do what a new producer with this id would. Call it on the id's coordinator; the abort is done on return."""
        while True:
            await self._until_completed(transactional_id)
            current = await self.describe(transactional_id)
            timeout_ms = min(current.timeout_ms, self._broker.settings["transaction.max.timeout.ms"])
            try:
                await self.init_producer(transactional_id, timeout_ms, None)
            except Refusal as refusal:
                if refusal.code != ErrorCode.CONCURRENT_TRANSACTIONS:
                    raise
            else:
                return

    async def settle_ageing(self) -> None:
        """Abort and expire what an advance of the ageing clock has made due, and wait for the markers."""
        await self.runtime.settle_ageing()
        await self.until_markers_are_written()

    async def until_markers_are_written(self) -> None:
        """Wait for the markers of the transactions that are decided by now."""
        for current in await self.describe_all():
            if current.state.is_ending:
                await self._until_completed(current.id)

    # What the leaders of partitions ask before a transaction's first write (KIP-890)

    async def verify(
        self, transactional_id: str, producer_id: int, producer_epoch: int, partitions: list[TopicPartition], add: bool
    ) -> dict[TopicPartition, ErrorCode]:
        """Ask the coordinator, wherever it is, whether these partitions are in the transaction, or to `add` them."""
        producer = Producer(producer_id, producer_epoch)
        try:
            coordinator = coordinator_of(self._broker.metadata.image, TRANSACTIONS_TOPIC, transactional_id)
            if coordinator.id == self._broker.id:
                codes = await self.answer_leader(transactional_id, producer, partitions, add)
            else:
                codes = await self._verify_at(coordinator.id, transactional_id, producer, partitions, add)
        except Refusal as refusal:
            codes = dict.fromkeys(partitions, refusal.code)
        # On a write, producers know only the older of the two codes for a stale epoch.
        return {partition: code_for_client(code, knows_fenced=False) for partition, code in codes.items()}

    async def write_offsets(
        self,
        transactional_id: str,
        producer_id: int,
        producer_epoch: int,
        group_id: str,
        transition: Callable[[Any, Now], Outcome[T]],
        *,
        add: bool,
    ) -> T:
        """Run a transition of the group coordinator that writes within a transaction, verified like any other write."""
        groups = self._groups.runtime
        partition = (await groups.hosted(group_id)).partition
        must_ask = add or self._broker.settings["transaction.partition.verification.enable"]
        guard = partition.begin_verification(producer_id, producer_epoch, add) if must_ask else None
        if guard is not None:
            name = (partition.topic, partition.index)
            code = (await self.verify(transactional_id, producer_id, producer_epoch, [name], add))[name]
            if code in (ErrorCode.NETWORK_EXCEPTION, ErrorCode.NOT_COORDINATOR, ErrorCode.COORDINATOR_NOT_AVAILABLE):
                # It is the other coordinator that is missing. On this code the client retries without a search.
                raise Refusal(ErrorCode.COORDINATOR_LOAD_IN_PROGRESS)
            if code != ErrorCode.NONE:
                raise Refusal(code)

        def guarded(shard: Any, now: Now) -> Outcome[T]:
            if must_ask:
                partition.check_verification(guard, producer_id, producer_epoch)
            return transition(shard, now)

        return await groups.write(group_id, guarded)

    def offsets_partition(self, group_id: str) -> TopicPartition:
        topic = self._broker.metadata.image.topics.get(OFFSETS_TOPIC)
        count = len(topic.partitions) if topic else self._broker.settings["offsets.topic.num.partitions"]
        return OFFSETS_TOPIC, partition_of(group_id, count)

    async def _verify_at(
        self, broker_id: int, transactional_id: str, producer: Producer, partitions: list[TopicPartition], add: bool
    ) -> dict[TopicPartition, ErrorCode]:
        transaction = AddPartitionsToTxnTransaction(
            transactional_id=transactional_id,
            producer_id=producer.producer_id,
            producer_epoch=producer.producer_epoch,
            verify_only=not add,
            topics=[AddPartitionsToTxnTopic(name=name, partitions=ids) for name, ids in by_topic(partitions).items()],
        )
        try:
            response = await self._peers.request(broker_id, AddPartitionsToTxnRequest(transactions=[transaction]))
        except ConnectionFailed:
            raise Refusal(ErrorCode.NETWORK_EXCEPTION) from None
        if response.error_code:
            raise Refusal(ErrorCode.INVALID_TXN_STATE)  # brokers that do not trust each other: no retry can help
        codes = {
            (topic.name, result.partition_index): ErrorCode(result.partition_error_code)
            for topic in response.results_by_transaction[0].topic_results
            for result in topic.results_by_partition
        }
        if ErrorCode.UNKNOWN_TOPIC_OR_PARTITION in codes.values():
            raise Refusal(ErrorCode.COORDINATOR_LOAD_IN_PROGRESS)  # it has yet to hear of a partition that we lead
        return codes

    # Running transitions

    def _is_connected(self, connection_id: int) -> bool:
        return not self._has_left(connection_id)

    async def _write(self, transactional_id: str, transition: Transition[T], *, is_for_a_write: bool = False) -> T:
        if not transactional_id:
            raise Refusal(ErrorCode.INVALID_REQUEST)
        try:
            return await self._write_once(transactional_id, transition)
        except Refusal as refusal:
            if refusal.code != ErrorCode.CONCURRENT_TRANSACTIONS or (self._is_strict and not is_for_a_write):
                raise
        # The last transaction's markers usually land much sooner than a client would come back. Kafka waits for them
        # only where a write adds its own partition.
        with trio.move_on_after(self._broker.settings["add.partitions.to.txn.retry.backoff.max.ms"] / 1000):
            await self._until_completed(transactional_id)
        return await self._write_once(transactional_id, transition)

    async def _write_once(self, transactional_id: str, transition: Transition[T]) -> T:
        try:
            return await self.runtime.write(transactional_id, lambda shard, now: transition(shard, now, None))
        except NeedsProducerId:
            spare = await self.producer_ids.take()
        return await self.runtime.write(transactional_id, lambda shard, now: transition(shard, now, spare))

    async def _until_completed(self, transactional_id: str) -> None:
        await self.runtime.write(
            transactional_id, lambda shard, now: ending.await_completion(shard.transactions.get(transactional_id))
        )

    async def _finish(self, hosted: HostedShard[TransactionShard], effect: SendMarkers) -> None:
        decided = effect.transaction
        await MarkerDelivery(self._broker, hosted, decided, self._peers, self.markers).run()
        while hosted.is_active:
            try:
                await self._write_once(
                    decided.id,
                    lambda shard, now, spare: ending.complete(shard.transactions.get(decided.id), decided, now, spare),
                )
            except Refusal:
                await trio.sleep(_RETRY_S)
            else:
                return
