"""One request of every API, about the topics "seen" and "absent", the group "g" and the transactional id "x"."""

from odradek.wire.apis import APIS
from odradek.wire.fields import ArrayOf, declared_fields
from tests.support.partitions import batch

# The oldest version that Kafka 4.4 serves, where that is not 0, and those after which an API changes its shape.
VERSIONS = {
    "Produce": (3, 12),
    "Fetch": (4, 12),
    "ListOffsets": (1,),
    "Metadata": (0, 10),
    "OffsetCommit": (2, 9),
    "OffsetFetch": (1, 7, 9),
    "CreateTopics": (2,),
    "DeleteTopics": (1, 5),
    "OffsetForLeaderEpoch": (2,),
    "AddPartitionsToTxn": (0, 3),
    "TxnOffsetCommit": (0, 5),
    "WriteTxnMarkers": (1,),
    **dict.fromkeys(("DescribeAcls", "CreateAcls", "DeleteAcls", "DescribeConfigs"), (1,)),
    **dict.fromkeys(("AlterReplicaLogDirs", "DescribeLogDirs"), (1,)),
    **{f"{verb}DelegationToken": (1,) for verb in ("Renew", "Expire", "Describe")},
    "CreateDelegationToken": (3,),  # the first that can name another owner
}
NEED_NO_ACL = ("ApiVersions", "SaslHandshake", "SaslAuthenticate", "GetTelemetrySubscriptions", "PushTelemetry")
NAMES = ("seen", "absent")


def samples(topic_id):
    """Lists of requests by API name."""
    requests = {api.name: api.request for api in APIS.values()}
    data = _about_partitions(topic_id) | _about_groups(topic_id) | _about_transactions(topic_id) | _about_the_cluster()
    data |= _about_share_groups(topic_id)
    return {
        name: [_build(requests[name], each) for each in (fields if isinstance(fields, list) else [fields])]
        for name, fields in data.items()
    }


def _build(shape, data):
    """A message from plain data. Keys that it has no field for are passed over."""
    if isinstance(shape, ArrayOf) and data is not None:
        return [_build(shape.element, each) for each in data]
    if not isinstance(data, dict):
        return data
    return shape(
        **{each.name: _build(each.type, data[each.name]) for each in declared_fields(shape) if each.name in data}
    )


def _topics(topic_id, **fields):
    """Each API finds the topic under its own name for it, and passes over the others."""
    ids = (topic_id, b"no such topic id")
    return [{"name": name, "topic": name, "topic_id": id_, **fields} for name, id_ in zip(NAMES, ids, strict=True)]


def _about_partitions(topic_id):
    named = [{"name": name} for name in NAMES]
    wanted = _topics(topic_id, partitions=[{"partition_max_bytes": 1000}])
    first = _topics(topic_id, partitions=[{}])
    described = {"include_topic_authorized_operations": True, "allow_auto_topic_creation": True}
    return {
        "Produce": {
            "acks": 1,
            "timeout_ms": 1000,
            "topic_data": _topics(topic_id, partition_data=[{"records": batch(b"v")}]),
        },
        "Fetch": [{"topics": wanted}, {"topics": wanted, "replica_id": 7, "replica_state": {"replica_id": 7}}],
        "ListOffsets": {"replica_id": -1, "topics": _topics(topic_id, partitions=[{"timestamp": -1}])},
        "Metadata": {"topics": named, "include_cluster_authorized_operations": True, **described},
        "CreateTopics": {"topics": _topics(topic_id, num_partitions=1, replication_factor=1), "timeout_ms": 1000},
        "DeleteTopics": [
            {"topics": named, "topic_names": NAMES, "timeout_ms": 1000},
            {"topics": _topics(topic_id, name=None), "topic_names": NAMES, "timeout_ms": 1000},
        ],
        "DeleteRecords": {"topics": first},
        "OffsetForLeaderEpoch": {"topics": first},
        "CreatePartitions": {"topics": _topics(topic_id, count=2, assignments=None), "timeout_ms": 1000},
        "ElectLeaders": {"topic_partitions": _topics(topic_id, partitions=[0])},
        "AlterPartitionReassignments": {"topics": _topics(topic_id, partitions=[{"replicas": [1]}])},
        "ListPartitionReassignments": {"topics": _topics(topic_id, partition_indexes=[0])},
        "AlterReplicaLogDirs": {"dirs": [{"path": "/elsewhere", "topics": _topics(topic_id, partitions=[0])}]},
        "DescribeLogDirs": {"topics": _topics(topic_id, partitions=[0])},
        "DescribeProducers": {"topics": _topics(topic_id, partition_indexes=[0])},
        "DescribeTopicPartitions": [{"topics": named}, {"topics": []}],
    }


def _about_groups(topic_id):
    member = {"group_id": "g", "member_id": "m"}
    asked = _topics(topic_id, partition_indexes=[0])
    return {
        "OffsetCommit": {"group_id": "g", "topics": _topics(topic_id, partitions=[{}])},
        "OffsetFetch": {"group_id": "g", "topics": asked, "groups": [{"group_id": "g", "topics": asked}]},
        "OffsetDelete": {"group_id": "g", "topics": _topics(topic_id, partitions=[{}])},
        "FindCoordinator": [
            {"key": "g", "coordinator_keys": ["g"]},
            {"key": "x", "coordinator_keys": ["x"], "key_type": 1},
        ],
        "JoinGroup": {**member, "session_timeout_ms": 10_000, "protocol_type": "t", "protocols": [{"name": "p"}]},
        "Heartbeat": member,
        "LeaveGroup": {**member, "members": [member]},
        "SyncGroup": {**member, "protocol_type": "t", "protocol_name": "p"},
        "DescribeGroups": {"groups": ["g"], "include_authorized_operations": True},
        "ListGroups": {},
        "DeleteGroups": {"groups_names": ["g"]},
        "ConsumerGroupHeartbeat": {
            **member,
            "rebalance_timeout_ms": 1000,
            "subscribed_topic_names": ["seen"],
            "topic_partitions": [],
        },
        "StreamsGroupHeartbeat": {
            **member,
            "rebalance_timeout_ms": 1000,
            "topology": {"subtopologies": [{"source_topics": ["seen"]}]},
            **{f"{role}_tasks": [] for role in ("active", "standby", "warmup")},
        },
        "StreamsGroupDescribe": {"group_ids": ["g"], "include_authorized_operations": True},
        "StreamsGroupTopologyDescriptionUpdate": member,
        "ConsumerGroupDescribe": {"group_ids": ["g"], "include_authorized_operations": True},
    }


def _about_share_groups(topic_id):
    def named(**fields):
        return {"group_id": "g", "topics": [{"topic_name": name, **fields} for name in NAMES]}

    state = {"group_id": "g", "topics": _topics(topic_id, partitions=[{}])}
    return {
        "ShareFetch": {**state, "member_id": "m", "max_records": 1, "batch_size": 1},
        "ShareAcknowledge": {**state, "member_id": "m", "share_session_epoch": 1},
        "ShareGroupHeartbeat": {"group_id": "g", "member_id": "m", "subscribed_topic_names": ["seen"]},
        "ShareGroupDescribe": {"group_ids": ["g"], "include_authorized_operations": True},
        "DescribeShareGroupOffsets": {"groups": [named(partitions=[0]), {"group_id": "g", "topics": None}]},
        "AlterShareGroupOffsets": named(partitions=[{}]),
        "DeleteShareGroupOffsets": named(),
        **{f"{verb}ShareGroupState": state for verb in ("Initialize", "Read", "Write", "Delete")},
        "ReadShareGroupStateSummary": state,
    }


def _about_transactions(topic_id):
    producer = {"transactional_id": "x", "group_id": "g"}
    added = _topics(topic_id, partitions=[0])
    return {
        "InitProducerId": [{"transactional_id": name, "transaction_timeout_ms": 1000} for name in ("x", None)],
        "AddPartitionsToTxn": {
            "transactions": [{**producer, "topics": added}],
            "v3_and_below_transactional_id": "x",
            "v3_and_below_topics": added,
        },
        "AddOffsetsToTxn": producer,
        "EndTxn": producer,
        "WriteTxnMarkers": {"markers": [{"topics": _topics(topic_id, partition_indexes=[0])}]},
        "TxnOffsetCommit": {**producer, "topics": _topics(topic_id, partitions=[{}])},
        "DescribeTransactions": {"transactional_ids": ["x"]},
        "ListTransactions": {},
    }


def _about_the_cluster():
    named = [(2, "seen"), (2, "absent"), (4, "1"), (32, "g")]
    resources = [{"resource_type": kind, "resource_name": name, "configuration_keys": None} for kind, name in named]
    numbers = {"resource_type": 2, "resource_type_filter": 2, "operation": 3, "permission_type": 3}
    rule = {**numbers, "resource_name": "seen", "principal": "User:eve", "host": "*"}
    quota = {
        "entity": [{"entity_type": "user", "entity_name": "eve"}],
        "ops": [{"key": "producer_byte_rate", "value": 1}],
    }
    return {
        "DescribeConfigs": {"resources": resources},
        "AlterConfigs": {"resources": resources},
        "IncrementalAlterConfigs": {"resources": resources},
        "ListConfigResources": {},
        "DescribeAcls": rule,
        "CreateAcls": {"creations": [rule]},
        "DeleteAcls": {"filters": [rule]},
        "DescribeClientQuotas": {},
        "AlterClientQuotas": {"entries": [quota]},
        "DescribeUserScramCredentials": {"users": [{"name": "alice"}]},
        "AlterUserScramCredentials": {"deletions": [{"name": "alice", "mechanism": 1}]},
        "CreateDelegationToken": {"owner_principal_type": "User", "owner_principal_name": "alice"},
        "RenewDelegationToken": {"hmac": b"guessed"},
        "ExpireDelegationToken": {"hmac": b"guessed"},
        "DescribeDelegationToken": {"owners": None},
        "UpdateFeatures": {"feature_updates": [{"feature": "group.version", "max_version_level": 1}]},
        "UnregisterBroker": {"broker_id": 7},
        "DescribeQuorum": {"topics": [{"topic_name": "__cluster_metadata", "partitions": [{}]}]},
        "DescribeCluster": {"include_cluster_authorized_operations": True},
    }
