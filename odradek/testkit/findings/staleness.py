"""The rule that a client which is told that its generation or epoch is over stops using it."""

from typing import Any, NamedTuple

from odradek.commands.heartbeat_apis import HEARTBEAT_APIS
from odradek.testkit.findings import kinds
from odradek.testkit.findings.kinds import Kind
from odradek.testkit.findings.ledger import Ledger, Recent, short
from odradek.testkit.findings.traffic import Exchange, first_batch, topic_of
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.produce import ProduceRequest, ProduceResponse

# STALE_MEMBER_EPOCH is not among them: a member rightly retries that until a heartbeat brings the new epoch.
_MEMBER_IS_OUT = (
    ErrorCode.ILLEGAL_GENERATION,
    ErrorCode.UNKNOWN_MEMBER_ID,
    ErrorCode.FENCED_INSTANCE_ID,
    ErrorCode.FENCED_MEMBER_EPOCH,
)
_PRODUCER_IS_OUT = (ErrorCode.INVALID_PRODUCER_EPOCH, ErrorCode.PRODUCER_FENCED)

# A reply can be lost or cross the next request, so one repeat is excused. A producer has five batches in flight, and
# asynchronous commits have no limit: those are judged by how long they go on.
_EXCUSED_REFUSALS = 2
_EXCUSED_BATCHES = 6
_COMMITS_IN_FLIGHT_S = 1.0


class _Told(NamedTuple):
    times: int
    first_at: float


class Staleness:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._told: Recent[tuple[object, ...], _Told] = Recent()

    def refused(self, exchange: Exchange) -> None:
        request: Any = exchange.request
        if isinstance(exchange.response, ProduceResponse):
            self._batches_refused(exchange, request, exchange.response)
            return
        for code in exchange.errors:
            if code in _MEMBER_IS_OUT and _names_a_member(request):
                group, member = short(request.group_id), short(request.member_id)
                generation = _first(request, "generation_id", "generation_id_or_member_epoch", "member_epoch")
                what = f"member id {member!r} of group {group!r}"
                if generation is not None:
                    what = f"generation {generation} and {what}"
                if not (generation == 0 and request.api.name in HEARTBEAT_APIS):  # which is to join again
                    self._count(exchange, kinds.STALE_GENERATION, group, what, code)
            elif code in _PRODUCER_IS_OUT:
                producer_id = _first(request, "producer_id", "v3_and_below_producer_id")
                epoch = _first(request, "producer_epoch", "v3_and_below_producer_epoch")
                if producer_id is not None and producer_id >= 0 and not getattr(request, "transactions", None):
                    what = f"epoch {epoch} of producer {producer_id}"
                    self._count(exchange, kinds.STALE_EPOCH, f"producer {producer_id}", what, code)

    def _batches_refused(self, exchange: Exchange, request: ProduceRequest, response: ProduceResponse) -> None:
        fenced = {
            (topic_of(topic), result.index): result.error_code
            for topic in response.responses
            for result in topic.partition_responses
            if result.error_code in _PRODUCER_IS_OUT
        }
        for topic in request.topic_data if fenced else ():
            for data in topic.partition_data:
                if (code := fenced.get((topic_of(topic), data.index))) and (batch := first_batch(data.records)):
                    producer = f"producer {batch.producer_id}"
                    where = f"partition {data.index} of {short(topic_of(topic))!r}"
                    what = f"epoch {batch.producer_epoch} of {producer} for {where}"
                    self._count(exchange, kinds.STALE_EPOCH, producer, what, code)

    def _count(self, exchange: Exchange, kind: Kind, subject: str, what: str, code: int) -> None:
        assert exchange.api is not None
        api = exchange.api.name
        told = self._told.get((api, what), _Told(0, exchange.answered_at))
        self._told.put((api, what), _Told(told.times + 1, told.first_at))
        if told.times < (_EXCUSED_BATCHES if api == "Produce" else _EXCUSED_REFUSALS):
            return
        if api == "OffsetCommit" and exchange.asked_at - told.first_at < _COMMITS_IN_FLIGHT_S:
            return
        message = f"went on using {what} in {api} after it was told {ErrorCode(code).name} {told.times} times"
        self._ledger.add(kind, exchange.connection.client_id, subject, message)


def _names_a_member(request: Any) -> bool:
    return request.api.name != "LeaveGroup" and hasattr(request, "member_id") and bool(request.member_id)


def _first(request: object, *fields: str) -> int | None:
    return next((getattr(request, field) for field in fields if hasattr(request, field)), None)
