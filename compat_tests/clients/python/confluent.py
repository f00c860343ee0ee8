"""confluent-kafka, which is librdkafka."""

import sys
import time

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

from compat_tests.clients.python.orders import obey, outcomes, print_records, report

# A rebalance overtook the commit. The partition's next owner reads those records again.
OVERTAKEN = (
    KafkaError.REBALANCE_IN_PROGRESS,
    KafkaError.ILLEGAL_GENERATION,
    KafkaError.UNKNOWN_MEMBER_ID,
    KafkaError.STALE_MEMBER_EPOCH,
)


def settings(job):
    return {"bootstrap.servers": job.bootstrap, **job.config}


def join(job, topics):
    own = {"group.id": job.group, "auto.offset.reset": "earliest", "enable.auto.commit": False}
    consumer = Consumer({**settings(job), **own, **job.consumer_config})
    consumer.subscribe(topics)
    return consumer


def poll(consumer):
    messages = consumer.consume(500, 0.05)
    for message in messages:
        if message.error():
            raise KafkaException(message.error())
    return messages


def print_messages(messages):
    print_records((each.topic(), each.partition(), each.offset(), each.key(), each.value()) for each in messages)


def positions_after(messages):
    ends = {(message.topic(), message.partition()): message.offset() + 1 for message in messages}
    return [TopicPartition(topic, partition, offset) for (topic, partition), offset in ends.items()]


def produce(job):
    errors = []
    for topic, codec in job.codecs.items():
        producer = Producer({**settings(job), "compression.type": codec})
        producer.list_topics(topic)
        for key, value in job.records:
            producer.produce(topic, value, key, on_delivery=lambda error, _: error and errors.append(error))
        producer.flush()
    if errors:
        raise KafkaException(errors[0])


def consume(job):
    consumer = join(job, job.topics)
    seen = 0
    while seen < job.count:
        if messages := poll(consumer):
            print_messages(messages)
            seen += len(messages)
            try:
                consumer.commit(offsets=positions_after(messages), asynchronous=False)
            except KafkaException as failure:
                if failure.args[0].code() not in OVERTAKEN:
                    raise
    consumer.close()


def send(job):
    def on_delivery(error, message):
        outcome = {"error": str(error)} if error else {"offset": message.offset()}
        report(value=message.value().decode(), **outcome)

    producer = Producer({**settings(job), "enable.idempotence": job.idempotent})
    for records in job.rounds:
        for record in records:
            producer.produce(job.topic, record["value"], partition=record["partition"], on_delivery=on_delivery)
            time.sleep(job.pause_ms / 1000)
        producer.flush()


def receive(job):
    consumer = join(job, [job.topic])
    while True:
        messages = []
        for message in consumer.consume(500, 0.05):
            if not message.error():
                messages.append(message)
                report(partition=message.partition(), offset=message.offset(), value=message.value().decode())
            elif message.error().fatal():
                raise KafkaException(message.error())
            else:
                print(message.error(), file=sys.stderr)
        try:
            if messages:
                consumer.commit(offsets=positions_after(messages), asynchronous=False)
        except KafkaException as failure:
            print(failure, file=sys.stderr)


def follow(job):
    """Print a topic's committed records for ever. With no group, nothing is read twice after a broker restart."""
    own = {"group.id": "unused", "enable.auto.commit": False, "auto.offset.reset": "error"}
    consumer = Consumer({**settings(job), **own})
    partitions = consumer.list_topics(job.topic).topics[job.topic].partitions
    consumer.assign([TopicPartition(job.topic, index, 0) for index in partitions])
    while True:
        print_messages(poll(consumer))


def transform(job):
    producer = Producer({**settings(job), "transactional.id": job.transactional_id})
    producer.init_transactions()
    producer.list_topics(job.sink)
    consumer = join(job, [job.source])
    for attempts in outcomes():
        while not (messages := poll(consumer)):
            pass
        for commit in attempts:
            producer.begin_transaction()
            for message in messages:
                producer.produce(job.sink, message.value().decode().upper(), message.key())
            producer.send_offsets_to_transaction(positions_after(messages), consumer.consumer_group_metadata())
            producer.flush()  # or an abort would drop the records before the broker saw them
            if commit:
                producer.commit_transaction()
            else:
                producer.abort_transaction()


if __name__ == "__main__":
    obey(produce, consume, send, receive, follow, transform)
