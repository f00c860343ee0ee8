"""Committed offsets."""

from compat_tests.differential.moves.groups import generation, identity


def committer(world):
    """A member, or a consumer that assigns itself its partitions."""
    if not world.members or world.chance(0.2):
        return {"group_id": world.group(), "generation_id_or_member_epoch": world.usually(-1, 0, 1), "member_id": ""}
    member = world.member()
    return identity(world, member) | {"generation_id_or_member_epoch": generation(world, member)}


def positions(world):
    def position(index):
        return {
            "partition_index": index,
            "committed_offset": world.usually(world.number, -1, -5),
            "committed_leader_epoch": world.pick(-1, 0, 7),
            "committed_metadata": world.usually(world.pick("", "note"), None, "x" * 4096, "x" * 4097),
        }

    return [
        {"name": topic, "topic_id": world.topic_id(topic), "partitions": [*map(position, indexes)]}
        for topic, indexes in world.topic_partitions()
    ]


def offset_commit(world):
    return "OffsetCommit", committer(world) | {"topics": positions(world)}


def offset_fetch(world):
    def topics(by_id):
        asked = [{"name": topic, "partition_indexes": indexes} for topic, indexes in world.topic_partitions()]
        if by_id:
            asked = [topic | {"topic_id": world.topic_id(topic["name"])} for topic in asked]
        return world.pick(asked, asked, None)

    groups = []
    for name in world.some(lambda: world.usually(world.group(), "@none"), 2):
        groups.append({"group_id": name, "topics": topics(by_id=True)})
        if world.chance(0.3):
            member = world.member()
            groups[-1] |= {"member_id": member.id, "member_epoch": generation(world, member)}
    body = {"group_id": groups[0]["group_id"], "topics": topics(by_id=False), "groups": groups}
    return "OffsetFetch", body | {"require_stable": world.chance(0.5)}


def offset_delete(world):
    topics = [
        {"name": topic, "partitions": [{"partition_index": index} for index in indexes]}
        for topic, indexes in world.topic_partitions()
    ]
    return "OffsetDelete", {"group_id": world.usually(world.group(), "@none"), "topics": topics}
