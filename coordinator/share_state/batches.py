"""Merges the states of ranges of offsets. Kafka's counterpart is `PersisterStateBatchCombiner`."""

from collections.abc import Iterable
from heapq import heappop, heappush

from odradek.wire.messages.write_share_group_state import StateBatch


def combine(batches: Iterable[StateBatch], start_offset: int) -> list[StateBatch]:
    """Return the fewest sorted, disjoint batches that say the same from `start_offset` on.

    Where batches overlap, the higher delivery count wins, and then the higher state. A record only ever moves that way,
    so the result does not depend on the order in which writes arrive.
    """
    to_come = sorted(batches, key=lambda batch: batch.first_offset, reverse=True)
    covering: list[tuple[int, int, int]] = []  # a heap of -count, -state and last offset: the winner is on top
    combined: list[StateBatch] = []
    offset = start_offset
    while to_come or covering:
        if not covering:
            offset = max(offset, to_come[-1].first_offset)
        while to_come and to_come[-1].first_offset <= offset:
            batch = to_come.pop()
            heappush(covering, (-batch.delivery_count, -batch.delivery_state, batch.last_offset))
        count, state, last = covering[0]
        if last < offset:
            heappop(covering)
            continue
        if to_come:
            last = min(last, to_come[-1].first_offset - 1)
        _extend(
            combined, StateBatch(first_offset=offset, last_offset=last, delivery_state=-state, delivery_count=-count)
        )
        offset = last + 1
    return combined


def _extend(combined: list[StateBatch], batch: StateBatch) -> None:
    if combined:
        tail = combined[-1]
        is_alike = (tail.delivery_state, tail.delivery_count) == (batch.delivery_state, batch.delivery_count)
        if is_alike and tail.last_offset + 1 == batch.first_offset:
            tail.last_offset = batch.last_offset
            return
    combined.append(batch)
