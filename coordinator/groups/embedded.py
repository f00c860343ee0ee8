"""Reads and writes the subscriptions and assignments that the classic protocol relays as bytes.

Relaying never looks inside. Only the expiry and deletion of offsets do, and migration between the two protocols.
"""

from typing import TypeVar

from odradek.wire.codec import decode, encode
from odradek.wire.declaration import Struct
from odradek.wire.errors import MalformedMessage
from odradek.wire.messages.consumer_protocol import ConsumerProtocolAssignment, ConsumerProtocolSubscription

CONSUMER_PROTOCOL_TYPE = "consumer"

_NEWEST_VERSION = 3

ShapeT = TypeVar("ShapeT", bound=Struct)


def read_subscription(data: bytes) -> ConsumerProtocolSubscription | None:
    """Decode a subscription, or return None if the bytes are something else."""
    return _read(ConsumerProtocolSubscription, data)


def read_topics(data: bytes) -> list[str] | None:
    """Decode only the topics of a subscription, so that a client's mistake in the later fields does no harm."""
    subscription = read_subscription(b"\0\0" + data[2:]) if _version_of(data) >= 0 else None
    return None if subscription is None else subscription.topics


def read_assignment(data: bytes) -> ConsumerProtocolAssignment | None:
    """Decode an assignment, or return None if the bytes are something else. No bytes mean no partitions."""
    return _read(ConsumerProtocolAssignment, data) if data else ConsumerProtocolAssignment()


def write_assignment(assignment: ConsumerProtocolAssignment, subscription: bytes) -> bytes:
    """Encode an assignment in the version of the member's subscription, which it is sure to understand."""
    version = max(0, _version_of(subscription))
    return version.to_bytes(2) + encode(assignment, version)


def _version_of(data: bytes) -> int:
    # Later versions only add fields at the end.
    return min(int.from_bytes(data[:2], signed=True), _NEWEST_VERSION)


def _read(shape: type[ShapeT], data: bytes) -> ShapeT | None:
    version = _version_of(data)
    try:
        return decode(shape, version, data[2:]) if version >= 0 else None
    except MalformedMessage:
        return None
