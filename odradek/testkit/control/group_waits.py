"""The waits on groups, for any way of looking at one."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from odradek.commands.groups import GroupDescription, PartitionLag, WaitForCommit, WaitForGroup, WaitForZeroLag
from odradek.testkit.control.locating import UnknownKey
from odradek.testkit.control.waiting import NotYet, until
from odradek.testkit.harness import Harness

Describe = Callable[[], Awaitable[GroupDescription]]

_PARTITIONS_SHOWN = 5
_STARTS_AT_THE_END = (
    '. By default a share group skips the records from before its first fetch: call set_offsets with "earliest" and '
    "share=True before it starts"
)


async def until_group(command: WaitForGroup, harness: Harness, describe: Describe) -> GroupDescription:
    state = "Stable" if command.members else "Empty"

    async def look() -> GroupDescription:
        try:
            group = await describe()
        except UnknownKey:
            if command.members:
                raise
            # An empty group without offsets is soon removed, and at once by a long jump of the clock.
            return GroupDescription(
                id=command.group, protocol="classic", state="Dead", generation=0, members=[], rebalance_reason=""
            )
        if (group.state, len(group.members)) == (state, command.members):
            return group
        clients = sorted(member.client_id for member in group.members)
        seen = f"it is {group.state} with {len(clients)}" + (f", of the clients {clients[:10]}" if clients else "")
        raise NotYet(seen + (f". Its last rebalance: {group.rebalance_reason!r}" if group.rebalance_reason else ""))

    wanted = f"group {command.group!r} to be {state} with {command.members} member{'s' * (command.members != 1)}"
    return await until(harness, wanted, command.timeout_s, look)


async def until_commit(
    command: WaitForCommit, harness: Harness, read_offsets: Callable[[], Awaitable[dict[str, dict[int, int]]]]
) -> int:
    async def look() -> int:
        offsets = await read_offsets()
        committed = offsets.get(command.topic, {}).get(command.partition)
        if committed is None:
            raise NotYet("it has no commit there" if offsets else "it has committed nothing")
        if committed < command.offset:
            raise NotYet(f"it is committed at {committed}")
        return committed

    wanted = f"group {command.group!r} to commit offset {command.offset} of {command.topic}-{command.partition}"
    return await until(harness, wanted, command.timeout_s, look)


async def until_zero_lag(
    command: WaitForZeroLag,
    harness: Harness,
    read_lags: Callable[[], Awaitable[list[PartitionLag]]],
    describe: Describe,
) -> list[PartitionLag]:
    async def look() -> list[PartitionLag]:
        lags = await read_lags()
        behind = [one for one in lags if one.unread]
        if not behind:
            return lags
        seen = ", ".join(
            f"{one.topic}-{one.partition} ends at {one.end} and "
            + ("has no commit" if one.committed is None else f"is committed at {one.committed}")
            for one in behind[:_PARTITIONS_SHOWN]
        )
        members, hint = 0, ""
        with suppress(NotYet):
            group = await describe()
            members = len(group.members)
            if group.protocol == "share" and any(one.committed is None for one in behind):
                hint = _STARTS_AT_THE_END
        raise NotYet(f"it is {sum(one.unread for one in behind)} behind: {seen}. Members: {members}{hint}")

    return await until(harness, f"group {command.group!r} to catch up", command.timeout_s, look)
