"""Fetch sessions (KIP-227). A broker need not grant one, but must keep to the rules if it does."""

from odradek.conformance.check import check
from odradek.conformance.drivers.batches import batch, values_in
from odradek.conformance.drivers.groups import LONG_MS
from odradek.conformance.drivers.partitions import (
    fetch_request,
    new_partition,
    new_partitions,
    partitions_in,
    shared_partition,
)
from odradek.conformance.drivers.sessions import open_session
from odradek.conformance.probe import Probe
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.fetch import FetchResponse, ForgottenTopic


def _indexes(response: FetchResponse) -> list[int]:
    return [each.partition_index for each in partitions_in(response)]


@check("Fetch 7+")
async def none_asked_for(t: Probe) -> None:
    """Epoch -1 asks for no session, and gets session id 0."""
    partition = await shared_partition(t)
    t.expect(await t.ask(fetch_request(partition.at(0), session_epoch=-1), partition.broker), session_id=0)


@check("Fetch 7+")
async def full_request_with_any_id(t: Probe) -> None:
    """Epoch -1 makes a full request, whatever the session id."""
    partition = await shared_partition(t)
    response = await t.ask(fetch_request(partition.at(0), session_id=123_456_789, session_epoch=-1), partition.broker)
    t.equal("partitions", _indexes(t.expect(response, session_id=0)), [partition.index])


@check("Fetch 7+")
async def unknown_id(t: Probe) -> None:
    """An incremental request with an unknown id gets FETCH_SESSION_ID_NOT_FOUND."""
    t.expect(
        await t.ask(fetch_request(session_id=123_456_789, session_epoch=1)),
        ErrorCode.FETCH_SESSION_ID_NOT_FOUND,
        responses=[],
    )


@check("Fetch 7+")
async def wrong_epoch(t: Probe) -> None:
    """An epoch that is not the next one gets INVALID_FETCH_SESSION_EPOCH."""
    session = await open_session(t, await shared_partition(t))
    t.expect(await session.fetch())
    for epoch in (1, 9):
        t.expect(await session.fetch(session_epoch=epoch), ErrorCode.INVALID_FETCH_SESSION_EPOCH)


@check("Fetch 7+", needs="Produce")
async def only_changes(t: Probe) -> None:
    """An incremental answer lists only the partitions that have news."""
    quiet, busy = await new_partitions(t, 2)
    session = await open_session(t, quiet, busy)
    t.expect(await session.fetch(), session_id=session.id, responses=[])
    await busy.fill(batch(b"news"))
    t.equal(
        "values",
        values_in(t.expect(t.only(partitions_in(await session.fetch())), partition_index=busy.index)),
        [b"news"],
    )


@check("Fetch 7+", needs="Produce")
async def offsets_are_remembered(t: Probe) -> None:
    """A session reads from a partition's last given offset until the client gives another."""
    partition = await (await new_partition(t)).fill(batch(b"old"))
    session = await open_session(t, partition)
    t.equal("values", values_in(t.only(partitions_in(await session.fetch()))), [b"old"])
    t.expect(await session.fetch(partition.at(1)), responses=[])


@check("Fetch 7+", needs="Produce")
async def empty_request_waits(t: Probe) -> None:
    """An incremental request without topics waits on all partitions of the session."""
    partition = await new_partition(t)
    session = await open_session(t, partition)
    connection = await t.new_connection(partition.broker)
    held = await connection.send(session.request(min_bytes=1, max_wait_ms=LONG_MS))
    await connection.expect_silence()
    await partition.fill(batch(b"news"))
    t.equal(
        "values",
        values_in(t.expect(t.only(partitions_in(await connection.answer_to(held))), high_watermark=1)),
        [b"news"],
    )


@check("Fetch 7+", needs="Produce, DeleteRecords")
async def moved_start_is_news(t: Probe) -> None:
    """A partition whose log start has moved is listed, though it has no records to send."""
    partition = await (await new_partition(t)).fill(batch(b"a", b"b"))
    session = await open_session(t, partition)
    t.expect(await session.fetch(partition.at(2)))
    t.given(await partition.delete_before(1), "delete records")
    t.expect(t.only(partitions_in(await session.fetch())), log_start_offset=1, records=b"")


@check("Fetch 7+")
async def added_partition(t: Probe) -> None:
    """A partition that joins a session is listed once, even if it is empty."""
    first, added = await new_partitions(t, 2)
    session = await open_session(t, first)
    t.equal("partitions", _indexes(await session.fetch(added.at(0))), [added.index])
    t.expect(await session.fetch(), responses=[])


@check("Fetch 7+", needs="Produce")
async def forgotten_partition(t: Probe) -> None:
    """A forgotten partition is served no more."""
    kept, dropped = await new_partitions(t, 2)
    session = await open_session(t, kept, dropped)
    await dropped.fill(batch())
    forgotten = ForgottenTopic(topic=dropped.name, topic_id=dropped.topic.id, partitions=[dropped.index])
    t.expect(await session.fetch(forgotten_topics_data=[forgotten]), responses=[])
    t.expect(await session.fetch(), responses=[])


@check("Fetch 7+")
async def errors_are_repeated(t: Probe) -> None:
    """A partition with an error is listed in every incremental answer."""
    partition = await shared_partition(t)
    session = await open_session(t, partition)
    for changed in ([partition.at(5)], []):
        t.expect(t.only(partitions_in(await session.fetch(*changed))), ErrorCode.OFFSET_OUT_OF_RANGE)


@check("Fetch 7+")
async def closing(t: Probe) -> None:
    """Epoch -1 with a session's id closes that session."""
    partition = await shared_partition(t)
    session = await open_session(t, partition)
    t.expect(await session.fetch(partition.at(0), session_epoch=-1), session_id=0)
    t.expect(await session.fetch(session_epoch=1), ErrorCode.FETCH_SESSION_ID_NOT_FOUND)


@check("Fetch 13+", needs="Fetch 12")
async def names_and_ids_do_not_mix(t: Probe) -> None:
    """A session opened with topic ids gets FETCH_SESSION_TOPIC_ID_ERROR for a request by name."""
    session = await open_session(t, await shared_partition(t))
    t.expect(await t.ask(session.request(), session.broker, version=12), ErrorCode.FETCH_SESSION_TOPIC_ID_ERROR)
