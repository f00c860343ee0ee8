"""Charges a request to its client's quotas, as Kafka's `RequestHandlerHelper` does.

The reply leaves at once and says how long to wait. The connection is not read for that long, so a client that ignores
the advice gains nothing (KIP-219).
"""

import math
import types
from collections.abc import Generator
from typing import Any, TypeVar

import trio

from odradek.broker.requests.context import CloseConnection, Delayed, RequestContext
from odradek.broker.requests.quotas import mutations
from odradek.broker.requests.quotas.allowance import Allowance
from odradek.broker.requests.quotas.entities import FETCH_BYTES, MUTATIONS, PRODUCE_BYTES, REQUEST_TIME
from odradek.broker.requests.routes import Handler
from odradek.broker.security.access import Operation, Resource
from odradek.broker.settings.setting import INT_MAX
from odradek.wire.declaration import Request, Response
from odradek.wire.messages.fetch import FetchRequest, FetchResponse
from odradek.wire.messages.produce import ProduceRequest
from odradek.wire.messages.share_fetch import ShareFetchRequest, ShareFetchResponse

T = TypeVar("T")

_LONGEST_WAIT_TO_CONNECT_S = 1


class Meter:
    """Measures one request."""

    def __init__(self, request: Request[Any], context: RequestContext) -> None:
        self._request = request
        self._context = context
        self._busy_s = trio.current_time() - context.session.active_at  # reading it has taken this long
        self._partitions_before = 0
        self._time: Allowance | None = None
        self._volume: Allowance | None = None
        if "throttle_time_ms" in request.api.response.__struct_fields__ and not _is_from_a_broker(request, context):
            quotas = context.services.quotas
            self._time = quotas.of_client(REQUEST_TIME, context.principal, context.client_id)
            if quota := _volume_quota(request):
                self._volume = quotas.of_client(quota, context.principal, context.client_id)

    async def serve(self, handler: Handler) -> Response | Delayed | None:
        """Run the handler, and charge the request to the client's quotas."""
        response: Response | Delayed | None = self._refusal()
        if response is None:
            serving = handler(self._request, self._context)
            response = await (serving if self._time is None else self._count_busy_time(serving.__await__()))
        self._charge(response.response if isinstance(response, Delayed) else response)
        return response

    def _refusal(self) -> Response | None:
        """What to answer in place of serving a client that is in debt, if the API has such an answer."""
        request, volume = self._request, self._volume
        if volume is None:
            return None
        if isinstance(request, FetchRequest | ShareFetchRequest):
            # One reply must not cost more than a window, or the wait for it would outlast the client's timeout.
            request.max_bytes = int(min(request.max_bytes, max(volume.capacity, volume.rate)))
        if isinstance(request, FetchRequest):
            # Within a session the connection has waited already, and an empty reply would skip an epoch.
            return FetchResponse() if request.session_epoch <= 0 and volume.spend(0) else None
        if isinstance(request, mutations.REQUESTS):
            self._partitions_before = mutations.partitions_named(request, self._context.broker.metadata.image)
            return mutations.refusal(request, self._context.version) if volume.spend(0) else None
        return None

    def _charge(self, response: Response | None) -> None:
        wait_s = 0.0 if self._volume is None else self._volume.spend(self._amount(response))
        if self._time is not None:
            # A pause of the whole process is charged to whoever was being served, so this wait is kept short.
            longest_s = self._context.broker.settings["quota.window.size.seconds"]
            wait_s = max(wait_s, min(self._time.spend(100 * self._busy_s), longest_s))
            self._time.forgive_beyond(longest_s * self._context.broker.settings["quota.window.num"])
        if wait_s:
            wait_ms = math.ceil(min(wait_s * 1000, INT_MAX))
            self._context.session.muted_until = trio.current_time() + wait_ms / 1000
            if response is not None:
                response.throttle_time_ms = wait_ms  # type: ignore[attr-defined]

    def _amount(self, response: Response | None) -> int:
        if isinstance(response, FetchResponse | ShareFetchResponse):
            return sum(_size(data.records) for topic in response.responses for data in topic.partitions)
        if isinstance(self._request, mutations.REQUESTS):
            return abs(
                mutations.partitions_named(self._request, self._context.broker.metadata.image) - self._partitions_before
            )
        return self._context.session.request_bytes

    @types.coroutine
    def _count_busy_time(self, steps: Generator[Any, Any, T]) -> Generator[Any, Any, T]:
        """Run the handler step by step, so that the time for which it is parked costs nothing."""
        resumed_with = None
        try:
            while True:
                began = trio.current_time()
                try:
                    waits_for = steps.send(resumed_with)
                except StopIteration as finished:
                    response: T = finished.value
                    return response
                finally:
                    self._busy_s += trio.current_time() - began
                resumed_with = yield waits_for  # trio sends cancellations as values too
        finally:
            steps.close()


async def pace_connection(allowance: Allowance) -> None:
    """Hold a new connection back until its address may open one, or close it if that is too far off (KIP-612)."""
    wait_s = allowance.spend(1)
    if wait_s > _LONGEST_WAIT_TO_CONNECT_S:
        allowance.spend(-1)
        await trio.sleep(_LONGEST_WAIT_TO_CONNECT_S)
        raise CloseConnection("its address is above its connection_creation_rate")
    await trio.sleep(wait_s)


def _volume_quota(request: Request[Any]) -> str | None:
    if isinstance(request, ProduceRequest):
        return PRODUCE_BYTES
    if isinstance(request, FetchRequest | ShareFetchRequest):
        return FETCH_BYTES
    return MUTATIONS if isinstance(request, mutations.REQUESTS) else None


def _is_from_a_broker(request: Request[Any], context: RequestContext) -> bool:
    """Whether a broker sent this.

    Replication and the coordinators' traffic are never held back. A client can claim this only with the ACL.
    """
    if isinstance(request, FetchRequest):
        claims_it = (request.replica_state.replica_id if context.version >= 15 else request.replica_id) >= 0
    else:
        name = request.api.name
        claims_it = (name == "AddPartitionsToTxn" and context.version >= 4) or (
            name in ("OffsetForLeaderEpoch", "ListOffsets") and getattr(request, "replica_id", -1) >= 0
        )
    return claims_it and context.allows(Operation.CLUSTER_ACTION, Resource.cluster())


def _size(records: Any) -> int:
    return sum(map(len, records)) if isinstance(records, list) else len(records or b"")
