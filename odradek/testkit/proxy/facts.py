"""What the proxy knows of a cluster: the topics, offsets and ends of logs that responses have told its clients."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from odradek.coordinator.controller.image import PartitionState, Topic
from odradek.coordinator.offsets.records import OffsetCommitValue
from odradek.coordinator.offsets.table import Commit
from odradek.testkit.findings.ledger import Recent, short
from odradek.testkit.findings.traffic import ClientConnection, Exchange
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.end_txn import EndTxnRequest
from odradek.wire.messages.fetch import FetchResponse
from odradek.wire.messages.init_producer_id import InitProducerIdRequest
from odradek.wire.messages.list_offsets import ListOffsetsResponse
from odradek.wire.messages.metadata import MetadataResponse
from odradek.wire.messages.offset_commit import OffsetCommitRequest
from odradek.wire.messages.offset_fetch import OffsetFetchResponse
from odradek.wire.messages.txn_offset_commit import TxnOffsetCommitRequest
from odradek.wire.uuids import ZERO_UUID

_ANY_PARTITION = PartitionState(())  # the rules only count them

_Offsets = dict[tuple[str, str, int], OffsetCommitValue]
"""By group, topic and partition."""


class _End(msgspec.Struct):
    fetched: int = -1
    """The greatest high watermark in a Fetch response. A new leader's can be lower for a moment (KIP-207)."""
    listed: int = -1
    """The greatest answer to ListOffsets. A consumer may go there with no fetch."""
    reader: ClientConnection | None = None


class TrafficFacts:
    """Answers as `ClusterFacts` does. Other clients may go round the proxy, so what it has not seen is unknown."""

    def __init__(self) -> None:
        self._topics: Recent[str | bytes, Topic] = Recent()  # by name and by id
        self._ends: Recent[tuple[str, bytes, int], _End] = Recent()
        self._groups: Recent[str, dict[str, dict[int, Commit]]] = Recent()
        self._pending: Recent[str, _Offsets] = Recent()  # by transactional id

    def topic(self, broker_id: int | str, name: str, topic_id: bytes) -> Topic | None:
        return self._topic(name, topic_id)

    def committed(self, broker_id: int | str, group_id: str) -> Mapping[str, Mapping[int, Commit]] | None:
        return self._groups.get(short(group_id))

    def end_offset(self, topic: Topic, index: int, client_id: str) -> int | None:
        """The greatest end that clients were told, if this one is reading the partition."""
        end = self._ends.get((topic.name, topic.id, index))
        if end is None or end.reader is None or end.reader.closed_by or end.reader.client_id != client_id:
            return None
        return max(end.fetched, end.listed)

    def log(self, topic: str, index: int) -> None:
        """A proxy has no log."""

    def observe_locks(self, broker_id: int | str, observer: object) -> None:
        """A proxy does not hear when a lock ends."""

    def learn(self, exchange: Exchange, now_ms: int) -> None:
        """Follow a response whose request was decoded."""
        match exchange.request, exchange.response:
            case _, MetadataResponse() as metadata:
                self._learn_topics(metadata)
            case _, FetchResponse() as fetched:
                self._learn_watermarks(fetched, exchange.connection)
            case _, ListOffsetsResponse() as listed:
                self._learn_listed_offsets(listed)
            case request, OffsetFetchResponse() as offsets:
                self._learn_group_offsets(request, offsets)
            case OffsetCommitRequest() as commit, response:
                self._store(dict(self._accepted(commit, response, now_ms)))
            case TxnOffsetCommitRequest() as commit, response:
                name = short(commit.transactional_id)
                self._pending.put(name, self._pending.get(name, {}) | dict(self._accepted(commit, response, now_ms)))
            case EndTxnRequest() as ending, _ if not exchange.errors:
                pending = self._pending.pop(short(ending.transactional_id), {})
                self._store(pending if ending.committed else {})
            case InitProducerIdRequest() as successor, _:
                self._pending.pop(short(successor.transactional_id), None)

    def _topic(self, name: str, topic_id: bytes = ZERO_UUID) -> Topic | None:
        return self._topics.get(name or topic_id)

    def _end(self, topic: Topic, index: int) -> _End:
        key = (topic.name, topic.id, index)
        self._ends.put(key, end := self._ends.get(key) or _End())
        return end

    def _learn_topics(self, response: MetadataResponse) -> None:
        for told in response.topics:
            if told.name and told.partitions and not told.error_code:
                known = self._topic(told.name)
                topic_id = known.id if known and told.topic_id == ZERO_UUID else told.topic_id  # before v10 it has none
                topic = Topic(told.name, topic_id, [_ANY_PARTITION] * len(told.partitions))
                self._topics.put(topic.name, topic)
                if topic_id != ZERO_UUID:
                    self._topics.put(topic_id, topic)

    def _learn_watermarks(self, response: FetchResponse, reader: ClientConnection) -> None:
        for fetched in response.responses:
            if topic := self._topic(fetched.topic, fetched.topic_id):
                for data in fetched.partitions:
                    if data.error_code == ErrorCode.OFFSET_OUT_OF_RANGE:
                        self._ends.pop((topic.name, topic.id, data.partition_index), None)
                    elif not data.error_code and data.high_watermark >= 0:
                        end = self._end(topic, data.partition_index)
                        end.fetched, end.reader = max(end.fetched, data.high_watermark), reader

    def _learn_listed_offsets(self, response: ListOffsetsResponse) -> None:
        for listed in response.topics:
            if topic := self._topic(listed.name):
                for partition in listed.partitions:
                    end = self._end(topic, partition.partition_index)
                    end.listed = max(end.listed, partition.offset)

    def _learn_group_offsets(self, request: Any, response: OffsetFetchResponse) -> None:
        """These replace what is known, since an administrator's reset may have gone round the proxy."""
        groups: list[tuple[str, Any]] = [(one.group_id, one.topics) for one in response.groups]
        for group_id, topics in groups or [(request.group_id, response.topics)]:
            for told in topics:
                if topic := self._topic(told.name, getattr(told, "topic_id", ZERO_UUID)):
                    self._store(
                        {
                            (group_id, topic.name, one.partition_index): _value(one, topic, 0)
                            for one in told.partitions
                            if not one.error_code and 0 <= one.partition_index < len(topic.partitions)
                        }
                    )

    def _accepted(
        self, request: OffsetCommitRequest | TxnOffsetCommitRequest, response: Any, now_ms: int
    ) -> Iterator[tuple[tuple[str, str, int], OffsetCommitValue]]:
        accepted = {
            (told.name, told.topic_id, one.partition_index)
            for told in response.topics
            for one in told.partitions
            if not one.error_code
        }
        for sent in request.topics:
            if topic := self._topic(sent.name, sent.topic_id):
                for one in sent.partitions:
                    index = one.partition_index
                    if (sent.name, sent.topic_id, index) in accepted and 0 <= index < len(topic.partitions):
                        yield (request.group_id, topic.name, index), _value(one, topic, now_ms)

    def _store(self, offsets: _Offsets) -> None:
        for (group_id, topic, index), value in offsets.items():
            self._groups.put(short(group_id), group := self._groups.get(short(group_id), {}))
            if value.offset < 0:
                group.get(topic, {}).pop(index, None)
            else:
                group.setdefault(topic, {})[index] = Commit(value, 0)


def _value(partition: Any, topic: Topic, timestamp: int) -> OffsetCommitValue:
    return OffsetCommitValue(
        offset=partition.committed_offset,
        leader_epoch=partition.committed_leader_epoch,
        commit_timestamp=timestamp,
        topic_id=topic.id,
    )
