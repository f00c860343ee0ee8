"""The clusters on which scripts are played. Kafka and Odradek get the same settings and the same layout."""

from collections.abc import Collection
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import odradek
from compat_tests.differential.moves import THEMES
from compat_tests.differential.side import PASSWORD, USERS, Side, Target, until
from compat_tests.ports import free_ports
from compat_tests.reference import ReferenceKafka
from odradek.coordinator.coordinators import INTERNAL_TOPICS
from odradek.wire.uuids import ZERO_UUID, uuid_text

_IN_MEMORY = "/dev/shm" if Path("/dev/shm").is_dir() else None  # Kafka syncs files for each partition that it makes
_INTERNAL_PARTITIONS = 6

# Scripts spend most of their time waiting for Kafka, which by default holds each change back for some milliseconds.
_KAFKA_ONLY = {"controller.quorum.append.linger.ms": 0}
_REPLICATED = {
    "auto.create.topics.enable": "false",  # Kafka would place such a topic at random
    "replica.fetch.wait.max.ms": 50,
    "replica.fetch.backoff.ms": 20,
    "offsets.topic.num.partitions": _INTERNAL_PARTITIONS,
    "transaction.state.log.num.partitions": _INTERNAL_PARTITIONS,
    "share.coordinator.state.topic.num.partitions": _INTERNAL_PARTITIONS,
}
_AUTHORIZED = {
    "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT",
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "super.users": "User:ANONYMOUS",
    "sasl.enabled.mechanisms": "PLAIN",
    "listener.name.sasl_plaintext.plain.sasl.jaas.config": (
        "org.apache.kafka.common.security.plain.PlainLoginModule required "
        + " ".join(f'user_{name}="{PASSWORD}"' for name in USERS)
        + ";"
    ),
}
_TWO_LISTENERS = "PLAINTEXT://127.0.0.1:{port},SASL_PLAINTEXT://127.0.0.1:{second_port}"


class Setup(NamedTuple):
    brokers: int = 1
    has_authorizer: bool = False
    themes: Collection[str] = tuple(THEMES)


SETUPS = {
    "one-broker": Setup(),
    "authorizer": Setup(has_authorizer=True, themes=sorted(THEMES.keys() - {"assignors"})),
    # Kafka places the internal topics of a streams group at random, and the other two themes keep to one broker.
    "three-brokers": Setup(3, themes=sorted(THEMES.keys() - {"streams groups", "share state", "share consumers"})),
}


def _settings(setup):
    return (_REPLICATED if setup.brokers > 1 else {}) | (_AUTHORIZED if setup.has_authorizer else {})


@contextmanager
def running_kafka(setup):
    settings = _settings(setup) | _KAFKA_ONLY
    if setup.has_authorizer:
        settings["listeners"] = _TWO_LISTENERS + ",CONTROLLER://127.0.0.1:{controller_port}"
    with (
        TemporaryDirectory(dir=_IN_MEMORY) as folder,
        ReferenceKafka(setup.brokers, settings, folder=Path(folder), quick_start=True) as kafka,
    ):
        logins = f"127.0.0.1:{kafka.second_ports[1]}" if setup.has_authorizer else None
        yield Target(kafka.bootstrap_servers.split(","), logins)


@contextmanager
def running_odradek(setup, **settings):
    settings |= _settings(setup)
    port, second_port = free_ports(2)
    if setup.has_authorizer:
        settings["listeners"] = _TWO_LISTENERS.format(port=port, second_port=second_port)
    with odradek.Cluster(setup.brokers, settings) as cluster:
        cluster.watch_clients(False)
        cluster.limit_journal(0)
        if setup.has_authorizer:
            yield Target([f"127.0.0.1:{port}"], f"127.0.0.1:{second_port}")
        else:
            yield Target(cluster.bootstrap_servers.split(","))


def make_ready(target):
    """Have the internal topics made and producer ids reserved, and give the first user the rights on the cluster."""
    side = Side(target, "ready-", 0)
    if len(target.addresses) > 1:  # the same partitions on the same brokers, so that the same broker coordinates
        layout = [{"partition_index": at, "broker_ids": target.replicas(at)} for at in range(_INTERNAL_PARTITIONS)]
        placed = {"num_partitions": -1, "replication_factor": -1, "assignments": layout}
        side.ask("CreateTopics", 7, topics=[{"name": name, **placed} for name in INTERNAL_TOPICS], timeout_ms=60_000)
    if target.logins:
        cluster = {"resource_type": 4, "resource_name": "kafka-cluster", "resource_pattern_type": 3}
        side.ask("CreateAcls", 3, creations=[cluster | side.all_rights(USERS[0])])
    names = [str(key) for key in range(500)]
    for broker in range(len(target.addresses)):
        for _ in until(120):
            if not side.ask("InitProducerId", 0, broker, transactional_id=None).error_code:
                break
        for key_type, keys in enumerate([names, names, [f"{name}:{uuid_text(ZERO_UUID)}:0" for name in names]]):
            for _ in until(120):
                found = side.ask("FindCoordinator", 6, broker, key_type=key_type, coordinator_keys=keys)
                if not any(each.error_code for each in found.coordinators):
                    break
    side.close()
