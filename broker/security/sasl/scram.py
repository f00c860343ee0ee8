"""SCRAM (RFC 5802): the client proves that it knows a password which the broker never sees and does not store.

A library that keeps to the RFC cannot stand in for Kafka. Kafka applies no SASLprep, and it takes the short salts that
admin clients send and the doubled nonce of librdkafka before 2.6.1.
"""

import base64
import hashlib
import hmac
import re
import secrets
from collections.abc import Mapping
from functools import partial

import msgspec

from odradek.broker.security.sasl.mechanism import Accepted, Challenge, Rejected, invalid_credentials
from odradek.coordinator.controller.image import MetadataImage

NUMBERS = {"SCRAM-SHA-256": 1, "SCRAM-SHA-512": 2}
HASHES = {1: "sha256", 2: "sha512"}
MIN_ITERATIONS, MAX_ITERATIONS = 4096, 16384

# Nothing backtracks. A repeated group is atomic rather than possessive, which Python 3.11.2 (Debian 12) gets wrong.
_NAME = r"(?>(?:[^\0=,]++|=2C|=3D)+)"
_NONCE = r"[\x21-\x2b\x2d-\x7e]++"
BASE64 = r"(?>(?:[A-Za-z0-9+/]{4})*)(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?"
_EXTENSIONS = r"(?>(?:,(?!p=)[A-Za-z]++=[^\0,]++)*)"
_FIRST = re.compile(rf"n,(?:a=(?P<acts_as>{_NAME}))?,(?P<bare>n=(?P<user>{_NAME}),r=(?P<nonce>{_NONCE}){_EXTENSIONS})")
_FINAL = re.compile(rf"(?P<signed>c={BASE64},r=(?P<nonce>{_NONCE}){_EXTENSIONS}),p=(?P<proof>{BASE64})")


class Credential(msgspec.Struct, frozen=True):
    """What the broker stores of a password: enough to check a proof, and not enough to make one."""

    salt: bytes
    iterations: int
    stored_key: bytes
    server_key: bytes


def section_of(number: int) -> str:
    """Where the metadata keeps one mechanism's credentials, by user name."""
    return f"scram-{HASHES[number]}"


def make_credential(number: int, salt: bytes, iterations: int, salted_password: bytes) -> Credential:
    name = HASHES[number]
    stored_key = hashlib.new(name, hmac.digest(salted_password, b"Client Key", name)).digest()
    return Credential(salt, iterations, stored_key, hmac.digest(salted_password, b"Server Key", name))


def stored_credential(image: MetadataImage, number: int, user: str) -> Credential | None:
    stored = image.extras.get(section_of(number), {}).get(user)
    return None if stored is None else msgspec.msgpack.decode(stored, type=Credential)


class Scram:
    """The server's side of SCRAM.

    Salts and nonces come from the system, never from a seeded generator: they must not be guessable.
    """

    def __init__(self, name: str, image: MetadataImage, passwords: Mapping[str, str]) -> None:
        """`passwords` are those of the settings. A credential in the metadata overrides its user's."""
        self._name = name
        self._number = NUMBERS[name]
        self._hash = HASHES[self._number]
        self._image = image
        self._passwords = passwords
        self._derived: dict[str, Credential] = {}

    async def begin(self, token: bytes) -> Challenge:
        first = self._parse(_FIRST, token)
        user = first["user"].replace("=2C", ",").replace("=3D", "=")
        credential = stored_credential(self._image, self._number, user) or self._from_settings(user)
        if credential is None or ",tokenauth=true" in first["bare"].lower():
            raise invalid_credentials(self._name, "unknown user, or a delegation token")
        if first["acts_as"] not in (None, first["user"]):
            raise Rejected(
                "Authentication failed: Client requested an authorization id that is different from username"
            )
        nonce = first["nonce"] + secrets.token_hex(16)
        challenge = f"r={nonce},s={base64.b64encode(credential.salt).decode()},i={credential.iterations}"
        return Challenge(
            challenge.encode(), partial(self._end, user, credential, nonce, f"{first['bare']},{challenge}")
        )

    async def _end(self, user: str, credential: Credential, nonce: str, said: str, token: bytes) -> Accepted:
        final = self._parse(_FINAL, token)
        if not final["nonce"].endswith(nonce):
            raise invalid_credentials(self._name, "wrong nonce")
        transcript = f"{said},{final['signed']}".encode()
        signature = hmac.digest(credential.stored_key, transcript, self._hash)
        proof = base64.b64decode(final["proof"])
        client_key = bytes(a ^ b for a, b in zip(proof, signature, strict=False))
        is_right = hmac.compare_digest(hashlib.new(self._hash, client_key).digest(), credential.stored_key)
        if not is_right or len(proof) != len(signature):
            raise invalid_credentials(self._name, f"wrong password for {user!r}")
        return Accepted(user, b"v=" + base64.b64encode(hmac.digest(credential.server_key, transcript, self._hash)))

    def _parse(self, grammar: re.Pattern[str], token: bytes) -> re.Match[str]:
        match = grammar.fullmatch(token.decode(errors="replace"))
        if match is None:
            raise invalid_credentials(self._name, "malformed SCRAM message")
        return match

    def _from_settings(self, user: str) -> Credential | None:
        if user in self._passwords and user not in self._derived:
            salt = secrets.token_bytes(16)
            salted = hashlib.pbkdf2_hmac(self._hash, self._passwords[user].encode(), salt, MIN_ITERATIONS)
            self._derived[user] = make_credential(self._number, salt, MIN_ITERATIONS, salted)
        return self._derived.get(user)
