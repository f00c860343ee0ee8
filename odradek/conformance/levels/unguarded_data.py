"""The failures that let a user read, change or delete data without the right to. They rank with lost data."""

from odradek.conformance.levels.stakes import Cause, Level, Sign, Stakes
from odradek.conformance.verdicts import ACCEPTED


def _accepted(checks: str, apis: str) -> list[Sign]:
    return [Sign(checks, api, ACCEPTED) for api in apis.split()]


_SCRAM = "scram.login-with-sha-256 scram.login-with-sha-512"

UNGUARDED_DATA: Stakes = {
    Cause(Level.DATA, "A user without the right can write, delete or expire a topic's records."): [
        *_accepted("acls.deny-beats-allow", "Produce"),
        *_accepted("rights.changing-a-topic", "CreatePartitions DeleteRecords DeleteTopics"),
        *_accepted("rights.topic-settings cluster-rights.broker-settings", "AlterConfigs IncrementalAlterConfigs"),
    ],
    Cause(Level.DATA, "A user without the right can read a topic's records."): [
        *_accepted("rights.reading", "Fetch"),
        *_accepted("share-sessions.rights", "ShareFetch"),
    ],
    Cause(Level.DATA, "A user without the right can take a group's partitions, or change or delete its offsets."): [
        *_accepted("rights.offsets-of-a-topic rights.offsets-of-a-group", "OffsetCommit OffsetDelete"),
        *_accepted("rights.topic-in-a-transaction rights.group-in-a-transaction", "TxnOffsetCommit"),
        *_accepted("rights.administering-a-group", "DeleteGroups"),
        *_accepted("rights.membership", "JoinGroup"),
        *_accepted("rights.consumer-group", "ConsumerGroupHeartbeat"),
        *_accepted("rights.streams-group", "StreamsGroupHeartbeat"),
        *_accepted("share-groups.forbidden-group", "ShareGroupHeartbeat"),
        *_accepted("share-sessions.rights", "ShareAcknowledge"),
        *_accepted(
            "share-offsets.forbidden-group share-offsets.forbidden-topic",
            "AlterShareGroupOffsets DeleteShareGroupOffsets",
        ),
    ],
    Cause(Level.DATA, "A user without the right can fence a producer, or write to or end its transaction."): [
        *_accepted("rights.transactional-id", "InitProducerId"),
        *_accepted("rights.steps-of-a-transaction", "AddPartitionsToTxn AddOffsetsToTxn TxnOffsetCommit EndTxn"),
        *_accepted("cluster-rights.acting-as-a-broker", "WriteTxnMarkers"),
    ],
    Cause(Level.DATA, "A user can gain rights over data, by changing ACLs or passwords or by making a token."): [
        *_accepted("cluster-rights.rules", "CreateAcls DeleteAcls"),
        *_accepted("cluster-rights.credentials", "AlterUserScramCredentials"),
        *_accepted("tokens.for-another-owner tokens.logged-in-by-token", "CreateDelegationToken"),
    ],
    Cause(Level.DATA, "A wrong or withdrawn password or token logs in, with its owner's rights over data."): [
        *_accepted("sasl.wrong-password", "SaslAuthenticate"),
        Sign(_SCRAM, "AlterUserScramCredentials", "a login with another password succeeds"),
        Sign(_SCRAM, "AlterUserScramCredentials", "a login after the deletion succeeds"),
        Sign("tokens.login", "SaslHandshake", "a login with another succeeds"),
        Sign("tokens.login", "ExpireDelegationToken", "a login after the removal succeeds"),
    ],
}
