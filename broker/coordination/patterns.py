"""Regular expressions that clients send.

Kafka's protocol uses RE2's syntax, and RE2 matches in linear time. With Python's own engine, one pattern such as
`(a+)+b` would stall every client.
"""

from collections.abc import Callable

from odradek.wire.errors import ErrorCode, Refusal


def whole_name_matcher(pattern: str) -> Callable[[str], bool]:
    import re2  # few clients ever send a pattern, so start-up does not pay for this

    options = re2.Options()
    options.log_errors = False
    try:
        compiled = re2.compile(pattern, options)
    except re2.error:
        raise Refusal(ErrorCode.INVALID_REGULAR_EXPRESSION, f"{pattern!r} is not a valid RE2 expression.") from None
    return lambda name: compiled.fullmatch(name) is not None
