"""Share consumers: a session at a partition's leader, in a share group whose state is ready (KIP-932)."""

from __future__ import annotations

import secrets
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from odradek.conformance.connection import Connection
from odradek.conformance.created_resources import Undo
from odradek.conformance.display import show
from odradek.conformance.drivers.batches import batch
from odradek.conformance.drivers.configs import DELETE, FROM_GROUP, GROUP, SET, Resource
from odradek.conformance.drivers.groups import new_group
from odradek.conformance.drivers.partitions import Partition, new_partition
from odradek.conformance.drivers.share_groups import settled_member
from odradek.conformance.probe import Probe
from odradek.conformance.verdicts import NEVER_ACQUIRED, NOT_DUE, NOT_SENT, Blocked, Difference, Failed
from odradek.wire.errors import ErrorCode
from odradek.wire.messages import share_acknowledge, share_fetch
from odradek.wire.messages.share_acknowledge import (
    AcknowledgementBatch,
    AcknowledgePartition,
    AcknowledgeTopic,
    ShareAcknowledgeRequest,
    ShareAcknowledgeResponse,
)
from odradek.wire.messages.share_fetch import FetchPartition, FetchTopic, ShareFetchRequest, ShareFetchResponse
from odradek.wire.records.batch import iter_batches
from odradek.wire.uuids import uuid_text

GAP, ACCEPT, RELEASE, REJECT, RENEW = range(5)
RECORD_LIMIT = 1
OPEN, CLOSE = 0, -1
NO_FETCH = {"max_wait_ms": 0, "min_bytes": 0, "max_bytes": 0, "max_records": 0}
SETTING_UP = "ShareGroupHeartbeat, IncrementalAlterConfigs, DescribeConfigs, Produce"
"""What `share_group` needs of the target."""

Acquired = list[tuple[int, int, int]]
"""First offset, last offset and delivery count of each range."""
_ACQUIRED = "acquired (first, last, delivery count)"
_OFFSETS = range(200)
"""No check writes more records for a share group. A range that a target names can be of any size."""


def acks(first: int, last: int, *types: int) -> AcknowledgementBatch:
    return AcknowledgementBatch(first_offset=first, last_offset=last, acknowledge_types=list(types))


def acquired_in(answer: share_fetch.PartitionData) -> Acquired:
    return [(each.first_offset, each.last_offset, each.delivery_count) for each in answer.acquired_records]


def _within(offset: int, ranges: Acquired) -> bool:
    return any(first <= offset <= last for first, last, _ in ranges)


class ShareConsumer:
    """It has a connection of its own, and counts its session's epochs as a client does."""

    def __init__(self, group_id: str, partition: Partition, connection: Connection) -> None:
        self.t = partition.t
        self.group_id = group_id
        self.partition = partition
        self.connection = connection
        self.id = uuid_text(secrets.token_bytes(16))
        self.epoch = OPEN
        self.gaps: Collection[int] = ()
        """Offsets without a record for this group: markers, and what its isolation level hides."""

    async def another(self, partition: Partition | None = None) -> ShareConsumer:
        """Another member of the same group."""
        return await share_consumer(self.group_id, partition or self.partition)

    def fetch_request(self, *batches: AcknowledgementBatch, **fields: Any) -> ShareFetchRequest:
        entry = FetchPartition(partition_index=self.partition.index, acknowledgement_batches=list(batches))
        topics = [FetchTopic(topic_id=self.partition.topic.id, partitions=[entry])]
        usual: dict[str, Any] = {"min_bytes": 1, "max_records": 500, "batch_size": 500, "topics": topics}
        return ShareFetchRequest(**self._identity() | usual | fields)

    async def send_fetch(self, *batches: AcknowledgementBatch, **fields: Any) -> ShareFetchResponse:
        request = self.fetch_request(*batches, **fields)
        response = await self.connection.answer_to(await self.connection.send(request), request.max_wait_ms / 1000)
        self.note(request, response)
        return response

    async def fetch(self, *batches: AcknowledgementBatch, **fields: Any) -> share_fetch.PartitionData:
        return self.t.only(await self._answers(*batches, **fields))

    async def _answers(self, *batches: AcknowledgementBatch, **fields: Any) -> list[share_fetch.PartitionData]:
        """Fetch until the partition is answered with records or an error, as a leader first has to load its state."""
        async for _ in self.t.attempts():
            response = self.t.expect(await self.send_fetch(*batches, **{"max_wait_ms": 1000} | fields))
            answers = [answer for topic in response.responses for answer in topic.partitions]
            if batches or any(answer.error_code or answer.acquired_records for answer in answers):
                break
        return answers

    async def expect_records(self, *expected: tuple[int, int, int], **fields: Any) -> share_fetch.PartitionData:
        """Fail unless a fetch acquires exactly these ranges, and has their records."""
        t, answers = self.t, await self._answers(**fields)
        acquired = [each for answer in answers for each in acquired_in(t.expect(answer))]
        sent = [
            (each.base_offset, each.last_offset, 0) for answer in answers for each, _ in iter_batches(answer.records)
        ]
        held = [offset for offset in _OFFSETS if _within(offset, acquired)]
        held = [offset for offset in held if offset not in self.gaps or _within(offset, sent)]
        harms = {
            NOT_SENT: [offset for offset in held if not _within(offset, sent)],
            NOT_DUE: [offset for offset in held if not _within(offset, [*expected])],
        }
        if acquired == list(expected) and not harms[NOT_SENT]:
            return t.only(answers)
        at_fault = t.exchanges[-1]
        missing = [offset for offset in _OFFSETS if _within(offset, [*expected]) and not _within(offset, acquired)]
        missing = [offset for offset in missing if offset not in self.gaps]
        harms[NEVER_ACQUIRED] = await self._never_acquired(missing) if acquired else missing
        t.at_fault = at_fault
        shown, found = (show(expected), show(acquired)), {about: show(each) for about, each in harms.items() if each}
        raise Failed(
            f"{_ACQUIRED}: expected {shown[0]}, received {shown[1]}"
            + "".join(f"; {about}: {offsets}" for about, offsets in found.items()),
            Difference("ShareFetch", _ACQUIRED, *shown),
            *(Difference("ShareFetch", about, received=offsets) for about, offsets in found.items()),
        )

    async def _never_acquired(self, offsets: list[int]) -> list[int]:
        """Those that further fetches do not bring either, since a broker may only deliver in other parts."""
        with suppress(Failed):
            async for _ in self.t.attempts():
                if not offsets:
                    break
                response = self.t.expect(await self.send_fetch(max_wait_ms=100))
                for answer in (self.t.expect(each) for topic in response.responses for each in topic.partitions):
                    offsets = [offset for offset in offsets if not _within(offset, acquired_in(answer))]
            return offsets
        return []  # an error says nothing of where they are

    async def expect_nothing(self, **fields: Any) -> None:
        response = self.t.expect(await self.send_fetch(**{"max_wait_ms": 50} | fields))
        answers = [self.t.expect(answer) for topic in response.responses for answer in topic.partitions]
        self.t.equal("acquired", [each for answer in answers for each in acquired_in(answer)], [])

    async def until_loaded(self) -> None:
        """Open a session on a partition without records for the group, until the leader has read its state."""
        async for _ in self.t.attempts():
            if self.t.expect(await self.send_fetch(share_session_epoch=OPEN, min_bytes=0, max_wait_ms=100)).responses:
                return
        raise Blocked("the leader did not load the share partition")

    async def send_acknowledge(self, *batches: AcknowledgementBatch, **fields: Any) -> ShareAcknowledgeResponse:
        entry = AcknowledgePartition(partition_index=self.partition.index, acknowledgement_batches=list(batches))
        topics = [AcknowledgeTopic(topic_id=self.partition.topic.id, partitions=[entry])] if batches else []
        fields.setdefault("topics", topics)
        request = ShareAcknowledgeRequest(**self._identity() | fields)
        response = await self.connection.ask(request, once=True)
        self.note(request, response)
        return response

    async def acknowledge(self, *batches: AcknowledgementBatch, **fields: Any) -> share_acknowledge.PartitionData:
        response = self.t.expect(await self.send_acknowledge(*batches, **fields))
        return self.t.only(self.t.only(response.responses).partitions)

    def note(
        self,
        request: ShareFetchRequest | ShareAcknowledgeRequest,
        response: ShareFetchResponse | ShareAcknowledgeResponse,
    ) -> None:
        if response.error_code == ErrorCode.NONE:
            self.epoch = request.share_session_epoch + 1

    def _identity(self) -> dict[str, Any]:
        return {"group_id": self.group_id, "member_id": self.id, "share_session_epoch": self.epoch}


async def share_consumer(group_id: str, partition: Partition) -> ShareConsumer:
    return ShareConsumer(group_id, partition, await partition.t.new_connection(partition.broker))


async def share_group(partition: Partition, settings: dict[str, str] | None = None) -> ShareConsumer:
    """A consumer of a new share group that starts at the earliest offset, unless its settings say otherwise."""
    t = partition.t
    group = await new_group(t)
    resource = Resource(t, GROUP, group.name)
    wanted = {"share.auto.offset.reset": "earliest"} | (settings or {})
    if "group.share.assignment.interval.ms" in t.target.settings:  # a target without the interval would refuse it
        wanted["share.assignment.interval.ms"] = "0"
    t.created.undo.append(Undo(resource.change_request(*((DELETE, name, None) for name in wanted))))
    t.given(await resource.change(*((SET, name, value) for name, value in wanted.items())), "configure a share group")
    await resource.until_overrides(dict(wanted), FROM_GROUP)

    await settled_member(group, partition.topic)  # partitions are assigned once they have state
    return await share_consumer(group.name, partition)


async def queue_of(t: Probe, *sizes: int, settings: dict[str, str] | None = None) -> ShareConsumer:
    """A consumer of a new share group, on a partition with a record batch of each size."""
    partition = await new_partition(t)
    await partition.fill(*(batch(*[b"value"] * size) for size in sizes))
    return await share_group(partition, settings)


async def holding(t: Probe, size: int = 4, settings: dict[str, str] | None = None) -> ShareConsumer:
    """A consumer that has acquired the only batch of a partition."""
    consumer = await queue_of(t, size, settings=settings)
    await consumer.expect_records((0, size - 1, 1))
    return consumer
