"""aiokafka."""

import asyncio
import functools
import sys

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.errors import KafkaError

from compat_tests.clients.python.orders import as_keywords, obey, outcomes, print_records, report


def blocking(verb):
    return functools.wraps(verb)(lambda job: asyncio.run(verb(job)))


def settings(job):
    return {"bootstrap_servers": job.bootstrap, **as_keywords(job.config)}


def join(job, topics):
    own = {"group_id": job.group, "auto_offset_reset": "earliest", "enable_auto_commit": False}
    own |= {"isolation_level": "read_committed", **as_keywords(job.consumer_config)}
    return AIOKafkaConsumer(*topics, **settings(job), **own)


@blocking
async def produce(job):
    for topic, codec in job.codecs.items():
        async with AIOKafkaProducer(**settings(job), compression_type=None if codec == "none" else codec) as producer:
            sends = [await producer.send(topic, value.encode(), key.encode()) for key, value in job.records]
            for send in sends:
                await send


@blocking
async def consume(job):
    async with join(job, job.topics) as consumer:
        seen = 0
        while seen < job.count:
            for records in (await consumer.getmany(timeout_ms=1000)).values():
                print_records((each.topic, each.partition, each.offset, each.key, each.value) for each in records)
                seen += len(records)
        await consumer.commit()


@blocking
async def send(job):
    async with AIOKafkaProducer(**settings(job), acks="all", enable_idempotence=job.idempotent) as producer:
        for records in job.rounds:
            sends = {}
            for record in records:
                value = record["value"]
                sends[value] = await producer.send(job.topic, value.encode(), partition=record["partition"])
                await asyncio.sleep(job.pause_ms / 1000)
            for value, sent in sends.items():
                try:
                    report(value=value, offset=(await sent).offset)
                except KafkaError as error:
                    report(value=value, error=repr(error))


@blocking
async def receive(job):
    async with join(job, [job.topic]) as consumer:
        while True:
            records = [record for batch in (await consumer.getmany(timeout_ms=1000)).values() for record in batch]
            for record in records:
                report(partition=record.partition, offset=record.offset, value=record.value.decode())
            try:
                if records:
                    await consumer.commit()
            except KafkaError as error:
                print(repr(error), file=sys.stderr)


@blocking
async def transform(job):
    async with (
        AIOKafkaProducer(**settings(job), transactional_id=job.transactional_id) as producer,
        join(job, [job.source]) as consumer,
    ):
        for attempts in outcomes():
            while not (batches := await consumer.getmany(timeout_ms=1000, max_records=500)):
                pass
            positions = {place: batch[-1].offset + 1 for place, batch in batches.items()}
            for commit in attempts:
                await producer.begin_transaction()
                for batch in batches.values():
                    for record in batch:
                        await producer.send(job.sink, record.value.decode().upper().encode(), record.key)
                await producer.send_offsets_to_transaction(positions, job.group)
                await (producer.commit_transaction() if commit else producer.abort_transaction())


if __name__ == "__main__":
    obey(produce, consume, send, receive, transform)
