"""The two error codes for a producer whose epoch is stale."""

from odradek.wire.errors import ErrorCode


def code_for_client(code: ErrorCode, *, knows_fenced: bool) -> ErrorCode:
    """PRODUCER_FENCED came with KIP-588. A client from before it would take the code for an unknown error."""
    return ErrorCode.INVALID_PRODUCER_EPOCH if code == ErrorCode.PRODUCER_FENCED and not knows_fenced else code
