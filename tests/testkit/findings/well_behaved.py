"""Real clients that write to three partitions in transactions, read in a group, and close as they should."""

from functools import partial

import confluent_kafka
import kafka

from tests.support.waiting import wait_until


def use_confluent(address, topic="t", protocol="classic"):
    common = {"bootstrap.servers": address, "reconnect.backoff.ms": 10, "retry.backoff.ms": 20}
    producer = confluent_kafka.Producer(common | {"transactional.id": topic, "batch.num.messages": 2})
    producer.list_topics(timeout=30)
    producer.init_transactions(30)
    for end in (producer.commit_transaction, producer.abort_transaction):
        producer.begin_transaction()
        for number in range(20):
            producer.produce(topic, b"v", partition=number % 3)
        producer.flush(30)
        end(30)
    options = {"group.id": topic, "group.protocol": protocol, "auto.offset.reset": "earliest"}
    consumer = confluent_kafka.Consumer(common | options)
    consumer.subscribe([topic])
    read = []
    wait_until(lambda: read.extend(consumer.consume(20, 0.05)) or len(read) >= 20)
    consumer.close()


def use_kafka_python(address, topic="t"):
    common = {"bootstrap_servers": address, "reconnect_backoff_ms": 10, "retry_backoff_ms": 20}
    producer = kafka.KafkaProducer(transactional_id=topic, batch_size=100, **common)
    producer.init_transactions()
    producer.begin_transaction()
    for number in range(20):
        producer.send(topic, b"v", partition=number % 3)
    producer.commit_transaction()
    producer.close()
    consumer = kafka.KafkaConsumer(topic, group_id=topic, auto_offset_reset="earliest", fetch_max_wait_ms=50, **common)
    consumer.partitions_for_topic(topic)  # or it joins twice, and loses its assignment if a poll times out meanwhile
    read = []
    wait_until(lambda: [read.extend(some) for some in consumer.poll(100).values()] and len(read) >= 20)
    consumer.close()


WELL_BEHAVED = {
    "kafka-python": use_kafka_python,
    "confluent-kafka": use_confluent,
    "KIP-848": partial(use_confluent, protocol="consumer"),
}
