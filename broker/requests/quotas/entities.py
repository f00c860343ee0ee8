"""Whom a quota is for, which quotas there are, and how the metadata keeps them."""

import math
from collections.abc import Iterator, Mapping
from ipaddress import ip_address
from typing import NamedTuple

import msgspec

from odradek.broker.settings.setting import INT_MAX, LONG_MAX, MAX_QUOTED
from odradek.wire.errors import ErrorCode, Refusal

SECTION = "quotas"
USER, CLIENT_ID, IP = "user", "client-id", "ip"
PRODUCE_BYTES, FETCH_BYTES = "producer_byte_rate", "consumer_byte_rate"
REQUEST_TIME, MUTATIONS, CONNECTIONS = "request_percentage", "controller_mutation_rate", "connection_creation_rate"

# (type, name) pairs in the order of their types. The name None is the default for that type.
Entity = tuple[tuple[str, str | None], ...]
_WHOLE_NUMBERS = {
    PRODUCE_BYTES: ("a LONG", LONG_MAX),
    FETCH_BYTES: ("a LONG", LONG_MAX),
    CONNECTIONS: ("an INT", INT_MAX),
}


class Slot(NamedTuple):
    """One quota of one entity.

    Each value has its own key in the metadata, so that two changes to one entity cannot undo each other.
    """

    entity: Entity
    quota: str

    @property
    def key(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def from_key(cls, key: str) -> "Slot":
        return msgspec.json.decode(key, type=cls)


def read_entity(parts: Mapping[str, str | None]) -> Entity:
    """Raises Refusal."""
    names: dict[str, str | None] = {}
    for kind, name in parts.items():
        if kind not in (USER, CLIENT_ID, IP):
            raise _invalid(f"Unhandled client quota entity type: {kind}")
        if name == "":
            raise _invalid(f"Empty {kind} not supported")
        names[kind] = name
    if not names:
        raise _invalid("Invalid empty client quota entity")
    if IP in names and len(names) > 1:
        raise _invalid("Invalid quota entity combination, IP entity should not be combined with User or ClientId")
    if (address := names.get(IP)) is not None:
        try:
            names[IP] = str(ip_address(address))
        except ValueError:
            raise _invalid(f"{address} is not a valid IP or resolvable host.") from None
    return tuple(sorted(names.items()))


def check_value(entity: Entity, quota: str, value: float) -> None:
    """Raises Refusal."""
    if quota not in ((CONNECTIONS,) if entity[0][0] == IP else (PRODUCE_BYTES, FETCH_BYTES, REQUEST_TIME, MUTATIONS)):
        raise _invalid(f"Invalid configuration key {quota}")
    if not value > 0:
        raise _invalid(f"Quota {quota} must be greater than 0")
    kind, highest = _WHOLE_NUMBERS.get(quota, ("", math.inf))
    if value > float(highest):
        raise _invalid(f"Proposed value for {quota} is too large for {kind}.")
    if kind and abs(value % 1) > 1e-6:
        raise _invalid(f"{quota} cannot be a fractional value.")


def candidates(user: str, client_id: str) -> Iterator[Entity]:
    """The entities that may hold a client's quota. The first that has one decides."""
    for name in (user, None):
        yield (CLIENT_ID, client_id), (USER, name)
        yield (CLIENT_ID, None), (USER, name)
        yield ((USER, name),)
    yield ((CLIENT_ID, client_id),)
    yield ((CLIENT_ID, None),)


def _invalid(message: str) -> Refusal:
    return Refusal(ErrorCode.INVALID_REQUEST, message[:MAX_QUOTED])
