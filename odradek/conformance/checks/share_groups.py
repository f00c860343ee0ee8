"""The members of share groups (KIP-932), and how such a group gets on with the APIs of the other types."""

from collections import Counter
from typing import Any

from odradek.broker.security.access import ResourceType
from odradek.conformance.check import check
from odradek.conformance.created_resources import Topic
from odradek.conformance.drivers.configs import FROM_DEFAULT, FROM_GROUP, GROUP, SET, Resource
from odradek.conformance.drivers.consumers import Consumer, describe_consumers, partitions_of
from odradek.conformance.drivers.groups import new_group
from odradek.conformance.drivers.partitions import shared_partition
from odradek.conformance.drivers.rules import A_USER, become_restricted, possible_user
from odradek.conformance.drivers.share_groups import ShareMember, describe_share_group, settled_member
from odradek.conformance.drivers.topics import creatable, create, delete, missing_topic, new_topic, ready
from odradek.conformance.matching import SOME_TEXT, at_least
from odradek.conformance.probe import Probe
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.share_group_describe import ShareGroupDescribeRequest

_HEARTBEAT, _DESCRIBE = "ShareGroupHeartbeat", "ShareGroupDescribe"


async def _settled(t: Probe, partitions: int = 2, **joining: Any) -> tuple[ShareMember, Topic]:
    topic = await new_topic(t, partitions)
    return await settled_member(await new_group(t), topic, **joining), topic


async def _idle_member(t: Probe) -> ShareMember:
    member = ShareMember(await new_group(t), missing_topic(t))
    t.given(await member.join(), "join a share group")
    return member


@check(_HEARTBEAT, only="4.4")
async def partitions_follow_their_state(t: Probe) -> None:
    """A new group's first member joins with no partitions, and gets them all in a later epoch."""
    topic = await new_topic(t, 3)
    member = ShareMember(await new_group(t), topic)
    t.expect(await member.join(), member_id=member.id, member_epoch=2, heartbeat_interval_ms=at_least(1))
    t.equal("first assignment", member.assigned, [])
    await member.until_assigned(len(topic.partitions))
    t.equal("epoch and assignment", (member.epoch, member.assigned), (at_least(3), partitions_of(topic)))


@check(_HEARTBEAT, only="4.4")
async def malformed_heartbeats(t: Probe) -> None:
    """An empty name, a member id of 37 characters, a join without topics and epoch -2 get INVALID_REQUEST."""
    member = ShareMember(await new_group(t), missing_topic(t))
    for field, value in (
        *(("group_id", ""), ("member_id", ""), ("member_id", " "), ("member_id", "m" * 37), ("rack_id", "")),
        *(("subscribed_topic_names", None), ("subscribed_topic_names", []), ("member_epoch", -2)),
    ):
        t.expect(await member.join(**{field: value}), ErrorCode.INVALID_REQUEST)


@check(_HEARTBEAT, only="4.4")
async def strangers(t: Probe) -> None:
    """A heartbeat or a leave gets GROUP_ID_NOT_FOUND in an unknown group, and UNKNOWN_MEMBER_ID from a stranger."""
    member = ShareMember(await new_group(t), missing_topic(t))
    for epoch in (1, -1):
        t.expect(await member.heartbeat(member_epoch=epoch), ErrorCode.GROUP_ID_NOT_FOUND)
    t.expect(await member.join())
    for epoch in (1, -1):
        t.expect(await member.heartbeat(member_id="nobody", member_epoch=epoch), ErrorCode.UNKNOWN_MEMBER_ID)


@check(_HEARTBEAT, only="4.4")
async def member_epochs(t: Probe) -> None:
    """A member's epoch, the one before it and 0 are taken, and any other gets FENCED_MEMBER_EPOCH."""
    member, _ = await _settled(t)
    epoch = member.epoch
    t.expect(await member.heartbeat(member_epoch=epoch - 1), member_epoch=epoch)
    t.expect(await member.join(), member_epoch=epoch)
    for wrong in (epoch + 1, epoch - 2):
        t.expect(await member.heartbeat(member_epoch=wrong), ErrorCode.FENCED_MEMBER_EPOCH)


@check(_HEARTBEAT, only="4.4")
async def assignment_only_when_news(t: Probe) -> None:
    """An unchanged assignment is sent only in answer to a heartbeat that has the subscription."""
    member, topic = await _settled(t)
    t.expect(await member.heartbeat(), assignment=None)
    member.assigned = []
    t.expect(await member.heartbeat(subscribed_topic_names=[topic.name]))
    t.equal("assignment", member.assigned, partitions_of(topic))
    t.expect(await member.heartbeat(subscribed_topic_names=[]))
    t.equal("assignment without a subscription", member.assigned, [])


@check(_HEARTBEAT, only="4.4")
async def partitions_are_shared(t: Probe) -> None:
    """Two members get one of two partitions each. With four members, each partition has two."""
    first, topic = await _settled(t)
    members = [first]

    async def spread() -> tuple[list[int], list[int]]:
        for member in members:
            t.expect(await member.heartbeat())
        sharing = Counter(partition for member in members for partition in member.assigned)
        return [len(member.assigned) for member in members], list(sharing.values())

    for count in (2, 4):
        while len(members) < count:
            members.append(ShareMember(first.group, topic))
            t.expect(await members[-1].join())
        await t.becomes("partitions of each member, and members of each", spread, ([1] * count, [count // 2] * 2))


@check(_HEARTBEAT, needs="DeleteTopics", only="4.4")
async def topics_come_and_go(t: Probe) -> None:
    """A subscribed topic is assigned once it is created, and taken away once it is deleted."""
    name = missing_topic(t)
    member = ShareMember(await new_group(t), name)
    t.expect(await member.join())
    t.given(await create(t, creatable(name.name)), "create a topic")
    await member.until_assigned(len((await ready(t, name.name)).partitions))
    t.given(await delete(t, name.name), "delete a topic")
    await member.until_assigned(0)


@check(_HEARTBEAT, _DESCRIBE, "DeleteGroups", only="4.4")
async def leaving(t: Probe) -> None:
    """A group whose last member leaves is Empty in a new epoch, and only then can it be deleted."""
    member = await _idle_member(t)
    group, epoch = member.group, member.epoch + 1
    t.expect(await group.delete(), ErrorCode.NON_EMPTY_GROUP)
    t.expect(await member.leave(), member_id=member.id, member_epoch=-1, assignment=None)
    t.expect(await describe_share_group(group), group_state="Empty", group_epoch=epoch, assignment_epoch=epoch)
    t.expect(await group.delete())
    t.expect(await describe_share_group(group), ErrorCode.GROUP_ID_NOT_FOUND)


@check(_DESCRIBE, needs=_HEARTBEAT, only="4.4")
async def description(t: Probe) -> None:
    """A description has the state, the epochs, the assignor, and each member's rack, topics and partitions."""
    member, topic = await _settled(t, rack_id="east")
    epochs = {"group_epoch": member.epoch, "assignment_epoch": member.epoch}
    group = t.expect(await describe_share_group(member.group), group_state="Stable", assignor_name="simple", **epochs)
    shown = t.expect(t.only(group.members), member_id=member.id, member_epoch=member.epoch, rack_id="east")
    t.expect(shown, subscribed_topic_names=[topic.name], client_id=SOME_TEXT, client_host=SOME_TEXT)
    assigned = t.expect(t.only(shown.assignment.topic_partitions), topic_id=topic.id, topic_name=topic.name)
    t.equal("partitions", sorted(assigned.partitions), [0, 1])
    t.expect(t.only((await t.ask(ShareGroupDescribeRequest(group_ids=[""]))).groups), ErrorCode.INVALID_GROUP_ID)


@check("ListGroups 5+", needs=_HEARTBEAT, only="4.4")
async def listed(t: Probe) -> None:
    """A share group is listed with the type and the protocol type "share", and can be filtered by its type."""
    group = (await _idle_member(t)).group
    shown = t.only(await group.listed(types_filter=["Share"]))
    t.expect(shown, group_type="share", protocol_type="share", group_state="Stable")
    t.equal("listed as a consumer group", await group.listed(types_filter=["consumer"]), [])


@check(_HEARTBEAT, _DESCRIBE, needs="OffsetCommit", only="4.4")
async def not_for_other_groups(t: Probe) -> None:
    """A group of another type gets GROUP_ID_NOT_FOUND from the share APIs, even if it has only offsets."""
    group = await new_group(t)
    t.given(await group.commit(await shared_partition(t), 1), "commit an offset")
    t.expect(await ShareMember(group, missing_topic(t)).join(), ErrorCode.GROUP_ID_NOT_FOUND)
    t.expect(await describe_share_group(group), ErrorCode.GROUP_ID_NOT_FOUND)


@check(
    *("OffsetCommit 9+", "OffsetDelete", "ConsumerGroupHeartbeat", "ConsumerGroupDescribe", "JoinGroup 9+"),
    needs=_HEARTBEAT,
    only="4.4",
)
async def not_for_other_protocols(t: Probe) -> None:
    """Even an empty share group takes no commits and no members of another protocol."""
    member, partition = await _idle_member(t), await shared_partition(t)
    group = member.group
    t.given(await member.leave(), "leave a share group")
    t.expect(await group.commit(partition, 1), ErrorCode.GROUP_ID_NOT_FOUND)
    t.expect(await group.delete_offset(partition), ErrorCode.GROUP_ID_NOT_FOUND)
    t.expect(await Consumer(group, partition.topic).join(), ErrorCode.GROUP_ID_NOT_FOUND)
    t.expect(await describe_consumers(group), ErrorCode.GROUP_ID_NOT_FOUND)
    t.expect(await (await group.member()).join(), ErrorCode.INCONSISTENT_GROUP_PROTOCOL)


@check("IncrementalAlterConfigs", needs=f"{_HEARTBEAT}, DescribeConfigs", only="4.4")
async def own_settings(t: Probe) -> None:
    """A share group's own settings take effect, and one that is out of range or malformed gets INVALID_CONFIG."""
    member = await _idle_member(t)
    settings = Resource(t, GROUP, member.group.name)
    interval_ms = t.setting("group.share.max.heartbeat.interval.ms", 15_000)
    wanted: dict[str, str | None] = {"share.heartbeat.interval.ms": str(interval_ms)}
    wanted["share.auto.offset.reset"] = "by_duration:P1DT2H0.5S"
    level = await settings.entry("share.isolation.level", include_synonyms=True)
    t.expect(t.only(level.synonyms), name=level.name, value="read_uncommitted", source=FROM_DEFAULT)
    for name, value in wanted.items():
        await settings.set_for_now(name, value or "")
    await settings.until_overrides(wanted, FROM_GROUP)
    await t.eventually(member.heartbeat, heartbeat_interval_ms=interval_ms)
    for name, value in (
        *(("share.heartbeat.interval.ms", str(interval_ms + 1)), ("share.delivery.count.limit", "26")),
        *(("share.auto.offset.reset", "none"), ("share.auto.offset.reset", "by_duration:-PT1H")),
        *(("share.auto.offset.reset", "by_duration:P1M"), ("share.isolation.level", "READ_COMMITTED")),
    ):
        t.expect(await settings.change((SET, name, value)), ErrorCode.INVALID_CONFIG)


@check(_HEARTBEAT, _DESCRIBE, brokers=2, only="4.4")
async def elsewhere(t: Probe) -> None:
    """A share group's members and describers get NOT_COORDINATOR from another broker."""
    group = (await new_group(t)).at_other_broker()
    t.expect(await ShareMember(group, missing_topic(t)).join(), ErrorCode.NOT_COORDINATOR)
    t.expect(await describe_share_group(group), ErrorCode.NOT_COORDINATOR)


@check(_HEARTBEAT, _DESCRIBE, needs=A_USER, broker_wide=True, only="4.4")
async def forbidden_group(t: Probe) -> None:
    """A forbidden share group cannot be joined or described: GROUP_AUTHORIZATION_FAILED."""
    user, group = await possible_user(t), await new_group(t)
    await become_restricted(t, user, (ResourceType.GROUP, group.name))
    t.expect(await ShareMember(group, missing_topic(t)).join(), ErrorCode.GROUP_AUTHORIZATION_FAILED)
    t.expect(await describe_share_group(group), ErrorCode.GROUP_AUTHORIZATION_FAILED)


@check(_HEARTBEAT, _DESCRIBE, needs=A_USER, broker_wide=True, only="4.4")
async def forbidden_topic(t: Probe) -> None:
    """A forbidden topic cannot be subscribed to, and hides a share group that has it: TOPIC_AUTHORIZATION_FAILED."""
    user = await possible_user(t)
    member, topic = await _settled(t)
    allowed = ((ResourceType.GROUP, member.group.name),)
    await become_restricted(t, user, (ResourceType.TOPIC, topic.name), allowed=allowed)
    t.expect(await member.join(), ErrorCode.TOPIC_AUTHORIZATION_FAILED)
    t.expect(await describe_share_group(member.group), ErrorCode.TOPIC_AUTHORIZATION_FAILED, members=[])
