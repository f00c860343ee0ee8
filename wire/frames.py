"""A frame is a 4-byte size, a header and a message. Here ``frame`` means all of it and ``payload`` all but the size."""

import struct
from typing import Any

import msgspec

from odradek.wire.codec import decode, encode
from odradek.wire.declaration import Api, Request, Response, ResponseT
from odradek.wire.errors import MalformedMessage

Buffer = bytes | bytearray | memoryview

SIZE = struct.Struct(">i")
_REQUEST_HEADER = struct.Struct(">hhih")
_SIZE_AND_CORRELATION_ID = struct.Struct(">ii")
_NO_TAGS = b"\0"
_API_VERSIONS_KEY = 18


class RequestHeader(msgspec.Struct):
    api_key: int
    version: int
    correlation_id: int
    client_id: str | None


def read_request_header(payload: Buffer) -> tuple[RequestHeader, int]:
    """The part of the header that all versions share, and where it ends.

    The client id keeps its two-byte length in flexible versions too, so that any broker can read this far.
    """
    if len(payload) < _REQUEST_HEADER.size:
        raise MalformedMessage(f"{len(payload)} bytes are too few for a request header")
    api_key, version, correlation_id, length = _REQUEST_HEADER.unpack_from(payload)
    end = _REQUEST_HEADER.size + max(length, 0)
    if end > len(payload):
        raise MalformedMessage("the client id runs past the end of the request")
    client_id = None if length < 0 else str(payload[_REQUEST_HEADER.size : end], "utf-8", "replace")
    return RequestHeader(api_key, version, correlation_id, client_id), end


def read_request_body(api: Api, version: int, payload: Buffer, header_end: int) -> Request[Any]:
    at = _skip_tags(payload, header_end) if version >= api.flexible_since else header_end
    return decode(api.request, version, memoryview(payload)[at:])


def request_frame(request: Request[Any], version: int, correlation_id: int, client_id: str | None = None) -> bytes:
    name = b"" if client_id is None else client_id.encode()
    header = _REQUEST_HEADER.pack(request.api.key, version, correlation_id, -1 if client_id is None else len(name))
    header += name + (_NO_TAGS if version >= request.flexible_since else b"")
    body = encode(request, version)
    return b"".join((SIZE.pack(len(header) + len(body)), header, body))


def response_frame(response: Response, version: int, correlation_id: int) -> list[Buffer]:
    """The frame, as parts to be sent one after the other."""
    tags = _NO_TAGS if _response_header_has_tags(response.api, version) else b""
    body = encode(response, version)
    return [_SIZE_AND_CORRELATION_ID.pack(4 + len(tags) + len(body), correlation_id) + tags, body]


def read_response(shape: type[ResponseT], version: int, payload: Buffer) -> tuple[int, ResponseT]:
    """The correlation id and the response."""
    if len(payload) < 4:
        raise MalformedMessage(f"{len(payload)} bytes are too few for a response header")
    at = _skip_tags(payload, 4) if _response_header_has_tags(shape.api, version) else 4
    return SIZE.unpack_from(payload)[0], decode(shape, version, memoryview(payload)[at:])


def _response_header_has_tags(api: Api, version: int) -> bool:
    # A client reads the reply to ApiVersions before it knows what the broker speaks, so that header never changes.
    return version >= api.flexible_since and api.key != _API_VERSIONS_KEY


def _skip_tags(payload: Buffer, at: int) -> int:
    count, at = _read_varint(payload, at)
    for _ in range(count):
        _, at = _read_varint(payload, at)
        size, at = _read_varint(payload, at)
        at += size
    if at > len(payload):
        raise MalformedMessage("a tagged field runs past the end of the frame")
    return at


def _read_varint(payload: Buffer, at: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(payload[at : at + 5]):
        value |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return value, at + index + 1
    raise MalformedMessage("a varint in the header is cut off or too long")
