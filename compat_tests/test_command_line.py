"""Odradek's own tools against the broker under test, judged by what librdkafka sees and writes."""

import json
import re
import signal
import subprocess
import time
from contextlib import closing

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from compat_tests.cache import executable
from compat_tests.observer import unique
from compat_tests.reference import run_tool
from tests.support.command_line import CommandLine
from tests.support.waiting import wait_until

OFFSETS_FORMATTER = "org.apache.kafka.tools.consumer.OffsetsMessageFormatter"


@pytest.fixture
def odradek(server):
    return CommandLine(server.bootstrap_servers)


def numbers(count, start=0):
    return b"".join(b"%d\n" % number for number in range(start, start + count))


def test_a_topic_from_creation_to_deletion(odradek, observer):
    name = unique("orders")
    flags = f"--bootstrap-server {odradek.address} --topic {name}"
    created = odradek(f"topics --create {flags} --partitions 2 --replication-factor 1 --config retention.ms=600000")
    assert created.text == f"Created topic {name}.\n"
    assert "TOPIC_ALREADY_EXISTS" in odradek(f"topics create {name}", status=1).errors
    assert odradek(f"topics create {name} --if-not-exists --json").json == [{"topic": name, "result": "exists"}]
    assert name in odradek(f"topics --broker-list {odradek.address} --list").lines

    odradek(f"topics {flags} --alter --partitions 3 --config cleanup.policy=compact --delete-config retention.ms")
    wait_until(lambda: odradek(f"topics describe {name} --json").json[0]["config"] == {"cleanup.policy": "compact"})
    (described,) = odradek(f"topics --describe {flags} --json").json
    seen = {index: (one.leader, one.replicas, one.isrs) for index, one in observer.partitions(name).items()}
    assert {one["partition"]: (one["leader"], one["replicas"], one["isr"]) for one in described["partitions"]} == seen
    assert len(seen) == 3
    assert odradek(f"topics describe {name} --under-replicated-partitions --json").json == []
    assert "INVALID_PARTITIONS" in odradek(f"topics alter {name} -p 1", status=1).errors

    odradek("topics --delete --topic", name[:-1] + "[0-9a-f]")
    assert "does not exist" in odradek(f"topics describe {name}", status=1).errors
    odradek(f"topics delete {name} --if-exists")
    assert name not in observer.topics()


def test_a_reassignment_is_generated_executed_and_verified(odradek, observer, tmp_path):
    name, target = (
        observer.create_topic("moved", assignment=[observer.broker_ids[:1]], partitions=1),
        observer.broker_ids[-1],
    )
    (wanted := tmp_path / "topics.json").write_text(json.dumps({"version": 1, "topics": [{"topic": name}]}))
    plan = tmp_path / "plan.json"
    plan.write_bytes(
        odradek(f"topics --generate --json --broker-list {target} --topics-to-move-json-file", wanted).data
    )
    assert "would undo it" in odradek("topics --execute --wait --reassignment-json-file", plan).text
    assert odradek("topics reassign --verify --json --reassignment-json-file", plan).json[0]["state"] == "done"
    assert observer.partitions(name)[0].replicas == [target]
    assert all(move["topic"] != name for move in odradek("topics reassign --list --json").json)
    assert odradek("topics --cancel --json --reassignment-json-file", plan).json == []
    plan.write_text(json.dumps({"partitions": [{"topic": name, "partition": 0, "replicas": [999]}]}))
    assert "INVALID_REPLICA_ASSIGNMENT" in odradek("topics --execute --reassignment-json-file", plan, status=1).errors


@pytest.mark.parametrize("codec", ["none", "gzip", "snappy", "lz4", "zstd"])
def test_a_copy_through_json_loses_nothing(odradek, observer, codec):
    source, copy = (observer.create_topic(stem, 3, {"retention.ms": "-1"}) for stem in ("source", "copy"))
    producer = Producer({**observer.config, "compression.type": codec})
    producer.list_topics(source)
    contents = [None, b"", bytes(range(256)), "é\u2028\x9b\r\n".encode(), b'{"a": 1.10}', b"null", b"\xef\xbb\xbf "]
    for at, value in enumerate(contents):
        headers = [("twice", value), ("twice", b"again"), ("", None)]
        producer.produce(source, value, contents[at - 1], at % 3, headers=headers, timestamp=1_700_000_000_000 + at)
    assert producer.flush(30) == 0
    odradek(f"produce {copy} --json -z {codec}", feed=odradek(f"consume {source} -e --json").data)

    def everything(topic):
        consumer = Consumer({**observer.config, "group.id": "none", "enable.auto.commit": False})
        with closing(consumer):
            consumer.assign([TopicPartition(topic, index, 0) for index in range(3)])
            read = sorted(consumer.consume(len(contents), 30), key=lambda one: one.timestamp())
        return [(it.partition(), it.offset(), it.timestamp(), it.key(), it.value(), it.headers()) for it in read]

    assert len(original := everything(source)) == len(contents)
    assert everything(copy) == original


@pytest.mark.parametrize(("flag", "setting"), [("", {"partitioner": "murmur2"}), ("--partitioner librdkafka", {})])
def test_keys_go_where_a_clients_partitioner_puts_them(odradek, observer, flag, setting):
    ours, theirs = observer.create_topic("ours"), observer.create_topic("theirs")
    lines = b"".join(b"key-%d:a:b\n" % number for number in range(40))
    odradek(f"produce -t {ours} {flag} --property parse.key=true --property key.separator=: -H by=us", feed=lines)
    producer = Producer(observer.config | setting)
    producer.list_topics(theirs)
    for number in range(40):
        producer.produce(theirs, b"a:b", b"key-%d" % number, headers={"by": "us"})
    assert producer.flush(30) == 0
    read = [sorted(odradek(f"consume {topic} -e -f", r"%p %o %k %v %h\n").lines) for topic in (ours, theirs)]
    assert read[0] == read[1] and len(read[0]) == 40


def test_a_batch_is_split_to_fit_and_a_record_that_cannot_is_reported(odradek, observer):
    topic = observer.create_topic("small", 1, {"max.message.bytes": "1000"})
    refused = odradek(f"produce {topic}", feed=numbers(500) + b"x" * 2000 + b"\nafter\n", status=1)
    assert "MESSAGE_TOO_LARGE" in refused.errors and "500 records" in refused.errors
    assert odradek(f"consume {topic} -e").data == numbers(500)


def test_where_consuming_starts_and_stops(odradek):
    topic = unique("made-by-producing")
    began = int(time.time() - 3600)  # within any broker's retention
    lines = [{"value": str(number), "timestamp": began * 1000 + number} for number in range(10)]
    odradek(f"produce {topic} --json -p 0", feed="\n".join(map(json.dumps, lines)).encode())
    for flags, first, count in [
        ("--from-beginning --max-messages 3", 0, 3),
        ("--partition 0 --offset 4 -n 2", 4, 2),
        ("--offset -3 -e", 7, 3),
        (f"--from-time {time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(began))}.008Z -e", 8, 2),
        ("--from-time 1m -e", 0, 0),
        ("--timeout-ms 100", 0, 0),
    ]:
        assert odradek(f"consume --topic {topic} {flags}").data == numbers(count, first), flags
    assert "no partition 99" in odradek(f"consume {topic} -p 99", status=1).errors
    assert "does not exist" in odradek(f"consume {unique('absent')} -e", status=1).errors


def test_read_committed_hides_aborted_and_open_transactions(odradek, observer):
    topic, name = observer.create_topic("ledger", 1), unique("writer")
    producer = Producer({**observer.config, "transactional.id": name})
    producer.init_transactions(30)
    producer.list_topics(topic)
    for value, end in [("aborted", producer.abort_transaction), ("kept", producer.commit_transaction), ("open", None)]:
        producer.begin_transaction()
        producer.produce(topic, value)
        producer.flush(30)
        if end:
            end(30)
    read = odradek(f"consume {topic} -e")
    assert (read.lines, "an open transaction" in read.errors) == (["kept"], True)
    assert odradek(f"consume {topic} --from-beginning --timeout-ms 100").lines == ["kept"]
    assert odradek(f"consume {topic} -e --isolation-level read_uncommitted").lines == ["aborted", "kept", "open"]
    log = [one for one in odradek("consume __transaction_state -e").records if name in str(one["key"])]
    assert {"CompleteAbort", "CompleteCommit", "Ongoing"} <= {one["state"] for one in log}
    producer.abort_transaction(30)


def test_a_groups_offsets_are_committed_described_reset_and_deleted(odradek, observer):
    topic, group, other = observer.create_topic("orders", 1), unique("billing"), unique("audit")
    odradek(f"produce {topic}", feed=numbers(10))
    assert odradek(f"consume {topic} --group {group} --from-beginning -n 4").data == numbers(4)
    assert odradek(f"consume {topic} --group {group} --from-beginning -n 2").data == numbers(2, 4)
    assert odradek(f"consume {topic} --consumer-property group.id={other} -e").data == numbers(10)
    assert observer.committed(group, topic) == {0: 6}
    described = odradek(f"groups --describe --group {group} --group {other} --json").json
    assert [(one["state"], one["lag"]) for one in described] == [("Empty", 4), ("Empty", 0)]
    assert odradek(f"groups describe {group}").lines[-1].split()[:5] == [topic, "0", "6", "10", "4"]
    assert {group, other} <= set(odradek("groups --list").lines)

    for old_name in (OFFSETS_FORMATTER, "kafka.coordinator.group.GroupMetadataManager$OffsetsMessageFormatter"):
        commits = odradek("consume --topic __consumer_offsets -e --formatter", old_name).records
        assert [one["value"]["data"]["offset"] for one in commits if one["key"]["data"]["group"] == group][-1] == 6

    reset = f"groups --reset-offsets --group {group} --topic {topic} --json"
    targets = {"--to-earliest": 0, "--to-latest": 10, "--shift-by -2": 4, "--to-offset 99": 10, "--by-duration PT1H": 0}
    for target, offset in targets.items():
        assert odradek(f"{reset} {target} --dry-run").json[0]["new_offset"] == offset
    assert "dry run" in odradek(f"{reset} --to-earliest").errors
    assert observer.committed(group, topic) == {0: 6}
    odradek(f"groups reset-offsets {group} --all-topics --to-offset 0 --execute")
    assert observer.committed(group, topic) == {0: 0}

    odradek(f"groups --delete --group {group} --topic {topic}")
    assert odradek(f"groups describe {group} --json").json[0]["offsets"] == []
    ended = odradek(f"groups delete {unique('absent')} {other}", status=1)
    assert "does not exist" in ended.errors and ended.text == f"Deleted group {other}.\n"
    assert "does not exist" in odradek(f"groups describe {other}", status=1).errors


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_a_consumer_shares_a_group_with_librdkafka_and_leaves_on_ctrl_c(odradek, observer, protocol):
    topic, group = observer.create_topic("shared", 2), unique("mixed")
    settings = (
        {"heartbeat.interval.ms": 100, "partition.assignment.strategy": "roundrobin"} if protocol == "classic" else {}
    )
    theirs = Consumer({**observer.config, "group.id": group, "group.protocol": protocol, **settings})

    def shares():
        theirs.poll(0.05)
        found = odradek(f"groups describe {group} --json", status=None).json
        return {one["client_id"]: one["assignment"].get(topic) for each in found for one in each["members"]}

    with closing(theirs):
        theirs.subscribe([topic])
        wait_until(lambda: shares() == {"rdkafka": [0, 1]}, 60)
        with odradek.started(f"consume {topic} -g {group} --from-beginning") as ours:
            wait_until(lambda: sorted(map(str, shares().values())) == ["[0]", "[1]"], 60)
            (partition,) = shares()["odradek"]
            assert odradek(f"groups describe {group} --json").json[0]["type"] == protocol
            assert (
                "stop its consumers" in odradek(f"groups reset-offsets {group} -t {topic} --to-latest", status=1).errors
            )
            odradek(f"produce {topic} -p {partition}", feed=b"mine\n")
            assert ours.stdout.readline() == b"mine\n"
            ours.send_signal(signal.SIGINT)
            assert (ours.wait(30), ours.stderr.read()) == (130, b"")
        assert list(shares()) == ["rdkafka"]
        assert observer.committed(group, topic)[partition] == 1


@pytest.mark.soak  # Kafka's tool stops after a fixed silence, which a busy machine can outlast
def test_the_offsets_formatter_prints_what_kafkas_does(odradek, observer):
    topic, group = observer.create_topic("orders", 1), unique("billing")
    odradek(f"groups reset-offsets {group} -t {topic} --to-latest --execute")
    partition = next(
        one["partition"] for one in odradek("consume __consumer_offsets -e --json").records if group in str(one)
    )
    flags = f"--bootstrap-server {odradek.address} --topic __consumer_offsets --partition {partition} --from-beginning"
    flags += f" --timeout-ms 5000 --formatter {OFFSETS_FORMATTER}"
    ours = [one for one in odradek(f"consume {flags} -e").text.splitlines() if group in one]
    assert len(ours) == 1 and ours[0] in run_tool("console-consumer", *flags.split())


@pytest.mark.toolchain
def test_dump_log_reads_the_brokers_files_as_kafkas_tool_does(odradek, observer, own_server):
    topic = observer.create_topic("dumped", 1, {"index.interval.bytes": "100"})
    for start in range(0, 300, 100):
        odradek(f"produce {topic} -z zstd", feed=numbers(100, start))
    segment = next(own_server.folder.rglob(f"{topic}-0/*.log"))

    def batches(text):
        return [
            re.sub(r"deleteHorizonMs: \S+", "", line) for line in text.splitlines() if line.startswith("baseOffset")
        ]

    ours = odradek("dump-log --print-data-log --files", segment).text
    assert batches(ours) == batches(run_tool("dump-log", "--files", segment)) != []
    assert re.findall(r"payload: (\d+)", ours) == numbers(300).decode().split()
    assert odradek("dump-log --check", segment.parent).text == ""


@pytest.mark.toolchain
def test_a_copy_from_kcats_json_loses_nothing(odradek, observer):
    source, copy = (observer.create_topic(stem, 1) for stem in ("source", "copy"))
    producer = Producer(observer.config)
    contents = [None, b"", bytes(range(256)), "é\u2028\r\n".encode(), b'{"payload": 1.10}', b"null"]
    for at, value in enumerate(contents):
        producer.produce(source, value, contents[at - 1], headers=[("twice", value), ("twice", b"again")])
    assert producer.flush(30) == 0
    command = [executable("kcat"), "-b", odradek.address, "-C", "-t", source, "-e", "-J"]
    odradek(f"produce {copy} --json", feed=subprocess.run(command, capture_output=True, check=True, timeout=60).stdout)
    original, copied = (odradek(f"consume {topic} -e --json").text.replace(topic, "") for topic in (source, copy))
    assert copied == original and len(original.splitlines()) == len(contents)
