"""A service that writes each order to `receipts` in capitals. It has no handler for SIGTERM, so it leaves no group."""

import os

from confluent_kafka import Consumer, Producer

kafka = {"bootstrap.servers": os.environ["KAFKA_BOOTSTRAP_SERVERS"]}
producer = Producer(kafka)
reading = {"auto.offset.reset": "earliest", "enable.auto.commit": False}
consumer = Consumer(kafka | reading | {"group.id": "billing", "session.timeout.ms": 6000, "heartbeat.interval.ms": 500})
consumer.subscribe(["orders"])
while True:
    if (order := consumer.poll(0.1)) is not None and not order.error():
        producer.produce("receipts", order.value().upper(), order.key())
        producer.flush()
        consumer.commit(order, asynchronous=False)
        print("billed", order.value().decode())
