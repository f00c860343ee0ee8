"""All that the coordinator knows of one transactional id, and the outcome that changes it."""

from collections.abc import Iterable
from typing import TypeVar

import msgspec

from odradek.coordinator.outcome import Outcome, Reply
from odradek.coordinator.transactions.states import LEGAL_CHANGES, State

T = TypeVar("T")

TopicPartition = tuple[str, int]

NO_PRODUCER_ID = -1
NO_EPOCH = -1
LAST_EPOCH = 32767
"""Never given to a producer: it is kept for the markers that fence the one before it."""


class Transaction(msgspec.Struct, frozen=True, kw_only=True):
    """The state of one transactional id. Kafka's counterpart is `TransactionMetadata`.

    Each record in the log is a whole new value of this, so compaction need keep only the last.
    """

    id: str
    producer_id: int
    epoch: int
    timeout_ms: int
    state: State
    updated_ms: int
    started_ms: int = -1
    partitions: frozenset[TopicPartition] = frozenset()
    version: int = 0
    """2 if the producer speaks `transaction.version` 2."""
    previous_producer_id: int = NO_PRODUCER_ID
    """The id whose epochs ran out, by which a retry of the request that replaced it is recognised."""
    next_producer_id: int = NO_PRODUCER_ID
    """The id that takes over once the markers, which still carry the old one, are written."""

    # Kafka's record has no place for these two, so a new coordinator starts without them and fences when in doubt.
    previous_epoch: int = NO_EPOCH
    """The epoch whose holder may ask for the current one (KIP-360). A takeover leaves none."""
    ended_by_producer: bool = False

    @property
    def is_exhausted(self) -> bool:
        return self.epoch >= LAST_EPOCH - 1


class IdExpired(msgspec.Struct, frozen=True):
    """The tombstone of an id that expired."""

    id: str


class CheckTimeout(msgspec.Struct, frozen=True):
    """An event: time the transaction out or expire the id if that is due, or else wait until it is."""

    id: str


class SendMarkers(msgspec.Struct, frozen=True):
    """An effect: write the decision into every partition of the transaction, then call `complete`."""

    transaction: Transaction


class NeedsProducerId(Exception):
    """Run the transition again with a spare producer id. Getting one can take a round trip, so it is done on demand."""


def take(spare_producer_id: int | None) -> int:
    """Return the spare producer id, or ask for one."""
    if spare_producer_id is None:
        raise NeedsProducerId
    return spare_producer_id


def change(old: Transaction | None, new: Transaction, response: T) -> Outcome[T]:
    """Return the outcome that stores a new state, after checking the change against `LEGAL_CHANGES`."""
    before = State.DEAD if old is None else old.state
    assert new.state in LEGAL_CHANGES[before], f"{before.label} cannot become {new.state.label}"
    return Outcome(
        response,
        records=(new,),
        replies=(Reply(new.id, None),) if before.is_ending else (),
        effects=(SendMarkers(new),) if new.state.is_ending else (),
        follow_ups=(CheckTimeout(new.id),),
    )


def by_topic(partitions: Iterable[TopicPartition]) -> dict[str, list[int]]:
    """Group partitions by topic, sorted, so that the same set always gives the same bytes."""
    topics: dict[str, list[int]] = {}
    for topic, index in sorted(partitions):
        topics.setdefault(topic, []).append(index)
    return topics
