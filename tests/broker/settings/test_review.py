import pytest

from odradek.broker.settings.listeners import first_client_listener, read_listeners
from odradek.broker.settings.review import Entry, review
from odradek.broker.settings.setting import BadSetting
from odradek.broker.settings.values import Settings

SINGLE_NODE_KRAFT = (
    "process.roles=broker,controller",
    "node.id=7",
    "controller.quorum.voters=7@localhost:9093",
    "listeners=PLAINTEXT://:9092,CONTROLLER://:9093",
    "inter.broker.listener.name=PLAINTEXT",
    "advertised.listeners=PLAINTEXT://localhost:9092,CONTROLLER://localhost:9093",
    "controller.listener.names=CONTROLLER",
    "listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL",
    "share.coordinator.state.topic.replication.factor=1",
)


def review_lines(*lines):
    return review(Entry(*line.split("=", 1), f"line {number}") for number, line in enumerate(lines, start=1))


def test_the_last_word_on_a_setting_wins_even_over_a_bad_one():
    assert review_lines("num.partitions=many", "num.partitions=3") == ({"num.partitions": "3"}, [])


def test_a_single_node_kraft_file_starts_without_its_controller_listener():
    config, (warning,) = review_lines(*SINGLE_NODE_KRAFT)
    settings = Settings(config)
    assert settings["broker.id"] == 7
    assert [(spec.name, spec.advertised) for spec in read_listeners(settings)] == [("PLAINTEXT", ("localhost", 9092))]
    assert "controller.quorum.voters" in warning
    assert "listener (CONTROLLER)" in warning


def test_all_that_is_unused_shares_one_warning():
    (warning,) = review_lines("num.io.threads=8", "replica.lag.max.messages=4", "ssl.provider=hush").warnings
    assert "do not apply to Odradek (num.io.threads, ssl.provider)" in warning
    assert "retired (replica.lag.max.messages)" in warning
    assert "hush" not in warning


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("num.partitons", "num.partitions"),
        ("KAFKA_CFG_NUM_PARTITIONS", "num.partitions"),
        ("retention.ms", "log.retention.ms"),
        ("max.message.bytes", "message.max.bytes"),
    ],
)
def test_an_unknown_name_is_reported_with_its_line_and_a_suggestion(name, meant):
    (warning,) = review_lines("num.partitions=1", f"{name}=1").warnings
    assert warning.startswith(f"line 2: unknown setting {name!r}")
    assert warning.endswith(f"did you mean {meant}?")


def test_a_file_full_of_unknown_names_gives_few_warnings():
    warnings = review_lines(*(f"x{number}=1" for number in range(5000))).warnings
    assert len(warnings) == 21
    assert warnings[-1].startswith("4980 more")


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        (["num.partitions=0"], "must be at least 1"),
        (["num.partitions=3 # three"], "a comment needs a line of its own"),
        (['log.dirs="/data"'], "without quotes"),
        (["broker.rack=a delegation.token.secret.key=hunter2"], "holds a private key or a secret setting"),
        (["log.dirs="], "names no folder"),
        (["log.retention.hours=0"], "log.retention.hours must be -1"),
        (["broker.id=1", "node.id=2"], "they differ"),
        (["group.max.session.timeout.ms=10"], "must not exceed"),
        (["replica.selector.class=com.example.Mine"], "RackAwareReplicaSelector"),
        (["listeners=localhost:9092"], "expected NAME://host:port"),
        (["listeners=PLAINTEXT://:70000"], "expected NAME://host:port"),
        (["listeners=PLAINTEXT://:1,plaintext://:2"], "twice"),
        (["listeners=OUTSIDE://:1"], "add OUTSIDE:PLAINTEXT"),
        (["advertised.listeners=PLAINTEXT://0.0.0.0:9092"], "no client can connect"),
        (["listeners=PLAINTEXT://:9092", "advertised.listeners=OUTSIDE://kafka:9092"], "not in listeners"),
        (["inter.broker.listener.name=INSIDE"], "the listeners are PLAINTEXT"),
        # Protection and clustering that we lack.
        (["listener.security.protocol.map=A:sasl_plaintext", "listeners=A://:1"], "needs sasl.enabled.mechanisms"),
        (["security.inter.broker.protocol=SSL"], "the listeners are PLAINTEXT"),
        (["authorizer.class.name=com.example.Authorizer"], "has only org.apache"),
        (["listeners=SSL://:1", "principal.builder.class=com.example.Builder"], "cannot run"),
        (["create.topic.policy.class.name=com.example.Policy"], "cannot run"),
        (["zookeeper.ssl.crl.enable=true"], "revoked certificates"),
        (["remote.log.storage.system.enable=true"], "tiered storage"),
        (["controller.quorum.voters=1@a:9093,2@b:9093"], "several voters"),
        (["controller.quorum.voters=2@b:9093"], "another node"),
        (["process.roles=broker"], "part of a larger cluster"),
    ],
)
def test_the_start_stops_with_the_line_and_the_cause(lines, said):
    with pytest.raises(BadSetting) as refusal:
        review_lines(*lines)
    assert str(refusal.value).startswith(f"line {len(lines)}: ")
    assert said in str(refusal.value)


def test_protection_that_is_switched_off_does_not_stop_the_start():
    lines = ("authorizer.class.name=", "security.inter.broker.protocol=PLAINTEXT", "zookeeper.ssl.crl.enable=false")
    assert len(review_lines(*lines).warnings) == 1


def test_the_bootstrap_listener_is_not_the_one_kept_for_brokers():
    settings = Settings(
        {
            "listeners": "inside://[::1]:1, outside://:2",
            "listener.security.protocol.map": "INSIDE:PLAINTEXT, OUTSIDE:PLAINTEXT",
            "inter.broker.listener.name": "inside",
        }
    )
    inside, outside = read_listeners(settings)
    assert (inside.host, outside.host) == ("::1", "")
    assert first_client_listener(settings, [inside, outside]) is outside


@pytest.mark.parametrize(
    "line",
    [
        "num.io.threads=x",
        "num.network.threads=0",
        "socket.send.buffer.bytes=100k",
        "controller.quorum.fetch.timeout.ms=2s",
        "unstable.api.versions.enable=yes",
    ],
)
def test_a_bad_value_stops_the_start_even_if_the_setting_is_unused(line):
    with pytest.raises(BadSetting, match=f"Invalid value .* {line.partition('=')[0]}"):
        review_lines(line)


def test_a_slip_in_a_listeners_prefix_does_not_pass_in_silence():
    (warning,) = review_lines("listeners=SSL://:1", "listener.name.sll.ssl.keystore.type=PEM").warnings
    assert warning.endswith("a listener that does not exist (listener.name.sll.ssl.keystore.type)")
