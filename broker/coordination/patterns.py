"""Regular expressions that clients send.

Kafka's protocol uses RE2's syntax, and RE2 matches in linear time. With Python's own engine, one pattern such as
`(a+)+b` would stall every client. The time also grows with the compiled pattern, so its size has a limit.
"""

from odradek.wire.errors import ErrorCode, Refusal

# A list of a thousand names takes about 7,000 instructions. The worst pattern of this size takes 20 ms on a long name.
MAX_INSTRUCTIONS = 10_000
_MAX_MEMORY_BYTES = 1 << 20


class WholeNameMatcher:
    """Tests whether a whole name matches a pattern, in at most `size` steps for each character."""

    def __init__(self, pattern: str) -> None:
        import re2  # few clients ever send a pattern, so start-up does not pay for this

        options = re2.Options()
        options.log_errors = False
        options.never_capture = True
        options.max_mem = _MAX_MEMORY_BYTES
        try:
            self._compiled = re2.compile(pattern, options)
        except re2.error as error:
            raise _invalid(pattern, error.args[0].decode(errors="replace").partition(":")[0]) from None
        self.size: int = self._compiled.programsize
        if self.size > MAX_INSTRUCTIONS:
            raise _invalid(pattern, f"it compiles to more than {MAX_INSTRUCTIONS} instructions")

    def __call__(self, name: str) -> bool:
        return self._compiled.fullmatch(name) is not None


def _invalid(pattern: str, reason: str) -> Refusal:
    return Refusal(ErrorCode.INVALID_REGULAR_EXPRESSION, f"{pattern[:200]!r} is not a usable RE2 expression: {reason}.")
