"""The promises of a cluster with acks=all, idempotence, read_committed and no unclean election.

Offset gaps, interleaved writes of different transactions and a consumer's rewind at a rebalance are all legal.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import accumulate, pairwise
from typing import NamedTuple

from odradek.history.events import (
    NEVER,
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
    Send,
    Stuck,
    Transaction,
    Watermarks,
)


class Violation(NamedTuple):
    promise: str
    detail: str
    is_old_protocol: bool = False
    """It concerns a transaction that a delayed EndTxn met at a new coordinator, so it is reported apart."""


class Facts:
    """The history, indexed."""

    def __init__(self, history: History, min_acks: int) -> None:
        self.history = history
        self.min_acks = min_acks
        self.sends = {send.id: send for send in history.all(Send)}
        self.transactions = {transaction.id: transaction for transaction in history.all(Transaction)}
        self.finals = history.all(FinalRead)
        self.reads: list[Poll | FinalRead] = [*history.all(Poll), *self.finals]
        self.polled = {record.id: record.offset for read in self.reads for record in read.records}
        self.by_partition = history.grouped(Send, "topic", "partition")
        self.by_transaction = history.grouped(Send, "transaction")
        # Every claim that a record is at an offset, from acknowledgements and reads alike.
        self.placed = [(s.topic, s.partition, s.offset, s.id) for s in self.sends.values() if s.offset is not None]
        self.placed += [(r.topic, r.partition, record.offset, record.id) for r in self.reads for record in r.records]

    def transaction_of(self, record_id: str) -> Transaction | None:
        send = self.sends.get(record_id)
        return self.transactions.get(send.transaction) if send and send.transaction is not None else None

    def is_committed(self, send: Send) -> bool:
        transaction = self.transaction_of(send.id)
        return send.outcome is Outcome.OK and (transaction is None or transaction.outcome is Outcome.OK)

    def offset_of(self, send: Send) -> float:
        """Where it was acknowledged or read. With neither it counts as beyond every offset."""
        return self.polled.get(send.id, NEVER) if send.offset is None else send.offset


Breaches = Iterator[str | tuple[str, Transaction | None]]
Promise = Callable[[Facts], Breaches]

PROMISES: list[Promise] = []


def promise(function: Promise) -> Promise:
    """A promise yields a sentence for each breach, or a sentence and the transaction concerned."""
    PROMISES.append(function)
    return function


def check(history: History, min_acks: int = 1) -> list[Violation]:
    facts = Facts(history, min_acks)
    violations = []
    for function in PROMISES:
        for found in function(facts):
            detail, transaction = (found, None) if isinstance(found, str) else found
            violations.append(Violation(function.__name__, detail, bool(transaction and transaction.is_exposed)))
    return violations


@promise
def one_value_per_offset(facts: Facts) -> Breaches:
    holders: dict[tuple[str, int, int], str] = {}
    for topic, partition, offset, record_id in facts.placed:
        if (other := holders.setdefault((topic, partition, offset), record_id)) != record_id:
            yield f"{topic}-{partition} has both {other} and {record_id} at offset {offset}"


@promise
def one_offset_per_value(facts: Facts) -> Breaches:
    offsets: dict[str, int] = {}
    for topic, partition, offset, record_id in facts.placed:
        if (other := offsets.setdefault(record_id, offset)) != offset:
            yield f"{record_id} is at offsets {other} and {offset} of {topic}-{partition}"


def _missing_from_final_reads(facts: Facts, is_due: Callable[[Send], bool]) -> Iterator[tuple[FinalRead, Send]]:
    for final in facts.finals:
        found = {record.id for record in final.records}
        for send in () if final.is_compacted else facts.by_partition[final.topic, final.partition]:
            if is_due(send) and send.id not in found and facts.offset_of(send) >= final.log_start:
                yield final, send


@promise
def no_lost_write(facts: Facts) -> Breaches:
    for final, send in _missing_from_final_reads(facts, facts.is_committed):
        if final.records and facts.offset_of(send) < final.records[-1].offset:
            detail = f"{send.id} was acknowledged at {send.topic}-{send.partition} offset {send.offset} and is gone"
            yield detail, facts.transaction_of(send.id)


@promise
def nothing_stays_unseen(facts: Facts) -> Breaches:
    for final, send in _missing_from_final_reads(facts, facts.is_committed):
        if not final.records or facts.offset_of(send) >= final.records[-1].offset:
            detail = f"{send.topic}-{send.partition} ends before {send.id}, acknowledged at offset {send.offset}"
            if send.offset is None:
                detail = f"{send.id} was acknowledged, and is not in {send.topic}-{send.partition}"
            yield detail, facts.transaction_of(send.id)


@promise
def seen_once_is_kept(facts: Facts) -> Breaches:
    for _, send in _missing_from_final_reads(facts, lambda send: send.id in facts.polled):
        yield f"{send.id} was read from {send.topic}-{send.partition} and is gone"


@promise
def every_record_is_delivered(facts: Facts) -> Breaches:
    drained = {event.topic for event in facts.history.all(Drained)}
    delivered = {record.id for poll in facts.history.all(Poll) for record in poll.records}
    for final in (final for final in facts.finals if final.topic in drained):
        for record in final.records:
            if record.id not in delivered:
                yield f"{record.id}, at offset {record.offset} of {final.topic}-{final.partition}, was never delivered"


@promise
def no_aborted_read(facts: Facts) -> Breaches:
    for record_id in facts.polled:
        transaction = facts.transaction_of(record_id)
        if record_id in facts.sends and facts.sends[record_id].outcome is Outcome.FAILED:
            yield f"{record_id} was refused, and was read"
        elif transaction and transaction.outcome is Outcome.FAILED:
            yield f"{record_id} of the aborted transaction {transaction.id} was read", transaction


@promise
def no_early_read(facts: Facts) -> Breaches:
    for poll in facts.history.all(Poll):
        for record in poll.records:
            transaction = facts.transaction_of(record.id)
            if transaction and poll.at < transaction.commit_requested < NEVER:
                yield f"{record.id} was read before {transaction.id} asked to commit", transaction


@promise
def no_invention(facts: Facts) -> Breaches:
    for read in facts.reads:
        for record in read.records:
            send = facts.sends.get(record.id)
            as_read = (read.topic, read.partition, record.key, record.value)
            if send is None or (send.topic, send.partition, send.key, send.value) != as_read:
                yield f"nobody sent {record} to {read.topic}-{read.partition}"


@promise
def send_order(facts: Facts) -> Breaches:
    for sends in facts.history.grouped(Send, "producer", "topic", "partition").values():
        acknowledged = sorted((send for send in sends if send.outcome is Outcome.OK), key=lambda send: send.start)
        for first, second in pairwise(acknowledged):
            if NEVER > (earlier := facts.offset_of(first)) >= (later := facts.offset_of(second)):
                yield f"{first.id} was sent before {second.id}, and they are at {earlier} and {later}"


@promise
def real_time_order(facts: Facts) -> Breaches:
    for sends in facts.by_partition.values():
        latest: Send | None = None
        for send in sorted((send for send in sends if facts.offset_of(send) < NEVER), key=facts.offset_of):
            if latest and send.outcome is Outcome.OK and send.end < latest.start:
                yield f"{send.id} was acknowledged before {latest.id} was sent, and has the higher offset"
            if latest is None or send.start > latest.start:
                latest = send


@promise
def poll_order(facts: Facts) -> Breaches:
    visible = {(final.topic, final.partition): [record.offset for record in final.records] for final in facts.finals}
    for (run, topic, partition), polls in facts.history.grouped(Poll, "run", "topic", "partition").items():
        offsets = visible.get((topic, partition), [])
        for first, second in pairwise(record.offset for poll in polls for record in poll.records):
            if second <= first:
                yield f"{run} went back from offset {first} to {second} of {topic}-{partition}"
            elif bisect_left(offsets, second) > bisect_right(offsets, first):
                yield f"{run} passed over a record between offsets {first} and {second} of {topic}-{partition}"


@promise
def atomicity(facts: Facts) -> Breaches:
    kept_from = {(final.topic, final.partition): final.log_start for final in facts.finals if not final.is_compacted}
    for transaction in facts.transactions.values():
        sends = facts.by_transaction[(transaction.id,)]
        if any(send.id in facts.polled for send in sends):
            for send in sends:
                start = kept_from.get((send.topic, send.partition), NEVER)
                if send.outcome is Outcome.OK and facts.offset_of(send) >= start and send.id not in facts.polled:
                    yield f"{transaction.id} took effect without its {send.id}", transaction


@promise
def no_read_cycle(facts: Facts) -> Breaches:
    writers_read = {
        transaction.id: [writer.id for writer in map(facts.transaction_of, transaction.read) if writer]
        for transaction in facts.transactions.values()
    }
    try:
        TopologicalSorter(writers_read).prepare()
    except CycleError as cycle:
        yield f"these transactions read each other's writes: {cycle.args[1]}"


@promise
def exactly_once_copy(facts: Facts) -> Breaches:
    """What a live reader saw of the copy is held to this too, since whatever was seen once is in the final read."""
    for copy in facts.history.all(Copy):
        sources = {final.partition: final for final in facts.finals if final.topic == copy.source}
        for target in (final for final in facts.finals if final.topic == copy.target):
            expected: list[str | None] = [record.id for record in sources[target.partition].records]
            copied = [facts.sends[record.id].copy_of for record in target.records if record.id in facts.sends]
            if copied != expected:
                extra, lacking = Counter(copied) - Counter(expected), Counter(expected) - Counter(copied)
                yield f"{copy.target}-{target.partition} is no copy: extra {list(extra)}, lacking {list(lacking)}"


@promise
def fencing(facts: Facts) -> Breaches:
    inits = {init.holder: init for init in facts.history.all(Init)}
    rivals = facts.history.grouped(Init, "transactional_id")
    for transaction in facts.transactions.values():
        own = inits.get(transaction.holder)
        is_read = any(send.id in facts.polled for send in facts.by_transaction[(transaction.id,)])
        if own and transaction.commit_requested < NEVER and (is_read or transaction.outcome is Outcome.OK):
            for rival in rivals[(own.transactional_id,)]:
                if own.end < rival.start and rival.end < transaction.commit_requested:
                    yield f"{transaction.id} was committed after {rival.holder} took over", transaction
    commits = facts.history.grouped(Commit, "group")
    for (group,), assignments in facts.history.grouped(Assignment, "group").items():
        for commit in commits[(group,)]:
            newest = max((known.generation for known in assignments if _supersedes(known, commit)), default=-1)
            if commit.outcome is Outcome.OK and 0 <= commit.generation < newest:
                yield f"generation {commit.generation} of {group} committed during generation {newest}"


def _supersedes(assignment: Assignment, commit: Commit) -> bool:
    """In a KIP-848 group a member may commit until its partition has gone to another."""
    is_handover = assignment.member != commit.member and (commit.topic, commit.partition) in assignment.partitions
    return assignment.at < commit.start and (is_handover or not assignment.is_incremental)


@promise
def offset_commits_last(facts: Facts) -> Breaches:
    commits = facts.history.grouped(Commit, "group", "topic", "partition")
    for key, reads in facts.history.grouped(CommittedRead, "group", "topic", "partition").items():
        for read in reads:
            done = [commit.start for commit in commits[key] if commit.outcome is Outcome.OK and commit.end < read.start]
            overwritten_before = max(done, default=-1)
            allowed = {
                commit.offset
                for commit in commits[key]
                if commit.start < read.end
                and commit.outcome is not Outcome.FAILED
                and (commit.outcome is Outcome.UNKNOWN or commit.end >= overwritten_before)
            }
            if read.offset not in allowed and (done or read.offset != -1):
                yield f"{key} gave offset {read.offset} at {read.end:.3f}, where only {sorted(allowed)} were possible"


@promise
def one_owner(facts: Facts) -> Breaches:
    for (group, generation), assignments in facts.history.grouped(Assignment, "group", "generation").items():
        owners: dict[tuple[str, int], str] = {}
        for assignment in assignments:
            for partition in assignment.partitions:
                if (other := owners.setdefault(partition, assignment.member)) != assignment.member:
                    yield f"{other} and {assignment.member} both own {partition} in {group}, generation {generation}"
    by_group = facts.history.grouped(Assignment, "group")
    for (group, member), own in facts.history.grouped(Assignment, "group", "member").items():
        for held, released in pairwise(own):
            # A later epoch shows that the member was not expelled meanwhile, which would have freed its partitions.
            if held.is_incremental and held.generation < own[-1].generation:
                for partition in sorted(set(held.partitions) - set(released.partitions)):
                    for taken in by_group[(group,)]:
                        is_early = taken.generation > held.generation and taken.at < released.revoked_at
                        if is_early and partition in taken.partitions:
                            yield f"{taken.member} got {partition} in {group} before {member} had given it up"


@promise
def end_offsets_never_fall(facts: Facts) -> Breaches:
    for key, reads in facts.history.grouped(EndOffset, "topic", "partition", "read_committed").items():
        reads = sorted(reads, key=lambda read: read.end)
        ends = [read.end for read in reads]
        highest = [-1, *accumulate((read.offset for read in reads), max)]
        for read in reads:
            if read.offset < (before := highest[bisect_left(ends, read.start)]):
                yield f"the end of {key} fell from {before} to {read.offset} at {read.end:.3f}"
    for marks in facts.history.all(Watermarks):
        if not marks.log_start <= marks.last_stable <= marks.high:
            yield f"out of order: {marks}"


@promise
def compaction(facts: Facts) -> Breaches:
    for final in (final for final in facts.finals if final.is_compacted):
        if any(first.offset >= second.offset for first, second in pairwise(final.records)):
            yield f"the survivors in {final.topic}-{final.partition} are out of order"
        survivors = {record.key: record for record in final.records}
        by_key = defaultdict(list)
        for send in facts.by_partition[final.topic, final.partition]:
            by_key[send.key].append(send)
        for key, sends in by_key.items():
            certain = [send for send in sends if facts.is_committed(send) or send.id in facts.polled]
            last = max(certain, key=facts.offset_of, default=None)
            if last is None:
                continue
            if key in survivors:
                is_kept = survivors[key].offset >= facts.offset_of(last)
            else:
                is_kept = any(_may_delete(facts, send, facts.offset_of(last)) for send in sends)
            if not is_kept:
                detail = f"key {key} of {final.topic}-{final.partition} ends at {survivors.get(key)}, not at {last.id}"
                exposed = (t for send in sends if (t := facts.transaction_of(send.id)) and t.is_exposed)
                yield detail, next(exposed, None)


def _may_delete(facts: Facts, send: Send, from_offset: float) -> bool:
    transaction = facts.transaction_of(send.id)
    has_failed = Outcome.FAILED in (send.outcome, transaction and transaction.outcome)
    return send.value is None and not has_failed and (send.offset is None or send.offset >= from_offset)


@promise
def progress(facts: Facts) -> Breaches:
    for stuck in facts.history.all(Stuck):
        yield f"after healing: {stuck.what}"
    if (acks := sum(map(facts.is_committed, facts.sends.values()))) < facts.min_acks:
        yield f"only {acks} writes were acknowledged"
