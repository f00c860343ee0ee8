"""Chooses the records that a fetch acquires. It changes nothing. Kafka's counterpart is `SharePartition.acquire`."""

from collections.abc import Callable
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import msgspec

from odradek.coordinator.share_partition.in_flight import InFlight, Run
from odradek.coordinator.share_partition.rules import Rules
from odradek.coordinator.share_partition.states import RecordState

BatchAt = Callable[[int], tuple[int, int]]
"""From an offset to the first and last offset of the log's first record batch that ends at or after it."""

_BATCH = attrgetter("batch")


class Demand(msgspec.Struct, frozen=True):
    """How much a member asks for."""

    max_records: int
    batch_size: int  # the size of in-flight batch that it would like
    is_strict: bool  # the mode `record_limit`. In `batch_optimized` it gets the rest of a batch too (KIP-1206)


class Choice(NamedTuple):
    """Offsets to acquire."""

    first: int
    last: int
    new_batch_last: int | None = None  # for records not in flight yet: the end of the in-flight batch that they begin


def choose(in_flight: InFlight, rules: Rules, demand: Demand, first: int, last: int, batch_at: BatchAt) -> list[Choice]:
    """Choose among the offsets `first` to `last`, in order. `first` is the lowest that can be delivered."""
    wanted = min(demand.max_records, rules.max_record_locks - in_flight.size)
    if wanted <= 0:  # what is in flight already may still be delivered again, or nothing could ever make room
        wanted, last = demand.max_records, min(last, in_flight.end_offset - 1)
    chosen: list[Choice] = []
    offset = first
    for _, same_batch in groupby(in_flight.overlapping(first, last), _BATCH):
        runs = list(same_batch)
        if offset < runs[0].first and wanted > 0:
            wanted -= _add(chosen, _new_records(offset, runs[0].first - 1, wanted, demand, batch_at))
        offset = runs[-1].last + 1
        if wanted <= 0:
            return chosen
        available = [run for run in runs if run.state is RecordState.AVAILABLE]
        is_suspect = any(run.delivery_count >= _suspect_from(rules) for run in available)
        if is_suspect and chosen:
            return chosen
        wanted -= _add(chosen, _redeliveries(available, last, wanted if demand.is_strict else None, rules))
        if is_suspect:
            return chosen
    if offset <= last and wanted > 0:
        chosen += _new_records(offset, last, wanted, demand, batch_at)
    return chosen


def _add(chosen: list[Choice], more: list[Choice]) -> int:
    """Add to the choice, and return by how many records."""
    chosen += more
    return sum(choice.last - choice.first + 1 for choice in more)


def _new_records(first: int, last: int, wanted: int, demand: Demand, batch_at: BatchAt) -> list[Choice]:
    """Choose records for their first delivery. In-flight batches end where record batches do."""
    last_wanted = first + wanted - 1
    if last_wanted < last:
        batch_first, batch_last = batch_at(last_wanted)
        last = min(last, batch_last) if batch_first <= last_wanted else last_wanted
    if demand.is_strict:
        return [Choice(first, min(last, last_wanted), last)]
    chosen = []
    while (full_at := first + max(demand.batch_size, 1)) <= last:
        next_first, batch_last = batch_at(full_at)
        if next_first < full_at:
            next_first = batch_at(batch_last + 1)[0] if batch_last < last else last + 1
        if next_first > last:
            break
        chosen.append(Choice(first, next_first - 1, next_first - 1))
        first = next_first
    return [*chosen, Choice(first, last, last)]


def _suspect_from(rules: Rules) -> int:
    """After so many deliveries, a batch may hold a record that makes its consumers fail."""
    return max(2, (rules.delivery_count_limit + 1) // 2)


def _redeliveries(available: list[Run], last: int, at_most: int | None, rules: Rules) -> list[Choice]:
    """Choose among the available records of one in-flight batch.

    A suspect batch comes in halves, then quarters and so on, and a record's last delivery is of it alone. So a record
    that kills its consumer does not take its neighbours to the delivery limit.
    """
    limit, suspect_from = rules.delivery_count_limit, _suspect_from(rules)
    chosen: list[Choice] = []
    taken, is_throttled = 0, False
    for run in available:
        if limit > 2 and run.delivery_count == limit - 1:
            return chosen or [Choice(run.first, run.first)]
        if run.delivery_count >= suspect_from and not is_throttled:
            is_throttled = True
            share = max(1, run.batch.size >> (run.delivery_count - suspect_from + 1))
            if share > taken:  # as in Kafka, a share that is used up already limits nothing
                at_most = share if at_most is None else min(at_most, share)
        count = min(run.last, last) - run.first + 1
        if at_most is not None:
            count = min(count, at_most - taken)
        chosen.append(Choice(run.first, run.first + count - 1))
        taken += count
        if taken == at_most:
            break
    return chosen
