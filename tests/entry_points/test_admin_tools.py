"""The commands that administer a cluster, in our own spelling. compat_tests/ compares Kafka's spelling with Kafka."""

import json
import socket

import pytest

from odradek.cli.tools.offsets_file import read_offsets
from odradek.client.errors import Failure
from tests.support.command_line import CommandLine
from tests.support.waiting import wait_until


@pytest.fixture
def odradek(cluster):
    return CommandLine(cluster.bootstrap_servers, ODRADEK_URL="", ODRADEK_TOKEN="")


def test_deleting_by_pattern_asks_on_a_terminal(odradek, cluster):
    odradek("topics create tmp-a tmp-b tmp-c tmp-d")
    for verb in ("delete", "empty"):
        declined = odradek(f"topics {verb} tmp-.*", typed=b"\n", status=1).errors
        assert "  tmp-d\n" in declined and "4 topics? [y/N]" in declined
    assert len(cluster.topics()) == 4
    assert odradek("topics delete tmp-a", typed=b"n\n").errors == ""
    odradek("topics delete .*b", typed=b"y\n")
    odradek("topics delete .*c --yes", typed=b"n\n")
    odradek("groups reset-offsets g -t tmp-d --to-latest --execute")
    assert "1 group? [y/N]" in odradek("groups delete --all-groups", typed=b"no\n", status=1).errors
    assert odradek("groups list").lines == ["g"]
    odradek("topics delete .*d")
    assert odradek("topics list --exclude-internal").lines == []


def test_emptying_keeps_the_topic_and_its_offsets(odradek):
    odradek("topics create t -p 2 -c retention.ms=600000")
    odradek("topics create compacted -c cleanup.policy=compact")
    for index in (0, 1):
        odradek(f"produce t -p {index}", feed=b"%d\n" % index)
    odradek("topics empty t -p 0")
    assert odradek("consume t -e").lines == ["1"]
    ended = odradek("topics empty compacted t", status=1)
    assert ended.lines == ["Emptied topic t."] and "cleanup.policy" in ended.errors
    (described,) = odradek("topics describe t --json").json
    assert described["config"] == {"retention.ms": "600000"}
    assert [(one["start_offset"], one["end_offset"]) for one in described["partitions"]] == [(1, 1), (1, 1)]


def test_exported_offsets_are_restored(odradek, cluster, tmp_path):
    odradek("topics create t u -p 1")
    odradek("produce t", feed=b"a\nb\n")
    odradek("groups reset-offsets -t t --to-offset 1 --execute g", 'a,"b')
    saved = odradek("groups reset-offsets --all-groups --all-topics --to-current --export").data
    assert saved == b'"a,""b",t,0,1\ng,t,0,1\n'
    odradek("groups delete --all-groups")
    odradek("groups reset-offsets --from-file - --execute", feed=saved)
    assert cluster.offsets("g") == cluster.offsets('a,"b') == {"t": {0: 1}}
    reset = "groups reset-offsets g --from-file - --execute"
    for more, feed, cause in [
        ("", b"t,0,0\nt,1,0", "no partition 1"),
        ("-t u", b"t,0,0", "leaves out"),
        ("", b"h,t,0,0", "no offsets"),
    ]:
        assert cause in odradek(f"{reset} {more}", feed=feed, status=1).errors
    assert cluster.offsets("g") == {"t": {0: 1}}
    assert "the nearest is 2" in odradek(reset, feed=b"t,0,99").errors


@pytest.mark.parametrize(
    "data",
    [
        b'\xef\xbb\xbf\r\n"t" , 0 , 12 ,\r\n,,\r\n',
        "Offset\tTopic\tPartition\n12\tt\t0\n".encode("utf-16"),
        b"sep=;\rTOPIC;PARTITION;NEW-OFFSET\rt;0;12\x1a",
    ],
)
def test_an_offsets_file_as_people_save_it(tmp_path, data):
    (file := tmp_path / "offsets.csv").write_bytes(data)
    assert read_offsets(str(file)) == {None: {("t", 0): 12}}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"t;0;1.000", "digits alone"),
        (b't,0,"1,000"', "line 1"),
        (b"t,0,1\nt,0,2", "line 2: an earlier line"),
        (b"t,0,1\ng,t,0,2", "line 2"),
        (b"caf\xe9,t,0,1", "UTF-8"),
        (b"\n", "no offsets"),
    ],
)
def test_an_unclear_offsets_file_is_refused(tmp_path, data, cause):
    (file := tmp_path / "offsets.csv").write_bytes(data)
    with pytest.raises(Failure, match=cause):
        read_offsets(str(file))


@pytest.mark.toolchain
def test_a_new_user_logs_in_and_does_what_the_acls_allow(start_cluster, tmp_path):
    cluster = start_cluster(security="SASL_PLAINTEXT", config={"allow.everyone.if.no.acl.found": "false"})
    settings = cluster.client_config("java")

    def logged_in(name, changes):
        (file := tmp_path / name).write_text("".join(f"{key}={value}\n" for key, value in (settings | changes).items()))
        return CommandLine(cluster.bootstrap_servers, ODRADEK_COMMAND_CONFIG=str(file))

    jaas = 'org.apache.kafka.common.security.scram.ScramLoginModule required username="ada" password="tea pot";'
    admin, ada = logged_in("admin", {}), logged_in("ada", {"sasl.mechanism": "SCRAM-SHA-512", "sasl.jaas.config": jaas})
    assert admin("users set ada", feed=b"\xef\xbb\xbftea pot\r\n").lines == ["Created user ada."]
    assert [one["mechanism"] for one in admin("users list ada --json").json] == ["SCRAM-SHA-256", "SCRAM-SHA-512"]
    admin("topics create t")
    assert "TOPIC_AUTHORIZATION_FAILED" in ada("produce t", feed=b"a\n", status=1).errors
    assert len(admin("acls add --allow-principal User:ada --producer --topic t --json").json) == 3
    ada("produce t", feed=b"a\n")
    status = ada("status --json").json
    assert (status["topics"], status["moving"], status["under_min_isr"], status["brokers"][0]["bytes"]) == (
        1,
        None,
        None,
        None,
    )

    assert "needs --allow-principal" in admin("acls remove --topic t --operation Write", status=2).errors
    assert "Remove 3 ACLs?" in admin("acls remove --topic t", typed=b"n\n", status=1).errors
    admin("acls remove --topic t --allow-principal User:ada --operation write", typed=b"n\n")
    assert [one["operation"] for one in admin("acls list --topic t --json").json] == ["CREATE", "DESCRIBE"]
    assert "by SCRAM-SHA-512" in admin("users set ada --mechanism SCRAM-SHA-256", feed=b"other").errors
    assert admin("users delete ada").lines == ["Deleted user ada."]
    ada("topics list", status=1)
    assert "does not exist" in admin("users delete ada", status=1).errors


def test_quotas_and_broker_settings(odradek):
    odradek("quotas set --user ada --client-defaults producer_byte_rate=1048576 request_percentage=12.5")
    odradek("quotas set --client shop consumer_byte_rate=2048")
    odradek("quotas delete --user ada --client-defaults request_percentage")
    entity = {"client-id": None, "user": "ada"}
    assert odradek("quotas list --user ada --json").json == [
        {"entity": entity, "quota": "producer_byte_rate", "value": 1048576}
    ]
    assert "no quota" in odradek("quotas delete --user ada", status=1).errors
    assert "Invalid configuration key" in odradek("quotas set --user ada speed=1", status=1).errors
    assert "expected a number" in odradek("quotas set --user ada producer_byte_rate=1MB", status=2).errors

    odradek("configs alter --broker-defaults --add-config log.retention.ms=700000,log.cleanup.policy=[compact,delete]")
    found = {
        one["name"]: (one["value"], one["source"]) for one in odradek("configs describe --broker 1 --all --json").json
    }
    assert found["log.cleanup.policy"] == ("compact,delete", "all brokers")
    odradek("configs alter --broker-defaults --delete-config log.cleanup.policy")
    assert [one["name"] for one in odradek("configs describe --broker-defaults --json").json] == ["log.retention.ms"]
    assert "not running" in odradek("configs describe --broker 9", status=1).errors
    assert "secret" not in odradek("configs alter --user ada --add-config SCRAM-SHA-256=[secret]", status=2).errors


def test_faults_throttles_and_the_status_of_a_running_cluster(start_cluster):
    cluster = start_cluster(brokers=2)
    odradek = CommandLine(cluster.bootstrap_servers, ODRADEK_URL=cluster.http_url)
    odradek("topics create t --replica-assignment 1")
    fault = odradek("faults add Produce -t t --error TOPIC_AUTHORIZATION_FAILED --json").json
    assert "TOPIC_AUTHORIZATION_FAILED" in odradek("produce t", feed=b"a\n", status=1).errors
    assert [(one["id"], one["hits"]) for one in odradek("faults list --json").json] == [(fault["id"], 1)]
    odradek(f"faults remove {fault['id']}")
    odradek("produce t", feed=b"a\n")
    assert "group" in odradek("faults add Produce -g g --delay 1", status=1).errors

    plan = json.dumps({"partitions": [{"topic": "t", "partition": 0, "replicas": [1, 2]}]}).encode()
    reassign = "topics reassign --reassignment-json-file -"
    odradek("faults stall 2")
    odradek(f"{reassign} --execute --throttle 1000000", feed=plan)
    assert odradek("topics describe t --json").json[0]["config"]["follower.replication.throttled.replicas"] == "0:2"
    assert [odradek("status --json").json[name] for name in ("moving", "under_replicated")] == [1, 0]
    odradek("faults stall 2 --resume")
    odradek(f"{reassign} --verify --wait", feed=plan)
    wait_until(lambda: odradek("configs describe --entity-type brokers --json").json == [])

    odradek("faults stop 2")
    ended = odradek("status", status=1)
    assert "under-replicated: 1," in ended.text and ended.lines[-1].split()[:2] == ["2", "down"]


def test_faults_need_an_address_that_answers(odradek):
    assert "--http-port" in odradek("faults list", status=2).errors
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        assert "no answer" in odradek(f"faults list --url 127.0.0.1:{bound.getsockname()[1]}", status=3).errors
