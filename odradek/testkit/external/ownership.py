"""What a test has made on a shared Kafka. It may change only that, and only that is deleted after it."""

from collections.abc import Mapping
from typing import Self

import trio

from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import Failure, RetriableError, check
from odradek.client.groups import Group, delete_group, describe_group, list_groups
from odradek.client.offsets import committed_offsets
from odradek.client.topics import create_topic, delete_topic
from odradek.testkit.control.registry import CommandFailed
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.leave_group import LeaveGroupRequest, LeaveGroupResponse, MemberIdentity

_OF_OTHER_GROUPS = (ErrorCode.GROUP_AUTHORIZATION_FAILED, ErrorCode.UNSUPPORTED_VERSION)


class Ownership:
    """A topic is the test's if a command made it.

    A group is the test's if a command made it, or if it is new and reads nothing but the test's topics, whose deletion
    takes all its offsets anyway.
    """

    def __init__(self, client: ClusterClient, earlier_topics: set[str], earlier_groups: set[str]) -> None:
        self._client = client
        self.earlier_topics, self.earlier_groups = earlier_topics, earlier_groups
        self.named_topics: set[str] = set()
        self.named_groups: set[str] = set()
        """Those that the test's commands have asked about."""
        self._topic_ids: dict[str, bytes | None] = {}
        self._topics_ever: set[str] = set()
        self._groups: set[str] = set()

    @classmethod
    async def from_now(cls, client: ClusterClient) -> Self:
        return cls(client, set(await client.existing(None)), {group.group_id for group in await list_groups(client)})

    async def create_topic(self, name: str, partitions: int, replicas: int, config: Mapping[str, str]) -> None:
        with trio.CancelScope(shield=True):  # or one that was made would not be known
            try:
                await create_topic(self._client, name, partitions, replicas, [], config)
            except Failure as failure:
                if failure.code == ErrorCode.TOPIC_ALREADY_EXISTS and name not in self._topic_ids:
                    raise _not_ours("topic", name) from None
                raise
            self._topic_ids[name] = None
            self._topics_ever.add(name)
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

    async def check_group(self, name: str) -> None:
        """Raise CommandFailed if it exists and is not the test's."""
        self.named_groups.add(name)
        group = await describe_group(self._client, name)
        if group and not await self._owns(group):
            raise _not_ours("group", name)

    async def claim_group(self, name: str) -> None:
        await self.check_group(name)
        self._groups.add(name)

    async def _owns(self, group: Group) -> bool:
        if group.id in self._groups or group.id in self.earlier_groups:
            return group.id in self._groups
        assigned = [tp for member in group.members for tp in member.partitions]
        topics = {tp.topic for tp in (*assigned, *await committed_offsets(self._client, group.id))}
        return topics <= self._topics_ever and bool(topics or group.id in self.named_groups)

    async def delete_all(self) -> list[str]:
        """Delete what is the test's, and return a sentence for each thing that is left behind."""
        remarks: list[str] = []
        try:
            found = {group.group_id for group in await list_groups(self._client)} - self.earlier_groups
        except Failure as failure:
            found = set()
            remarks.append(f"Groups may be left behind: {failure}")
        for name in sorted(found | self._groups):  # first, as their offsets show whose they are
            try:
                if (group := await describe_group(self._client, name)) and await self._owns(group):
                    await self._delete_group(group)
                elif group and name in self.named_groups:
                    remarks.append(f"The group {name!r} is left behind, as it reads topics that this test did not make")
            except Failure as failure:
                if failure.code not in _OF_OTHER_GROUPS or name in self._groups:
                    remarks.append(f"The group {name!r} is left behind: {failure}")
        self._groups.clear()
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
        """A sentence for each topic or group that the test has asked about, and that is not its own."""
        remarks = [
            f"The {kind} {name!r} was there before this test, which may have seen what others put there"
            for kind, names in (
                ("topic", self.named_topics & self.earlier_topics - self._topics_ever),
                ("group", self.named_groups & self.earlier_groups),
            )
            for name in sorted(names)
        ]
        try:
            appeared = await self._client.existing(sorted(self.named_topics - self.earlier_topics - self._topics_ever))
        except Failure:
            return remarks
        advice = "is left behind, as a client made it. Name it in the marker's `topics`, and it is deleted"
        return remarks + [f"The topic {name!r} {advice}" for name in appeared]


def _not_ours(kind: str, name: str) -> CommandFailed:
    advice = " If a client of the test made it, name it in the marker's `topics`." * (kind == "topic")
    return CommandFailed(
        f"the {kind} {name!r} exists already and may be somebody else's, so the test may not change it. "
        f"Use another name, or delete it with `odradek {kind}s delete`.{advice}"
    )
