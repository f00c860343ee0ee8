"""InitProducerId: give a transactional id to a producer, and fence whoever held it."""

from msgspec.structs import replace

from odradek.coordinator.outcome import Now, Outcome, Producer
from odradek.coordinator.transactions.ending import abort_and_fence
from odradek.coordinator.transactions.states import State
from odradek.coordinator.transactions.transaction import LAST_EPOCH, NO_EPOCH, Transaction, change, take
from odradek.wire.errors import ErrorCode, Refusal


def init_producer(
    current: Transaction | None,
    transactional_id: str,
    timeout_ms: int,
    holder: Producer | None,
    now: Now,
    spare_producer_id: int | None,
) -> Outcome[Producer | None]:
    """Give out the next epoch. Answers None if an open transaction must first be aborted: the caller is to ask again.

    A new producer names no `holder` and always wins. One that is recovering from an error names itself, and gets a new
    epoch only if nobody has taken over meanwhile (KIP-360).
    """
    if current is None:
        first = Transaction(
            id=transactional_id,
            producer_id=take(spare_producer_id),
            epoch=0,
            timeout_ms=timeout_ms,
            state=State.EMPTY,
            updated_ms=now.ms,
        )
        return change(None, first, Producer(first.producer_id, 0))
    if current.state.is_ending:
        raise Refusal(ErrorCode.CONCURRENT_TRANSACTIONS)
    if holder is not None and not _was_given_to(current, holder):
        raise Refusal(ErrorCode.PRODUCER_FENCED)
    if current.state is State.ONGOING:
        return abort_and_fence(current, now)
    new = replace(
        _with_next_epoch(current, holder, spare_producer_id),
        state=State.EMPTY,
        timeout_ms=timeout_ms,
        started_ms=-1,
        updated_ms=now.ms,
    )
    return change(current, new, Producer(new.producer_id, new.epoch))


def _was_given_to(current: Transaction, holder: Producer) -> bool:
    if holder.producer_id == current.producer_id:
        return True
    return holder.producer_id == current.previous_producer_id and holder.producer_epoch >= LAST_EPOCH - 1


def _with_next_epoch(current: Transaction, holder: Producer | None, spare_producer_id: int | None) -> Transaction:
    if holder is None or holder == Producer(current.producer_id, current.epoch):
        bumped = replace(current, previous_epoch=NO_EPOCH if holder is None else current.epoch)
        if current.is_exhausted:
            return replace(
                bumped, producer_id=take(spare_producer_id), epoch=0, previous_producer_id=current.producer_id
            )
        return replace(bumped, epoch=current.epoch + 1)
    if holder.producer_epoch == current.previous_epoch:
        return current  # the bump has happened, and its answer was lost
    raise Refusal(ErrorCode.PRODUCER_FENCED)
