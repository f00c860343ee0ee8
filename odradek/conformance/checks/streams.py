"""Streams groups (KIP-1071), in which the broker creates an application's internal topics and assigns its tasks."""

from typing import Any

from odradek.conformance.check import check
from odradek.conformance.created_resources import Topic
from odradek.conformance.drivers.configs import TOPIC, Resource
from odradek.conformance.drivers.groups import new_group
from odradek.conformance.drivers.partitions import Partition
from odradek.conformance.drivers.producers import new_transactional
from odradek.conformance.drivers.streams import (
    TO_SET_UP,
    StreamThread,
    describe_streams,
    eager_group,
    internal_topic,
    reading,
)
from odradek.conformance.drivers.topics import creatable, create, missing_topic, new_topic, ready
from odradek.conformance.matching import at_least, including, one_of
from odradek.conformance.probe import Probe
from odradek.coordinator.groups.streams.tasks import Task
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.streams_group_describe import DescriptionStatus
from odradek.wire.messages.streams_group_heartbeat import (
    CopartitionGroup,
    Endpoint,
    EndpointToPartitions,
    KeyValue,
    StatusCode,
    Subtopology,
    TaskIds,
    TopicPartition,
    Topology,
)
from odradek.wire.messages.streams_group_topology_description_update import StreamsGroupTopologyDescriptionUpdateRequest

_HEARTBEAT = "StreamsGroupHeartbeat"
_LEAVE, _AWAY = -1, -2
_TASKS = [Task("0", 0), Task("0", 1)]


async def _newcomer(t: Probe, **joining: Any) -> StreamThread:
    return StreamThread(await new_group(t), reading(missing_topic(t)), **joining)


async def _settled(t: Probe, standbys: int = 0, **joining: Any) -> tuple[StreamThread, Topic]:
    """A group's first member, which runs both of its tasks. They have state if there are to be standbys."""
    topic = await new_topic(t, len(_TASKS))
    subtopology = reading(topic, state_changelog_topics=[internal_topic(t)] if standbys else [])
    thread = StreamThread(await eager_group(t, standbys), subtopology, **joining)
    t.given(await thread.join(), "join a streams group")
    await thread.until_assigned(len(_TASKS))
    t.expect(await thread.acknowledge())
    return thread, topic


async def _hand_over(first: StreamThread) -> StreamThread:
    """Have a second member join and take one of the two tasks."""
    second = await first.companion()
    await first.until_assigned(1)
    first.group.t.expect(await first.acknowledge())
    await second.until_assigned(1)
    return second


@check(_HEARTBEAT, needs=TO_SET_UP, only="4.4")
async def lone_member_gets_all(t: Probe) -> None:
    """A lone member gets an active task for each partition, and is told its tasks only when they change."""
    thread, _ = await _settled(t)
    t.equal("active tasks", thread.active, _TASKS)
    t.expect(
        await thread.acknowledge(),
        member_id=thread.id,
        heartbeat_interval_ms=at_least(1),
        task_offset_interval_ms=at_least(1),
        acceptable_recovery_lag=at_least(0),
        status=[],
        active_tasks=None,
    )


@check(_HEARTBEAT, only="4.4")
async def incomplete_join(t: Probe) -> None:
    """A join without a member id, a rebalance timeout, a topology or empty lists of tasks gets INVALID_REQUEST."""
    thread = await _newcomer(t)
    for field, absent in (("member_id", ""), ("rebalance_timeout_ms", -1), ("topology", None), ("warmup_tasks", None)):
        t.expect(await thread.join(**{field: absent}), ErrorCode.INVALID_REQUEST)


@check(_HEARTBEAT, only="4.4")
async def source_pattern(t: Probe) -> None:
    """A topology that reads topics by a pattern gets INVALID_REQUEST."""
    thread = StreamThread(await new_group(t), Subtopology(subtopology_id="0", source_topic_regex=["orders-.*"]))
    t.expect(await thread.join(), ErrorCode.INVALID_REQUEST)


@check(_HEARTBEAT, only="4.4")
async def invalid_topology(t: Probe) -> None:
    """A forbidden topic, a changelog with a partition count or an unwritten input gets STREAMS_INVALID_TOPOLOGY."""
    group = await new_group(t)
    for subtopology in (
        Subtopology(source_topics=["__consumer_offsets"]),
        Subtopology(source_topics=["no such name"]),
        reading(missing_topic(t), state_changelog_topics=[internal_topic(t, partitions=3)]),
        Subtopology(repartition_source_topics=[internal_topic(t)]),
    ):
        t.expect(await StreamThread(group, subtopology).join(), ErrorCode.STREAMS_INVALID_TOPOLOGY)


@check(_HEARTBEAT, needs=TO_SET_UP, only="4.4")
async def missing_source(t: Probe) -> None:
    """While a source topic is missing, a member has the status MISSING_SOURCE_TOPICS, and then it gets its tasks."""
    topic = missing_topic(t)
    thread = StreamThread(await eager_group(t), reading(topic))
    t.expect(await thread.join(), active_tasks=[])
    await thread.until_status(StatusCode.MISSING_SOURCE_TOPICS)
    t.given(await create(t, creatable(topic.name, 2)), "create a topic")
    await thread.until_assigned(2)


@check(_HEARTBEAT, needs=TO_SET_UP, only="4.4")
async def internal_topics(t: Probe) -> None:
    """The broker creates repartition and changelog topics, with their settings and the partitions of their input."""
    repartition = internal_topic(t)
    changelog = internal_topic(t, topic_configs=[KeyValue(key="cleanup.policy", value="compact")])
    thread = StreamThread(
        await eager_group(t),
        reading(await new_topic(t, 2), repartition_sink_topics=[repartition.name]),
        Subtopology(subtopology_id="1", repartition_source_topics=[repartition], state_changelog_topics=[changelog]),
    )
    response = await thread.join()
    async for _ in t.attempts():  # the coordinator can learn of the source topic later than Metadata does
        codes = [each.status_code for each in t.expect(response).status or ()]
        if StatusCode.MISSING_SOURCE_TOPICS not in codes:
            break
        response = await thread.heartbeat()
    t.equal("statuses", codes, including(StatusCode.MISSING_INTERNAL_TOPICS))
    await thread.until_assigned(4)
    for topic in (repartition, changelog):
        t.equal("partitions", len((await ready(t, topic.name, 2)).partitions), 2)
    settings = Resource(t, TOPIC, changelog.name)
    t.equal("the changelog's cleanup.policy", (await settings.entry("cleanup.policy")).value, "compact")
    await settings.until_overrides({"cleanup.policy": "compact"})


@check(_HEARTBEAT, needs=TO_SET_UP, only="4.4")
async def copartitioning(t: Probe) -> None:
    """Joined topics with different numbers of partitions give the status INCORRECTLY_PARTITIONED_TOPICS."""
    topics = await new_topic(t, 1), await new_topic(t, 2)
    thread = StreamThread(
        await eager_group(t), reading(*topics, copartition_groups=[CopartitionGroup(source_topics=[0, 1])])
    )
    t.expect(await thread.join(), active_tasks=[])
    await thread.until_status(StatusCode.INCORRECTLY_PARTITIONED_TOPICS)


@check(_HEARTBEAT, needs=TO_SET_UP, only="4.4")
async def other_topology(t: Probe) -> None:
    """A member with an older topology has the status STALE_TOPOLOGY, and any other change gets INVALID_REQUEST."""
    group, subtopology = await eager_group(t), reading(await new_topic(t))

    def thread(epoch: int, *subtopologies: Subtopology) -> StreamThread:
        return StreamThread(group, topology=Topology(epoch=epoch, subtopologies=list(subtopologies)))

    t.expect(await thread(1, subtopology).join())
    t.expect(await thread(2, subtopology).join(), ErrorCode.INVALID_REQUEST)
    t.expect(await thread(1, reading(missing_topic(t))).join(), ErrorCode.INVALID_REQUEST)
    t.expect(await (older := thread(0, subtopology)).join())
    await older.until_status(StatusCode.STALE_TOPOLOGY)


@check(_HEARTBEAT, needs=TO_SET_UP, only="4.4")
async def strangers(t: Probe) -> None:
    """A heartbeat with an unknown group, member, epoch or task is refused, each with its own code."""
    thread, _ = await _settled(t)
    t.expect(await (await _newcomer(t)).heartbeat(member_epoch=1), ErrorCode.GROUP_ID_NOT_FOUND)
    t.expect(await thread.heartbeat(member_id="nobody"), ErrorCode.UNKNOWN_MEMBER_ID)
    t.expect(await thread.heartbeat(member_epoch=thread.epoch + 5), ErrorCode.FENCED_MEMBER_EPOCH)
    beyond = [TaskIds(subtopology_id="0", partitions=[len(_TASKS)])]
    t.expect(await thread.acknowledge(active_tasks=beyond), ErrorCode.INVALID_REQUEST)


@check(_HEARTBEAT, needs=TO_SET_UP, only="4.4")
async def revoke_before_assign(t: Probe) -> None:
    """A task goes to a new member only once its owner says that it has let go."""
    first, _ = await _settled(t)
    epoch, second = first.epoch, await first.companion()
    await first.until_assigned(1)
    t.expect(await second.acknowledge())
    t.equal("assigned too early", second.active, [])
    t.equal("epoch while revoking", first.epoch, epoch)
    t.expect(await first.acknowledge(), member_epoch=at_least(epoch + 1))
    await second.until_assigned(1)
    t.equal("active tasks", sorted(first.active + second.active), _TASKS)
    t.expect(await first.acknowledge(member_epoch=epoch), member_epoch=at_least(epoch + 1))  # as after a lost answer


@check(_HEARTBEAT, needs=TO_SET_UP, only="4.4")
async def standbys(t: Probe) -> None:
    """A stateful task has its standby in another process, which takes the task over when its owner leaves."""
    first, _ = await _settled(t, standbys=1)
    second = await first.companion()
    await first.until_assigned(1, 1)
    t.expect(await first.acknowledge())
    await second.until_assigned(1, 1)
    t.equal("standbys", (first.standby, second.standby), (second.active, first.active))
    t.expect(await first.heartbeat(member_epoch=_LEAVE), member_epoch=_LEAVE)
    t.expect(await second.acknowledge())
    await second.until_assigned(2, 0)


@check(_HEARTBEAT, needs=TO_SET_UP, only="4.4")
async def static_member(t: Probe) -> None:
    """An instance id is free once its member has left with epoch -2, and its successor gets its tasks."""
    old, _ = await _settled(t, instance_id="one")
    new = StreamThread(old.group, *old.subtopologies, instance_id="one", process_id=old.id)
    t.expect(await new.join(), ErrorCode.UNRELEASED_INSTANCE_ID)
    epoch = old.epoch
    t.expect(await old.heartbeat(member_epoch=_AWAY, instance_id="one"), member_epoch=_AWAY)
    t.expect(await new.join(), member_epoch=epoch)
    t.equal("active tasks", new.active, _TASKS)
    t.expect(await old.heartbeat(member_epoch=epoch, instance_id="one"), ErrorCode.FENCED_INSTANCE_ID)


@check(_HEARTBEAT, needs=TO_SET_UP, only="4.4")
async def endpoints(t: Probe) -> None:
    """A member that knows another epoch of the endpoints is told which endpoint has which partitions."""
    endpoint = Endpoint(host="queries.invalid", port=7070)
    thread, topic = await _settled(t, user_endpoint=endpoint)
    entry = EndpointToPartitions(
        user_endpoint=endpoint, active_partitions=[TopicPartition(topic=topic.name, partitions=[0, 1])]
    )
    told = t.expect(await thread.heartbeat(endpoint_information_epoch=-1), partitions_by_user_endpoint=[entry])
    epoch = told.endpoint_information_epoch
    t.expect(await thread.heartbeat(endpoint_information_epoch=epoch), partitions_by_user_endpoint=None)


@check(_HEARTBEAT, needs=TO_SET_UP, only="4.4")
async def shutdown(t: Probe) -> None:
    """One member's call for a shutdown gives all the status SHUTDOWN_APPLICATION, until the group is empty."""
    first, _ = await _settled(t)
    second = await first.companion()
    t.expect(await first.heartbeat(member_epoch=_LEAVE, shutdown_application=True))
    await second.until_status(StatusCode.SHUTDOWN_APPLICATION)
    t.expect(await second.heartbeat(member_epoch=_LEAVE))
    t.expect(await first.join())
    await first.until_status()


@check("OffsetCommit 9+", needs=f"{_HEARTBEAT}, {TO_SET_UP}", only="4.4")
async def commits(t: Probe) -> None:
    """A streams member may commit with an older epoch only for a task that it has had since."""
    first, topic = await _settled(t)
    older: dict[str, Any] = {"member_id": first.id, "generation_id_or_member_epoch": first.epoch}
    second = await _hand_over(first)
    kept, lost = (Partition(t, topic, thread.active[0].partition) for thread in (first, second))
    t.expect(await first.group.commit(kept, 1, **older))
    t.expect(await first.group.commit(lost, 1, **older), ErrorCode.STALE_MEMBER_EPOCH)


@check("TxnOffsetCommit 3-4", needs=f"{_HEARTBEAT}, {TO_SET_UP}, InitProducerId, AddOffsetsToTxn, EndTxn", only="4.4")
async def transactional_commits(t: Probe) -> None:
    """A transaction cannot commit for a task that its streams member has lost: ILLEGAL_GENERATION."""
    first, topic = await _settled(t)
    older: dict[str, Any] = {"member_id": first.id, "generation_id_or_member_epoch": first.epoch}
    second, producer = await _hand_over(first), await new_transactional(t)
    kept, lost = (Partition(t, topic, thread.active[0].partition) for thread in (first, second))
    t.expect(await producer.commit_offset(first.group, kept, 1, **older))
    t.expect(await producer.commit_offset(first.group, lost, 1, **older), ErrorCode.ILLEGAL_GENERATION)
    await producer.finish(commit=False)


@check(_HEARTBEAT, needs=f"{TO_SET_UP}, JoinGroup, SyncGroup, LeaveGroup, OffsetCommit", only="4.4")
async def offline_migration(t: Probe) -> None:
    """A group changes between the classic and the streams protocol only while it is empty, and keeps its offsets."""
    group, topic = await eager_group(t), await new_topic(t)
    thread, classic = StreamThread(group, reading(topic)), await group.stable()
    t.expect(await thread.join(), ErrorCode.GROUP_ID_NOT_FOUND)
    t.expect(await classic.leave())
    t.expect(await group.commit(Partition(t, topic, 0), 1))
    t.expect(await thread.join())
    t.expect(await group.committed(Partition(t, topic, 0)), committed_offset=1)
    t.expect(await (await group.member()).join(), ErrorCode.INCONSISTENT_GROUP_PROTOCOL)
    t.expect(await thread.heartbeat(member_epoch=_LEAVE))
    await group.stable()
    t.expect(await group.committed(Partition(t, topic, 0)), committed_offset=1)


@check("StreamsGroupDescribe", needs=f"{_HEARTBEAT}, {TO_SET_UP}, ListGroups 5+", only="4.4")
async def description(t: Probe) -> None:
    """A streams group is described with its topology and each member's tasks, and listed with the type streams."""
    thread, topic = await _settled(t, standbys=1)
    described = t.expect(
        await describe_streams(thread.group, include_topology_description=True),
        group_state="Stable",
        group_epoch=thread.epoch,
        assignment_epoch=thread.epoch,
        assignor_name="sticky",
        topology_description_status=DescriptionStatus.NOT_STORED,
    )
    subtopology = t.only(described.topology.subtopologies if described.topology else None)
    t.expect(subtopology, subtopology_id="0", source_topics=[topic.name])
    t.equal("changelog partitions", t.only(subtopology.state_changelog_topics).partitions, len(_TASKS))
    member = t.expect(t.only(described.members), member_id=thread.id, process_id=thread.id, is_classic=False)
    for assignment in (member.assignment, member.target_assignment):
        t.equal("active tasks", assignment.active_tasks, [TaskIds(subtopology_id="0", partitions=[0, 1])])
    t.expect(t.only(await thread.group.listed()), protocol_type="streams", group_type="streams")


@check("StreamsGroupDescribe", only="4.4")
async def unknown_group(t: Probe) -> None:
    """A streams group that does not exist is described as GROUP_ID_NOT_FOUND."""
    t.expect(await describe_streams(await new_group(t)), ErrorCode.GROUP_ID_NOT_FOUND, topology=None)


@check("StreamsGroupTopologyDescriptionUpdate", only="4.4")
async def description_without_a_member(t: Probe) -> None:
    """A topology's description without a member id is refused: with UNSUPPORTED_VERSION if the broker keeps none."""
    group = await new_group(t)
    response = await group.ask(StreamsGroupTopologyDescriptionUpdateRequest(group_id=group.name))
    t.expect(response, one_of(ErrorCode.UNSUPPORTED_VERSION, ErrorCode.INVALID_REQUEST))


@check(_HEARTBEAT, "StreamsGroupDescribe", brokers=2, only="4.4")
async def elsewhere(t: Probe) -> None:
    """The requests of a streams group get NOT_COORDINATOR from another broker."""
    group = (await new_group(t)).at_other_broker()
    t.expect(await StreamThread(group, reading(missing_topic(t))).join(), ErrorCode.NOT_COORDINATOR)
    t.expect(await describe_streams(group), ErrorCode.NOT_COORDINATOR)
