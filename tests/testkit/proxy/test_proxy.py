"""`odradek proxy` as a process, in front of a cluster."""

import json
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

from odradek.testkit.journal.bodies import show
from odradek.testkit.proxy.addresses import _ADDRESS_HOLDERS, rewrite
from odradek.wire.apis import APIS
from odradek.wire.fields import ArrayOf, declared_fields
from odradek.wire.frames import SIZE, request_frame
from odradek.wire.messages.api_versions import ApiVersion, ApiVersionsResponse
from odradek.wire.messages.describe_cluster import DescribeClusterRequest
from odradek.wire.messages.describe_quorum import DescribeQuorumRequest, PartitionData, TopicData
from odradek.wire.messages.envelope import EnvelopeRequest
from odradek.wire.messages.find_coordinator import FindCoordinatorRequest
from odradek.wire.messages.incremental_alter_configs import (
    AlterableConfig,
    AlterConfigsResource,
    IncrementalAlterConfigsRequest,
)
from odradek.wire.messages.metadata import MetadataRequest
from odradek.wire.messages.sasl_authenticate import SaslAuthenticateRequest
from odradek.wire.messages.sasl_handshake import SaslHandshakeRequest
from tests.support.partitions import BY_NAME, batch, produce_request
from tests.support.proxy import COMMAND, RunningProxy
from tests.support.raw import RawClient
from tests.testkit.findings.mistakes import MISTAKES
from tests.testkit.findings.well_behaved import use_confluent


@pytest.fixture
def start_proxy(tmp_path):
    with ExitStack() as stack:
        yield lambda target, *flags: stack.enter_context(RunningProxy(tmp_path, target, *flags))


def test_no_address_of_a_broker_reaches_a_client(start_cluster, start_proxy):
    cluster = start_cluster(brokers=3, topics={"t": 3})
    proxy = start_proxy(cluster.broker(1).address, "--json")
    use_confluent(proxy.address)
    with RawClient(proxy.address) as raw:
        doors = {broker.node_id: broker.port for broker in raw.request(MetadataRequest()).brokers}
        elsewhere = next(index for index in range(3) if cluster.partition("t", index).leader != 1)
        quorum = DescribeQuorumRequest(
            topics=[TopicData(topic_name="__cluster_metadata", partitions=[PartitionData()])]
        )
        told = [
            *raw.request(DescribeClusterRequest()).brokers,
            raw.request(FindCoordinatorRequest(key="g"), 1),
            *raw.request(FindCoordinatorRequest(coordinator_keys=["g"])).coordinators,
            raw.request(produce_request("t", batch(b"v"), elsewhere), BY_NAME).node_endpoints[0],
            raw.request(quorum).nodes[0].listeners[0],
        ]
    assert {place.port for place in told} == set(doors.values())
    assert not any(f":{port}" in cluster.bootstrap_servers for port in doors.values())
    out, _ = proxy.stop()
    lines = [json.loads(line) for line in out.splitlines()]
    produces = [line for line in lines if line["type"] == "request" and line["api"] == "Produce"]
    assert len(produces) == len(cluster.journal("Produce"))
    assert {line["severity"] for line in lines if line["type"] == "finding"} <= {"note"}


def test_every_response_with_a_port_is_rewritten():
    def has_port(kind):
        kind = kind.element if isinstance(kind, ArrayOf) else kind
        return isinstance(kind, type) and any(f.name == "port" or has_port(f.type) for f in declared_fields(kind))

    of_applications = {"StreamsGroupDescribe", "StreamsGroupHeartbeat"}  # the endpoints for interactive queries
    assert {api.name for api in APIS.values() if has_port(api.response)} - of_applications == _ADDRESS_HOLDERS.keys()


def test_versions_whose_addresses_cannot_be_read_are_not_offered():
    response = ApiVersionsResponse(api_keys=[ApiVersion(api_key=key, max_version=99) for key in (3, 12, 500)])
    assert rewrite(response, None)
    assert [entry.max_version for entry in response.api_keys] == [MetadataRequest.api.max_version, 99, 99]


def test_it_finds_what_the_broker_finds(start_cluster, start_proxy):
    cluster = start_cluster(topics=["t"])
    proxy = start_proxy(cluster.bootstrap_servers, "--fail-on-findings", "error")

    def push_on(raw):
        """The proxy judges requests as they pass, so the throttle can outlast any stall of this test."""
        cluster.fault(api="Metadata", client_id=raw.client_id, throttle=600)
        raw.request(MetadataRequest())
        raw.socket.sendall(request_frame(MetadataRequest(), 12, 1, raw.client_id) * 5)

    for expected, mistake in (MISTAKES | {"warning ignored-throttle": push_on}).items():
        with RawClient(proxy.address, client_id=expected) as raw:
            mistake(raw)
    proxy.wait_for("ended by the", times=len(MISTAKES))
    out, err = proxy.stop()
    assert [expected for expected in MISTAKES if f"  {expected}: client '{expected}'" not in err] == []
    assert "! error sequence-gap" in out
    assert "> Metadata v99 [1] 'error unadvertised-version' 5 bytes, not decoded" in out
    assert cluster.findings(client_id="error unadvertised-version"), "what it cannot decode is passed on"
    assert proxy.process.returncode == 1


def test_it_prints_no_secret_and_nothing_that_a_terminal_obeys(start_cluster, start_proxy):
    cluster = start_cluster(security="SASL_PLAINTEXT", users={"alice": "hunter2"})
    proxy = start_proxy(cluster.bootstrap_servers)
    token = b"\0alice\0hunter2"
    with RawClient(proxy.address, client_id="\x1b[2J\n\u202e") as raw:
        raw.request(SaslHandshakeRequest(mechanism="PLAIN"), 1)
        assert not raw.request(SaslAuthenticateRequest(auth_bytes=token)).error_code
        secret = AlterConfigsResource(
            resource_type=4, configs=[AlterableConfig(name="ssl.key.password", value="hunter2")]
        )
        raw.request(IncrementalAlterConfigsRequest(resources=[secret]))
    with RawClient(proxy.address) as raw:
        raw.request(SaslHandshakeRequest(mechanism="PLAIN"), 0)
        raw.socket.sendall(SIZE.pack(len(token)) + token)
        assert raw.receive_payload() == b""
        assert f":{raw.request(MetadataRequest()).brokers[0].port}" in proxy.address
    out, err = proxy.stop()
    assert "auth_bytes='[hidden]'" in out
    assert not any(text in out + err for text in ("hunter2", "aHVudGVyMg", "\x1b", "\u202e", "Findings"))


def test_a_forwarded_request_is_not_shown():
    shown = show(EnvelopeRequest(request_data=b"hunter2"), 0)
    assert shown["request_data"] == "[hidden]"


def test_it_logs_in_for_its_clients(start_cluster, start_proxy, tmp_path):
    cluster = start_cluster(security="SASL_SSL")
    properties = tmp_path / "client.properties"
    properties.write_text("".join(f"{name}={text}\n" for name, text in cluster.client_config("java").items()))
    proxy = start_proxy(cluster.bootstrap_servers, "--command-config", properties, "--quiet")
    with RawClient(proxy.address) as raw:
        assert raw.request(MetadataRequest()).cluster_id == cluster.cluster_id
    assert proxy.stop()[0] == ""


def test_a_cluster_that_is_down_is_one_line(cluster):
    cluster.broker(1).stop()
    done = subprocess.run([*COMMAND, "--bootstrap-server", cluster.bootstrap_servers], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith(f"Error: cannot connect to {cluster.bootstrap_servers}")
    assert done.stderr.count("\n") == 1


@pytest.mark.skipif(sys.platform == "win32", reason="a process cannot be sent these signals")
def test_two_signals_at_once_still_print_the_findings(cluster, start_proxy):
    proxy = start_proxy(cluster.bootstrap_servers)
    with RawClient(proxy.address) as raw:
        MISTAKES["error trailing-bytes"](raw)
    # While it is stopped the signals wait, so that both arrive together.
    for each in (signal.SIGSTOP, signal.SIGINT, signal.SIGTERM, signal.SIGCONT):
        proxy.process.send_signal(each)
    assert proxy.process.wait(30) == 0
    assert "Findings about clients: 1 error" in proxy.stop()[1]
