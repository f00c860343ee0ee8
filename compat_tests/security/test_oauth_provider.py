"""Signed tokens, with a provider that moves, withdraws its keys, fails and hangs. Each case has its own listener."""

import os
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import trustme
from cryptography.hazmat.primitives.asymmetric import rsa

import odradek
from compat_tests.ports import free_ports
from compat_tests.reference import ReferenceKafka
from compat_tests.security.provider import HANGS, key_set, provider, signed
from odradek.broker.security.jaas import write_options
from tests.support.logins import bearer, greeted
from tests.support.waiting import wait_until

KEY = rsa.generate_private_key(65537, 2048)
WEAK_KEY = rsa.generate_private_key(65537, 1024)
LISTENERS = ("strict", "lenient", "moved", "private", "withdrawn", "failing", "hanging")
VALIDATOR = "org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallbackHandler"


def listener_settings(name, url, authority_file):
    own = {"jwks.endpoint.url": url}
    if name == "lenient":
        own |= {"allow.unverified.audience": True, "allow.unverified.issuer": True}
    else:
        own |= {"expected.audience": "kafka", "expected.issuer": "us"}
    if name in ("withdrawn", "failing", "hanging"):
        own["jwks.endpoint.refresh.ms"] = 200
    options = {"unsecuredLoginStringClaim_sub": "broker"}
    if name == "private":
        options |= {"ssl.truststore.type": "PEM", "ssl.truststore.location": authority_file.as_posix()}
    return {f"listener.name.{name}.sasl.oauthbearer.{key}": value for key, value in own.items()} | {
        f"listener.name.{name}.oauthbearer.sasl.server.callback.handler.class": VALIDATOR,
        f"listener.name.{name}.oauthbearer.sasl.jaas.config": write_options("OAUTHBEARER", options),
    }


@pytest.fixture(scope="module")
def oauth(pytestconfig, tmp_path_factory):
    if pytestconfig.getoption("bootstrap_server"):
        pytest.skip("needs a broker that the tests started themselves")
    folder, authority = tmp_path_factory.mktemp("oauth"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    ports = dict(zip(("plaintext", *LISTENERS), free_ports(len(LISTENERS) + 1), strict=True))
    with ExitStack() as stack:
        web, private = stack.enter_context(provider()), stack.enter_context(provider(authority))
        private.pages = web.pages
        web.pages.update({f"/{name}": key_set(good=KEY, weak=WEAK_KEY) for name in LISTENERS})
        web.pages["/moved"] = f"{web.url}/strict"
        urls = {name: f"{(private if name == 'private' else web).url}/{name}" for name in LISTENERS}
        protocols = {"controller": "PLAINTEXT", "plaintext": "PLAINTEXT"} | dict.fromkeys(LISTENERS, "SASL_PLAINTEXT")
        settings = {
            "listeners": ",".join(f"{name.upper()}://127.0.0.1:{port}" for name, port in ports.items()),
            "listener.security.protocol.map": ",".join(f"{name.upper()}:{each}" for name, each in protocols.items()),
            "sasl.enabled.mechanisms": "OAUTHBEARER",
        }
        for name, url in urls.items():
            settings |= listener_settings(name, url, folder / "ca.pem")
        if pytestconfig.getoption("reference_kafka"):
            settings["listeners"] += ",CONTROLLER://127.0.0.1:{controller_port}"
            with pytest.MonkeyPatch.context() as patch:
                allowed = f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={','.join(urls.values())}"
                patch.setenv("JAVA_TOOL_OPTIONS", f"{os.environ.get('JAVA_TOOL_OPTIONS', '')} {allowed}")
                stack.enter_context(
                    ReferenceKafka(1, settings, folder=folder, port=ports["plaintext"], quick_start=True)
                )
        else:
            stack.enter_context(odradek.Cluster(config=settings))
        stack.callback(web.closing.set)

        def accepts(listener, key=KEY, kid="good", **claims):
            with greeted(f"127.0.0.1:{ports[listener]}", "OAUTHBEARER") as client:
                answer = client.request(bearer(signed(key, kid, **claims)))
                return (answer.error_code, answer.auth_bytes) == (0, b"")

        yield SimpleNamespace(accepts=accepts, web=web)


@pytest.mark.parametrize("listener", ["strict", "moved", "private"])
def test_the_keys_are_found_also_after_a_redirect_or_under_a_private_authority(oauth, listener):
    assert oauth.accepts(listener)


@pytest.mark.parametrize("claims", [{"iat": None}, {"iat": "today"}, {"aud": "shop"}, {"aud": None}, {"iss": None}])
def test_a_token_with_a_wrong_or_missing_claim_is_refused(oauth, claims):
    assert not oauth.accepts("strict", **claims)


def test_a_token_from_a_clock_that_runs_ahead_is_accepted(oauth):
    assert oauth.accepts("strict", iat=int(time.time()) + 300)


@pytest.mark.filterwarnings("ignore:The RSA key is 1024 bits")
def test_a_key_of_1024_bits_signs_nothing(oauth):
    assert not oauth.accepts("strict", WEAK_KEY, "weak")


@pytest.mark.parametrize("claims", [{"aud": "shop", "iss": "them"}, {"aud": None, "iss": None}])
def test_audience_and_issuer_go_unchecked_if_that_is_asked_for(oauth, claims):
    assert oauth.accepts("lenient", **claims)


def test_a_provider_can_withdraw_all_its_keys(oauth):
    assert oauth.accepts("withdrawn")
    oauth.web.pages["/withdrawn"] = key_set()
    wait_until(lambda: not oauth.accepts("withdrawn"))


@pytest.mark.parametrize(("listener", "page"), [("failing", 503), ("hanging", HANGS)])
def test_known_keys_serve_while_the_provider_is_away(oauth, listener, page):
    oauth.web.pages[f"/{listener}"] = page
    wait_until(lambda: (f"/{listener}", page) in oauth.web.asked)
    assert oauth.accepts(listener)
    assert not oauth.accepts(listener, kid="unknown")
    assert oauth.accepts(listener)
