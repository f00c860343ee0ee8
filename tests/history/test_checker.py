"""Each promise is shown a small history that breaks it."""

import msgspec
import pytest

from odradek.history.checker import PROMISES, check
from odradek.history.events import (
    AnyEvent,
    Assignment,
    Commit,
    CommittedRead,
    Copy,
    Drained,
    EndOffset,
    FinalRead,
    History,
    Init,
    Outcome,
    Poll,
    Seen,
    Send,
    Stuck,
    Transaction,
)

HERE = {"topic": "t", "partition": 0}


def send(name, offset, start=1, **fields):
    defaults = {"producer": name, "value": name, "end": start + 1, "outcome": Outcome.OK, **HERE}
    return Send(id=name, offset=offset, start=start, **(defaults | fields))


def seen(records, key=None):
    return [Seen(offset, name, key, name) for name, offset in records.items()]


def final(**records):
    return FinalRead(records=seen(records), **HERE)


def poll(at=9, **records):
    return Poll(run="reader", records=seen(records), at=at, **HERE)


def committed(name, at=5, **fields):
    return Transaction(**{"id": name, "holder": "first", "commit_requested": at, "outcome": Outcome.OK} | fields)


def commit(offset, start, outcome=Outcome.OK, **fields):
    return Commit(group="g", offset=offset, start=start, end=start + 1, outcome=outcome, **HERE, **fields)


def owns(member, generation, partition=0, at=1, **fields):
    return Assignment(group="g", generation=generation, member=member, partitions=[("t", partition)], at=at, **fields)


BREACHES = [
    ("one_value_per_offset", [send("a", 0), send("b", 0)]),
    ("one_offset_per_value", [send("a", 0), final(a=1)]),
    ("every_record_is_delivered", [send("a", 0), send("b", 1), poll(b=1), final(a=0, b=1), Drained(topic="t")]),
    ("nothing_stays_unseen", [send("a", None), send("b", 0), final(b=0)]),
    ("no_lost_write", [send("a", 0), send("b", 1), final(b=1)]),
    ("nothing_stays_unseen", [send("a", 0), send("b", 1), final(a=0)]),
    ("seen_once_is_kept", [send("a", None, outcome=Outcome.UNKNOWN), poll(a=0), final()]),
    ("no_aborted_read", [send("a", 0, transaction="x"), Transaction(id="x", holder="first"), poll(a=0)]),
    ("no_aborted_read", [send("a", None, outcome=Outcome.FAILED), poll(a=0)]),
    ("no_early_read", [send("a", 0, transaction="x"), committed("x", at=5), poll(at=4, a=0)]),
    ("no_invention", [send("a", 0, value="other"), poll(a=0)]),
    ("send_order", [send("a", 1, producer="p"), send("b", 0, start=1.5, producer="p")]),
    ("real_time_order", [send("a", 1), send("b", 0, start=3)]),
    ("poll_order", [send("a", 0), send("b", 1), poll(b=1), poll(a=0)]),
    ("poll_order", [send("a", 0), send("b", 1), send("c", 2), poll(a=0, c=2), final(a=0, b=1, c=2)]),
    (
        "atomicity",
        [
            send("a", 0, transaction="x"),
            send("b", 1, transaction="x"),
            committed("x", outcome=Outcome.UNKNOWN),
            final(a=0),
        ],
    ),
    (
        "no_read_cycle",
        [
            send("a", 0, transaction="x"),
            send("b", 1, transaction="y"),
            committed("x", read=["b"]),
            committed("y", read=["a"]),
        ],
    ),
    (
        "exactly_once_copy",
        [send("a", 0), final(a=0), FinalRead(topic="out", partition=0, records=[]), Copy(source="t", target="out")],
    ),
    (
        "fencing",
        [
            Init(holder="first", transactional_id="i", start=0, end=1),
            Init(holder="second", transactional_id="i", start=2, end=3),
            committed("x", at=4),
        ],
    ),
    ("fencing", [owns("m", generation=2), commit(7, start=2, generation=1)]),
    ("fencing", [owns("m", 2, is_incremental=True), commit(7, start=2, generation=1, member="n")]),
    ("offset_commits_last", [commit(1, 1), commit(2, 3), CommittedRead(group="g", offset=1, start=5, end=6, **HERE)]),
    ("offset_commits_last", [commit(1, 1), CommittedRead(group="g", offset=-1, start=5, end=6, **HERE)]),
    ("one_owner", [owns("m", 1), owns("n", 1)]),
    ("one_owner", [owns("m", 1, is_incremental=True), owns("n", 2, at=2), owns("m", 2, partition=1, revoked_at=3)]),
    (
        "end_offsets_never_fall",
        [EndOffset(read_committed=False, offset=9 - at, start=at, end=at + 1, **HERE) for at in (1, 3)],
    ),
    (
        "compaction",
        [
            send("a", 0, key="k"),
            send("b", 1, key="k", value=None),
            FinalRead(records=seen({"a": 0}, key="k"), is_compacted=True, **HERE),
        ],
    ),
    ("progress", [send("a", 0), Stuck(what="the group never settled")]),
]


@pytest.mark.parametrize(("promise", "events"), BREACHES, ids=[name for name, _ in BREACHES])
def test_a_breach_is_found(promise, events):
    as_another_process_sends_them = msgspec.json.decode(msgspec.json.encode(events), type=list[AnyEvent])
    assert promise in {violation.promise for violation in check(History(as_another_process_sends_them))}


def test_every_promise_has_a_breach():
    assert {name for name, _ in BREACHES} == {function.__name__ for function in PROMISES}


def test_gaps_unknown_outcomes_and_trimmed_records_are_legal():
    events = [
        send("trimmed", 0),
        send("a", 4),
        send("landed", None, outcome=Outcome.UNKNOWN),
        send("vanished", None, outcome=Outcome.UNKNOWN),
        FinalRead(records=seen({"a": 4, "landed": 7}), log_start=2, **HERE),
        commit(1, 1, Outcome.UNKNOWN),
        commit(2, 3),
        CommittedRead(group="g", offset=1, start=5, end=6, **HERE),
    ]
    assert check(History(events)) == []


def test_a_kip_848_member_commits_at_an_older_epoch_while_the_partition_is_its_own():
    newer = [owns("m", 2, is_incremental=True), owns("n", 2, partition=1, is_incremental=True)]
    assert check(History([*newer, commit(7, start=2, generation=1, member="m")]), min_acks=0) == []


def test_a_delayed_end_of_the_old_protocol_is_reported_apart():
    events = [send("a", 0, transaction="x"), Transaction(id="x", holder="first", is_exposed=True), poll(a=0)]
    assert [violation.is_old_protocol for violation in check(History(events), min_acks=0)] == [True]
