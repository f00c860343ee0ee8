"""Streams groups (KIP-1071). Their internal topics have names that other moves use too."""

from compat_tests.differential.moves.groups import LONG_MS

_COMPACTED = [{"key": "cleanup.policy", "value": "compact"}]
_STORE = {"state_changelog_topics": [{"name": "@c", "topic_configs": _COMPACTED}]}
_REPARTITIONS = {"subtopology_id": "0", "source_topics": ["@a"], "repartition_sink_topics": ["@d.e"]}


def _reads_repartitioned(partitions=0, **fields):
    return {"subtopology_id": "1", "repartition_source_topics": [{"name": "@d.e", "partitions": partitions}], **fields}


_JOIN = {"source_topics": ["@b"], "copartition_groups": [{"source_topics": [0], "repartition_source_topics": [0]}]}
_SOUND = (
    [{"subtopology_id": "0", "source_topics": ["@a"]}],
    [{"subtopology_id": "0", "source_topics": ["@a"], **_STORE}],
    [{"subtopology_id": "0", "source_topics": ["@a", "@b"], **_STORE}],
    [{"subtopology_id": "0", "source_topics": ["@a", "@b"], "copartition_groups": [{"source_topics": [0, 1]}]}],
    [_REPARTITIONS, _reads_repartitioned(**_STORE)],
    [_REPARTITIONS, _reads_repartitioned(4, **_STORE)],
    [_REPARTITIONS, _reads_repartitioned(**_JOIN, **_STORE)],
)
_UNSOUND = (
    [{"subtopology_id": "0", "source_topics": ["@bad name!"]}],
    [{"subtopology_id": "0", "source_topics": ["__consumer_offsets"]}],
    [{"subtopology_id": "0", "source_topic_regex": ["@.*"]}],
    [{"subtopology_id": "0", "source_topics": ["@a"], "state_changelog_topics": [{"name": "@c", "partitions": 1}]}],
    [{"subtopology_id": "0"}],
    [_reads_repartitioned()],
    [_reads_repartitioned(repartition_sink_topics=["@d.e"])],
)
_NO_TASKS = {"active_tasks": [], "standby_tasks": [], "warmup_tasks": []}


def _join(world):
    topology = world.topologies.setdefault(group := world.group(), world.pick(*_SOUND))
    name = world.pick("one", "one", "two", "two", "three")
    has_endpoint = topology in _SOUND[:2] and world.chance(0.7)  # Kafka cannot list them if the topics do not fit
    return {
        "group_id": group,
        "member_id": name + group,
        "instance_id": world.pick(None, None, None, "i1"),
        "rebalance_timeout_ms": world.usually(LONG_MS, -1),
        "topology": {"epoch": world.usually(1, 0, 2), "subtopologies": world.usually(topology, *_SOUND, *_UNSOUND)},
        "process_id": world.usually(name, "shared", None, rate=0.2),
        "user_endpoint": {"host": name, "port": 80} if has_endpoint else None,
        "client_tags": world.pick(None, [{"key": "zone", "value": name}]),
        **_NO_TASKS,
    }


def heartbeat(world):
    member = world.member(classic=False)
    if member.id == "stranger" or world.chance(0.1 if len(world.members) < 2 else 0.02):
        return "StreamsGroupHeartbeat", _join(world)
    epoch = world.usually(member.generation, member.generation - 1, member.generation + 1, -1, -2, rate=0.1)
    body = {
        "group_id": member.group,
        "member_id": member.id,
        "member_epoch": epoch,
        "instance_id": world.usually(member.instance_id, None, "i1"),
        "endpoint_information_epoch": world.pick(0, 1, 2),
        "rack_id": world.usually(None, "r1", rate=0.02),
        "shutdown_application": world.chance(0.005),
    }
    if world.chance(0.7):
        first = {"active_tasks": [{"subtopology_id": "0", "partitions": [0, 1]}]}
        body |= _NO_TASKS | world.usually(dict(member.owned), {}, first)
    if world.chance(0.05):
        offset = {"subtopology_id": "0", "partition": world.pick(0, 1), "offset": world.number}
        body[world.pick("task_offsets", "task_end_offsets")] = [offset]
    return "StreamsGroupHeartbeat", body


def describe(world):
    return "StreamsGroupDescribe", {
        "group_ids": world.some(lambda: world.usually(world.group(), "@none")),
        "include_authorized_operations": world.chance(0.2),
        "include_topology_description": world.chance(0.5),
    }


def send_description(world):
    member = world.member()
    return "StreamsGroupTopologyDescriptionUpdate", {"group_id": member.group, "member_id": member.id}


def set_standbys(world):
    setting = {"name": "streams.num.standby.replicas", "value": world.pick("0", "1", "1", "2", "3")}
    resource = {"resource_type": 32, "resource_name": world.group(), "configs": [setting]}
    return "IncrementalAlterConfigs", {"resources": [resource]}
