"""The client's half of each mechanism. A broker is such a client to the other brokers."""

import base64
import json
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Protocol
from urllib.parse import urlencode

from odradek.broker.network.interfaces import LoginFailed
from odradek.broker.security.jaas import read_options
from odradek.broker.security.sasl.scram_client import ScramClient
from odradek.broker.settings.security_table import MECHANISMS
from odradek.broker.settings.setting import BadSetting
from odradek.broker.settings.text import decode, require_decodable
from odradek.broker.settings.values import Settings

Ask = Callable[[bytes], Awaitable[bytes]]
"""Sends one token and returns the server's."""


class Credentials(Protocol):
    async def prove(self, ask: Ask) -> None:
        """Run the client's side of the exchange. Raises LoginFailed."""


def read_credentials(mechanism: str, settings: Settings) -> Credentials:
    """Read a client's credentials for one mechanism. Raises BadSetting."""
    if mechanism not in MECHANISMS:
        raise BadSetting(f"the SASL mechanism is {mechanism}, and Odradek has {', '.join(MECHANISMS)}")
    options = read_options(settings["sasl.jaas.config"])
    if mechanism == "OAUTHBEARER":
        return _Bearer(settings, options)
    if not options.get("username") or not options.get("password"):
        raise BadSetting(f'{mechanism} needs username="..." and password="..." in sasl.jaas.config')
    if mechanism == "PLAIN":
        return _Plain(options["username"], options["password"])
    is_token = options.get("tokenauth", "").lower() == "true"
    return ScramClient(mechanism, options["username"], options["password"], is_token=is_token)


class _Plain:
    def __init__(self, user: str, password: str) -> None:
        self._token = f"\0{user}\0{password}".encode()

    async def prove(self, ask: Ask) -> None:
        await ask(self._token)


class _Bearer:
    """A token from a file, from an OAuth server (KIP-768), or made up on the spot and unsigned (KIP-255)."""

    def __init__(self, settings: Settings, options: Mapping[str, str]) -> None:
        from odradek.broker.security.sasl.web import check_url

        self._url: str | None = settings["sasl.oauthbearer.token.endpoint.url"]
        self._options = options
        self._client_id = settings["sasl.oauthbearer.client.credentials.client.id"] or options.get("clientId")
        self._secret = settings["sasl.oauthbearer.client.credentials.client.secret"] or options.get("clientSecret")
        self._scope = settings["sasl.oauthbearer.scope"] or options.get("scope")
        if self._url is None:
            if not _with_prefix(options, "unsecuredLoginStringClaim_"):
                raise BadSetting(
                    "OAUTHBEARER needs sasl.oauthbearer.token.endpoint.url, "
                    'or unsecuredLoginStringClaim_sub="..." in sasl.jaas.config'
                )
            try:
                self._unsigned_token()
            except ValueError:
                raise BadSetting("sasl.jaas.config gives a token a lifetime or a number that is no number") from None
            return
        check_url("sasl.oauthbearer.token.endpoint.url", self._url)
        if not self._url.lower().startswith("file:") and not (self._client_id and self._secret):
            raise BadSetting('an OAuth server needs clientId="..." and clientSecret="..." in sasl.jaas.config')

    async def prove(self, ask: Ask) -> None:
        token = self._unsigned_token() if self._url is None else await self._retrieve_token(self._url)
        extensions = _with_prefix(self._options, "extension_") | _with_prefix(self._options, "unsecuredLoginExtension_")
        pairs = "".join(f"{name}={value}\x01" for name, value in {"auth": f"Bearer {token}", **extensions}.items())
        if objection := await ask(f"n,,\x01{pairs}\x01".encode()):
            await ask(b"\x01")  # RFC 7628 has the client acknowledge a refusal, and the server then fails it
            raise LoginFailed(f"the broker refuses the token: {objection[:200]!r}")

    def _unsigned_token(self) -> str:
        now_s = int(time.time())
        lifetime_s = int(self._options.get("unsecuredLoginLifetimeSeconds", 3600))
        claims: dict[str, object] = {"iat": now_s, "exp": now_s + lifetime_s}
        claims |= _with_prefix(self._options, "unsecuredLoginStringClaim_")
        claims |= {name: float(n) for name, n in _with_prefix(self._options, "unsecuredLoginNumberClaim_").items()}
        for name, items in _with_prefix(self._options, "unsecuredLoginListClaim_").items():
            claims[name] = items[1:].split(items[0]) if items else []  # the first character is the separator
        parts = (base64.urlsafe_b64encode(json.dumps(part).encode()) for part in ({"alg": "none"}, claims))
        return "".join(f"{part.decode().rstrip('=')}." for part in parts)

    async def _retrieve_token(self, url: str) -> str:
        from odradek.broker.security.sasl.web import Unreadable, read_url, without_query

        try:
            if url.lower().startswith("file:"):
                return require_decodable(decode(await read_url(url))).strip()
            form = {"grant_type": "client_credentials"} | ({"scope": self._scope} if self._scope else {})
            basic = base64.b64encode(f"{self._client_id}:{self._secret}".encode()).decode()
            answer = await read_url(url, urlencode(form).encode(), {"Authorization": f"Basic {basic}"})
            return str(json.loads(answer)["access_token"])
        except Unreadable as error:
            raise LoginFailed(str(error)) from None
        except UnicodeError as error:
            raise LoginFailed(f"{without_query(url)} gave no access token: {error}") from None
        except (ValueError, KeyError, TypeError):
            raise LoginFailed(f"{without_query(url)} gave no access token") from None


def _with_prefix(options: Mapping[str, str], prefix: str) -> dict[str, str]:
    return {name.removeprefix(prefix): value for name, value in options.items() if name.startswith(prefix)}
