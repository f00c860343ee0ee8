"""Share sessions: the partitions that each member reads from this broker. Kafka's counterpart is `ShareSessionCache`.

Unlike a fetch session, one is not optional and is never evicted. It ends with its connection, and so do its locks.
"""

from collections import Counter

import msgspec

from odradek.broker.settings.setting import INT_MAX
from odradek.broker.settings.values import Settings
from odradek.wire.errors import ErrorCode, Refusal

OPENING_EPOCH = 0
CLOSING_EPOCH = -1

TopicIdPartition = tuple[bytes, int]


class SessionPartition(msgspec.Struct, gc=False):
    topic: str | None
    """None while the topic's id is unknown."""
    must_be_answered: bool = True
    """Whether the next reply has it even without records: after it was added, and after an error."""


class ShareSession(msgspec.Struct, eq=False):
    group_id: str
    member_id: str
    connection_id: int
    epoch: int = 1
    """That of the next request."""
    partitions: dict[TopicIdPartition, SessionPartition] = {}


class ShareSessions:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._sessions: dict[tuple[str, str], ShareSession] = {}
        self._by_connection: dict[int, dict[ShareSession, None]] = {}
        self._group_sizes: Counter[str] = Counter()

    def open(self, group_id: str, member_id: str, connection_id: int) -> ShareSession:
        """Start a session in place of the member's last one. The locks that it took then stay its own."""
        if earlier := self.get(group_id, member_id):
            self.remove(earlier)
        if len(self._sessions) >= self._settings["group.share.max.share.sessions"]:
            raise Refusal(ErrorCode.SHARE_SESSION_LIMIT_REACHED)
        session = self._sessions[group_id, member_id] = ShareSession(group_id, member_id, connection_id)
        self._by_connection.setdefault(connection_id, {})[session] = None
        self._group_sizes[group_id] += 1
        return session

    def get(self, group_id: str, member_id: str) -> ShareSession | None:
        return self._sessions.get((group_id, member_id))

    def resume(self, group_id: str, member_id: str, epoch: int) -> ShareSession:
        """Find the session of a request, and count the request. Any session takes the closing epoch."""
        session = self.get(group_id, member_id)
        if session is None:
            raise Refusal(ErrorCode.SHARE_SESSION_NOT_FOUND)
        if epoch != CLOSING_EPOCH:
            if epoch != session.epoch:
                raise Refusal(ErrorCode.INVALID_SHARE_SESSION_EPOCH)
            session.epoch = epoch % INT_MAX + 1
        return session

    def is_open(self, session: ShareSession) -> bool:
        return self.get(session.group_id, session.member_id) is session

    def remove(self, session: ShareSession) -> None:
        del self._sessions[session.group_id, session.member_id]
        siblings = self._by_connection[session.connection_id]
        del siblings[session]
        if not siblings:
            del self._by_connection[session.connection_id]
        self._group_sizes[session.group_id] -= 1
        if not self._group_sizes[session.group_id]:
            del self._group_sizes[session.group_id]

    def all(self) -> list[ShareSession]:
        return list(self._sessions.values())

    def of_connection(self, connection_id: int) -> list[ShareSession]:
        return list(self._by_connection.get(connection_id, ()))

    def has_group(self, group_id: str) -> bool:
        return group_id in self._group_sizes
