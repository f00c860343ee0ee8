"""A history: each call of each client, with when it began, when it ended and how.

Times come from one clock that all the clients share. Events are plain data, so other processes can send theirs as JSON.
"""

from collections import defaultdict
from collections.abc import Iterable
from enum import StrEnum
from typing import Any, TypeVar

from msgspec import Struct

NEVER = 1e18


class Outcome(StrEnum):
    OK = "ok"
    FAILED = "failed"  # certainly not applied
    UNKNOWN = "unknown"  # a timeout, a disconnect, or any error after an earlier attempt was sent


class Event(Struct, kw_only=True, tag=True):
    pass


E = TypeVar("E", bound=Event)


class Send(Event, kw_only=True):
    id: str  # unique, and carried in a header, since a tombstone has no value
    producer: str
    topic: str
    partition: int
    key: str | None = None
    value: str | None = None
    transaction: str | None = None
    copy_of: str | None = None
    start: float
    end: float = NEVER
    outcome: Outcome = Outcome.UNKNOWN
    offset: int | None = None


class Init(Event, kw_only=True):
    """A producer became the holder of a transactional id."""

    holder: str
    transactional_id: str
    start: float
    end: float


class Transaction(Event, kw_only=True):
    id: str
    holder: str
    read: list[str] = []
    commit_requested: float = NEVER
    outcome: Outcome = Outcome.FAILED  # until a commit is requested
    # An earlier transaction's EndTxn, of the protocol before KIP-890, reached a coordinator that took over meanwhile.
    is_exposed: bool = False


class Seen(Struct, array_like=True):
    offset: int
    id: str
    key: str | None
    value: str | None


class Poll(Event, kw_only=True):
    """A read_committed consumer got records. A ``run`` lasts from one seek or assignment to the next."""

    run: str
    topic: str
    partition: int
    records: list[Seen]
    at: float


class FinalRead(Event, kw_only=True):
    """A whole partition, read after all faults were healed. There can be one from each replica."""

    topic: str
    partition: int
    records: list[Seen]
    log_start: int = 0
    is_compacted: bool = False


class Commit(Event, kw_only=True):
    group: str
    topic: str
    partition: int
    offset: int
    generation: int = -1
    member: str = ""
    start: float
    end: float = NEVER
    outcome: Outcome = Outcome.UNKNOWN


class CommittedRead(Event, kw_only=True):
    group: str
    topic: str
    partition: int
    offset: int
    start: float
    end: float


class Assignment(Event, kw_only=True):
    group: str
    generation: int
    member: str
    partitions: list[tuple[str, int]]
    at: float
    is_incremental: bool = False  # KIP-848: `generation` is the member's epoch, and each member moves on by itself
    revoked_at: float = 0  # KIP-848: when the member gave up what this assignment took from it


class EndOffset(Event, kw_only=True):
    topic: str
    partition: int
    read_committed: bool
    offset: int
    start: float
    end: float


class Watermarks(Event, kw_only=True):
    topic: str
    partition: int
    log_start: int
    last_stable: int
    high: int


class Copy(Event, kw_only=True):
    """A job has copied each partition of ``source`` to the same one of ``target``, and reports that it is done."""

    source: str
    target: str


class Drained(Event, kw_only=True):
    """The consumers of a topic, all of whose polls are in the history, have gone past its end."""

    topic: str


class Stuck(Event, kw_only=True):
    """Something that had to happen after the faults were healed did not."""

    what: str


AnyEvent = (
    Send
    | Init
    | Transaction
    | Poll
    | FinalRead
    | Commit
    | CommittedRead
    | Assignment
    | EndOffset
    | Watermarks
    | Copy
    | Drained
    | Stuck
)


class History:
    def __init__(self, events: Iterable[Event] = ()) -> None:
        self.events: list[Event] = []
        self._by_kind: defaultdict[type[Event], list[Any]] = defaultdict(list)
        for event in events:
            self.add(event)

    def add(self, event: E) -> E:
        """Returns the event. Add a call when it begins, and fill in its end when it has one."""
        self.events.append(event)
        self._by_kind[type(event)].append(event)
        return event

    def all(self, kind: type[E]) -> list[E]:
        return self._by_kind[kind]

    def grouped(self, kind: type[E], *fields: str) -> defaultdict[tuple[Any, ...], list[E]]:
        groups: defaultdict[tuple[Any, ...], list[E]] = defaultdict(list)
        for event in self.all(kind):
            groups[tuple(getattr(event, field) for field in fields)].append(event)
        return groups
