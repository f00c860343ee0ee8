"""Runs the TLS handshake and the SASL login of a secured listener. Kafka's counterpart is `Authenticator`."""

from __future__ import annotations

import logging
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn

import trio

from odradek.broker.network.framing import FrameReader
from odradek.broker.network.interfaces import Connection, ConnectionFailed, LoginFailed
from odradek.broker.network.tls import TlsConnection
from odradek.broker.requests.context import CloseConnection
from odradek.broker.requests.dispatch import answer, decode
from odradek.broker.requests.login import Login, Offer
from odradek.broker.requests.services import Services
from odradek.broker.requests.session import Session
from odradek.broker.security.extra import require_library
from odradek.broker.security.jaas import read_options, users_in
from odradek.broker.security.sasl.mechanism import Mechanism
from odradek.broker.security.sasl.plain import Plain
from odradek.broker.security.sasl.scram import Scram
from odradek.broker.settings.secured_listeners import client_auth_of, mechanisms_of, texts_for
from odradek.broker.settings.setting import BadSetting
from odradek.broker.settings.values import Settings
from odradek.coordinator.controller.image import Endpoint
from odradek.wire.frames import SIZE

if TYPE_CHECKING:
    from odradek.broker.security.sasl.key_set import KeySet


class Authenticator:
    """One for each listener that is not PLAINTEXT."""

    def __init__(self, services: Services, endpoint: Endpoint) -> None:
        """Raises BadSetting."""
        self._broker = broker = services.broker
        self._services = services
        self._listener = endpoint.listener
        self._settings = Settings(texts_for(broker.settings, endpoint.listener))
        self._context = None
        self._mechanisms: dict[str, Offer] = {}
        self.key_sets: list[KeySet] = []
        if endpoint.protocol.endswith("SSL"):
            require_library("cryptography", "TLS")
            from odradek.broker.security.principals import PrincipalRules
            from odradek.broker.security.tls_contexts import server_context

            client_auth = client_auth_of(broker.settings, endpoint.listener, endpoint.protocol)
            self._context = server_context(self._settings, client_auth)
            self._rules = PrincipalRules(self._settings["ssl.principal.mapping.rules"])
        if endpoint.protocol.startswith("SASL"):
            self._mechanisms = {name: self._offer(name) for name in mechanisms_of(broker.settings, self._listener)}
            if not self._mechanisms:
                raise BadSetting("sasl.enabled.mechanisms names no mechanism that Odradek has")

    def wrap(self, connection: Connection) -> Connection:
        return connection if self._context is None else TlsConnection(connection, self._context)

    async def admit(self, session: Session, frames: FrameReader) -> None:
        """Log a new connection in, which gives its session a principal. Raises CloseConnection or ConnectionFailed."""
        if self._mechanisms:
            session.login = Login(session, self._mechanisms, self._settings, self._broker.env.clock)
        with trio.move_on_after(self._settings["connections.max.login.ms"] / 1000):
            if isinstance(frames.connection, TlsConnection):
                await self._handshake(session, frames.connection)
            await self._exchange_tokens(session, frames)
            return
        _close_as_late(session, "log in")

    async def readmit(self, session: Session, frames: FrameReader) -> None:
        """Finish a login that is being renewed, under the same limits as the first."""
        with trio.move_on_after(self._settings["connections.max.login.ms"] / 1000):
            await self._exchange_tokens(session, frames)
            return
        _close_as_late(session, "log in again")

    async def _handshake(self, session: Session, connection: TlsConnection) -> None:
        from odradek.broker.security.principals import subject_of

        try:
            await connection.handshake()
        except LoginFailed as failure:
            raise CloseConnection(str(failure)) from None
        if not self._mechanisms and (certificate := connection.peer_certificate):
            try:
                subject = subject_of(certificate)
            except ValueError:
                raise CloseConnection("the subject of its certificate is malformed") from None
            user = self._rules.user_name(subject)
            if user is None:
                raise CloseConnection(f"none of ssl.principal.mapping.rules applies to {subject!r}")
            session.principal = f"User:{user}"

    async def _exchange_tokens(self, session: Session, frames: FrameReader) -> None:
        login = session.login
        while login is not None and not login.is_settled:
            if login.has_failed:
                await self._delay_close(frames)
            login.close_if_failed()
            limit = "sasl.server.max.receive.size"
            payload = await frames.next_payload(self._settings[limit], limit)
            if payload is None:
                raise ConnectionFailed("it left before it had logged in")
            if login.expects_bare_token:
                response = await login.authenticate(bytes(payload))
                login.close_if_failed()  # a bare frame has no way to say why
                await frames.connection.send([SIZE.pack(len(response.auth_bytes)) + response.auth_bytes])
            elif isinstance(reply := await answer(await decode(self._services, session, payload)), list):
                await frames.connection.send(reply)
            await trio.lowlevel.checkpoint()

    async def _delay_close(self, frames: FrameReader) -> None:
        """Give the client time to read why its login failed.

        kafka-python drops a reply that it reads together with the end of the connection, and reports only that.
        """
        delay_s = self._settings["connection.failed.authentication.delay.ms"] / 1000
        with trio.move_on_after(delay_s), suppress(ConnectionFailed):
            await frames.wait_for_bytes()

    def _offer(self, name: str) -> Offer:
        settings = Settings(texts_for(self._broker.settings, self._listener, name))
        return Offer(self._mechanism(name, settings), settings["connections.max.reauth.ms"])

    def _mechanism(self, name: str, settings: Settings) -> Mechanism:
        options = read_options(settings["sasl.jaas.config"])
        where = f"listener.name.{self._listener.lower()}.{name.lower()}.sasl.jaas.config"
        users = users_in(options)
        if name == "PLAIN":
            if not users:
                raise BadSetting(f'PLAIN needs users, as user_NAME="PASSWORD" in {where}')
            return Plain(users)
        if name == "OAUTHBEARER":
            return self._oauthbearer(settings, options, where)
        # Nobody could store a credential before the brokers have logged in to each other, so theirs counts as it is.
        if self._listener == self._broker.inter_broker_listener and options.get("username") and options.get("password"):
            users.setdefault(options["username"], options["password"])
        return Scram(name, self._broker.metadata.image, users, self._services.tokens)

    def _oauthbearer(self, settings: Settings, options: dict[str, str], where: str) -> Mechanism:
        require_library("jwt", "OAUTHBEARER")
        from odradek.broker.security.sasl.key_set import KeySet
        from odradek.broker.security.sasl.oauthbearer import OAuthBearer, Signed, Unsigned

        broker = self._broker
        if settings["sasl.oauthbearer.jwks.endpoint.url"]:
            require_library("cryptography", "OAUTHBEARER")
            self.key_sets.append(KeySet(settings, options, broker.log))
            return OAuthBearer(Signed(settings, self.key_sets[-1]), broker.env.clock)
        handler = settings["sasl.server.callback.handler.class"]
        asks_for_it = "Unsecured" in handler if handler else any(name.startswith("unsecured") for name in options)
        if not asks_for_it:
            raise BadSetting(
                "OAUTHBEARER needs sasl.oauthbearer.jwks.endpoint.url. To take unsigned tokens, which anybody can "
                f'write, put unsecuredLoginStringClaim_sub="broker" in {where}'
            )
        broker.log.warning(
            "Listener %s takes unsigned tokens, so a client can be any user that it likes", self._listener
        )
        return OAuthBearer(Unsigned(options), broker.env.clock)


def _close_as_late(session: Session, action: str) -> NoReturn:
    if session.login is not None:
        session.login.close_if_failed()  # the better reason, if the time ran out while it was being told
    raise CloseConnection(f"it did not {action} within connections.max.login.ms", level=logging.INFO)
