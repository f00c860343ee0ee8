"""The expected codes and messages are Kafka 4.4's answers to the same requests."""

from contextlib import ExitStack

import pytest

from odradek import Cluster
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.list_config_resources import ListConfigResourcesRequest
from tests.broker.configs.requests import (
    APPEND,
    BROKER,
    DELETE,
    GROUP,
    SET,
    SUBTRACT,
    TOPIC,
    describe,
    edit,
    edit_request,
    entry,
    overrides,
    replace,
)
from tests.support.partitions import BY_NAME, batch, produce_request
from tests.support.raw import RawClient

OK = (ErrorCode.NONE, None)


@pytest.fixture
def cluster(start_cluster):
    cluster = start_cluster(config={"message.max.bytes": 4000, "log.retention.hours": 1})
    cluster.create_topic("t", config={"segment.ms": " 77 "})
    return cluster


def write_500_bytes(client):
    response = client.request(produce_request("t", batch(bytes(500))), BY_NAME)
    return response.responses[0].partition_responses[0].error_code


def synonyms(found):
    return [(synonym.name, synonym.value, synonym.source) for synonym in found.synonyms]


def test_a_topic_has_all_of_kafkas_settings_each_with_a_type_and_a_meaning(raw):
    for keys in (None, []):
        configs = describe(raw, TOPIC, "t", keys).configs
        assert len(configs) == 37
        assert all(found.config_type and found.documentation and not found.read_only for found in configs)
    assert overrides(raw, "t") == {"segment.ms": "77"}


def test_every_level_that_sets_a_value_is_listed_with_the_winner_first(raw):
    assert edit(raw, BROKER, "", ("message.max.bytes", SET, "3000")) == OK
    assert edit(raw, BROKER, "1", ("message.max.bytes", SET, "2000")) == OK
    assert edit(raw, TOPIC, "t", ("max.message.bytes", SET, "1000")) == OK
    found = entry(raw, TOPIC, "t", "max.message.bytes")
    assert (found.value, found.config_source) == ("1000", 1)
    assert synonyms(found) == [
        ("max.message.bytes", "1000", 1),
        ("message.max.bytes", "2000", 2),
        ("message.max.bytes", "3000", 3),
        ("message.max.bytes", "4000", 4),
        ("message.max.bytes", "1048588", 5),
    ]
    assert [(found.name, found.value) for found in describe(raw, BROKER, "").configs] == [("message.max.bytes", "3000")]


def test_a_coarser_unit_decides_the_value_and_is_listed_only_behind_the_milliseconds(raw):
    found = entry(raw, TOPIC, "t", "retention.ms")
    assert (found.value, found.synonyms) == ("3600000", [])
    assert entry(raw, BROKER, "1", "log.retention.ms").value is None
    edit(raw, BROKER, "1", ("log.retention.ms", SET, "5"))
    assert synonyms(entry(raw, TOPIC, "t", "retention.ms")) == [
        ("log.retention.ms", "5", 2),
        ("log.retention.hours", "1", 4),
        ("log.retention.hours", "168", 5),
    ]


def test_version_0_tells_defaults_from_the_rest(raw):
    configs = describe(raw, TOPIC, "t", ["segment.ms", "flush.ms"], version=0).configs
    assert {found.name: found.is_default for found in configs} == {"segment.ms": False, "flush.ms": True}


def test_the_value_of_an_unknown_broker_setting_is_never_shown(raw):
    assert edit(raw, BROKER, "1", ("plugin.url", SET, "hush"), ("log.cleaner.threads", SET, "2")) == OK
    found = entry(raw, BROKER, "1", "plugin.url")
    assert (found.value, found.is_sensitive, synonyms(found)) == (None, True, [("plugin.url", None, 2)])
    assert entry(raw, BROKER, "1", "log.cleaner.threads").value == "2"


def test_what_cannot_be_described_gets_kafkas_code(raw):
    asked = [(TOPIC, "absent"), (TOPIC, "a b"), (BROKER, "2"), (BROKER, "x"), (GROUP, ""), (99, "x")]
    assert [describe(raw, kind, name).error_code for kind, name in asked] == [3, 17, 42, 42, 42, 42]


def test_lists_are_edited_starting_from_the_default(raw):
    edit(raw, TOPIC, "t", ("cleanup.policy", APPEND, "compact,delete"), ("segment.ms", DELETE, None))
    assert overrides(raw, "t") == {"cleanup.policy": "delete,compact"}
    edit(raw, TOPIC, "t", ("cleanup.policy", SUBTRACT, "delete"))
    assert overrides(raw, "t") == {"cleanup.policy": "compact"}


def test_the_older_api_drops_what_it_does_not_name(raw):
    assert replace(raw, TOPIC, "t", {"retention.ms": "5"}) == OK
    assert overrides(raw, "t") == {"retention.ms": "5"}


def test_a_refused_or_merely_validated_change_stores_nothing(raw):
    good = ("retention.bytes", SET, "1")
    for bad, code, message in [
        (("retention.ms", SET, "x"), 40, "Invalid value x for configuration retention.ms: Not a number of type LONG"),
        (("retention.ms", SET, None), 42, "Null value not supported for : retention.ms"),
        (("nope", SET, "1"), 40, "Unknown topic config name: nope"),
        (("retention.ms", APPEND, "1"), 40, "Can't APPEND to key retention.ms because its type is not LIST."),
        (("cleanup.policy", SET, "compact,,delete"), 40, "Configuration 'cleanup.policy' values must not be empty."),
        (good, 42, "Error due to duplicate config keys"),
    ]:
        assert edit(raw, TOPIC, "t", good, bad) == (code, message)
    assert edit(raw, TOPIC, "t", ("remote.storage.enable", SET, "true"))[0] == ErrorCode.INVALID_CONFIG
    assert edit(raw, TOPIC, "t", good, validate_only=True) == OK
    assert edit(raw, TOPIC, "absent", good) == (3, "The topic 'absent' does not exist.")
    assert overrides(raw, "t") == {"segment.ms": "77"}


def test_a_change_is_checked_together_with_what_is_already_set(raw):
    edit(raw, TOPIC, "t", ("min.compaction.lag.ms", SET, "9"))
    assert edit(raw, TOPIC, "t", ("max.compaction.lag.ms", SET, "1"))[0] == ErrorCode.INVALID_CONFIG


def test_the_longest_strings_still_get_an_answer(raw):
    longest = "é" * 16383
    for kind, name in ((TOPIC, "t"), (BROKER, "1"), (BROKER, longest), (TOPIC, longest), (GROUP, "g")):
        assert edit(raw, kind, name, (longest, APPEND, longest))[0]
        assert edit(raw, kind, name, ("compression.type", SET, longest))[0]
    key = "leader.replication.throttled.replicas"
    halves = [",".join(f"{partition}:{broker}" for partition in range(4000)) for broker in (1, 2)]
    assert [edit(raw, TOPIC, "t", (key, APPEND, half))[0] for half in halves] == [0, ErrorCode.INVALID_CONFIG]
    assert entry(raw, TOPIC, "t", key).value == halves[0]


def test_broker_settings_that_cannot_change_are_refused(raw):
    for name, key, value, code in [
        ("1", "num.partitions", "2", 42),
        ("", "log.retention.hours", "2", 42),
        ("1", "ssl.keystore.password", "hush", 42),
        ("1", "message.max.bytes", "-1", 42),
        ("", "log.retention.ms", "0", 42),
        ("2", "message.max.bytes", "1", 42),
        ("1", "min.insync.replicas", "2", 40),
    ]:
        assert edit(raw, BROKER, name, (key, SET, value))[0] == code, key
    assert entry(raw, BROKER, "1", "num.partitions").read_only


def test_a_change_at_any_level_takes_effect_on_the_next_write(raw):
    for kind, name, key in [
        (TOPIC, "t", "max.message.bytes"),
        (BROKER, "1", "message.max.bytes"),
        (BROKER, "", "message.max.bytes"),
    ]:
        edit(raw, kind, name, (key, SET, "100"))
        assert write_500_bytes(raw) == ErrorCode.MESSAGE_TOO_LARGE
        edit(raw, kind, name, (key, DELETE, None))
        assert write_500_bytes(raw) == ErrorCode.NONE


def test_changes_survive_a_restart(tmp_path):
    with Cluster(data_dir=tmp_path) as cluster, RawClient(cluster.bootstrap_servers) as client:
        cluster.create_topic("t")
        edit(client, BROKER, "", ("message.max.bytes", SET, "100"))
        edit(client, TOPIC, "t", ("segment.ms", SET, "5000"))
    with Cluster(data_dir=tmp_path) as cluster, RawClient(cluster.bootstrap_servers) as client:
        assert overrides(client, "t") == {"segment.ms": "5000"}
        assert write_500_bytes(client) == ErrorCode.MESSAGE_TOO_LARGE


def test_appends_through_three_brokers_at_once_lose_nothing(start_cluster):
    cluster = start_cluster(brokers=3)
    cluster.create_topic("t")
    key = "leader.replication.throttled.replicas"
    with ExitStack() as stack:
        clients = [stack.enter_context(RawClient(broker.address)) for broker in cluster.brokers * 4]
        for number, client in enumerate(clients):
            client.send(edit_request(TOPIC, "t", (key, APPEND, f"{number}:1")))
        assert [client.receive().responses[0].error_code for client in clients] == [0] * 12
        edit(clients[0], TOPIC, "t", ("segment.ms", SET, "5000"))  # after which this broker has seen them all
        assert set(overrides(clients[0], "t")[key].split(",")) == {f"{number}:1" for number in range(12)}


def test_resources_are_listed_by_kind(raw):
    def listed(kinds, version=None):
        response = raw.request(ListConfigResourcesRequest(resource_types=kinds), version)
        return response.error_code, [(found.resource_type, found.resource_name) for found in response.config_resources]

    assert listed([]) == (0, [(BROKER, "1"), (TOPIC, "t")])
    assert listed([TOPIC, TOPIC]) == (0, [(TOPIC, "t")])
    assert listed([3]) == (ErrorCode.UNSUPPORTED_VERSION, [])
    assert listed([], version=0) == (0, [])
