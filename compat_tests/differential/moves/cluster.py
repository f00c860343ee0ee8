"""The cluster as a whole, and security on a broker that has none switched on."""

_QUOTAS = ("producer_byte_rate", "consumer_byte_rate", "request_percentage", "controller_mutation_rate")


def api_versions(world):
    software = {"client_software_name": world.usually("a-b.c", "-a", "a b", rate=0.2), "client_software_version": "1.0"}
    return "ApiVersions", software | world.usually({}, {"cluster_id": "x", "node_id": 1}, {"node_id": 1}, rate=0.2)


def find_coordinator(world):
    keys = world.some(lambda: world.pick("@g", "@x", ""))
    return "FindCoordinator", {
        "key": keys[0],
        "key_type": world.usually(world.pick(0, 1), 2, 3),
        "coordinator_keys": keys,
    }


def describe_cluster(world):
    body = {"include_cluster_authorized_operations": world.chance(0.5), "include_fenced_brokers": world.chance(0.5)}
    return "DescribeCluster", body | {"endpoint_type": world.usually(1, 0, 2, 3, rate=0.2)}


def describe_quorum(world):
    topic = {"topic_name": world.usually("__cluster_metadata", "@a", rate=0.2), "partitions": [{"partition_index": 0}]}
    return "DescribeQuorum", {"topics": [topic]}


def describe_log_dirs(world):
    return "DescribeLogDirs", {
        "topics": world.usually(
            [{"topic": topic, "partitions": indexes} for topic, indexes in world.topic_partitions()], None, []
        )
    }


def alter_replica_log_dirs(world):
    topics = [{"name": topic, "partitions": indexes} for topic, indexes in world.topic_partitions()]
    return "AlterReplicaLogDirs", {"dirs": [{"path": world.pick("/no/such/folder", "relative"), "topics": topics}]}


def elect_leaders(world):
    topics = [{"topic": topic, "partitions": indexes} for topic, indexes in world.topic_partitions()]
    return "ElectLeaders", {"election_type": world.pick(0, 1), "topic_partitions": topics}


def reassign(world):
    def target(index):
        return {"partition_index": index, "replicas": world.pick([1], None, [], [2], [1, 1], [1, 2], [-1])}

    topics = [{"name": topic, "partitions": [*map(target, indexes)]} for topic, indexes in world.topic_partitions()]
    return "AlterPartitionReassignments", {"topics": topics, "allow_replication_factor_change": world.chance(0.7)}


def list_reassignments(world):
    return "ListPartitionReassignments", {
        "topics": [{"name": topic, "partition_indexes": indexes} for topic, indexes in world.topic_partitions()]
    }


def acls(world):
    rule = {"operation": world.pick(2, 3, 4), "permission_type": world.pick(2, 3)}
    if world.chance(0.3):
        resource = {"resource_type": 2, "resource_name": "@a", "resource_pattern_type": world.pick(3, 4)}
        return "CreateAcls", {"creations": [rule | resource | {"principal": "User:@u", "host": "*"}]}
    rule |= {
        "resource_type_filter": 2,
        "resource_name_filter": "@a",
        "principal_filter": "User:@u",
        "host_filter": None,
    }
    return world.pick(("DescribeAcls", rule), ("DeleteAcls", {"filters": [rule]}))


def sasl(world):
    return world.pick(("SaslHandshake", {"mechanism": "PLAIN"}), ("SaslAuthenticate", {"auth_bytes": b"\0a\0b"}))


def _entity_types(world):
    return world.usually(
        world.pick(["user"], ["client-id"], ["user", "client-id"]),
        ["user", "user"],
        ["nope"],
        ["ip"],
        ["user", "ip"],
        [],
        rate=0.15,
    )


def alter_quotas(world):
    """Of users and clients that never connect."""
    entity = [{"entity_type": kind, "entity_name": "@" + world.pick("u", "v") + " "} for kind in _entity_types(world)]
    ops = [
        {
            "key": key,
            "value": world.usually(world.pick(1e6, 5e6), 0.0, -1.0, 1.5, 1e30, rate=0.15),
            "remove": world.chance(0.3),
        }
        for key in world.some(lambda: world.usually(world.pick(*_QUOTAS), "connection_creation_rate", "nope"))
    ]
    return "AlterClientQuotas", {"entries": [{"entity": entity, "ops": ops}], "validate_only": world.chance(0.3)}


def describe_quotas(world):
    """The first component is always exact, so that only this script's entries match."""
    components = [
        {"entity_type": kind, "match_type": 0, "match": "@" + world.pick("u", "v") + " "}
        for kind in _entity_types(world) or ["user"]
    ]
    if len(components) > 1:
        components[-1] |= world.pick(
            {}, {"match_type": 1, "match": None}, {"match_type": 2, "match": None}, {"match_type": 3}
        )
    return "DescribeClientQuotas", {"components": components, "strict": world.chance(0.5)}


def _credential(world):
    return {"name": world.usually(world.pick("@u", "@v"), ""), "mechanism": world.usually(world.pick(1, 2), 0, 3)}


def alter_credentials(world):
    secret = {
        "iterations": world.usually(4096, 4095, 16384, 16385, rate=0.2),
        "salt": b"salt",
        "salted_password": b"p" * 32,
    }
    upsertions = [_credential(world) | secret for _ in range(world.pick(0, 1, 1, 2))]
    return "AlterUserScramCredentials", {
        "deletions": [_credential(world) for _ in range(world.pick(0, 0, 1))],
        "upsertions": upsertions,
    }


def describe_credentials(world):
    users = [{"name": name} for name in world.some(lambda: _credential(world)["name"])]
    return "DescribeUserScramCredentials", {"users": world.usually(users, None, [], rate=0.1)}
