"""Paging of lists, and yielding to Kafka's clients while a page is made."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from typing import Annotated, Any, TypeVar

import msgspec
import trio

T = TypeVar("T")

PAGE_SIZE = 50
_SLICE_S = 0.002
_BEFORE, _AFTER = "before:", "after:"

Natural = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
Needle = Annotated[str, msgspec.Meta(max_length=1000)]
Text = Annotated[str, msgspec.Meta(max_length=8000)]
Json = dict[str, Any]
Page = Natural | Annotated[str, msgspec.Meta(pattern=f"^({_BEFORE}|{_AFTER})")]
"""A page's number, or the key of the item that it comes before or after."""


class Query(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    pass


class Control(Query):
    """A change that can disturb clients or lose data, and so follows the rule for test controls."""


class Listing(Query, kw_only=True):
    filter: Needle = ""
    page: Page = 0

    def matching(self, names: Iterable[str]) -> list[str]:
        needle = self.filter.strip().casefold()
        return [name for name in names if needle in name.casefold()]


def page_of(items: Iterable[T], page: Page, key: Callable[[T], str] = str) -> tuple[list[T], Json]:
    """Sort the items by their keys, which must differ, and give a page of them."""
    return page_of_sorted(sorted(items, key=key), page, key)


def page_of_sorted(ordered: list[T], page: Page, key: Callable[[T], str]) -> tuple[list[T], Json]:
    """The items of a page, and where it is in the list.

    The pages before and after it are named by key, so turning to one skips and repeats nothing if the list has changed.
    A list may shrink under a link: past its end is its last page.
    """
    last_start = max(len(ordered) - 1, 0) // PAGE_SIZE * PAGE_SIZE
    if isinstance(page, int):
        start = min(page * PAGE_SIZE, last_start)
        end = start + PAGE_SIZE
    elif page.startswith(_BEFORE):
        end = bisect_left(ordered, page.removeprefix(_BEFORE), key=key) or PAGE_SIZE
        start = max(end - PAGE_SIZE, 0)
    else:
        start = bisect_right(ordered, page.removeprefix(_AFTER), key=key)
        start = start if start < len(ordered) else last_start
        end = start + PAGE_SIZE
    shown = ordered[start:end]
    return shown, {
        "start": start,
        "size": len(shown),
        "total": len(ordered),
        "previous": _BEFORE + key(shown[0]) if start else None,
        "next": _AFTER + key(shown[-1]) if end < len(ordered) else None,
        "last": last_start // PAGE_SIZE,
    }


def key_of(*parts: str | int) -> str:
    """A key that sorts by each of these in turn. The numbers must not be negative."""
    return " ".join(part if isinstance(part, str) else f"{part:019}" for part in parts)


class TimeSlice:
    """Yields to other tasks at intervals. It goes by time, as one batch may cost a thousand times what another does."""

    def __init__(self) -> None:
        self._since = trio.current_time()

    async def yield_if_used(self) -> None:
        if trio.current_time() - self._since > _SLICE_S:
            await trio.lowlevel.checkpoint()
            self._since = trio.current_time()
