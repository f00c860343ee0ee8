"""The public keys of an OAuth server (RFC 7517), read again in the background as it rotates them."""

import json
import logging
import ssl
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import jwt
import trio

from odradek.broker.security.sasl.web import Unreadable, check_url, read_url, without_query
from odradek.broker.security.tls_contexts import client_context
from odradek.broker.settings.setting import BadSetting
from odradek.broker.settings.values import Settings

_URL = "sasl.oauthbearer.jwks.endpoint.url"
_SHORTEST_PAUSE_S = 1
_RETRY_S = 10
_LONGEST_WAIT_FOR_NEW_KEY_S = 3
_MIN_RSA_BITS = 2048  # RFC 7518, section 3.3
# A token chooses its algorithm only among those of the key's type. With HMAC, a public key would serve as a secret.
_ALGORITHMS = {
    "RSA": ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512"),
    "EC": ("ES256", "ES384", "ES512"),
    "OKP": ("EdDSA",),
}


class _Key(NamedTuple):
    id: str | None
    algorithms: tuple[str, ...]
    public: Any


class KeySet:
    """The cached keys of one OAuth server.

    A login with a known key never waits for the server. Call `load`, and then keep `refresh` running.
    """

    def __init__(self, settings: Settings, jaas_options: Mapping[str, str], log: logging.Logger) -> None:
        """Raises BadSetting."""
        self._url: str = settings[_URL]
        check_url(_URL, self._url)
        self._tls = _tls_context(jaas_options)
        self._interval_s = settings["sasl.oauthbearer.jwks.endpoint.refresh.ms"] / 1000
        self._log = log
        self._keys: list[_Key] = []
        self._read_at = 0.0
        self._wanted = trio.Event()
        self._refreshed = trio.Event()

    async def load(self) -> None:
        """Read the keys for the first time. Raises BadSetting."""
        try:
            await self._read()
        except Unreadable as error:
            raise BadSetting(f"{_URL}: {error}") from None
        if not self._keys:
            raise BadSetting(f"{_URL}: {self._has_no_key}")

    async def refresh(self) -> None:
        """Read the keys again at intervals, for ever.

        A server that fails leaves the keys as they are, and one that lists none withdraws them.
        """
        pause_s = self._interval_s
        while True:
            with trio.move_on_after(pause_s):
                await self._wanted.wait()
            had_keys, pause_s = bool(self._keys), self._interval_s
            try:
                await self._read()
            except Unreadable as error:
                self._log.warning("Going on with the old keys: %s", error)
                pause_s = min(pause_s, _RETRY_S)
            if had_keys and not self._keys:
                self._log.warning("Refusing every token: %s", self._has_no_key)
            self._refreshed.set()
            self._wanted, self._refreshed = trio.Event(), trio.Event()

    async def find(self, key_id: object, algorithm: object) -> list[Any]:
        """The keys that may have signed such a token. An unknown id has the set read again, but not too often."""
        is_known = any(key_id in (None, key.id) for key in self._keys)
        if not is_known and trio.current_time() - self._read_at > _SHORTEST_PAUSE_S:
            self._wanted.set()
            with trio.move_on_after(_LONGEST_WAIT_FOR_NEW_KEY_S):
                await self._refreshed.wait()
        return [key.public for key in self._keys if key_id in (None, key.id) and algorithm in key.algorithms]

    @property
    def _has_no_key(self) -> str:
        return f"{without_query(self._url)} has no key for signatures: RSA of {_MIN_RSA_BITS} bits or more, EC or OKP"

    async def _read(self) -> None:
        try:
            self._keys = _parse(await read_url(self._url, tls=self._tls), self._url)
        finally:
            self._read_at = trio.current_time()


def _tls_context(jaas_options: Mapping[str, str]) -> ssl.SSLContext | None:
    """Kafka takes the server's authority from `ssl.` options in `sasl.jaas.config`, and not from the listener's."""
    texts = {name: text for name, text in jaas_options.items() if name.startswith("ssl.")}
    return client_context(Settings(texts | {"ssl.endpoint.identification.algorithm": "https"})) if texts else None


def _parse(data: bytes, url: str) -> list[_Key]:
    entries = None
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        entries = json.loads(data)["keys"]
    if not isinstance(entries, list):
        raise Unreadable(f"{without_query(url)} is no JSON key set")
    keys = []
    for entry in entries:
        with suppress(jwt.PyJWTError, ValueError, KeyError, TypeError):  # a set may hold keys for other purposes
            algorithms = tuple(name for name in _ALGORITHMS[entry["kty"]] if entry.get("alg", name) == name)
            if algorithms and entry.get("use", "sig") == "sig":
                public = jwt.PyJWK(entry).key
                if entry["kty"] != "RSA" or public.key_size >= _MIN_RSA_BITS:
                    keys.append(_Key(entry.get("kid"), algorithms, public))
    return keys
