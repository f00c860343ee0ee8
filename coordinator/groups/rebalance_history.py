"""The causes of a group's last rebalances. They are for people and never stored, so a new coordinator has none."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

_KEPT = 200


class Client(NamedTuple):
    """Who is behind a member. A member's id may be a bare UUID, and it says nothing once the member has gone."""

    id: str
    host: str


class Rebalance(NamedTuple):
    """One cause. Those that come while a classic group is collecting its members have the same generation."""

    generation: int  # the one that it leads to
    reason: str
    at_ms: int | None = None
    clients: tuple[Client, ...] = ()


class _Member(Protocol):
    @property
    def client_id(self) -> str: ...

    @property
    def client_host(self) -> str: ...


def clients_of(members: Iterable[_Member]) -> tuple[Client, ...]:
    return tuple(Client(member.client_id, member.client_host) for member in members)


def with_rebalance(
    past: tuple[Rebalance, ...],
    generation: int,
    reason: str,
    at_ms: int | None = None,
    clients: tuple[Client, ...] = (),
) -> tuple[Rebalance, ...]:
    return (*past[1 - _KEPT :], Rebalance(generation, reason, at_ms, clients))
