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
from functools import lru_cache, partial

import msgspec

from odradek.broker.security.delegation_tokens import DelegationTokens
from odradek.broker.security.sasl.mechanism import Accepted, Challenge, Rejected, invalid_credentials
from odradek.coordinator.controller.image import MetadataImage

NUMBERS = {"SCRAM-SHA-256": 1, "SCRAM-SHA-512": 2}
HASHES = {1: "sha256", 2: "sha512"}
MIN_ITERATIONS, MAX_ITERATIONS = 4096, 16384
_MOST_DERIVED = 4096  # credentials that are kept, as each takes milliseconds to derive from its password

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

    def __init__(self, name: str, image: MetadataImage, passwords: Mapping[str, str], tokens: DelegationTokens) -> None:
        """`passwords` are those of the settings. A credential in the metadata overrides its user's."""
        self._name = name
        self._number = NUMBERS[name]
        self._hash = HASHES[self._number]
        self._image = image
        self._passwords = passwords
        self._tokens = tokens
        self._credential_for = lru_cache(maxsize=_MOST_DERIVED)(self._derive)

    async def begin(self, token: bytes) -> Challenge:
        first = self._parse(_FIRST, token)
        user = first["user"].replace("=2C", ",").replace("=3D", "=")
        extensions = dict(pair.split("=", 1) for pair in first["bare"].split(",")[2:])
        is_token = extensions.get("tokenauth", "").lower() == "true"
        credential = self._of_token(user) if is_token else self._of_user(user)
        if first["acts_as"] not in (None, first["user"]):
            raise Rejected(
                "Authentication failed: Client requested an authorization id that is different from username"
            )
        nonce = first["nonce"] + secrets.token_hex(16)
        challenge = f"r={nonce},s={base64.b64encode(credential.salt).decode()},i={credential.iterations}"
        said = f"{first['bare']},{challenge}"
        return Challenge(challenge.encode(), partial(self._end, user, is_token, credential, nonce, said))

    async def _end(
        self, user: str, is_token: bool, credential: Credential, nonce: str, said: str, token: bytes
    ) -> Accepted:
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
        reply = b"v=" + base64.b64encode(hmac.digest(credential.server_key, transcript, self._hash))
        return self._accept_token(user, reply) if is_token else Accepted(user, reply)

    def _accept_token(self, token_id: str, reply: bytes) -> Accepted:
        """Log in as the token's owner, until the expiry that the token has now."""
        tokens = self._tokens
        token = tokens.with_id(token_id)
        if token is None or token.expiry_ms < tokens.now_ms():
            raise invalid_credentials(self._name, f"the delegation token {token_id!r} has expired")
        expiry_ms = token.expiry_ms
        owner = token.owner.removeprefix("User:")
        return Accepted(owner, reply, tokens.real_ms(expiry_ms), lambda: expiry_ms < tokens.now_ms())

    def _parse(self, grammar: re.Pattern[str], token: bytes) -> re.Match[str]:
        match = grammar.fullmatch(token.decode(errors="replace"))
        if match is None:
            raise invalid_credentials(self._name, "malformed SCRAM message")
        return match

    def _of_user(self, user: str) -> Credential:
        if stored := stored_credential(self._image, self._number, user):
            return stored
        if user not in self._passwords:
            raise invalid_credentials(self._name, "unknown user")
        return self._credential_for(user, self._passwords[user].encode())

    def _of_token(self, token_id: str) -> Credential:
        """A delegation token's id stands for the user name, and its HMAC in base64 for the password."""
        if self._tokens.with_id(token_id) is None:
            raise invalid_credentials(self._name, "unknown delegation token")
        return self._credential_for(token_id, base64.b64encode(self._tokens.hmac_of(token_id)))

    def _derive(self, _user: str, password: bytes) -> Credential:
        """Salt a password. The user is part of the cache's key, so that equal passwords do not show as equal salts."""
        salt = secrets.token_bytes(16)
        salted = hashlib.pbkdf2_hmac(self._hash, password, salt, MIN_ITERATIONS)
        return make_credential(self._number, salt, MIN_ITERATIONS, salted)
