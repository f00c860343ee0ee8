"""Expected values that are not one exact value. Each is equal to whatever it accepts, so they nest in lists."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any

from odradek.conformance.display import show


class Matcher:
    def __init__(self, text: str, accepts: Callable[[Any], bool], options: tuple[object, ...] = ()) -> None:
        self.options = options
        self._text = text
        self._accepts = accepts

    def __eq__(self, received: object) -> bool:
        return self._accepts(received)

    def __repr__(self) -> str:
        return self._text


def one_of(*options: object) -> Matcher:
    return Matcher(" or ".join(map(show, options)), lambda received: received in options, options)


def other_than(*options: object) -> Matcher:
    return Matcher(f"anything but {' or '.join(map(show, options))}", lambda received: received not in options)


def named_like(expected: object, received: object) -> object:
    """What was received, with its numbers as members of the enumeration that the expected value has, if any."""
    kind = _enumeration_in(expected)
    if kind is not None and isinstance(received, list | tuple):
        return [named_like(expected, each) for each in received]
    return next((member for member in kind or () if member == received), received)


def _enumeration_in(expected: object) -> type[IntEnum] | None:
    if isinstance(expected, Matcher):
        expected = expected.options
    if isinstance(expected, list | tuple):
        return next(filter(None, map(_enumeration_in, expected)), None)
    return type(expected) if isinstance(expected, IntEnum) else None


def at_least(bound: float) -> Matcher:
    return Matcher(f"at least {bound}", lambda received: received >= bound)


def between(low: float, high: float) -> Matcher:
    return Matcher(f"between {low} and {high}", lambda received: low <= received <= high)


def including(*members: object) -> Matcher:
    return Matcher(
        f"at least {show(list(members))}", lambda received: all(each in received for each in members), members
    )


def excluding(*members: object) -> Matcher:
    return Matcher(f"none of {show(list(members))}", lambda received: not any(each in received for each in members))


def starting_with(start: str) -> Matcher:
    return Matcher(f"{start!r} and then more", lambda received: received.startswith(start))


SOME_TEXT = Matcher("some text", bool)
