"""Knows the subscriptions, and what each client was asked for. Kafka's counterpart is `ClientMetricsManager`.

Nothing of a client is stored. Its subscription id follows from what it is asked for, so any broker can take its push.
"""

from __future__ import annotations

import math
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Final
from zlib import crc32

import msgspec
import trio

from odradek.broker.requests.telemetry.subscriptions import (
    CLIENT_METRICS_RESOURCE,
    ClientAttributes,
    Requested,
    Subscription,
    read_subscription,
    requested_of,
)
from odradek.coordinator.controller.image import MetadataDelta, MetadataImage
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.uuids import uuid_text

if TYPE_CHECKING:
    from odradek.broker.requests.session import Session

MAX_INSTANCES: Final = 16_384
_SHORTEST_MEMORY_S: Final = 60
_CALL_FOR_ASKING_AGAIN: Final = (ErrorCode.UNKNOWN_SUBSCRIPTION_ID, ErrorCode.UNSUPPORTED_COMPRESSION_TYPE)


class ClientInstance(msgspec.Struct):
    """One client, for as long as the subscriptions stay as they are and its connection stays open."""

    connection_id: int
    subscription_id: int
    requested: Requested
    is_terminating: bool = False
    last_error: ErrorCode = ErrorCode.NONE
    heard_at: float = -math.inf
    asked_at: float = -math.inf
    pushed_at: float = -math.inf
    has_asked_since_push: bool = False

    def admits_question(self) -> bool:
        """Whether it may ask for its subscription: once in an interval, or after an error that calls for it."""
        now = trio.current_time()
        if now - max(self.asked_at, self.pushed_at) >= self.requested.interval_ms / 1000:
            self.asked_at, self.has_asked_since_push = now, True
            return True
        return self.last_error in _CALL_FOR_ASKING_AGAIN

    def admits_push(self) -> bool:
        """Whether it may push: once in an interval. The first may come sooner, as clients add jitter to it."""
        now = trio.current_time()
        if self.has_asked_since_push or now - self.pushed_at >= self.requested.interval_ms / 1000:
            self.pushed_at, self.has_asked_since_push = now, False
            return True
        return False


class ClientMetricsManager:
    def __init__(self, image: MetadataImage, has_left: Callable[[int], bool]) -> None:
        self._image = image
        self._has_left = has_left
        self.subscriptions: dict[str, Subscription] = {}
        self._changes = 0
        self._instances: OrderedDict[bytes, ClientInstance] = OrderedDict()  # the longest silent first

    def follow(self, delta: MetadataDelta) -> None:
        for resource in delta.configs:
            if resource[0] == CLIENT_METRICS_RESOURCE:
                self._changes += 1
                self._instances.clear()
                self.subscriptions.pop(resource[1], None)
                if resource in self._image.configs:
                    with suppress(Refusal):  # written by a later release during a rolling upgrade
                        self.subscriptions[resource[1]] = read_subscription(self._image.configs[resource])

    async def instance(self, instance_id: bytes, session: Session) -> ClientInstance:
        """What is known of a client that has just sent a request."""
        while (known := self._instances.get(instance_id)) is None or self._is_forgotten(known):
            changes = self._changes
            requested = await requested_of(_attributes(instance_id, session), list(self.subscriptions.values()))
            if changes == self._changes:  # matching gives other tasks a turn
                checksum = crc32(msgspec.msgpack.encode((instance_id, requested)))
                known = self._instances[instance_id] = ClientInstance(session.id, checksum - 2**31, requested)
                break
        known.heard_at = trio.current_time()
        self._instances.move_to_end(instance_id)
        if len(self._instances) > MAX_INSTANCES:
            self._instances.popitem(last=False)
        return known

    def _is_forgotten(self, known: ClientInstance) -> bool:
        memory_s = max(_SHORTEST_MEMORY_S, 3 * known.requested.interval_ms / 1000)
        return trio.current_time() - known.heard_at > memory_s or self._has_left(known.connection_id)


def _attributes(instance_id: bytes, session: Session) -> ClientAttributes:
    port = None if session.client_port is None else str(session.client_port)
    return ClientAttributes(
        uuid_text(instance_id), session.client_id, *session.client_software, session.client_host, port
    )
