"""How `produce` gives a record its topic, its partition and its time."""

import math
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import trio

from odradek.cli.tools.flags import (
    as_typed,
)
from odradek.cli.tools.record_json import Incoming
from odradek.cli.tools.terminal import counted, note
from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import Failure
from odradek.client.producer import Producer
from odradek.client.topics import read_configs
from odradek.wire.records.partitioner import PARTITIONERS
from odradek.wire.records.record import Record

if TYPE_CHECKING:
    from odradek.cli.tools.record_encoding import Encoder


class Router:
    """Fills in what a line leaves open, and queues the record."""

    def __init__(
        self,
        cluster: ClusterClient,
        producer: Producer,
        encoder: "Encoder | None",
        topic: str | None,
        flags: dict[str, Any],
    ) -> None:
        self._cluster, self._producer, self._encoder, self._topic = cluster, producer, encoder, topic
        self._key = None if flags["key"] is None else as_typed(flags["key"])
        self._headers, self._partition = flags["header"], flags["partition"]
        self._partition_for_key = PARTITIONERS[flags["partitioner"]]
        self._counts: dict[str, int] = {}
        self._retentions_ms: dict[str, float] = {}
        self._has_folded = False

    async def open(self, topic: str | None = None) -> None:
        if topic := topic or self._topic:
            if self._encoder:
                await trio.to_thread.run_sync(self._encoder.open, topic, abandon_on_cancel=True)
            if await self._producer.open_topic(topic):
                note(
                    f"Created topic {topic}, with {counted(len(self._cluster.topics[topic].partitions), 'partition')}."
                )
            self._cluster.partitions_of(topic, [] if self._partition is None else [self._partition])
            self._counts[topic] = len(self._cluster.topics[topic].partitions)

    async def add(self, incoming: Incoming, now_ms: int) -> None:
        """Queue one record. Raises ValueError."""
        if not (topic := self._topic or incoming.topic):
            raise ValueError('it has no "topic", and the command names none')
        if topic not in self._counts:
            await self.open(topic)
        count, partition = self._counts[topic], incoming.partition if self._partition is None else self._partition
        if partition is not None and partition >= count:
            if not incoming.is_copy:
                raise ValueError(f"topic {topic!r} has no partition {partition}: its last is {count - 1}")
            if not self._has_folded:
                note(f"Topic {topic} has only {counted(count, 'partition')}: those of the source will share them.")
            partition, self._has_folded = partition % count, True
        if incoming.key is None and self._key is not None:
            as_json = None if incoming.as_json is None else {"key": self._key} | incoming.as_json
            incoming = incoming._replace(key=self._key, as_json=as_json)
        if self._encoder:
            incoming = self._encoder.encode(topic, incoming)
        elif incoming.decoded_parts:
            raise ValueError(f"its {incoming.decoded_parts[0]} was decoded: to encode it again, give --schema-registry")
        key = incoming.key
        if partition is None and key is not None:
            partition = self._partition_for_key(key, count)
        timestamp = now_ms if incoming.timestamp is None else incoming.timestamp
        if 0 <= timestamp < now_ms:
            await self._warn_if_expired(topic, now_ms - timestamp)
        self._producer.add(topic, Record(key, incoming.value, incoming.headers + self._headers, timestamp), partition)

    async def _warn_if_expired(self, topic: str, age_ms: int) -> None:
        """A copy of old records is acknowledged, looks whole, and is gone at the broker's next check."""
        if topic not in self._retentions_ms:
            self._retentions_ms[topic] = await _retention_ms(self._cluster, topic)
        if age_ms > self._retentions_ms[topic]:
            note(
                f"Some records are older than the retention.ms of topic {topic}, and may be deleted at once. "
                f"To keep them: odradek topics alter {topic} --config retention.ms=-1"
            )
            self._retentions_ms[topic] = math.inf


async def _retention_ms(cluster: ClusterClient, topic: str) -> float:
    """Infinite where a record's own timestamp cannot get it deleted, or the broker does not tell."""
    with suppress(Failure, ValueError):
        config = (await read_configs(cluster, [topic], defaults_too=True)).get(topic, {})
        retention_ms = int(config.get("retention.ms") or -1)
        is_deleted = "delete" in (config.get("cleanup.policy") or "")
        if retention_ms >= 0 and is_deleted and config.get("message.timestamp.type") != "LogAppendTime":
            return retention_ms
    return math.inf
