"""kafka-python: the current release, or 2.0.2 when that comes first on the path."""

import contextlib
import importlib
import importlib.metadata
import logging
import os
import sys
import time

from compat_tests.clients.python.orders import as_keywords, obey, outcomes, print_records, report

if importlib.metadata.version("kafka-python") == "2.0.2":
    # Its own copy of six cannot be imported from Python 3.12 on. Its users get by in the same way.
    sys.modules["kafka.vendor.six.moves"] = importlib.import_module("six.moves")

from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata, errors

ASSIGNORS = {
    "range": "range.RangePartitionAssignor",
    "roundrobin": "roundrobin.RoundRobinPartitionAssignor",
    "sticky": "sticky.sticky_assignor.StickyPartitionAssignor",
    "cooperative-sticky": "cooperative_sticky.CooperativeStickyAssignor",
}


def settings(job):
    return {"bootstrap_servers": job.bootstrap.split(","), **as_keywords(job.config)}


def join(job, topics):
    own = {"group_id": job.group, "auto_offset_reset": "earliest", "enable_auto_commit": False}
    if "isolation_level" in KafkaConsumer.DEFAULT_CONFIG:
        own["isolation_level"] = "read_committed"
    own |= as_keywords(job.consumer_config)
    if strategy := own.get("partition_assignment_strategy"):
        module, _, name = f"kafka.coordinator.assignors.{ASSIGNORS[strategy]}".rpartition(".")
        own["partition_assignment_strategy"] = [getattr(importlib.import_module(module), name)]
    consumer = KafkaConsumer(*topics, **settings(job), **own)
    # A member that joins before it knows its topics has to join again. If a poll times out during that second join,
    # kafka-python 3.0 never takes up its assignment, with Kafka as with Odradek.
    for topic in topics:
        consumer.partitions_for_topic(topic)
    return consumer


def produce(job):
    for topic, codec in job.codecs.items():
        producer = KafkaProducer(**settings(job), compression_type=None if codec == "none" else codec)
        sends = [producer.send(topic, value.encode(), key.encode()) for key, value in job.records]
        producer.flush()
        for send in sends:
            send.get()
        producer.close()


def consume(job):
    consumer = join(job, job.topics)
    seen = 0
    while seen < job.count:
        if records := [record for batch in consumer.poll(1000).values() for record in batch]:
            print_records((each.topic, each.partition, each.offset, each.key, each.value) for each in records)
            seen += len(records)
            # If a rebalance overtakes the commit, the partition's next owner reads those records again.
            with contextlib.suppress(errors.CommitFailedError, errors.RebalanceInProgressError):
                consumer.commit()
    consumer.close()


def send(job):
    own = {"enable_idempotence": job.idempotent} if "enable_idempotence" in KafkaProducer.DEFAULT_CONFIG else {}
    producer = KafkaProducer(**settings(job), acks="all", **own)
    for records in job.rounds:
        sends = {}
        for record in records:
            sends[record["value"]] = producer.send(job.topic, record["value"].encode(), partition=record["partition"])
            time.sleep(job.pause_ms / 1000)
        for value, sent in sends.items():
            try:
                report(value=value, offset=sent.get().offset)
            except errors.KafkaError as error:
                report(value=value, error=repr(error))
    producer.close()


def receive(job):
    consumer = join(job, [job.topic])
    while True:
        records = [record for batch in consumer.poll(1000).values() for record in batch]
        for record in records:
            report(partition=record.partition, offset=record.offset, value=record.value.decode())
        try:
            if records:
                consumer.commit()
        except errors.KafkaError as error:
            print(repr(error), file=sys.stderr)


def exit_if_a_request_was_dropped(log_record):
    """kafka-python 3.0 forgets a transactional request if the coordinator refuses the connection for it.

    The call that waits for its answer then never returns. This warning is the only sign, so treat it as fatal.
    """
    if "find a node to send a transactional request" in log_record.msg:
        print(log_record.getMessage(), file=sys.stderr, flush=True)
        os._exit(1)
    return True


def transform(job):
    logging.getLogger("kafka.producer.sender").addFilter(exit_if_a_request_was_dropped)
    producer = KafkaProducer(**settings(job), transactional_id=job.transactional_id)
    producer.init_transactions()
    consumer = join(job, [job.source])
    for attempts in outcomes():
        while not (batches := consumer.poll(1000)):
            pass
        positions = {place: OffsetAndMetadata(batch[-1].offset + 1, "", -1) for place, batch in batches.items()}
        for commit in attempts:
            producer.begin_transaction()
            for batch in batches.values():
                for record in batch:
                    producer.send(job.sink, record.value.decode().upper().encode(), record.key)
            producer.send_offsets_to_transaction(positions, consumer.group_metadata())
            producer.flush()  # or an abort would drop the records before the broker saw them
            if commit:
                producer.commit_transaction()
            else:
                producer.abort_transaction()


if __name__ == "__main__":
    logging.basicConfig(level=logging.WARNING)
    obey(produce, consume, send, receive, transform)
