"""`--from-env` reads variables as the images do."""

import json
import re
import subprocess

import pytest

from compat_tests.ports import free_ports
from odradek.broker.security.jaas import read_options
from odradek.broker.settings.review import Entry
from odradek.broker.settings.setting import BadSetting
from odradek.cli.images import own_environment
from odradek.cli.images.container import OwnFiles
from odradek.cli.sources import Sources
from odradek.cli.stale_ready_file import remove_if_stale
from odradek.wire.messages.find_coordinator import FindCoordinatorRequest
from odradek.wire.messages.metadata import MetadataRequest
from tests.entry_points.programs import ODRADEK, run, serving
from tests.entry_points.test_container import ROOT
from tests.support.raw import RawClient

IMAGE_FILE = str(ROOT / "docker/server.properties")
PLAIN = "org.apache.kafka.common.security.plain.PlainLoginModule required"
SCRAM = "org.apache.kafka.common.security.scram.ScramLoginModule required"


@pytest.fixture
def gather(monkeypatch):
    def gather(file=None, sets=(), reads_variables=True, jaas_file=None, **variables):
        monkeypatch.setattr("os.environ", variables)
        entries = [Entry(*pair.split("=", 1), "--set") for pair in sets]
        sources = Sources(sets=entries, security=None, jaas_file=jaas_file)
        try:
            return (sources.from_environment if reads_variables else sources.from_properties)(file)
        finally:
            monkeypatch.undo()

    return gather


def test_without_the_flag_one_line_names_the_variables_that_are_unused(gather):
    variables = {"KAFKA_AUTO_CREATE_TOPICS_ENABLE": "false", "KAFKA_CFG_NUM_PARTITIONS": "3"}
    gathered = gather(reads_variables=False, KAFKA_BOOTSTRAP_SERVERS="localhost:1", KAFKA_HEAP_OPTS="", **variables)
    assert gathered.config == {}
    assert gathered.warnings == [f"Set and unused without --from-env: {', '.join(variables)}"]


def test_variables_that_are_no_settings_do_no_harm(gather):
    gathered = gather(
        **dict.fromkeys(("KAFKA_PORT", "KAFKA_PORT_9092_TCP", "KAFKA_SSL_PORT"), "tcp://127.0.0.1:9092"),
        **dict.fromkeys(("KAFKA_SERVICE_PORT", "KAFKA_PORT_9092_TCP_PORT", "KAFKA_JMX_PORT"), "9092"),
        **dict.fromkeys(("KAFKA_SASL_USERNAME", "KAFKA_SASL_PASSWORD", "KAFKA_SSL_CA_LOCATION", "KAFKA_HOME"), "x"),
        KAFKA_HEAP_OPTS="-Xmx1g",
        KAFKA_SECURITY_PROTOCOL="SASL_SSL",
        KAFKA_LOG4J_LOGGERS="kafka.controller=INFO",
        KAFKA_NUM_PARTITIONS="",
    )
    assert (gathered.config, gathered.warnings) == ({}, [])


def test_a_slip_names_its_variable(gather):
    assert "KAFKA_NUM_PARTITION: unknown setting" in gather(KAFKA_NUM_PARTITION="3").warnings[0]
    with pytest.raises(BadSetting, match=r"^KAFKA_NUM_PARTITIONS: Invalid value many"):
        gather(KAFKA_NUM_PARTITIONS="many")
    with pytest.raises(BadSetting, match=r"^KAFKA_SSL_CLIENTAUTH: .*would protect nothing"):
        gather(KAFKA_SSL_CLIENTAUTH="required")


@pytest.mark.parametrize("spelling", ["MY__NET_SCRAM___SHA___256", "MY_NET_SCRAM-SHA-256", "MY_NET_SCRAM_SHA_256"])
def test_underscores_and_dashes_in_a_name_and_backslashes_in_a_value(gather, spelling):
    config = gather(
        KAFKA_LISTENERS="MY_NET://localhost:1",
        KAFKA_LISTENER_SECURITY_PROTOCOL_MAP="MY_NET:SASL_PLAINTEXT",
        KAFKA_SASL_ENABLED_MECHANISMS="SCRAM-SHA-256",
        **{f"KAFKA_LISTENER_NAME_{spelling}_SASL_JAAS_CONFIG": f'{SCRAM} \\\n  username="a" \\ password="\\u00e9";\n'},
    ).config
    assert read_options(config["listener.name.my_net.scram-sha-256.sasl.jaas.config"]) == {
        "username": "a",
        "password": "é",
    }


@pytest.mark.parametrize(
    ("variables", "listeners", "advertised"),
    [
        ({"KAFKA_NUM_PARTITIONS": "2"}, "HOST://:9092,CONTAINERS://:19092", "HOST://127.0.0.1:9092"),
        (
            {"KAFKA_ADVERTISED_LISTENERS": "HOST://localhost:1"},
            "HOST://:9092,CONTAINERS://:19092",
            "HOST://localhost:1",
        ),
        ({"KAFKA_ADVERTISED_LISTENERS": "PLAINTEXT://kafka:1"}, "PLAINTEXT://:1", "PLAINTEXT://kafka:1"),
        ({"KAFKA_CFG_ADVERTISED_LISTENERS": "PLAINTEXT://kafka:1"}, "PLAINTEXT://:9092", "PLAINTEXT://kafka:1"),
        (
            {
                "KAFKA_ADVERTISED_LISTENERS": "A://kafka:1,B://localhost:2",
                "KAFKA_LISTENER_SECURITY_PROTOCOL_MAP": "A:PLAINTEXT,B:PLAINTEXT",
            },
            "A://:1,B://:2",
            "A://kafka:1,B://localhost:2",
        ),
        ({"KAFKA_ADVERTISED_HOST_NAME": "kafka", "KAFKA_PORT": "7"}, "PLAINTEXT://:7", "PLAINTEXT://kafka:7"),
        ({"KAFKA_CFG_ZOOKEEPER_CONNECT": "localhost:1"}, "PLAINTEXT://:9092", None),
    ],
)
def test_the_listeners_of_the_variables_replace_those_of_our_image(gather, variables, listeners, advertised):
    config = gather(IMAGE_FILE, **variables).config
    assert (config["listeners"], config.get("advertised.listeners")) == (listeners, advertised)


def test_outside_the_image_implied_listeners_stay_on_loopback(gather):
    advertised = "IN://kafka:29092,OUT://localhost:9092"
    expected = "OUT://localhost:9092,IN://localhost:29092"
    assert gather(KAFKA_ADVERTISED_LISTENERS=advertised).config["listeners"] == expected
    assert gather(sets=[f"advertised.listeners={advertised}"], reads_variables=False).config["listeners"] == expected
    with pytest.raises(BadSetting, match="has no protocol"):  # it may have been meant to ask for a login
        gather(KAFKA_ADVERTISED_LISTENERS=advertised, KAFKA_SASL_ENABLED_MECHANISMS="PLAIN")


def test_set_beats_the_variables_which_beat_the_file(gather):
    config = gather(IMAGE_FILE, ["num.partitions=1"], KAFKA_NUM_PARTITIONS="2", KAFKA_LOG_DIRS="/elsewhere").config
    assert (config["num.partitions"], config["log.dirs"]) == ("1", "/elsewhere")


def test_data_goes_to_a_volume_that_was_mounted_for_another_image(monkeypatch, tmp_path):
    monkeypatch.setattr("os.path.ismount", lambda path: path in ("/", "/bitnami"))
    in_image = dict(re.findall(r"ENV (ODRADEK_\w+)=(\S+)", (ROOT / "Dockerfile").read_text()))

    def folder(variables):
        return own_environment.read_environment(variables, [Entry("log.dirs", str(tmp_path))]).config["log.dirs"]

    assert (folder(in_image), folder({})) == ("/bitnami/kafka/data", str(tmp_path))
    (tmp_path / "odradek.json").touch()
    assert folder(in_image) == str(tmp_path)


def test_the_settings_of_a_kafka_that_is_installed_on_the_host_are_not_read(monkeypatch):
    path = "/opt/kafka/config/server.properties"
    monkeypatch.setattr("pathlib.Path.is_file", lambda _: True)
    assert (OwnFiles(is_in_image=False).find(path), OwnFiles(is_in_image=True).find(path)) == (None, path)


def test_the_authorizer_may_have_its_name_of_kafka_2(gather):
    name = "kafka.security.auth.SimpleAclAuthorizer"
    assert gather(KAFKA_AUTHORIZER_CLASS_NAME=name).config["authorizer.class.name"] == name


def test_bitnamis_default_password_lets_nobody_in_once_the_clients_have_their_own(gather):
    listeners = {
        "KAFKA_CFG_LISTENERS": "INTERNAL://:1",
        "KAFKA_CFG_LISTENER_SECURITY_PROTOCOL_MAP": "INTERNAL:SASL_PLAINTEXT",
    }
    assert "everybody knows" in gather(**listeners).warnings[0]
    config = gather(KAFKA_CLIENT_USERS="a;b", KAFKA_CLIENT_PASSWORDS="p;q", **listeners).config
    options = read_options(config["listener.name.internal.plain.sasl.jaas.config"])
    assert (options["user_a"], options["user_b"], options["user_user"]) == ("p", "q", options["password"])
    assert "bitnami" not in str(config)


def test_bitnamis_login_to_zookeeper_may_come_from_a_file(gather, tmp_path):
    (file := tmp_path / "password").write_bytes(b"\xef\xbb\xbfhush\r\n")
    login = {"KAFKA_ZOOKEEPER_USER": "kafka", "KAFKA_ZOOKEEPER_PASSWORD_FILE": str(file)}
    login |= {"KAFKA_ZOOKEEPER_TLS_KEYSTORE_PASSWORD": "no slip", "KAFKA_TLS_SSL_CLIENT_AUTH": "required"}
    config = gather(KAFKA_CFG_ZOOKEEPER_CONNECT="localhost:1", KAFKA_ZOOKEEPER_PROTOCOL="SASL", **login).config
    assert (config["zookeeper.sasl.username"], config["zookeeper.sasl.password"]) == ("kafka", "hush")


def test_a_jaas_file_gives_each_listener_and_zookeeper_its_login(gather, tmp_path):
    (tmp_path / "jaas").write_text(
        f'KafkaServer {{ {PLAIN} user_a="${{word}}"; {SCRAM} username="s" password="p"; }};\n'
        f'b.KafkaServer {{ {SCRAM} username="t" password="q"; }};\n'
        'Client { org.apache.zookeeper.server.auth.DigestLoginModule required username="z" password="k"; };'
    )
    sets = [
        *(
            "listeners=A://localhost:1,B://localhost:2",
            "listener.security.protocol.map=A:SASL_PLAINTEXT,B:SASL_PLAINTEXT",
        ),
        *("sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512", "zookeeper.connect=localhost:3"),
    ]
    options = f"-Xmx1g -Djava.security.auth.login.config={tmp_path / 'jaas'} -Dword=w"
    config = gather(sets=sets, reads_variables=False, KAFKA_OPTS=options).config
    assert {name: read_options(text) for name, text in config.items() if name.endswith("jaas.config")} == {
        "listener.name.a.plain.sasl.jaas.config": {"user_a": "w"},
        "listener.name.a.scram-sha-512.sasl.jaas.config": {"username": "s", "password": "p"},
        "listener.name.b.scram-sha-512.sasl.jaas.config": {"username": "t", "password": "q"},
    }
    assert config["listener.name.b.sasl.enabled.mechanisms"] == "SCRAM-SHA-512"
    assert (config["zookeeper.sasl.username"], config["zookeeper.sasl.password"]) == ("z", "k")

    (tmp_path / "jaas").write_text(f'KafkaServer {{\n{PLAIN}\nuser_a="hush"\n}};')
    with pytest.raises(BadSetting, match=r"jaas line 4: expected .* the ; that ends") as refusal:
        gather(sets=sets, reads_variables=False, jaas_file=str(tmp_path / "jaas"))
    assert "hush" not in str(refusal.value)


def test_a_jaas_file_that_no_login_needs_is_not_read(gather):
    assert gather(reads_variables=False, KAFKA_OPTS="-Djava.security.auth.login.config=/absent").config == {}


def test_a_broker_follows_its_variables_and_names_the_setting_that_groups_hang_on(tmp_path, monkeypatch):
    (port,) = free_ports(1)
    variables = {"PORT": port, "BROKER_ID": -1, "CLUSTER_ID": "mine", "AUTO_CREATE_TOPICS_ENABLE": "false"}
    for name, value in (variables | {"OFFSETS_TOPIC_REPLICATION_FACTOR": 3}).items():
        monkeypatch.setenv(f"KAFKA_{name}", str(value))
    with serving(tmp_path, "--from-env", "--ephemeral") as server, RawClient(f"localhost:{port}") as client:
        metadata = client.request(MetadataRequest(topics=None))
        assert server.log.read_text().count("Set offsets.topic.replication.factor=1") == 1
        client.request(FindCoordinatorRequest(coordinator_keys=["g"]))
        assert server.log.read_text().count("Set offsets.topic.replication.factor=1") == 2
    assert (metadata.cluster_id, [broker.node_id for broker in metadata.brokers]) == ("mine", [1001])


@pytest.mark.toolchain
def test_when_no_zookeeper_answers_the_way_on_is_named(tmp_path):
    (port,) = free_ports(1)
    (tmp_path / "s").write_text(f"zookeeper.connect=127.0.0.1:{port}\nzookeeper.connection.timeout.ms=100")
    failed = run(*ODRADEK, "serve", "s", "--port", 0, cwd=tmp_path)
    assert "need no ZooKeeper" in failed.stderr and "--set zookeeper.connect= " in failed.stderr
    with serving(tmp_path, "s", "--port", 0, "--set", "zookeeper.connect=") as server:
        assert server.ready["bootstrap_servers"]


def test_only_the_ready_file_of_a_process_that_has_ended_is_removed(tmp_path):
    path = tmp_path / "ready.json"
    with subprocess.Popen([ODRADEK[0], "-S", "-c", "input()"], stdin=subprocess.PIPE) as owner:
        for text in ("notes", '{"pid": "x"}', "[]", json.dumps({"pid": owner.pid})):
            path.write_text(text)
            remove_if_stale(str(path))
            assert path.exists()
        owner.kill()
    assert run(*ODRADEK, "serve", "absent.properties", "--ready-file", path).returncode == 1
    assert not path.exists()
