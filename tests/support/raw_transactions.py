"""A transactional producer that sends one request per call and retries nothing but finding the right broker."""

import time

from odradek.wire.errors import ErrorCode
from odradek.wire.messages.add_offsets_to_txn import AddOffsetsToTxnRequest
from odradek.wire.messages.add_partitions_to_txn import AddPartitionsToTxnRequest, AddPartitionsToTxnTopic
from odradek.wire.messages.describe_transactions import DescribeTransactionsRequest
from odradek.wire.messages.end_txn import EndTxnRequest
from odradek.wire.messages.fetch import FetchPartition, FetchRequest, FetchTopic
from odradek.wire.messages.find_coordinator import FindCoordinatorRequest
from odradek.wire.messages.init_producer_id import InitProducerIdRequest
from odradek.wire.messages.metadata import MetadataRequest, MetadataRequestTopic
from odradek.wire.messages.offset_fetch import OffsetFetchRequest, OffsetFetchRequestTopic
from odradek.wire.messages.produce import PartitionProduceData, ProduceRequest, TopicProduceData
from odradek.wire.messages.txn_offset_commit import (
    TxnOffsetCommitRequest,
    TxnOffsetCommitRequestPartition,
    TxnOffsetCommitRequestTopic,
)
from odradek.wire.records.batch import iter_batches
from odradek.wire.records.build import build_batch
from odradek.wire.records.control import read_marker
from odradek.wire.records.record import Record, read_records
from tests.support.raw import RawClient
from tests.support.waiting import wait_until

OLDER, VERSION_2 = 1, 2
_GROUP, _TRANSACTION = 0, 1
_LOOK_AGAIN = (ErrorCode.NOT_COORDINATOR, ErrorCode.COORDINATOR_LOAD_IN_PROGRESS, ErrorCode.COORDINATOR_NOT_AVAILABLE)


class RawTransactions:
    """`bootstrap` is one broker that stays up. Each request has its own connection, so that others may restart."""

    def __init__(self, bootstrap, transactional_id="tx", protocol=VERSION_2):
        self.bootstrap = bootstrap
        self.transactional_id = transactional_id
        self.protocol = protocol
        self.producer_id = self.epoch = -1
        self._sequences = {}

    @property
    def identity(self):
        return {
            "transactional_id": self.transactional_id,
            "producer_id": self.producer_id,
            "producer_epoch": self.epoch,
        }

    def init(self, timeout_ms=60_000, version=5, *, resume=False):
        held = self.identity if resume else {"transactional_id": self.transactional_id}
        response = self.ask_coordinator(InitProducerIdRequest(transaction_timeout_ms=timeout_ms, **held), version)
        return self._adopt(response)

    def add(self, topic, partitions=(0,), version=3):
        request = AddPartitionsToTxnRequest(
            v3_and_below_topics=[AddPartitionsToTxnTopic(name=topic, partitions=list(partitions))],
            **{f"v3_and_below_{name}": value for name, value in self.identity.items()},
        )
        [results] = self.ask_coordinator(request, version).results_by_topic_v3_and_below
        return [ErrorCode(result.partition_error_code) for result in results.results_by_partition]

    def add_offsets(self, group, version=4):
        request = AddOffsetsToTxnRequest(group_id=group, **self.identity)
        return ErrorCode(self.ask_coordinator(request, version).error_code)

    def produce(self, topic, value, partition=0, version=None, key=None):
        place = (self.producer_id, self.epoch, topic, partition)
        batch = build_batch(
            [Record(key=key, value=value, timestamp=int(time.time() * 1000))],
            producer_id=self.producer_id,
            producer_epoch=self.epoch,
            base_sequence=self._sequences.get(place, 0),
            transactional=True,
        )
        data = TopicProduceData(name=topic, partition_data=[PartitionProduceData(index=partition, records=batch)])
        request = ProduceRequest(transactional_id=self.transactional_id, acks=-1, timeout_ms=30_000, topic_data=[data])
        response = _ask(self.leader(topic, partition), request, version or (12 if self.protocol == VERSION_2 else 11))
        code = ErrorCode(response.responses[0].partition_responses[0].error_code)
        self._sequences[place] = self._sequences.get(place, 0) + (code == ErrorCode.NONE)
        return code

    def write(self, topic, value, partition=0, key=None):
        """Enrol the partition as this protocol does, and produce."""
        if self.protocol == OLDER:
            assert self.add(topic, [partition]) == [ErrorCode.NONE]
        assert self.produce(topic, value, partition, key=key) == ErrorCode.NONE

    def commit_offset(self, group, topic, offset):
        partition = TxnOffsetCommitRequestPartition(committed_offset=offset)
        topics = [TxnOffsetCommitRequestTopic(name=topic, partitions=[partition])]
        request = TxnOffsetCommitRequest(group_id=group, topics=topics, **self.identity)
        response = _ask(self._coordinator(group, _GROUP), request, 5 if self.protocol == VERSION_2 else 4)
        return ErrorCode(response.topics[0].partitions[0].error_code)

    def end(self, commit, version=None):
        version = (5 if self.protocol == VERSION_2 else 4) if version is None else version
        response = self.ask_coordinator(EndTxnRequest(committed=commit, **self.identity), version)
        return self._adopt(response) if version >= 5 else ErrorCode(response.error_code)

    def describe(self):
        def answer():
            request = DescribeTransactionsRequest(transactional_ids=[self.transactional_id])
            [state] = self.ask_coordinator(request).transaction_states
            return state.error_code not in _LOOK_AGAIN and state

        return wait_until(answer, what="the coordinator")

    def wait_for(self, *states):
        return wait_until(lambda: (found := self.describe()).transaction_state in states and found, what=states)

    def stable_offset(self, group, topic):
        """The group's committed offset in partition 0, or the error."""
        topics = [OffsetFetchRequestTopic(name=topic, partition_indexes=[0])]
        request = OffsetFetchRequest(group_id=group, topics=topics, require_stable=True)
        response = _ask(self._coordinator(group, _GROUP), request, 7)
        if response.error_code:
            return ErrorCode(response.error_code)
        [partition] = response.topics[0].partitions
        return ErrorCode(partition.error_code) if partition.error_code else partition.committed_offset

    def fetch(self, topic, partition=0):
        """What a read_committed consumer is sent."""
        wanted = FetchTopic(topic=topic, partitions=[FetchPartition(partition=partition, partition_max_bytes=1 << 20)])
        response = _ask(self.leader(topic, partition), FetchRequest(isolation_level=1, topics=[wanted]), 12)
        return response.responses[0].partitions[0]

    def read_committed(self, topic, partition=0):
        fetched = self.fetch(topic, partition)
        visible, pending = [], {}
        for header, batch in iter_batches(fetched.records or b""):
            if not header.is_control:
                pending.setdefault(header.producer_id, []).extend(read_records(batch))
                continue
            ended = pending.pop(header.producer_id, [])
            if read_marker(batch).commit:
                visible += ended
        return [record.value for record in sorted(visible, key=lambda record: record.offset)]

    def leader(self, topic, partition=0):
        def address():
            response = _ask(self.bootstrap, MetadataRequest(topics=[MetadataRequestTopic(name=topic)]), 12)
            leaders = [one.leader_id for one in response.topics[0].partitions if one.partition_index == partition]
            return next((f"{one.host}:{one.port}" for one in response.brokers if [one.node_id] == leaders), None)

        return wait_until(address, what=f"a leader of {topic}-{partition}")

    def ask_coordinator(self, request, version=None):
        def answer():
            try:
                response = _ask(self._coordinator(self.transactional_id, _TRANSACTION), request, version)
            except ConnectionRefusedError:
                return None
            return getattr(response, "error_code", 0) not in _LOOK_AGAIN and response

        return wait_until(answer, what="the coordinator")

    def _coordinator(self, key, key_type):
        def address():
            response = _ask(self.bootstrap, FindCoordinatorRequest(key=key, key_type=key_type), 3)
            return not response.error_code and f"{response.host}:{response.port}"

        return wait_until(address, what=f"a coordinator of {key}")

    def _adopt(self, response):
        if not response.error_code:
            self.producer_id, self.epoch = response.producer_id, response.producer_epoch
        return ErrorCode(response.error_code)


def _ask(address, request, version):
    with RawClient(address) as client:
        return client.request(request, version)
