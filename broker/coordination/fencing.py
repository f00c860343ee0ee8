"""The two error codes for a producer whose epoch is stale."""

from odradek.wire.errors import ErrorCode


def code_for_client(code: ErrorCode, *, knows_fenced: bool) -> ErrorCode:
    """Replace PRODUCER_FENCED for a client from before KIP-588, which would take it for an unknown error."""
    return ErrorCode.INVALID_PRODUCER_EPOCH if code == ErrorCode.PRODUCER_FENCED and not knows_fenced else code
