"""Classic groups, and the tools for groups of any kind. Timeouts are so long that none runs out."""

from odradek.wire.codec import encode
from odradek.wire.messages.consumer_protocol import (
    ConsumerProtocolAssignment,
    ConsumerProtocolSubscription,
    TopicPartition,
)

LONG_MS = 600_000


class _Embedded:
    """Makes bytes that hold a script's names, once those are known."""

    def __init__(self, name, make):
        self._name, self._make = name, make

    def __call__(self, *names):
        return self._make(list(names))

    def __repr__(self):
        return self._name

    def __deepcopy__(self, _):
        return self


_SUBSCRIPTION = _Embedded(
    "subscription", lambda topics: b"\0\1" + encode(ConsumerProtocolSubscription(topics=topics), 1)
)
_OWNING = _Embedded(
    "owning",  # the first two partitions of the first topic, as a cooperative consumer would report them
    lambda topics: (
        b"\0\1" + encode(ConsumerProtocolSubscription(topics=topics, owned_partitions=_of(topics[0], 0, 1)), 1)
    ),
)
_SHARE = _Embedded(
    "share", lambda names: b"\0\1" + encode(ConsumerProtocolAssignment(assigned_partitions=_of(*names)), 1)
)
_NO_PARTITIONS = b"\0\1" + encode(ConsumerProtocolAssignment(), 1)


def _of(topic, *indexes):
    return [TopicPartition(topic=topic, partitions=[*map(int, indexes)])]


def _protocols(world, subscription=_SUBSCRIPTION):
    names = world.usually(["range"], ["range", "sticky"], ["sticky"], ["sticky", "range"], [], rate=0.2)
    metadata = world.usually((subscription, *world.pick(["@a"], ["@a"], ["@a", "@b"])), b"", b"junk")
    return [{"name": name, "metadata": metadata} for name in names]


def identity(world, member):
    return {
        "group_id": world.usually(member.group, "@g", "@h", rate=0.02),
        "member_id": world.usually(member.id, "", "stranger", rate=0.03),
        "group_instance_id": world.usually(member.instance_id, None, "i1", "i2", rate=0.03),
    }


def generation(world, member):
    return world.usually(member.generation, member.generation - 1, member.generation + 1, -1)


def join(world):
    member = world.member(classic=True)
    if member.join and world.chance(0.85 if len(world.members) < 3 else 0.95):
        body = member.join | identity(world, member)
        if world.chance(0.15):
            body["protocols"] = _protocols(world)
        if member.id.startswith(("c", "k")) and world.chance(0.4):  # it joined a KIP-848 group
            body["protocols"] = _protocols(world, _OWNING)
        if member.instance_id and world.chance(0.3):
            body["member_id"] = ""
    else:
        body = {
            "group_id": world.usually(world.group(), "", rate=0.02),
            "member_id": world.usually("", "stranger"),
            "group_instance_id": world.pick(None, None, None, "i1", "i2"),
            "protocol_type": world.usually("consumer", "connect"),
            "protocols": _protocols(world),
        }
    body |= {"session_timeout_ms": world.usually(LONG_MS, 10, 10**9, rate=0.02), "rebalance_timeout_ms": LONG_MS}
    return "JoinGroup", body, range(5 if body["group_instance_id"] else 0, 99)


def sync(world):
    member = world.member(classic=True)
    shares = [
        {"member_id": other.id, "assignment": world.usually(world.pick(_NO_PARTITIONS, (_SHARE, "@a", str(at))), b"x")}
        for at, other in enumerate(world.members.values())
        if world.chance(0.9)
    ]
    protocol = {
        "protocol_type": world.usually("consumer", None, "connect", rate=0.1),
        "protocol_name": world.usually("range", None, "sticky", rate=0.2),
    }
    return "SyncGroup", identity(world, member) | protocol | {
        "generation_id": generation(world, member),
        "assignments": shares,
    }


def heartbeat(world):
    member = world.member(classic=world.usually(True, None))
    return "Heartbeat", identity(world, member) | {"generation_id": generation(world, member)}


def leave(world):
    first, *others = [identity(world, world.member(world.usually(True, None))) for _ in range(world.pick(1, 1, 1, 2))]
    members = [
        {"member_id": each["member_id"], "group_instance_id": each["group_instance_id"]} for each in (first, *others)
    ]
    return "LeaveGroup", {"group_id": first["group_id"], "member_id": first["member_id"], "members": members}


def describe_groups(world):
    groups = world.some(lambda: world.usually(world.group(), "@none"))
    return "DescribeGroups", {"groups": groups, "include_authorized_operations": world.chance(0.2)}


def list_groups(world):
    states = ("Stable", "empty", "PreparingRebalance", "CompletingRebalance", "Reconciling", " Stable", "Dead", "nope")
    body = {"states_filter": world.pick([], world.some(lambda: world.pick(*states)))}
    return "ListGroups", body | {"types_filter": world.pick([], [], ["classic"], ["Consumer"], ["nope"])}


def delete_groups(world):
    return "DeleteGroups", {"groups_names": world.some(lambda: world.usually(world.group(), "@none"))}
