"""Paging of lists, and yielding to Kafka's clients while a page is made."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any, TypeVar

import msgspec
import trio

T = TypeVar("T")

PAGE_SIZE = 50
_SLICE_S = 0.002

Natural = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
Needle = Annotated[str, msgspec.Meta(max_length=1000)]
Json = dict[str, Any]


class Query(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    pass


class Control(Query):
    """A change that can disturb clients or lose data, and so follows the rule for test controls."""


class Listing(Query, kw_only=True):
    filter: Needle = ""
    page: Natural = 0

    def matching(self, names: Iterable[str]) -> list[str]:
        needle = self.filter.strip().casefold()
        return [name for name in names if needle in name.casefold()]


def page_of(items: Sequence[T], page: int) -> tuple[Sequence[T], Json]:
    """The items of a page, and where it is in the list. A list may shrink under a link: past its end is its last."""
    page = min(page, max(len(items) - 1, 0) // PAGE_SIZE)
    return items[page * PAGE_SIZE : (page + 1) * PAGE_SIZE], {"page": page, "size": PAGE_SIZE, "total": len(items)}


class TimeSlice:
    """Yields to other tasks at intervals. It goes by time, as one batch may cost a thousand times what another does."""

    def __init__(self) -> None:
        self._since = trio.current_time()

    async def yield_if_used(self) -> None:
        if trio.current_time() - self._since > _SLICE_S:
            await trio.lowlevel.checkpoint()
            self._since = trio.current_time()
