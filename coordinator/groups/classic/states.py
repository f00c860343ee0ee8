"""The states of a classic group, under the names that DescribeGroups and ListGroups give them."""

from enum import StrEnum


class State(StrEnum):
    EMPTY = "Empty"  # no members, though it may keep offsets
    PREPARING = "PreparingRebalance"  # collecting a JoinGroup from every member
    COMPLETING = "CompletingRebalance"  # waiting for the leader's SyncGroup, which brings the assignment
    STABLE = "Stable"


NEXT_STATES = {
    State.EMPTY: (State.PREPARING,),
    State.PREPARING: (State.COMPLETING, State.EMPTY),
    State.COMPLETING: (State.STABLE, State.PREPARING),
    State.STABLE: (State.PREPARING,),
}
"""Only Empty and Stable are written down, so a coordinator that takes over starts from the last of those two."""
