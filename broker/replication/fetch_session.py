"""What one fetcher is reading, remembered from request to request (KIP-227).

A cursor with nothing to report sits with its partition until the partition notifies it. So a fetch costs what has
changed, however many partitions the session holds, and an append wakes only the fetches that read its partition.
A fetch without a session gets one that lasts for that one request.
"""

from __future__ import annotations

from itertools import count

from odradek.broker.replication.partition import Partition, Watcher
from odradek.broker.replication.waits import Waiters, wake_all
from odradek.wire.messages.fetch import UNKNOWN_HIGH_WATERMARK, FetchPartition, FetchRequest

NO_SESSION = 0
OPENING_EPOCH = 0
CLOSING_EPOCH = -1
CONSUMER = -1

_Key = tuple[str, bytes, int]


def next_epoch(epoch: int) -> int:
    return 1 if epoch == 2**31 - 1 else epoch + 1


class Cursor:
    """One partition of a session. The request names its topic by `topic` or, from v13, by `topic_id`."""

    __slots__ = (
        "_watching",
        "checked_by",
        "name",
        "partition",
        "position",
        "sent_high_watermark",
        "sent_start_offset",
        "session",
        "topic",
        "topic_id",
        "turn",
    )

    partition: Partition
    """Where it was last found."""

    def __init__(self, session: FetchSession, topic: str, topic_id: bytes, position: FetchPartition) -> None:
        self.session = session
        self.topic = topic
        self.topic_id = topic_id
        self.name = topic  # of a topic named by id, from when it is first found
        self.position = position
        self.checked_by: object = None
        """The fetch that has found `partition` readable at `position`, if neither has changed since."""
        self.turn = next(session.turns)
        self.sent_high_watermark = -1
        self.sent_start_offset = -1
        self._watching: dict[Watcher, None] | None = None

    def notify(self) -> None:
        self.checked_by = self.session.notified[self] = None
        self.session.wake()

    def note_news(self) -> None:
        self.session.notified[self] = None

    def watch(self, partition: Partition) -> None:
        if not self.session.is_closed:
            self._watching = partition.followers_watching if self.session.is_follower else partition.consumers_watching
            self._watching[self] = None

    def unwatch(self) -> None:
        if self._watching is not None:
            self._watching.pop(self, None)


class FetchSession:
    """The partitions that one consumer or follower is fetching, and which of them have news."""

    def __init__(self, session_id: int, replica_id: int, uses_topic_ids: bool) -> None:
        self.id = session_id
        self.epoch = next_epoch(OPENING_EPOCH)  # that the next request must carry
        self.replica_id = replica_id
        self.is_follower = replica_id >= 0
        self.uses_topic_ids = uses_topic_ids
        self.last_used_at = 0.0
        self.is_closed = False
        self.cursors: dict[_Key, Cursor] = {}
        self.notified: dict[Cursor, None] = {}  # those that may have something to report
        self.turns = count()  # the cursor with the lowest is served first
        self.waiters: Waiters = {}
        self._terms: object = None

    def serve_on(self, terms: object) -> None:
        """Look at every partition again if what decides its answer, such as the isolation level, has changed."""
        if terms != self._terms:
            self._terms = terms
            self.notified = dict.fromkeys(self.cursors.values())

    def update(self, request: FetchRequest) -> None:
        for topic in request.topics:
            for position in topic.partitions:
                key = (topic.topic, topic.topic_id, position.partition)
                cursor = self.cursors.get(key)
                if cursor is None:
                    cursor = self.cursors[key] = Cursor(self, topic.topic, topic.topic_id, position)
                elif position.high_watermark == UNKNOWN_HIGH_WATERMARK and self.is_follower:
                    cursor.sent_high_watermark = cursor.sent_start_offset = -1  # it has not used what it was sent
                cursor.position, cursor.checked_by = position, None
                self.notified[cursor] = None

    def forget(self, request: FetchRequest) -> None:
        for topic in request.forgotten_topics_data:
            for index in topic.partitions:
                if cursor := self.cursors.pop((topic.topic, topic.topic_id, index), None):
                    cursor.unwatch()
                    self.notified.pop(cursor, None)

    def wake(self) -> None:
        if self.waiters:
            wake_all(self.waiters)

    def close(self) -> None:
        self.is_closed = True
        for cursor in self.cursors.values():
            cursor.unwatch()
        self.cursors, self.notified = {}, {}
        self.wake()
