"""The tools under faults, bad input and terminals. compat_tests/ runs each of them against Kafka too."""

import os
import re
import socket
import sys
from pathlib import Path

import pytest

from odradek.client.addresses import parse_addresses
from odradek.wire.records.build import build_batch
from odradek.wire.records.record import Record
from tests.entry_points.programs import output_of
from tests.support.command_line import CommandLine


@pytest.fixture
def odradek(cluster):
    return CommandLine(cluster.bootstrap_servers)


@pytest.mark.parametrize(
    ("page", "examples", "printed"),
    [
        ("docs/command-line.md", r"(?s)```sh\n(.*?)```", "ada\tteapot"),
        ("README.md", r"(?m)^(?:echo .* \| )?odradek (?:produce|consume) .*\n", "one teapot"),
    ],
    ids=["guide", "readme"],
)
@pytest.mark.toolchain
def test_the_manuals_examples_run(odradek, page, examples, printed):
    text = (Path(__file__).parents[2] / page).read_text(encoding="utf-8")
    script = 'odradek() { "$0" -P -m odradek "$@"; }\n' + "".join(re.findall(examples, text))
    assert printed in output_of(
        "bash", "-euo", "pipefail", "-c", script, sys.executable, env=os.environ | odradek.environment
    )


def test_the_lines_before_one_whose_topic_is_refused_are_written(odradek):
    feed = b'{"topic": "t", "value": "before"}\n{"topic": "no/name", "value": "x"}\n{"topic": "t", "value": "after"}\n'
    assert "line 2: topic 'no/name'" in odradek("produce --json", feed=feed, status=1).errors
    assert odradek("consume t -e").lines == ["before"]


@pytest.mark.parametrize(
    ("setting", "warnings"),
    [
        ("retention.ms=60000", 1),
        ("retention.ms=-1", 0),
        ("cleanup.policy=compact", 0),
        ("message.timestamp.type=LogAppendTime", 0),
    ],
)
def test_records_that_retention_would_take_at_once_get_one_warning(odradek, setting, warnings):
    odradek(f"topics create t --config {setting}")
    feed = b'{"key": "k", "value": "old", "timestamp": "2020-01-31T12:00:00Z"}\n' * 2
    assert odradek("produce t --json", feed=feed).errors.count("older than the retention.ms") == warnings


def test_a_lost_reply_makes_no_duplicate_and_leaders_are_followed(start_cluster):
    cluster = start_cluster(brokers=2)
    cluster.create_topic("t", partitions=1, replication_factor=2)
    odradek = CommandLine(cluster.bootstrap_servers)
    with cluster.fault(api="Produce", disconnect="after", times=1) as fault, odradek.started("produce t") as producer:
        producer.stdin.write(b"one\n")
        producer.stdin.flush()
        cluster.wait_for_records("t", 1)
        cluster.move_leader("t")
        assert (producer.communicate(b"two\n", 60)[1], producer.returncode) == (b"", 0)
    assert fault.hits == 1
    assert odradek("consume t -e").lines == ["one", "two"]


def test_input_as_windows_saves_it_and_output_to_a_terminal_or_a_closed_pipe(odradek):
    odradek("produce t", feed="é\r\n\r\n\x1b[2J\x9b\r\n".encode("utf-16"))
    assert "line 1 is not UTF-8" in odradek("produce t", feed=b"\xe9t\xe9\n", status=1).errors
    assert odradek("consume t -e", terminal=True).lines == ["é", r"\x1b[2J\x9b"]
    assert r"\u001b[2J\u009b" in odradek("consume t -e --json").text
    assert "END-OFFSET" in odradek("topics describe t", terminal=True).text
    with odradek.started("consume t --from-beginning") as consumer:
        consumer.stdout.readline()
        consumer.stdout.close()
        assert (consumer.wait(30), consumer.stderr.read()) == (141, b"")


def test_old_and_mangled_flags_get_todays_command(odradek):
    hint = odradek("topics \u2013create -topic a --zookeeper zk:2181/kafka", status=2).errors
    assert "odradek topics --create --topic a --bootstrap-server zk:9092\n" in hint
    assert parse_addresses("kafka, PLAINTEXT://[::1]:1") == [("kafka", 9092), ("::1", 1)]


def test_a_silence_that_comes_of_failing_fetches_is_a_failure(cluster, odradek):
    cluster.create_topic("orders")
    cluster.produce("orders", "unread")
    cluster.fault(api="Fetch", error="NOT_LEADER_OR_FOLLOWER")
    assert "NOT_LEADER_OR_FOLLOWER" in odradek("consume orders --from-beginning --timeout-ms 2000", status=1).errors


def test_an_unreachable_broker_is_one_line():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{bound.getsockname()[1]}"
        assert CommandLine(address)("topics list", status=3).errors == f"Error: nothing listens at {address}\n"


def test_dump_log_reports_damage_and_reads_on(odradek, tmp_path):
    first, second = (build_batch([Record(value=b"tea")], base_offset=offset) for offset in (0, 1))
    (segment := tmp_path / f"{0:020}.log").write_bytes(first.replace(b"tea", b"tee") + second + second[:30])
    segment.with_suffix(".index").write_bytes((1).to_bytes(4) + (7).to_bytes(4))
    ended = odradek("dump-log --print-data-log --files", f"{segment},{segment.with_suffix('.index')}", status=1)
    assert "payload: tea" in ended.text
    assert all(problem in ended.errors for problem in ("fails its CRC", "cut short", "not 7"))
