"""Kafka's tools for delegation tokens, client metrics and features print what they print on Kafka."""

import re

import javaproperties
import pytest

from compat_tests.reference import ToolFailed, run_tool
from compat_tests.security.secured import PASSWORD
from compat_tests.security.test_telemetry import subscriptions
from odradek.broker.security.client_settings import Access, client_settings
from tests.support.configs import feature_levels, set_feature
from tests.support.logins import logged_in, set_acls
from tests.support.tokens import password_of, tokens_seen_by
from tests.support.waiting import wait_until

pytestmark = pytest.mark.toolchain

_VARYING = {
    r"[A-Za-z0-9+/]{86}==": "(HMAC)",
    r"(?m)^[\w-]{22}(?= )|(?<=tokenId : )\S+": "(id)",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d": "(date)",
    r"Epoch: \d+": "Epoch: (a number)",
}


@pytest.fixture
def tool(secured, transcript):
    """Runs a tool, and notes each line that it prints but for those of a stack trace."""

    def run(name, arguments, *options, listener="PLAINTEXT"):
        try:
            output = run_tool(name, "--bootstrap-server", secured.address(listener), *options, *arguments.split())
        except ToolFailed as failure:
            output = str(failure)
        text = "\n".join([f"$ {arguments}", output])
        for pattern, shown in _VARYING.items():
            text = re.sub(pattern, shown, text)
        for line in text.splitlines():
            if not line.startswith(("\tat ", "Picked up ")):
                transcript.note(name, repr(line))

    return run


def test_the_delegation_tokens_tool(secured, admin, tool, transcript, tmp_path):
    set_acls(admin)
    access = Access("SASL_PLAINTEXT", None, mechanism="PLAIN", user="bob", password=PASSWORD)
    settings = client_settings("java", secured.address("SASL"), access)
    as_bob, by_token = tmp_path / "bob.properties", tmp_path / "token.properties"
    as_bob.write_text(javaproperties.dumps(settings))

    def tokens(arguments, properties=as_bob):
        tool("delegation-tokens", arguments, "--command-config", properties, listener="SASL")

    with logged_in(secured.address("SASL"), "bob", PASSWORD) as bob:
        tokens("--create --max-life-time-period -1 --renewer-principal User:viewer")
        (token,) = wait_until(lambda: tokens_seen_by(bob)).values()
        tokens("--describe --owner-principal User:bob")
        login = f'username="{token.token_id}" password="{password_of(token)}" tokenauth=true'
        settings["sasl.jaas.config"] = f"org.apache.kafka.common.security.scram.ScramLoginModule required {login};"
        by_token.write_text(javaproperties.dumps(settings | {"sasl.mechanism": "SCRAM-SHA-512"}))
        tokens("--describe", by_token)
        tokens(f"--renew --renew-time-period 60000 --hmac {password_of(token)}")
        tokens(f"--expire --expiry-time-period -1 --hmac {password_of(token)}")
        wait_until(lambda: not tokens_seen_by(bob))
    transcript.check()


def test_the_client_metrics_tool(admin, tool, transcript):
    tool("client-metrics", "--alter --name all --metrics org.apache.kafka. --interval 500 --match client_id=a.*")
    wait_until(lambda: subscriptions(admin))
    tool("client-metrics", "--list")
    tool("client-metrics", "--describe")
    tool("client-metrics", "--delete --name all")
    wait_until(lambda: not subscriptions(admin))
    transcript.check()


def test_the_features_tool(admin, tool, transcript):
    try:
        tool("features", "disable --feature group.version")
        wait_until(lambda: "group.version" not in feature_levels(admin))
        tool("features", "describe")
        tool("features", "upgrade --release-version 4.4 --dry-run")
        tool("features", "downgrade --feature metadata.version=30")
    finally:
        set_feature(admin, "group.version", 1)
    transcript.check()
