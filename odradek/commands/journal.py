"""Commands on the record of what clients asked and were told."""

from typing import Any

from odradek.commands.base import Command
from odradek.commands.fields import DEFAULT_TIMEOUT_S, Count, Positive, Result, Selecting, Timeout

DEFAULT_MAX_ENTRIES = 10_000
DEFAULT_MAX_BYTES = 16 * 1024 * 1024


class JournalEntry(Result, frozen=True, kw_only=True):
    """One request. `outcome` is "pending", "answered", "no reply" (acks=0) or "disconnected".

    `request` and `response` have Kafka's field names in snake_case. They are null if they were too large to keep.
    `service` names the instance of a service that sent it, if any did.
    """

    id: int
    timestamp: int
    duration_s: float | None
    broker: int
    connection: int
    client_id: str
    service: str | None = None
    api: str
    version: int
    topics: list[str]
    groups: list[str]
    transactional_ids: list[str]
    outcome: str
    errors: list[str]
    faults: list[int]
    request: dict[str, Any] | None
    response: dict[str, Any] | None


class ReadJournal(Selecting[list[JournalEntry]], kw_only=True):
    """The selected requests, oldest first: those after the entry `since`, and of them the last `limit`."""

    test_control = False

    error: str | int | None = None
    since: Count = 0
    limit: Count | None = None


class WaitForRequest(Selecting[JournalEntry], kw_only=True):
    """Wait until `count` selected requests are over, past ones included, and give the last of them.

    With `pending`, a request counts as soon as it has arrived.
    """

    test_control = False

    error: str | int | None = None
    since: Count = 0
    count: Positive = 1
    pending: bool = False
    timeout_s: Timeout = DEFAULT_TIMEOUT_S


class ReadTimeline(Command[list[str]], kw_only=True):
    """The end of the journal as lines for a person, with repeats folded, and how often each fault fired.

    With `around`, the lines before and after the entry of that id.
    """

    test_control = False

    lines: Positive = 40
    around: Count | None = None


class Mark(Result, frozen=True, kw_only=True):
    """Something in a lane, from `start` to `end` in milliseconds since 1970.

    `kind` is "write", "read", "commit", "request", "error", "fault", "event", "output" or "rebalance", or for a
    transaction "committed", "aborted" or "unfinished".
    """

    kind: str
    start: int
    end: int
    text: str


class Lane(Result, frozen=True, kw_only=True):
    """What one client id, one instance of a service or the test did."""

    name: str
    marks: list[Mark]


class Lanes(Result, frozen=True, kw_only=True):
    """`routine` counts the requests that have no mark, and `left_out` the entries that the journal has dropped."""

    lanes: list[Lane]
    routine: int
    left_out: int


class ReadLanes(Command[Lanes], kw_only=True):
    """The whole journal with a lane for each client, its rebalances and its transactions."""

    test_control = False


class DrawTimeline(Command[str], kw_only=True):
    """The journal's lanes as a picture: the text of an HTML file that needs no other."""

    test_control = False

    title: str = "Kafka timeline"


class ClearJournal(Command[None], kw_only=True):
    """Forget all entries. Ids go on rising."""


class LimitJournal(Command[None], kw_only=True):
    """Keep a journal of at most this size, dropping the oldest entries first. With 0 for either, it is off."""

    max_entries: Count = DEFAULT_MAX_ENTRIES
    max_bytes: Count = DEFAULT_MAX_BYTES
