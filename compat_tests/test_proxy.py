"""`odradek proxy` in front of Apache Kafka, whose coordinators and new topics make even good clients retry."""

import json

import pytest

from compat_tests.observer import Observer
from compat_tests.reference import ReferenceKafka
from tests.support.proxy import RunningProxy
from tests.support.raw import RawClient
from tests.testkit.findings.mistakes import MISTAKES
from tests.testkit.findings.well_behaved import WELL_BEHAVED

pytestmark = pytest.mark.toolchain


@pytest.fixture(scope="module")
def kafka(pytestconfig):
    if address := pytestconfig.getoption("bootstrap_server"):
        yield address
        return
    with ReferenceKafka(pytestconfig.getoption("brokers"), quick_start=True) as started:
        yield started.bootstrap_servers


@pytest.mark.parametrize("client", WELL_BEHAVED)
def test_a_good_client_stays_behind_the_proxy_and_causes_at_most_notes(kafka, client, tmp_path):
    topic = Observer(kafka).create_topic("proxied", 3)
    with RunningProxy(tmp_path, kafka, "--json", "--fail-on-findings", "warning") as proxy:
        WELL_BEHAVED[client](proxy.address, topic)
        out, err = proxy.stop()
    assert proxy.process.returncode == 0, err
    seen = {line["api"] for line in map(json.loads, out.splitlines()) if line["type"] == "response"}
    assert {"Produce", "EndTxn", "Fetch", "OffsetCommit"} <= seen


@pytest.mark.parametrize("expected", ["error malformed-request", "error trailing-bytes", "error unadvertised-version"])
def test_a_mistake_is_found(kafka, expected, tmp_path):
    with RunningProxy(tmp_path, kafka, "--quiet") as proxy:
        with RawClient(proxy.address, client_id="culprit") as raw:
            MISTAKES[expected](raw)
        assert f"  {expected}: client 'culprit'" in proxy.stop()[1]
