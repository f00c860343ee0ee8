"""Kafka's ACL and configs tools over SASL_SSL, and what a client then gets through under a quota."""

import os
import time

import confluent_kafka
import javaproperties
import pytest

from compat_tests.reference import run_tool
from compat_tests.security.secured import PASSWORD
from odradek.broker.security.client_settings import Access, client_settings
from odradek.wire.messages.create_topics import CreatableTopic, CreateTopicsRequest
from odradek.wire.messages.describe_client_quotas import DescribeClientQuotasRequest
from tests.support.logins import set_acls, set_quota, wait_for_acls, wait_for_scram_users
from tests.support.waiting import wait_until


def settings_for(style, secured, user="alice", password=PASSWORD):
    access = Access("SASL_SSL", secured.path("ca.pem"), mechanism="SCRAM-SHA-512", user=user, password=password)
    return client_settings(style, secured.address("SECURE"), access)


@pytest.mark.toolchain
def test_a_user_made_with_kafkas_tools_can_do_what_they_allowed(secured, admin, tmp_path):
    properties = tmp_path / "client.properties"
    properties.write_text(javaproperties.dumps(settings_for("java", secured)))

    def tool(name, arguments):
        where = ("--bootstrap-server", secured.address("SECURE"), "--command-config", properties)
        return run_tool(name, *where, *arguments.split())

    set_acls(admin)
    user = "--entity-type users --entity-name grace"
    tool("configs", f"--alter {user} --add-config SCRAM-SHA-512=[iterations=8192,password=hopper]")
    tool("configs", f"--alter {user} --add-config producer_byte_rate=1000000")
    tool("acls", "--add --allow-principal User:grace --producer --topic ship- --resource-pattern-type prefixed")
    wait_for_acls(admin, 3)
    wait_for_scram_users(admin, "grace", 1)
    described = tool("configs", f"--describe {user}")
    assert "producer_byte_rate=1000000.0" in described
    assert "SCRAM-SHA-512=iterations=8192" in described
    listed = tool("acls", "--list --topic ship-log --resource-pattern-type match")
    assert "(principal=User:grace, host=*, operation=WRITE, permissionType=ALLOW)" in listed

    errors, producer = {}, confluent_kafka.Producer(settings_for("librdkafka", secured, "grace", "hopper"))
    for topic in ("ship-log", "shop"):
        producer.produce(
            topic, "v", on_delivery=lambda error, sent: errors.update({sent.topic(): error and error.name()})
        )
    producer.flush(60)
    assert errors == {"ship-log": None, "shop": "TOPIC_AUTHORIZATION_FAILED"}

    tool("acls", "--remove --force --topic ship- --resource-pattern-type prefixed")
    wait_for_acls(admin, 0)
    set_quota(admin, {"user": "grace"}, producer_byte_rate=None)


@pytest.mark.soak
def test_throughput_is_close_to_the_quota(secured, admin):
    """The first quarter is left out, since a client begins with what it has saved up."""
    quota, size, count = 1_000_000, 1000, 20_000
    topic = CreatableTopic(name="metered", num_partitions=1, replication_factor=1)
    admin.request(CreateTopicsRequest(topics=[topic], timeout_ms=30_000))
    set_quota(admin, {"user": "alice"}, producer_byte_rate=float(quota), consumer_byte_rate=float(quota))
    wait_until(lambda: admin.request(DescribeClientQuotasRequest()).entries)
    settings = settings_for("librdkafka", secured)
    written, producer = [], confluent_kafka.Producer(settings | {"batch.size": 100_000})
    for _ in range(count):
        producer.produce("metered", os.urandom(size), on_delivery=lambda *_: written.append(time.monotonic()))
    producer.flush(120)
    read, consumer = (
        [],
        confluent_kafka.Consumer(settings | {"group.id": "unused", "max.partition.fetch.bytes": 100_000}),
    )
    consumer.assign([confluent_kafka.TopicPartition("metered", 0, 0)])
    while len(read) < count and consumer.poll(60):
        read.append(time.monotonic())
    consumer.close()
    set_quota(admin, {"user": "alice"}, producer_byte_rate=None, consumer_byte_rate=None)
    rates = [size * count * 0.75 / (times[count - 1] - times[count // 4]) for times in (written, read)]
    print(f"under {quota} bytes/s: wrote {rates[0]:.0f}, read {rates[1]:.0f}")
    assert rates == pytest.approx([quota, quota], rel=0.15)
