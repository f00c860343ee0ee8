"""A broker's view of the delegation tokens (KIP-48). Kafka's counterpart is `DelegationTokenManager`.

A token's password is the HMAC of its id under the secret key. So brokers that share the key agree on it, and the
metadata holds no secret.
"""

import hashlib
import hmac

from odradek.broker.network.environment import Clock
from odradek.broker.settings.values import Settings
from odradek.coordinator.controller.image import MetadataDelta, MetadataImage
from odradek.coordinator.controller.tokens import SECTION, Token, stored_token


class DelegationTokens:
    def __init__(self, settings: Settings, image: MetadataImage, clock: Clock) -> None:
        self._key: bytes = (settings["delegation.token.secret.key"] or "").encode()
        self._image = image
        self._clock = clock
        self._ids: dict[bytes, str] = {}  # by a digest of the HMAC, so that the time of a look-up tells nothing of it

    @property
    def is_enabled(self) -> bool:
        return bool(self._key)

    def hmac_of(self, token_id: str) -> bytes:
        return hmac.digest(self._key, token_id.encode(), "sha512")

    def with_id(self, token_id: str) -> Token | None:
        return stored_token(self._image, token_id) if self.is_enabled else None

    def id_of(self, password: bytes) -> str | None:
        """The id of the token that has this HMAC."""
        return self._ids.get(hashlib.sha256(password).digest())

    def now_ms(self) -> int:
        """The time on the ageing clock, on which the deadlines of tokens lie."""
        return self._clock.now_ms() + self._image.ageing.total_ms

    def real_ms(self, deadline_ms: int) -> int:
        """When a deadline falls on the real clock, which is the one that clients have."""
        return deadline_ms - self._image.ageing.total_ms

    def follow(self, delta: MetadataDelta) -> None:
        for section, token_id in delta.extras:
            if section == SECTION:
                digest = hashlib.sha256(self.hmac_of(token_id)).digest()
                if token_id in self._image.extras.get(SECTION, {}):
                    self._ids[digest] = token_id
                else:
                    self._ids.pop(digest, None)
