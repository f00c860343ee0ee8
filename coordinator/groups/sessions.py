"""When each member was last heard from, and over which connection. Both protocols keep their members alive this way."""

import msgspec


class Contact(msgspec.Struct, frozen=True):
    connection_id: int | None  # None until a member of a group that was loaded from the log is heard from
    client_id: str


class Session(msgspec.Struct, frozen=True):
    timeout_ms: int
    heard_ms: int  # on the monotonic clock
    contact: Contact


class SessionTimeout(msgspec.Struct, frozen=True):
    """The member has been silent for its session timeout. It is also the key of the session."""

    group_id: str
    member_id: str


class ClientGone(msgspec.Struct, frozen=True):
    """A jump of the clock ended the session of a client that is gone. Even a parked request does not renew it."""

    group_id: str
    member_id: str


class SessionChanged(msgspec.Struct, frozen=True):
    key: SessionTimeout
    session: Session | None
