import time

import pytest
import trio

from odradek.broker.requests.quotas.allowance import Allowance
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.alter_client_quotas import AlterClientQuotasRequest
from odradek.wire.messages.create_topics import CreatableTopic, CreateTopicsRequest
from odradek.wire.messages.delete_topics import DeleteTopicsRequest
from odradek.wire.messages.metadata import MetadataRequest
from tests.support.inside import inside
from tests.support.logins import logged_in, quota_entry, set_quota
from tests.support.partitions import BY_NAME, at, batch, fetch_request, produce_request, values_in
from tests.support.raw import RawClient

NO_SAVINGS = {"quota.window.num": 1}


def wait_s(client, size=1000):
    """How long a client is told to wait after a write of about that size."""
    return client.request(produce_request("t", batch(bytes(size))), BY_NAME).throttle_time_ms / 1000


async def test_an_allowance_lets_through_its_savings_and_then_its_rate(autojump_clock):
    allowance, began = Allowance(1000, saved_s=10), trio.current_time()
    for _ in range(100):
        await trio.sleep(allowance.spend(700))
    assert trio.current_time() - began == pytest.approx(100 * 700 / 1000 - 10)
    await trio.sleep(3600)
    assert allowance.spend(11_000) == pytest.approx(1)


def test_the_most_specific_quota_decides(start_cluster):
    cluster = start_cluster(security="SASL_PLAINTEXT", users={"admin": "a", "eve": "e"}, config=NO_SAVINGS)
    cluster.create_topic("t")
    least_specific_first = [
        {"client-id": None},
        {"client-id": "raw"},
        *(
            {"user": user, **client}
            for user in (None, "eve")
            for client in ({}, {"client-id": None}, {"client-id": "raw"})
        ),
    ]
    with logged_in(cluster.bootstrap_servers, "admin", "a") as admin:
        for rank, entity in enumerate(least_specific_first):
            # Each rate is so far below the last that the wait shows which applies, whatever the earlier debt.
            rate = 10.0 ** (9 - rank)
            set_quota(admin, entity, producer_byte_rate=rate)
            with logged_in(cluster.bootstrap_servers, "eve", "e") as eve:
                assert 0.5 < wait_s(eve, 900_000) / (900_000 / rate) < 9


def test_connections_share_a_quota_but_not_a_default(start_cluster):
    cluster = start_cluster(config=NO_SAVINGS)
    cluster.create_topic("t")
    with RawClient(cluster.bootstrap_servers, "admin") as admin:
        set_quota(admin, {"client-id": None}, producer_byte_rate=1.0)
        waits = []
        for client_id in ("a", "a", "b"):
            with RawClient(cluster.bootstrap_servers, client_id) as client:
                waits.append(round(wait_s(client), -3))
        assert waits == [1000, 2000, 1000]
        set_quota(admin, {"client-id": None}, producer_byte_rate=None)
        assert wait_s(admin) == 0


@pytest.mark.parametrize("acks", [0, 1])
def test_a_client_that_ignores_the_advice_waits_all_the_same(start_cluster, acks):
    cluster = start_cluster(config=NO_SAVINGS)
    cluster.create_topic("t")
    with RawClient(cluster.bootstrap_servers) as client:
        set_quota(client, {"client-id": "raw"}, producer_byte_rate=50_000.0)
        began = time.monotonic()
        for _ in range(10):
            client.send(produce_request("t", batch(bytes(1000)), acks=acks), BY_NAME, expect_reply=acks)
        client.send(MetadataRequest())
        for _ in range(10 * acks + 1):
            client.receive()
        assert time.monotonic() - began > 10 * 1000 / 50_000


def test_reconnecting_fetches_nothing_and_followers_are_not_held_back(start_cluster):
    cluster = start_cluster(brokers=2, config=NO_SAVINGS)
    cluster.limit_journal(0)  # so that records are sent straight from their file
    cluster.create_topic("t", 1, 2)
    leader = cluster.broker(cluster.partition("t").leader).address
    with RawClient(leader) as client:
        set_quota(client, {"user": None}, consumer_byte_rate=1.0)
        for _ in range(3):
            response = client.request(produce_request("t", batch(bytes(200_000))), BY_NAME)
            assert response.responses[0].partition_responses[0].error_code == 0
        first = client.request(fetch_request("t", at(0)), BY_NAME)
        assert len(values_in(first.responses[0].partitions[0].records)) == 1
    with RawClient(leader) as client:
        second = client.request(fetch_request("t", at(0)), BY_NAME)
    assert second.responses == []
    assert second.throttle_time_ms > 190_000_000


def test_a_parked_request_costs_no_request_time(cluster, raw):
    cluster.create_topic("t")
    raw.request(fetch_request("t", at(0), max_wait_ms=0), BY_NAME)
    set_quota(raw, {"client-id": "raw"}, request_percentage=8.0)  # 800 ms can be saved up
    assert raw.request(fetch_request("t", at(0), max_wait_ms=1000), BY_NAME).throttle_time_ms == 0
    set_quota(raw, {"client-id": "raw"}, request_percentage=1e-9)
    assert raw.request(MetadataRequest()).throttle_time_ms == 1000


def test_partitions_are_created_and_deleted_at_their_rate(start_cluster):
    cluster = start_cluster(config=NO_SAVINGS)

    def create(name, version=None):
        with RawClient(cluster.bootstrap_servers) as client:
            topic = CreatableTopic(name=name, num_partitions=3, replication_factor=1)
            response = client.request(CreateTopicsRequest(topics=[topic]), version)
        return response.topics[0].error_code, round(response.throttle_time_ms, -6)

    with RawClient(cluster.bootstrap_servers) as admin:
        set_quota(admin, {"client-id": "raw"}, controller_mutation_rate=0.001)
        assert create("a") == (0, 3_000_000)
        assert create("b") == (ErrorCode.THROTTLING_QUOTA_EXCEEDED, 3_000_000)
        assert create("b", version=5) == (0, 6_000_000)
        assert round(admin.request(DeleteTopicsRequest(topic_names=["a"]), 4).throttle_time_ms, -6) == 9_000_000


def test_an_address_opens_connections_at_its_rate(start_cluster):
    cluster = start_cluster(config=NO_SAVINGS)
    with RawClient(cluster.bootstrap_servers) as admin:
        set_quota(admin, {"ip": "127.0.0.1"}, connection_creation_rate=50.0)
    began = time.monotonic()
    for _ in range(10):
        with RawClient(cluster.bootstrap_servers) as client:
            assert client.request(MetadataRequest()).brokers
    assert time.monotonic() - began > 9 / 50


async def test_a_client_that_leaves_in_debt_leaves_no_session(mock_clock):
    mock_clock.rate = 1
    async with inside(config=NO_SAVINGS | {"broker.session.timeout.ms": 600_000}) as cluster:
        node = cluster.node()
        with await cluster.connect() as client:
            await client.request(
                AlterClientQuotasRequest(entries=[quota_entry({"user": None}, producer_byte_rate=1.0)])
            )
            assert (
                await client.request(produce_request("t", batch(bytes(9000))), BY_NAME)
            ).throttle_time_ms > 9_000_000
        while node.server.sessions:  # `inside` gives up after a minute of this clock
            mock_clock.jump(2)
            await trio.sleep(0.002)
