"""How a transaction ends: the decision is recorded, the markers are written, and then the completion is recorded.

Once the decision is replicated nothing can change it. Whichever broker is coordinator then carries it through.
"""

from enum import Enum, auto

from msgspec.structs import replace

from odradek.coordinator.outcome import Now, Outcome, Parked, Producer
from odradek.coordinator.transactions.states import COMPLETION, State
from odradek.coordinator.transactions.transaction import (
    LAST_EPOCH,
    NO_PRODUCER_ID,
    Transaction,
    change,
    take,
)
from odradek.wire.errors import ErrorCode, Refusal


class EndAction(Enum):
    DECIDE = auto()
    ALREADY_DONE = auto()


class DelayedEndTxn(Exception):
    """The request may be meant for an earlier transaction. Close its connection: a live producer sends it again."""


COMMIT, ABORT = True, False

# What EndTxn does, by state and by what it asks for. All that a table leaves out is INVALID_TXN_STATE.
_OLDER_PROTOCOL = {
    (State.ONGOING, COMMIT): EndAction.DECIDE,
    (State.ONGOING, ABORT): EndAction.DECIDE,
    (State.COMPLETE_COMMIT, COMMIT): EndAction.ALREADY_DONE,
    (State.COMPLETE_ABORT, ABORT): EndAction.ALREADY_DONE,
}
_VERSION_2_AT_CURRENT_EPOCH = {
    (State.ONGOING, COMMIT): EndAction.DECIDE,
    (State.ONGOING, ABORT): EndAction.DECIDE,
    # Nothing is open, but a write may still be on its way, and the new epoch shuts it out.
    (State.EMPTY, ABORT): EndAction.DECIDE,
    (State.COMPLETE_COMMIT, ABORT): EndAction.DECIDE,
    (State.COMPLETE_ABORT, ABORT): EndAction.DECIDE,
}
_VERSION_2_AT_EPOCH_BEFORE = {
    (State.COMPLETE_COMMIT, COMMIT): EndAction.ALREADY_DONE,
    (State.COMPLETE_ABORT, ABORT): EndAction.ALREADY_DONE,
}


def end(
    current: Transaction | None, producer: Producer, commit: bool, now: Now, *, on_older_connection: bool = False
) -> Outcome[Producer]:
    """Handle EndTxn up to v4.

    The epoch stays, so nothing in a delayed request tells it from one for the next transaction (KAFKA-17754). But a
    client that sends a request again does so on a new connection, which leaves the first copy `on_older_connection`.
    """
    if current is None or current.producer_id != producer.producer_id:
        raise Refusal(ErrorCode.INVALID_PRODUCER_ID_MAPPING)
    if current.epoch != producer.producer_epoch:
        raise Refusal(ErrorCode.PRODUCER_FENCED)
    if current.state.is_ending:
        raise Refusal(ErrorCode.CONCURRENT_TRANSACTIONS)
    if _look_up(_OLDER_PROTOCOL, current, commit) is EndAction.ALREADY_DONE:
        return Outcome(producer)
    if on_older_connection:
        raise DelayedEndTxn
    return change(current, replace(_decided(current, commit, now), version=0), producer)


def end_and_bump(
    current: Transaction | None, producer: Producer, commit: bool, now: Now, spare_producer_id: int | None
) -> Outcome[Producer]:
    """Handle EndTxn from v5, and answer with the id and epoch for the next transaction."""
    if current is None:
        raise Refusal(ErrorCode.INVALID_PRODUCER_ID_MAPPING)
    if current.state.is_ending:
        raise Refusal(ErrorCode.CONCURRENT_TRANSACTIONS)
    if _look_up(_table_for(current, producer, commit), current, commit) is EndAction.ALREADY_DONE:
        return Outcome(Producer(current.producer_id, current.epoch))
    new = _bumped(_decided(current, commit, now))
    if current.is_exhausted:
        new = replace(new, next_producer_id=take(spare_producer_id))
        return change(current, new, Producer(new.next_producer_id, 0))
    return change(current, new, Producer(new.producer_id, new.epoch))


def abort_and_fence(current: Transaction, now: Now) -> Outcome[None]:
    """Abort after a timeout or a takeover. The markers carry a new epoch, so each partition refuses the old one."""
    return change(current, replace(_bumped(_decided(current, ABORT, now)), ended_by_producer=False), None)


def complete(
    current: Transaction | None, decided: Transaction, now: Now, spare_producer_id: int | None
) -> Outcome[None]:
    """Record that every partition has its marker."""
    if current is not decided:
        return Outcome(None)  # this is a retry, or the shard was loaded anew and sends its own markers
    new = replace(decided, state=COMPLETION[decided.state], partitions=frozenset(), updated_ms=now.ms)
    if decided.epoch == LAST_EPOCH:
        was_promised = decided.next_producer_id != NO_PRODUCER_ID
        new = replace(
            new,
            producer_id=decided.next_producer_id if was_promised else take(spare_producer_id),
            epoch=0,
            previous_producer_id=decided.producer_id,
            next_producer_id=NO_PRODUCER_ID,
        )
    return change(decided, new, None)


def await_completion(current: Transaction | None) -> Outcome[None]:
    """Park the caller until the markers of a decided transaction are written."""
    return Outcome(Parked(current.id) if current is not None and current.state.is_ending else None)


def _table_for(current: Transaction, producer: Producer, commit: bool) -> dict[tuple[State, bool], EndAction]:
    if producer == Producer(current.producer_id, current.epoch):
        return _VERSION_2_AT_CURRENT_EPOCH
    if current.epoch == 0 and current.previous_producer_id != NO_PRODUCER_ID:
        before = Producer(current.previous_producer_id, LAST_EPOCH - 1)
    else:
        before = Producer(current.producer_id, current.epoch - 1)
    # Unless the last transaction bumped the epoch, a takeover did, and this is the producer that lost it.
    if producer != before or current.state not in COMPLETION.values() or current.version < 2:
        is_same_id = producer.producer_id == current.producer_id
        raise Refusal(ErrorCode.PRODUCER_FENCED if is_same_id else ErrorCode.INVALID_PRODUCER_ID_MAPPING)
    if commit and current.state is State.COMPLETE_ABORT and not current.ended_by_producer:
        # A commit that lost the race with the timeout. Streams recovers from being fenced, but takes
        # INVALID_TXN_STATE for a bug of its own and ends the thread.
        raise Refusal(ErrorCode.PRODUCER_FENCED)
    return _VERSION_2_AT_EPOCH_BEFORE


def _look_up(table: dict[tuple[State, bool], EndAction], current: Transaction, commit: bool) -> EndAction:
    action = table.get((current.state, commit))
    if action is None:
        raise Refusal(ErrorCode.INVALID_TXN_STATE)
    return action


def _decided(current: Transaction, commit: bool, now: Now) -> Transaction:
    return replace(
        current,
        state=State.PREPARE_COMMIT if commit else State.PREPARE_ABORT,
        started_ms=current.started_ms if current.state is State.ONGOING else now.ms,
        updated_ms=now.ms,
        ended_by_producer=True,
    )


def _bumped(current: Transaction) -> Transaction:
    return replace(current, epoch=min(current.epoch + 1, LAST_EPOCH), previous_epoch=current.epoch, version=2)
