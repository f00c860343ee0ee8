"""How many connections a broker takes, from whom, and how fast. Kafka's counterpart is `ConnectionQuotas`.

Of several listeners, the one between brokers is protected: it answers to its own limits alone, and where that takes the
broker past `max.connections`, the least recently used connection of another listener is closed (KIP-402, KIP-612).
"""

from __future__ import annotations

import socket
from collections import Counter
from ipaddress import ip_address
from operator import attrgetter
from typing import TYPE_CHECKING

import trio

from odradek.broker.metadata.context import BrokerContext
from odradek.broker.requests.quotas.allowance import Allowance
from odradek.broker.settings.connection_limits import (
    CREATION_RATE,
    MAX_CONNECTIONS,
    OVERRIDES,
    PER_IP,
    limit_of_listener,
    read_overrides,
)
from odradek.broker.settings.setting import INT_MAX

if TYPE_CHECKING:
    from odradek.broker.requests.session import Session

_WHOLE_BROKER = ""  # in place of a listener's name


class ConnectionQuotas:
    def __init__(self, broker: BrokerContext) -> None:
        self._broker = broker
        self._counted: dict[Session, None] = {}
        self._per_listener: Counter[str] = Counter()
        self._per_address: Counter[str] = Counter()
        self._rates: dict[str, Allowance] = {}
        self._overrides: dict[str, int] = {}
        self._overrides_text = ""
        self._changed = trio.lowlevel.ParkingLot()

    def is_protected(self, listener: str) -> bool:
        return listener == self._broker.inter_broker_listener and len(self._broker.endpoints) > 1

    def add(self, session: Session) -> None:
        self._counted[session] = None
        self._per_listener[session.listener] += 1
        self._per_address[session.client_host] += 1

    def remove(self, session: Session) -> None:
        if session in self._counted:
            del self._counted[session]
            self._per_listener[session.listener] -= 1
            self._per_address[session.client_host] -= 1
            if not self._per_address[session.client_host]:
                del self._per_address[session.client_host]
            self._changed.unpark_all()

    def has_slot(self, listener: str) -> bool:
        settings = self._broker.settings
        if self._per_listener[listener] >= limit_of_listener(settings, listener, MAX_CONNECTIONS):
            return False
        return self.is_protected(listener) or len(self._counted) < settings[MAX_CONNECTIONS]

    async def until_slot(self, listener: str) -> None:
        while not self.has_slot(listener):
            await self._changed.park()

    def one_too_many(self) -> Session | None:
        """The connection to close while the broker is above `max.connections`."""
        if len(self._counted) <= self._broker.settings[MAX_CONNECTIONS]:
            return None
        unprotected = (session for session in self._counted if not self.is_protected(session.listener))
        return min(unprotected, key=attrgetter("active_at"), default=None)

    def limit_reached_by(self, address: str) -> str | None:
        """The setting that forbids one more connection from there, if one does."""
        if self._per_address[address] < self._overrides.get(address, self._broker.settings[PER_IP]):
            return None
        return OVERRIDES if address in self._overrides else PER_IP

    def record_creation(self, listener: str) -> float:
        """Count a new connection, and return the seconds that it must wait: at most one quota window."""
        settings = self._broker.settings
        delay_s = self._spend(listener, limit_of_listener(settings, listener, CREATION_RATE))
        if not self.is_protected(listener):
            delay_s = max(delay_s, self._spend(_WHOLE_BROKER, settings[CREATION_RATE]))
        return delay_s

    def _spend(self, holder: str, rate: int) -> float:
        settings = self._broker.settings
        window_s: float = settings["quota.window.size.seconds"]
        if rate in (0, INT_MAX):
            return 0 if rate else window_s
        if holder not in self._rates or self._rates[holder].rate != rate:
            self._rates[holder] = Allowance(rate, (settings["quota.window.num"] - 1) * window_s)
        delay_s = self._rates[holder].spend(1)
        self._rates[holder].forgive_beyond(window_s)
        return min(delay_s, window_s)

    async def reconfigure(self) -> None:
        """Take up the settings in force. Host names are resolved here, and not again until their list changes."""
        self._changed.unpark_all()
        if (text := self._broker.settings[OVERRIDES]) != self._overrides_text:
            counts = read_overrides(text)
            self._overrides = {address: counts[host] for host in counts for address in await self._addresses_of(host)}
            self._overrides_text = text

    async def _addresses_of(self, host: str) -> list[str]:
        try:
            return [str(ip_address(host))]
        except ValueError:
            pass
        try:
            found = await trio.socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            self._broker.log.error("%s names the unknown host %r, so %s holds for it", OVERRIDES, host, PER_IP)
            return []
        return [str(address[0]) for *_, address in found]
