"""The share session that a member has with each leader, and what its end does to the member's records (KIP-932)."""

from odradek.broker.security.access import ResourceType
from odradek.conformance.check import check
from odradek.conformance.drivers.batches import batch
from odradek.conformance.drivers.partitions import Partition, shared_partition
from odradek.conformance.drivers.rules import A_USER_WITHOUT_RIGHTS, become_restricted, possible_user
from odradek.conformance.drivers.share_consumers import (
    ACCEPT,
    CLOSE,
    OPEN,
    SETTING_UP,
    acks,
    holding,
    queue_of,
    share_consumer,
)
from odradek.conformance.drivers.topics import new_topic
from odradek.conformance.probe import Probe
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.share_fetch import ForgottenTopic


@check("ShareFetch", "ShareAcknowledge", only="4.4")
async def epochs(t: Probe) -> None:
    """Only a fetch with epoch 0 opens a session, and the requests of both APIs then count on from 1."""
    consumer = await share_consumer(t.name("group"), (await shared_partition(t)).sibling(9999))
    for send in (consumer.send_fetch, consumer.send_acknowledge):
        for epoch in (1, CLOSE):
            t.expect(await send(share_session_epoch=epoch), ErrorCode.SHARE_SESSION_NOT_FOUND)
    t.expect(await consumer.send_acknowledge(share_session_epoch=OPEN), ErrorCode.INVALID_SHARE_SESSION_EPOCH)
    t.expect(await consumer.send_fetch(acks(0, 0, ACCEPT)), ErrorCode.INVALID_REQUEST)
    t.expect(await consumer.send_fetch())
    for send in (consumer.send_acknowledge, consumer.send_fetch):
        t.expect(await send(share_session_epoch=consumer.epoch + 1), ErrorCode.INVALID_SHARE_SESSION_EPOCH)
        t.expect(await send())


@check("ShareFetch", "ShareAcknowledge", only="4.4")
async def identity(t: Probe) -> None:
    """A null group id, or a member id that is null, empty or longer than 36 characters, gets INVALID_REQUEST."""
    consumer = await share_consumer(t.name("group"), (await shared_partition(t)).sibling(9999))
    for send in (consumer.send_fetch, consumer.send_acknowledge):
        for fields in ({"group_id": None}, {"member_id": None}, {"member_id": ""}, {"member_id": "m" * 37}):
            t.expect(await send(**fields), ErrorCode.INVALID_REQUEST)


@check("ShareFetch", needs=SETTING_UP, only="4.4")
async def partitions_are_remembered(t: Probe) -> None:
    """A session's partitions are read without being named, are answered only with news, and can be forgotten."""
    consumer = await queue_of(t, 1, 1)
    partition = consumer.partition
    await consumer.expect_records((0, 0, 1), max_records=1)
    await consumer.expect_records((1, 1, 1), topics=[])
    t.expect(await consumer.send_fetch(topics=[]), responses=[])
    await partition.fill(batch())
    forgotten = [ForgottenTopic(topic_id=partition.topic.id, partitions=[partition.index])]
    t.expect(await consumer.send_fetch(topics=[], forgotten_topics_data=forgotten), responses=[])


@check("ShareFetch", "ShareAcknowledge", needs=SETTING_UP, only="4.4")
async def closing_releases(t: Probe) -> None:
    """Epoch -1 applies a request's acknowledgements, releases the member's other records and closes the session."""
    first = await holding(t)
    t.expect(await first.acknowledge(acks(0, 0, ACCEPT), share_session_epoch=CLOSE))
    t.expect(await first.send_fetch(share_session_epoch=2), ErrorCode.SHARE_SESSION_NOT_FOUND)
    second = await first.another()
    await second.expect_records((1, 3, 2))
    t.expect(await second.fetch(acks(1, 1, ACCEPT), share_session_epoch=CLOSE), acknowledge_error_code=0)
    await (await first.another()).expect_records((2, 3, 3))


@check("ShareFetch", needs=f"{SETTING_UP}, ShareAcknowledge", only="4.4")
async def disconnecting_releases(t: Probe) -> None:
    """The end of a connection ends its session and releases the member's records."""
    leaver = await holding(t, settings={"share.record.lock.duration.ms": "60000"})
    other = await leaver.another()
    await other.expect_nothing(max_wait_ms=0)
    leaver.connection.close()
    await other.expect_records((0, 3, 2))
    t.expect(await other.send_fetch(member_id=leaver.id), ErrorCode.SHARE_SESSION_NOT_FOUND)


@check("ShareFetch", needs=f"{SETTING_UP}, ShareAcknowledge", only="4.4")
async def reopening_keeps_locks(t: Probe) -> None:
    """A member that opens a new session still holds what it acquired in the last."""
    consumer = await holding(t)
    await consumer.expect_nothing(share_session_epoch=OPEN)
    t.expect(await consumer.acknowledge(acks(0, 3, ACCEPT)))


@check("ShareFetch", "ShareAcknowledge", needs=A_USER_WITHOUT_RIGHTS, only="4.4", broker_wide=True)
async def rights(t: Probe) -> None:
    """Without READ on the group a request fails as a whole, and without READ on the topic its partitions do."""
    user, partition = await possible_user(t), Partition(t, await new_topic(t), 0)
    forbidden, allowed = t.name("group"), t.name("group")
    denied = ((ResourceType.GROUP, forbidden), (ResourceType.TOPIC, partition.name))
    await become_restricted(t, user, *denied, allowed=((ResourceType.GROUP, allowed),))
    outsider, member = await share_consumer(forbidden, partition), await share_consumer(allowed, partition)
    t.expect(await outsider.send_fetch(), ErrorCode.GROUP_AUTHORIZATION_FAILED)
    t.expect(await outsider.send_acknowledge(share_session_epoch=1), ErrorCode.GROUP_AUTHORIZATION_FAILED)
    t.expect(await member.fetch(), ErrorCode.TOPIC_AUTHORIZATION_FAILED)
    t.expect(await member.acknowledge(acks(0, 0, ACCEPT)), ErrorCode.TOPIC_AUTHORIZATION_FAILED)
