"""TLS and SASL for our own client, from the properties that Kafka's tools take with `--command-config`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Self

from odradek.broker.network.interfaces import Connection, LoginFailed
from odradek.broker.security.extra import require_library
from odradek.broker.security.sasl.credentials import Ask, read_credentials
from odradek.broker.settings.security_table import PER_LISTENER
from odradek.broker.settings.setting import BadSetting, refuse_stray_secret
from odradek.broker.settings.values import Settings
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.sasl_authenticate import SaslAuthenticateRequest
from odradek.wire.messages.sasl_handshake import SaslHandshakeRequest

if TYPE_CHECKING:
    from odradek.broker.network.client import Client

# Beside those of TLS and SASL, the properties that this class or the command line reads.
_ALSO_USED = {
    *("security.protocol", "sasl.mechanism", "client.id", "acks", "compression.type"),
    *("group.id", "isolation.level", "auto.offset.reset", "exclude.internal.topics"),
}
_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")


class ClientSecurity:
    """Encrypts and logs in any number of a client's connections. Give one to `Client.connect`."""

    def __init__(self, properties: Mapping[str, str]) -> None:
        """Reads the key stores now. Raises BadSetting. Properties that do not concern security are passed over."""
        self.properties = dict(properties)
        for name in ("security.protocol", "sasl.mechanism"):
            refuse_stray_secret(name, properties.get(name, ""))
        self.protocol = properties.get("security.protocol", "PLAINTEXT").strip().upper()
        if self.protocol not in _PROTOCOLS:
            raise BadSetting(f"security.protocol is {self.protocol!r}: expected one of {', '.join(_PROTOCOLS)}")
        settings = Settings({name: text for name, text in properties.items() if name in PER_LISTENER})
        self.mechanism = self._credentials = self._context = None
        if self.protocol.startswith("SASL"):
            self.mechanism = properties.get("sasl.mechanism", "GSSAPI").strip().upper()
            self._credentials = read_credentials(self.mechanism, settings)
        if self.protocol.endswith("SSL"):
            require_library("cryptography", "TLS")
            from odradek.broker.security.tls_contexts import client_context, follow_librdkafka

            self._context = client_context(settings)
            follow_librdkafka(self._context, properties)

    @classmethod
    def from_file(cls, path: Path) -> Self:
        from odradek.broker.security.client_file import read_client_file

        properties = read_client_file(path, _ALSO_USED)
        try:
            return cls(properties)
        except BadSetting as error:
            raise BadSetting(f"{path}: {error}") from None

    async def encrypt(self, connection: Connection, host: str) -> Connection:
        """The connection inside TLS, or as it is if the protocol has none. A failure closes it."""
        if self._context is None:
            return connection
        from odradek.broker.network.tls import TlsConnection

        try:
            encrypted = TlsConnection(connection, self._context, server_name=host)
            await encrypted.handshake()
        except BaseException:
            connection.close()
            raise
        return encrypted

    async def log_in(self, client: Client) -> float | None:
        """Log in, and give the seconds for which the login holds, if they are limited. Raises LoginFailed."""
        if self._credentials is None or self.mechanism is None:
            return None
        handshake = await client.request(SaslHandshakeRequest(mechanism=self.mechanism), 1)
        if handshake.error_code == ErrorCode.UNSUPPORTED_SASL_MECHANISM:
            raise LoginFailed(f"the broker does not offer {self.mechanism}, only {handshake.mechanisms}")
        if handshake.error_code:
            raise LoginFailed("the broker expects no SASL login on this port; check security.protocol")
        lifetime_ms = 0

        async def ask(token: bytes) -> bytes:
            nonlocal lifetime_ms
            response = await client.request(SaslAuthenticateRequest(auth_bytes=token), 1)
            if response.error_code:
                raise LoginFailed(f"the broker refuses the login: {response.error_message!r}")
            lifetime_ms = response.session_lifetime_ms
            return response.auth_bytes

        await self.prove(ask)
        return lifetime_ms / 1000 if lifetime_ms > 0 else None

    async def prove(self, ask: Ask) -> None:
        """The mechanism's exchange of tokens, however they travel. Raises LoginFailed."""
        assert self._credentials is not None
        await self._credentials.prove(ask)
