"""Turns what a worker printed and what the log holds into histories, and the checker's violations into breaches.

The checker holds a cluster to exactly once and in order. A worker may promise less, so each question gets a history
that leaves out what another answers: order, for one, is judged by the first copy of each record.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from odradek.commands.records import StoredRecord
from odradek.grader.contract import PARTITIONS, TOPIC, WORKER, Outgoing, Promise, Result
from odradek.history.checker import check
from odradek.history.events import Drained, Event, FinalRead, History, Outcome, Poll, Seen, Send, Stuck

Kind = Literal["lost", "repeated", "reordered", "wrong", "hang"]

_KINDS: dict[str, Kind] = {
    "no_lost_write": "lost",
    "nothing_stays_unseen": "lost",
    "every_record_is_delivered": "lost",
    "no_invention": "wrong",
    "one_value_per_offset": "wrong",
    "one_offset_per_value": "wrong",
    "progress": "hang",
}


class Breach(NamedTuple):
    kind: Kind
    detail: str
    is_allowed: bool = False
    """Whether the worker did not promise otherwise."""


def judge_sending(
    records: Sequence[Outgoing],
    results: Sequence[Result],
    log: Sequence[StoredRecord],
    promises: Collection[Promise],
    stuck: str | None,
) -> list[Breach]:
    """Judge a producer. A record that was not acknowledged may or may not be in the log."""
    acknowledged = {one.value: one.offset for one in results if one.error is None}
    offsets = {value: offset for value, offset in acknowledged.items() if offset is not None and offset >= 0}
    sends = _sends(records, acknowledged, {})
    firsts = {one.value: one for one in reversed(log)}
    reported = firsts | {one.value: one for one in log if offsets.get(one.value or "") == one.offset}
    places = {value: offset for value, offset in offsets.items() if value in firsts}  # the others are lost, not wrong
    is_idempotent = "idempotent" in promises
    return [
        *_breaches([*_sends(records, acknowledged, places), *_finals(reported.values()), *_stuck(stuck)], _KINDS),
        *_breaches([*sends, *_finals(log)], {"one_offset_per_value": "repeated"}, is_allowed=not is_idempotent),
        *_breaches(
            [*(send for send in sends if send.id in firsts), *_finals(firsts.values())],
            {"send_order": "reordered"},
            is_allowed=not (is_idempotent or "ordered" in promises),
        ),
    ]


def judge_receiving(
    results: Sequence[Result], log: Sequence[StoredRecord], stuck: str | None, *, may_repeat: bool
) -> list[Breach]:
    """Judge a consumer, whose instances' results are in the order in which they were printed."""
    records = [Outgoing(one.partition, one.value or "") for one in log]
    offsets = {one.value or "": one.offset for one in log}
    sends = _sends(records, offsets, offsets)
    firsts = list({one.value: None for one in results})
    first_results = {one.value: one for one in reversed(results)}
    end = _stuck(stuck) or [Drained(topic=TOPIC)]
    return [
        *_breaches([*sends, *(_poll(WORKER, one) for one in results), *_finals(log), *end], _KINDS),
        # A run for each record shows only its repeats, and a run of first deliveries shows only their order.
        *(
            breach._replace(detail=f"{value} was delivered {len(polls)} times")
            for (value,), polls in History(_poll(one.value, one) for one in results).grouped(Poll, "run").items()
            for breach in list(_breaches(polls, {"poll_order": "repeated"}, is_allowed=may_repeat))[:1]
        ),
        *_breaches((_poll(WORKER, first_results[value]) for value in firsts), {"poll_order": "reordered"}),
    ]


def judge_commits(committed: dict[int, int], log: Sequence[StoredRecord]) -> list[Breach]:
    """Find commits beyond the end of a partition. Whoever starts from one skips records that are yet to come."""
    ends = Counter(one.partition for one in log)
    return [
        Breach("wrong", f"it committed offset {offset} of {TOPIC}-{partition}, which ended at {ends[partition]}")
        for partition, offset in committed.items()
        if offset > ends[partition]
    ]


def _breaches(events: Iterable[Event], kinds: dict[str, Kind], *, is_allowed: bool = False) -> Iterator[Breach]:
    for violation in check(History(events), min_acks=0):
        if kind := kinds.get(violation.promise):
            yield Breach(kind, violation.detail.removeprefix("after healing: "), is_allowed)


def _sends(records: Sequence[Outgoing], acknowledged: Collection[str], offsets: dict[str, int]) -> list[Send]:
    return [
        Send(
            id=record.value,
            producer=WORKER,
            topic=TOPIC,
            partition=record.partition,
            value=record.value,
            start=number,
            outcome=Outcome.OK if record.value in acknowledged else Outcome.UNKNOWN,
            offset=offsets.get(record.value),
        )
        for number, record in enumerate(records)
    ]


def _finals(log: Iterable[StoredRecord]) -> list[FinalRead]:
    """Keys are left out, since a worker may give its records any."""
    stored = sorted(log, key=lambda one: one.offset)
    return [
        FinalRead(
            topic=TOPIC,
            partition=index,
            records=[Seen(one.offset, one.value or "", None, one.value) for one in stored if one.partition == index],
        )
        for index in range(PARTITIONS)
    ]


def _poll(run: str, result: Result) -> Poll:
    assert result.partition is not None and result.offset is not None
    seen = Seen(result.offset, result.value, None, result.value)
    return Poll(run=run, topic=TOPIC, partition=result.partition, records=[seen], at=0)


def _stuck(what: str | None) -> list[Event]:
    return [Stuck(what=what)] if what else []
