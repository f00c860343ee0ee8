"""OAUTHBEARER (RFC 7628): the client shows a JSON Web Token, and its login ends when the token does."""

import json
import re
from collections.abc import Mapping
from functools import partial
from typing import Any, NoReturn, Protocol

import jwt

from odradek.broker.network.environment import Clock
from odradek.broker.security.sasl.key_set import KeySet
from odradek.broker.security.sasl.mechanism import Accepted, Challenge, Rejected, invalid_credentials
from odradek.broker.settings.setting import BadSetting
from odradek.broker.settings.values import Settings

_FIRST = re.compile(r"n,(?:a=(?P<acts_as>[^\0,]++))?,\x01(?P<pairs>(?>(?:[A-Za-z]++=[\x20-\x7e\t\r\n]++\x01)*))\x01")
_BEARER = re.compile(r"bearer +([\w.~+/-]+=*)", re.IGNORECASE | re.ASCII)
_LATEST_S = 2**62 // 1000

Claims = Mapping[str, Any]


class BadToken(Exception):
    def __init__(self, reason: str, *, lacks_scope: str | None = None) -> None:
        super().__init__(reason)
        error = {"status": "insufficient_scope", "scope": lacks_scope} if lacks_scope else {"status": "invalid_token"}
        self.answer = json.dumps(error, separators=(", ", ":"))


class Validator(Protocol):
    user_claim: str
    leeway_s: float
    start_claims: tuple[str, ...]
    """The times that must not lie ahead."""

    async def claims(self, token: str) -> Claims:
        """Give a token's claims, having checked all but the times. Raises BadToken."""


class OAuthBearer:
    def __init__(self, validator: Validator, clock: Clock) -> None:
        self._validator = validator
        self._clock = clock

    async def begin(self, token: bytes) -> Accepted | Challenge:
        first = _FIRST.fullmatch(token.decode(errors="replace"))
        pairs = dict(pair.split("=", 1) for pair in first["pairs"].split("\x01")[:-1]) if first else {}
        bearer = _BEARER.fullmatch(pairs.get("auth", ""))
        if first is None or bearer is None:
            raise invalid_credentials("OAUTHBEARER", "malformed OAUTHBEARER message")
        try:
            accepted = self._accept(await self._validator.claims(bearer[1]))
        except BadToken as error:  # the client is told, and must acknowledge it before the exchange fails
            return Challenge(error.answer.encode(), partial(_fail, Rejected(error.answer, str(error))))
        if first["acts_as"] not in (None, accepted.user):
            raise Rejected(
                f"Authentication failed: Client requested an authorization id ({_quoted(first['acts_as'])}) "
                f"that is different from the token's principal name ({_quoted(accepted.user)})"
            )
        return accepted

    def _accept(self, claims: Claims) -> Accepted:
        now_s, leeway_s = self._clock.now_ms() / 1000, self._validator.leeway_s
        expires_s = _time(claims, "exp")
        if expires_s + leeway_s <= now_s:
            raise BadToken("the token has expired")
        if any(_time(claims, name) > now_s + leeway_s for name in self._validator.start_claims if name in claims):
            raise BadToken("the token is not valid yet")
        user = claims.get(self._validator.user_claim)
        if not isinstance(user, str) or not user.strip() or not user.isprintable():
            raise BadToken(f"the token's claim {self._validator.user_claim} names no user")
        return Accepted(user, expires_at_ms=round(expires_s * 1000))


async def _fail(rejected: Rejected, _acknowledgement: bytes) -> NoReturn:
    raise rejected


def _quoted(name: str) -> str:
    return repr(name[:100])[1:-1]


def _time(claims: Claims, name: str) -> float:
    value = claims.get(name)
    if not isinstance(value, int | float) or not abs(value) < _LATEST_S:
        raise BadToken(f"the token's claim {name} is no time")
    return value


class Signed:
    """Tokens that an OAuth server has signed (KIP-768)."""

    start_claims: tuple[str, ...] = ("nbf",)

    def __init__(self, settings: Settings, keys: KeySet) -> None:
        """Raises BadSetting. One server signs tokens for many services, so its signature alone proves too little."""
        for claim in ("audience", "issuer"):
            expected, waiver = f"sasl.oauthbearer.expected.{claim}", f"sasl.oauthbearer.allow.unverified.{claim}"
            if not settings[expected] and not settings[waiver]:
                raise BadSetting(f"OAUTHBEARER needs {expected}. To take tokens with any {claim}, set {waiver}=true")
        self.user_claim: str = settings["sasl.oauthbearer.sub.claim.name"]
        self.leeway_s: float = settings["sasl.oauthbearer.clock.skew.seconds"]
        self._audience = list(settings["sasl.oauthbearer.expected.audience"]) or None
        self._issuer = settings["sasl.oauthbearer.expected.issuer"]
        self._keys = keys

    async def claims(self, token: str) -> Claims:
        try:
            header = jwt.get_unverified_header(token)
            keys = await self._keys.find(header.get("kid"), header.get("alg"))
            for key in keys:
                try:
                    claims: Claims = jwt.decode(
                        token,
                        key,
                        algorithms=[header["alg"]],
                        audience=self._audience,
                        issuer=self._issuer,
                        options={
                            "verify_aud": self._audience is not None,
                            "verify_exp": False,
                            "verify_iat": False,
                            "verify_nbf": False,
                        },
                    )
                except jwt.InvalidSignatureError:
                    continue
                _time(claims, "iat")
                return claims
        except (jwt.PyJWTError, ValueError, TypeError, RecursionError) as error:
            raise BadToken(f"the token is refused: {type(error).__name__}") from None
        raise BadToken("no key of the key set has signed the token")


class Unsigned:
    """Tokens that anybody can write, for development (KIP-255)."""

    start_claims: tuple[str, ...] = ("iat", "nbf")

    def __init__(self, options: Mapping[str, str]) -> None:
        self.user_claim = options.get("unsecuredValidatorPrincipalClaimName", "sub")
        self._scope_claim = options.get("unsecuredValidatorScopeClaimName", "scope")
        self._scopes = options.get("unsecuredValidatorRequiredScope", "").split()
        leeway_ms = options.get("unsecuredValidatorAllowableClockSkewMs", "0")
        if not re.fullmatch("[0-9]{1,18}", leeway_ms):
            raise BadSetting("unsecuredValidatorAllowableClockSkewMs in sasl.jaas.config must be a number")
        self.leeway_s = int(leeway_ms) / 1000

    async def claims(self, token: str) -> Claims:
        try:
            if jwt.get_unverified_header(token).get("alg") != "none" or not token.endswith("."):
                raise BadToken("the token is signed, and this listener has no keys")
            claims: Claims = jwt.decode(token, options={"verify_signature": False})
        except (jwt.PyJWTError, ValueError, TypeError, RecursionError) as error:
            raise BadToken(f"the token is refused: {type(error).__name__}") from None
        granted = claims.get(self._scope_claim)
        granted = granted.split() if isinstance(granted, str) else granted if isinstance(granted, list) else []
        if not all(scope in granted for scope in self._scopes):
            raise BadToken("the token lacks a required scope", lacks_scope=f"[{', '.join(self._scopes)}]")
        return claims
