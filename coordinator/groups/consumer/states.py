"""The states of a consumer group and of its members."""

from enum import IntEnum, StrEnum


class State(StrEnum):
    """The state of a group. It is never stored, as it follows from the epochs."""

    EMPTY = "Empty"
    ASSIGNING = "Assigning"  # the target assignment is older than the group's epoch
    RECONCILING = "Reconciling"  # some member has not reached its target
    STABLE = "Stable"


class MemberState(IntEnum):
    """The state of a member, numbered as in the log."""

    STABLE = 0
    UNREVOKED = 1  # has partitions to give up, and stays in its old epoch until it has
    UNRELEASED = 2  # waits for partitions that others have yet to give up
