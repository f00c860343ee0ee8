"""Matches names against the regular expressions that clients send, with turns for other clients in between."""

import trio

from odradek.wire.errors import ErrorCode, Refusal

_STEPS_PER_TURN = 5000  # a millisecond or two
_STEPS_PER_NAME = 10


class WholeNameMatcher:
    def __init__(self, pattern: str) -> None:
        """Refuses a pattern that is not in RE2's syntax, as Kafka does, or that is too large."""
        from odradek.broker.patterns.pattern import Pattern  # few clients send one, so start-up does not pay for this
        from odradek.broker.patterns.syntax import BadPattern

        try:
            self._pattern = Pattern(pattern, whole=True)
        except BadPattern as reason:
            message = f"{pattern[:200]!r} is not a usable RE2 expression: {reason}."
            raise Refusal(ErrorCode.INVALID_REGULAR_EXPRESSION, message) from None
        self._steps = len(pattern)

    async def __call__(self, name: str) -> bool:
        work = self._pattern.test(name)
        self._steps += _STEPS_PER_NAME
        while True:
            if self._steps >= _STEPS_PER_TURN:
                self._steps = 0
                await trio.lowlevel.checkpoint()
            try:
                self._steps += next(work)
            except StopIteration as done:
                return bool(done.value)
