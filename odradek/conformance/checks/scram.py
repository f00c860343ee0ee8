"""SCRAM credentials (KIP-554). Each check makes users of its own, and removes them."""

from functools import partial

from odradek.conformance.check import check
from odradek.conformance.drivers.logins import User, can_log_in, deletion, made_up_user, new_user, set_password
from odradek.conformance.probe import Probe
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.describe_user_scram_credentials import (
    CredentialInfo,
    DescribeUserScramCredentialsRequest,
    DescribeUserScramCredentialsResult,
    UserName,
)

_BOTH = ("AlterUserScramCredentials", "DescribeUserScramCredentials")


async def _describe(t: Probe, user: User, times: int = 1) -> DescribeUserScramCredentialsResult:
    request = DescribeUserScramCredentialsRequest(users=[UserName(name=user.name)] * times)
    return t.only(t.expect(await t.ask(request)).results)


@check(*_BOTH)
async def life_of_a_credential(t: Probe) -> None:
    "A credential is described by its mechanism and iterations until it is deleted."
    user = made_up_user(t, "SCRAM-SHA-512")
    t.expect(await set_password(t, user, 5000), user=user.name)
    await t.eventually(partial(_describe, t, user), credential_infos=[CredentialInfo(mechanism=2, iterations=5000)])
    t.expect(t.only((await t.ask(deletion(user))).results))
    await t.eventually(partial(_describe, t, user), ErrorCode.RESOURCE_NOT_FOUND, credential_infos=[])


@check("AlterUserScramCredentials")
async def iterations(t: Probe) -> None:
    "Fewer than 4,096 iterations, or more than 16,384, get UNACCEPTABLE_CREDENTIAL."
    for count in (4095, 16385):
        t.expect(await set_password(t, made_up_user(t), count), ErrorCode.UNACCEPTABLE_CREDENTIAL)


@check("AlterUserScramCredentials")
async def deleting_nothing(t: Probe) -> None:
    "Deleting a credential that does not exist gets RESOURCE_NOT_FOUND."
    t.expect(t.only((await t.ask(deletion(made_up_user(t)))).results), ErrorCode.RESOURCE_NOT_FOUND)


@check("AlterUserScramCredentials")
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


@check("AlterUserScramCredentials", needs="SaslHandshake 1, SaslAuthenticate 1+")
async def login_with_sha_256(t: Probe) -> None:
    "A new SCRAM-SHA-256 user gets in with the right password only, and only until deleted."
    await _check_logins(t, "SCRAM-SHA-256")


@check("AlterUserScramCredentials", needs="SaslHandshake 1, SaslAuthenticate 1+")
async def login_with_sha_512(t: Probe) -> None:
    "A new SCRAM-SHA-512 user gets in with the right password only, and only until deleted."
    await _check_logins(t, "SCRAM-SHA-512")
