"""Checks a member's acknowledgements. It changes nothing. The errors and their messages are Kafka's."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from odradek.coordinator.share_partition.in_flight import InFlight, Run
from odradek.coordinator.share_partition.rules import Rules
from odradek.coordinator.share_partition.states import AcknowledgeType
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.share_acknowledge import AcknowledgementBatch

Acknowledgement = tuple[int, int, AcknowledgeType]
"""A first offset, a last offset, and what is to become of the records."""

_TYPES = tuple(AcknowledgeType)


def check_form(batches: Sequence[AcknowledgementBatch], may_renew: bool) -> None:
    """Refuse batches that are out of order, or whose types are unknown or do not match their offsets."""
    highest_type = AcknowledgeType.RENEW if may_renew else AcknowledgeType.REJECT
    previous_last = -1
    for batch in batches:
        types = batch.acknowledge_types
        if (
            not previous_last <= batch.first_offset <= batch.last_offset
            or len(types) not in (1, batch.last_offset - batch.first_offset + 1)
            or min(types) < 0
            or max(types) > highest_type
        ):
            raise Refusal(ErrorCode.INVALID_REQUEST)
        previous_last = batch.last_offset


def check(
    in_flight: InFlight, rules: Rules, member_id: str, batches: Sequence[AcknowledgementBatch]
) -> list[Acknowledgement]:
    """Return what well-formed batches say, or refuse them all unless the member holds every record that they name.

    Offsets before the start offset are passed over, so a client may repeat an acknowledgement whose reply it lost.
    """
    checked: list[Acknowledgement] = []
    for batch in batches:
        if batch.last_offset < in_flight.start_offset:
            continue
        _check_range(in_flight, batch)
        for first, last, kind in _by_type(batch):
            if checked and first <= checked[-1][1] and checked[-1][2] is not AcknowledgeType.RENEW:
                raise _invalid_state("The offset cannot be acknowledged. The offset is not acquired.")
            runs = in_flight.overlapping(first, last)
            for run in runs:
                _check_holder(run, member_id)
            if runs and kind is AcknowledgeType.RENEW and not rules.may_renew:
                raise _invalid_state("Renewing acquisition locks is not enabled for the group.")
            checked.append((first, last, kind))
    return checked


def _by_type(batch: AcknowledgementBatch) -> Iterator[Acknowledgement]:
    first, types = batch.first_offset, batch.acknowledge_types
    if len(types) == 1:
        yield first, batch.last_offset, _TYPES[types[0]]
        return
    for kind, same in groupby(types):
        count = len(list(same))
        yield first, first + count - 1, _TYPES[kind]
        first += count


def _check_range(in_flight: InFlight, batch: AcknowledgementBatch) -> None:
    if not in_flight.runs or max(batch.first_offset, in_flight.start_offset) < in_flight.runs[0].first:
        raise _invalid_state("Batch record not found. The request batch offsets are not found in the cache.")
    if not in_flight.overlapping(batch.last_offset, batch.last_offset):
        which = "last" if in_flight.overlapping(batch.first_offset, batch.last_offset) else "first"
        raise Refusal(
            ErrorCode.INVALID_REQUEST,
            f"Batch record not found. The {which} offset in request is past acquired records.",
        )


def _check_holder(run: Run, member_id: str) -> None:
    is_split = run.batch.is_split
    if run.lock is None or run.next_state is not None:
        raise _invalid_state(
            "The offset cannot be acknowledged. The offset is not acquired."
            if is_split
            else "The batch cannot be acknowledged. The batch is not in the acquired state."
        )
    if run.lock.member_id != member_id:
        raise _invalid_state(f"Member is not the owner of {'offset' if is_split else 'batch record'}")


def _invalid_state(message: str) -> Refusal:
    return Refusal(ErrorCode.INVALID_RECORD_STATE, message)
