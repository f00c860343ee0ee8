"""Logging in. Most of these need a target that is reached with SASL."""

from odradek.conformance.check import check
from odradek.conformance.connection import framed
from odradek.conformance.drivers.logins import before_login, offered, sasl_of
from odradek.conformance.matching import SOME_TEXT, including, other_than
from odradek.conformance.probe import Probe
from odradek.conformance.verdicts import NotSupported
from odradek.wire.errors import ErrorCode
from odradek.wire.frames import SIZE
from odradek.wire.messages.api_versions import ApiVersionsRequest
from odradek.wire.messages.metadata import MetadataRequest
from odradek.wire.messages.sasl_authenticate import SaslAuthenticateRequest
from odradek.wire.messages.sasl_handshake import SaslHandshakeRequest


def _handshake(t: Probe) -> SaslHandshakeRequest:
    return SaslHandshakeRequest(mechanism=sasl_of(t).mechanism or "")


@check("SaslHandshake")
async def handshake(t: Probe) -> None:
    "ApiVersions is answered before login, and the handshake lists the enabled mechanisms."
    async with before_login(t) as connection:
        t.expect(await connection.ask(ApiVersionsRequest(), 0))
        t.expect(await connection.ask(_handshake(t)), mechanisms=including(sasl_of(t).mechanism))


@check("SaslHandshake")
async def unknown_mechanism(t: Probe) -> None:
    "An unknown mechanism gets UNSUPPORTED_SASL_MECHANISM with the list, and the connection is closed."
    async with before_login(t) as connection:
        response = await connection.ask(SaslHandshakeRequest(mechanism="NO-SUCH-THING"))
        t.expect(response, ErrorCode.UNSUPPORTED_SASL_MECHANISM, mechanisms=including(sasl_of(t).mechanism))
        await connection.expect_closed()


@check("Metadata 4")
async def request_before_login(t: Probe) -> None:
    "Any other request before login closes the connection."
    async with before_login(t) as connection:
        await connection.send(MetadataRequest(topics=[]))
        await connection.expect_closed()


@check("ApiVersions 0")
async def large_frame_before_login(t: Probe) -> None:
    "Before login, a frame above sasl.server.max.receive.size closes the connection as soon as its size is read."
    async with before_login(t) as connection:
        t.given(await connection.ask(ApiVersionsRequest()), "ask for versions")
        await connection.write(SIZE.pack(t.setting("sasl.server.max.receive.size", 512 * 1024) + 1))
        await connection.expect_closed()


@check("SaslAuthenticate", needs="SaslHandshake 1")
async def wrong_password(t: Probe) -> None:
    "Bad credentials get SASL_AUTHENTICATION_FAILED with a message and empty bytes, and the connection is closed."
    mechanism = await offered(t, "PLAIN")
    async with before_login(t) as connection:
        t.given(await connection.ask(SaslHandshakeRequest(mechanism=mechanism)), "choose PLAIN")
        response = await connection.ask(SaslAuthenticateRequest(auth_bytes=f"\0{t.name('user')}\0wrong".encode()))
        t.expect(response, ErrorCode.SASL_AUTHENTICATION_FAILED, error_message=SOME_TEXT, auth_bytes=b"")
        await connection.expect_closed()


@check("SaslHandshake 0")
async def bad_bare_token(t: Probe) -> None:
    "After handshake v0 tokens are bare frames, and a bad one closes the connection without an answer."
    async with before_login(t) as connection:
        t.given(await connection.ask(_handshake(t)), "choose a mechanism")
        await connection.write(framed(b"no token of any mechanism"))
        await connection.expect_closed()


@check("SaslHandshake 0", needs="Metadata")
async def bare_tokens(t: Probe) -> None:
    "After handshake v0 a login in bare frames succeeds, and requests follow. PLAIN's success is an empty frame."
    async with before_login(t) as connection:
        t.given(await connection.ask(_handshake(t)), "choose a mechanism")
        answers = []

        async def ask(token: bytes) -> bytes:
            await connection.write(framed(token))
            answers.append(await connection.bare_frame())
            return answers[-1]

        await sasl_of(t).prove(ask)
        if sasl_of(t).mechanism == "PLAIN":
            t.equal("the answer to the token", answers, [b""])
        t.expect(await connection.ask(MetadataRequest(topics=[])), brokers=other_than([]))


@check("SaslHandshake 1", needs="SaslAuthenticate 1+")
async def second_handshake(t: Probe) -> None:
    "A second handshake starts a new login if sessions have a lifetime (KIP-368), and else gets ILLEGAL_SASL_STATE."
    async with before_login(t) as connection:
        t.given(await connection.ask(_handshake(t)), "choose a mechanism")
        lifetimes_ms = []

        async def ask(token: bytes) -> bytes:
            response = t.given(await connection.ask(SaslAuthenticateRequest(auth_bytes=token)), "log in")
            lifetimes_ms.append(response.session_lifetime_ms)
            return response.auth_bytes

        await sasl_of(t).prove(ask)
        t.expect(
            await connection.ask(_handshake(t)), ErrorCode.NONE if lifetimes_ms[-1] else ErrorCode.ILLEGAL_SASL_STATE
        )


@check("SaslAuthenticate")
async def token_out_of_turn(t: Probe) -> None:
    "A token on a connection that needs none, or no more, gets ILLEGAL_SASL_STATE."
    t.expect(await t.ask(SaslAuthenticateRequest(auth_bytes=b"token")), ErrorCode.ILLEGAL_SASL_STATE)


@check("SaslHandshake")
async def handshake_without_sasl(t: Probe) -> None:
    "On a listener without SASL, a handshake gets ILLEGAL_SASL_STATE and no mechanisms."
    if t.target.security is not None and t.target.security.mechanism is not None:
        raise NotSupported("the target is reached with SASL")
    t.expect(await t.ask(SaslHandshakeRequest(mechanism="PLAIN")), ErrorCode.ILLEGAL_SASL_STATE, mechanisms=[])
