"""Asking clients for their metrics, and reading those that they push."""

import struct

import pytest
from confluent_kafka import Producer

from odradek import ClusterError, ClusterTimeout
from odradek.broker.requests.hooks import TelemetryPush
from odradek.testkit.telemetry.pushes import MAX_BYTES, MAX_PUSHES, KeptPushes
from odradek.wire.messages.get_telemetry_subscriptions import GetTelemetrySubscriptionsRequest
from odradek.wire.messages.push_telemetry import PushTelemetryRequest
from tests.support.configs import HELLO
from tests.support.raw import RawClient
from tests.support.waiting import wait_until


def nested(number, *parts):
    body = b"".join(parts)
    size = bytes([len(body)]) if len(body) < 128 else bytes([len(body) & 127 | 128, len(body) >> 7])
    return bytes([number << 3 | 2]) + size + body


def label(number, name, value):
    return nested(number, nested(1, name), nested(2, value))


def as_int(value):
    return b"\x31" + struct.pack("<q", value)


def as_double(value):
    return b"\x21" + struct.pack("<d", value)


def metrics_data(*metrics):
    resource = nested(1, label(1, b"group_id", nested(1, b"billing")))
    return nested(1, resource, nested(2, *(nested(2, nested(1, name), body) for name, body in metrics)))


def push(cluster, data):
    with RawClient(cluster.bootstrap_servers) as client:
        told = client.request(GetTelemetrySubscriptionsRequest())
        ids = {"client_instance_id": told.client_instance_id, "subscription_id": told.subscription_id}
        assert client.request(PushTelemetryRequest(**ids, metrics=data)).error_code == 0


def offers_telemetry(cluster):
    with RawClient(cluster.bootstrap_servers) as client:
        return PushTelemetryRequest.api.key in [entry.api_key for entry in client.request(HELLO).api_keys]


def test_librdkafka_pushes_what_it_is_asked_for_and_raises_no_finding(start_cluster):
    cluster = start_cluster(topics=["orders"])
    assert not offers_telemetry(cluster)
    with pytest.raises(ClusterTimeout, match="there is no subscription"):
        cluster.client_metrics(at_least=1, timeout=0)
    prefix, latency = "org.apache.kafka.producer.connection.", "org.apache.kafka.producer.request.latency.max"
    cluster.subscribe_to_client_metrics([prefix, latency], interval=0.1, match={"client_id": "bill.*"})
    producers = [Producer(cluster.client_config() | {"client.id": name}) for name in ("billing", "shipping")]
    for producer in producers:
        producer.produce("orders", b"one")
        assert producer.flush(30) == 0
    totals = cluster.client_metrics(f"{prefix}creation.total", at_least=3)
    assert {each.kind for each in totals} == {"delta"}
    assert all(isinstance(each.value, int) for each in totals)
    with cluster.fault("Produce", delay=0.05):
        producers[0].produce("orders", b"late")
        assert producers[0].flush(30) == 0
    wait_until(lambda: any(each.value >= 50 for each in cluster.client_metrics(latency)))
    pushed = cluster.client_metrics()
    assert {(each.name.removeprefix(prefix), each.client_id) for each in pushed} == {
        ("creation.total", "billing"),
        ("creation.rate", "billing"),
        (latency, "billing"),
    }
    assert cluster.client_metrics(client_id="shipping") == []
    for producer in producers:
        producer.close()
    assert cluster.findings() == []
    assert "-> broker 1: PushTelemetry" not in cluster.timeline()


def test_every_kind_of_value_is_read_and_outlives_a_broker_but_not_a_reset(cluster):
    cluster.subscribe_to_client_metrics()
    labels = label(7, b"node", b"\x18" + b"\xff" * 9 + b"\x01") + label(7, b"up", b"\x10\x01")
    push(cluster, b"\x0a\x7fcut off")
    push(cluster, metrics_data((b"repeated" * 500, nested(5, nested(1) * 500))))
    push(
        cluster,
        metrics_data(
            (b"a.gauge", nested(5, nested(1, as_double(1.5), labels), nested(1, as_double(float("nan"))))),
            (b"a.sum", nested(7, nested(1, as_int(-2)), b"\x10\x02")),
            (b"b.delta", nested(7, nested(1, as_int(2**62)), b"\x10\x01")),
            (b"b.histogram", nested(9)),
        ),
    )
    cluster.broker(1).restart()
    assert offers_telemetry(cluster)
    values = cluster.client_metrics()
    assert [(each.name, each.kind, each.value) for each in values] == [
        ("a.gauge", "gauge", 1.5),
        ("a.gauge", "gauge", None),
        ("a.sum", "sum", -2),
        ("b.delta", "delta", 2**62),
        ("b.histogram", "other", None),
    ]
    assert values[0].labels == {"group_id": "billing", "node": -1, "up": True}
    assert cluster.client_metrics("a.", limit=2) == values[1:3]
    for arguments, cause in (({"interval": 0.01}, "between 100"), ({"match": {"colour": "red"}}, "colour=red")):
        with pytest.raises(ClusterError, match=cause):
            cluster.subscribe_to_client_metrics(**arguments)
    cluster.reset()
    assert (cluster.client_metrics(), offers_telemetry(cluster)) == ([], False)


@pytest.mark.parametrize(("size", "sent", "kept"), [(1, MAX_PUSHES + 5, MAX_PUSHES), (MAX_BYTES // 4, 9, 4)])
def test_only_the_latest_pushes_are_kept(size, sent, kept):
    pushes, data = KeptPushes(), bytes(size)
    for number in range(sent):
        pushes.add(TelemetryPush(number, 1, "", b"", data))
    assert [each.received_ms for each in pushes.newest_first(0)] == list(range(sent))[: -kept - 1 : -1]
