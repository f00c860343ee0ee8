"""Groups of up to seven members under the default assignors.

The members never report that they own anything, so each reaches the group's epoch at once, and the two brokers stay in
step although they give out different partitions. `assignments.py` judges those.
"""

from compat_tests.differential.moves.groups import LONG_MS
from compat_tests.differential.script import POOLS

_MEMBERS = [f"member-{number}" for number in range(7)]
_MOST_PARTITIONS = 9


def _subscription(world):
    if world.wildness <= 1:  # then all are alike, for which Kafka has a way of its own
        return ["@a", "@b"]
    return world.pick(["@a"], ["@b"], ["@a", "@b"])


def _heartbeat(world, api, always, joining):
    """Of a member that is behind the others, if there is one, so that the group gets to rest."""
    group = POOLS[api]
    epochs = {member: epoch for (name, member), epoch in world.pool_epochs.items() if name == group}
    behind = [member for member, epoch in epochs.items() if epoch < max(epochs.values())]
    member = world.pick(*behind) if behind and world.chance(0.8) else world.pick(*_MEMBERS)
    body = {"group_id": group, "member_id": member}
    if member not in epochs:
        return api, body | always | joining(member) | {"member_epoch": 0}
    if member not in behind and world.chance(0.3):
        return api, body | {"member_epoch": -1}
    return api, body | always | {"member_epoch": epochs[member]}


def consumer(world):
    joining = {"rebalance_timeout_ms": LONG_MS, "subscribed_topic_names": _subscription(world)}
    return _heartbeat(world, "ConsumerGroupHeartbeat", {"topic_partitions": []}, lambda _: joining)


def share_consumer(world):
    return _heartbeat(world, "ShareGroupHeartbeat", {}, lambda _: {"subscribed_topic_names": _subscription(world)})


def stream_thread(world):
    def joining(member):
        topology = {"epoch": 1, "subtopologies": [{"subtopology_id": "0", "source_topics": ["@a", "@b"]}]}
        return {"rebalance_timeout_ms": LONG_MS, "topology": topology, "process_id": world.usually(member, "shared")}

    no_tasks = {"active_tasks": [], "standby_tasks": [], "warmup_tasks": []}
    return _heartbeat(world, "StreamsGroupHeartbeat", no_tasks, joining)


def grow(world):
    name = world.pick("@a", "@b")
    count = min(world.partitions.get(name, 1) + world.pick(1, 2, 3), _MOST_PARTITIONS)
    return "CreatePartitions", {"topics": [{"name": name, "count": count, "assignments": None}], "timeout_ms": 30_000}
