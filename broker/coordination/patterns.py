"""Matches names against the regular expressions that clients send, with turns for other clients in between."""

from typing import TYPE_CHECKING, Self, TypeVar

import trio

from odradek.broker.patterns.work import Work, finish
from odradek.wire.errors import ErrorCode, Refusal

if TYPE_CHECKING:
    from odradek.broker.patterns.pattern import Pattern

T = TypeVar("T")

_STEPS_PER_TURN = 5000  # a millisecond or two
_STEPS_PER_NAME = 10


class WholeNameMatcher:
    def __init__(self, pattern: "Pattern") -> None:
        self._pattern = pattern
        self._turns = _Turns()

    @classmethod
    async def of(cls, text: str) -> Self:
        """Refuses a pattern that is not in RE2's syntax, as Kafka does, or that is too large."""
        return cls(await _Turns().run(_compiling(text)))

    @classmethod
    def of_setting(cls, text: str) -> Self:
        """As `of`, but with no turns, for a pattern that an administrator has set."""
        return cls(finish(_compiling(text)))

    async def __call__(self, name: str) -> bool:
        return await self._turns.run(self._pattern.test(name))


def _compiling(text: str) -> Work["Pattern"]:
    from odradek.broker.patterns.pattern import compiling  # few clients send one, so start-up does not pay for this
    from odradek.broker.patterns.syntax import BadPattern

    try:
        return (yield from compiling(text))
    except BadPattern as reason:
        message = f"{text[:200]!r} is not a usable RE2 expression: {reason}."
        raise Refusal(ErrorCode.INVALID_REGULAR_EXPRESSION, message) from None


class _Turns:
    """Counts steps across pieces of work, since many short ones add up."""

    def __init__(self) -> None:
        self._steps = 0

    async def run(self, work: Work[T]) -> T:
        self._steps += _STEPS_PER_NAME
        while True:
            if self._steps >= _STEPS_PER_TURN:
                self._steps = 0
                await trio.lowlevel.checkpoint()
            try:
                self._steps += next(work)
            except StopIteration as done:
                result: T = done.value
                return result
