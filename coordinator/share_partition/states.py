"""The states of a record in a share group, and what moves it between them. Kafka's counterpart is `RecordState`."""

from enum import IntEnum


class RecordState(IntEnum):
    """The numbers are those in `__share_group_state`. ACQUIRED is never stored, so a new leader knows of no locks."""

    AVAILABLE = 0
    ACQUIRED = 1
    ACKNOWLEDGED = 2
    ARCHIVING = 3  # on its way to the dead-letter topic (KIP-1191)
    ARCHIVED = 4


class AcknowledgeType(IntEnum):
    GAP = 0  # the client found no record at this offset: it was compacted away, or is a transaction's marker
    ACCEPT = 1
    RELEASE = 2
    REJECT = 3
    RENEW = 4  # the record stays acquired, and its lock starts again


COMPLETE = frozenset({RecordState.ACKNOWLEDGED, RecordState.ARCHIVED})
"""The states that a record never leaves."""

_AFTER = {
    AcknowledgeType.GAP: RecordState.ARCHIVED,
    AcknowledgeType.ACCEPT: RecordState.ACKNOWLEDGED,
    AcknowledgeType.RELEASE: RecordState.AVAILABLE,
    AcknowledgeType.REJECT: RecordState.ARCHIVED,
}


def state_after(kind: AcknowledgeType, is_last_delivery: bool, has_dead_letter_topic: bool) -> RecordState:
    """Where an acknowledgement takes an acquired record. A lock that runs out counts as a release."""
    if kind is AcknowledgeType.RELEASE and is_last_delivery:
        kind = AcknowledgeType.REJECT
    return RecordState.ARCHIVING if kind is AcknowledgeType.REJECT and has_dead_letter_topic else _AFTER[kind]
