"""The broker settings that checks rest on without naming them.

A topic's default is overridden on each topic that a check makes. Any other setting cannot be changed for one check, so
under a value that does not suit it the check could not run. A check reads the limit that it tests with `Probe.setting`.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

Suits = Callable[[str], bool]

_NEVER = str(2**63 - 1)
_HOUR_MS = 3_600_000


def _is(*values: str) -> Suits:
    return lambda value: value.lower() in values


def _has(item: str) -> Suits:
    return lambda value: item in value.lower()


def _within(low: float, high: float = float("inf")) -> Suits:
    return lambda value: value.removeprefix("-").isdecimal() and low <= int(value) <= high


def _unlimited_or(low: int) -> Suits:
    return lambda value: value == "-1" or _within(low)(value)


# The broker's name for it, the values that suit the checks, and the override that a topic gets otherwise.
_TOPIC_DEFAULTS: tuple[tuple[str, Suits, str, str], ...] = (
    ("log.cleanup.policy", _is("delete"), "cleanup.policy", "delete"),
    ("compression.type", _is("producer"), "compression.type", "producer"),
    ("log.message.timestamp.type", _is("createtime"), "message.timestamp.type", "CreateTime"),
    ("log.message.timestamp.before.max.ms", _is(_NEVER), "message.timestamp.before.max.ms", _NEVER),
    ("log.message.timestamp.after.max.ms", _within(_HOUR_MS), "message.timestamp.after.max.ms", _NEVER),
    ("message.max.bytes", _within(1_000_000), "max.message.bytes", "1048588"),
    ("min.insync.replicas", _is("1"), "min.insync.replicas", "1"),
    ("log.retention.ms", _unlimited_or(24 * _HOUR_MS), "retention.ms", "-1"),
    ("log.retention.minutes", _unlimited_or(24 * 60), "retention.ms", "-1"),
    ("log.retention.hours", _unlimited_or(24), "retention.ms", "-1"),
    ("log.retention.bytes", _unlimited_or(2**24), "retention.bytes", "-1"),
    ("log.roll.ms", _within(_HOUR_MS), "segment.ms", "604800000"),
    ("log.segment.bytes", _within(2**20), "segment.bytes", "1073741824"),
    ("log.cleaner.min.compaction.lag.ms", _is("0"), "min.compaction.lag.ms", "0"),
    ("log.cleaner.delete.retention.ms", _within(_HOUR_MS), "delete.retention.ms", "86400000"),
)


def topic_overrides(told: Mapping[str, str]) -> dict[str, str]:
    """The settings that make a topic behave as the checks expect, where the target's defaults would not."""
    return {key: value for name, suits, key, value in _TOPIC_DEFAULTS if name in told and not suits(told[name])}


@dataclass(frozen=True)
class Premise:
    setting: str
    suits: Suits
    patterns: str
    """Of the ids of checks, or of APIs for all the checks that send them."""
    must_be_told: bool = False
    """Brokers commonly differ in it, so a target that does not tell it is not blamed for a failure."""


_MIXED_GROUPS = "migration.* consumers.classic-member-joins"
_VERIFIED = (
    "transactions.write-with* transactions.late-write transactions.zombie-cannot-write corner-writes.transaction-*"
    " corner-writes.batch-behind-* exactly-once.group-was-not-added exactly-once.wrong-producer-id"
    " exactly-once.zombie-cannot-commit"
)
_TIMED_OUT = "transactions.timeout-aborts transactions.commit-after-timeout"
_LONG_LOCKS = "share-acks.renewal share-sessions.disconnecting-releases"
_DELIVERY_LIMITS = "share-acks.de* share-fetch.suspect-*"

_PREMISES = (
    Premise("auto.create.topics.enable", _is("true"), "metadata.auto-creation", must_be_told=True),
    Premise("delete.topic.enable", _is("true"), "DeleteTopics"),
    Premise("log.cleaner.enable", _is("true"), "log.compaction*"),
    Premise("log.cleaner.threads", _within(1), "log.compaction*"),
    Premise("log.cleaner.backoff.ms", _within(0, 30_000), "log.compaction*", must_be_told=True),
    Premise("fetch.max.bytes", _within(2**16), "share-fetch.record-locks-are-limited"),
    Premise("fetch.max.bytes", _within(2**16), "fetch.*limit* fetch.waits-for-min-bytes quotas.fetch-rate"),
    Premise("socket.request.max.bytes", _within(2**21), "produce.larger-than-a-segment telemetry.too-large"),
    Premise("max.request.partition.size.limit", _within(6), "metadata.page*"),
    Premise("connections.max.idle.ms", _within(60_000), "JoinGroup ShareFetch"),
    Premise("producer.id.expiration.ms", _within(60_000), "InitProducerId"),
    Premise("transactional.id.expiration.ms", _within(60_000), "InitProducerId"),
    Premise("transaction.partition.verification.enable", _is("true"), _VERIFIED),
    Premise("transaction.abort.timed.out.transaction.cleanup.interval.ms", _within(0, 12_000), _TIMED_OUT),
    Premise("transaction.max.timeout.ms", _within(15_000), "AddPartitionsToTxn AddOffsetsToTxn EndTxn transactions.*"),
    Premise("offset.metadata.max.bytes", _within(16), "offsets.commit-and-fetch exactly-once.*"),
    Premise("group.max.session.timeout.ms", _within(15_000), "JoinGroup"),
    Premise("group.max.size", _within(2), "JoinGroup"),
    Premise("group.max.size", _within(3), "groups.protocol-vote groups.new-round-releases-sync migration.upgrade-of-*"),
    Premise("group.max.size", _within(3), "static-members.return-without-rebalance"),
    Premise("group.coordinator.rebalance.protocols", _has("consumer"), "ConsumerGroup*"),
    Premise("group.coordinator.rebalance.protocols", _has("streams"), "StreamsGroup*"),
    Premise("group.consumer.max.size", _within(3), "ConsumerGroupHeartbeat"),
    Premise("group.consumer.migration.policy", _is("bidirectional"), _MIXED_GROUPS),
    Premise(
        "group.consumer.assignors", _has("range"), "consumers.describe migration.successor-* migration.*-credits-*"
    ),
    Premise("group.consumer.assignment.interval.ms", _within(0, 2000), "ConsumerGroupHeartbeat"),
    Premise("group.share.assignment.interval.ms", _within(0, 2000), "ShareGroupHeartbeat"),
    Premise("group.share.max.size", _within(4), "share-groups.partitions-are-shared"),
    Premise("group.share.delivery.count.limit", _within(5), "share-acks.* share-sessions.* share-fetch.*"),
    Premise("group.share.min.delivery.count.limit", _within(0, 2), _DELIVERY_LIMITS),
    Premise("group.share.max.delivery.count.limit", _within(5), _DELIVERY_LIMITS),
    Premise("group.share.record.lock.duration.ms", _within(15_000), "ShareFetch"),
    Premise("group.share.min.record.lock.duration.ms", _within(0, 45_000), f"{_LONG_LOCKS} share-acks.lock-runs-out"),
    Premise("group.share.max.record.lock.duration.ms", _within(60_000), _LONG_LOCKS),
    Premise("group.share.min.partition.max.record.locks", _within(0, 100), "share-fetch.record-locks-are-limited"),
    Premise("group.streams.max.size", _within(2), "StreamsGroupHeartbeat"),
    Premise("group.streams.max.standby.replicas", _within(1), "streams.standbys streams.description"),
    Premise("group.streams.min.assignment.interval.ms", _is("0"), "StreamsGroupHeartbeat"),
    Premise("group.share.min.assignment.interval.ms", _is("0"), "ShareFetch"),
)


def premises_of(*names: str) -> Iterator[Premise]:
    """The premises of a check, given its id and the APIs that it declares."""
    for premise in _PREMISES:
        if any(fnmatchcase(name, pattern) for pattern in premise.patterns.split() for name in names):
            yield premise
