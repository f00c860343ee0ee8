"""Consumer groups, their offsets and their lag."""

from collections.abc import Mapping
from typing import Literal

from odradek.cluster.controls.base import Controls, Duration, seconds
from odradek.cluster.operation import Steps, operation
from odradek.commands.fields import DEFAULT_TIMEOUT_S
from odradek.commands.groups import (
    DescribeGroup,
    GroupDescription,
    ReadLag,
    ReadOffsets,
    SetOffsets,
    WaitForCommit,
    WaitForGroup,
    WaitForZeroLag,
)

Position = int | Literal["earliest", "latest"]


class GroupControls(Controls):
    @operation
    def group(self, group: str) -> Steps[GroupDescription]:
        """Its `state`, `protocol`, `generation`, `rebalance_reason`, and `members` with their `assignment`."""
        return (yield from self._ask(DescribeGroup(group=group)))

    @operation
    def wait_for_group(
        self, group: str, members: int = 1, *, timeout: Duration = DEFAULT_TIMEOUT_S
    ) -> Steps[GroupDescription]:
        """Wait until the group is stable with exactly this many members, or for 0, until it is empty."""
        return (yield from self._ask(WaitForGroup(group=group, members=members, timeout_s=seconds(timeout))))

    @operation
    def offsets(self, group: str) -> Steps[dict[str, dict[int, int]]]:
        """What the group has committed, by topic and partition. For a share group, its first offsets not done with."""
        return (yield from self._ask(ReadOffsets(group=group)))

    @operation
    def wait_for_commit(
        self, group: str, topic: str, offset: int, *, partition: int = 0, timeout: Duration = DEFAULT_TIMEOUT_S
    ) -> Steps[int]:
        """Wait until the group has committed this offset or a later one, and return the one that it has.

        A commit names the next record to read, so that of the first three records is 3.
        """
        command = WaitForCommit(
            group=group, topic=topic, offset=offset, partition=partition, timeout_s=seconds(timeout)
        )
        return (yield from self._ask(command))

    @operation
    def set_offsets(
        self, group: str, offsets: Mapping[str, Position | Mapping[int, Position]], *, share: bool = False
    ) -> Steps[None]:
        """Commit for the group: `{"orders": {0: 5}, "refunds": "latest"}`. Members notice when they are reassigned.

        A share group must have no members. `share=True` makes one that does not exist yet, which would otherwise
        start at the end of each partition.
        """
        plain = {topic: dict(given) if isinstance(given, Mapping) else given for topic, given in offsets.items()}
        yield from self._ask(SetOffsets(group=group, offsets=plain, share=share))

    @operation
    def lag(self, group: str, topic: str | None = None) -> Steps[int]:
        """By how many offsets the group's commits are behind, in this topic or in all that it consumes."""
        return sum(one.unread for one in (yield from self._ask(ReadLag(group=group, topic=topic))))

    @operation
    def wait_for_zero_lag(
        self, group: str, topic: str | None = None, *, timeout: Duration = DEFAULT_TIMEOUT_S
    ) -> Steps[None]:
        """Wait until the group has committed past every record, in this topic or in all that it consumes."""
        yield from self._ask(WaitForZeroLag(group=group, topic=topic, timeout_s=seconds(timeout)))
