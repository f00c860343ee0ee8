"""Hands out producer ids from blocks that the controller has durably reserved, so that none is ever used twice.

Kafka's counterpart is `ProducerIdManager`.
"""

from collections.abc import Awaitable, Callable, Iterator

import trio

from odradek.wire.errors import ErrorCode, Refusal

_TIMEOUT_S = 5.0


class ProducerIds:
    def __init__(self, reserve_block: Callable[[], Awaitable[range]]) -> None:
        self._reserve_block = reserve_block
        self._block: Iterator[int] = iter(())
        self._reserving = trio.Lock()

    async def take(self) -> int:
        with trio.move_on_after(_TIMEOUT_S):
            async with self._reserving:
                while (producer_id := next(self._block, None)) is None:
                    try:
                        self._block = iter(await self._reserve_block())
                    except Refusal:
                        break
                else:
                    return producer_id
        # Not COORDINATOR_NOT_AVAILABLE: a producer with no transactional id would go looking for a coordinator.
        raise Refusal(ErrorCode.COORDINATOR_LOAD_IN_PROGRESS)
