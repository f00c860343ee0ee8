"""Groups under the protocol of KIP-848. They ask for the range assignor, whose result is defined."""

from compat_tests.differential.moves.groups import LONG_MS


def _subscription(world):
    return world.usually(world.pick(["@a"], ["@a"], ["@a", "@b"], ["@b"]), [], ["@none"], ["@a", "@c"], rate=0.1)


def heartbeat(world):
    member = world.member(classic=False)
    if member.id == "stranger" or world.chance(0.12 if len(world.members) < 3 else 0.03):
        body = {
            "group_id": world.usually(world.group(), "", rate=0.02),
            "member_id": world.pick("zzz1", "zzz2", "zzz3", "zzz4"),  # which sort after those that a broker makes up
            "member_epoch": world.usually(0, 1, -1, -2),
            "instance_id": world.pick(None, None, None, "i1", "i2"),
            "rack_id": world.usually(None, "r1"),
            "rebalance_timeout_ms": world.usually(LONG_MS, -1),
            "subscribed_topic_names": _subscription(world),
            "server_assignor": world.usually("range", "nope", rate=0.02),
            "topic_partitions": [],
        }
        return "ConsumerGroupHeartbeat", body
    epoch = world.usually(member.generation, member.generation - 1, member.generation + 1, -1, -1, -2, rate=0.12)
    body = {"group_id": member.group, "member_id": member.id, "member_epoch": epoch}
    if world.chance(0.7):
        body["topic_partitions"] = world.usually(member.owned, [], [{"topic_id": "#a", "partitions": [0, 1]}])
    if world.chance(0.1):
        body["subscribed_topic_names"] = _subscription(world)
    if world.chance(0.1):
        body["rebalance_timeout_ms"] = LONG_MS
    if epoch == -2 or world.chance(0.2):
        body["instance_id"] = world.usually(member.instance_id, "i1", "i2")
    if world.chance(0.01):
        body["subscribed_topic_regex"] = "["
    return "ConsumerGroupHeartbeat", body


def describe(world):
    groups = world.some(lambda: world.usually(world.group(), "@none"))
    return "ConsumerGroupDescribe", {"group_ids": groups, "include_authorized_operations": world.chance(0.2)}
