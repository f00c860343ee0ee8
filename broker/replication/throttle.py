"""Limits on how fast replicas catch up (KIP-73), as `kafka-reassign-partitions --throttle` sets them.

Only the copying of replicas outside the ISR is counted and held back, so a throttle never delays an acknowledgement.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

import trio

from odradek.broker.metadata.context import BrokerContext
from odradek.broker.replication.partition import Partition
from odradek.broker.settings.setting import LONG_MAX

_LONGEST_DELAY_S = 1  # then ask again: the rate may have been raised


class ReplicationQuota:
    """Limits what one broker sends as a leader, or receives as a follower, like Kafka's `ReplicationQuotaManager`."""

    def __init__(self, broker: BrokerContext, side: Literal["leader", "follower"]) -> None:
        self._broker = broker
        self._rate_setting = f"{side}.replication.throttled.rate"
        self._replicas_setting = f"{side}.replication.throttled.replicas"
        self._covered: dict[str, frozenset[int] | None] = {}
        self._owed_bytes = 0.0
        self._owed_at = 0.0

    @property
    def bytes_per_s(self) -> int:
        rate: int = self._broker.settings[self._rate_setting]
        return rate

    def covers(self, partition: Partition) -> bool:
        if self.bytes_per_s == LONG_MAX:
            return False
        if partition.topic not in self._covered:
            entries = self._broker.topic_settings(partition.topic)[self._replicas_setting]
            self._covered[partition.topic] = _partitions_on(self._broker.id, entries)
        indexes = self._covered[partition.topic]
        return indexes is None or partition.index in indexes

    def forget(self, topic: str) -> None:
        """Drop what is cached of a topic whose settings have changed, or that is gone."""
        self._covered.pop(topic, None)

    def charge(self, size: int) -> None:
        self._pay_off()
        self._owed_bytes += size

    def delay_s(self) -> float:
        """How long to hold back before asking again. 0 means go ahead."""
        self._pay_off()
        rate = self.bytes_per_s
        if self._owed_bytes < 1:
            return 0
        return min(self._owed_bytes / rate, _LONGEST_DELAY_S) if rate else _LONGEST_DELAY_S

    def _pay_off(self) -> None:
        now = trio.current_time()
        if self._owed_bytes:
            self._owed_bytes = max(0.0, self._owed_bytes - (now - self._owed_at) * self.bytes_per_s)
        self._owed_at = now


def _partitions_on(broker_id: int, entries: Iterable[str]) -> frozenset[int] | None:
    """Read a broker's partitions from entries "partition:broker". None stands for "*", every partition."""
    indexes = set()
    for entry in entries:
        index, _, broker = entry.partition(":")
        if index == "*":
            return None
        if entry and int(broker) == broker_id:
            indexes.add(int(index))
    return frozenset(indexes)
