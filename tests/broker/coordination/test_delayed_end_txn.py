"""An EndTxn of the older protocol that arrives late must not end the producer's next transaction (KAFKA-17754)."""

import pytest

from odradek.wire.errors import ErrorCode
from odradek.wire.messages.api_versions import ApiVersionsRequest
from odradek.wire.messages.end_txn import EndTxnRequest
from tests.broker.coordination.test_transactional_clients import FEW_PARTITIONS, Confluent, KafkaPython
from tests.support.raw import RawClient
from tests.support.raw_transactions import OLDER, RawTransactions


@pytest.fixture
def cluster(start_cluster):
    cluster = start_cluster(config=FEW_PARTITIONS)
    cluster.create_topic("orders", partitions=3)
    return cluster


@pytest.fixture
def producer(cluster):
    """It opens a new connection for each request."""
    producer = RawTransactions(cluster.bootstrap_servers, protocol=OLDER)
    assert producer.init() == ErrorCode.NONE
    return producer


def connect(cluster):
    connection = RawClient(cluster.bootstrap_servers)
    connection.request(ApiVersionsRequest(), 0)
    return connection


@pytest.mark.parametrize("begin", [lambda producer: producer.add("orders"), lambda producer: producer.add_offsets("g")])
def test_a_late_commit_is_cut_off_and_the_next_transaction_stays_open(cluster, producer, begin):
    producer.write("orders", b"committed")
    with connect(cluster) as slow:
        assert producer.end(commit=True) == ErrorCode.NONE
        producer.wait_for("CompleteCommit")
        begin(producer)
        with pytest.raises(ConnectionError):
            slow.request(EndTxnRequest(committed=True, **producer.identity), 3)
    assert producer.describe().transaction_state == "Ongoing"
    producer.write("orders", b"aborted")
    assert producer.end(commit=False) == ErrorCode.NONE
    producer.wait_for("CompleteAbort")
    assert producer.read_committed("orders") == [b"committed"]


def test_an_older_connection_is_answered_when_it_can_end_nothing(cluster, producer):
    with connect(cluster) as slow:
        commit = EndTxnRequest(committed=True, **producer.identity)
        producer.write("orders", b"committed")
        assert producer.end(commit=True) == ErrorCode.NONE
        producer.wait_for("CompleteCommit")
        assert slow.request(commit, 3).error_code == ErrorCode.NONE
        assert producer.init() == ErrorCode.NONE
        producer.add("orders")
        assert slow.request(commit, 3).error_code == ErrorCode.PRODUCER_FENCED


@pytest.mark.parametrize("library", [Confluent, KafkaPython])
def test_a_client_whose_own_end_txn_is_cut_off_sends_it_again_and_commits(cluster, request, library):
    """So does one that keeps several connections to its coordinator, and adds on a newer one than it ends on."""
    client = library(cluster.bootstrap_servers)
    request.addfinalizer(client.close)
    client.write(b"committed", 1)
    second_connection = RawTransactions(cluster.bootstrap_servers, protocol=OLDER)
    state = second_connection.describe()
    second_connection.producer_id, second_connection.epoch = state.producer_id, state.producer_epoch
    assert second_connection.add("orders") == [ErrorCode.NONE]

    client.producer.commit_transaction()

    second_connection.wait_for("CompleteCommit")
    assert second_connection.read_committed("orders") == [b"committed"]
    assert [entry.outcome for entry in cluster.journal(api="EndTxn")] == ["disconnected", "answered"]
