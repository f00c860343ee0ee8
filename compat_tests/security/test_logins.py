"""SASL, request by request."""

import time

import pytest

from compat_tests.security.secured import LOGIN_LIFETIME_MS, PASSWORD
from odradek.wire.frames import SIZE
from odradek.wire.messages.api_versions import ApiVersionsRequest
from odradek.wire.messages.metadata import MetadataRequest
from odradek.wire.messages.sasl_authenticate import SaslAuthenticateRequest
from odradek.wire.messages.sasl_handshake import SaslHandshakeRequest
from tests.support.logins import bearer, greeted, logged_in, plain, scram_final
from tests.support.raw import RawClient

ERRORS = ("error_code", "error_message")
NO_TOPICS = MetadataRequest(topics=[])


def token(text):
    return SaslAuthenticateRequest(auth_bytes=text if isinstance(text, bytes) else text.encode())


def end(transcript, label, client):
    with client:
        transcript.ask(f"{label}, then Metadata", client, NO_TOPICS, only=ERRORS)


def send_bare(client, data):
    client.socket.sendall(SIZE.pack(len(data)) + data)
    return client.receive_payload()


def test_handshakes(secured, admin, transcript):
    transcript.ask("on a listener without SASL", admin, SaslHandshakeRequest(mechanism="PLAIN"))
    transcript.ask("a token there", admin, plain("alice", PASSWORD))
    for version in (0, 1):
        for mechanism in ("GSSAPI", "plain", ""):
            client = RawClient(secured.address("SASL"))
            transcript.ask(f"v{version} {mechanism!r}", client, SaslHandshakeRequest(mechanism=mechanism), version)
            end(transcript, "that", client)
    client = RawClient(secured.address("SASL"))
    transcript.ask("ApiVersions first", client, ApiVersionsRequest(), 0, only=ERRORS)
    transcript.ask("handshake", client, SaslHandshakeRequest(mechanism="PLAIN"))
    transcript.ask("login", client, plain("alice", PASSWORD))
    transcript.ask("another token", client, plain("alice", PASSWORD))
    transcript.ask("another handshake", client, SaslHandshakeRequest(mechanism="PLAIN"))
    end(transcript, "that", client)
    transcript.check()


def test_plain(secured, transcript):
    for label, request in {
        "right": plain("alice", PASSWORD),
        "acting as herself": plain("alice", PASSWORD, "alice"),
        "acting as another": plain("alice", PASSWORD, "bob"),
        "wrong password": plain("alice", PASSWORD[:-1]),
        "unknown user": plain("eve", PASSWORD),
        "no user": plain("", PASSWORD),
        "no password": plain("alice", ""),
        "empty": token(""),
        "two parts": token("alice\0x"),
        "five parts": token("\0alice\0x\0y\0z"),
        "not UTF-8": token(b"\0alice\0\xff"),
    }.items():
        client = greeted(secured.address("SASL"), "PLAIN")
        transcript.ask(label, client, request)
        end(transcript, label, client)
    transcript.check()


def test_scram(secured, transcript):
    for label, header, bare, password in (
        ("right", "n,,", "n=alice,r=abc", PASSWORD),
        ("with an extension", "n,,", "n=alice,r=abc,colour=red", PASSWORD),
        ("acting as herself", "n,a=alice,", "n=alice,r=abc", PASSWORD),
        ("acting as another", "n,a=bob,", "n=alice,r=abc", PASSWORD),
        ("wrong password", "n,,", "n=alice,r=abc", "wrong"),
        ("unknown user", "n,,", "n=eve,r=abc", PASSWORD),
        ("as a delegation token", "n,,", "n=alice,r=abc,tokenauth=true", PASSWORD),
        ("channel binding", "p=tls-unique,,", "n=alice,r=abc", PASSWORD),
        ("no nonce", "n,,", "n=alice", PASSWORD),
    ):
        client = greeted(secured.address("SASL"), "SCRAM-SHA-256")
        first = transcript.ask(f"{label}, first", client, token(header + bare), only=ERRORS)
        if not first.error_code:
            transcript.ask(f"{label}, final", client, token(scram_final(bare, first.auth_bytes, password)), only=ERRORS)
        end(transcript, label, client)
    transcript.check()


def test_unsigned_tokens(secured, transcript):
    for label, request in {
        "right": bearer(secured.token("SASL")),
        "acting as herself": bearer(secured.token("SASL"), "a=alice"),
        "acting as another": bearer(secured.token("SASL"), "a=bob"),
        "expired": bearer(secured.token("SASL", -60)),
        "from the future": bearer(secured.token("SASL", iat=int(time.time()) + 600)),
        "never expires": bearer(secured.token("SASL", exp=None)),
        "of nobody": bearer(secured.token("SASL", sub=None)),
        "signed": bearer(secured.token("SECURE")),
        "no token": bearer("abc"),
        "no message": token("hello"),
    }.items():
        client = greeted(secured.address("SASL"), "OAUTHBEARER")
        response = transcript.ask(label, client, request, only=(*ERRORS, "auth_bytes"))
        transcript.note("  lasts about an hour", 3_500_000 < response.session_lifetime_ms <= 3_600_000)
        if response.auth_bytes:
            transcript.ask("  acknowledged", client, token("\x01"))
        end(transcript, label, client)
    transcript.check()


def test_after_handshake_v0_tokens_are_bare_frames(secured):
    address = secured.address("SASL")
    with greeted(address, "PLAIN", 0) as client:
        assert send_bare(client, plain("alice", PASSWORD).auth_bytes) == b""
        assert client.request(NO_TOPICS).brokers
    with greeted(address, "SCRAM-SHA-256", 0) as client:
        challenge = send_bare(client, b"n,,n=alice,r=abc")
        assert send_bare(client, scram_final("n=alice,r=abc", challenge, PASSWORD)).startswith(b"v=")
        assert client.request(NO_TOPICS).brokers
    with greeted(address, "PLAIN", 0) as client, pytest.raises(ConnectionError):
        send_bare(client, plain("alice", "wrong").auth_bytes)


def test_a_large_frame_before_login_is_refused_by_its_size_alone(secured):
    for client in (RawClient(secured.address("SASL")), greeted(secured.address("SASL"), "PLAIN")):
        with client, pytest.raises(ConnectionError):
            client.socket.sendall(SIZE.pack(512 * 1024 + 1))
            client.receive_payload()


def test_logging_in_again(secured, transcript):
    labels = ("the same user", "another user", "a wrong password", "another mechanism", "not at all")
    clients = {label: logged_in(secured.address("BRIEF"), "alice", PASSWORD) for label in labels}
    time.sleep(LOGIN_LIFETIME_MS / 1000 + 0.05)  # asking whether a login has expired would end it
    began, client = time.monotonic(), clients["the same user"]
    transcript.ask("the same user, handshake", client, SaslHandshakeRequest(mechanism="PLAIN"))
    transcript.ask("the same user", client, plain("alice", PASSWORD))
    end(transcript, "the same user", client)
    has_stalled = time.monotonic() - began >= LOGIN_LIFETIME_MS / 1000
    for label, mechanism, request in (
        ("another user", "PLAIN", plain("bob", PASSWORD)),
        ("a wrong password", "PLAIN", plain("alice", "wrong")),
        ("another mechanism", "SCRAM-SHA-256", token("n,,n=alice,r=abc")),
    ):
        transcript.ask(f"{label}, handshake", clients[label], SaslHandshakeRequest(mechanism=mechanism))
        transcript.ask(label, clients[label], request)
        end(transcript, label, clients[label])
    end(transcript, "not at all", clients["not at all"])
    if has_stalled:
        pytest.skip("the machine stalled for so long that the renewed login may have expired too")
    transcript.check()
