"""The command that writes records. They go through the handler of Produce, so every rule of the topic applies."""

from collections.abc import Mapping, Sequence
from functools import partial

import trio
from msgspec.structs import replace

from odradek.broker.hosting.host import Host
from odradek.broker.network.interfaces import ConnectionFailed
from odradek.commands.cluster import CreateTopic
from odradek.commands.record_text import as_bytes
from odradek.commands.records import NewRecord, Partitioner, Produce, Written
from odradek.testkit.control.locating import leading_node, topic_named
from odradek.testkit.control.registry import CommandFailed, performs
from odradek.testkit.control.topics import create_topic
from odradek.testkit.control.waiting import after_failover
from odradek.testkit.harness import Harness
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.produce import PartitionProduceData, ProduceRequest, TopicProduceData
from odradek.wire.records.batch import NO_PRODUCER_ID
from odradek.wire.records.build import build_batch, split_records
from odradek.wire.records.partitioner import PARTITIONERS
from odradek.wire.records.record import Record
from odradek.wire.records.refusals import BadBatch, InvalidRecords
from odradek.wire.records.validation import BatchRules, validate

_BATCH_BYTES = 64 * 1024
_REPLICATION_TIMEOUT_MS = 20_000
_LAST_VERSION_WITH_NAMES = 12

ByPartition = dict[int, list[Record]]


@performs(Produce)
async def produce(command: Produce, harness: Harness) -> list[Written]:
    host = harness.host
    if command.key_schema or command.value_schema:
        from odradek.testkit.schemas.encoding import produce_encoded

        return await produce_encoded(command, harness, produce)
    node = host.best_informed()
    if command.topic not in node.metadata.image.topics and node.settings["auto.create.topics.enable"]:
        await create_topic(CreateTopic(name=command.topic, exist_ok=True), harness)
    by_partition = await partition_records(
        command.records, len(topic_named(host, command.topic).partitions), host, "records", command.partitioner
    )
    return await write(host, command.topic, by_partition)


async def partition_records(
    records: Sequence[NewRecord], partition_count: int, host: Host, field: str, partitioner: Partitioner
) -> ByPartition:
    """Sort new records by partition. Until it is written, a record's offset is its position among the `records`."""
    by_partition: ByPartition = {}
    now_ms = host.env.clock.now_ms()
    for position, new in enumerate(records):
        if position % 1000 == 999:
            await trio.lowlevel.checkpoint()
        where = f"{field}[{position}]"
        record = _record(new, where, now_ms, position)
        index = new.partition
        if index is None:
            index = 0 if record.key is None else PARTITIONERS[partitioner](record.key, partition_count)
        elif index >= partition_count:
            raise CommandFailed(f"{where}.partition: it is {index}, and the topic has 0 to {partition_count - 1}")
        by_partition.setdefault(index, []).append(record)
    return by_partition


def _record(new: NewRecord, where: str, now_ms: int, position: int) -> Record:
    def one_of(field: str, value: object, twin: bytes | None) -> bytes | None:
        if value is not None and twin is not None:
            raise CommandFailed(f"{where}.{field}: give it or {field.rpartition('.')[2]}_base64, not both")
        return as_bytes(value, twin)

    if isinstance(new.headers, dict):
        headers = [(name, as_bytes(value)) for name, value in new.headers.items()]
    else:
        headers = [(header.name, one_of("headers.value", header.value, header.value_base64)) for header in new.headers]
    key, value = one_of("key", new.key, new.key_base64), one_of("value", new.value, new.value_base64)
    return Record(key, value, headers, now_ms if new.timestamp is None else new.timestamp, position)


async def check(host: Host, topic: str, by_partition: ByPartition) -> None:
    """Refuse, with nothing written, what the topic's rules would refuse halfway through."""
    rules = BatchRules.from_settings(host.best_informed().context.topic_settings(topic).__getitem__)
    rules = replace(rules, compression=None)  # which would only cost time here
    for index, records in by_partition.items():
        for batch in split_records(records, _batch_limit(host, topic)):
            await trio.lowlevel.checkpoint()
            try:
                validate(build_batch(batch), rules, host.env.clock.now_ms(), partition=f"{topic}-{index}")
            except BadBatch as error:
                errors = error.record_errors if isinstance(error, InvalidRecords) else ()
                position = batch[errors[0].batch_index if errors else 0].offset
                raise CommandFailed(f"records[{position}]: {errors[0].message if errors else error}") from None


async def write(
    host: Host,
    topic: str,
    by_partition: ByPartition,
    producer_id: int = NO_PRODUCER_ID,
    done: Mapping[int, int] | None = None,
) -> list[Written]:
    """Write records to their partitions.

    With a `producer_id` the batches are idempotent. `done` counts the records to pass over in each partition.
    """
    written: dict[int, Written] = {}
    for index, records in by_partition.items():
        sequence = (done or {}).get(index, 0)
        for batch in split_records(records[sequence:], _batch_limit(host, topic)):
            if producer_id == NO_PRODUCER_ID:
                data = build_batch(batch)
            else:
                data = build_batch(batch, producer_id=producer_id, producer_epoch=0, base_sequence=sequence)
            try:
                base_offset, append_time = await after_failover(partial(_append, host, topic, index, data))
            except (Refusal, ConnectionFailed) as error:
                before = f" {len(written)} records were written before it." if written else ""
                raise CommandFailed(
                    f"{topic}-{index} refused a batch that begins with record {batch[0].offset}: {error}{before}"
                ) from None
            sequence += len(batch)
            for offset, record in enumerate(batch, base_offset):
                timestamp = record.timestamp if append_time < 0 else append_time
                written[record.offset] = Written(partition=index, offset=offset, timestamp=timestamp)
    return [written[position] for position in sorted(written)]


def _batch_limit(host: Host, topic: str) -> int:
    settings = host.best_informed().context.topic_settings(topic)
    return int(min(_BATCH_BYTES, settings["max.message.bytes"], settings["segment.bytes"]))


async def _append(host: Host, topic: str, index: int, batch: bytes) -> tuple[int, int]:
    known = topic_named(host, topic)
    leader = known.partitions[index].leader
    is_elsewhere = leader >= 0 and leader not in host.brokers
    node = host.best_informed() if is_elsewhere else leading_node(host, known, index)
    data = PartitionProduceData(index=index, records=batch)
    request = ProduceRequest(
        transactional_id=None,
        acks=-1,
        timeout_ms=_REPLICATION_TIMEOUT_MS,
        topic_data=[TopicProduceData(name=topic, partition_data=[data])],
    )
    response = await node.peers.request(leader, request, _LAST_VERSION_WITH_NAMES)
    result = response.responses[0].partition_responses[0]
    if result.error_code:
        causes = [error.batch_index_error_message for error in result.record_errors[:1]]
        raise Refusal(ErrorCode(result.error_code), causes[0] if causes else result.error_message)
    return result.base_offset, result.log_append_time_ms
