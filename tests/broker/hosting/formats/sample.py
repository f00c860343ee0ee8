"""The data folders that stand for a format: what they hold, and how they are made.

With the last release of a format on the path, `python tests/broker/hosting/formats/sample.py` adds its two archives.
"""

import json
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

HERE = Path(__file__).parent
ENDINGS = {"stopped": signal.SIGTERM, "killed": getattr(signal, "SIGKILL", signal.SIGTERM)}
# The samples grow old, and nothing in them may expire.
CONFIG = {
    "log.retention.ms": "-1",
    "offsets.retention.minutes": str(2**31 - 1),
    "offsets.topic.num.partitions": "2",
    "transaction.state.log.num.partitions": "2",
}
ORDERS = [f"order {number}".encode() for number in range(300)]  # the even ones in partition 0, the odd ones in 1
PRICES = {b"tea": b"3", b"cups": b"7"}
PAYMENTS = [b"first", b"last"]  # with an aborted one between them
COMMITTED = {"orders": {0: 40, 1: 60}}


def unpack(archive, folder):
    with tarfile.open(archive) as opened:
        for member in filter(tarfile.TarInfo.isfile, opened):
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(opened.extractfile(member).read())
    return folder


def _fill(address):
    client = {"bootstrap.servers": address}
    admin = AdminClient(client)
    topics = [
        NewTopic("orders", 2, 3, config={"segment.ms": "1", "max.message.bytes": "123456"}),
        NewTopic("prices", 1, 2, config={"cleanup.policy": "compact"}),
        NewTopic("payments", 1, 3),
        NewTopic("unwritten", 4, 1),
    ]
    for creation in admin.create_topics(topics).values():
        creation.result()
    producer = Producer({**client, "enable.idempotence": True})
    for number, value in enumerate(ORDERS):
        producer.produce("orders", value, partition=number % 2)
        if number % 100 == 99:
            producer.flush()
    for key, value in PRICES.items():
        producer.produce("prices", value, key)
    producer.flush()
    payer = Producer({**client, "transactional.id": "payer"})
    payer.init_transactions()
    for value in (PAYMENTS[0], b"aborted", PAYMENTS[1]):
        payer.begin_transaction()
        payer.produce("payments", value)
        payer.flush()
        (payer.commit_transaction if value in PAYMENTS else payer.abort_transaction)()
    consumer = Consumer({**client, "group.id": "billing"})
    consumer.commit(
        offsets=[TopicPartition("orders", *each) for each in COMMITTED["orders"].items()], asynchronous=False
    )
    consumer.close()


def _without_owner(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def _make(ending, scratch):
    data, ready = scratch / "data", scratch / "ready.json"
    command = [sys.executable, "-P", "-m", "odradek", "serve", "--brokers=3", "--port=0", f"--data-dir={data}"]
    command += [f"--ready-file={ready}", *(f"--set={name}={value}" for name, value in CONFIG.items())]
    with subprocess.Popen(command) as process:
        try:
            while not ready.exists() and process.poll() is None:
                time.sleep(0.05)
            _fill(json.loads(ready.read_text())["bootstrap_servers"])
        finally:
            process.send_signal(ENDINGS[ending])
    version = json.loads((data / "odradek.json").read_text())["format"]
    with tarfile.open(HERE / f"format-{version}-{ending}.tar.xz", "w:xz") as archive:
        archive.add(data, ".", filter=_without_owner)


if __name__ == "__main__":
    for name in ENDINGS:
        with tempfile.TemporaryDirectory() as path:
            _make(name, Path(path))
