"""OAUTHBEARER with an OAuth server of the test's own, which hands out keys and tokens."""

import base64
import json
import logging
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import jwt
import pytest
import trustme
from cryptography.hazmat.primitives.asymmetric import ec

from compat_tests.security.provider import provider
from odradek import ClusterError
from odradek.broker.network.client import Client, LoginFailed
from odradek.broker.network.environment import SystemClock
from odradek.broker.network.tcp import TcpNetwork
from odradek.broker.security.client_side import ClientSecurity
from odradek.broker.security.sasl.key_set import KeySet
from odradek.broker.security.sasl.mechanism import Accepted
from odradek.broker.security.sasl.oauthbearer import OAuthBearer, Signed
from odradek.broker.security.sasl.web import Unreadable, read_url
from odradek.broker.settings.values import Settings
from odradek.wire.messages.metadata import MetadataRequest
from tests.support.logins import bearer

KEYS = {name: ec.generate_private_key(ec.SECP256R1()) for name in ("old", "new")}


def token(key="old", kid=None, **claims):
    claims = {"sub": "eve", "aud": "kafka", "iss": "us", "iat": time.time(), "exp": time.time() + 600, **claims}
    return jwt.encode({name: each for name, each in claims.items() if each}, KEYS[key], "ES256", {"kid": kid or key})


class Issuer(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.reads += 1
        keys = [
            jwt.algorithms.ECAlgorithm.to_jwk(KEYS[k].public_key(), as_dict=True) | {"kid": k} for k in self.server.keys
        ]
        self._answer(200, {"keys": [{"kty": "oct", "k": "c2VjcmV0", "kid": "old"}, *keys]})

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        is_known = self.headers["Authorization"] == f"Basic {base64.b64encode(b'app:right').decode()}"
        self._answer(*(200, {"access_token": token()}) if is_known else (401, {}))

    def _answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def issuer(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Issuer) as server:
        server.keys, server.reads, server.url = ["old"], 0, f"http://127.0.0.1:{server.server_port}/"
        server.settings = {
            "sasl.oauthbearer.jwks.endpoint.url": server.url,
            "sasl.oauthbearer.expected.audience": "other,kafka",
            "sasl.oauthbearer.expected.issuer": "us",
        }
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


async def judge_for(issuer, nursery):
    settings = Settings(issuer.settings)
    keys = KeySet(settings, {}, logging.getLogger("odradek"))
    await keys.load()
    nursery.start_soon(keys.refresh)
    mechanism = OAuthBearer(Signed(settings, keys), SystemClock())

    async def accepts(text):
        return isinstance(await mechanism.begin(bearer(text).auth_bytes), Accepted)

    return accepts


async def test_only_a_sound_token_from_the_issuer_gets_in(issuer, nursery):
    accepts = await judge_for(issuer, nursery)
    assert await accepts(token())
    claims = jwt.decode(token(), options={"verify_signature": False})
    with pytest.warns(jwt.InsecureKeyLengthWarning):
        with_a_shared_secret = jwt.encode(claims, "secret", "HS256", {"kid": "old"})
    for flaw, text in {
        "another key": token("new", kid="old"),
        "unsigned": jwt.encode(claims, None, "none", {"kid": "old"}),
        "a shared secret": with_a_shared_secret,
        "another audience": token(aud="shop"),
        "no audience": token(aud=None),
        "another issuer": token(iss="u"),
        "expired": token(exp=time.time() - 31),
        "no end": token(exp=None),
        "an end that is no number": token(exp=float("nan")),
        "not yet": token(nbf=time.time() + 600),
        "nobody": token(sub=None),
    }.items():
        assert not await accepts(text), flaw


async def test_keys_rotate_and_strangers_cannot_make_us_ask_often(issuer, mock_clock, nursery):
    accepts = await judge_for(issuer, nursery)
    issuer.keys = ["new"]
    assert [await accepts(token("new")) for _ in range(5)] == [False] * 5
    assert issuer.reads == 1
    mock_clock.jump(2)
    assert await accepts(token("new"))
    assert not await accepts(token("old"))
    assert issuer.reads == 2


@pytest.mark.parametrize("claim", ["audience", "issuer"])
def test_the_start_stops_without_an_expected_audience_or_issuer(issuer, start_cluster, claim):
    del issuer.settings[f"sasl.oauthbearer.expected.{claim}"]
    listener = {"listeners": "SASL_PLAINTEXT://127.0.0.1:0", "sasl.enabled.mechanisms": "OAUTHBEARER"}
    with pytest.raises(ClusterError, match=f"needs sasl.oauthbearer.expected.{claim}"):
        start_cluster(config=listener | issuer.settings)


async def test_only_a_get_is_redirected_and_never_out_of_tls(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.configure_trust(tls)
    with provider() as web, provider(authority) as private:
        web.pages |= {"/keys": {}, "/moved": "/keys", "/up": f"{private.url}/keys"}
        private.pages |= {"/keys": {}, "/down?key=hush": f"{web.url}/keys"}
        with pytest.raises(Unreadable, match="/down: HTTP Error 302"):
            await read_url(f"{private.url}/down?key=hush", tls=tls)
        with pytest.raises(Unreadable, match="302"):
            await read_url(f"{web.url}/moved", b"form", {"Authorization": "hush"})
        assert [path for path, _ in web.asked] == ["/moved"]
        assert await read_url(f"{web.url}/up", tls=tls) == b"{}"
        with pytest.raises(Unreadable, match="CERTIFICATE_VERIFY_FAILED"):
            await read_url(f"{private.url}/keys")


async def test_our_client_fetches_its_token(issuer, start_cluster):
    listener = {"listeners": "SASL_PLAINTEXT://127.0.0.1:0", "sasl.enabled.mechanisms": "OAUTHBEARER"}
    with pytest.raises(ClusterError, match="To take unsigned tokens"):
        start_cluster(config=listener)
    host, port = start_cluster(config=listener | issuer.settings).bootstrap_servers.split(":")

    async def connect(secret):
        properties = {
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": "OAUTHBEARER",
            "sasl.oauthbearer.token.endpoint.url": issuer.url,
            "sasl.jaas.config": f'm required clientId="app" clientSecret="{secret}";',
        }
        return await Client.connect(TcpNetwork(), host, int(port), security=ClientSecurity(properties))

    with await connect("right") as client:
        assert (await client.request(MetadataRequest())).brokers
    with pytest.raises(LoginFailed, match="401"):
        await connect("wrong")
