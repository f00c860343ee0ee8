"""One thread serves every client, so a request that names 200,000 things must let the others have turns."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import trio

Item = TypeVar("Item")
Result = TypeVar("Result")

ITEMS_PER_STEP = 1000  # a few milliseconds


class Pace:
    """Counts the items of one request. A request of ordinary size never waits."""

    __slots__ = ("_items",)

    def __init__(self) -> None:
        self._items = 0

    async def step(self) -> None:
        self._items += 1
        if self._items % ITEMS_PER_STEP == 0:
            await trio.lowlevel.checkpoint()

    async def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        await self.step()  # or many empty lists would count for nothing
        results = []
        for item in items:
            await self.step()
            results.append(function(item))
        return results
