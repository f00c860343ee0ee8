"""Every setting that a topic has in Kafka 4.4. Unless overridden, each takes its value from a broker setting."""

import re

from odradek.broker.settings.setting import INT_MAX, LONG_MAX, Kind, Rule, Setting, at_least, between, one_of, some_of

_DAY_MS = 24 * 60 * 60 * 1000
_MIB = 1024 * 1024
_REPLICA = re.compile(r"([0-9]+:[0-9]+)?")

_GZIP_LEVEL = Rule(
    "1 to 9, or -1",
    lambda level: None if level == -1 or 1 <= level <= 9 else "Value must be between 1 and 9 or equal to -1",
)
_REPLICAS = Rule(
    "partition:broker pairs, or *",
    lambda items: (
        None
        if items == ("*",) or all(_REPLICA.fullmatch(item) for item in items)
        else "Value must be * or a list of the form [partitionId]:[brokerId],[partitionId]:[brokerId],..."
    ),
)
_TIERING = "For tiered storage, which is not available, so it has no effect."


def _row(name: str, kind: Kind, default: object, doc: str, rule: Rule | None = None, *, broker: str = "") -> Setting:
    return Setting(name, kind, default, doc, rule, falls_back_to=((broker, 1),) if broker else (), dynamic=True)


# fmt: off
_ROWS = (
    _row("cleanup.policy", Kind.LIST, ("delete",),
         "How the log stays small: `delete` drops old segments, `compact` keeps the last value of each key.",
         some_of("compact", "delete"), broker="log.cleanup.policy"),
    _row("retention.ms", Kind.LONG, 7 * _DAY_MS,
         "A segment is deleted once its newest record is this old. -1 keeps it for ever.",
         at_least(-1), broker="log.retention.ms"),
    _row("retention.bytes", Kind.LONG, -1,
         "Old segments are deleted while the rest of the partition still has this size. -1 sets no limit.",
         broker="log.retention.bytes"),
    _row("file.delete.delay.ms", Kind.LONG, 60_000,
         "Has no effect: a deleted segment's files are removed without delay.",
         at_least(0), broker="log.segment.delete.delay.ms"),

    _row("segment.bytes", Kind.INT, 1024 * _MIB,
         "A new segment starts before the active one would pass this size.",
         at_least(_MIB), broker="log.segment.bytes"),
    Setting("internal.segment.bytes", Kind.INT, None,
            "Replaces the segment size and may be tiny, for tests.",
            at_least(1), falls_back_to=(("internal.segment.bytes", 1),), dynamic=True, internal=True),
    _row("segment.ms", Kind.LONG, 7 * _DAY_MS,
         "A new segment starts once the active one is this old.",
         at_least(1), broker="log.roll.ms"),
    _row("segment.jitter.ms", Kind.LONG, 0,
         "Up to this much is taken off each segment's lifetime, so that partitions do not roll together.",
         at_least(0), broker="log.roll.jitter.ms"),
    _row("segment.index.bytes", Kind.INT, 10 * _MIB,
         "A new segment starts when an index of the active one reaches this size.",
         at_least(4), broker="log.index.size.max.bytes"),
    _row("index.interval.bytes", Kind.INT, 4096,
         "Bytes of log between two index entries.",
         at_least(0), broker="log.index.interval.bytes"),
    _row("preallocate", Kind.BOOLEAN, False,
         "Has no effect: segment files grow as they are written.",
         broker="log.preallocate"),
    _row("flush.messages", Kind.LONG, LONG_MAX,
         "Sync the log to disk after this many records. With 1, an acknowledged write survives power loss.",
         at_least(1), broker="log.flush.interval.messages"),
    _row("flush.ms", Kind.LONG, LONG_MAX,
         "Sync the log to disk when it has held unsynced records for this long.",
         at_least(0), broker="log.flush.interval.ms"),

    _row("delete.retention.ms", Kind.LONG, _DAY_MS,
         "How long compaction keeps a tombstone, counted from the first cleaning that meets it.",
         at_least(0), broker="log.cleaner.delete.retention.ms"),
    _row("min.compaction.lag.ms", Kind.LONG, 0,
         "Records younger than this are not compacted.",
         at_least(0), broker="log.cleaner.min.compaction.lag.ms"),
    _row("max.compaction.lag.ms", Kind.LONG, LONG_MAX,
         "A record this old makes its log due for compaction, however little of the log is dirty.",
         at_least(1), broker="log.cleaner.max.compaction.lag.ms"),
    _row("min.cleanable.dirty.ratio", Kind.DOUBLE, 0.5,
         "A log is due for compaction when this share of it has never been compacted.",
         between(0, 1), broker="log.cleaner.min.cleanable.ratio"),

    _row("max.message.bytes", Kind.INT, _MIB + 12,
         "The largest record batch, as sent and as stored.",
         at_least(0), broker="message.max.bytes"),
    _row("max.decompressed.message.bytes", Kind.INT, INT_MAX - 8,
         "The largest size that a compressed record may inflate to.",
         between(1, INT_MAX - 8), broker="max.decompressed.message.bytes"),
    _row("compression.type", Kind.STRING, "producer",
         "The codec that batches are stored in. `producer` keeps them as they came.",
         one_of("uncompressed", "zstd", "lz4", "snappy", "gzip", "producer"), broker="compression.type"),
    _row("compression.gzip.level", Kind.INT, -1,
         "The level used when the broker compresses with gzip.",
         _GZIP_LEVEL, broker="compression.gzip.level"),
    _row("compression.lz4.level", Kind.INT, 9,
         "The level used when the broker compresses with lz4.",
         between(1, 17), broker="compression.lz4.level"),
    _row("compression.zstd.level", Kind.INT, 3,
         "The level used when the broker compresses with zstd.",
         between(-131072, 22), broker="compression.zstd.level"),
    _row("message.timestamp.type", Kind.STRING, "CreateTime",
         "Whether a record keeps the producer's timestamp or gets the broker's.",
         one_of("CreateTime", "LogAppendTime"), broker="log.message.timestamp.type"),
    _row("message.timestamp.before.max.ms", Kind.LONG, LONG_MAX,
         "A record whose timestamp is further in the past is refused.",
         at_least(0), broker="log.message.timestamp.before.max.ms"),
    _row("message.timestamp.after.max.ms", Kind.LONG, 3_600_000,
         "A record whose timestamp is further in the future is refused.",
         at_least(0), broker="log.message.timestamp.after.max.ms"),

    _row("min.insync.replicas", Kind.INT, 1,
         "With fewer replicas in sync, writes with acks=all are refused and the high watermark stands still.",
         at_least(1), broker="min.insync.replicas"),
    _row("unclean.leader.election.enable", Kind.BOOLEAN, False,
         "Let a replica that is out of sync lead when no other can. Acknowledged records may be lost.",
         broker="unclean.leader.election.enable"),
    _row("leader.replication.throttled.replicas", Kind.LIST, (),
         "The replicas to which `leader.replication.throttled.rate` applies.", _REPLICAS),
    _row("follower.replication.throttled.replicas", Kind.LIST, (),
         "The replicas to which `follower.replication.throttled.rate` applies.", _REPLICAS),

    _row("remote.storage.enable", Kind.BOOLEAN, False, "Tiered storage is not available, so `true` is refused."),
    _row("local.retention.ms", Kind.LONG, -2, _TIERING, at_least(-2), broker="log.local.retention.ms"),
    _row("local.retention.bytes", Kind.LONG, -2, _TIERING, at_least(-2), broker="log.local.retention.bytes"),
    _row("remote.copy.lag.ms", Kind.LONG, 0, _TIERING, at_least(-1), broker="log.remote.copy.lag.ms"),
    _row("remote.copy.lag.bytes", Kind.LONG, -1, _TIERING, at_least(-1), broker="log.remote.copy.lag.bytes"),
    _row("remote.log.copy.disable", Kind.BOOLEAN, False, _TIERING),
    _row("remote.log.delete.on.disable", Kind.BOOLEAN, False, _TIERING),
    _row("errors.deadletterqueue.group.enable", Kind.BOOLEAN, False,
         "Let share groups write their dead letters to this topic."),
)
# fmt: on

TOPIC_SETTINGS = {row.name: row for row in _ROWS}
