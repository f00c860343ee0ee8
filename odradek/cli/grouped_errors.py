"""Ending a command with one plain error, though trio's nurseries raise groups of them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Kind = type[BaseException]


@contextmanager
def first_raised_as(kinds: Kind | tuple[Kind, ...], plain: Callable[[BaseException], Exception]) -> Iterator[None]:
    """Python 3.11.2 (Debian 12) would wrap an error raised inside `except*` in a new group, unknown to click."""
    first: BaseException | None = None
    try:
        yield
    except* kinds as group:
        first = group
    while isinstance(first, BaseExceptionGroup):
        first = first.exceptions[0]
    if first is not None:
        raise plain(first)
