"""Requests about one partition, and a driver that sends them to whichever broker of a `Cluster` a test names."""

import time

from odradek.wire.messages.delete_records import DeleteRecordsPartition, DeleteRecordsRequest, DeleteRecordsTopic
from odradek.wire.messages.fetch import FetchPartition, FetchRequest, FetchTopic
from odradek.wire.messages.incremental_alter_configs import (
    AlterableConfig,
    AlterConfigsResource,
    IncrementalAlterConfigsRequest,
)
from odradek.wire.messages.list_offsets import ListOffsetsPartition, ListOffsetsRequest, ListOffsetsTopic
from odradek.wire.messages.produce import PartitionProduceData, ProduceRequest, TopicProduceData
from odradek.wire.records.batch import iter_batches
from odradek.wire.records.build import build_batch
from odradek.wire.records.record import Record, read_records
from tests.support.raw import RawClient

BY_NAME = 12  # the last version of Produce and of Fetch that names topics


def batch(*values, key=b"k", timestamps=None, **options):
    timestamps = timestamps or [time.time_ns() // 1_000_000] * len(values)
    records = [Record(key=key, value=value, timestamp=at) for value, at in zip(values, timestamps, strict=True)]
    return build_batch(records, **options)


def records_in(data):
    return [record for header, each in iter_batches(data) if not header.is_control for record in read_records(each)]


def values_in(data):
    return [record.value for record in records_in(data)]


def produce_request(topic, records, index=0, acks=-1, timeout_ms=20_000, **options):
    data = TopicProduceData(name=topic, partition_data=[PartitionProduceData(index=index, records=records)])
    return ProduceRequest(acks=acks, timeout_ms=timeout_ms, topic_data=[data], **options)


def at(index, offset=0, max_bytes=1 << 20, **options):
    return FetchPartition(partition=index, fetch_offset=offset, partition_max_bytes=max_bytes, **options)


def fetch_request(topic, *positions, min_bytes=1, **options):
    topics = [FetchTopic(topic=topic, partitions=list(positions))] if positions else []
    return FetchRequest(topics=topics, min_bytes=min_bytes, **options)


def list_offsets_request(topic, timestamp, index=0, replica_id=-1, **options):
    asked = ListOffsetsPartition(partition_index=index, timestamp=timestamp)
    return ListOffsetsRequest(
        replica_id=replica_id, topics=[ListOffsetsTopic(name=topic, partitions=[asked])], **options
    )


def delete_records_request(topic, offset, timeout_ms=20_000):
    cut = DeleteRecordsTopic(name=topic, partitions=[DeleteRecordsPartition(offset=offset)])
    return DeleteRecordsRequest(topics=[cut], timeout_ms=timeout_ms)


def set_topic_request(topic, config):
    values = [AlterableConfig(name=name, value=str(value)) for name, value in config.items()]
    resource = AlterConfigsResource(resource_type=2, resource_name=topic, configs=values)
    return IncrementalAlterConfigsRequest(resources=[resource])


class TopicDriver:
    """Creates a topic. Each call goes to the broker `on`, by default the leader of partition 0, on a new connection."""

    def __init__(self, cluster, name="t", partitions=1, replicas=1, config=None):
        self.cluster = cluster
        self.name = name
        cluster.create_topic(name, partitions, replicas, config)

    @property
    def state(self):
        return self.cluster.partition(self.name)

    @property
    def followers(self):
        state = self.state
        return [broker for broker in state.replicas if broker != state.leader]

    def connect(self, on=None):
        return RawClient(self.cluster.broker(on or self.state.leader).address)

    def ask(self, request, version=None, on=None):
        with self.connect(on) as client:
            return client.request(request, version)

    def produce(self, records, on=None, version=BY_NAME, **options):
        response = self.ask(produce_request(self.name, records, **options), version, on)
        return response.responses[0].partition_responses[0]

    def write(self, *values, **options):
        """One batch for each value, all of which must be acknowledged."""
        for value in values:
            assert self.produce(batch(value), **options).error_code == 0

    def fetch(self, offset=0, on=None, version=BY_NAME, **options):
        return self.ask(fetch_request(self.name, at(0, offset), **options), version, on).responses[0].partitions[0]

    def list_offset(self, timestamp, on=None, version=None, **options):
        return self.ask(list_offsets_request(self.name, timestamp, **options), version, on).topics[0].partitions[0]

    def delete_before(self, offset, **options):
        return self.ask(delete_records_request(self.name, offset, **options)).topics[0].partitions[0]

    def configure(self, config):
        assert self.ask(set_topic_request(self.name, config)).responses[0].error_code == 0

    def bounds(self, on=None):
        """The start and the end of one replica's log, committed or not."""
        return tuple(self.list_offset(landmark, on, replica_id=-2).offset for landmark in (-2, -1))

    def records(self, on=None):
        """All that a consumer can read from one replica."""
        offset, found = self.bounds(on)[0], []
        while data := self.fetch(offset, on).records:
            found += [record for record in records_in(data) if record.offset >= offset]
            offset = list(iter_batches(data))[-1][0].last_offset + 1
        return found

    def values(self, on=None):
        return [record.value for record in self.records(on)]

    def log_bytes(self, broker):
        folder = self.cluster.broker(broker).log_dir / f"{self.name}-0"
        return b"".join(path.read_bytes() for path in sorted(folder.glob("*.log")))
