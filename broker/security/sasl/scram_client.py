"""The client's half of SCRAM (RFC 5802). As in Kafka, name and password count as they are typed, with no SASLprep."""

import base64
import hashlib
import hmac
import re
import secrets
from collections.abc import Awaitable, Callable

from odradek.broker.network.interfaces import LoginFailed
from odradek.broker.security.sasl.scram import BASE64, HASHES, MIN_ITERATIONS, NUMBERS, make_credential

_MOST_ITERATIONS = 1_000_000  # far above Kafka's limit, and still no way for a broker to keep us busy
_CHALLENGE = re.compile(rf"r=(?P<nonce>[^,]+),s=(?P<salt>{BASE64}),i=(?P<iterations>[0-9]{{1,9}})(?:,.*)?")


class ScramClient:
    def __init__(self, mechanism: str, user: str, password: str, *, is_token: bool = False) -> None:
        """For a delegation token, the user is its id and the password its HMAC in base64."""
        self._extensions = ",tokenauth=true" if is_token else ""
        self._number = NUMBERS[mechanism]
        self._user = user.replace("=", "=3D").replace(",", "=2C")
        self._password = password.encode()

    async def prove(self, ask: Callable[[bytes], Awaitable[bytes]]) -> None:
        """Run the client's side of the exchange.

        Raises LoginFailed, also if the broker cannot prove that it holds this user's credential.
        """
        nonce = secrets.token_hex(16)
        first = f"n={self._user},r={nonce}{self._extensions}"
        challenge = _CHALLENGE.fullmatch((await ask(f"n,,{first}".encode())).decode(errors="replace"))
        if challenge is None or not challenge["nonce"].startswith(nonce):
            raise LoginFailed("the broker's SCRAM challenge is malformed, or does not repeat our nonce")
        salt, iterations = base64.b64decode(challenge["salt"]), int(challenge["iterations"])
        if not MIN_ITERATIONS <= iterations <= _MOST_ITERATIONS:
            raise LoginFailed(
                f"the broker asks for {iterations} SCRAM iterations: expected {MIN_ITERATIONS} to {_MOST_ITERATIONS}"
            )
        digest = HASHES[self._number]
        salted = hashlib.pbkdf2_hmac(digest, self._password, salt, iterations)
        credential = make_credential(self._number, salt, iterations, salted)
        final = f"c=biws,r={challenge['nonce']}"  # biws is the header "n,," in base64
        transcript = f"{first},{challenge[0]},{final}".encode()
        client_key = hmac.digest(salted, b"Client Key", digest)
        signature = hmac.digest(credential.stored_key, transcript, digest)
        proof = bytes(a ^ b for a, b in zip(client_key, signature, strict=True))
        verdict = await ask(f"{final},p=".encode() + base64.b64encode(proof))
        expected = b"v=" + base64.b64encode(hmac.digest(credential.server_key, transcript, digest))
        if not hmac.compare_digest(verdict.partition(b",")[0], expected):
            raise LoginFailed("the broker's SCRAM signature is wrong: it does not hold this user's credential")
