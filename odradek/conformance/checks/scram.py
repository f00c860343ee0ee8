"""SCRAM credentials (KIP-554). Each check makes users of its own, and removes them."""

import hashlib
import hmac
import secrets
from base64 import b64decode, b64encode
from collections.abc import Callable
from functools import partial

from odradek.conformance.check import check
from odradek.conformance.drivers.logins import (
    User,
    before_login,
    can_log_in,
    deletion,
    made_up_user,
    new_user,
    set_password,
    until_known,
)
from odradek.conformance.probe import Probe
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.describe_user_scram_credentials import (
    CredentialInfo,
    DescribeUserScramCredentialsRequest,
    DescribeUserScramCredentialsResult,
    UserName,
)
from odradek.wire.messages.sasl_authenticate import SaslAuthenticateRequest, SaslAuthenticateResponse
from odradek.wire.messages.sasl_handshake import SaslHandshakeRequest

_BOTH = ("AlterUserScramCredentials", "DescribeUserScramCredentials")


async def _describe(t: Probe, user: User, times: int = 1) -> DescribeUserScramCredentialsResult:
    request = DescribeUserScramCredentialsRequest(users=[UserName(name=user.name)] * times)
    return t.only(t.expect(await t.ask(request)).results)


@check(*_BOTH, broker_wide=True)
async def life_of_a_credential(t: Probe) -> None:
    "A credential is described by its mechanism and iterations until it is deleted."
    user = made_up_user(t, "SCRAM-SHA-512")
    t.expect(await set_password(t, user, 5000), user=user.name)
    await t.eventually(partial(_describe, t, user), credential_infos=[CredentialInfo(mechanism=2, iterations=5000)])
    t.expect(t.only((await t.ask(deletion(user))).results))
    await t.eventually(partial(_describe, t, user), ErrorCode.RESOURCE_NOT_FOUND, credential_infos=[])


@check("AlterUserScramCredentials", broker_wide=True)
async def iterations(t: Probe) -> None:
    "Fewer than 4,096 iterations, or more than 16,384, get UNACCEPTABLE_CREDENTIAL."
    for count in (4095, 16385):
        t.expect(await set_password(t, made_up_user(t), count), ErrorCode.UNACCEPTABLE_CREDENTIAL)


@check("AlterUserScramCredentials", broker_wide=True)
async def deleting_nothing(t: Probe) -> None:
    "Deleting a credential that does not exist gets RESOURCE_NOT_FOUND."
    t.expect(t.only((await t.ask(deletion(made_up_user(t)))).results), ErrorCode.RESOURCE_NOT_FOUND)


@check("AlterUserScramCredentials", broker_wide=True)
async def invalid_changes(t: Probe) -> None:
    "An unknown mechanism gets UNSUPPORTED_SASL_MECHANISM, and two changes to one user DUPLICATE_RESOURCE."
    request = deletion(made_up_user(t))
    request.deletions[0].mechanism = 0
    t.expect(t.only((await t.ask(request)).results), ErrorCode.UNSUPPORTED_SASL_MECHANISM)
    user = made_up_user(t)
    t.given(await set_password(t, user), "create a SCRAM user")
    request = deletion(user)
    request.deletions *= 2
    t.expect(t.only((await t.ask(request)).results), ErrorCode.DUPLICATE_RESOURCE)


@check("DescribeUserScramCredentials")
async def user_named_twice(t: Probe) -> None:
    "A user who is asked for twice gets one result, with DUPLICATE_RESOURCE."
    t.expect(await _describe(t, made_up_user(t), times=2), ErrorCode.DUPLICATE_RESOURCE)


async def _check_logins(t: Probe, mechanism: str) -> None:
    user = await new_user(t, mechanism)
    await t.becomes("a login with the password succeeds", partial(can_log_in, t, user), True)
    t.equal("a login with another password succeeds", await can_log_in(t, user._replace(password="wrong")), False)
    t.expect(t.only((await t.ask(deletion(user))).results))
    await t.becomes("a login after the deletion succeeds", partial(can_log_in, t, user), False)


@check("AlterUserScramCredentials", needs="SaslHandshake 1, SaslAuthenticate 1+", broker_wide=True)
async def login_with_sha_256(t: Probe) -> None:
    "A new SCRAM-SHA-256 user gets in with the right password only, and only until deleted."
    await _check_logins(t, "SCRAM-SHA-256")


@check("AlterUserScramCredentials", needs="SaslHandshake 1, SaslAuthenticate 1+", broker_wide=True)
async def login_with_sha_512(t: Probe) -> None:
    "A new SCRAM-SHA-512 user gets in with the right password only, and only until deleted."
    await _check_logins(t, "SCRAM-SHA-512")


@check("SaslAuthenticate 1+", needs="SaslHandshake 1, AlterUserScramCredentials", broker_wide=True)
async def nonce_must_be_the_brokers(t: Probe) -> None:
    "A proof over a nonce that does not end with the broker's gets SASL_AUTHENTICATION_FAILED."
    user = await new_user(t, "SCRAM-SHA-256")
    await until_known(t, user)
    t.expect(await _log_in_with_nonce(t, user, lambda nonce: nonce))
    t.expect(await _log_in_with_nonce(t, user, lambda nonce: nonce[:-1]), ErrorCode.SASL_AUTHENTICATION_FAILED)


async def _log_in_with_nonce(t: Probe, user: User, change: Callable[[str], str]) -> SaslAuthenticateResponse:
    """The exchange of RFC 5802, by hand since no library would change the nonce. The proof is right all the same."""
    async with before_login(t) as connection:
        t.given(await connection.ask(SaslHandshakeRequest(mechanism=user.mechanism)), "choose SCRAM")
        first = f"n={user.name},r={secrets.token_hex(8)}"
        answer = await connection.ask(SaslAuthenticateRequest(auth_bytes=f"n,,{first}".encode()))
        challenge = t.given(answer, "begin a login").auth_bytes.decode()
        told = dict(part.split("=", 1) for part in challenge.split(","))
        final = f"c=biws,r={change(told['r'])}"
        salted = hashlib.pbkdf2_hmac("sha256", user.password.encode(), b64decode(told["s"]), int(told["i"]))
        key = hmac.digest(salted, b"Client Key", "sha256")
        signature = hmac.digest(hashlib.sha256(key).digest(), f"{first},{challenge},{final}".encode(), "sha256")
        proof = b64encode(bytes(a ^ b for a, b in zip(key, signature, strict=True))).decode()
        return await connection.ask(SaslAuthenticateRequest(auth_bytes=f"{final},p={proof}".encode()))
