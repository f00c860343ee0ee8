"""Transactions through restarts, and through the loss of a coordinator or a leader."""

import pytest

from odradek.wire.errors import ErrorCode
from odradek.wire.messages.create_topics import CreatableReplicaAssignment, CreatableTopic, CreateTopicsRequest
from odradek.wire.messages.end_txn import EndTxnRequest
from odradek.wire.messages.init_producer_id import InitProducerIdRequest
from tests.support.raw import RawClient
from tests.support.raw_transactions import OLDER, VERSION_2, RawTransactions
from tests.support.waiting import wait_until

OK = ErrorCode.NONE
FEW_PARTITIONS = {"transaction.state.log.num.partitions": 1, "offsets.topic.num.partitions": 1}
both_protocols = pytest.mark.parametrize("protocol", [OLDER, VERSION_2])


class ThreeBrokers:
    """The coordinator of "tx" on one broker, the leader of "orders" on another, and a third that stays up."""

    def __init__(self, start_cluster, protocol=VERSION_2, *, replicated=True):
        self.cluster = start_cluster(brokers=3, config=FEW_PARTITIONS)
        self.bystander = self.cluster.broker(self.cluster.controller())
        self.coordinator, self.leader = (one for one in self.cluster.brokers if one.id != self.bystander.id)
        replicas = [self.leader.id, self.bystander.id] if replicated else [self.leader.id]
        topic = CreatableTopic(
            name="orders",
            num_partitions=-1,
            replication_factor=-1,
            assignments=[CreatableReplicaAssignment(broker_ids=replicas)],
        )
        with RawClient(self.bystander.address) as client:
            assert client.request(CreateTopicsRequest(topics=[topic])).topics[0].error_code == OK
        if self.cluster.coordinator(transactional_id="tx") != self.coordinator.id:
            self.cluster.move_coordinator(transactional_id="tx", to=self.coordinator.id)
        self.producer = RawTransactions(self.bystander.address, protocol=protocol)
        assert self.producer.init() == OK


@both_protocols
def test_an_open_transaction_survives_a_crash_with_its_offsets(cluster, protocol):
    cluster.create_topic("orders")
    producer = RawTransactions(cluster.bootstrap_servers, protocol=protocol)
    producer.init()
    producer.write("orders", b"before")
    assert producer.add_offsets("group") == producer.commit_offset("group", "orders", 5) == OK
    cluster.broker(1).kill()
    cluster.broker(1).start()
    assert producer.stable_offset("group", "orders") == ErrorCode.UNSTABLE_OFFSET_COMMIT
    producer.write("orders", b"after")
    assert producer.end(True) == OK
    producer.wait_for("CompleteCommit")
    cluster.broker(1).restart()
    assert producer.read_committed("orders") == [b"before", b"after"]
    assert producer.stable_offset("group", "orders") == 5


def test_no_producer_id_is_given_out_again_after_a_crash(cluster):
    def fresh_id():
        with RawClient(cluster.bootstrap_servers) as client:
            return client.request(InitProducerIdRequest(transactional_id=None)).producer_id

    first = fresh_id()
    cluster.broker(1).kill()
    cluster.broker(1).start()
    assert fresh_id() > first >= 0


def test_an_idle_id_expires_for_good(start_cluster):
    cluster = start_cluster(config={"transactional.id.expiration.ms": 1})
    producer = RawTransactions(cluster.bootstrap_servers)
    producer.init()
    wait_until(lambda: producer.describe().error_code == ErrorCode.TRANSACTIONAL_ID_NOT_FOUND)
    assert producer.end(False) == ErrorCode.INVALID_PRODUCER_ID_MAPPING


@both_protocols
def test_a_new_coordinator_takes_over_an_open_transaction(start_cluster, protocol):
    three = ThreeBrokers(start_cluster, protocol)
    three.producer.write("orders", b"one")
    three.coordinator.kill()
    assert three.producer.end(True) == OK
    three.producer.wait_for("CompleteCommit")
    assert three.producer.read_committed("orders") == [b"one"]


@pytest.mark.parametrize(("commit", "visible"), [(True, [b"one"]), (False, [])])
def test_a_decision_outlives_both_the_coordinator_and_the_leader(start_cluster, commit, visible):
    three = ThreeBrokers(start_cluster, replicated=False)
    producer = three.producer
    producer.write("orders", b"one")
    three.leader.stop()
    assert producer.end(commit) == OK
    assert producer.describe().transaction_state == ("PrepareCommit" if commit else "PrepareAbort")
    assert producer.init() == ErrorCode.CONCURRENT_TRANSACTIONS
    three.coordinator.kill()
    three.leader.start()
    producer.wait_for("CompleteCommit" if commit else "CompleteAbort")
    assert producer.read_committed("orders") == visible
    assert producer.fetch("orders").last_stable_offset >= 2


def test_markers_follow_the_leadership(start_cluster):
    three = ThreeBrokers(start_cluster)
    three.producer.write("orders", b"one")
    three.cluster.cut_off([three.coordinator.id], [three.leader.id])
    three.leader.kill()
    assert three.producer.end(True) == OK
    three.producer.wait_for("CompleteCommit")
    assert three.producer.read_committed("orders") == [b"one"]


def test_no_marker_is_sent_for_a_decision_that_is_not_replicated(start_cluster):
    three = ThreeBrokers(start_cluster, replicated=False)
    producer = three.producer
    producer.write("orders", b"one")
    three.leader.stall()
    three.bystander.stall()
    log_file = next((three.coordinator.log_dir / "__transaction_state-0").glob("*.log"))
    size = log_file.stat().st_size
    with RawClient(three.coordinator.address) as client:
        client.send(EndTxnRequest(committed=True, **producer.identity))
        wait_until(lambda: log_file.stat().st_size > size)
        three.coordinator.kill()
        with pytest.raises(ConnectionError):
            client.receive()
    three.leader.resume()
    three.bystander.resume()
    assert producer.describe().transaction_state == "Ongoing"
    assert producer.end(False) == OK
    producer.wait_for("CompleteAbort")
    assert producer.read_committed("orders") == []


def test_a_former_coordinator_sends_clients_away(start_cluster):
    three = ThreeBrokers(start_cluster)
    three.cluster.move_coordinator(transactional_id="tx", to=three.leader.id)
    with RawClient(three.coordinator.address) as client:
        response = client.request(InitProducerIdRequest(transactional_id="tx", transaction_timeout_ms=1000))
    assert response.error_code == ErrorCode.NOT_COORDINATOR
    assert (three.producer.init(), three.producer.epoch) == (OK, 1)
