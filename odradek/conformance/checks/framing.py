"""Frames, headers, and the order of answers on one connection."""

import trio

from odradek.conformance.check import check
from odradek.conformance.connection import Connection, framed
from odradek.conformance.drivers.groups import LONG_MS
from odradek.conformance.drivers.partitions import MEBIBYTE, fetch_request, shared_partition
from odradek.conformance.drivers.topics import topic_name
from odradek.conformance.matching import other_than
from odradek.conformance.probe import Probe
from odradek.wire.frames import SIZE
from odradek.wire.messages.api_versions import ApiVersionsRequest
from odradek.wire.messages.metadata import MetadataRequest, MetadataRequestTopic

_TAGGED_FIELD = b"\x01\x63\x03abc"  # one field: tag 99, three bytes


def _brokers_only() -> MetadataRequest:
    return MetadataRequest(topics=[])


def _api_versions() -> ApiVersionsRequest:
    return ApiVersionsRequest(client_software_name="odradek", client_software_version="1")


def _header_end(connection: Connection) -> int:
    """After the key, the version, the correlation id and the client id."""
    return 10 + len(connection.client_id or "")


@check("ApiVersions")
async def correlation_id(t: Probe) -> None:
    """Any correlation id comes back unchanged, a negative or repeated one too."""
    connection = await t.new_connection()
    for correlation_id in (0, -1, 2**31 - 1, -(2**31), 7, 7):
        exchange, payload = connection.prepare(_api_versions(), correlation_id=correlation_id)
        await connection.write(framed(payload))
        t.expect(await connection.answer_to(exchange))


@check("ApiVersions")
async def pipelined_in_order(t: Probe) -> None:
    """Requests that arrive in one write are all answered, in order."""
    connection = await t.new_connection()
    prepared = [connection.prepare(_api_versions()) for _ in range(8)]
    await connection.write(b"".join(framed(payload) for _, payload in prepared))
    for exchange, _ in prepared:
        t.expect(await connection.answer_to(exchange))


@check("Fetch")
async def order_behind_held_request(t: Probe) -> None:
    """A request behind one that is held is answered after it, not before."""
    partition = await shared_partition(t)
    connection = await t.new_connection(partition.broker)
    held = await connection.send(fetch_request(partition.at(0), min_bytes=1, max_wait_ms=60))
    behind = await connection.send(_api_versions())
    t.expect(await connection.answer_to(held))
    t.expect(await connection.answer_to(behind))


@check("Fetch")
async def held_request_blocks_no_other_connection(t: Probe) -> None:
    """While a request is held, other connections are served."""
    partition = await shared_partition(t)
    connection = await t.new_connection(partition.broker)
    await connection.send(fetch_request(partition.at(0), min_bytes=1, max_wait_ms=LONG_MS))
    t.expect(await partition.fetch())


@check("ApiVersions")
async def split_frame(t: Probe) -> None:
    """A frame that arrives in pieces, its size split too, is one request."""
    connection = await t.new_connection()
    exchange, payload = connection.prepare(_api_versions())
    frame = framed(payload)
    for piece in (frame[:1], frame[1:3], frame[3:9], frame[9:-1], frame[-1:]):
        await connection.write(piece)
        await trio.sleep(0.005)  # or TCP would join them again
    t.expect(await connection.answer_to(exchange))


@check("Metadata 1+")
async def null_client_id(t: Probe) -> None:
    """The client id may be null, and in a flexible header the tags still follow it."""
    connection = await t.new_connection()
    connection.client_id = None
    t.expect(await connection.ask(_brokers_only()), topics=[], brokers=other_than([]))


@check("Metadata 1+")
async def empty_client_id(t: Probe) -> None:
    """The client id may be empty."""
    connection = await t.new_connection()
    connection.client_id = ""
    t.expect(await connection.ask(_brokers_only()), topics=[], brokers=other_than([]))


@check("Metadata 1+")
async def long_client_id(t: Probe) -> None:
    """The client id's length takes two bytes, also in a flexible header, and counts bytes."""
    connection = await t.new_connection()
    connection.client_id = "žluťoučký" * 40
    t.expect(await connection.ask(_brokers_only()), topics=[], brokers=other_than([]))


@check("Metadata 9+")
async def unknown_header_tag(t: Probe) -> None:
    """An unknown tagged field in a request's header is stepped over."""
    connection = await t.new_connection()
    exchange, payload = connection.prepare(_brokers_only())
    at = _header_end(connection)
    await connection.write(framed(payload[:at] + _TAGGED_FIELD + payload[at + 1 :]))
    t.expect(await connection.answer_to(exchange), topics=[])


@check("Metadata 9+")
async def unknown_body_tag(t: Probe) -> None:
    """An unknown tagged field in a request's body is stepped over."""
    connection = await t.new_connection()
    exchange, payload = connection.prepare(_brokers_only())
    await connection.write(framed(payload[:-1] + _TAGGED_FIELD))
    t.expect(await connection.answer_to(exchange), topics=[])


@check("Metadata 1+")
async def spare_request_bytes(t: Probe) -> None:
    """Bytes after a request's last field are ignored: librdkafka leaves three."""
    connection = await t.new_connection()
    exchange, payload = connection.prepare(_brokers_only())
    await connection.write(framed(payload + bytes(3)))
    t.expect(await connection.answer_to(exchange), topics=[])
    t.expect(await connection.ask(_brokers_only()), topics=[])


@check("Metadata 1+")
async def truncated_body(t: Probe) -> None:
    """A request that ends before its last field closes the connection."""
    connection = await t.new_connection()
    _, payload = connection.prepare(MetadataRequest(topics=[MetadataRequestTopic(name=topic_name(t))]))
    await connection.write(framed(payload[:-10]))
    await connection.expect_closed()


@check("Metadata 1-8")
async def impossible_array_length(t: Probe) -> None:
    """An array that announces more entries than the frame can hold closes the connection."""
    connection = await t.new_connection()
    _, payload = connection.prepare(_brokers_only())
    at = _header_end(connection)
    await connection.write(framed(payload[:at] + SIZE.pack(1_000_000) + payload[at + SIZE.size :]))
    await connection.expect_closed()


@check("ApiVersions 0")
async def unknown_api_key(t: Probe) -> None:
    """An unknown API key closes the connection."""
    connection = await t.new_connection()
    _, payload = connection.prepare(_api_versions())
    await connection.write(framed(b"\x7f\x00" + payload[2:]))
    await connection.expect_closed()


@check("Metadata 4")
async def unknown_version(t: Probe) -> None:
    """A version above the advertised range closes the connection, but for ApiVersions."""
    connection = await t.new_connection()
    _, payload = connection.prepare(_brokers_only())
    await connection.write(framed(payload[:2] + b"\x7f\x00" + payload[4:]))
    await connection.expect_closed()


@check("ApiVersions 0")
async def negative_size(t: Probe) -> None:
    """A negative frame size closes the connection, and the broker goes on serving others."""
    connection = await t.new_connection()
    await connection.write(SIZE.pack(-2))
    await connection.expect_closed()
    t.expect(await t.ask(_api_versions()))


@check("ApiVersions 0")
async def size_above_limit(t: Probe) -> None:
    """A frame size above socket.request.max.bytes closes the connection before any body comes."""
    connection = await t.new_connection()
    await connection.write(SIZE.pack(min(t.setting("socket.request.max.bytes", 100 * MEBIBYTE) + 1, 2**31 - 1)))
    await connection.expect_closed()
    t.expect(await t.ask(_api_versions()))
