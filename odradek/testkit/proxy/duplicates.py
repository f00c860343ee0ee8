"""The rule that a retry does not write a batch twice, as far as traffic proves it.

A retry alone proves nothing, since the first attempt may not have been written. The proof is a batch that is known at
more offsets than it was meant for: from acknowledgements, from errors that come after the append, and from fetches.
"""

from contextlib import suppress

import msgspec

from odradek.testkit.findings import kinds
from odradek.testkit.findings.ledger import Ledger, Recent, short
from odradek.testkit.findings.traffic import ClientConnection, Exchange, first_batch
from odradek.testkit.proxy.facts import TrafficFacts
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.fetch import FetchResponse
from odradek.wire.messages.produce import ProduceRequest, ProduceResponse
from odradek.wire.records.batch import BatchHeader, CorruptBatch, iter_batches

_AFTER_THE_APPEND = (ErrorCode.NOT_ENOUGH_REPLICAS_AFTER_APPEND, ErrorCode.REQUEST_TIMED_OUT)
_MOST_OFFSETS = 100


class _Batch(msgspec.Struct):
    """All attempts with the same bytes at one partition."""

    on: ClientConnection
    meant: int = 1
    """How many were no retry."""
    is_answered: bool = False
    has_failed: bool = False
    is_retried: bool = False
    is_reported: bool = False
    appended_at: int | None = None
    """Of an attempt that failed after the append. It counts if the same leader takes the retry."""
    offsets: set[int] = set()


class SeenDuplicates:
    def __init__(self, ledger: Ledger, facts: TrafficFacts) -> None:
        self._ledger, self._facts = ledger, facts
        self._batches: Recent[tuple[str, int, int, int], _Batch] = Recent()

    def asked(self, exchange: Exchange) -> None:
        for key in self._keys(exchange).values():
            if (batch := self._batches.get(key)) is None:
                self._batches.put(key, _Batch(exchange.connection))
                continue
            if batch.has_failed or (batch.on.closed_by and not batch.is_answered):
                batch.is_retried = True
            else:
                batch.meant += 1
            if batch.on.broker != exchange.connection.broker:
                batch.appended_at = None
            batch.on, batch.is_answered, batch.has_failed = exchange.connection, False, False

    def answered(self, exchange: Exchange) -> None:
        if isinstance(response := exchange.response, ProduceResponse):
            self._written(exchange, response)
        elif isinstance(response, FetchResponse) and self._batches:
            self._fetched(exchange, response)

    def _keys(self, exchange: Exchange) -> dict[tuple[str, bytes, int], tuple[str, int, int, int]]:
        """The keys of a request's batches that have no producer id, by the names that its response has for them."""
        request = exchange.request
        if not isinstance(request, ProduceRequest) or not request.acks:
            return {}
        return {
            (sent.name, sent.topic_id, data.index): _key(name, data.index, header)
            for sent in request.topic_data
            if (name := self._name(exchange, sent.name, sent.topic_id))
            for data in sent.partition_data
            if (header := first_batch(data.records)) and header.producer_id < 0
        }

    def _name(self, exchange: Exchange, name: str, topic_id: bytes) -> str:
        topic = self._facts.topic(exchange.connection.broker, name, topic_id)
        return short(topic.name if topic else name)

    def _written(self, exchange: Exchange, response: ProduceResponse) -> None:
        keys = self._keys(exchange)
        for topic in response.responses if keys else ():
            for result in topic.partition_responses:
                key = keys.get((topic.name, topic.topic_id, result.index))
                if key is None or (batch := self._batches.get(key)) is None:
                    continue
                batch.is_answered, batch.has_failed = True, bool(result.error_code)
                if not result.error_code:
                    if batch.appended_at is not None:
                        self._place(key, batch, batch.appended_at)
                    self._place(key, batch, result.base_offset)
                elif result.error_code in _AFTER_THE_APPEND and result.base_offset >= 0:
                    batch.appended_at = result.base_offset

    def _fetched(self, exchange: Exchange, response: FetchResponse) -> None:
        for topic in response.responses:
            name = self._name(exchange, topic.topic, topic.topic_id)
            for data in topic.partitions:
                with suppress(CorruptBatch):  # or of an older format
                    for header, _ in iter_batches(
                        data.records if isinstance(data.records, bytes | memoryview) else b""
                    ):
                        if batch := self._batches.get(key := _key(name, data.partition_index, header)):
                            self._place(key, batch, header.base_offset)

    def _place(self, key: tuple[str, int, int, int], batch: _Batch, offset: int) -> None:
        if offset >= 0 and len(batch.offsets) < _MOST_OFFSETS:
            batch.offsets.add(offset)
        if batch.is_retried and len(batch.offsets) > batch.meant and not batch.is_reported:
            batch.is_reported, place = True, f"{key[0]}-{key[1]}"
            message = (
                "retried a batch that was written but not acknowledged, "
                f"so {place} has the same record at offsets {min(batch.offsets)} and {max(batch.offsets)}"
            )
            self._ledger.add(kinds.DUPLICATE_WRITE, batch.on.client_id, place, message)


def _key(topic: str, index: int, header: BatchHeader) -> tuple[str, int, int, int]:
    return topic, index, header.crc, header.base_timestamp
