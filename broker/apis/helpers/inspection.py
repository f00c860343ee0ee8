"""Finds a leader's log and reads a range of it from either end, for the requests that the console sends."""

from itertools import takewhile

from odradek.broker.requests.context import RequestContext
from odradek.storage.log import Log
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.records.batch import BatchHeader, iter_batches

Batches = list[tuple[BatchHeader, memoryview]]

_MOST_SPAN = 1024


def leader_log(context: RequestContext, topic_id: bytes, index: int) -> Log:
    """The log of a partition that is led here. Refuses while its high watermark may trail the old leader's."""
    topic = context.broker.metadata.image.topics_by_id.get(topic_id)
    if topic is None:
        raise Refusal(ErrorCode.UNKNOWN_TOPIC_ID)
    partition = context.services.replicas.led_here(topic.name, index)
    if partition.log.high_watermark < partition.leading().start_offset and not partition.is_under_min_isr:
        raise Refusal(ErrorCode.OFFSET_NOT_AVAILABLE)  # KIP-207
    return partition.log


def read_range(log: Log, low: int, high: int, max_bytes: int, backwards: bool) -> Batches:
    """The first or the last batches from `low` to before `high`, in the order of reading. At least one, if any."""
    low, high = max(low, log.start_offset), min(high, log.end_offset)
    if low >= high:
        return []
    return _last_batches(log, low, high, max_bytes)[::-1] if backwards else _first_batches(log, low, high, max_bytes)


def _first_batches(log: Log, low: int, high: int, max_bytes: int) -> Batches:
    found = log.read(low, max_bytes, log.end_offset)
    batches = iter_batches(found.data()) if found.size else ()
    return list(takewhile(lambda pair: pair[0].base_offset < high, batches))


def _last_batches(log: Log, low: int, high: int, max_bytes: int) -> Batches:
    """A log reads forwards only, so search for the last place before `high` from which there is something to read."""
    offset_bytes = log.size_bytes // (log.end_offset - log.start_offset) + 1
    span = min(max(max_bytes // offset_bytes, 1), _MOST_SPAN)
    while not (batches := _first_batches(log, max(high - span, low), high, max_bytes)):
        if high - span <= low:
            return []
        span *= 2  # compaction has left a gap
    empty_from = high
    while (after := batches[-1][0].last_offset + 1) < empty_from:
        middle = (after + empty_from) // 2
        if later := _first_batches(log, middle, high, max_bytes):
            batches = later
        else:
            empty_from = middle
    return batches


def first_timestamp(header: BatchHeader, backwards: bool) -> int:
    """The time of the record that is read first, as far as a batch's header tells."""
    has_base_time = not header.has_log_append_time and header.delete_horizon_ms is None
    return header.base_timestamp if has_base_time and not backwards else header.max_timestamp
