"""Kafka's command-line tools, unchanged."""

import json
import re

import pytest
from confluent_kafka import Producer

from compat_tests.clients.catalog import CONFLUENT
from compat_tests.observer import PATIENCE_S, unique
from compat_tests.reference import ToolFailed, run_tool
from compat_tests.tool_output import labelled, table
from tests.support.waiting import wait_until

pytestmark = pytest.mark.toolchain


@pytest.fixture
def tool(server):
    def run(name, *arguments, **options):
        return run_tool(name, "--bootstrap-server", server.bootstrap_servers, *arguments, **options)

    return run


@pytest.fixture
def topic(observer):
    """Ten records in partition 0, stamped a second apart, and four in partition 1."""
    topic = observer.create_topic("tools", 2, {"retention.ms": "-1"})
    producer = Producer(observer.config)
    producer.list_topics(topic)
    for partition, count in ((0, 10), (1, 4)):
        for n in range(count):
            producer.produce(topic, f"value-{n}", f"key-{n}", partition, timestamp=1_700_000_000_000 + 1000 * n)
    assert producer.flush(PATIENCE_S) == 0
    return topic


def test_topics(tool, observer):
    topic = unique("tools")
    creation = ("topics", "--create", "--topic", topic, "--partitions", 2, "--replication-factor", observer.replicas)
    assert f"Created topic {topic}." in tool(*creation, "--config", "cleanup.policy=compact")
    observer.wait_for_partitions(topic, 2)
    with pytest.raises(ToolFailed, match="already exists"):
        tool(*creation)
    assert topic in tool("topics", "--list").split()

    tool("topics", "--alter", "--topic", topic, "--partitions", 3)
    observer.wait_for_partitions(topic, 3)
    summary, *partitions = map(labelled, tool("topics", "--describe", "--topic", topic).strip().splitlines())
    assert (summary["PartitionCount"], summary["ReplicationFactor"]) == ("3", str(observer.replicas))
    assert "cleanup.policy=compact" in summary["Configs"].split(",")
    assert [partition["Partition"] for partition in partitions] == ["0", "1", "2"]
    for partition in partitions:
        assert partition["Leader"] in partition["Isr"].split(",")
        assert len(partition["Replicas"].split(",")) == observer.replicas

    tool("topics", "--delete", "--topic", topic)
    wait_until(lambda: topic not in observer.topics())


def test_console_producer_and_consumer(tool):
    topic = unique("made-on-first-use")
    parsing = ("--reader-property", "parse.key=true", "--reader-property", "parse.headers=true")
    lines = ["colour:red,size:2\tspool\tthread", "colour:grey\tstar\tžluťoučký"]
    tool("console-producer", "--topic", topic, *parsing, stdin="\n".join(lines))

    printing = ("--formatter-property", "print.key=true", "--formatter-property", "print.headers=true")
    output = tool("console-consumer", "--topic", topic, "--from-beginning", "--max-messages", 2, *printing)
    assert output.splitlines() == lines


def test_consumer_groups_shows_lag_then_resets_and_deletes(tool, observer, topic):
    group = unique("tools")
    observer.commit(group, topic, {0: 7, 1: 4})
    assert group in tool("consumer-groups", "--list").split()
    rows = table(tool("consumer-groups", "--describe", "--group", group), "GROUP")
    lags = {row["PARTITION"]: (row["CURRENT-OFFSET"], row["LOG-END-OFFSET"], row["LAG"]) for row in rows}
    assert lags == {"0": ("7", "10", "3"), "1": ("4", "4", "0")}

    reset = ("consumer-groups", "--reset-offsets", "--execute", "--group", group, "--topic", topic)
    tool(*reset, "--to-earliest")
    assert observer.committed(group, topic) == {0: 0, 1: 0}
    tool(*reset, "--to-datetime", "2023-11-14T22:13:25.500Z")  # between the records at offsets 5 and 6
    assert observer.committed(group, topic) == {0: 6, 1: 4}

    tool("consumer-groups", "--delete-offsets", "--group", group, "--topic", f"{topic}:1")
    assert observer.committed(group, topic) == {0: 6}
    assert "was successful" in tool("consumer-groups", "--delete", "--group", group)
    assert group not in observer.groups()


def test_consumer_groups_shows_a_live_member_and_will_not_delete_its_group(tool, observer, launcher, topic):
    group = unique("tools")
    member = launcher.start(CONFLUENT, "consume", topics=[topic], group=group, config={"client.id": "watched"})
    member.until(lambda: observer.has_caught_up(group, topic), "it had read all")

    [row] = table(tool("consumer-groups", "--describe", "--group", group, "--members"), "GROUP")
    assert (row["CLIENT-ID"], row["#PARTITIONS"]) == ("watched", "2")
    assert row["HOST"].startswith("/")
    assert re.search(r"range\s+Stable\s+1", tool("consumer-groups", "--describe", "--group", group, "--state"))
    assert "GroupNotEmptyException" in tool("consumer-groups", "--delete", "--group", group, with_stderr=True)


def test_configs_of_a_topic(tool, observer, topic):
    entity = ("configs", "--entity-type", "topics", "--entity-name", topic)
    changes = (
        "--add-config",
        "max.message.bytes=2000,cleanup.policy=[compact,delete]",
        "--delete-config",
        "retention.ms",
    )
    tool(*entity, "--alter", *changes)
    wait_until(lambda: observer.topic_setting(topic, "max.message.bytes") == "2000")

    output = tool(*entity, "--describe")
    overrides = dict(re.findall(r"^ +([\w.]+)=(\S*) sensitive", output, re.MULTILINE))
    assert overrides.keys() == {"max.message.bytes", "cleanup.policy", "min.insync.replicas"}
    assert overrides["cleanup.policy"] == "compact,delete"
    assert "DYNAMIC_TOPIC_CONFIG:max.message.bytes=2000, DEFAULT_CONFIG:message.max.bytes=1048588" in output
    with pytest.raises(ToolFailed, match="InvalidConfigurationException"):
        tool(*entity, "--alter", "--add-config", "retention.ms=soon")


def test_configs_of_all_brokers(tool, observer, topic):
    defaults = ("configs", "--entity-type", "brokers", "--entity-default")
    tool(*defaults, "--alter", "--add-config", "log.cleaner.delete.retention.ms=86400001")
    try:
        wait_until(lambda: observer.topic_setting(topic, "delete.retention.ms") == "86400001")
        output = tool("configs", "--broker", observer.broker_ids[0], "--describe", "--all")
        assert "DYNAMIC_DEFAULT_BROKER_CONFIG:log.cleaner.delete.retention.ms=86400001" in output
    finally:
        tool(*defaults, "--alter", "--delete-config", "log.cleaner.delete.retention.ms")


def test_get_offsets_and_delete_records(tool, topic, tmp_path):
    def offsets(time):
        return [
            line.removeprefix(f"{topic}:") for line in tool("get-offsets", "--topic", topic, "--time", time).split()
        ]

    cuts = tmp_path / "cuts.json"
    cuts.write_text(json.dumps({"version": 1, "partitions": [{"topic": topic, "partition": 0, "offset": 2}]}))
    assert re.search(rf"{topic}-0\s+low_watermark: 2", tool("delete-records", "--offset-json-file", cuts))

    assert offsets("earliest") == ["0:2", "1:0"]
    assert offsets("latest") == ["0:10", "1:4"]
    assert offsets("max-timestamp") == ["0:9", "1:3"]
    assert offsets(1_700_000_004_500) == ["0:5"]


def test_log_dirs(tool, observer, topic):
    report = json.loads(tool("log-dirs", "--describe", "--topic-list", topic).splitlines()[-1])

    assert sorted(broker["broker"] for broker in report["brokers"]) == observer.broker_ids
    replicas = [each for broker in report["brokers"] for folder in broker["logDirs"] for each in folder["partitions"]]
    assert sorted(each["partition"] for each in replicas) == sorted([f"{topic}-0", f"{topic}-1"] * observer.replicas)
    assert all(each["size"] > 0 and not each["isFuture"] for each in replicas)


def test_transactions(tool, observer, topic):
    name = unique("tools")
    producer = Producer(observer.config | {"transactional.id": name})
    producer.init_transactions(PATIENCE_S)
    producer.begin_transaction()
    producer.produce(topic, "undecided", partition=1)
    assert producer.flush(PATIENCE_S) == 0

    [listed] = [row for row in table(tool("transactions", "list"), "TransactionalId") if row["TransactionalId"] == name]
    assert listed["TransactionState"] == "Ongoing"
    [described] = table(tool("transactions", "describe", "--transactional-id", name), "CoordinatorId")
    assert (described["ProducerId"], described["TopicPartitions"]) == (listed["ProducerId"], f"{topic}-1")
    partition = ("--topic", topic, "--partition", 1)
    [writer] = table(tool("transactions", "describe-producers", *partition), "ProducerId")
    assert (writer["ProducerId"], writer["CurrentTransactionStartOffset"]) == (listed["ProducerId"], "4")
    assert table(tool("transactions", "find-hanging", *partition, "--max-transaction-timeout", 0), "Topic") == []

    tool("transactions", "abort", *partition, "--start-offset", 4)
    observer.write(topic, [("key", "after")], partition=1)
    assert [each.value for each in observer.read(topic) if each.partition == 1][4:] == ["after"]


def test_both_perf_tests(tool, observer):
    topic = observer.create_topic("perf")

    sent = tool(
        "producer-perf-test", "--topic", topic, "--num-records", 20_000, "--record-size", 100, "--throughput", -1
    )
    assert sent.splitlines()[-1].startswith("20000 records sent")
    assert sum(observer.end_offsets(topic).values()) == 20_000

    headings, figures = tool("consumer-perf-test", "--topic", topic, "--num-records", 20_000).splitlines()[-2:]
    assert dict(zip(headings.split(", "), figures.split(", "), strict=True))["data.consumed.in.nMsg"] == "20000"


def test_the_tools_that_describe_the_cluster(tool, observer):
    versions = tool("broker-api-versions")
    assert sorted(map(int, re.findall(r"\(id: (\d+) ", versions))) == observer.broker_ids
    assert re.search(r"Feature: transaction.version.*FinalizedVersionLevel: 2", tool("features", "describe"))
    cluster_id = observer.admin.list_topics().cluster_id
    assert re.search(rf"ClusterId:\s+{re.escape(cluster_id)}", tool("metadata-quorum", "describe", "--status"))
