"""A share consumer that books a charge for each job, in the folder that it is given.

With `flawed` it books a job each time that it is delivered. Its sound twin names the booking after the job.
"""

import os
import signal
import sys
import threading
import uuid
from pathlib import Path

from confluent_kafka import KafkaException, ShareConsumer


def work(variant, mode, folder):
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    settings = {"group.id": "billing", "share.acknowledgement.mode": mode, "fetch.wait.max.ms": 100}
    consumer = ShareConsumer({"bootstrap.servers": os.environ["KAFKA_BOOTSTRAP_SERVERS"], **settings})
    consumer.subscribe(["jobs"])
    while not stopping.is_set():
        try:
            messages = list(consumer.poll(0.1))
            for message in messages:
                booking = uuid.uuid4().hex if variant == "flawed" else "once"
                Path(folder, f"{message.value().decode()}.{booking}").touch()
                if mode == "explicit":
                    consumer.acknowledge(message)
            if messages and mode == "explicit":
                consumer.commit_sync(5)
        except KafkaException as error:
            if error.args[0].fatal():
                raise
            print(error)
    consumer.close()


if __name__ == "__main__":
    work(*sys.argv[1:])
