"""`produce` with binary files and kcat's JSON, and `consume` for jq and for share groups."""

import json

import pytest

from odradek import Cluster
from tests.support.command_line import CommandLine
from tests.support.waiting import wait_until

PROTOBUF = bytes.fromhex("0a 03 61 62 63 10 ff 01")


@pytest.fixture
def odradek(cluster):
    return CommandLine(cluster.bootstrap_servers)


def values(cluster, topic):
    return [record.value for record in cluster.records(topic)]


def test_a_binary_message_is_never_split_in_silence(odradek, cluster, tmp_path):
    refusal = odradek("produce t", feed=PROTOBUF, status=1).errors
    assert "--whole-file" in refusal and "--raw" not in refusal
    assert "--whole-file" in odradek("produce t --raw", feed=PROTOBUF, status=1).errors
    assert values(cluster, "t") == []
    (file := tmp_path / "order.bin").write_bytes(PROTOBUF)
    odradek("produce t -k a --whole-file - --whole-file", file, feed=b"\xef\xbb\xbf\r\n")
    assert "split into 2 records" in odradek("produce t -k a --raw", feed=PROTOBUF + b"\n").errors
    assert values(cluster, "t") == [b"\xef\xbb\xbf\r\n", PROTOBUF, b"", PROTOBUF[1:]]
    assert "cannot read" in odradek("produce other --whole-file", tmp_path / "absent", status=1).errors
    assert "other" not in cluster.topics()


def test_a_binary_message_that_is_utf8_by_chance_is_not_split_in_silence(odradek):
    assert "--whole-file" in odradek("produce t", feed=PROTOBUF.replace(b"\xff", b"")).errors
    assert odradek("produce t", feed=b"a\x01b\nc\x01d\n").errors == ""


def test_a_script_for_kafkas_producer_keeps_its_blank_lines_and_its_milliseconds(odradek, cluster):
    odradek("produce --topic theirs --timeout 100000", feed=b"a\n\n \nb\n")
    odradek("produce ours", feed=b"a\n\n \n")
    odradek("produce --topic ours --json", feed=b'\n{"value": "b"}\n\n')
    assert (values(cluster, "theirs"), values(cluster, "ours")) == ([b"a", b"", b" ", b"b"], [b"a", b"b"])


def test_a_consumer_that_is_told_not_to_commit_leaves_the_group_where_it_was(odradek, cluster, tmp_path):
    cluster.produce("t", "a", "b")
    cluster.set_offsets("g", {"t": 1})
    (file := tmp_path / "client.properties").write_text("enable.auto.commit=false\n")
    for flags in (["--consumer-property", "enable.auto.commit=false"], ["--command-config", file]):
        ended = odradek("consume t -g g -e", *flags)
        assert (ended.text, ended.errors, cluster.offsets("g")) == ("b\n", "", {"t": {0: 1}})


def test_a_pattern_takes_in_internal_topics_if_it_is_told_to(odradek, cluster):
    cluster.produce("t", "a")
    cluster.set_offsets("g", {"t": 1})
    for excluded, topics in [("true", {"t"}), ("false", {"t", "__consumer_offsets"})]:
        read = odradek(f"consume --include .* -e --json --consumer-property exclude.internal.topics={excluded}")
        assert {record["topic"] for record in read.records} == topics


def test_tls_and_a_login_may_be_given_as_properties(odradek, cluster):
    odradek("produce t --timeout 0.2 --producer-property security.protocol=SSL", feed=b"secret\n", status=None)
    assert "t" not in cluster.topics()
    with Cluster(security="SASL_PLAINTEXT") as secured:
        odradek, login = CommandLine(secured.bootstrap_servers), secured.client_config("java")
        flags = [word for pair in login.items() for word in ("--command-property", "=".join(pair))]
        odradek("produce t", *flags, feed=b"a\n")
        assert odradek("consume t -e", *flags).text == "a\n"


@pytest.mark.parametrize(
    "words",
    [
        "configs --zookeeper localhost:1 --alter --user a --add-config SCRAM-SHA-256=[password=hunter2]",
        "consume --new-consumer --property print.key=true --consumer-property=ssl.key.password=hunter2",
        "users set a hunter2",
    ],
)
def test_a_wrong_command_line_is_answered_without_its_password(words):
    errors = CommandLine("localhost:1")(words, status=2).errors
    assert "hunter2" not in errors and ("print.key=true" in errors) == ("print.key" in words)


def test_only_a_new_topic_or_group_is_said_to_be_created(odradek):
    assert "Created topic t, with" in odradek("produce t", feed=b"a\n").errors
    assert odradek("produce t", feed=b"a\n").errors == ""
    reset = "groups reset-offsets g -t t --to-latest"
    assert "There is no group g" in odradek(reset).errors
    assert odradek(f"{reset} --execute").errors == "Created group g.\n"
    assert odradek(f"{reset} --execute").errors == ""


def test_kcats_json_is_taken_with_its_raw_bytes(odradek, cluster):
    cluster.create_topic("t", partitions=1, config={"retention.ms": "-1"})
    start = b'{"topic":"t","partition":0,"offset":7,"tstype":"create","ts":1700000000000,"broker":1,'
    feed = start + b'"headers":["a","\xfe","n",null,"a","c"],"key":"\xc3\xa9","payload":"\\n\\u0003\xff\\u0000\\""}\n'
    feed += start + b'"headers":{"a":["b",null]},"key":null,"payload":null}\n'
    odradek("produce --json", feed=feed)
    assert [(one.key, one.value, list(one.headers), one.timestamp) for one in cluster.records("t")] == [
        ("é".encode(), b'\n\x03\xff\x00"', [("a", b"\xfe"), ("n", None), ("a", b"c")], 1_700_000_000_000),
        (None, None, [("a", b"b"), ("a", None)], 1_700_000_000_000),
    ]
    for line, cause in [
        (start + b'"key":null,"payload":null,"payload_error":"no such schema"}', "no such schema"),
        (start + b'"headers":["odd"],"payload":"a"}', "names and values"),
        (b'{"topic":"t","value":"\xe9"}', "not UTF-8"),
        (b'{"schema":{},"payload":{}}', "leave out --json"),
    ]:
        assert cause in odradek("produce t --json", feed=line, status=1).errors
    assert len(cluster.records("t")) == 2


def test_json_values_are_json_for_jq_and_copy_as_they_were(odradek, cluster):
    contents = [b'{"id": 1.10}', b"[1]", b"{oops", b'"text"', b"null", b"7", b"[" * 5000, b"\xff", None]
    for topic in ("t", "copy"):
        cluster.create_topic(topic, partitions=1)
    for value in [*contents, b'{\n  "id": 2\n}\n']:
        cluster.produce("t", value, key=b'{"k": 1}')
    printed = odradek("consume t -e --json-values")
    assert [one.get("value") for one in printed.records[:6]] == [{"id": 1.1}, [1], "{oops", '"text"', "null", "7"]
    assert printed.records[0]["key"] == {"k": 1}
    odradek("produce copy --json", feed=printed.data)
    assert values(cluster, "copy") == [*contents, b'{"id":2}']


def test_a_share_group_gets_each_record_until_it_is_accepted(odradek, cluster):
    cluster.create_topic("jobs", partitions=1)
    odradek("produce jobs", feed=b"a\nb\nc\n")
    assert "Created share group w" in odradek("groups reset-offsets w --share -t jobs --to-earliest --execute").errors
    take = "consume jobs --share -g w --property print.delivery=true"
    assert odradek(f"{take} -n 1 --release").lines == ["Delivery:1\ta"]
    assert odradek(f"{take} -n 1").lines == ["Delivery:2\ta"]
    (described,) = odradek("groups describe w --json").json
    assert (described["type"], described["lag"]) == ("share", 2)
    assert odradek(f"{take} -e").lines == ["Delivery:1\tb", "Delivery:1\tc"]

    states = odradek("consume __share_group_state -e").text.splitlines()
    assert {json.loads(line)["kind"] for line in states} == {"ShareSnapshot", "ShareUpdate"}
    assert "its own settings" in odradek(f"{take} --from-beginning", status=2).errors
    assert "whole topics" in odradek("groups delete w -t jobs:0", status=1).errors
    odradek("groups reset-offsets w --all-topics --to-offset 2 --execute")
    assert odradek("groups describe w").lines[-1].split() == ["jobs", "0", "2", "3", "1", "0"]
    odradek("groups delete w -t jobs")
    assert odradek("groups describe w --json").json[0]["offsets"] == []
    odradek("groups reset-offsets plain -t jobs --to-latest --execute")
    assert "not a share group" in odradek("groups delete plain w --share", status=1).errors
    assert odradek("groups list").lines == ["plain"]


@pytest.mark.toolchain  # slow
def test_a_share_consumer_follows_a_leader_and_leaves(start_cluster):
    cluster = start_cluster(brokers=2)
    cluster.create_topic("jobs", partitions=1, replication_factor=2)
    odradek = CommandLine(cluster.bootstrap_servers)
    odradek("groups reset-offsets w --share -t jobs --to-earliest --execute")
    with odradek.started("consume jobs --share -g w -n 2") as member:
        cluster.produce("jobs", "one")
        assert member.stdout.readline() == b"one\n"
        wait_until(lambda: odradek("groups describe w --json").json[0]["lag"] == 0)
        cluster.move_leader("jobs")
        cluster.produce("jobs", "two")
        assert (*member.communicate(timeout=60), member.returncode) == (b"two\n", b"", 0)
    (described,) = odradek("groups describe w --json").json
    assert (described["lag"], described["members"]) == (0, [])
