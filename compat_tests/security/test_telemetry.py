"""Subscriptions to client metrics and the two APIs of telemetry, request by request."""

import gzip
import os

import pytest
from msgspec.structs import replace

from odradek.wire.messages.describe_configs import DescribeConfigsRequest, DescribeConfigsResource
from odradek.wire.messages.get_telemetry_subscriptions import GetTelemetrySubscriptionsRequest
from odradek.wire.messages.list_config_resources import ListConfigResourcesRequest
from odradek.wire.messages.push_telemetry import PushTelemetryRequest
from odradek.wire.uuids import uuid_text
from tests.support.configs import CLIENT_METRICS, HELLO, alteration
from tests.support.raw import RawClient
from tests.support.waiting import wait_until

NOTHING = dict.fromkeys(("metrics", "interval.ms", "match"))
ASKED_FOR = ("error_code", "requested_metrics", "push_interval_ms")
APPEND, SUBTRACT = 2, 3


def subscriptions(admin):
    return {each.resource_name for each in admin.request(ListConfigResourcesRequest(), 0).config_resources}


def describing(name):
    resource = DescribeConfigsResource(resource_type=CLIENT_METRICS, resource_name=name, configuration_keys=None)
    return DescribeConfigsRequest(resources=[resource], include_synonyms=True)


@pytest.fixture
def subscribe(admin):
    """Adds a subscription, and waits until Kafka's broker has learnt of it too. None outlasts the test."""

    def subscribe(name, metrics, interval_ms, match=None):
        values = {"metrics": metrics, "interval.ms": str(interval_ms), "match": match}
        assert admin.request(alteration(CLIENT_METRICS, name, values)).responses[0].error_code == 0
        marker = {"metrics": name, "match": f"client_id=waiting-for-{name}"}
        admin.request(alteration(CLIENT_METRICS, f"after-{name}", marker))
        with RawClient("{}:{}".format(*admin.socket.getpeername()), f"waiting-for-{name}") as client:
            wait_until(lambda: name in client.request(GetTelemetrySubscriptionsRequest()).requested_metrics)

    yield subscribe
    for name in subscriptions(admin):
        admin.request(alteration(CLIENT_METRICS, name, NOTHING))
    wait_until(lambda: not subscriptions(admin))


def test_altering_subscriptions(admin, subscribe, transcript):
    for values in (
        {"colour": "red"},
        *({"interval.ms": text} for text in ("99", "100", "3600000", "3600001", "soon", "")),
        *({"metrics": text} for text in ("", "a,a", "a,,b", "a,")),
        *(
            {"match": text}
            for text in ("", "client_id", "client_id=", "client_id=a=", "client_id=a=b", "colour=a", "client_id=(")
        ),
        {"match": " client_id = a ,client_id=b"},
    ):
        transcript.ask(values, admin, replace(alteration(CLIENT_METRICS, "s", values), validate_only=True))
    transcript.ask("no name", admin, alteration(CLIENT_METRICS, "", {"metrics": "a"}))
    transcript.ask("describing no name", admin, describing(""))
    transcript.ask("describing none", admin, describing("s"))
    transcript.ask("appending to a number", admin, alteration(CLIENT_METRICS, "s", {"interval.ms": "1"}, APPEND))
    transcript.ask("appending", admin, alteration(CLIENT_METRICS, "s", {"metrics": "a, b,c"}, APPEND))
    transcript.ask("subtracting", admin, alteration(CLIENT_METRICS, "s", {"metrics": "c"}, SUBTRACT))
    transcript.ask("setting", admin, alteration(CLIENT_METRICS, "s", {"interval.ms": " +500", "metrics": "a, b,a"}))
    subscribe("last", "a", 100)
    transcript.ask("describing", admin, describing("s"))
    transcript.check()


def test_matching_clients(secured, subscribe, transcript):
    instance_id = b"sixteen bytes id"
    with RawClient(secured.address("PLAINTEXT"), "billing-1") as client:
        transcript.ask("no subscription", client, GetTelemetrySubscriptionsRequest(), only=ASKED_FOR)
        for number, match in enumerate(
            (
                None,
                "client_id=billing-.*",
                "client_id=billing",
                "client_id=billing-1,client_software_name=raw",
                r"client_software_version=1\.2",
                "client_software_name=unknown",
                f"client_instance_id={uuid_text(instance_id)}",
                rf"client_source_address=127\.0\.0\.1,client_source_port={client.socket.getsockname()[1]}",
            )
        ):
            subscribe(f"s{number}", f"m{number},shared", 400_000 - 30_000 * number, match)
        transcript.ask("before ApiVersions", client, GetTelemetrySubscriptionsRequest(), only=ASKED_FOR)
        client.request(HELLO)
        asking = GetTelemetrySubscriptionsRequest(client_instance_id=instance_id)
        transcript.ask("after it, with an id", client, asking, only=ASKED_FOR)
    with RawClient(secured.address("PLAINTEXT"), None) as client:
        transcript.ask("no client id", client, GetTelemetrySubscriptionsRequest(), only=ASKED_FOR)
    subscribe("all", "*", 1000, "client_id=greedy")
    with RawClient(secured.address("PLAINTEXT"), "greedy") as client:
        response = client.request(GetTelemetrySubscriptionsRequest())
        assert any(response.client_instance_id)
        transcript.note("all", replace(response, client_instance_id=b"", subscription_id=0))
    transcript.check()


def test_pushing_metrics(secured, admin, subscribe, transcript):
    subscribe("s", "a", 200_000)

    def new_client(client=admin):
        asking = GetTelemetrySubscriptionsRequest(client_instance_id=os.urandom(16))
        answer = client.request(asking)
        assert answer.client_instance_id == asking.client_instance_id
        return asking, PushTelemetryRequest(
            client_instance_id=asking.client_instance_id, subscription_id=answer.subscription_id
        )

    for label, fields in {
        "nothing": {},
        "no OTLP": {"metrics": b"\xff"},
        "gzip": {"metrics": gzip.compress(b"\n\0"), "compression_type": 1},
        "no gzip": {"metrics": b"\n\0", "compression_type": 1},
        "an unknown codec": {"compression_type": 5},
        "another subscription": {"subscription_id": 1},
        "the most": {"metrics": bytes(2**20)},
        "too much": {"metrics": bytes(2**20 + 1)},
        "too much inside": {"metrics": gzip.compress(bytes(2**20 + 1)), "compression_type": 1},
        "the last": {"terminating": True},
        "no id": {"client_instance_id": bytes(16)},
        "a reserved id": {"client_instance_id": (1).to_bytes(16)},
    }.items():
        asking, push = new_client()
        transcript.ask(label, admin, replace(push, **fields))
        transcript.ask(f"{label}, then asking", admin, asking, only="error_code")
        transcript.ask(f"{label}, then pushing", admin, push)
        transcript.ask(f"{label}, then terminating", admin, replace(push, terminating=True))
    asking, push = new_client()
    transcript.ask("asking twice", admin, asking)
    subscribe("other", "b", 100, "client_id=other")
    transcript.ask("after a change for others", admin, push)
    subscribe("more", "b", 200_000)
    transcript.ask("after a change for it", admin, push)
    transcript.ask("asking after that", admin, asking, only=ASKED_FOR)
    with RawClient(secured.address("PLAINTEXT")) as leaving:
        asking, push = new_client(leaving)
    wait_until(lambda: admin.request(asking).error_code == 0, what="a client to be forgotten with its connection")
    transcript.check()
