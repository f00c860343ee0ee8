"""confluent-kafka's ShareConsumer."""

import json
import sys
import time

from confluent_kafka import AcknowledgeType, KafkaException, ShareConsumer

from compat_tests.clients.python.orders import obey


def verdict(message):
    order = message.key().decode()
    if order == "release" or (order == "release-once" and message.delivery_count() == 1):
        return AcknowledgeType.RELEASE
    return AcknowledgeType.REJECT if order == "reject" else AcknowledgeType.ACCEPT


def now_ms():
    return time.time_ns() // 1_000_000


def work(job):
    own = {"bootstrap.servers": job.bootstrap, "group.id": job.group, "share.acknowledgement.mode": "explicit"}
    consumer = ShareConsumer({**own, **job.config, **job.consumer_config})
    consumer.subscribe([job.topic])
    began = now_ms()
    while True:
        since, began = began, now_ms()
        try:
            if not (messages := list(consumer.poll(0.1))):
                continue
            got = [(each.offset(), each.delivery_count(), int(verdict(each))) for each in messages]
            print(json.dumps({"since": since, "got": got}), flush=True)
            time.sleep(job.pause_ms / 1000)
            for message in messages:
                consumer.acknowledge(message, verdict(message))
            if (results := consumer.commit_sync(10)) and not any(results.values()):
                print(json.dumps({"confirmed": now_ms()}), flush=True)
        except KafkaException as error:
            if error.args[0].fatal():
                raise
            print(error, file=sys.stderr)


if __name__ == "__main__":
    obey(work)
