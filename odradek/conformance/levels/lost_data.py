"""The failures that lose, repeat, reorder or corrupt records or committed offsets, with requests that clients send."""

from odradek.conformance.levels.stakes import Cause, Level, Sign, Stakes
from odradek.conformance.verdicts import ACCEPTED, BAD_CRC, NEVER_ACQUIRED, NOT_DUE, NOT_SENT


def _data(text: str) -> Cause:
    return Cause(Level.DATA, text)


_CODECS = "records.gzip records.snappy-framed records.snappy-raw records.lz4 records.zstd records.topic-codec-wins"
_DUPLICATES = (
    "idempotence.duplicate idempotence.five-batches-remembered transactions.duplicate-in-a-transaction"
    " replication.duplicate-after-failover"
)
_DELIVERIES = (
    "share-fetch.members-share-a-partition share-fetch.starts-at-latest share-fetch.record-limit share-fetch.max-bytes"
    " share-fetch.batch-size share-acks.only-released-records-return share-acks.lock-runs-out"
    " share-fetch.read-committed share-fetch.read-uncommitted"
)

LOST_DATA: Stakes = {
    _data("Records do not come back as they were written."): [
        Sign("records.round-trip records.null-and-empty produce.concurrent-writers", "Fetch", "records"),
        Sign(f"{_CODECS} produce.acks-all-is-readable produce.several-topics", "Fetch", "values"),
        Sign("replication.reassignment replication.fetch-from-follower log.compaction", "Fetch", "values"),
        Sign("records.many-records", "Fetch", "offsets"),
        Sign("records.base-offset-is-set", "Fetch", "base offsets"),
        Sign("records.base-offset-is-set records.round-trip", "Fetch", BAD_CRC),
    ],
    _data("A write is acknowledged with an offset that is not its own."): [
        Sign("produce.offsets-are-consecutive produce.pipelined-order", "Produce", "base_offset"),
        Sign("produce.concurrent-writers", "Produce", "offsets"),
        Sign("topics.grow replication.preferred-election", "Produce", "base_offset"),
    ],
    _data("A batch that was damaged on its way is acknowledged."): [
        Sign("records.bad-crc produce.partitions-fail-alone", "Produce", ACCEPTED),
    ],
    _data("A batch that is sent again is written twice."): [
        Sign(_DUPLICATES, "ListOffsets", "offset"),
        Sign("idempotence.duplicate", "Produce", "base_offset", "4"),
        Sign("idempotence.five-batches-remembered", "Produce", "base_offset", "12"),
        Sign("transactions.duplicate-in-a-transaction", "Produce", "base_offset", "1"),
        Sign("replication.duplicate-after-failover", "Produce", "base_offset", "3"),
    ],
    _data("A batch is accepted although the one before it is missing, so records are lost or reordered."): [
        Sign("idempotence.gap", "Produce", ACCEPTED),
        Sign("transactions.first-sequence-is-zero", "Produce", ACCEPTED),
    ],
    _data("A new batch is taken for a duplicate, and is acknowledged without being written."): [
        Sign("idempotence.sequences-are-separate", "Produce", "base_offset", "0", "1"),
        Sign("idempotence.no-producer-no-deduplication", "Produce", "base_offset", "0", "1"),
        Sign("idempotence.own-epoch-bump", "Produce", "base_offset", "0", "2"),
    ],
    _data("A producer that was fenced can still write or commit."): [
        Sign("idempotence.old-epoch transactions.zombie-cannot-write", "Produce", ACCEPTED),
        Sign("transactions.end-raises-the-epoch", "Produce", ACCEPTED),
        Sign("transactions.zombie-is-fenced", "EndTxn", ACCEPTED),
        Sign("transactions.zombie-cannot-bump", "InitProducerId", ACCEPTED),
        Sign("exactly-once.zombie-cannot-commit", "TxnOffsetCommit", ACCEPTED),
    ],
    _data("A write that arrives after its transaction was aborted is accepted."): [
        Sign("transactions.late-write", "Produce", ACCEPTED),
    ],
    _data("A commit is acknowledged for a transaction that was aborted."): [
        Sign("transactions.timeout-aborts transactions.commit-after-timeout", "EndTxn", ACCEPTED),
    ],
    _data("A restart of a producer does not abort its open transaction."): [
        Sign("transactions.init-aborts", "ListOffsets", "offset", "0"),
        Sign("transactions.init-aborts", "Fetch", "number of entries", "0"),
        Sign("exactly-once.restart-drops-offsets", "OffsetFetch", "committed_offset", "8"),
    ],
    _data("read_committed consumers get records of transactions that are open or aborted."): [
        Sign("isolation.stops-at-open-transaction", "Fetch", "unstable values"),
        Sign("isolation.abort-is-listed", "Fetch", "aborted"),
        Sign("isolation.aborted-list-is-complete", "Fetch", "aborted from 2", "[]"),
    ],
    _data("A read_committed consumer that starts at the end skips the records of an open transaction."): [
        Sign("isolation.end-by-isolation", "ListOffsets", "offset", "3", "1"),
        Sign("isolation.earliest-open-transaction", "ListOffsets", "offset", "3", "0"),
    ],
    _data("The records of a committed transaction cannot be read."): [
        Sign("isolation.commit-is-visible", "Fetch", "values and aborted"),
        Sign("isolation.commit-is-visible", "ListOffsets", "offset", "0"),
    ],
    _data("The offsets in a transaction do not share its outcome, so input is skipped or processed twice."): [
        Sign("exactly-once.offsets-commit exactly-once.offsets-abort", "OffsetFetch", "committed_offset", "8"),
        Sign("exactly-once.offsets-commit", "OffsetFetch", "committed_offset", "3"),
    ],
    _data("A consumer is given an old offset while a transaction holds a newer one, so input is processed twice."): [
        Sign("exactly-once.require-stable", "OffsetFetch", ACCEPTED),
    ],
    _data("A member that has lost its partitions can still commit offsets for them."): [
        Sign("offsets.member-commits static-members.old-id-is-fenced", "OffsetCommit", ACCEPTED),
        Sign("streams.commits", "OffsetCommit", ACCEPTED),
        Sign("exactly-once.member-is-checked exactly-once.fenced-instance", "TxnOffsetCommit", ACCEPTED),
        Sign("streams.transactional-commits", "TxnOffsetCommit", ACCEPTED),
    ],
    _data("A committed offset is lost or changed."): [
        Sign("exactly-once.later-plain-commit-wins", "OffsetFetch", "committed_offset", "8"),
        Sign("offsets.commit-and-fetch offsets.last-commit-wins", "OffsetFetch", "committed_offset"),
        Sign("offsets.groups-are-separate offsets.offsets-outlive-members", "OffsetFetch", "committed_offset"),
        Sign("offsets.default-retention consumers.empty-classic-group-converts", "OffsetFetch", "committed_offset"),
        Sign("streams.offline-migration", "OffsetFetch", "committed_offset"),
        Sign("share-offsets.altering-creates-the-group", "DescribeShareGroupOffsets", "start_offset"),
    ],
    _data("A partition or task is given to a member while another still owns it."): [
        Sign("consumers.revoke-before-assign", "ConsumerGroupHeartbeat", "assigned too early"),
        Sign("streams.revoke-before-assign", "StreamsGroupHeartbeat", "assigned too early"),
    ],
    _data("A fetch passes over records."): [
        Sign("fetch.inside-a-batch", "Fetch", "offsets", "[2, 3]"),
        Sign("fetch.inside-a-batch fetch.from-an-offset", "Fetch", "offsets", "[]"),
        Sign("fetch.from-an-offset", "Fetch", "offsets", "[5]"),
    ],
    _data("A changelog is not compacted, so retention deletes the state of a streams application."): [
        Sign("streams.internal-topics", "DescribeConfigs", "the changelog's cleanup.policy", "'delete'"),
    ],
    _data("A share group does not get a record that is new, was released or has lost its lock."): [
        Sign(_DELIVERIES, "ShareFetch", NEVER_ACQUIRED),
    ],
    _data("Records are acquired and not sent, so a share consumer acknowledges them as gaps."): [
        Sign(_DELIVERIES, "ShareFetch", NOT_SENT),
    ],
    _data("A share group gets a record again that was accepted or rejected, or that a member still holds."): [
        Sign("share-acks.only-released-records-return share-sessions.closing-releases", "ShareFetch", NOT_DUE),
        Sign("share-acks.repeated-before-the-start share-acks.only-the-holder", "ShareFetch", "acquired"),
        Sign("share-acks.renewal share-fetch.members-share-a-partition", "ShareFetch", "acquired"),
        Sign("share-sessions.disconnecting-releases", "ShareFetch", "acquired"),
    ],
    _data("A read_committed share group gets records of transactions that are open or aborted."): [
        Sign("share-fetch.read-committed", "ShareFetch", NOT_DUE),
    ],
}
