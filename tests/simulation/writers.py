"""Simulated producers: idempotent, transactional in both protocols, and a job that copies a topic exactly once."""

from collections import Counter

import trio

from odradek.history.events import Copy, Init, Outcome, Send, Transaction
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.add_partitions_to_txn import AddPartitionsToTxnRequest, AddPartitionsToTxnTopic
from odradek.wire.messages.end_txn import EndTxnRequest
from odradek.wire.messages.init_producer_id import InitProducerIdRequest
from odradek.wire.messages.produce import PartitionProduceData, ProduceRequest, TopicProduceData
from odradek.wire.messages.txn_offset_commit import (
    TxnOffsetCommitRequest,
    TxnOffsetCommitRequestPartition,
    TxnOffsetCommitRequestTopic,
)
from odradek.wire.records.build import build_batch
from odradek.wire.records.record import Record
from tests.simulation.delayed_ends import DelayedEnds
from tests.simulation.readers import Reader, committed_offsets
from tests.simulation.routing import GROUP, RETRIABLE, TRANSACTION, Router
from tests.simulation.topics import COMPACTED, COPIES, EVENTS, LEDGER, TRIMMED, partitions_of

TRANSACTION_TIMEOUT_MS = 3000
OLD_TRANSACTOR = "old-transactor"


class Producer:
    def __init__(self, world, name, transactional_id=None, is_old=False, timeout_ms=TRANSACTION_TIMEOUT_MS):
        self.world = world
        self.timeout_ms = timeout_ms
        self.name = name
        self.router = Router(world, name)
        self.transactional_id = transactional_id
        self.is_old = is_old
        """Whether it speaks the transaction protocol from before KIP-890."""
        self.transaction = None
        self._count = 0
        self.router.on_abandoned = self._on_abandoned

    async def init(self):
        request = InitProducerIdRequest(transactional_id=self.transactional_id, transaction_timeout_ms=self.timeout_ms)
        start = trio.current_time()
        error, response = await self.router.insist(lambda: self._ask_coordinator(request, 4))
        assert error in (ErrorCode.NONE, ErrorCode.PRODUCER_FENCED), error
        if error:  # a rival began at the same time
            return await self.init()
        self._identify(response)
        self.holder = self._next_name()
        self._delayed_ends = DelayedEnds(self.world, self.transactional_id or "")  # the new epoch fences earlier ones
        if self.transactional_id:
            ended = trio.current_time()
            self._add(Init(holder=self.holder, transactional_id=self.transactional_id, start=start, end=ended))
        return None

    async def send(self, topic, partition, copies_of=None):
        """One batch, resent until the answer is final. Returns whether it was acknowledged."""
        if self.transaction and self.is_old and not await self._add_partition(topic, partition):
            return False
        sources = copies_of or [None] * self.world.random.randint(1, 3)
        sends = [self._new_send(topic, partition, source) for source in sources]
        request = self._produce_request(topic, partition, sends)
        attempts = 0

        async def attempt():
            nonlocal attempts
            attempts += 1
            response = await self.router.ask_leader(topic, partition, request, 11 if self.is_old else 12)
            return response and response.responses[0].partition_responses[0]

        error, result = await self.router.insist(attempt)
        for index, send in enumerate(sends):
            if not error:
                send.outcome, send.offset, send.end = Outcome.OK, result.base_offset + index, trio.current_time()
            elif attempts == 1:
                send.outcome = Outcome.FAILED
        self._sequences[topic, partition] += len(sends)
        if error:
            self.world.trace.note(f"{self.name}: {error.name} from {topic}-{partition}")
        else:
            self.world.awaiting_acknowledgement.unpark_all()
        self.last_error = error
        return not error

    async def send_in_a_row(self, places):
        """A batch to each place, with all that have one leader in flight together. Returns any final error."""
        due = []
        for topic, partition in places:
            send = self._new_send(topic, partition, None)
            due.append((send, self._produce_request(topic, partition, [send])))
            self._sequences[topic, partition] += 1
        longest_gap_s = self.world.random.choice((0.0001, 0.01, 0.4))
        while due:
            leader = await self.router.leader_of(*_place_of(due[0][0]))
            row = [(send, ask) for send, ask in due if self.router.known_leader_of(*_place_of(send)) == leader]
            requests = [request for _, request in row]
            responses = [] if leader is None else await self.router.ask_in_a_row(leader, requests, 12, longest_gap_s)
            held_up = set()  # partitions with a batch that must be sent again, so that later ones are out of order
            for (send, _), response in zip(row, responses, strict=False):
                result, place = response.responses[0].partition_responses[0], _place_of(send)
                if not result.error_code:
                    send.outcome, send.offset, send.end = Outcome.OK, result.base_offset, trio.current_time()
                elif result.error_code in RETRIABLE or place in held_up:
                    held_up.add(place)
                else:
                    return ErrorCode(result.error_code)
            due = [(send, request) for send, request in due if send.outcome is not Outcome.OK]
            if held_up or len(responses) < len(row):
                await self.router.back_off()
        return None

    def begin(self):
        self.transaction = self._add(Transaction(id=self._next_name(), holder=self.holder))
        self._delayed_ends.begin(self.transaction)

    async def end(self, commit):
        """Returns whether the producer may go on without a new ``init``."""
        transaction, self.transaction = self.transaction, None
        if commit:
            transaction.commit_requested, transaction.outcome = trio.current_time(), Outcome.UNKNOWN
        request = EndTxnRequest(committed=commit, **self._identity())
        error, response = await self.router.insist(lambda: self._ask_coordinator(request, 3 if self.is_old else 5))
        if not error and commit:
            transaction.outcome = Outcome.OK
        if not error and not self.is_old:
            self._identify(response)
        return not error

    async def commit_offset(self, group, topic, partition, offset):
        committed = TxnOffsetCommitRequestPartition(partition_index=partition, committed_offset=offset)
        topics = [TxnOffsetCommitRequestTopic(name=topic, partitions=[committed])]
        request = TxnOffsetCommitRequest(group_id=group, topics=topics, **self._identity())
        error, _ = await self.router.insist(
            lambda: self.router.ask_coordinator(GROUP, group, request, 5),
            lambda response: response.topics[0].partitions[0].error_code,
        )
        return not error

    async def _add_partition(self, topic, partition):
        request = AddPartitionsToTxnRequest(
            v3_and_below_topics=[AddPartitionsToTxnTopic(name=topic, partitions=[partition])],
            **{f"v3_and_below_{name}": value for name, value in self._identity().items()},
        )

        def error_of(response):
            return response.results_by_topic_v3_and_below[0].results_by_partition[0].partition_error_code

        async def attempt():
            broker_id = await self.router.coordinator_of(TRANSACTION, self.transactional_id)
            if broker_id is None:
                return None
            coordinator = self._delayed_ends.coordinator_on(broker_id)
            self._delayed_ends.note_add(coordinator, is_answered=False)
            response = await self.router.ask(broker_id, request, 3)
            coordinator = coordinator or self._delayed_ends.coordinator_on(broker_id)
            self._delayed_ends.note_add(coordinator, is_answered=bool(response) and not error_of(response))
            return response

        error, _ = await self.router.insist(attempt, error_of)
        return not error

    def _on_abandoned(self, broker_id, connection, request):
        if self.is_old and isinstance(request, EndTxnRequest):
            self._delayed_ends.note_abandoned(broker_id, connection)

    def _new_send(self, topic, partition, copy_of):
        random, name = self.world.random, self._next_name()
        send = Send(id=name, producer=self.name, topic=topic, partition=partition, start=trio.current_time())
        send.key = f"key-{random.randrange(5)}"
        send.value = None if topic == COMPACTED and random.random() < 0.3 else name.ljust(random.randrange(120), ".")
        send.copy_of, send.transaction = copy_of, self.transaction and self.transaction.id
        return self._add(send)

    def _produce_request(self, topic, partition, sends):
        now_ms = self.world.clock.now_ms()
        batch = build_batch(
            [Record(s.key.encode(), s.value and s.value.encode(), [("id", s.id.encode())], now_ms) for s in sends],
            producer_id=self.producer_id,
            producer_epoch=self.epoch,
            base_sequence=self._sequences[topic, partition],
            transactional=self.transaction is not None,
        )
        data = TopicProduceData(name=topic, partition_data=[PartitionProduceData(index=partition, records=batch)])
        return ProduceRequest(transactional_id=self.transactional_id, acks=-1, timeout_ms=1000, topic_data=[data])

    async def _ask_coordinator(self, request, version):
        if self.transactional_id is None:
            return await self.router.ask(self.world.random.choice(list(self.world.machines)), request, version)
        return await self.router.ask_coordinator(TRANSACTION, self.transactional_id, request, version)

    def _identify(self, response):
        self.producer_id, self.epoch, self._sequences = response.producer_id, response.producer_epoch, Counter()

    def _identity(self):
        return {
            "transactional_id": self.transactional_id,
            "producer_id": self.producer_id,
            "producer_epoch": self.epoch,
        }

    def _next_name(self):
        self._count += 1
        return f"{self.name}/{self._count}"

    def _add(self, event):
        return self.world.history.add(event)


def _place_of(send):
    return send.topic, send.partition


async def write_idempotently(world, name):
    """Nothing that a broker may answer makes an idempotent producer fail."""
    producer = Producer(world, name)
    await producer.init()
    while world.is_loading:
        topic, partition = world.random.choice(partitions_of(EVENTS, EVENTS, COMPACTED, TRIMMED))
        if not await producer.send(topic, partition):
            world.violate("idempotent_sends_succeed", f"{name} got {producer.last_error.name} from {topic}-{partition}")
            await producer.init()
        await world.pause(0.3)


async def write_in_rows(world, name):
    """As real producers do, with up to five batches in flight."""
    producer = Producer(world, name)
    await producer.init()
    while world.is_loading:
        places = world.random.choices(partitions_of(EVENTS, COMPACTED), k=2)
        if error := await producer.send_in_a_row(world.random.choices(places, k=5)):
            world.violate("idempotent_sends_succeed", f"{name} got {error.name} with several batches in flight")
            await producer.init()
        await world.pause(1)


async def write_transactions(world, name, is_old):
    """Now and then it walks away from a transaction, or stalls until a rival has taken its id."""
    random = world.random
    producer = Producer(world, name, name, is_old)
    await producer.init()
    while world.is_loading:
        producer.begin()
        is_healthy = True
        for topic, partition in random.sample(partitions_of(LEDGER, COMPACTED), random.randint(1, 3)):
            is_healthy = is_healthy and await producer.send(topic, partition)
        whim = random.random()
        if whim < 0.08:
            await Producer(world, f"rival-of-{producer.transaction.id}", name, is_old).init()
        elif whim < 0.12:
            await trio.sleep(TRANSACTION_TIMEOUT_MS / 1000 + 1)
        elif whim < 0.16:
            is_healthy = False
        await world.pause(0.2)
        if not (is_healthy and await producer.end(commit=random.random() < 0.7)):
            producer.transaction = None
            if world.is_loading:  # otherwise the timeout has to end what is left open
                await producer.init()
        await world.pause(0.4)


async def copy_exactly_once(world, name):
    """Consume, transform, produce. After any failure it starts again from the committed offsets."""
    producer = Producer(world, name, transactional_id=name)
    while True:
        await producer.init()
        offsets = await committed_offsets(producer.router, name, partitions_of(EVENTS))
        readers = [Reader(world, producer.router, *place, max(offset, 0)) for place, offset in offsets.items()]
        if await _copy_until_failure(world, producer, readers):
            world.history.add(Copy(source=EVENTS, target=COPIES))
            return


async def _copy_until_failure(world, producer, readers):
    while readers:
        reader = world.random.choice(readers)
        is_input_complete = world.is_input_complete
        records = await reader.poll(max_wait_ms=0, max_bytes=2000)
        if records:
            producer.begin()
            producer.transaction.read = [record.id for record in records]
            commit = world.random.random() < 0.9
            if not (
                await producer.send(COPIES, reader.partition, producer.transaction.read)
                and await producer.commit_offset(producer.name, EVENTS, reader.partition, reader.position)
                and await producer.end(commit)
                and commit
            ):
                producer.transaction = None
                return False
        elif is_input_complete and reader.is_at_end:
            readers.remove(reader)
        await world.pause(0.8 if world.is_loading else 0.1)
    return True
