"""Connections that have not logged in yet, and SCRAM users that a check makes for itself."""

import hashlib
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from typing import NamedTuple

from odradek.broker.network.client import Client, ConnectionFailed, LoginFailed
from odradek.broker.security.client_side import ClientSecurity
from odradek.broker.security.jaas import write_options
from odradek.broker.security.sasl.scram import HASHES, NUMBERS
from odradek.conformance.connection import Connection
from odradek.conformance.created_resources import Undo
from odradek.conformance.probe import Probe
from odradek.conformance.target import CLIENT_ID
from odradek.conformance.verdicts import Blocked, NoConnection, NotSupported
from odradek.wire.messages.alter_user_scram_credentials import (
    AlterUserScramCredentialsRequest,
    AlterUserScramCredentialsResult,
    ScramCredentialDeletion,
    ScramCredentialUpsertion,
)
from odradek.wire.messages.sasl_handshake import SaslHandshakeRequest


class User(NamedTuple):
    name: str
    password: str
    mechanism: str
    is_token: bool = False


def sasl_of(t: Probe) -> ClientSecurity:
    security = t.target.security
    if security is None or security.mechanism is None:
        raise NotSupported("the target is reached without SASL")
    return security


@asynccontextmanager
async def before_login(t: Probe) -> AsyncIterator[Connection]:
    security, (host, port) = sasl_of(t), t.target.brokers[t.target.controller]
    try:
        encrypted = await security.encrypt(await t.target.network.connect(host, port), host)
    except ConnectionFailed as failure:
        raise NoConnection(str(failure)) from None
    with closing(Connection(t, t.target.controller, Client(encrypted, CLIENT_ID))) as connection:
        yield connection


async def offered(t: Probe, *wanted: str) -> str:
    """The first of these mechanisms that the target's listener has."""
    for mechanism in wanted:
        async with before_login(t) as connection:  # each is tried, as the list in a handshake's answer may be wrong
            if not (await connection.ask(SaslHandshakeRequest(mechanism=mechanism))).error_code:
                return mechanism
    raise NotSupported(f"the target's listener does not offer {' or '.join(wanted)}")


async def set_password(t: Probe, user: User, iterations: int = 4096) -> AlterUserScramCredentialsResult:
    number, salt = NUMBERS[user.mechanism], secrets.token_bytes(16)
    salted = hashlib.pbkdf2_hmac(HASHES[number], user.password.encode(), salt, iterations)
    upsertion = ScramCredentialUpsertion(
        name=user.name, mechanism=number, iterations=iterations, salt=salt, salted_password=salted
    )
    t.created.undo.append(Undo(deletion(user)))
    return t.only((await t.ask(AlterUserScramCredentialsRequest(upsertions=[upsertion]))).results)


def deletion(user: User) -> AlterUserScramCredentialsRequest:
    gone = ScramCredentialDeletion(name=user.name, mechanism=NUMBERS[user.mechanism])
    return AlterUserScramCredentialsRequest(deletions=[gone])


def made_up_user(t: Probe, mechanism: str = "SCRAM-SHA-256") -> User:
    return User(t.name("user"), secrets.token_hex(16), mechanism)


async def new_user(t: Probe, *mechanisms: str) -> User:
    user = made_up_user(t, await offered(t, *mechanisms or NUMBERS))
    t.given(await set_password(t, user), "create a SCRAM user")
    return user


def security_of(t: Probe, user: User) -> ClientSecurity:
    options = {"username": user.name, "password": user.password} | ({"tokenauth": "true"} if user.is_token else {})
    jaas = write_options(user.mechanism, options)
    return ClientSecurity(sasl_of(t).properties | {"sasl.mechanism": user.mechanism, "sasl.jaas.config": jaas})


async def can_log_in(t: Probe, user: User, broker: int | None = None) -> bool:
    address = t.target.brokers[t.target.controller if broker is None else broker]
    try:
        (await t.target.connect(address, security_of(t, user))).close()
    except LoginFailed:
        return False
    except ConnectionFailed as failure:
        raise NoConnection(str(failure)) from None
    return True


async def until_known(t: Probe, user: User) -> None:
    for broker in t.target.brokers:
        async for _ in t.attempts():
            if await can_log_in(t, user, broker):
                break
        else:
            raise Blocked("a new SCRAM user could not log in")


async def become(t: Probe, user: User) -> None:
    await until_known(t, user)
    t.go_on_as(security_of(t, user))
