"""Turns the groups of errors that trio's nurseries raise into one plain error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Kind = type[BaseException]


@contextmanager
def first_raised_as(kinds: Kind | tuple[Kind, ...], plain: Callable[[BaseException], Exception]) -> Iterator[None]:
    """Raise `plain` of the first error, if all errors are of these `kinds`. Otherwise they all pass unchanged.

    It avoids `except*`, since Python 3.11.2 (Debian 12) wraps an error that is raised there in a new group.
    """
    try:
        yield
    except BaseException as error:
        expected, others = BaseExceptionGroup("", [error]).split(kinds)
        if others or not expected:
            raise
        first: BaseException = expected
        while isinstance(first, BaseExceptionGroup):
            first = first.exceptions[0]
        raise plain(first) from None
