"""Reads off a message which offsets were fetched, written or committed."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from odradek.commands.plans import Span
from odradek.coordinator.controller.image import MetadataImage
from odradek.testkit.journal.shares import ShareRange
from odradek.wire.declaration import Request
from odradek.wire.errors import Refusal
from odradek.wire.messages.fetch import FetchRequest, FetchResponse
from odradek.wire.messages.offset_commit import OffsetCommitRequest
from odradek.wire.messages.produce import ProduceRequest, ProduceResponse
from odradek.wire.messages.txn_offset_commit import TxnOffsetCommitRequest
from odradek.wire.records.batch import NO_PRODUCER_ID, BatchHeader, iter_batches

Positions = dict[tuple[str, int], int]
"""A consumer's fetch offsets. An incremental fetch names only those that have changed (KIP-227)."""


def fetched(request: FetchRequest, response: FetchResponse, positions: Positions, image: MetadataImage) -> list[Span]:
    """The records of a reply from the fetch offset on, as a batch can begin before it. Updates `positions`."""
    for topic in request.topics:
        name = _name(topic.topic, topic.topic_id, image)
        positions.update({(name, asked.partition): asked.fetch_offset for asked in topic.partitions})
    spans = []
    for answered in response.responses:
        name = _name(answered.topic, answered.topic_id, image)
        for data in answered.partitions:
            if batches := [header for header in _headers(data.records) if not header.is_control]:
                first = max(batches[0].base_offset, positions.get((name, data.partition_index), 0))
                spans.append(Span(name, data.partition_index, first, batches[-1].last_offset))
    return spans


def sent(request: ProduceRequest, image: MetadataImage) -> list[Span]:
    """The partitions of a Produce. Their offsets count from 0, up to the number of records, until `written`."""
    return [
        Span(_name(topic.name, topic.topic_id, image), data.index, 0, count - 1, is_stored=False)
        for topic in request.topic_data
        for data in topic.partition_data
        if (count := sum(header.record_count for header in _headers(data.records)))
    ]


def written(spans: list[Span], response: ProduceResponse, image: MetadataImage) -> list[Span]:
    bases = {
        (_name(topic.name, topic.topic_id, image), result.index): result.base_offset
        for topic in response.responses
        for result in topic.partition_responses
        if not result.error_code
    }
    return [
        span
        if (base := bases.get((span.topic, span.partition))) is None
        else Span(span.topic, span.partition, base, base + span.last - span.first)
        for span in spans
    ]


def is_idempotent(request: ProduceRequest) -> bool:
    return any(
        header.producer_id != NO_PRODUCER_ID
        for topic in request.topic_data
        for data in topic.partition_data
        for header in _headers(data.records)
    )


def committed(request: Request[Any], image: MetadataImage) -> list[Span]:
    if not isinstance(request, OffsetCommitRequest | TxnOffsetCommitRequest):
        return []
    return [
        Span(_name(topic.name, topic.topic_id, image), one.partition_index, one.committed_offset, one.committed_offset)
        for topic in request.topics
        for one in topic.partitions
    ]


def shared(ranges: list[ShareRange], image: MetadataImage) -> list[Span]:
    return [Span(_name("", each.topic_id, image), each.partition, each.first, each.last) for each in ranges]


def _headers(records: Any) -> Iterator[BatchHeader]:
    with suppress(Refusal, OSError):  # a producer's batch may be anything, and a fetched one may be cut short
        for header, _ in iter_batches(bytes(records or b"")):
            yield header


def _name(name: str, topic_id: bytes, image: MetadataImage) -> str:
    topic = image.topics_by_id.get(topic_id)
    return topic.name if topic else name
