"""Kafka's protocol as typed messages and record batches, to bytes and back. No I/O and no clock.

The messages themselves are in ``odradek.wire.messages``, one module for each API.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from odradek.wire.apis import APIS
    from odradek.wire.codec import decode, encode
    from odradek.wire.declaration import Api, Request, Response
    from odradek.wire.errors import ErrorCode, MalformedMessage, UnencodableMessage
    from odradek.wire.frames import RequestHeader, read_request, read_response, request_frame, response_frame
    from odradek.wire.records.batch import BatchHeader, CorruptBatch, has_valid_crc, iter_batches
    from odradek.wire.records.build import build_batch
    from odradek.wire.records.compression import Compression
    from odradek.wire.records.record import Record, read_records

__all__ = [
    "APIS",
    "Api",
    "BatchHeader",
    "Compression",
    "CorruptBatch",
    "ErrorCode",
    "MalformedMessage",
    "Record",
    "Request",
    "RequestHeader",
    "Response",
    "UnencodableMessage",
    "build_batch",
    "decode",
    "encode",
    "has_valid_crc",
    "iter_batches",
    "read_records",
    "read_request",
    "read_response",
    "request_frame",
    "response_frame",
]

# Searched in this order, cheapest first: whoever wants only an error code should not pay for every declaration.
_MODULES = (
    *("errors", "declaration", "codec", "frames"),
    *("records.compression", "records.batch", "records.record", "records.build", "apis"),
)

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name):
        if name in __all__:
            for module_name in _MODULES:
                if name in (members := vars(import_module(f"{__name__}.{module_name}"))):
                    globals()[name] = members[name]
                    return members[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
