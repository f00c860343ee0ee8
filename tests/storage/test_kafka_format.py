"""Kafka's files through our storage, and ours through Kafka's tools."""

import re
import shutil
import uuid
from time import time_ns

import pytest
from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from compat_tests.reference import NEWEST, OLDEST, ReferenceKafka, run_tool
from odradek import Cluster
from odradek.storage.config import LogConfig
from odradek.storage.local_disk import LocalDisk
from odradek.storage.log_dir import LogDir
from odradek.wire.records.build import build_batch
from odradek.wire.records.compression import Compression
from odradek.wire.records.record import Record
from tests.storage.rig import START_MS, Rig, committed_records, latest_values, no_pause, records_of, run
from tests.support.command_line import CommandLine
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.toolchain, pytest.mark.timeout(400)]

CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]
ROLLING = {"segment.ms": "1000", "index.interval.bytes": "200", "retention.ms": "-1"}
TOPICS = {
    "compressed": ROLLING,
    "transactional": ROLLING,
    "compacted": ROLLING | {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0"},
}
PROBED_TIMES = [START_MS + age_ms for age_ms in range(0, 13_000, 370)]


def fill(servers):
    admin = AdminClient({"bootstrap.servers": servers})
    for created in admin.create_topics([NewTopic(name, 1, 1, config=c) for name, c in TOPICS.items()]).values():
        created.result()

    def send(producer, topic, step, from_ms=START_MS):
        for number in range(10):
            value = None if (step + number) % 11 == 0 else f"value {step} {number} " * 10
            stamp = from_ms + step * 400 + number * 37 % 100
            producer.produce(topic, value, f"k{(step * 3 + number) % 17}", 0, timestamp=stamp, headers={"h": "x"})
        assert producer.flush(30) == 0

    for number, codec in enumerate(CODECS):
        producer = Producer({"bootstrap.servers": servers, "compression.type": codec, "enable.idempotence": True})
        for step in range(number * 6, number * 6 + 6):
            send(producer, "compressed", step)
    producer = Producer({"bootstrap.servers": servers, "transactional.id": "writer", "compression.type": "lz4"})
    producer.init_transactions(60)
    for step in range(30):
        producer.begin_transaction()
        send(producer, "transactional", step)
        # Markers carry the real time, so a segment that begins with one rolls only after a real second. The last
        # write is stamped ahead of that, which leaves all the others outside the active segment, for the cleaner.
        send(producer, "compacted", step, time_ns() // 1_000_000 if step == 29 else START_MS)
        producer.abort_transaction(30) if step % 3 == 1 else producer.commit_transaction(30)


def consume(servers, topic, isolation):
    settings = {"group.id": str(uuid.uuid4()), "enable.partition.eof": True, "isolation.level": isolation}
    settings["fetch.wait.max.ms"] = 10  # each look-up queues behind a fetch that waits
    consumer = Consumer({"bootstrap.servers": servers, "enable.auto.commit": False} | settings)
    consumer.assign([TopicPartition(topic, 0, 0)])
    records = []
    while not (message := consumer.poll(30)).error():
        headers, stamp = tuple(message.headers()), message.timestamp()[1]
        records.append(Record(message.key(), message.value(), headers, stamp, message.offset()))
    assert message.error().code() == KafkaError._PARTITION_EOF
    offsets = [consumer.offsets_for_times([TopicPartition(topic, 0, time)], 30)[0].offset for time in PROBED_TIMES]
    consumer.close()
    return records, offsets


@pytest.fixture(scope="module", params=[NEWEST, OLDEST])
def written_by_kafka(request, tmp_path_factory):
    """Kafka's folder after a clean stop, and what it served of each topic before that."""
    config = {"log.cleaner.backoff.ms": 100, "transaction.state.log.num.partitions": 1}
    config |= {"offsets.topic.num.partitions": 1}
    folder = tmp_path_factory.mktemp("kafka")
    with ReferenceKafka(config=config, release=request.param, folder=folder, quick_start=True) as kafka:
        servers, logs = kafka.bootstrap_servers, kafka.log_folder(1)
        fill(servers)

        def is_cleaned():
            active = max(int(path.stem) for path in (logs / "compacted-0").glob("*.log"))
            return f"compacted 0 {active}\n" in (logs / "cleaner-offset-checkpoint").read_text()

        wait_until(is_cleaned, 90)
        served = {
            topic: (*consume(servers, topic, "read_uncommitted"), consume(servers, topic, "read_committed")[0])
            for topic in TOPICS
        }
        kafka.stop()
    return logs, served


@pytest.mark.parametrize("copied", ["with checkpoints", "partitions alone", "logs alone"])
def test_kafkas_partitions_read_back_the_same(written_by_kafka, copied, tmp_path, caplog):
    logs, served = written_by_kafka
    left_out = shutil.ignore_patterns("*index", "*.snapshot", "leader-*") if copied == "logs alone" else None
    for topic in TOPICS:
        shutil.copytree(logs / f"{topic}-0", tmp_path / f"{topic}-0", ignore=left_out)
    for checkpoint in logs.glob("*-checkpoint") if copied == "with checkpoints" else ():
        shutil.copy(checkpoint, tmp_path)
    folder = LogDir(LocalDisk(durable=False), tmp_path)
    folder.open()
    assert sorted(stored.topic for stored in folder.stored()) == sorted(TOPICS)
    for topic, index, topic_id in folder.stored():
        everything, offsets, committed = served[topic]
        log = folder.log(topic, index, topic_id, LogConfig(compact=True))
        log.set_high_watermark(log.end_offset)
        assert len(log.segments.all) > 1
        assert topic_id != bytes(16)
        assert records_of(log) == everything
        assert committed_records(log) == committed
        for time, offset in zip(PROBED_TIMES, offsets, strict=True):
            found = log.offset_for_time(time)
            assert (found.offset if found else -1) == offset
        assert [producer.last_sequence for producer in log.producers.all()] in ([59] * 5, [299])
        log.roll()
        run(log.compact(lambda offset: START_MS, 0, no_pause))
        assert latest_values(committed_records(log)) == latest_values(committed)
    folder.close(broker_epoch=1)
    assert len(served["compacted"][0]) < 100 < len(served["transactional"][2]) < len(served["transactional"][0])
    assert caplog.text == ""


def test_kafkas_dump_tool_accepts_our_files(tmp_path):
    rig = Rig(LocalDisk(durable=False), tmp_path, segment_bytes=3000, index_interval_bytes=200, compact=True)
    for step in range(80):
        rig.now_ms, rig.epoch = START_MS + step * 10, step // 30
        keys = [f"k{(step * 3 + number) % 40}".encode() for number in range(3)]
        records = [Record(key, b"v%d" % step if step % 7 else None, (), rig.now_ms - step % 25) for key in keys]
        rig.append(build_batch(records, compression=list(Compression)[step % 5]))
        rig.send(7, step, f"t{step % 9}={step}", transactional=True)
        if step % 2 and step < 79:
            rig.end(7, commit=step % 4 == 1)
        if step == 50:
            assert rig.compact()
    records, aborted = records_of(rig.log), rig.log.aborted_between(0, rig.log.end_offset)
    rig.folder.close(broker_epoch=1)

    def dump(suffixes, *options):
        files = ",".join(str(path) for path in sorted((tmp_path / "t-0").iterdir()) if path.suffix in suffixes)
        return run_tool("dump-log", *options, "--files", files, with_stderr=True)

    data = dump([".log"], "--print-data-log")
    shown = re.findall(r"^\| offset: (\d+) CreateTime: (\d+) .* key: (\w+)(?: payload: (\w+))?$", data, re.MULTILINE)
    assert shown == [(str(r.offset), str(r.timestamp), r.key.decode(), (r.value or b"").decode()) for r in records]
    assert set(re.findall(r"isvalid: (\w+)", data)) == {"true"}
    assert "deleteHorizonMs: OptionalLong[" in data
    assert "invalid bytes" not in data

    indexes = [path for path in (tmp_path / "t-0").iterdir() if path.suffix in (".index", ".timeindex")]
    assert dump([".index", ".timeindex"], "--index-sanity-check").count("passed sanity check") == len(indexes)
    entries = dump([".index", ".timeindex"]).splitlines()
    assert len(entries) > 3 * len(indexes)
    assert [line for line in entries if not line.startswith(("Dumping", "offset:", "timestamp:"))] == []

    state = dump([".txnindex", ".snapshot"])
    listed = re.findall(r"producerId: (\d+) firstOffset: (\d+) lastOffset: (\d+) lastStableOffset: (\d+)", state)
    assert [tuple(map(int, entry)) for entry in listed] == aborted != []
    assert re.search(r"producerId: 7 .*currentTxnFirstOffset: OptionalLong\[\d+\] .*lastSequence: 79 ", state)


def test_adopted_partitions_of_kafka_serve_what_kafka_served(written_by_kafka, tmp_path):
    logs, served = written_by_kafka
    Cluster(data_dir=tmp_path).__enter__().stop()
    CommandLine("")("adopt", *(logs / f"{topic}-0" for topic in TOPICS), "--data-dir", tmp_path)
    with Cluster(data_dir=tmp_path) as cluster:
        for topic, (everything, offsets, committed) in served.items():
            assert consume(cluster.bootstrap_servers, topic, "read_uncommitted") == (everything, offsets)
            assert consume(cluster.bootstrap_servers, topic, "read_committed")[0] == committed
