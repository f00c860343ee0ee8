"""Every broker setting that has an effect here. Those of Kafka's that have none are in `unused.py`."""

import re

from msgspec.structs import replace

from odradek.broker.settings.connection_limits import HOSTS_WITH_COUNTS
from odradek.broker.settings.security_table import ACCESS, SASL, TLS, TOKENS
from odradek.broker.settings.setting import INT_MAX, LONG_MAX, Kind, Rule, Setting, at_least, between, one_of, some_of
from odradek.broker.settings.share_table import SHARE_GROUPS
from odradek.broker.settings.streams_table import STREAMS_GROUPS
from odradek.broker.settings.strict_table import STRICT_SETTINGS
from odradek.broker.settings.topic_table import TOPIC_SETTINGS
from odradek.broker.settings.zookeeper_table import ZOOKEEPER_SECURITY

_MINUTE_MS = 60_000
_HOUR_MS = 60 * _MINUTE_MS
_DAY_MS = 24 * _HOUR_MS
_MIB = 1024 * 1024
_POLICIES = one_of("bidirectional", "upgrade", "downgrade", "disabled")
_MIGRATION_POLICIES = Rule(_POLICIES.summary, lambda value: _POLICIES.objection(value.lower()))
_SOME_ASSIGNORS = some_of("uniform", "range")
_ASSIGNORS = Rule(_SOME_ASSIGNORS.summary, lambda names: _SOME_ASSIGNORS.objection(names or [""]))

# fmt: off
_IDENTITY = (
    Setting("cluster.id", Kind.STRING, None, "The id of a new cluster. Unset, a random one. A folder keeps its id.",
            Rule("one word", lambda text: None if re.fullmatch(r"[!-~]{1,255}", text) else "Expected an ASCII word"),
            internal=True, ours=True),
    Setting("broker.id", Kind.INT, 1,
            "The id of this broker. With `--brokers N`, the others take the next ids. -1 takes the data folder's, "
            "or a new one from 1001.", at_least(-1), falls_back_to=(("node.id", 1),)),
    Setting("node.id", Kind.INT, 1, "Another name for `broker.id`.", at_least(0)),
    Setting("broker.rack", Kind.STRING, None, "The broker's rack. A partition's replicas are spread over racks."),
    Setting("log.dirs", Kind.LIST, None, "The data folder, unless `--data-dir` is given. Only one is supported.",
            falls_back_to=(("log.dir", 1),)),
    Setting("log.dir", Kind.LIST, ("odradek-data",), "Used when `log.dirs` is not set."),
)

_NETWORK = (
    Setting("listeners", Kind.LIST, ("PLAINTEXT://localhost:9092",),
            "Where to listen, as NAME://host:port. An empty host means all interfaces, and port 0 a free port."),
    Setting("advertised.listeners", Kind.LIST, None,
            "The address that clients are told for each listener, if it is not the one listened on."),
    Setting("listener.security.protocol.map", Kind.STRING,
            "SASL_SSL:SASL_SSL,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT",
            "The protocol of each listener, as NAME:PROTOCOL."),
    Setting("inter.broker.listener.name", Kind.STRING, None,
            "The listener that brokers use among themselves. Unset, the one named PLAINTEXT, or else the first."),
    Setting("bootstrap.listener.name", Kind.STRING, None,
            "The listener that `--port` and `bootstrap_servers` mean. Unset, the first that is not for brokers.",
            internal=True, ours=True),
    Setting("socket.request.max.bytes", Kind.INT, 100 * _MIB,
            "A larger request closes its connection.", at_least(1)),
    Setting("telemetry.max.bytes", Kind.INT, 1024 * 1024,
            "The largest push of client metrics, compressed or not.", at_least(1)),
    Setting("socket.request.max.elements", Kind.INT, 200_000,
            "A request whose arrays hold more elements in all closes its connection.", at_least(1), ours=True),
    Setting("max.overlapping.produce.requests", Kind.INT, 16,
            "How many Produce requests of one connection may wait for replicas or the disk at once. With 1, as in "
            "Kafka, the next is not read until the last is answered.", between(1, 1000), ours=True),
    Setting("max.inflated.batch.bytes", Kind.INT, 64 * _MIB,
            "A compressed batch that inflates to more is refused.", at_least(1), ours=True),
    Setting("connections.max.idle.ms", Kind.LONG, 10 * _MINUTE_MS,
            "A connection that is silent for this long is closed. A negative value never closes it."),
    Setting("max.connections", Kind.INT, INT_MAX,
            "The most connections that a broker keeps open. More wait to be accepted. A listener can have its own "
            "limit too, under `listener.name.NAME.`.", at_least(0), dynamic=True),
    Setting("max.connections.per.ip", Kind.INT, INT_MAX,
            "The most connections from one address. More are closed.", at_least(0), dynamic=True),
    Setting("max.connections.per.ip.overrides", Kind.STRING, "",
            "Hosts with another limit than `max.connections.per.ip`.", HOSTS_WITH_COUNTS, dynamic=True),
    Setting("max.connection.creation.rate", Kind.INT, INT_MAX,
            "The most new connections in a second. More wait to be accepted. A listener can have its own limit too, "
            "under `listener.name.NAME.`.", at_least(0), dynamic=True),
    Setting("queued.max.request.bytes", Kind.LONG, 128 * _MIB,
            "The most bytes of requests that the brokers of a process hold together. -1 is no limit."),
    Setting("queued.max.response.bytes", Kind.LONG, 256 * _MIB,
            "The most bytes of unsent replies that the brokers of a process hold together. -1 is no limit.", ours=True),
    Setting("request.timeout.ms", Kind.INT, 30_000, "How long a broker waits for another broker's answer."),
)

_TOPICS = (
    Setting("auto.create.topics.enable", Kind.BOOLEAN, True, "Create a topic when a client first asks for it."),
    Setting("delete.topic.enable", Kind.BOOLEAN, True, "Whether topics can be deleted."),
    Setting("num.partitions", Kind.INT, 1, "Partitions of a topic that is created without a count.", at_least(1)),
    Setting("default.replication.factor", Kind.INT, 1, "Replicas of a topic that is created without a factor."),
    Setting("max.request.partition.size.limit", Kind.INT, 2000,
            "The most partitions in one page of DescribeTopicPartitions.", at_least(1)),
    Setting("fetch.max.bytes", Kind.INT, 55 * _MIB,
            "The most record bytes in one fetch response, unless its first batch is larger.", at_least(1024)),
    Setting("max.incremental.fetch.session.cache.slots", Kind.INT, 1000,
            "The most fetch sessions that a broker remembers.", at_least(0)),
)

_HOUSEKEEPING = (
    Setting("log.retention.minutes", Kind.INT, None, "Used when `log.retention.ms` is not set."),
    Setting("log.retention.hours", Kind.INT, 168, "Used when `log.retention.minutes` is not set either."),
    Setting("log.roll.hours", Kind.INT, 168, "Used when `log.roll.ms` is not set.", at_least(1)),
    Setting("log.roll.jitter.hours", Kind.INT, 0, "Used when `log.roll.jitter.ms` is not set.", at_least(0)),
    Setting("log.initial.task.delay.ms", Kind.LONG, 30_000,
            "The time from a broker's start to its first round of retention.", at_least(0), internal=True),
    Setting("log.retention.check.interval.ms", Kind.LONG, 5 * _MINUTE_MS,
            "The time between two rounds of retention.", at_least(1)),
    Setting("log.check.bytes.per.second", Kind.LONG, 8 * _MIB,
            "How fast the background check reads the logs, looking for damage. 0 turns it off.", at_least(0),
            ours=True),
    Setting("log.check.interval.ms", Kind.LONG, 60 * _MINUTE_MS,
            "How long the background check rests between two passes over all the logs.", at_least(1), ours=True),
    Setting("log.salvage.partitions", Kind.LIST, (),
            "Partitions, such as `orders-0`, that go on without their damaged records if no replica has them.",
            ours=True),
    Setting("log.cleaner.enable", Kind.BOOLEAN, True, "Whether compacted topics are compacted at all."),
    Setting("log.cleaner.backoff.ms", Kind.LONG, 15_000,
            "How long the cleaner rests when no log is due.", at_least(0), dynamic=True),
    Setting("log.cleaner.dedupe.buffer.size", Kind.LONG, 128 * _MIB,
            "The memory for the keys of one round of compaction.", at_least(1), dynamic=True),
    Setting("log.flush.acks.all", Kind.BOOLEAN, True,
            "Sync acks=all writes, offset commits and transaction state to disk before they are acknowledged. "
            "With false, as in Kafka, a power cut can lose them. A throwaway cluster never syncs.", ours=True),
    Setting("log.flush.scheduler.interval.ms", Kind.LONG, LONG_MAX,
            "Used when `log.flush.interval.ms` is not set."),
    Setting("log.flush.offset.checkpoint.interval.ms", Kind.INT, _MINUTE_MS,
            "How often recovery points are written down.", at_least(0)),
    Setting("log.flush.start.offset.checkpoint.interval.ms", Kind.INT, _MINUTE_MS,
            "How often log start offsets are written down.", at_least(0)),
)

_PROTOCOLS = some_of("classic", "consumer", "share", "streams")
_WITH_CLASSIC = Rule(
    f"{_PROTOCOLS.summary}, with classic",
    lambda names: _PROTOCOLS.objection(names) if "classic" in names else "The classic protocol cannot be disabled",
)
_GROUPS = (
    Setting("group.coordinator.rebalance.protocols", Kind.LIST, ("classic", "consumer", "streams"),
            "The protocols that groups may use. Share groups depend on their feature alone.", _WITH_CLASSIC),
    Setting("group.initial.rebalance.delay.ms", Kind.INT, 0,
            "How long the first rebalance of an empty group waits for more members.", at_least(0)),
    Setting("group.min.session.timeout.ms", Kind.INT, 6000, "The shortest session timeout that a member may ask for."),
    Setting("group.max.session.timeout.ms", Kind.INT, 30 * _MINUTE_MS,
            "The longest session timeout that a member may ask for."),
    Setting("group.max.size", Kind.INT, INT_MAX, "The most members in one group.", at_least(1)),
    Setting("offset.metadata.max.bytes", Kind.INT, 4096, "The longest metadata string in an offset commit."),
    Setting("offsets.commit.timeout.ms", Kind.INT, 5000,
            "How long a coordinator waits for its write to be replicated.", at_least(1)),
    Setting("offsets.retention.minutes", Kind.INT, 7 * 24 * 60,
            "How long committed offsets outlive their group's last member.", at_least(1)),
    Setting("offsets.retention.check.interval.ms", Kind.LONG, 10 * _MINUTE_MS,
            "The time between two looks for expired offsets.", at_least(1)),
    Setting("offsets.topic.num.partitions", Kind.INT, 50, "Partitions of `__consumer_offsets`.", at_least(1)),
    Setting("offsets.topic.replication.factor", Kind.SHORT, 3,
            "Replicas of `__consumer_offsets`. Unset and without ZooKeeper, no more than there are brokers.",
            at_least(1)),
    Setting("offsets.topic.segment.bytes", Kind.INT, 10 * _MIB,
            "Segment size of `__consumer_offsets`. A tenth of Kafka's, as a start replays the active segment whole.",
            at_least(1)),
)

_CONSUMER_GROUPS = (
    Setting("group.consumer.assignors", Kind.LIST, ("uniform", "range"),
            "The assignors that members may ask for. The first is the default.", _ASSIGNORS),
    Setting("group.consumer.max.size", Kind.INT, INT_MAX, "The most members in one consumer group.", at_least(1)),
    Setting("group.consumer.migration.policy", Kind.STRING, "bidirectional",
            "Which way a group with members may change its protocol.", _MIGRATION_POLICIES),
    Setting("group.consumer.session.timeout.ms", Kind.INT, 45_000,
            "How long a silent member keeps its partitions.", at_least(1)),
    Setting("group.consumer.min.session.timeout.ms", Kind.INT, 45_000,
            "The lowest that a group may choose.", at_least(1)),
    Setting("group.consumer.max.session.timeout.ms", Kind.INT, 60_000,
            "The highest that a group may choose.", at_least(1)),
    Setting("group.consumer.heartbeat.interval.ms", Kind.INT, 5000,
            "The time between a member's heartbeats. Each step of a rebalance takes up to this long.", at_least(1)),
    Setting("group.consumer.min.heartbeat.interval.ms", Kind.INT, 5000,
            "The lowest that a group may choose.", at_least(1)),
    Setting("group.consumer.max.heartbeat.interval.ms", Kind.INT, 15_000,
            "The highest that a group may choose.", at_least(1)),
    Setting("group.consumer.assignment.interval.ms", Kind.INT, 1000,
            "The least time between two assignments of one group.", at_least(0), dynamic=True),
    Setting("group.consumer.min.assignment.interval.ms", Kind.INT, 0,
            "The lowest that a group may choose.", at_least(0)),
    Setting("group.consumer.max.assignment.interval.ms", Kind.INT, 15_000,
            "The highest that a group may choose.", at_least(0)),
)

_TRANSACTIONS = (
    Setting("producer.id.expiration.ms", Kind.INT, _DAY_MS,
            "How long a partition remembers a producer that has stopped writing.", at_least(1), dynamic=True),
    Setting("producer.id.expiration.check.interval.ms", Kind.INT, 10 * _MINUTE_MS,
            "The time between two looks for such producers.", at_least(1), internal=True),
    Setting("transaction.max.timeout.ms", Kind.INT, 15 * _MINUTE_MS,
            "The longest transaction timeout that a producer may ask for.", at_least(1)),
    Setting("transactional.id.expiration.ms", Kind.INT, 7 * _DAY_MS,
            "How long an unused transactional id is remembered.", at_least(1)),
    Setting("transaction.partition.verification.enable", Kind.BOOLEAN, True,
            "Ask the coordinator before a transaction's first write to a partition (KIP-890).", dynamic=True),
    Setting("add.partitions.to.txn.retry.backoff.max.ms", Kind.INT, 100,
            "How long a write waits for its producer's last transaction to complete.", at_least(0)),
    Setting("transaction.state.log.num.partitions", Kind.INT, 50, "Partitions of `__transaction_state`.", at_least(1)),
    Setting("transaction.state.log.replication.factor", Kind.SHORT, 3,
            "Replicas of `__transaction_state`. Unset and without ZooKeeper, no more than there are brokers.",
            at_least(1)),
    Setting("transaction.state.log.min.isr", Kind.INT, 2,
            "Minimum ISR of `__transaction_state`. Unset and without ZooKeeper, it follows the replica count.",
            at_least(1)),
    Setting("transaction.state.log.segment.bytes", Kind.INT, 10 * _MIB,
            "Segment size of `__transaction_state`. A tenth of Kafka's, as a start replays the active segment whole.",
            at_least(1)),
)

_REPLICATION = (
    Setting("replica.lag.time.max.ms", Kind.LONG, 30_000,
            "A follower that has not caught up for this long leaves the ISR.", at_least(1)),
    Setting("replica.fetch.wait.max.ms", Kind.INT, 500, "How long a follower's fetch waits for records."),
    Setting("replica.fetch.min.bytes", Kind.INT, 1, "The bytes that a follower's fetch waits for."),
    Setting("replica.fetch.max.bytes", Kind.INT, _MIB, "Bytes that a follower fetches per partition.", at_least(0)),
    Setting("replica.fetch.response.max.bytes", Kind.INT, 10 * _MIB,
            "Bytes that a follower fetches per request.", at_least(0)),
    Setting("replica.fetch.backoff.ms", Kind.INT, 1000, "The longest pause after a failed fetch.", at_least(0)),
    Setting("leader.replication.throttled.rate", Kind.LONG, LONG_MAX,
            "Bytes a second that a broker sends of throttled replicas, to followers outside the ISR.", at_least(0),
            dynamic=True),
    Setting("follower.replication.throttled.rate", Kind.LONG, LONG_MAX,
            "Bytes a second that a broker copies into throttled replicas outside the ISR.", at_least(0), dynamic=True),
    Setting("replica.socket.timeout.ms", Kind.INT, 30_000, "How long a follower waits for its leader's answer."),
    Setting("replica.high.watermark.checkpoint.interval.ms", Kind.LONG, 5000,
            "How often high watermarks are written down.", at_least(1)),
    Setting("replica.selector.class", Kind.STRING, None,
            "`org.apache.kafka.common.replica.RackAwareReplicaSelector` sends consumers to a replica in their rack.",
            one_of(*(f"org.apache.kafka.common.replica.{kind}Selector" for kind in ("RackAwareReplica", "Leader")))),
)

_CONTROLLER = (
    Setting("broker.heartbeat.interval.ms", Kind.INT, 2000,
            "The time between a broker's heartbeats to the controller.", at_least(1)),
    Setting("broker.session.timeout.ms", Kind.INT, 9000,
            "A broker that is silent for this long is fenced and loses its leaderships.", at_least(1)),
    Setting("initial.broker.registration.timeout.ms", Kind.INT, _MINUTE_MS,
            "A broker that cannot join its cluster within this time gives up.", at_least(1)),
    Setting("controlled.shutdown.enable", Kind.BOOLEAN, True, "Hand over leaderships before stopping."),
    Setting("auto.leader.rebalance.enable", Kind.BOOLEAN, True, "Give leadership back to preferred replicas."),
    Setting("leader.imbalance.check.interval.seconds", Kind.LONG, 300, "How often that is done.", at_least(1)),
    Setting("unclean.recovery.timeout.ms", Kind.LONG, 10_000,
            "How long a partition whose in-sync replicas all crashed waits for its other replicas too, before it "
            "elects the best log among those that are back.", at_least(0), ours=True),
    Setting("zookeeper.connect", Kind.STRING, None,
            "host:port,...[/chroot] of the ZooKeeper that holds the metadata of a cluster of several processes."),
    Setting("internal.topics.start.small", Kind.BOOLEAN, False,
            "With ZooKeeper too, an internal topic whose replication factor is not set starts on the brokers that "
            "run, and gains replicas as more come.", internal=True, ours=True),
    Setting("zookeeper.session.timeout.ms", Kind.INT, 6000,
            "A controller that ZooKeeper has not heard from for this long is replaced.", between(1, INT_MAX)),
    Setting("zookeeper.connection.timeout.ms", Kind.INT, None,
            "How long to wait for ZooKeeper at start.", at_least(1),
            falls_back_to=(("zookeeper.session.timeout.ms", 1),)),
)
# fmt: on

# These have no default of their own: a setting in a coarser unit stands behind each.
_COARSER = {
    "log.retention.ms": (("log.retention.minutes", _MINUTE_MS), ("log.retention.hours", _HOUR_MS)),
    "log.roll.ms": (("log.roll.hours", _HOUR_MS),),
    "log.roll.jitter.ms": (("log.roll.jitter.hours", _HOUR_MS),),
    "log.flush.interval.ms": (("log.flush.scheduler.interval.ms", 1),),
}


def _default_for_topics(topic_setting: Setting) -> Setting:
    """The broker setting that topics inherit has the topic setting's type, rule and meaning."""
    name = topic_setting.falls_back_to[0][0]
    row = replace(topic_setting, name=name, falls_back_to=_COARSER.get(name, ()))
    if name == "log.retention.ms":  # here Kafka reads every negative value as "for ever"
        row = replace(row, rule=None)
    return replace(row, default=None) if name in _COARSER else row


TOPIC_DEFAULTS = tuple(_default_for_topics(row) for row in TOPIC_SETTINGS.values() if row.falls_back_to)

SECTIONS = {
    "Identity and data": _IDENTITY,
    "Network": _NETWORK,
    "TLS": TLS,
    "SASL": SASL,
    "Delegation tokens": TOKENS,
    "Security between brokers, ACLs and quotas": ACCESS,
    "Topics and fetching": _TOPICS,
    "Retention, compaction and checkpoints": _HOUSEKEEPING,
    "Groups and offsets": _GROUPS,
    "Groups of the consumer protocol": _CONSUMER_GROUPS,
    "Share groups": SHARE_GROUPS,
    "Streams groups": STREAMS_GROUPS,
    "Producers and transactions": _TRANSACTIONS,
    "Replication": _REPLICATION,
    "Controller and ZooKeeper": _CONTROLLER,
    "Login, TLS and ACLs of ZooKeeper": ZOOKEEPER_SECURITY,
    "Waits and retries": STRICT_SETTINGS,
}

BROKER_SETTINGS = {row.name: row for section in (*SECTIONS.values(), TOPIC_DEFAULTS) for row in section}
