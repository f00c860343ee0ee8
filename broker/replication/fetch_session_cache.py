"""Finds each request's fetch session, and evicts sessions when there are too many. Kafka has `FetchManager`."""

from __future__ import annotations

from collections import OrderedDict

import trio

from odradek.broker.metadata.context import BrokerContext
from odradek.broker.replication.fetch_session import CLOSING_EPOCH, NO_SESSION, OPENING_EPOCH, FetchSession, next_epoch
from odradek.broker.replication.leader_state import UNKNOWN
from odradek.broker.replication.partition import Partition
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.fetch import FetchRequest

_ABANDONED_AFTER_S = 120
_MAX_UNKNOWN_PARTITIONS = 1000
_SHORTEST_WAIT_S = 0.002


class FetchSessionCache:
    def __init__(self, broker: BrokerContext) -> None:
        self._broker = broker
        self._sessions: OrderedDict[int, FetchSession] = OrderedDict()  # the least recently used first
        self._of_follower: dict[int, FetchSession] = {}
        self._expected: dict[int, dict[Partition, float]] = {}  # follower -> what it has yet to ask for, since when

    def get(self, session_id: int) -> FetchSession | None:
        return self._sessions.get(session_id)

    def resume(self, request: FetchRequest, replica_id: int, uses_topic_ids: bool) -> FetchSession:
        """The session that this request opens or continues. One whose id is NO_SESSION is the caller's to close."""
        if request.session_epoch in (OPENING_EPOCH, CLOSING_EPOCH):
            self._close(request.session_id)
            session = FetchSession(NO_SESSION, replica_id, uses_topic_ids)
            session.update(request)
            if request.session_epoch == OPENING_EPOCH and not self._is_too_large(session):
                self._keep(session)
            return session
        known = self._sessions.get(request.session_id)
        if known is None or known.replica_id != replica_id:
            raise Refusal(ErrorCode.FETCH_SESSION_ID_NOT_FOUND)
        if request.session_epoch != known.epoch:
            raise Refusal(ErrorCode.INVALID_FETCH_SESSION_EPOCH)
        if uses_topic_ids != known.uses_topic_ids:
            raise Refusal(ErrorCode.FETCH_SESSION_TOPIC_ID_ERROR)
        known.epoch = next_epoch(known.epoch)
        known.last_used_at = trio.current_time()
        self._sessions.move_to_end(known.id)
        size = len(known.cursors)
        known.update(request)
        known.forget(request)
        if len(known.cursors) > size and self._is_too_large(known):
            self._close(known.id)
            raise Refusal(ErrorCode.FETCH_SESSION_ID_NOT_FOUND)
        if not known.cursors:
            self._close(known.id)
            known = FetchSession(NO_SESSION, replica_id, uses_topic_ids)
            known.update(request)  # what it both names and forgets is answered one last time
        return known

    def _is_too_large(self, session: FetchSession) -> bool:
        """Whether a session names far more partitions than exist, which a client could add without end."""
        excess = len(session.cursors) - _MAX_UNKNOWN_PARTITIONS
        return excess > 0 and excess > sum(
            len(topic.partitions) for topic in self._broker.metadata.image.topics.values()
        )

    def _keep(self, session: FetchSession) -> None:
        if session.is_follower and (earlier := self._of_follower.get(session.replica_id)):
            self._close(earlier.id)  # a follower has one connection to us, so that one is dead
        if not self._make_room(for_follower=session.is_follower):
            return
        while session.id == NO_SESSION or session.id in self._sessions:
            session.id = self._broker.env.random.randrange(1, 2**31)
        session.last_used_at = trio.current_time()
        self._sessions[session.id] = session
        if session.is_follower:
            self._of_follower[session.replica_id] = session

    def _make_room(self, for_follower: bool) -> bool:
        """Free a slot if possible. A consumer evicts only an abandoned session, or busy ones would evict each other."""
        if len(self._sessions) < self._broker.settings["max.incremental.fetch.session.cache.slots"]:
            return True
        for session in self._sessions.values():
            abandoned = session.last_used_at < trio.current_time() - _ABANDONED_AFTER_S
            if abandoned or (for_follower and not session.is_follower):
                self._close(session.id)
                return True
            if not for_follower:
                break
        return False

    def _close(self, session_id: int) -> None:
        if session := self._sessions.pop(session_id, None):
            self._of_follower.pop(session.replica_id, None)
            session.close()

    def expect_followers(self, partition: Partition) -> None:
        """End the waiting fetches of a new leader's followers early, so that they can add the partition."""
        for broker, follower in partition.leading().followers.items():
            if follower.end_offset == UNKNOWN and self._broker.metadata.image.is_live(broker):
                expected = self._expected.setdefault(broker, {})
                expected.pop(partition, None)
                expected[partition] = trio.current_time()
                if session := self._of_follower.get(broker):
                    session.wake()

    def longest_wait_s(self, follower: int) -> float:
        """How long a follower's fetch may wait. It is short while that has yet to ask for a new partition."""
        expected = self._expected.get(follower)
        while expected:
            partition = next(reversed(expected))
            progress = partition.leader_state.followers.get(follower) if partition.leader_state else None
            if progress is not None and progress.end_offset == UNKNOWN:
                return max(_SHORTEST_WAIT_S, trio.current_time() - expected[partition])
            del expected[partition]
        return float("inf")
