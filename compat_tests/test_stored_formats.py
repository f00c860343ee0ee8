"""Kafka's own readers accept what the broker stores: log files, indexes and the two internal topics."""

import json
import re

import pytest
from confluent_kafka import Producer

from compat_tests.clients.catalog import CONFLUENT, EVERY_CODEC
from compat_tests.observer import PATIENCE_S, unique
from compat_tests.process import Process
from compat_tests.reference import run_tool, tool_command
from compat_tests.workload import numbered, sizes

pytestmark = pytest.mark.toolchain


def dump(files, *options):
    return run_tool("dump-log", "--files", ",".join(map(str, files)), *options, with_stderr=True)


def transact(observer, name, topic, outcomes):
    producer = Producer(observer.config | {"transactional.id": name})
    producer.init_transactions(PATIENCE_S)
    for commit in outcomes:
        producer.begin_transaction()
        producer.produce(topic, "committed" if commit else "aborted", "transactional")
        assert producer.flush(PATIENCE_S) == 0
        (producer.commit_transaction if commit else producer.abort_transaction)(PATIENCE_S)


@sizes("count", 20_000, 100_000)
def test_dump_log_segments_accepts_every_file_of_a_partition(own_server, observer, count):
    topic = observer.create_topic("dumped", 1, {"segment.bytes": str(1024 * 1024)})
    transact(observer, unique("dumped"), topic, [True, False])
    for codec in EVERY_CODEC:
        settings = {"compression.type": codec, "enable.idempotence": True, "batch.num.messages": 200}
        producer = Producer(observer.config | settings)
        for key, value in numbered(count if codec == "none" else count // 10):
            producer.produce(topic, value, key, headers={"codec": codec})
        assert producer.flush(PATIENCE_S) == 0
    stored = observer.read(topic, "read_uncommitted")
    own_server.stop()  # Kafka trims the indexes of its active segment only as it closes them

    folders = list(own_server.folder.rglob(f"{topic}-0"))
    assert len(folders) == observer.replicas
    for folder in folders:
        check_log_files(sorted(folder.glob("*.log")), stored)
        check_indexes(folder)


def check_log_files(files, stored):
    assert len(files) > 1
    output = dump(files, "--print-data-log")
    records = re.findall(r"^\| offset: (\d+) .* key: (\S+) payload: (.*)$", output, re.MULTILINE)
    assert len(records) == len(stored)
    assert all(found == (str(each.offset), each.key, each.value) for found, each in zip(records, stored, strict=True))
    assert set(re.findall(r"isvalid: (\w+)", output)) == {"true"}
    assert set(re.findall(r"compresscodec: (\w+)", output)) == set(EVERY_CODEC)
    assert re.findall(r"endTxnMarker: (\w+)", output) == ["COMMIT", "ABORT"]
    assert not re.findall(r"Found \d+ invalid bytes", output)


def check_indexes(folder):
    indexes = sorted([*folder.glob("*.index"), *folder.glob("*.timeindex")])
    assert dump(indexes, "--index-sanity-check").count("passed sanity check") == len(indexes)
    # As it prints each entry it compares it with the log, and reports on standard error.
    entries = dump(indexes, "--max-message-size", 10_000_000)
    assert re.search(r"^offset: \d+ position: [1-9]", entries, re.MULTILINE)
    assert re.search(r"^timestamp: \d{13} offset: \d+", entries, re.MULTILINE)
    assert not re.findall(r"(?i).*(?:mismatch|out of order|not found|exception).*", entries)

    producers = dump([*folder.glob("*.txnindex"), max(folder.glob("*.snapshot"))])
    assert len(re.findall(r"firstOffset: 2 lastOffset: \d+ lastStableOffset", producers)) == 1
    assert len(set(re.findall(r"producerId: (\d+) producerEpoch", producers))) == 1 + len(EVERY_CODEC)


@pytest.fixture
def formatted(server, tmp_path):
    """Run the console consumer with a formatter until it prints a record that matches. Gives that record's value."""

    def read(topic, formatter, matches):
        source = ("--bootstrap-server", server.bootstrap_servers, "--topic", topic, "--from-beginning")
        command = tool_command(
            "console-consumer", *source, "--formatter", f"org.apache.kafka.tools.consumer.{formatter}"
        )
        with Process(command, tmp_path / f"{formatter}.log", output=tmp_path / f"{formatter}.out") as consumer:

            def find():
                records = json_sequence(consumer.output.read_text(encoding="utf-8", errors="replace"))
                pairs = [(each["key"]["data"], each["value"]["data"]) for each in records if each["value"]]
                return next((value for key, value in pairs if matches(key, value)), None)

            return consumer.until(find, "it printed the record")

    return read


def json_sequence(text):
    """The formatters print one object after another, with nothing between. The last may be unfinished."""
    decoder, at = json.JSONDecoder(), 0
    while True:
        try:
            value, at = decoder.raw_decode(text, at)
        except json.JSONDecodeError:
            return
        yield value


def test_the_formatters_print_offsets_and_groups(observer, launcher, formatted):
    topic, group = observer.create_topic("formatted", 1), unique("formatted")
    observer.write(topic, numbered(7))
    launcher.run(CONFLUENT, "consume", topics=[topic], group=group, count=7, config={"client.id": "reader"})

    place = {"group": group, "topic": topic, "partition": 0}
    commit = formatted(
        "__consumer_offsets", "OffsetsMessageFormatter", lambda key, value: key == place and value["offset"] == 7
    )
    assert commit["commitTimestamp"] > 1_700_000_000_000

    state = formatted(
        "__consumer_offsets",
        "GroupMetadataMessageFormatter",
        lambda key, value: key["group"] == group and value["members"],
    )
    assert (state["protocolType"], state["protocol"], state["generation"]) == ("consumer", "range", 1)
    assert [(each["memberId"], each["clientId"]) for each in state["members"]] == [(state["leader"], "reader")]


def test_the_formatter_prints_transactions(observer, formatted):
    topic, name = observer.create_topic("formatted", 1), unique("formatted")
    transact(observer, name, topic, [True])

    state = formatted(
        "__transaction_state",
        "TransactionLogMessageFormatter",
        lambda key, value: key["transactionalId"] == name and value["transactionStatus"] == "PrepareCommit",
    )

    assert state["transactionPartitions"] == [{"topic": topic, "partitionIds": [0]}]
    assert (state["producerEpoch"], state["transactionTimeoutMs"]) == (0, 60_000)
