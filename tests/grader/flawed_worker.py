"""A worker for `odradek grade` with a planted flaw, run as `flawed_worker.py FLAW VERB JOB`.

Most flaws show only under a fault. The flaw "none" gives a worker that is sound, but not idempotent.
"""

import json
import os
import sys
import time
from pathlib import Path

from confluent_kafka import Consumer, Producer, TopicPartition

_SLOW_S = 1.4  # just below the delay of a late reply


def report(**result):
    os.write(sys.stdout.fileno(), f"{json.dumps(result)}\n".encode())


def send(flaw, job, settings):
    producer = Producer(settings | {"retries": 0, "linger.ms": 0})
    producer.list_topics(job["topic"])
    waiting, written = [record for each in job["rounds"] for record in each], [0, 0]
    while waiting:
        record, outcomes = waiting.pop(0), []
        value, partition = record["value"], record["partition"]
        producer.produce(job["topic"], value, partition=partition, on_delivery=lambda *one, to=outcomes: to.append(one))
        producer.flush()
        ((error, message),) = outcomes
        if flaw == "logs-records":
            print(json.dumps(record), file=sys.stderr)
        if not error or flaw == "ignores-errors":
            report(value=value, offset=written[partition] if flaw == "counts-offsets" else message.offset())
            written[partition] += 1
        elif flaw == "waits-for-ever":
            time.sleep(3600)
        elif flaw == "retries-last":
            waiting.append(record)
        elif flaw in ("gives-up", "logs-records"):
            report(value=value, error={"code": error.code()})
        else:
            time.sleep(0.1)
            waiting.insert(0, record)


def receive(flaw, job, settings):
    own = {"group.id": job["group"], "auto.offset.reset": "earliest", "enable.auto.commit": False}
    consumer = Consumer(settings | own | {"fetch.wait.max.ms": 50})
    consumer.subscribe([job["topic"]])
    was_slow = False
    while True:
        if not (messages := [one for one in consumer.consume(100, 0.05) if not one.error()]):
            continue
        if flaw == "commits-first":
            consumer.commit(asynchronous=False)
        if was_slow:
            messages = {"reverses": messages[::-1], "repeats": messages * 2, "stops": []}.get(flaw, messages)
        for one in messages:
            offset = one.offset() + (was_slow and flaw == "miscounts")
            if flaw != "prints-nothing":
                report(partition=one.partition(), offset=offset, value=one.value().decode())
        if flaw == "commits-too-far":
            ends = {one.partition(): one.offset() + 2 for one in messages}
            consumer.commit(offsets=[TopicPartition(job["topic"], *end) for end in ends.items()], asynchronous=False)
        elif messages and flaw not in ("commits-first", "never-commits"):
            began = time.monotonic()
            consumer.commit(asynchronous=False)
            was_slow |= time.monotonic() - began > _SLOW_S


if __name__ == "__main__":
    flaw, verb, job_file = sys.argv[1:]
    settings = {"bootstrap.servers": os.environ["KAFKA_BOOTSTRAP_SERVERS"]}
    {"send": send, "receive": receive}[verb](flaw, json.loads(Path(job_file).read_bytes()), settings)
