"""Reading compose files. The expected values of the format's own rules are what `docker compose config` prints."""

import json

import pytest

from odradek.broker.settings.setting import BadSetting
from odradek.cli.compose.interpolation import Interpolator
from odradek.cli.compose.project import Project
from odradek.cli.compose.stand_in import stand_in_for

KAFKA = "services:\n  k:\n    image: apache/kafka\n"


@pytest.fixture
def write(tmp_path):
    def write(text, name="compose.yaml"):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.fixture
def brokers(write):
    def brokers(text, chosen=(), port=None):
        return {number: each.config for number, each in stand_in_for([write(text)], chosen, port).brokers.items()}

    return brokers


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$A ${A} $$A $1 $", "a a $A $1 $"),
        ("${U:-x} ${E:-x} ${E-x} ${A:-x}", "x x  a"),
        ("${U:+x}|${E:+x}|${E+x}|${A:+$A}", "||x|a"),
        ("${U:-${E:-${A}}}b ${U:-{x}y}z ${U:-x}y}", "ab {x}yz xy}"),
        ("${A:?needed} ${E?needed}", "a "),
    ],
)
def test_interpolation(text, expected):
    assert Interpolator({"A": "a", "E": ""})(text) == expected


def test_values_without_quotes_become_what_compose_makes_of_them(write):
    values = {"no": "no", "22:22": "22:22", "True": "true", "010": "8", "1_000": "1000", "1.50": "1.5", "'010'": "010"}
    lines = "".join(f"      V{number}: {text}\t\n" for number, text in enumerate(values))
    (service,) = Project(
        [write(f"{KAFKA}    environment:\n{lines}      PASSED:\n      UNSET:\n")], {"PASSED": "p"}
    ).services
    assert list(service.variables.values()) == [*values.values(), "p"]


@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", " \r\n").encode("utf-16")])
def test_env_files_lie_under_environment_and_the_shell_beats_dot_env(write, saved):
    write(saved("S=file\nD=dot\n"), ".env")
    write(saved("# c\nexport A = a b # c\nB='$S'\nC=\"x\\n$S\\$S\"\nE: ${A}#$D\nS\nF=file\n"), "a.env")
    files = "    env_file: [a.env, {path: absent, required: false}]\n"
    (service,) = Project([write(saved(f"{KAFKA}{files}    environment: [F=$D]\n"))], {"S": "shell"}).services
    assert service.variables == {"A": "a b", "B": "$S", "C": "x\nshell$S", "E": "a b#dot", "S": "shell", "F": "dot"}


def test_include_extends_and_a_second_file_are_merged_with_paths_from_their_own_folders(write, tmp_path):
    write(
        "services:\n  base:\n    ports: ['1:1']\n    volumes: ['./keys:/keys']\n    environment: {A: 1, B: 1}",
        "lib/base.yaml",
    )
    write(
        "services:\n  k:\n    extends: {file: base.yaml, service: base}\n    environment: [B=2, C=2]", "lib/kafka.yaml"
    )
    second = write("services:\n  k:\n    ports: !override ['2:2']\n    environment: {C: !reset null}", "second.yaml")
    (service,) = Project([write("include: [lib/kafka.yaml]"), second], {}).services
    assert (service.variables, list(service.ports)) == ({"A": "1", "B": "2"}, [2])
    assert service.require("/keys/a.jks") == tmp_path / "lib/keys/a.jks"
    with pytest.raises(BadSetting, match="no folder or file of the host is mounted at"):
        service.require("/keys/../etc/passwd")


def test_secrets_and_configs_are_files_of_the_container(write):
    write("hush", "password")
    sources = "secrets: {s: {file: ./password}}\nconfigs: {c: {content: $A}}\n"
    text = f"{KAFKA}    secrets: [s]\n    configs: [{{source: c, target: /etc/c}}]\n{sources}"
    (service,) = Project([write(text)], {"A": "a"}).services
    assert (service.read("/run/secrets/s"), service.read("/etc/c")) == ("hush", "a")


@pytest.mark.parametrize(
    ("lines", "port"),
    [
        *[(f"ports: ['{port}']", 7) for port in ("7:9092", "0.0.0.0:7:9092/tcp", "[::1]:7:9092", "6-8:9091-9093")],
        *[(f"ports: ['{port}']", 0) for port in ("9092", "127.0.0.1::9092", "7:9092/udp", "7:7")],
        ("ports: [{target: 9092, published: 7}]", 7),
        ("network_mode: host", 9092),
    ],
)
def test_the_published_port_is_served_on_loopback(brokers, lines, port):
    assert brokers(f"{KAFKA}    {lines}")[1]["listeners"] == f"PLAINTEXT://localhost:{port}"


def test_replicas_get_generated_ids_and_the_ports_of_a_range(brokers):
    found = brokers(
        f"{KAFKA}    scale: 3\n    ports: ['7-8:9092']\n    environment: [KAFKA_ZOOKEEPER_CONNECT=zookeeper]"
    )
    assert {number: config["listeners"][-1] for number, config in found.items()} == {1001: "7", 1002: "8", 1003: "0"}
    assert "zookeeper.connect" not in found[1001]


@pytest.mark.parametrize(
    ("image", "expected"), [("bitnami/kafka", ("2", None)), ("confluentinc/cp-kafka", (None, "3"))]
)
def test_a_variable_that_the_image_passes_over_is_left_unused(brokers, image, expected):
    (config,) = brokers(
        f"services:\n  k:\n    image: {image}\n    environment: [KAFKA_CFG_NUM_PARTITIONS=2, KAFKA_BROKER_RACK=3]"
    ).values()
    assert (config.get("num.partitions"), config.get("broker.rack")) == expected


def test_a_mounted_server_properties_lies_under_the_variables(brokers, write):
    write("num.partitions=2\nbroker.rack=a\nlog.dirs=/var/x", "config/server.properties")
    config = brokers(f"{KAFKA}    volumes: [./config:/mnt/shared/config]\n    environment: [KAFKA_BROKER_RACK=b]")[1]
    assert (config["num.partitions"], config["broker.rack"], config.get("log.dirs")) == ("2", "b", None)


SECURED = "listeners=SASL_PLAINTEXT://:9092\nnum.partitions=7\n"


@pytest.mark.parametrize(
    "lines",
    [
        "volumes: ['./s.properties:/opt/kafka/config/server.properties']",
        "volumes: ['./s.properties:/opt/bitnami/kafka/config/server.properties']",
        "volumes: ['./s.properties:/etc/kafka/docker/server.properties']",
        "configs: [{source: inline, target: /mnt/shared/config/server.properties}]",
        "volumes: ['.:/my']\n    command: kafka-server-start /my/s.properties",
        "volumes: ['.:/my']\n    working_dir: /my\n    command: [bin/kafka-server-start.sh, -daemon, s.properties]",
        "environment: {L: 'SASL_PLAINTEXT://:9092'}\n    entrypoint: [sh, -c]\n    command:\n    - |\n"
        "      # it's a comment\n      touch ran && exec kafka-server-start.sh config/server.properties \\\n"
        '        --override "listeners=$${L}" --override=num.partitions=7\n      echo --override num.partitions=8',
        "command: bash -c 'kafka-server-start x --override listeners=SASL_PLAINTEXT://:1 --override num.partitions=7'",
    ],
)
def test_settings_outside_the_variables_are_taken_so_that_a_login_is_not_lost(brokers, write, lines):
    write(SECURED, "s.properties")
    (config,) = brokers(f"{KAFKA}    {lines}\nconfigs:\n  inline:\n    content: {json.dumps(SECURED)}").values()
    assert (config["listeners"], config["num.partitions"]) == ("SASL_PLAINTEXT://localhost:0", "7")


def test_a_settings_file_that_no_image_reads_is_named(write):
    file = write(f"{KAFKA}    volumes: ['./s.properties:/etc/kafka/server.properties']")
    assert "    Mounted and not read: /etc/kafka/server.properties" in stand_in_for([file], (), None).report


def test_a_command_whose_settings_cannot_be_followed_is_refused(brokers):
    ours = "services:\n  k:\n    image: odradek\n    command: "
    assert brokers(f"{ours}--set num.partitions=7")[1]["num.partitions"] == "7"
    with pytest.raises(BadSetting, match="it has --security"):
        brokers(f"{ours}[--security, SASL_SSL]")
    with pytest.raises(BadSetting, match="comes from another command"):
        brokers(f"{KAFKA}    command: sh -c 'kafka-server-start x --override broker.rack=$$(hostname)'")


@pytest.mark.parametrize("command", ["/scripts/run.sh", "start-kafka-connect", "zookeeper-server-start z.properties"])
def test_another_job_on_kafkas_image_is_no_broker(brokers, command):
    assert list(brokers(f"{KAFKA}  job:\n    image: apache/kafka\n    command: {command}")) == [1]


def test_a_registry_that_asks_for_a_certificate_is_not_open(write):
    registry = (
        "  r:\n    image: cp-schema-registry\n    environment: [SCHEMA_REGISTRY_SSL_CLIENT_AUTHENTICATION=REQUIRED]"
    )
    assert not stand_in_for([write(KAFKA + registry)], (), None).registry.is_open


@pytest.mark.parametrize("password", ["*hunter2", "!hunter2!x"])
def test_a_password_that_yaml_misreads_is_not_shown(brokers, password):
    with pytest.raises(BadSetting, match="line 5") as raised:
        brokers(f"{KAFKA}    environment:\n      KAFKA_SSL_KEY_PASSWORD: {password}")
    assert "hunter2" not in str(raised.value)


def test_of_two_clusters_one_must_be_chosen(brokers):
    text = f"{KAFKA}  other:\n    image: apache/kafka\n    ports: ['7:9092']\n"
    with pytest.raises(BadSetting, match=r"service other has the id 1, like service k.*--compose-service"):
        brokers(text)
    assert brokers(text, ["other"])[1]["listeners"].endswith(":7")


def test_an_application_that_shares_the_brokers_variables_is_no_broker(brokers):
    shared = "    environment: [KAFKA_LISTENERS=PLAINTEXT://:1]\n"
    job = "  job:\n    image: apache/kafka\n    command: kafka-topics.sh --list\n"
    assert len(brokers(f"{KAFKA}{shared}  app:\n    build: .\n{shared}{job}{shared}")) == 1
    assert len(brokers(f"services:\n  own:\n    build: .\n{shared}")) == 1


def test_aliases_cannot_multiply_the_work(brokers):
    levels = "".join(f"x-{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}], l: [*a{n}, *a{n}]}}\n" for n in range(100))
    assert brokers(f"x-0: &a0 {{b: c}}\n{levels}{KAFKA}")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "is no compose file"),
        ("services: [a]", "services: expected lines of NAME: VALUE"),
        ("services:\n\tk: {}", "line 2"),
        ("- " * 1000, "nested too deeply"),
        ("services: &a {k: *a}", "holds itself"),
        ("services:\n  db: {image: postgres}", "has no Kafka service"),
        ("include: [compose.yaml]", "includes itself"),
        (f"{KAFKA}    extends: k", "extends itself"),
        (f"{KAFKA}    image: other", "line 4: this name is given twice"),
        (f"{KAFKA}    profiles: [full]", "COMPOSE_PROFILES"),
        (f"{KAFKA}    ports: [a:b]", "service k, ports: expected"),
        (f"{KAFKA}    env_file: absent.env", "cannot read .*absent.env"),
        (f"{KAFKA}    environment:\n      - KAFKA_A: b", "environment: expected a single value"),
        (
            f"{KAFKA}    environment:\n      A: ${{ODRADEK_UNSET:?set it}}",
            "A: the variable ODRADEK_UNSET must be set: set it",
        ),
        (f"{KAFKA}    environment:\n      A: ${{hush", "A: a \\${ begins neither"),
        (f"{KAFKA}    environment: [KAFKA_CREATE_TOPICS=a:many]", "KAFKA_CREATE_TOPICS: expected NAME:PARTITIONS"),
        (f"{KAFKA}    environment: [KAFKA_LISTENERS=9092]", "KAFKA_LISTENERS: listeners holds '9092'"),
        (
            f"{KAFKA}    environment: [KAFKA_LISTENERS=SSL://:1, KAFKA_SSL_KEYSTORE_LOCATION=/etc/hosts]",
            "mounted at /etc/hosts",
        ),
    ],
    ids=lambda value: value[-30:],
)
def test_a_fault_is_named_with_its_place(brokers, text, said):
    with pytest.raises(BadSetting, match=said) as refusal:
        brokers(text)
    assert "compose.yaml" in str(refusal.value) and "hush" not in str(refusal.value)
