"""Checks the name and password of a registry's client against the users of its cluster."""

import hashlib
import hmac
from collections.abc import Iterator, Mapping
from contextlib import closing

import trio

from odradek.broker.hosting.host import Host
from odradek.broker.network.client import Client
from odradek.broker.network.interfaces import ConnectionFailed, LoginFailed
from odradek.broker.network.tcp import TcpNetwork
from odradek.broker.security.client_side import ClientSecurity
from odradek.broker.security.jaas import read_options, users_in, write_options
from odradek.broker.security.sasl.mechanism import Challenge, Rejected, Step
from odradek.broker.security.sasl.scram import Scram
from odradek.broker.security.sasl.scram_client import ScramClient
from odradek.broker.settings.listeners import read_listeners
from odradek.broker.settings.secured_listeners import mechanisms_of, texts_for
from odradek.client.cluster_client import ClusterClient
from odradek.http.options import restricts_clients
from odradek.registry.errors import Code, RegistryError

PASSWORD_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")

_LOGIN_HOLDS_S = 10
_LOGIN_TIMEOUT_S = 5
_LOGINS_AT_ONCE = 4


class ListedUsers:
    are_required = True

    def __init__(self, passwords: Mapping[str, str]) -> None:
        self._passwords = passwords

    async def accepts(self, name: str, password: str) -> bool:
        return (
            hmac.compare_digest(_digest(password), _digest(self._passwords.get(name, ""))) and name in self._passwords
        )


class HostUsers:
    """Those whom a SASL listener of this process would let in, or with certificates alone, the throwaway users."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._restricts: dict[int, bool] = {}  # by the number of brokers, since one may be added
        self._turns = trio.CapacityLimiter(1)  # hashing a password must not crowd out the brokers

    @property
    def are_required(self) -> bool:
        if (count := len(self._host.brokers)) not in self._restricts:
            self._restricts[count] = restricts_clients(self._host)
        return self._restricts[count]

    async def accepts(self, name: str, password: str) -> bool:
        offers = dict.fromkeys(self._offers())
        if not offers and self._host.credentials:
            return await ListedUsers(self._host.credentials.passwords).accepts(name, password)
        async with self._turns:
            for mechanism, jaas_config in offers:
                passwords = users_in(read_options(jaas_config))
                if mechanism == "PLAIN":
                    if await ListedUsers(passwords).accepts(name, password):
                        return True
                elif await self._scram_accepts(mechanism, passwords, name, password):
                    return True
        return False

    def _offers(self) -> Iterator[tuple[str, str | None]]:
        for hosted in self._host.brokers.values():
            settings = hosted.broker.settings
            for listener in read_listeners(settings):
                for mechanism in mechanisms_of(settings, listener.name) if listener.protocol.startswith("SASL") else ():
                    if mechanism in PASSWORD_MECHANISMS:
                        yield mechanism, texts_for(settings, listener.name, mechanism).get("sasl.jaas.config")

    async def _scram_accepts(self, mechanism: str, passwords: Mapping[str, str], name: str, password: str) -> bool:
        if not self._host.nodes():
            raise RegistryError(Code.STORE_ERROR, "No broker is running, so no password can be checked")
        node = self._host.best_informed()
        step: Step = Scram(mechanism, node.metadata.image, passwords, node.services.tokens).begin

        async def ask(token: bytes) -> bytes:
            nonlocal step
            answer = await step(token)
            if isinstance(answer, Challenge):
                step = answer.then
            return answer.reply

        try:
            await ScramClient(mechanism, name, password).prove(ask)
        except (Rejected, LoginFailed):
            return False
        return True


class ClusterUsers:
    """Those who can log in to another cluster, by the mechanism with which the registry does."""

    are_required = True

    def __init__(self, cluster: ClusterClient, mechanism: str) -> None:
        self._cluster, self._mechanism = cluster, mechanism
        self._good_until: dict[bytes, float] = {}
        self._turns = trio.CapacityLimiter(_LOGINS_AT_ONCE)

    async def accepts(self, name: str, password: str) -> bool:
        key, now = _digest(f"{name}:{password}"), trio.current_time()
        if self._good_until.get(key, now) <= now:
            async with self._turns:
                if not await self._can_log_in(name, password):
                    return False
            self._good_until = {other: until for other, until in self._good_until.items() if until > now}
            self._good_until[key] = now + _LOGIN_HOLDS_S
        return True

    async def _can_log_in(self, name: str, password: str) -> bool:
        login = write_options(self._mechanism, {"username": name, "password": password})
        security = ClientSecurity({**self._cluster.properties, "sasl.jaas.config": login})
        for address in dict.fromkeys([*self._cluster.bootstrap, *self._cluster.brokers.values()]):
            try:
                with trio.fail_after(_LOGIN_TIMEOUT_S):
                    with closing(await Client.connect(TcpNetwork(), *address, self._cluster.client_id, security)):
                        return True
            except LoginFailed:
                return False
            except (ConnectionFailed, trio.TooSlowError):
                continue
        raise RegistryError(Code.STORE_ERROR, "No broker answers, so no password can be checked")


def _digest(password: str) -> bytes:
    return hashlib.sha256(password.encode()).digest()
