"""The public keys of an OAuth server (RFC 7517), read again as it rotates them."""

import json
import logging
from contextlib import suppress
from typing import Any, NamedTuple

import jwt
import trio

from odradek.broker.security.sasl.web import Unreadable, check_url, read_url
from odradek.broker.settings.setting import BadSetting
from odradek.broker.settings.values import Settings

_URL = "sasl.oauthbearer.jwks.endpoint.url"
_SHORTEST_PAUSE_S = 1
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
    def __init__(self, settings: Settings, log: logging.Logger) -> None:
        self._url: str = settings[_URL]
        check_url(_URL, self._url)
        self._lifetime_s = settings["sasl.oauthbearer.jwks.endpoint.refresh.ms"] / 1000
        self._log = log
        self._keys: list[_Key] = []
        self._read_at = 0.0
        self._reading = trio.Lock()

    async def load(self) -> None:
        """Raises BadSetting, and then keeps the keys that it had."""
        try:
            self._keys = _parse(await read_url(self._url), self._url)
        except Unreadable as error:
            raise BadSetting(f"{_URL}: {error}") from None
        finally:
            self._read_at = trio.current_time()

    async def find(self, key_id: object, algorithm: object) -> list[Any]:
        """The keys that may have signed such a token. An unknown id has the set read again, but not too often."""
        if self._is_due(key_id):
            async with self._reading:
                try:
                    if self._is_due(key_id):
                        await self.load()
                except BadSetting as error:
                    self._log.warning("Going on with the old keys: %s", error)
        return [key.public for key in self._keys if key_id in (None, key.id) and algorithm in key.algorithms]

    def _is_due(self, key_id: object) -> bool:
        age_s = trio.current_time() - self._read_at
        is_known = any(key_id in (None, key.id) for key in self._keys)
        return age_s > self._lifetime_s or (not is_known and age_s > _SHORTEST_PAUSE_S)


def _parse(data: bytes, url: str) -> list[_Key]:
    keys = []
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        for entry in json.loads(data)["keys"]:
            with suppress(jwt.PyJWTError, ValueError, KeyError, TypeError):  # a set may hold keys for other purposes
                algorithms = tuple(name for name in _ALGORITHMS[entry["kty"]] if entry.get("alg", name) == name)
                if algorithms and entry.get("use", "sig") == "sig":
                    keys.append(_Key(entry.get("kid"), algorithms, jwt.PyJWK(entry).key))
    if not keys:
        raise Unreadable(f"{url} is no JSON key set with an RSA, EC or OKP key for signatures")
    return keys
