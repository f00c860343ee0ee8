"""What acknowledgements and locks do to the records of a share group (KIP-932)."""

from odradek.conformance.check import check
from odradek.conformance.drivers.batches import records_in
from odradek.conformance.drivers.partitions import Partition
from odradek.conformance.drivers.share_consumers import (
    ACCEPT,
    GAP,
    NO_FETCH,
    REJECT,
    RELEASE,
    RENEW,
    SETTING_UP,
    acks,
    acquired_in,
    holding,
    queue_of,
)
from odradek.conformance.drivers.topics import creatable, create, ready
from odradek.conformance.probe import Probe
from odradek.conformance.verdicts import NotSupported
from odradek.wire.errors import ErrorCode

_NEEDS = f"{SETTING_UP}, ShareFetch"
_LOCK_DURATION = "share.record.lock.duration.ms"


@check("ShareAcknowledge", needs=_NEEDS, only="4.4")
async def only_released_records_return(t: Probe) -> None:
    """Of accepted, released, rejected and missing records only the released come again, with a higher count."""
    consumer = await holding(t, 5)
    t.expect(await consumer.acknowledge(acks(0, 4, ACCEPT, RELEASE, REJECT, GAP, RELEASE)))
    await (await consumer.another()).expect_records((1, 1, 2), (4, 4, 2))


@check("ShareFetch", needs=SETTING_UP, only="4.4")
async def in_a_fetch(t: Probe) -> None:
    """A fetch carries acknowledgements, whose error is apart from its own."""
    consumer = await queue_of(t, 2, 2, 2)
    await consumer.expect_records((0, 1, 1), max_records=1)
    for batch, error, expected in (
        (acks(0, 1, ACCEPT), ErrorCode.NONE, (2, 3, 1)),
        (acks(2, 9, ACCEPT), ErrorCode.INVALID_REQUEST, (4, 5, 1)),
    ):
        answer = t.expect(await consumer.fetch(batch, max_records=1), acknowledge_error_code=error)
        t.equal("acquired", acquired_in(answer), [expected])


@check("ShareAcknowledge", needs=_NEEDS, only="4.4")
async def delivery_limit(t: Probe) -> None:
    """A record that is released at share.delivery.count.limit does not come again."""
    consumer = await holding(t, 2, {"share.delivery.count.limit": "2"})
    t.expect(await consumer.acknowledge(acks(0, 1, RELEASE)))
    await consumer.expect_records((0, 1, 2))
    t.expect(await consumer.acknowledge(acks(0, 1, RELEASE)))
    await consumer.expect_nothing()


@check("ShareAcknowledge", needs=_NEEDS, only="4.4")
async def only_the_holder(t: Probe) -> None:
    """Acknowledging a record that another holds, or nobody, gets INVALID_RECORD_STATE and changes none of the rest."""
    holder = await holding(t)
    other = await holder.another()
    await other.expect_nothing(max_wait_ms=0)
    t.expect(await other.acknowledge(acks(0, 3, ACCEPT)), ErrorCode.INVALID_RECORD_STATE)
    t.expect(await holder.acknowledge(acks(2, 2, ACCEPT)))
    t.expect(await holder.acknowledge(acks(0, 3, ACCEPT)), ErrorCode.INVALID_RECORD_STATE)
    t.expect(await holder.acknowledge(acks(0, 1, RELEASE)))
    await other.expect_records((0, 1, 2))


@check("ShareAcknowledge", needs=_NEEDS, only="4.4")
async def repeated_before_the_start(t: Probe) -> None:
    """Acknowledging records that the start offset has passed is no error."""
    consumer = await holding(t)
    for kind in (ACCEPT, ACCEPT, RELEASE):
        t.expect(await consumer.acknowledge(acks(0, 3, kind)))
    await consumer.expect_nothing()


@check("ShareAcknowledge", needs=_NEEDS, only="4.4")
async def malformed(t: Probe) -> None:
    """Ranges that are reversed, out of order or past what was acquired, and bad lists of types, get INVALID_REQUEST."""
    consumer = await holding(t)
    for batches in (
        [acks(2, 1, ACCEPT)],
        [acks(2, 3, ACCEPT), acks(0, 1, ACCEPT)],
        [acks(0, 4, ACCEPT)],
        [acks(0, 3)],
        [acks(0, 3, ACCEPT, ACCEPT)],
        [acks(0, 3, 5)],
        [acks(0, 3, RENEW)],  # without is_renew_ack
    ):
        t.expect(await consumer.acknowledge(*batches), ErrorCode.INVALID_REQUEST)


@check("ShareAcknowledge 2+", "ShareFetch 2+", needs=SETTING_UP, only="4.4")
async def renewal(t: Probe) -> None:
    """A renewed record stays the member's. A fetch that renews must ask for no records, or gets INVALID_REQUEST."""
    consumer = await holding(t, settings={_LOCK_DURATION: "45000"})
    response = await consumer.send_acknowledge(acks(0, 3, RENEW), is_renew_ack=True)
    t.expect(t.only(t.only(t.expect(response, acquisition_lock_timeout_ms=45_000).responses).partitions))
    t.expect(await consumer.send_fetch(acks(0, 3, RENEW), is_renew_ack=True), ErrorCode.INVALID_REQUEST)
    t.expect(await consumer.fetch(acks(0, 3, RENEW), is_renew_ack=True, **NO_FETCH), acknowledge_error_code=0)
    await consumer.expect_nothing()
    t.expect(await consumer.acknowledge(acks(0, 3, ACCEPT)))


@check("ShareAcknowledge 2+", needs=_NEEDS, only="4.4")
async def renewal_switched_off(t: Probe) -> None:
    """With share.renew.acknowledge.enable=false a renewal gets INVALID_RECORD_STATE."""
    consumer = await holding(t, settings={"share.renew.acknowledge.enable": "false"})
    t.expect(await consumer.acknowledge(acks(0, 3, RENEW), is_renew_ack=True), ErrorCode.INVALID_RECORD_STATE)


@check("ShareAcknowledge", needs=_NEEDS, only="4.4", slow=True)
async def lock_runs_out(t: Probe) -> None:
    """A record that is not acknowledged within the lock's duration goes to another member."""
    duration_ms = t.setting("group.share.min.record.lock.duration.ms", 15_000)
    slow = await queue_of(t, 2, settings={_LOCK_DURATION: str(duration_ms)})
    await slow.expect_records((0, 1, 1))
    other = await slow.another()
    await other.expect_records((0, 1, 2), max_wait_ms=duration_ms + 1000)
    t.expect(await slow.acknowledge(acks(0, 1, ACCEPT)), ErrorCode.INVALID_RECORD_STATE)


@check("ShareAcknowledge", needs=f"{_NEEDS}, Fetch, CreateTopics", only="4.4")
async def dead_letters(t: Probe) -> None:
    """A record that is rejected, or reaches its limit, is copied to the group's dead-letter topic (KIP-1191)."""
    if t.target.features.get("share.version", 0) < 2:
        raise NotSupported("dead letters take share.version 2")
    name = t.target.settings.get("errors.deadletterqueue.topic.name.prefix", "dlq.") + t.name("topic")
    t.created.topics.append(name)
    t.given(await create(t, creatable(name, configs={"errors.deadletterqueue.group.enable": "true"})), "create a topic")
    letters = Partition(t, await ready(t, name), 0)
    settings = {"errors.deadletterqueue.topic.name": name, "errors.deadletterqueue.copy.record.enable": "true"}
    consumer = await holding(t, 3, settings | {"share.delivery.count.limit": "2"})
    t.expect(await consumer.acknowledge(acks(0, 2, GAP, REJECT, RELEASE)))
    await consumer.expect_records((2, 2, 2))
    t.expect(await consumer.acknowledge(acks(2, 2, RELEASE)))

    await t.eventually(letters.fetch, high_watermark=2)
    source = consumer.partition
    reasons = ("Offset rejected by client.", "Offset delivery count exceeded the threshold.")
    expected = []
    for offset, reason in enumerate(reasons, 1):
        facts = {"topic": source.name, "partition": source.index, "offset": offset, "group": consumer.group_id}
        facts |= {"delivery.count": offset, "message": reason}
        expected.append((b"key", b"value", [(f"__dlq.errors.{key}", str(facts[key]).encode()) for key in facts]))
    found = [(each.key, each.value, list(each.headers)) for each in records_in(await letters.read())]
    t.equal("dead letters", sorted(found), expected)
