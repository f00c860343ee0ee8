"""Keyed records, written by one client in each codec that it has, come back whole and in order through another."""

import pytest

from compat_tests.clients.catalog import (
    AIOKAFKA,
    CONFLUENT,
    FRANZ_GO,
    JAVA,
    KAFKA_GO,
    KAFKA_PYTHON,
    KAFKAJS,
    KCAT,
    OLD_JAVA,
    OLD_KAFKA_PYTHON,
    SARAMA,
    case,
    records_of,
)
from compat_tests.observer import unique
from compat_tests.workload import assert_each_once, assert_in_order, by_partition, numbered, sizes
from odradek.wire.messages.fetch import FetchPartition, FetchRequest, FetchTopic
from odradek.wire.records.batch import iter_batches
from tests.support.raw import RawClient

# Every client writes once and reads once, each time with a different implementation at the other end.
PAIRS = [
    case(KAFKA_PYTHON, CONFLUENT),
    case(CONFLUENT, AIOKAFKA),
    case(AIOKAFKA, KAFKA_PYTHON),
    case(OLD_KAFKA_PYTHON, KCAT),
    case(KCAT, OLD_KAFKA_PYTHON),
    case(JAVA, FRANZ_GO),
    case(FRANZ_GO, SARAMA),
    case(SARAMA, KAFKA_GO),
    case(KAFKA_GO, JAVA),
    case(KAFKAJS, OLD_JAVA),
    case(OLD_JAVA, KAFKAJS),
]


@sizes("count", 1000, 100_000)
@pytest.mark.parametrize(("writer", "reader"), PAIRS)
def test_records_come_back_complete_and_in_order(observer, launcher, writer, reader, count):
    sent = numbered(count)
    codecs = {observer.create_topic(codec): codec for codec in writer.codecs if codec in reader.codecs}
    group = unique("reader")

    launcher.run(writer, "produce", codecs=codecs, records=sent, timeout_s=600)
    reading = launcher.run(reader, "consume", topics=[*codecs], group=group, count=count * len(codecs), timeout_s=600)

    everything = records_of(reading)
    for topic, codec in codecs.items():
        records = [record for record in everything if record.topic == topic]
        assert_each_once(records, sent)
        partitions = by_partition(records)
        assert sorted(partitions) == list(range(6))
        assert_in_order(partitions.values())
        assert all(record.offset == at for part in partitions.values() for at, record in enumerate(part))
        assert len({(record.key, record.partition) for record in records}) == len({key for key, _ in sent})
        assert observer.has_caught_up(group, topic)
        # A client that mistrusts the broker's versions quietly sends plain batches. So does one that sees no gain.
        assert stored_codecs(observer, topic) | {"none"} == {codec, "none"}


def stored_codecs(observer, topic):
    """The codecs of the first batches of partition 0, as its leader serves them."""
    metadata = observer.admin.list_topics(topic)
    leader = metadata.brokers[metadata.topics[topic].partitions[0].leader]
    wanted = FetchTopic(topic=topic, partitions=[FetchPartition(partition=0, partition_max_bytes=200_000)])
    with RawClient(f"{leader.host}:{leader.port}") as client:
        records = client.request(FetchRequest(topics=[wanted]), version=12).responses[0].partitions[0].records
    return {header.compression.name.lower() for header, _ in iter_batches(records)}
