"""Brokers that start together in one process open to clients together.

A broker that is ready first would list only itself in Metadata. librdkafka then drops the others, and if one was its
group coordinator, its next transactional offset commit never completes.
"""

from collections.abc import Iterable

import trio

from odradek.broker.metadata.cache import MetadataCache


class StartupBarrier:
    def __init__(self, broker_ids: Iterable[int]) -> None:
        self._broker_ids = list(broker_ids)
        self._missing = set(self._broker_ids)
        self._all_arrived = trio.Event()

    async def wait_for_all(self, broker_id: int, metadata: MetadataCache) -> None:
        """Wait until all the brokers are unfenced. Call it once this one is.

        The metadata alone cannot tell: after a crash it shows the others' last registrations as unfenced.
        """
        self._missing.discard(broker_id)
        if not self._missing:
            self._all_arrived.set()
        await self._all_arrived.wait()
        await metadata.until(lambda: all(self._is_listed(other, metadata) for other in self._broker_ids))

    @staticmethod
    def _is_listed(broker_id: int, metadata: MetadataCache) -> bool:
        broker = metadata.image.brokers.get(broker_id)
        return broker is not None and not broker.fenced
