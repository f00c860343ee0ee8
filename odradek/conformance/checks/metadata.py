"""Metadata and DescribeTopicPartitions: brokers, topics and leaders."""

from typing import Any

import trio

from odradek.conformance.check import check
from odradek.conformance.drivers.coordinators import coordinator_of
from odradek.conformance.drivers.partitions import shared_partition
from odradek.conformance.drivers.topics import look_up, missing_topic, new_topic, topic_name
from odradek.conformance.matching import SOME_TEXT, at_least, between, including, one_of, other_than
from odradek.conformance.probe import Probe
from odradek.conformance.verdicts import Failed, NoConnection, NotSupported
from odradek.wire.errors import ErrorCode
from odradek.wire.messages import describe_topic_partitions
from odradek.wire.messages.describe_topic_partitions import (
    Cursor,
    DescribeTopicPartitionsRequest,
    DescribeTopicPartitionsResponse,
)
from odradek.wire.messages.metadata import MetadataRequest, MetadataRequestTopic, MetadataResponseTopic
from odradek.wire.uuids import ZERO_UUID


async def _by_id(t: Probe, topic_id: bytes) -> MetadataResponseTopic:
    return t.only((await t.ask(MetadataRequest(topics=[MetadataRequestTopic(name=None, topic_id=topic_id)]))).topics)


async def _names(t: Probe, topics: list[MetadataRequestTopic] | None) -> list[str | None]:
    return [each.name for each in t.expect(await t.ask(MetadataRequest(topics=topics))).topics]


async def _exists(t: Probe, name: str) -> bool:
    return name in await _names(t, None if t.version(MetadataRequest) else [])


def _page_request(*names: str, **fields: Any) -> DescribeTopicPartitionsRequest:
    return DescribeTopicPartitionsRequest(
        topics=[describe_topic_partitions.TopicRequest(name=name) for name in names], **fields
    )


def _partitions(page: DescribeTopicPartitionsResponse) -> list[tuple[str | None, int]]:
    return [(topic.name, each.partition_index) for topic in page.topics for each in topic.partitions]


@check("Metadata 1+")
async def brokers_are_reachable(t: Probe) -> None:
    """Every broker has an id that is not negative, and an address at which it answers."""
    brokers = t.expect(await t.ask(MetadataRequest(topics=[])), brokers=other_than([])).brokers
    for broker in brokers:
        t.expect(broker, node_id=at_least(0), host=other_than("", "0.0.0.0", "::"), port=between(1, 65535))
        t.equal("address", (broker.host, broker.port), t.target.brokers.get(broker.node_id))
        try:
            t.expect(await t.ask(MetadataRequest(topics=[]), broker.node_id))
        except NoConnection as problem:
            raise Failed(f"expected broker {broker.node_id} to answer: {problem}") from None


@check("Metadata 1+")
async def controller_is_listed(t: Probe) -> None:
    """The controller is one of the listed brokers."""
    response = await t.ask(MetadataRequest(topics=[]))
    t.expect(response, controller_id=one_of(*(broker.node_id for broker in response.brokers)))


@check("Metadata 2+")
async def cluster_id(t: Probe) -> None:
    """There is a cluster id, the same from every broker."""
    for broker in t.target.brokers:
        response = t.expect(await t.ask(MetadataRequest(topics=[]), broker), cluster_id=SOME_TEXT)
        t.expect(response, cluster_id=t.target.cluster_id)


@check("Metadata 0")
async def empty_list_is_all_in_v0(t: Probe) -> None:
    """In v0 an empty topic list means all topics."""
    topic = (await shared_partition(t)).topic
    t.equal("topics", await _names(t, []), including(topic.name))


@check("Metadata 1+")
async def empty_list_is_none(t: Probe) -> None:
    """From v1 an empty topic list means no topics."""
    await shared_partition(t)
    t.equal("topics", await _names(t, []), [])


@check("Metadata 1+")
async def null_list_is_all(t: Probe) -> None:
    """A null topic list means all topics."""
    topic = (await shared_partition(t)).topic
    t.equal("topics", await _names(t, None), including(topic.name))


@check("Metadata")
async def partitions(t: Probe) -> None:
    """Partitions are numbered from 0, each led by a listed broker that is a replica and in sync."""
    found = t.expect(await look_up(t, (await new_topic(t, 3)).name), is_internal=False)
    t.equal("indexes", sorted(each.partition_index for each in found.partitions), list(range(len(found.partitions))))
    for each in found.partitions:
        t.expect(each, leader_id=one_of(*t.target.brokers), leader_epoch=at_least(0), offline_replicas=[])
        t.expect(each, isr_nodes=including(each.leader_id), replica_nodes=including(*each.isr_nodes))


@check("Metadata")
async def repeated_topic(t: Probe) -> None:
    """A topic that is named twice is described once."""
    name = (await shared_partition(t)).name
    t.equal("topics", await _names(t, [MetadataRequestTopic(name=name)] * 2), [name])


@check("Metadata 4+")
async def unknown_topic(t: Probe) -> None:
    """Without leave to create it, an unknown topic gets UNKNOWN_TOPIC_OR_PARTITION and stays unknown."""
    name = topic_name(t)
    t.expect(await look_up(t, name), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, name=name, partitions=[], topic_id=ZERO_UUID)
    await trio.sleep(0.05)
    t.expect(await look_up(t, name), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)


@check("Metadata 4+")
async def one_unknown_among_known(t: Probe) -> None:
    """An unknown topic does not spoil the answer about a known one."""
    known, unknown = (await shared_partition(t)).name, topic_name(t)
    topics = [MetadataRequestTopic(name=name) for name in (unknown, known)]
    response = t.expect(await t.ask(MetadataRequest(topics=topics, allow_auto_topic_creation=False)))
    by_name = {each.name: each for each in response.topics}
    t.expect(by_name[known], partitions=other_than([]))
    t.expect(by_name[unknown], ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)


@check("Metadata")
async def auto_creation(t: Probe) -> None:
    """Asking for a topic creates it if the request allows that, as every request below v4 does."""
    name = topic_name(t)
    await t.eventually(lambda: look_up(t, name, may_create=True), partitions=other_than([]))


@check("Metadata")
async def invalid_name(t: Probe) -> None:
    """A name that no topic may have gets INVALID_TOPIC_EXCEPTION and is not created."""
    name = topic_name(t, "/ !")
    t.expect(await look_up(t, name, may_create=True), ErrorCode.INVALID_TOPIC_EXCEPTION, partitions=[])
    t.equal("created", await _exists(t, name), False)


@check("Metadata 10+")
async def topic_id(t: Probe) -> None:
    """A topic has an id that is not zero, and every broker tells the same one."""
    topic = (await shared_partition(t)).topic
    for broker in t.target.brokers:
        t.expect(t.expect(await look_up(t, topic.name, broker), topic_id=other_than(ZERO_UUID)), topic_id=topic.id)


@check("Metadata 12+")
async def by_id(t: Probe) -> None:
    """A topic can be looked up by its id alone."""
    topic = (await shared_partition(t)).topic
    t.expect(await _by_id(t, topic.id), name=topic.name, topic_id=topic.id, partitions=other_than([]))


@check("Metadata 12+")
async def unknown_id(t: Probe) -> None:
    """An unknown id gets UNKNOWN_TOPIC_ID, with the id echoed and a null name."""
    missing = missing_topic(t)
    t.expect(await _by_id(t, missing.id), ErrorCode.UNKNOWN_TOPIC_ID, topic_id=missing.id, name=None, partitions=[])


@check("Metadata 10-11")
async def id_before_v12(t: Probe) -> None:
    """v10 and v11 have a field for the id, but a look-up by it gets INVALID_REQUEST."""
    t.expect(await _by_id(t, missing_topic(t).id), ErrorCode.INVALID_REQUEST)


@check("Metadata 1+")
async def internal_topic(t: Probe) -> None:
    """The topic of committed offsets is marked internal."""
    await coordinator_of(t, t.name("group"))
    found = [each for each in (await t.ask(MetadataRequest(topics=None))).topics if each.name == "__consumer_offsets"]
    if not found:
        raise NotSupported("the target shows no __consumer_offsets")
    t.expect(found[0], is_internal=True)


@check("Metadata 8+")
async def topic_operations(t: Probe) -> None:
    """A topic's authorized operations are given when asked for, and are the lowest int32 otherwise."""
    name = (await shared_partition(t)).name
    t.expect(await look_up(t, name), topic_authorized_operations=-(2**31))
    t.expect(await look_up(t, name, include_topic_authorized_operations=True), topic_authorized_operations=at_least(1))


@check("Metadata 8-10")
async def cluster_operations(t: Probe) -> None:
    """The cluster's authorized operations are given only when asked for."""
    t.expect(await t.ask(MetadataRequest()), cluster_authorized_operations=-(2**31))
    t.expect(
        await t.ask(MetadataRequest(include_cluster_authorized_operations=True)),
        cluster_authorized_operations=at_least(0),
    )


@check("DescribeTopicPartitions")
async def page_agrees_with_metadata(t: Probe) -> None:
    """DescribeTopicPartitions tells the same id, leaders and replicas as Metadata."""
    topic = await new_topic(t, 2)
    page = t.expect(await t.ask(_page_request(topic.name)), next_cursor=None)
    described = t.expect(t.only(page.topics), name=topic.name, topic_id=topic.id, is_internal=False)
    for each, known in zip(described.partitions, topic.partitions, strict=True):
        t.expect(each, leader_id=known.leader_id, leader_epoch=known.leader_epoch, replica_nodes=known.replica_nodes)


@check("DescribeTopicPartitions")
async def pages(t: Probe) -> None:
    """Topics come sorted by name, cut at the limit, with a cursor at which the next page starts."""
    first, second = sorted([(await new_topic(t, 3)).name, (await new_topic(t, 3)).name])
    page = await t.ask(_page_request(second, first, response_partition_limit=4))
    t.equal("first page", _partitions(page), [(first, 0), (first, 1), (first, 2), (second, 0)])
    t.expect(page, next_cursor=Cursor(topic_name=second, partition_index=1))
    page = t.expect(await t.ask(_page_request(second, first, cursor=page.next_cursor)), next_cursor=None)
    t.equal("second page", _partitions(page), [(second, 1), (second, 2)])


@check("DescribeTopicPartitions")
async def page_of_all_topics(t: Probe) -> None:
    """With no topics named, the page runs through all topics from the cursor on."""
    name = (await new_topic(t, 2)).name
    page = await t.ask(_page_request(cursor=Cursor(topic_name=name, partition_index=1), response_partition_limit=1))
    t.equal("page", _partitions(page), [(name, 1)])


@check("DescribeTopicPartitions")
async def page_of_unknown_topic(t: Probe) -> None:
    """An unknown topic gets UNKNOWN_TOPIC_OR_PARTITION and an illegal name INVALID_TOPIC_EXCEPTION."""
    t.expect(
        t.only((await t.ask(_page_request(topic_name(t)))).topics), ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, partitions=[]
    )
    t.expect(t.only((await t.ask(_page_request(topic_name(t, "!")))).topics), ErrorCode.INVALID_TOPIC_EXCEPTION)


@check("DescribeTopicPartitions")
async def bad_cursor(t: Probe) -> None:
    """A cursor outside the named topics, or at a negative partition, gets INVALID_REQUEST."""
    name = (await shared_partition(t)).name
    for cursor in (Cursor(topic_name=topic_name(t)), Cursor(topic_name=name, partition_index=-1)):
        t.expect(t.only((await t.ask(_page_request(name, cursor=cursor))).topics), ErrorCode.INVALID_REQUEST)
