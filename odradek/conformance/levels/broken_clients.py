"""The failures that break a client. Each names the file of that client's source that shows it."""

from odradek.conformance.levels.stakes import Cause, Level, Sign, Stakes
from odradek.conformance.verdicts import ACCEPTED, NEVER_ACQUIRED, NO_ANSWER, OTHER_ERROR, REFUSED, SPARE_BYTES


def _breaks(client: str, source: str, text: str) -> Cause:
    return Cause(Level.CLIENT, text, client, source)


def _fails(checks: str, api: str) -> list[Sign]:
    """The request is refused, or gets no answer that can be read."""
    return [Sign(checks, api, REFUSED), Sign(checks, api, NO_ANSWER)]


_JAVA = "the Java client"
_STREAMS = "StreamsGroupHeartbeat"
_CODECS = "records.gzip records.snappy-framed records.lz4 records.zstd"
_FATAL_TO_A_MEMBER = ("GROUP_ID_NOT_FOUND", "INVALID_GROUP_ID", "INVALID_REQUEST", "UNKNOWN_SERVER_ERROR")


def _cannot_rejoin(checks: str, api: str) -> list[Sign]:
    """A code that makes a member join again is due, and one comes that ends it."""
    rejoins = ("UNKNOWN_MEMBER_ID", "FENCED_MEMBER_EPOCH")
    return [Sign(checks, api, OTHER_ERROR, code, due) for code in _FATAL_TO_A_MEMBER for due in rejoins]


BROKEN_CLIENTS: Stakes = {
    _breaks("sarama", "broker.go", "A plain write, fetch or look-up fails at a version that is advertised."): [
        *_fails(f"produce.offsets-are-consecutive produce.acks-one {_CODECS}", "Produce 3-7"),
        *_fails("fetch.from-an-offset fetch.at-the-end", "Fetch 4-11"),
        *_fails("log.start-and-end", "ListOffsets 1-4"),
        *_fails("metadata.partitions", "Metadata 0-10"),
        *_fails("offsets.commit-and-fetch", "OffsetCommit 2-7"),
        *_fails("offsets.commit-and-fetch", "OffsetFetch 1-7"),
    ],
    _breaks(_JAVA, "NetworkClient", "A plain write, fetch or look-up fails at a recent version that is advertised."): [
        *_fails(f"produce.offsets-are-consecutive produce.acks-one {_CODECS}", "Produce 8+"),
        *_fails("fetch.from-an-offset fetch.at-the-end", "Fetch 12+"),
        *_fails("log.start-and-end", "ListOffsets 5+"),
        *_fails("metadata.partitions", "Metadata 11+"),
        *_fails("offsets.commit-and-fetch", "OffsetCommit 8+"),
        *_fails("offsets.commit-and-fetch", "OffsetFetch 8+"),
    ],
    _breaks("sarama", "encoder_decoder.go", "An answer has bytes after its last field."): [
        Sign("produce.offsets-are-consecutive", "Produce 3-7", SPARE_BYTES),
        Sign("fetch.from-an-offset", "Fetch 4-11", SPARE_BYTES),
        Sign("log.start-and-end", "ListOffsets 1-4", SPARE_BYTES),
        Sign("metadata.partitions", "Metadata 0-10", SPARE_BYTES),
    ],
    _breaks("franz-go", "kgo/broker.go", "The answer to an ApiVersions that is too new cannot be read."): [
        Sign("versions.too-new", "ApiVersions", NO_ANSWER, "malformed"),
    ],
    _breaks("kafka-go", "conn.go", "A group version that it always sends is not served."): [
        *_fails("groups.old-clients-join-at-once", "JoinGroup 1-2"),
    ],
    _breaks("librdkafka", "rdkafka_fetcher.c", "A fetch without records has null for them, which it cannot parse."): [
        Sign("fetch.at-the-end fetch.failed-partition-fields", "Fetch 4-16", "records", "None"),
    ],
    _breaks("franz-go", "kgo/source.go", "A fetch names a preferred replica unasked, so its records are dropped."): [
        Sign("fetch.no-preferred-replica", "Fetch", "preferred_read_replica", "0"),
    ],
    _breaks("kafka-go", "conn.go", "A fetch has a high watermark of 0, so its records are ignored."): [
        Sign("fetch.watermarks", "Fetch 5-10", "high_watermark", "0"),
    ],
    _breaks(_JAVA, "FetchCollector", "A batch above the fetch's limit is not served whole, so reading stops."): [
        Sign(
            "fetch.first-batch-beats-partition-limit fetch.first-batch-beats-response-limit", "Fetch", "batches", "[]"
        ),
    ],
    _breaks(_JAVA, "FetchCollector", "An offset outside the log gets no error, so auto.offset.reset never acts."): [
        Sign("fetch.past-the-end", "Fetch", ACCEPTED),
    ],
    _breaks(_JAVA, "FetchSessionHandler", "A full fetch leaves out a partition, so its answer is thrown away."): [
        Sign("fetch.at-the-end", "Fetch", "number of entries", "0"),
    ],
    _breaks("sarama", "control_record.go", "A transaction's marker has no value, which it cannot decode."): [
        Sign("isolation.marker-format", "Fetch", "key and size of value", f"[0x0000000{kind}, 0]") for kind in (0, 1)
    ],
    _breaks("sarama", "offset_manager.go", "A partition without a commit is left out of OffsetFetch."): [
        Sign("offsets.nothing-committed", "OffsetFetch 1-7", "number of entries", "0"),
    ],
    _breaks("sarama", "offset_manager.go", "OffsetFetch for a group without commits is refused."): [
        Sign("offsets.nothing-committed", "OffsetFetch 1-7", REFUSED, "GROUP_ID_NOT_FOUND"),
    ],
    _breaks(_JAVA, "ShareFetchResponseData", "The answer to a ShareFetch cannot be decoded."): [
        Sign("share-fetch.leader-hint share-fetch.unknown-partitions", "ShareFetch", NO_ANSWER, "malformed"),
        Sign("share-fetch.members-share-a-partition share-acks.only-the-holder", "ShareFetch", NO_ANSWER, "malformed"),
        Sign("share-sessions.disconnecting-releases", "ShareFetch", NO_ANSWER, "malformed"),
    ],
    _breaks(_JAVA, "ShareSessionHandler", "A share session forgets its partitions, which the client names once."): [
        Sign("share-sessions.partitions-are-remembered", "ShareFetch", NEVER_ACQUIRED, "[1]"),
    ],
    _breaks(_JAVA, "ShareConsumeRequestManager", "A plain ShareFetch or acknowledgement fails."): [
        Sign("share-fetch.members-share-a-partition", "ShareFetch", REFUSED),
        *_fails("share-acks.only-released-records-return", "ShareAcknowledge"),
        Sign("share-acks.in-a-fetch", "ShareFetch", "acknowledge_error_code", expected="NONE"),
    ],
    _breaks(_JAVA, "AbstractCoordinator", "A group cannot be joined."): [
        *_fails("groups.first-member-leads groups.join-is-held", "JoinGroup 2+"),
        *_fails("groups.followers-wait-for-the-leader", "SyncGroup"),
        Sign("groups.followers-wait-for-the-leader", "SyncGroup", "assignment"),
        Sign("groups.only-the-leader-sees-members", "JoinGroup 2+", "members"),
    ],
    _breaks(_JAVA, "AbstractCoordinator", "A member is not told of a rebalance, so partitions are not handed over."): [
        Sign(
            "groups.heartbeat-by-state groups.changed-follower groups.leaving-rebalances",
            "Heartbeat",
            ACCEPTED,
            expected="REBALANCE_IN_PROGRESS",
        ),
        Sign("groups.session-expires", "Heartbeat", ACCEPTED, expected="REBALANCE_IN_PROGRESS"),
    ],
    _breaks(_JAVA, "AbstractCoordinator", "A forgotten member gets an error that is fatal, and does not join again."): [
        Sign("groups.unknown-group groups.unknown-member", api, OTHER_ERROR, code)
        for api in ("SyncGroup", "Heartbeat")
        for code in _FATAL_TO_A_MEMBER
    ],
    _breaks(_JAVA, "AbstractHeartbeatRequestManager", "A member of a consumer or share group gets no partitions."): [
        *_fails("consumers.lone-member-gets-all", "ConsumerGroupHeartbeat"),
        Sign("consumers.lone-member-gets-all", "ConsumerGroupHeartbeat", "partitions assigned", "0"),
        Sign("consumers.topic-appears", "ConsumerGroupHeartbeat", "partitions assigned", "0"),
        *_fails("share-groups.partitions-follow-their-state", "ShareGroupHeartbeat"),
        Sign("share-groups.assignment-only-when-news", "ShareGroupHeartbeat", "partitions assigned", "0"),
        Sign("share-groups.topics-come-and-go", "ShareGroupHeartbeat", "partitions assigned", "0"),
    ],
    _breaks(_JAVA, "AbstractHeartbeatRequestManager", "A member that is forgotten or fenced gets a fatal error."): [
        *_cannot_rejoin("consumers.unknown-member consumers.fenced-epoch", "ConsumerGroupHeartbeat"),
        *_cannot_rejoin("share-groups.strangers share-groups.member-epochs", "ShareGroupHeartbeat"),
    ],
    _breaks(_JAVA, "ConsumerHeartbeatRequestManager", "A subscription is ignored if it comes without other fields."): [
        Sign("consumers.subscription-change", "ConsumerGroupHeartbeat", "the added topic is assigned"),
    ],
    _breaks(_JAVA, "StreamsGroupHeartbeatRequestManager", "A streams member gets no tasks, or a fatal error."): [
        *_fails("streams.lone-member-gets-all streams.missing-source streams.internal-topics", _STREAMS),
        Sign("streams.lone-member-gets-all streams.internal-topics", _STREAMS, "active and standby tasks", "[0, 0]"),
        *_cannot_rejoin("streams.strangers", _STREAMS),
    ],
    _breaks(_JAVA, "StreamsMembershipManager", "Only some lists of tasks are null, at which it throws."): [
        Sign("streams.lone-member-gets-all", _STREAMS, "lists of tasks that are null"),
    ],
    _breaks(_JAVA, "KafkaAdminClient", "A new topic has null for its settings, so createTopics throws."): [
        Sign("topics.settings-in-the-answer", "CreateTopics", "the settings are null"),
    ],
    _breaks(_JAVA, "ScramLoginModule", "A delegation token does not log in."): [
        Sign("tokens.login", "SaslHandshake", "a login with the HMAC succeeds"),
    ],
    _breaks(_JAVA, "FetchCollector", "A user who may read a topic is refused."): [
        Sign("acls.deny-beats-allow", "Fetch", REFUSED, "TOPIC_AUTHORIZATION_FAILED"),
    ],
    _breaks(_JAVA, "TransactionManager", "An EndTxn that is sent again after a lost answer gets a fatal error."): [
        Sign("transactions.repeated-end", "EndTxn", REFUSED),
    ],
    _breaks(
        _JAVA, "TransactionManager", "A producer cannot get an id, raise its epoch or retry that, which is fatal."
    ): [
        *_fails("idempotence.fresh-id transactions.init-raises-the-epoch transactions.own-bump", "InitProducerId"),
    ],
    _breaks(_JAVA, "FetchCollector", "A transaction outlasts its timeout, so read_committed consumers stop at it."): [
        Sign("transactions.timeout-aborts", "ListOffsets", "offset", "0"),
    ],
}
