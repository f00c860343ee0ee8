"""The errors that an API can answer and no check provokes, each with the reason. Together with what a run provokes,
they make the table in docs/reference/conformance-reach.md."""

_LEADER = "Produce Fetch ListOffsets OffsetForLeaderEpoch DeleteRecords DescribeProducers WriteTxnMarkers"
_GROUP = (
    "JoinGroup SyncGroup Heartbeat LeaveGroup DescribeGroups DeleteGroups OffsetCommit OffsetFetch OffsetDelete "
    "TxnOffsetCommit ConsumerGroupHeartbeat ConsumerGroupDescribe ShareGroupHeartbeat ShareGroupDescribe "
    "DescribeShareGroupOffsets AlterShareGroupOffsets DeleteShareGroupOffsets "
    "StreamsGroupHeartbeat StreamsGroupDescribe StreamsGroupTopologyDescriptionUpdate"
)
_SHARING = "ShareFetch ShareAcknowledge"
_SHARE_STATE = (
    "InitializeShareGroupState ReadShareGroupState WriteShareGroupState DeleteShareGroupState "
    "ReadShareGroupStateSummary"
)
_TRANSACTION = "InitProducerId AddPartitionsToTxn AddOffsetsToTxn EndTxn DescribeTransactions"
_CONTROLLER = (
    "CreateTopics DeleteTopics CreatePartitions AlterConfigs IncrementalAlterConfigs ElectLeaders "
    "AlterPartitionReassignments UpdateFeatures UnregisterBroker CreateDelegationToken RenewDelegationToken "
    "ExpireDelegationToken"
)

# By reason and code, the APIs. A pair that some check does provoke counts as provoked.
UNREACHED = {
    "Lasts only while a coordinator starts, moves or finishes a transaction; the runner asks again, as clients do": {
        "COORDINATOR_LOAD_IN_PROGRESS": f"{_GROUP} {_TRANSACTION} {_SHARE_STATE} ListGroups ListTransactions",
        "COORDINATOR_NOT_AVAILABLE": f"{_GROUP} {_TRANSACTION} {_SHARE_STATE} {_SHARING} FindCoordinator",
        "CONCURRENT_TRANSACTIONS": "InitProducerId AddPartitionsToTxn AddOffsetsToTxn EndTxn Produce TxnOffsetCommit",
    },
    "Takes a broker that is down, slow or cut off": {
        "NOT_ENOUGH_REPLICAS": "Produce WriteTxnMarkers",
        "NOT_ENOUGH_REPLICAS_AFTER_APPEND": "Produce WriteTxnMarkers",
        "REQUEST_TIMED_OUT": f"Produce DeleteRecords WriteTxnMarkers {_CONTROLLER}",
        "NOT_LEADER_OR_FOLLOWER": "ShareAcknowledge",
        "NOT_CONTROLLER": _CONTROLLER,
        "NETWORK_EXCEPTION": "Produce",
        "LEADER_NOT_AVAILABLE": "Metadata ListOffsets DescribeShareGroupOffsets",
        "REPLICA_NOT_AVAILABLE": "Metadata",
        "OFFSET_NOT_AVAILABLE": "ListOffsets",
        "PREFERRED_LEADER_NOT_AVAILABLE": "ElectLeaders",
        "ELIGIBLE_LEADERS_NOT_AVAILABLE": "ElectLeaders",
    },
    "Takes a failing or damaged disk": {
        "KAFKA_STORAGE_ERROR": f"{_LEADER} DescribeLogDirs AlterReplicaLogDirs ShareFetch",
        "CORRUPT_MESSAGE": "Fetch ShareFetch",
    },
    "Takes a broker that was started with other settings": {
        "TOPIC_DELETION_DISABLED": "DeleteTopics",
        "DELEGATION_TOKEN_AUTH_DISABLED": (
            "CreateDelegationToken RenewDelegationToken ExpireDelegationToken DescribeDelegationToken"
        ),
        "GROUP_MAX_SIZE_REACHED": "JoinGroup ConsumerGroupHeartbeat ShareGroupHeartbeat StreamsGroupHeartbeat",
        **dict.fromkeys(
            ("INVALID_REQUEST", "STREAMS_TOPOLOGY_DESCRIPTION_UPDATE_FAILED"), "StreamsGroupTopologyDescriptionUpdate"
        ),
        "SHARE_SESSION_LIMIT_REACHED": "ShareFetch",
        "LISTENER_NOT_FOUND": "Metadata",
    },
    "Stands for an uncaught exception or an oversized internal record, and is no rule": {
        "UNKNOWN_SERVER_ERROR": (
            "Metadata Fetch Produce ListOffsets JoinGroup SyncGroup OffsetCommit TxnOffsetCommit WriteTxnMarkers "
            "CreateAcls CreateDelegationToken ShareFetch"
        ),
    },
}

# Codes that the broker names and no client sees.
BETWEEN_BROKERS = (
    "STALE_BROKER_EPOCH INELIGIBLE_REPLICA DUPLICATE_BROKER_REGISTRATION INCONSISTENT_CLUSTER_ID INVALID_REGISTRATION"
)
