"""Reads off a share consumer's messages what it acquired and what it acknowledged."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from odradek.coordinator.share_partition.states import AcknowledgeType
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.share_fetch import ShareFetchResponse

SHARE_APIS = ("ShareFetch", "ShareAcknowledge")

_TYPE_NAMES = {kind.value: kind.name.lower() for kind in AcknowledgeType}


class ShareRange(NamedTuple):
    topic_id: bytes
    partition: int
    first: int
    last: int
    detail: int
    """The delivery count of acquired records, or the type of an acknowledgement."""


def acquired(response: ShareFetchResponse) -> list[ShareRange]:
    return _joined(
        ShareRange(topic.topic_id, data.partition_index, each.first_offset, each.last_offset, each.delivery_count)
        for topic in response.responses
        for data in topic.partitions
        for each in data.acquired_records
    )


def acknowledged(request: Any) -> list[ShareRange]:
    """The acknowledgements of a ShareFetch or a ShareAcknowledge."""
    return _joined(
        ShareRange(topic.topic_id, data.partition_index, *each)
        for topic in request.topics
        for data in topic.partitions
        for batch in data.acknowledgement_batches
        for each in _by_type(batch.first_offset, batch.last_offset, batch.acknowledge_types)
    )


def type_name(kind: int) -> str:
    return _TYPE_NAMES.get(kind, f"type {kind}")


def acknowledge_errors(response: object) -> list[str]:
    """The names of the errors that the acknowledgements in a ShareFetch got. Kafka does not count them as its own."""
    if not isinstance(response, ShareFetchResponse):
        return []
    codes = (data.acknowledge_error_code for topic in response.responses for data in topic.partitions)
    return [ErrorCode(code).name for code in dict.fromkeys(codes) if code]


def _by_type(first: int, last: int, types: list[int]) -> Iterator[tuple[int, int, int]]:
    if len(types) == 1:
        yield first, last, types[0]
        return
    for kind, same in groupby(types):
        count = len(list(same))
        yield first, first + count - 1, kind
        first += count


def _joined(ranges: Iterator[ShareRange]) -> list[ShareRange]:
    """Join the neighbours that are alike."""
    joined: list[ShareRange] = []
    for each in ranges:
        if joined and joined[-1] == each._replace(first=joined[-1].first, last=each.first - 1):
            joined[-1] = joined[-1]._replace(last=each.last)
        else:
            joined.append(each)
    return joined
