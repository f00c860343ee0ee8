"""Lets other tasks run during a walk over many items.

One thread serves every client, so a request that names 200,000 things must let the others have turns.
"""

from collections.abc import AsyncIterator, Callable, Iterable
from typing import Generic, Self, TypeVar

import trio

Item = TypeVar("Item")
Result = TypeVar("Result")

ITEMS_PER_STEP = 1000  # a few milliseconds


class YieldBudget:
    """Counts the items of one request. A request of ordinary size never waits."""

    __slots__ = ("items",)

    def __init__(self) -> None:
        self.items = 0

    async def step(self) -> None:
        self.items += 1
        if self.items % ITEMS_PER_STEP == 0:
            await trio.lowlevel.checkpoint()

    def over(self, items: Iterable[Item]) -> AsyncIterator[Item]:
        """Iterate with `async for`. Other tasks run meanwhile, so the items must be ones that they cannot change."""
        return _Budgeted(self, items)

    async def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        await self.step()  # or many empty lists would count for nothing
        results = []
        for item in items:
            await self.step()
            results.append(function(item))
        return results


class _Budgeted(Generic[Item]):
    """An iterator that yields to other tasks.

    Not an async generator, which would have to be closed by whoever leaves its loop early.
    """

    __slots__ = ("_budget", "_items")

    def __init__(self, budget: YieldBudget, items: Iterable[Item]) -> None:
        self._budget = budget
        self._items = iter(items)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Item:
        budget = self._budget
        budget.items += 1  # what `step` does, without a second coroutine for each item
        if budget.items % ITEMS_PER_STEP == 0:
            await trio.lowlevel.checkpoint()
        try:
            return next(self._items)
        except StopIteration:
            raise StopAsyncIteration from None
