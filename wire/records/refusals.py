"""The ways in which a produced batch is refused."""

from collections.abc import Sequence
from typing import NamedTuple

from odradek.wire.errors import ErrorCode, Refusal


class BadBatch(Refusal):
    """A batch that its producer should not have sent.

    For most of these Kafka's reply has an error code and no message, and so has ours. `reason` is for the log.
    """

    def __init__(self, code: ErrorCode, reason: str, *, tell_client: bool = False) -> None:
        super().__init__(code, reason if tell_client else None)
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.code.name}: {self.reason}"


class BadFraming(BadBatch):
    """The bytes are not one batch that this version of Produce may carry. Kafka sees that before it finds the log."""


class OldMessageFormat(BadFraming):
    def __init__(self, magic: int) -> None:
        reason = f"message format {magic} is not supported; the usual cause is an api_version pinned below 0.11"
        super().__init__(ErrorCode.INVALID_RECORD, reason)
        self.magic = magic


class InflatedTooLarge(BadBatch):
    """A batch inflates past the limit. Clients answer this code by splitting the batch, which usually helps."""

    def __init__(self, limit: int, unit: str = "bytes") -> None:
        reason = f"The batch inflates to more than {limit} {unit} (max.inflated.batch.bytes)"
        super().__init__(ErrorCode.MESSAGE_TOO_LARGE, reason, tell_client=True)


class RecordError(NamedTuple):
    batch_index: int
    message: str


class InvalidRecords(BadBatch):
    """Some records break their topic's rules. The whole batch is refused, and the reply says which (KIP-467)."""

    def __init__(self, record_errors: Sequence[RecordError], *, bad_timestamp: bool) -> None:
        if bad_timestamp:
            code, cause = ErrorCode.INVALID_TIMESTAMP, "invalid timestamp"
        else:
            shown = ", ".join(f"RecordError(batchIndex={index}, message='{why}')" for index, why in record_errors[:3])
            code = ErrorCode.INVALID_RECORD
            cause = (
                f"{len(record_errors)} record errors in total, "
                f"and only showing the first three errors at most: [{shown}]"
            )
        super().__init__(code, f"One or more records have been rejected due to {cause}", tell_client=True)
        self.record_errors = record_errors
