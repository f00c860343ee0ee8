"""Reads and writes frames: a 4-byte size, a header and a message.

Here ``frame`` means all of it, and ``payload`` all but the size.
"""

import struct
from typing import Any

import msgspec

from odradek.wire.codec import decode, decode_prefix, encode_parts
from odradek.wire.declaration import Api, Request, Response, ResponseT, Struct
from odradek.wire.declaration import Buffer as Buffer
from odradek.wire.errors import MalformedMessage
from odradek.wire.lengths import read_uvarint

SIZE = struct.Struct(">i")
_REQUEST_HEADER = struct.Struct(">hhih")
_CLIENT_ID_AT = _REQUEST_HEADER.size
_RESPONSE_START = struct.Struct(">4xi")  # the size is filled in last
_TAGGED_RESPONSE_START = struct.Struct(">4xix")
_NO_TAGS = b"\0"
_MAX_HEADER_TAGS = 1000
_API_VERSIONS_KEY = 18


class RequestHeader(msgspec.Struct, gc=False):
    """What precedes every request, as in Kafka's `RequestHeader`."""

    api_key: int
    version: int
    correlation_id: int
    client_id: str | None


def read_request_header(payload: Buffer) -> tuple[RequestHeader, int]:
    """Read the part of the header that all versions share, and return it with the position of its end.

    The client id keeps its two-byte length in flexible versions too, so that any broker can read this far.
    """
    try:
        api_key, version, correlation_id, length = _REQUEST_HEADER.unpack_from(payload)
    except struct.error:
        raise MalformedMessage(f"{len(payload)} bytes are too few for a request header") from None
    if length < 0:
        return RequestHeader(api_key, version, correlation_id, None), _CLIENT_ID_AT
    end = _CLIENT_ID_AT + length
    if end > len(payload):
        raise MalformedMessage("the client id runs past the end of the request")
    return RequestHeader(api_key, version, correlation_id, str(payload[_CLIENT_ID_AT:end], "utf-8", "replace")), end


def read_request_body(
    api: Api, version: int, payload: Buffer, header_end: int, max_elements: int | None = None
) -> Request[Any]:
    return read_request_prefix(api, version, payload, header_end, max_elements)[0]


def read_request_prefix(
    api: Api, version: int, payload: Buffer, header_end: int, max_elements: int | None
) -> tuple[Request[Any], int]:
    """The request, and how many bytes follow it."""
    at = _skip_tags(payload, header_end) if version >= api.flexible_since else header_end
    return decode_prefix(api.request, version, memoryview(payload)[at:], max_elements)


def read_request(payload: Buffer, max_elements: int | None = None) -> tuple[RequestHeader, Request[Any]]:
    """The header and the request, of whichever API the header names."""
    from odradek.wire.apis import APIS  # imports every declaration, which only this function needs

    header, header_end = read_request_header(payload)
    api = APIS.get(header.api_key)
    if api is None or header.version not in api.versions:
        raise MalformedMessage(f"API key {header.api_key} v{header.version} has no declaration")
    return header, read_request_body(api, header.version, payload, header_end, max_elements)


def request_frame(request: Request[Any], version: int, correlation_id: int, client_id: str | None = None) -> bytes:
    """Encode a request with its size and header."""
    name = b"" if client_id is None else client_id.encode()
    header = _REQUEST_HEADER.pack(request.api.key, version, correlation_id, -1 if client_id is None else len(name))
    header += name + (_NO_TAGS if version >= request.flexible_since else b"")
    return b"".join(_frame(bytearray(SIZE.size) + header, request, version))


def response_frame(response: Response, version: int, correlation_id: int) -> list[Buffer]:
    """Encode a response with its size and header, as parts to be sent one after the other."""
    layout = _TAGGED_RESPONSE_START if _response_header_has_tags(response.api, version) else _RESPONSE_START
    return _frame(bytearray(layout.pack(correlation_id)), response, version)


def read_response(shape: type[ResponseT], version: int, payload: Buffer) -> tuple[int, ResponseT]:
    """Decode a response, and return it after its correlation id."""
    if len(payload) < 4:
        raise MalformedMessage(f"{len(payload)} bytes are too few for a response header")
    at = _skip_tags(payload, 4) if _response_header_has_tags(shape.api, version) else 4
    return SIZE.unpack_from(payload)[0], decode(shape, version, memoryview(payload)[at:])


def _frame(start: bytearray, message: Struct, version: int) -> list[Buffer]:
    """Encode after the header in ``start``, and then fill in the size that was left blank at its front."""
    parts = encode_parts(message, version, start)
    SIZE.pack_into(start, 0, (len(start) if len(parts) == 1 else sum(map(len, parts))) - SIZE.size)
    return parts


def _response_header_has_tags(api: Api, version: int) -> bool:
    # A client reads the reply to ApiVersions before it knows what the broker speaks, so that header never changes.
    return version >= api.flexible_since and api.key != _API_VERSIONS_KEY


def _skip_tags(payload: Buffer, at: int) -> int:
    """No header has a tagged field yet, so whatever is there is stepped over."""
    try:
        if not payload[at]:
            return at + 1
        count, at = read_uvarint(payload, at)
        if count > _MAX_HEADER_TAGS:
            raise ValueError(f"it announces {count} tagged fields")
        for _ in range(count):
            _, at = read_uvarint(payload, at)
            size, at = read_uvarint(payload, at)
            at += size
        if at > len(payload):
            raise IndexError
    except IndexError:
        raise MalformedMessage("the header's tagged fields run past the end of the frame") from None
    except ValueError as error:
        raise MalformedMessage(f"the header is malformed: {error}") from None
    return at
