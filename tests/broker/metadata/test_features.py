"""What a feature's level changes, and what becomes of an unregistered broker."""

import pytest
from confluent_kafka import Producer

from odradek.wire.errors import ErrorCode
from odradek.wire.messages.describe_cluster import DescribeClusterRequest
from odradek.wire.messages.metadata import MetadataRequest
from odradek.wire.messages.unregister_broker import UnregisterBrokerRequest
from tests.broker.metadata.requests import quorum
from tests.support.configs import DOWNGRADE, feature_levels, feature_update, set_feature
from tests.support.raw import RawClient
from tests.support.waiting import wait_until


def test_levels_outlive_a_restart_and_two_cannot_be_lowered(cluster, raw):
    set_feature(raw, "group.version", 0)
    for level in (0, 1):
        set_feature(raw, "kraft.version", level)
        (voter,) = raw.request(quorum()).topics[0].partitions[0].current_voters
        assert any(voter.replica_directory_id) == level
    levels = feature_levels(raw)
    for name in ("eligible.leader.replicas.version", "kraft.version"):
        assert raw.request(feature_update({name: 0}, DOWNGRADE)).error_code == ErrorCode.INVALID_UPDATE_VERSION
    cluster.broker(1).restart()
    with RawClient(cluster.bootstrap_servers) as client:
        assert feature_levels(client) == levels


@pytest.mark.parametrize("level", [0, 1])
def test_the_transaction_log_has_tagged_fields_from_level_1(cluster, raw, level):
    cluster.create_topic("orders")
    set_feature(raw, "transaction.version", level)
    producer = Producer(cluster.client_config() | {"transactional.id": "x"})
    producer.init_transactions(30)
    producer.begin_transaction()
    producer.produce("orders", b"one")
    producer.commit_transaction(30)
    assert {int.from_bytes(record.value[:2]) for record in cluster.records("__transaction_state")} == {level}


def registered(cluster, broker_id):
    with RawClient(cluster.broker(broker_id).address) as client:
        return [each.broker_id for each in client.request(DescribeClusterRequest(include_fenced_brokers=True)).brokers]


@pytest.mark.parametrize("is_running", [False, True])
def test_an_unregistered_broker_leads_nothing_until_it_starts_again(start_cluster, is_running):
    cluster = start_cluster(brokers=3)
    cluster.create_topic("orders", partitions=3, replication_factor=3)
    for partition in range(3):
        cluster.produce("orders", b"kept", partition=partition)
    controller = cluster.controller()
    leaving, other = (each for each in (1, 2, 3) if each != controller)
    if not is_running:
        cluster.broker(leaving).kill()
    with RawClient(cluster.broker(other).address) as client:
        assert client.request(UnregisterBrokerRequest(broker_id=controller)).error_code == ErrorCode.INVALID_REQUEST
        assert client.request(UnregisterBrokerRequest(broker_id=leaving)).error_code == 0
        (topic,) = client.request(MetadataRequest(topics=None)).topics
    assert registered(cluster, other) == sorted((controller, other))
    for partition in topic.partitions:
        assert partition.leader_id in (controller, other)
        assert (leaving in partition.isr_nodes, partition.offline_replicas) == (False, [leaving])
    cluster.broker(controller).stop()
    wait_until(lambda: cluster.controller() == other)
    if is_running:
        assert leaving not in registered(cluster, leaving)
    cluster.broker(leaving).restart()
    for partition in range(3):
        cluster.wait_for_isr("orders", partition, [leaving, other])
    assert [record.value for record in cluster.records("orders")] == [b"kept"] * 3
