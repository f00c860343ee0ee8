"""Compose files start unchanged, and a client produces and consumes in a group at the published address."""

import json
import shutil
from itertools import product
from pathlib import Path
from urllib.request import urlopen

import jks
import pytest
import trustme
import yaml
from confluent_kafka import Consumer, Producer
from confluent_kafka.admin import AdminClient, ConfigResource
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat

from compat_tests.ports import free_ports
from tests.entry_points.programs import ODRADEK, output_of, serving
from tests.support.command_line import CommandLine
from tests.support.waiting import wait_until

ALICE = {"sasl.username": "alice", "sasl.password": "alice-secret"}


@pytest.fixture
def ports(monkeypatch):
    ports = free_ports(4)
    for number, port in enumerate(ports, start=1):
        monkeypatch.setenv(f"PORT_{number}", str(port))
    return ports


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(Path(__file__).with_name("compose"), tmp_path / "project"))


def round_trip(port, login=None):
    """Return the cluster's metadata, once a group has read a record and committed its offset."""
    config = {"bootstrap.servers": f"localhost:{port}", **(login or {})}
    producer = Producer(config | {"topic.metadata.refresh.fast.interval.ms": 20})
    producer.produce("trip", b"there and back")
    assert producer.flush(60) == 0
    consumer = Consumer(config | {"group.id": "g", "auto.offset.reset": "earliest", "fetch.wait.max.ms": 20})
    try:
        consumer.subscribe(["trip"])
        assert wait_until(lambda: consumer.poll(0.1), 60).value() == b"there and back"
        assert consumer.commit(asynchronous=False)
        return consumer.list_topics(timeout=30)
    finally:
        consumer.close()


def addresses(metadata):
    return {broker.id: (broker.host, broker.port) for broker in metadata.brokers.values()}


def registry_answer(port, path):
    with urlopen(f"http://127.0.0.1:{port}{path}", timeout=30) as answer:
        return json.load(answer)


@pytest.mark.toolchain
def test_apaches_three_brokers_keep_their_ids_and_ports_and_their_data_stays_out_of_log_dirs(folder, ports):
    with serving(folder, "apache.yaml") as server:
        metadata = round_trip(ports[1])
    assert addresses(metadata) == {10 * (n + 1): ("localhost", ports[n]) for n in range(3)}
    assert metadata.cluster_id == "odradek-compose-apache"
    assert sorted(metadata.topics["trip"].partitions[0].replicas) == [10, 20, 30]
    assert "Not needed: controller" in server.log.read_text()
    assert (folder / "odradek-data/broker-30").is_dir()
    assert not Path("/tmp/odradek-must-not-be-made").exists()


@pytest.mark.soak
def test_a_data_folder_of_a_compose_file_opens_again_and_refuses_another_cluster_id(folder, ports):
    for _ in range(2):
        with serving(folder, "apache.yaml"):
            assert set(round_trip(ports[0]).brokers) == {10, 20, 30}
    with pytest.raises(
        AssertionError, match=r"belongs to the cluster odradek-compose-apache, and cluster\.id is other"
    ):
        output_of(*ODRADEK, "serve", "apache.yaml", "--set", "cluster.id=other", cwd=folder)


@pytest.mark.toolchain
def test_confluents_brokers_find_their_jks_stores_and_jaas_file_through_a_volume(folder, ports):
    authority = trustme.CA()
    issued = authority.issue_cert("localhost")
    key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None)
    key_bytes = key.private_bytes(Encoding.DER, PrivateFormat.PKCS8, serialization.NoEncryption())
    own, trusted = (
        x509.load_pem_x509_certificate(pem.bytes()).public_bytes(Encoding.DER)
        for pem in (issued.cert_chain_pems[0], authority.cert_pem)
    )
    entries = {
        "broker": jks.PrivateKeyEntry.new("b", [own], key_bytes),
        "trusted": jks.TrustedCertEntry.new("a", trusted),
    }
    for name, entry in entries.items():
        jks.KeyStore.new("jks", [entry]).save(str(folder / f"secrets/{name}.jks"), "hush-hush")
    (folder / "secrets/password").write_text("hush-hush\n")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    login = {
        "security.protocol": "SASL_SSL",
        "sasl.mechanisms": "PLAIN",
        "ssl.ca.location": str(folder / "ca.pem"),
        **ALICE,
    }
    (folder / "kcat.conf").write_text("".join(f"{name}={text}\n" for name, text in login.items()))

    with serving(folder, "confluent.yaml", "--ephemeral") as server:
        assert addresses(round_trip(ports[0], login)) == {1: ("localhost", ports[0]), 2: ("localhost", ports[1])}
        assert registry_answer(ports[3], "/config") == {"compatibilityLevel": "FULL"}
        listing = ("topics", "list", "-b", server.ready["bootstrap_servers"], "--command-config", "kcat.conf")
        assert "trip" in output_of(*ODRADEK, *listing, cwd=folder)
    said = server.log.read_text()
    for line in (
        "Not needed: zookeeper",
        "Not started: make-topics, shop",
        "nothing behind them: 9999",
        "KAFKA_HEAP_OPTS",
    ):
        assert line in said
    assert "secret" not in said.replace("secrets", "") and not (folder / "ran").exists()


@pytest.mark.toolchain
@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_bitnamis_users_log_in(folder, ports, mechanism):
    login = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanisms": mechanism}
    with serving(folder, "bitnami.yaml", "--ephemeral") as server:
        metadata = round_trip(ports[0], login | {"sasl.username": "bob", "sasl.password": "bob-$ecret"})
    assert server.ready["bootstrap_servers"] == f"localhost:{ports[0]}"
    assert addresses(metadata) == {0: ("localhost", ports[0])}
    assert len(metadata.topics["trip"].partitions) == 2


@pytest.mark.toolchain
def test_bitnamis_pem_files_are_found_and_a_client_needs_a_certificate(tmp_path, ports):
    authority, certs = trustme.CA(), tmp_path / "certs"
    certs.mkdir()
    own, client = authority.issue_cert("localhost"), authority.issue_cert("client")
    own.cert_chain_pems[0].write_to_path(certs / "kafka.keystore.pem")
    own.private_key_pem.write_to_path(certs / "kafka.keystore.key")
    authority.cert_pem.write_to_path(certs / "kafka.truststore.pem")
    client.private_key_and_cert_chain_pem.write_to_path(tmp_path / "client.pem")
    variables = {
        "KAFKA_CFG_LISTENERS": "SSL://:9092",
        "KAFKA_CFG_ADVERTISED_LISTENERS": f"SSL://localhost:{ports[0]}",
        "KAFKA_CFG_INTER_BROKER_LISTENER_NAME": "SSL",
        "KAFKA_TLS_TYPE": "PEM",
    }
    service = {"image": "bitnami/kafka", "ports": [f"{ports[0]}:9092"], "environment": variables}
    service["volumes"] = ["./certs:/opt/bitnami/kafka/config/certs:ro"]
    (tmp_path / "compose.yaml").write_text(yaml.safe_dump({"services": {"kafka": service}}))
    anonymous = {"security.protocol": "SSL", "ssl.ca.location": str(certs / "kafka.truststore.pem")}
    identity = dict.fromkeys(("ssl.key.location", "ssl.certificate.location"), str(tmp_path / "client.pem"))
    with serving(tmp_path, "compose.yaml", "--ephemeral") as server:
        assert "trip" in round_trip(ports[0], anonymous | identity).topics
        flags = [f"--command-property={name}={text}" for name, text in anonymous.items()]
        refused = CommandLine(server.ready["bootstrap_servers"])("consume trip -e --timeout 1", *flags, status=None)
        assert refused.status and not refused.data


def test_wurstmeisters_topics_are_made_and_its_command_is_not_run(folder, ports):
    with serving(folder, "wurstmeister.yaml", "--ephemeral"):
        metadata = round_trip(ports[0])
        admin = AdminClient({"bootstrap.servers": f"localhost:{ports[0]}"})
        (described,) = admin.describe_configs([ConfigResource("topic", "prices")]).values()
        assert described.result(30)["cleanup.policy"].value == "compact"
    assert addresses(metadata) == {1001: ("localhost", ports[0])}
    assert len(metadata.topics["orders"].partitions) == 3
    assert not (folder / "ran").exists()


@pytest.mark.toolchain
def test_run_gives_its_command_the_published_addresses_or_with_port_0_free_ones(folder, ports):
    show = ("--", ODRADEK[0], "-c", "import os; print(os.environ['KAFKA_BOOTSTRAP_SERVERS'])")
    published = [f"localhost:{port}" for port in ports[:3]]
    assert output_of(*ODRADEK, "run", "apache.yaml", *show, cwd=folder).strip().split(",") == published
    free = output_of(*ODRADEK, "run", "apache.yaml", "--port", 0, *show, cwd=folder).strip().split(",")
    assert len(set(free) - set(published)) == 3


IMAGES = {
    "apache": "apache/kafka:3.9.1",
    "confluent": "confluentinc/cp-kafka:7.6.1",
    "bitnami": "bitnami/kafka:3.7",
    "wurstmeister": "wurstmeister/kafka",
}


def broker_service(image, number, count, port, has_zookeeper, has_sasl):
    """A broker as the users of each image write it."""
    protocol, prefix = "SASL_PLAINTEXT" if has_sasl else "PLAINTEXT", "KAFKA_CFG_" if image == "bitnami" else "KAFKA_"
    inner = port if image == "confluent" else 9094
    settings = {
        "ADVERTISED_LISTENERS": f"INTERNAL://kafka-{number}:9092,OUTSIDE://localhost:{port}",
        "LISTENERS": f"INTERNAL://:9092,OUTSIDE://0.0.0.0:{inner}",
        "LISTENER_SECURITY_PROTOCOL_MAP": f"INTERNAL:{protocol},OUTSIDE:{protocol},CONTROLLER:PLAINTEXT",
        "INTER_BROKER_LISTENER_NAME": "INTERNAL",
        "OFFSETS_TOPIC_REPLICATION_FACTOR": count,
    }
    if has_zookeeper:
        settings["ZOOKEEPER_CONNECT"] = "zookeeper:2181"
        settings |= {} if image == "wurstmeister" else {"BROKER_ID": number}
        if image == "confluent":
            del settings["LISTENERS"]
    else:
        settings["LISTENERS"] += ",CONTROLLER://:9093"
        settings |= {"NODE_ID": number, "PROCESS_ROLES": "broker,controller", "CONTROLLER_LISTENER_NAMES": "CONTROLLER"}
        settings["CONTROLLER_QUORUM_VOTERS"] = ",".join(f"{n}@kafka-{n}:9093" for n in range(1, count + 1))
    service, own = {"image": IMAGES[image], "ports": [f"{port}:{inner}"]}, {}
    if has_sasl:
        settings |= {"SASL_ENABLED_MECHANISMS": "PLAIN", "SASL_MECHANISM_INTER_BROKER_PROTOCOL": "PLAIN"}
        module = "org.apache.kafka.common.security.plain.PlainLoginModule required \\\n"
        login = module + 'username="alice" password="alice-secret" \\\nuser_alice="alice-secret";\n'
        if image == "bitnami":
            own = {"KAFKA_CLIENT_USERS": "alice", "KAFKA_CLIENT_PASSWORDS": "alice-secret"}
        elif image == "confluent":
            settings |= {f"LISTENER_NAME_{name}_PLAIN_SASL_JAAS_CONFIG": login for name in ("INTERNAL", "OUTSIDE")}
        else:
            own = {"KAFKA_OPTS": "-Xmx1g -Djava.security.auth.login.config=/etc/kafka/jaas.conf"}
            service["volumes"] = ["./jaas.conf:/etc/kafka/jaas.conf"]
    variables = {prefix + name: value for name, value in settings.items()} | own
    return service | {"environment": [f"{k}={v}" for k, v in variables.items()] if image == "bitnami" else variables}


@pytest.mark.soak
@pytest.mark.parametrize(
    ("image", "count", "has_zookeeper", "has_sasl", "has_registry"), list(product(IMAGES, (1, 3), *[(False, True)] * 3))
)
def test_every_combination_serves_a_group(tmp_path, ports, image, count, has_zookeeper, has_sasl, has_registry):
    services = {
        f"kafka-{n + 1}": broker_service(image, n + 1, count, ports[n], has_zookeeper, has_sasl) for n in range(count)
    }
    if has_zookeeper:
        services["zookeeper"] = {"image": "zookeeper:3.9"}
    if has_registry:
        maker = "bitnami/" if image == "bitnami" else "confluentinc/cp-"
        services["registry"] = {"image": f"{maker}schema-registry", "ports": [f"{ports[3]}:8081"]}
    (tmp_path / "compose.yaml").write_text(yaml.safe_dump({"services": services}))
    (tmp_path / "jaas.conf").write_text(
        "KafkaServer { org.apache.kafka.common.security.plain.PlainLoginModule required\n"
        'username="alice" password="alice-secret" user_alice="alice-secret"; };'
    )
    login = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanisms": "PLAIN", **ALICE} if has_sasl else None
    with serving(tmp_path, "compose.yaml", "--ephemeral"):
        metadata = round_trip(ports[0], login)
        assert not has_registry or registry_answer(ports[3], "/subjects") == []
    assert sorted(addresses(metadata).values()) == [("localhost", port) for port in ports[:count]]
