"""Every action of a fault, as confluent-kafka and kafka-python each report it to their user."""

import time
from contextlib import ExitStack, closing

import confluent_kafka
import kafka
import kafka.errors
import pytest

from tests.support.controls import values
from tests.support.waiting import wait_until

pytestmark = pytest.mark.kafka_cluster(topics=["orders"])


class Failed(Exception):
    """Carries the client's own name for what went wrong."""


class Confluent:
    names = {"denied": "TOPIC_AUTHORIZATION_FAILED", "lost": "_TRANSPORT", "corrupt": "_BAD_MSG", "fenced": "_FENCED"}

    def __init__(self, cluster, stack):
        self.stack = stack
        self.base = {"bootstrap.servers": cluster.bootstrap_servers, "client.id": "app", "log_level": 0}
        self.base |= {"retry.backoff.ms": 1, "reconnect.backoff.ms": 1, "reconnect.backoff.max.ms": 5}
        self.throttles = []

    def start_producer(self, retries=0, idempotent=False, transactional_id=None):
        config = {**self.base, "linger.ms": 0, "retries": retries, "enable.idempotence": idempotent}
        config["throttle_cb"] = lambda event: self.throttles.append(event.throttle_time)
        self.producer = confluent_kafka.Producer(config | {"transactional.id": transactional_id})
        self.stack.callback(delattr, self, "producer")
        self.producer.list_topics("orders", timeout=20)  # else it first asks for the topic at its next one-second scan

    def send(self, value):
        """Returns the call that waits for the outcome."""
        outcomes = []
        self.producer.produce("orders", value, on_delivery=lambda error, _: outcomes.append(error))

        def finish():
            self.producer.flush(30)
            if outcomes[0] is not None:
                raise Failed(outcomes[0].name())

        return finish

    def throttle_s(self):
        self.producer.poll(0)
        return max(self.throttles, default=0)

    def commit_transaction(self):
        try:
            self.producer.commit_transaction(30)
        except confluent_kafka.KafkaException as error:
            raise Failed(error.args[0].name()) from None

    def start_consumer(self):
        config = {"group.id": "g", "auto.offset.reset": "earliest", "check.crcs": True, "enable.auto.commit": False}
        config |= {"heartbeat.interval.ms": 20, "fetch.wait.max.ms": 10, "fetch.error.backoff.ms": 1}
        self.consumer = self.stack.enter_context(closing(confluent_kafka.Consumer(self.base | config)))
        self.assignments = []
        self.consumer.subscribe(["orders"], on_assign=lambda _, partitions: self.assignments.append(partitions))

    def poll(self):
        message = self.consumer.poll(0.02)
        if message is not None and message.error():
            raise Failed(message.error().name())
        return message and message.value()

    def commit(self):
        try:
            self.consumer.commit(asynchronous=False)
        except confluent_kafka.KafkaException as error:
            raise Failed(error.args[0].name()) from None


class KafkaPython:
    names = {
        "denied": "TopicAuthorizationFailedError",
        "lost": "KafkaConnectionError",
        "corrupt": "CorruptRecordError",
        "fenced": "ProducerFencedError",
    }

    def __init__(self, cluster, stack):
        self.stack = stack
        self.base = {"bootstrap_servers": cluster.bootstrap_servers, "client_id": "app"}
        self.base |= {"retry_backoff_ms": 1, "reconnect_backoff_ms": 1, "reconnect_backoff_max_ms": 5}

    def start_producer(self, retries=0, idempotent=False, transactional_id=None):
        self.producer = kafka.KafkaProducer(
            **self.base, retries=retries, enable_idempotence=idempotent, transactional_id=transactional_id
        )
        self.stack.callback(self.producer.close, timeout=5)

    def send(self, value):
        future = self.producer.send("orders", value)
        return lambda: self._reporting(future.get, 30)

    def throttle_s(self):
        return max(group.get("throttle-time-max", 0) for group in self.producer.metrics().values()) / 1000

    def commit_transaction(self):
        self._reporting(self.producer.commit_transaction)

    def start_consumer(self):
        assignments = self.assignments = []

        class Listener(kafka.ConsumerRebalanceListener):
            def on_partitions_revoked(self, revoked):
                pass

            def on_partitions_assigned(self, assigned):
                assignments.append(assigned)

        config = {"group_id": "g", "auto_offset_reset": "earliest", "enable_auto_commit": False}
        config |= {"heartbeat_interval_ms": 20, "fetch_max_wait_ms": 10}
        self.consumer = self.stack.enter_context(closing(kafka.KafkaConsumer(**self.base, **config)))
        self.consumer.subscribe(["orders"], listener=Listener())

    def poll(self):
        # Long, since kafka-python 3.0 drops the result of a join that ends after the poll that began it.
        batches = self._reporting(self.consumer.poll, 20_000, 1)
        return next((records[0].value for records in batches.values()), None)

    def commit(self):
        self._reporting(self.consumer.commit)

    def _reporting(self, call, *arguments):
        try:
            return call(*arguments)
        except kafka.errors.KafkaError as error:
            raise Failed(type(error).__name__) from None


@pytest.fixture(params=[Confluent, KafkaPython])
def client(request, kafka_cluster):
    with ExitStack() as stack:
        yield request.param(kafka_cluster, stack)


@pytest.mark.parametrize(("after", "stored"), [(False, []), (True, [b"x"])])
def test_an_error_fails_the_send(kafka_cluster, client, after, stored):
    client.start_producer()
    kafka_cluster.fault("Produce", error="TOPIC_AUTHORIZATION_FAILED", after=after)
    with pytest.raises(Failed, match=client.names["denied"]):
        client.send(b"x")()
    assert values(kafka_cluster, "orders") == stored


def test_an_error_that_passes_is_retried(kafka_cluster, client):
    kafka_cluster.produce("orders", "x")
    client.start_consumer()
    assert wait_until(client.poll) == b"x"
    with kafka_cluster.fault(api="OffsetCommit", group="g", error="COORDINATOR_LOAD_IN_PROGRESS", times=2) as fault:
        client.commit()
    assert (fault.hits, kafka_cluster.offsets("g")) == (2, {"orders": {0: 1}})


def test_an_error_fails_the_poll(kafka_cluster, client):
    kafka_cluster.fault("Fetch", topic="orders", error="TOPIC_AUTHORIZATION_FAILED")
    client.start_consumer()
    with pytest.raises(Failed, match=client.names["denied"]):
        wait_until(client.poll)


def test_a_disconnect_before_the_work_fails_the_send(kafka_cluster, client):
    client.start_producer()
    kafka_cluster.fault("Produce", disconnect="before")
    with pytest.raises(Failed, match=client.names["lost"]):
        client.send(b"x")()
    assert values(kafka_cluster, "orders") == []


@pytest.mark.parametrize(("idempotent", "copies"), [(False, 2), (True, 1)])
def test_a_lost_reply_makes_a_duplicate_unless_the_producer_is_idempotent(kafka_cluster, client, idempotent, copies):
    client.start_producer(retries=5, idempotent=idempotent)
    with kafka_cluster.fault(api="Produce", topic="orders", disconnect="after", times=1) as fault:
        client.send(b"one teapot")()
    assert fault.hits == 1
    assert [record.value for record in kafka_cluster.records("orders")] == [b"one teapot"] * copies


def test_a_delay_makes_the_send_take_that_long(kafka_cluster, client):
    client.start_producer()
    client.send(b"connected")()
    kafka_cluster.fault("Produce", delay=0.1)
    began = time.monotonic()
    client.send(b"x")()
    assert time.monotonic() - began >= 0.1


@pytest.mark.parametrize("how", ["hold", "silence"])
def test_a_held_send_completes_after_its_release(kafka_cluster, client, how):
    client.start_producer()
    client.send(b"first")()
    with kafka_cluster.silence("app") if how == "silence" else kafka_cluster.fault("Produce", hold=True) as fault:
        finish = client.send(b"second")
        fault.wait()
        assert values(kafka_cluster, "orders") == [b"first"]
    finish()
    assert values(kafka_cluster, "orders") == [b"first", b"second"]


def test_a_throttle_is_reported(kafka_cluster, client):
    client.start_producer()
    kafka_cluster.fault("Produce", throttle=0.05, times=1)
    client.send(b"x")()
    wait_until(lambda: client.throttle_s() == pytest.approx(0.05))  # another thread notes it


def test_a_corrupt_batch_fails_the_poll(kafka_cluster, client):
    kafka_cluster.produce("orders", "x")
    kafka_cluster.fault("Fetch", corrupt=True)  # every time, as a client may discard a reply unread
    client.start_consumer()
    with pytest.raises(Failed, match=client.names["corrupt"]):
        wait_until(client.poll)


def test_a_forced_rebalance_calls_the_listener_again(kafka_cluster, client):
    def assignments_after_a_record():
        kafka_cluster.produce("orders", "x")
        wait_until(client.poll)
        return len(client.assignments)

    client.start_consumer()
    before = assignments_after_a_record()
    kafka_cluster.force_rebalance("g")
    kafka_cluster.wait_for_request("Heartbeat", error="REBALANCE_IN_PROGRESS")
    wait_until(lambda: assignments_after_a_record() > before)


def test_a_fenced_producer_cannot_commit(kafka_cluster, client):
    client.start_producer(retries=5, idempotent=True, transactional_id="tx")
    client.producer.init_transactions()
    client.producer.begin_transaction()
    client.send(b"x")()
    kafka_cluster.fence_producer("tx")
    with pytest.raises(Failed, match=client.names["fenced"]):
        client.commit_transaction()
    assert (values(kafka_cluster, "orders"), values(kafka_cluster, "orders", committed=False)) == ([], [b"x"])


@pytest.mark.parametrize(("release", "produce_version"), [("1.0", 5), ("2.8", 9)])
def test_a_client_works_with_an_older_release(kafka_cluster, client, release, produce_version):
    kafka_cluster.cap_versions(release)
    client.start_producer()
    client.send(b"x")()
    client.start_consumer()
    assert wait_until(client.poll) == b"x"
    client.commit()
    assert [entry.version for entry in kafka_cluster.journal("Produce")] == [produce_version]
