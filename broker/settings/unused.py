"""Names that are right for some Kafka and have no effect here, so that they are not reported as mistakes."""

import re
import sys

from msgspec.structs import replace

from odradek.broker.settings.broker_table import BROKER_SETTINGS
from odradek.broker.settings.setting import LONG_MAX, Kind, Setting, at_least

# fmt: off
_RETIRED = frozenset({
    "advertised.host.name", "advertised.port", "broker.id.generation.enable", "control.plane.listener.name",
    "controlled.shutdown.max.retries", "controlled.shutdown.retry.backoff.ms", "controller.message.queue.size",
    "auto.include.jmx.reporter", "delegation.token.master.key", "host.name", "inter.broker.protocol.version",
    "leader.imbalance.per.broker.percentage", "log.cleanup.interval.mins", "log.delete.delay.ms",
    "log.message.downconversion.enable", "log.message.format.version", "log.message.timestamp.difference.max.ms",
    "offsets.commit.required.acks", "offsets.topic.retention.minutes", "port", "quota.consumer.default",
    "quota.producer.default", "replica.lag.max.messages", "reserved.broker.max.id", "zookeeper.max.in.flight.requests",
    "zookeeper.metadata.migration.enable", "zookeeper.sync.time.ms",
})

_NOT_APPLICABLE = frozenset({
    # Threads, buffers and queues of the JVM broker.
    "delete.records.purgatory.purge.interval.requests", "fetch.purgatory.purge.interval.requests",
    "group.consumer.assignor.offload.enable", "group.consumer.regex.refresh.interval.ms",
    "group.coordinator.append.linger.ms", "group.coordinator.background.threads",
    "group.coordinator.cached.buffer.max.bytes", "group.coordinator.threads", "log.dir.failure.timeout.ms",
    "num.replica.alter.log.dirs.threads", "offsets.load.buffer.size", "offsets.topic.compression.codec",
    "producer.purgatory.purge.interval.requests", "queued.max.requests",
    "replica.socket.receive.buffer.bytes", "server.max.startup.time.ms", "socket.connection.setup.timeout.max.ms",
    "socket.connection.setup.timeout.ms", "socket.listen.backlog.size", "socket.receive.buffer.bytes",
    "socket.send.buffer.bytes", "transaction.state.log.load.buffer.size",
    "group.share.assignor.offload.enable", "share.coordinator.append.linger.ms",
    "share.coordinator.cached.buffer.max.bytes", "share.coordinator.load.buffer.size",
    "share.coordinator.state.topic.compression.codec", "share.coordinator.threads",
    "share.fetch.purgatory.purge.interval.requests",
    "group.streams.assignor.offload.enable",
    # Intervals of polling, where our timers fire at the very time.
    "add.partitions.to.txn.retry.backoff.ms",
    # KRaft.
    "controller.listener.names", "controller.socket.timeout.ms", "early.start.listeners", "process.roles",
    "unstable.api.versions.enable", "unstable.feature.versions.enable",
    # Java plug-ins.
    "group.share.dlq.manager.class.name", "group.share.persister.class.name",
    "alter.config.policy.class.name", "client.quota.callback.class", "create.topic.policy.class.name",
    "metric.reporters", "principal.builder.class", "security.providers",
    # Features that we lack. Those that protect something stop the start when they are switched on.
    "cordoned.log.dirs", "follower.fetch.last.tiered.offset.enable",
    "transaction.two.phase.commit.enable",
    "zookeeper.clientCnxnSocket", "zookeeper.ssl.crl.enable", "zookeeper.ssl.ocsp.enable",
})

_NOT_APPLICABLE_FAMILIES = (
    "alter.log.dirs.replication.quota.", "config.providers", "confluent.", "controller.performance.",
    "controller.quorum.", "controller.quota.",
    "internal.metadata.", "kafka.csv.metrics.", "kafka.metrics.", "listener.name.",
    "metadata.log.", "metadata.max.", "metrics.", "password.encoder.", "remote.fetch.",
    "remote.list.", "remote.log.", "replication.quota.", "rlmm.config.", "rsm.config.", "sasl.", "ssl.",
)

# Kafka lets these change while it runs. Its reassignment tool sets the last, and tutorials practise on the threads.
KEPT_WITHOUT_EFFECT = {
    name: Setting(name, kind, default, "Kept for Kafka's tools. It has no effect.", at_least(lowest), dynamic=True)
    for name, kind, default, lowest in (
        ("background.threads", Kind.INT, 10, 1),
        ("log.cleaner.io.buffer.load.factor", Kind.DOUBLE, 0.9, 0),
        ("log.cleaner.io.buffer.size", Kind.INT, 512 * 1024, 0),
        ("log.cleaner.io.max.bytes.per.second", Kind.DOUBLE, sys.float_info.max, 0),
        ("log.cleaner.threads", Kind.INT, 1, 0),
        ("num.io.threads", Kind.INT, 8, 1),
        ("num.network.threads", Kind.INT, 3, 1),
        ("num.recovery.threads.per.data.dir", Kind.INT, 2, 1),
        ("num.replica.fetchers", Kind.INT, 1, 1),
        ("replica.alter.log.dirs.io.max.bytes.per.second", Kind.LONG, LONG_MAX, 0),
    )
}
# These time the renewal of a Java broker's own login. Kafka lets them change for one broker, and not for all at once.
LOGIN_TIMERS = {
    name: Setting(name, kind, default, "Kept for Kafka's tools. It has no effect.", dynamic=True)
    for name, kind, default in (
        ("sasl.kerberos.min.time.before.relogin", Kind.LONG, 60_000),
        ("sasl.kerberos.ticket.renew.jitter", Kind.DOUBLE, 0.05),
        ("sasl.kerberos.ticket.renew.window.factor", Kind.DOUBLE, 0.8),
        ("sasl.login.refresh.buffer.seconds", Kind.SHORT, 300),
        ("sasl.login.refresh.min.period.seconds", Kind.SHORT, 60),
        ("sasl.login.refresh.window.factor", Kind.DOUBLE, 0.8),
        ("sasl.login.refresh.window.jitter", Kind.DOUBLE, 0.05),
    )
}
KEPT_WITHOUT_EFFECT |= LOGIN_TIMERS
# fmt: on

UNUSED_NAMES = sorted({*_NOT_APPLICABLE, *KEPT_WITHOUT_EFFECT})


_KINDS_BY_ENDING = {"enable": Kind.BOOLEAN} | dict.fromkeys(("bytes", "ms", "requests", "size", "threads"), Kind.LONG)
_PLUG_IN_FAMILIES = ("config.providers", "confluent.", "listener.name.", "rlmm.config.", "rsm.config.")


def login_timer(name: str) -> Setting | None:
    """The row of one of `LOGIN_TIMERS`, also under the prefix of a listener."""
    row = LOGIN_TIMERS.get(re.sub(r"^listener\.name\.[^.]*\.", "", name))
    return row and replace(row, name=name)


def check_unused_value(name: str, text: str) -> None:
    """Raises BadSetting where Kafka would not start either. Kafka's names end in their unit, which gives the type."""
    if name in KEPT_WITHOUT_EFFECT:
        KEPT_WITHOUT_EFFECT[name].parse(text)
    elif (kind := _KINDS_BY_ENDING.get(name.rpartition(".")[2])) and not name.startswith(_PLUG_IN_FAMILIES):
        Setting(name, kind, None, "").parse(text)


def is_retired(name: str) -> bool:
    """Kafka 4 no longer has this setting."""
    return name in _RETIRED


def does_not_apply(name: str) -> bool:
    """Kafka 4 has this setting, for a part that we lack or build in another way."""
    if name in BROKER_SETTINGS:
        return False
    return name in _NOT_APPLICABLE or name in KEPT_WITHOUT_EFFECT or name.startswith(_NOT_APPLICABLE_FAMILIES)
