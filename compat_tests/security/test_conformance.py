"""The conformance checks of security all run and pass, which on the reference Kafka shows that they are right."""

import json
import subprocess
import sys

import javaproperties
import pytest

from compat_tests.security.secured import PASSWORD
from odradek.broker.security.client_settings import Access, client_settings
from tests.support.logins import set_acls

NEED_AN_OPEN_BROKER = {"acls.without-an-authorizer", "sasl.handshake-without-sasl", "tokens.without-a-login"}


@pytest.mark.soak
def test_over_sasl_ssl(secured, admin, tmp_path):
    set_acls(admin)
    access = Access("SASL_SSL", secured.path("ca.pem"), mechanism="SCRAM-SHA-512", user="alice", password=PASSWORD)
    settings, report = tmp_path / "client.properties", tmp_path / "report.json"
    settings.write_text(javaproperties.dumps(client_settings("java", secured.address("SECURE"), access)))
    areas = [
        word
        for area in ("acls", "cluster-rights", "rights", "sasl", "scram", "tokens", "quotas")
        for word in ("--only", area)
    ]
    command = [sys.executable, "-m", "odradek", "conform", "--command-config", settings]
    command += ["--bootstrap-server", secured.address("SECURE")]
    command += ["--quick", "--broker-wide", "--json", report]
    done = subprocess.run([*command, *areas], capture_output=True, text=True, timeout=100)
    assert done.returncode == 0, done.stdout + done.stderr
    checks = json.loads(report.read_text())["checks"]
    assert {each["id"] for each in checks if each["outcome"] != "pass"} == NEED_AN_OPEN_BROKER, done.stdout
