"""Commands on consumer groups and their offsets."""

from typing import Literal

from odradek.commands.base import Command
from odradek.commands.fields import DEFAULT_TIMEOUT_S, Count, Index, Name, Offset, Result, Timeout

Position = Offset | Literal["earliest", "latest"]
Positions = dict[str, Position | dict[Index, Position]]
"""For each topic, one position for all its partitions, or one for each partition that is named."""


class MemberDescription(Result, frozen=True, kw_only=True):
    id: str
    client_id: str
    instance_id: str | None
    assignment: dict[str, list[int]]
    active_tasks: tuple[str, ...] = ()  # in a streams group, like the next. "1_0" is partition 0 of subtopology 1
    standby_tasks: tuple[str, ...] = ()


class GroupDescription(Result, frozen=True, kw_only=True):
    id: str
    protocol: str  # the type of the group: "classic", "consumer", "share" or "streams"
    state: str
    generation: int
    members: list[MemberDescription]
    rebalance_reason: str


class PartitionLag(Result, frozen=True, kw_only=True):
    """`lag` is `end` less `committed`, as in Kafka's tool, and null with no commit.

    `unread` counts offsets from the commit or the log's start, and is 0 if only markers and aborted records are left.
    For a share group `committed` is the start offset, and neither count has the later records that are done with.
    """

    topic: str
    partition: int
    committed: int | None
    end: int
    lag: int | None
    unread: int


class DescribeGroup(Command[GroupDescription], kw_only=True):
    """A group's state and members, and why it last rebalanced."""

    test_control = False

    group: Name


class WaitForGroup(Command[GroupDescription], kw_only=True):
    """Wait until a group is stable with exactly this many members, or for 0, until it is empty."""

    test_control = False

    group: Name
    members: Count = 1
    timeout_s: Timeout = DEFAULT_TIMEOUT_S


class ReadOffsets(Command[dict[str, dict[int, int]]], kw_only=True):
    """A group's committed offsets, or a share group's start offsets, by topic and partition."""

    test_control = False

    group: Name


class SetOffsets(Command[None], kw_only=True):
    """Commit offsets for a group, whether or not it has members. A member keeps its position until it is reassigned.

    A share group must have no members, and gets them as its start offsets. With `share`, a new group is a share group.
    """

    group: Name
    offsets: Positions
    share: bool = False


class ReadLag(Command[list[PartitionLag]], kw_only=True):
    """How far a group's commits are behind, in `topic` or in all that it subscribes to or has committed for."""

    test_control = False

    group: Name
    topic: Name | None = None


class WaitForZeroLag(Command[list[PartitionLag]], kw_only=True):
    """Wait until a group has committed past every record, or a share group is done with each."""

    test_control = False

    group: Name
    topic: Name | None = None
    timeout_s: Timeout = DEFAULT_TIMEOUT_S


class WaitForCommit(Command[int], kw_only=True):
    """Wait until the group has committed this offset or a later one for a partition, and give what it has."""

    test_control = False

    group: Name
    topic: Name
    offset: Offset
    partition: Index = 0
    timeout_s: Timeout = DEFAULT_TIMEOUT_S
