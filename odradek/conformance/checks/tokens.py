"""Delegation tokens (KIP-48). Each check issues short-lived tokens to the user that it runs as, and removes them."""

from base64 import b64encode
from functools import partial

from odradek.broker.security.sasl.scram import NUMBERS
from odradek.conformance.check import check
from odradek.conformance.created_resources import Undo
from odradek.conformance.drivers.logins import User, become, can_log_in, new_user, offered, sasl_of
from odradek.conformance.drivers.rules import A_USER_WITHOUT_RIGHTS, needs_no_cluster_rights, possible_user
from odradek.conformance.matching import SOME_TEXT, between, one_of
from odradek.conformance.probe import Probe
from odradek.conformance.verdicts import NotSupported
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.create_delegation_token import (
    CreatableRenewers,
    CreateDelegationTokenRequest,
    CreateDelegationTokenResponse,
)
from odradek.wire.messages.describe_delegation_token import DescribeDelegationTokenOwner, DescribeDelegationTokenRequest
from odradek.wire.messages.expire_delegation_token import ExpireDelegationTokenRequest
from odradek.wire.messages.renew_delegation_token import RenewDelegationTokenRequest

_CREATE, _RENEW, _EXPIRE, _DESCRIBE = _ALL = [
    f"{verb}DelegationToken" for verb in ("Create", "Renew", "Expire", "Describe")
]
_LOGINS = "SaslHandshake 1, SaslAuthenticate 1+"
_LIFETIME_MS = 600_000


async def _ask_for_token(t: Probe, request: CreateDelegationTokenRequest) -> CreateDelegationTokenResponse:
    sasl_of(t)
    request.max_lifetime_ms = _LIFETIME_MS
    token = await t.ask(request)
    if token.error_code == ErrorCode.DELEGATION_TOKEN_AUTH_DISABLED:
        raise NotSupported("the target has no delegation.token.secret.key")
    if token.hmac:
        t.created.undo.append(Undo(_removal(token)))
    return token


async def _new_token(t: Probe, renewer: str | None = None) -> CreateDelegationTokenResponse:
    renewers = [CreatableRenewers(principal_type="User", principal_name=renewer)] if renewer else []
    return t.given(await _ask_for_token(t, CreateDelegationTokenRequest(renewers=renewers)), "create a token")


def _removal(token: CreateDelegationTokenResponse) -> ExpireDelegationTokenRequest:
    return ExpireDelegationTokenRequest(hmac=token.hmac, expiry_time_period_ms=-1)


async def _remove(t: Probe, token: CreateDelegationTokenResponse) -> None:
    """Kafka's controller can fail to find a new token that a broker already serves."""
    await t.eventually(partial(t.ask, _removal(token)))


async def _holder_of(t: Probe, token: CreateDelegationTokenResponse) -> User:
    return User(token.token_id, b64encode(token.hmac).decode(), await offered(t, *NUMBERS), is_token=True)


async def _expect_not_allowed(t: Probe) -> None:
    refused = ErrorCode.DELEGATION_TOKEN_REQUEST_NOT_ALLOWED
    t.expect(await t.ask(CreateDelegationTokenRequest(max_lifetime_ms=1)), refused, token_id="")
    t.expect(await t.ask(RenewDelegationTokenRequest()), refused, expiry_timestamp_ms=-1)
    t.expect(await t.ask(ExpireDelegationTokenRequest()), refused, expiry_timestamp_ms=-1)
    t.expect(await t.ask(DescribeDelegationTokenRequest()), refused, tokens=[])


@check(*_ALL)
async def without_a_login(t: Probe) -> None:
    "Over PLAINTEXT every request about tokens gets DELEGATION_TOKEN_REQUEST_NOT_ALLOWED."
    if t.target.security is not None and t.target.security.protocol != "PLAINTEXT":
        raise NotSupported("the target is reached with TLS or SASL")
    await _expect_not_allowed(t)


@check(_CREATE, _DESCRIBE, needs=_EXPIRE, broker_wide=True)
async def life_of_a_token(t: Probe) -> None:
    "A token is found by its renewer's name, as it was issued, until it is removed."
    renewer = t.name("user")
    token = t.expect(await _new_token(t, renewer), principal_type="User", token_id=SOME_TEXT)
    t.equal("lifetime", token.max_timestamp_ms - token.issue_timestamp_ms, between(1, _LIFETIME_MS))
    t.equal("expiry", token.expiry_timestamp_ms, between(token.issue_timestamp_ms, token.max_timestamp_ms))
    owners = [DescribeDelegationTokenOwner(principal_type="User", principal_name=renewer)]

    async def described() -> list[tuple[str, bool, int]]:
        found = t.expect(await t.ask(DescribeDelegationTokenRequest(owners=owners))).tokens
        return [(each.token_id, each.hmac == token.hmac, each.expiry_timestamp) for each in found]

    await t.becomes("tokens", described, [(token.token_id, True, token.expiry_timestamp_ms)])
    await _remove(t, token)
    await t.becomes("tokens after the removal", described, [])


@check(_RENEW, _EXPIRE, needs=_CREATE, broker_wide=True)
async def moving_the_expiry(t: Probe) -> None:
    "No period moves the expiry past the maximum, and after the expiry both APIs get DELEGATION_TOKEN_EXPIRED."
    token = await _new_token(t)
    later = ExpireDelegationTokenRequest(hmac=token.hmac, expiry_time_period_ms=2 * _LIFETIME_MS)
    await t.eventually(partial(t.ask, later), expiry_timestamp_ms=token.max_timestamp_ms)
    renewal = RenewDelegationTokenRequest(hmac=token.hmac, renew_period_ms=2 * _LIFETIME_MS)
    t.expect(await t.ask(renewal), expiry_timestamp_ms=between(token.expiry_timestamp_ms, token.max_timestamp_ms))
    at_once = ExpireDelegationTokenRequest(hmac=token.hmac, expiry_time_period_ms=0)
    await t.eventually(partial(t.ask, at_once), ErrorCode.DELEGATION_TOKEN_EXPIRED)
    t.expect(await t.ask(renewal), ErrorCode.DELEGATION_TOKEN_EXPIRED)


@check(_RENEW, _EXPIRE)
async def unknown_hmac(t: Probe) -> None:
    "An HMAC of no token gets DELEGATION_TOKEN_NOT_FOUND, or DELEGATION_TOKEN_AUTH_DISABLED without a secret key."
    sasl_of(t)
    refused = one_of(ErrorCode.DELEGATION_TOKEN_NOT_FOUND, ErrorCode.DELEGATION_TOKEN_AUTH_DISABLED)
    t.expect(await t.ask(RenewDelegationTokenRequest(hmac=bytes(64))), refused)
    t.expect(await t.ask(ExpireDelegationTokenRequest(hmac=bytes(64))), refused)


@check(_CREATE, needs=_EXPIRE, broker_wide=True)
async def renewers_are_users(t: Probe) -> None:
    "A renewer of another type than User gets INVALID_PRINCIPAL_TYPE."
    request = CreateDelegationTokenRequest(renewers=[CreatableRenewers(principal_type="Group", principal_name="g")])
    t.expect(await _ask_for_token(t, request), ErrorCode.INVALID_PRINCIPAL_TYPE)


@check(_RENEW, _EXPIRE, needs=f"{_CREATE}, AlterUserScramCredentials, {_LOGINS}", broker_wide=True)
async def somebody_elses(t: Probe) -> None:
    "A user who is neither owner nor renewer gets DELEGATION_TOKEN_OWNER_MISMATCH."
    token = await _new_token(t)
    await become(t, await new_user(t))
    refused = ErrorCode.DELEGATION_TOKEN_OWNER_MISMATCH
    await t.eventually(partial(t.ask, RenewDelegationTokenRequest(hmac=token.hmac)), refused)
    t.expect(await t.ask(_removal(token)), refused)


@check(f"{_CREATE} 3+", needs=f"{_EXPIRE}, {A_USER_WITHOUT_RIGHTS}", broker_wide=True)
async def for_another_owner(t: Probe) -> None:
    "Without CreateTokens on the owner, a token for another user gets DELEGATION_TOKEN_AUTHORIZATION_FAILED."
    await become(t, await possible_user(t))
    await needs_no_cluster_rights(t)
    request = CreateDelegationTokenRequest(owner_principal_type="User", owner_principal_name=t.name("user"))
    t.expect(await _ask_for_token(t, request), ErrorCode.DELEGATION_TOKEN_AUTHORIZATION_FAILED)


@check(_CREATE, needs=f"{_EXPIRE}, {_LOGINS}", broker_wide=True)
async def login(t: Probe) -> None:
    "A token logs in by SCRAM with its own HMAC only, and only until it is removed."
    token = await _new_token(t)
    holder = await _holder_of(t, token)
    await t.becomes("a login with the HMAC succeeds", partial(can_log_in, t, holder), True)
    t.equal("a login with another succeeds", await can_log_in(t, holder._replace(password="wrong")), False)
    await _remove(t, token)
    await t.becomes("a login after the removal succeeds", partial(can_log_in, t, holder), False)


@check(*_ALL, needs=_LOGINS, broker_wide=True)
async def logged_in_by_token(t: Probe) -> None:
    "After a login by token, every request about tokens gets DELEGATION_TOKEN_REQUEST_NOT_ALLOWED."
    await become(t, await _holder_of(t, await _new_token(t)))
    await _expect_not_allowed(t)
