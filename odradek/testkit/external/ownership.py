"""What a test has made on a shared Kafka. It may change only that, and only that is deleted after it."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Self

import trio

from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import Failure, RetriableError, check
from odradek.client.groups import Group, delete_group, describe_group, list_groups
from odradek.client.offsets import Offsets, commit_offsets, committed_offsets
from odradek.client.share_offsets import alter_share_offsets, share_positions
from odradek.client.topics import create_topic, delete_topic
from odradek.testkit.control.registry import CommandFailed
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.leave_group import LeaveGroupRequest, LeaveGroupResponse, MemberIdentity


class Ownership:
    """A topic or a group is the test's if one of its commands made it. The protocol tells no maker of any other."""

    def __init__(self, client: ClusterClient, earlier_topics: set[str], busy_groups: set[str]) -> None:
        """`busy_groups` had members before the test."""
        self._client = client
        self.earlier_topics, self.busy_groups = earlier_topics, busy_groups
        self.named_topics: set[str] = set()
        self.named_groups: set[str] = set()
        """Those that the test's commands have asked about."""
        self.topics_ever: set[str] = set()
        self.groups: set[str] = set()
        self._topic_ids: dict[str, bytes | None] = {}

    @classmethod
    async def from_now(cls, client: ClusterClient) -> Self:
        return cls(client, set(await client.existing(None)), await groups_with_members(client))

    async def create_topic(self, name: str, partitions: int, replicas: int, config: Mapping[str, str]) -> None:
        with trio.CancelScope(shield=True):  # or one that was made would not be known
            try:
                await create_topic(self._client, name, partitions, replicas, [], config)
            except Failure as failure:
                if failure.code == ErrorCode.TOPIC_ALREADY_EXISTS and name not in self._topic_ids:
                    raise _not_ours("topic", name) from None
                raise
            self._topic_ids[name] = None
            self.topics_ever.add(name)
            self._topic_ids[name] = await self._client.retrying(lambda: self._id_of_new(name))

    async def _id_of_new(self, name: str) -> bytes:
        if topic := (await self._client.look_up([name])).get(name):
            return topic.topic_id
        raise RetriableError(f"topic {name!r} was created, and the brokers do not show it")

    async def has_topic(self, name: str) -> bool:
        """Whether it exists. Raises CommandFailed if it does and is not the test's."""
        topic = (await self._client.existing([name])).get(name)
        if topic and self._topic_ids.get(name, b"") not in (None, topic.topic_id):
            raise _not_ours("topic", name)
        return topic is not None

    async def delete_topic(self, name: str) -> None:
        if await self.has_topic(name):
            await delete_topic(self._client, name)
        self._topic_ids.pop(name, None)

    async def check_group(self, name: str, topics: Iterable[str]) -> Group | None:
        """The group, if it exists. Raises CommandFailed if the test may not set its offsets in these topics.

        Of a group that a client made, it may set only offsets that go with the test's topics, and only if there are no
        others. Kafka keeps such a group for a while after the test, with nothing in it.
        """
        self.named_groups.add(name)
        group = await describe_group(self._client, name)
        if group and name not in self.groups:
            others = {*topics, *await topics_read_by(self._client, group)} - self._topic_ids.keys()
            if name in self.busy_groups or await self._existing(others):
                raise _not_ours("group", name)
        return group

    async def commit(self, name: str, offsets: Offsets, *, share: bool) -> None:
        """`share` is for a group that does not exist yet."""
        group = await self.check_group(name, {tp.topic for tp in offsets})
        is_share = share or (group and group.type == "share")
        with trio.CancelScope(shield=True):  # or one that was made would not be known
            await (alter_share_offsets if is_share else commit_offsets)(self._client, name, offsets)
            if group is None:
                self.groups.add(name)

    async def _existing(self, topics: Collection[str]) -> Collection[str]:
        return await self._client.existing(sorted(topics)) if topics else ()

    async def delete_all(self) -> list[str]:
        """Delete what is the test's, and return a sentence for each thing that is left behind."""
        remarks: list[str] = []
        for name in sorted(self.groups):
            try:
                if group := await describe_group(self._client, name):
                    await self._delete_group(group)
            except Failure as failure:
                remarks.append(f"The group {name!r} is left behind: {failure}")
        self.groups.clear()
        for name in list(self._topic_ids):
            try:
                await self.delete_topic(name)
            except (Failure, CommandFailed) as failure:
                remarks.append(f"The topic {name!r} is left behind: {failure}")
        return remarks

    async def _delete_group(self, group: Group) -> None:
        """The members of a service that has ended without leaving would hold up the next test for their session."""
        name = group.id

        def read(response: LeaveGroupResponse) -> None:
            check(response.error_code, f"group {name!r}")

        if group.members:
            members = [MemberIdentity(member_id=one.id, group_instance_id=one.instance_id) for one in group.members]
            await self._client.at_coordinator(name, LeaveGroupRequest(group_id=name, members=members), read)
        try:
            await delete_group(self._client, name)
        except Failure as failure:
            if failure.code == ErrorCode.NON_EMPTY_GROUP:
                raise Failure("a consumer that the test has not closed keeps joining it", failure.code) from None
            if failure.code != ErrorCode.GROUP_ID_NOT_FOUND:
                raise

    async def remarks_on_others(self) -> list[str]:
        """A sentence for each topic or group that the test has asked about, and that holds what is not the test's."""
        others = sorted(self.named_topics - self.topics_ever)
        seen = "was there before this test, which may have seen what others put there"
        left = "is left behind, as a client made it. Name it in the marker's `topics`, and it is deleted"
        remarks = [f"The topic {name!r} {seen}" for name in others if name in self.earlier_topics]
        with suppress(Failure):
            appeared = await self._existing(set(others) - self.earlier_topics)
            remarks += [f"The topic {name!r} {left}" for name in appeared]
            for name in sorted(self.named_groups):
                if name in self.busy_groups:
                    remarks.append(f"The group {name!r} {seen}")
                elif (group := await describe_group(self._client, name)) and await self._existing(
                    await topics_read_by(self._client, group) - self.topics_ever
                ):
                    remarks.append(f"The group {name!r} reads topics that this test did not make, and is left as it is")
        return remarks


async def groups_with_members(client: ClusterClient) -> set[str]:
    """Before Kafka 2.6 a list has no states, and all groups count."""
    return {group.group_id for group in await list_groups(client) if group.group_state not in ("Empty", "Dead")}


async def topics_read_by(client: ClusterClient, group: Group) -> set[str]:
    assigned = [tp for member in group.members for tp in member.partitions]
    offsets = await (share_positions if group.type == "share" else committed_offsets)(client, group.id)
    return {tp.topic for tp in (*assigned, *offsets)}


def _not_ours(kind: str, name: str) -> CommandFailed:
    advice = " If a client of the test made it, name it in the marker's `topics`." * (kind == "topic")
    return CommandFailed(
        f"the {kind} {name!r} exists already and may be somebody else's, so the test may not change it. "
        f"Use another name, or delete it with `odradek {kind}s delete`.{advice}"
    )
