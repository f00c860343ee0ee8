"""Share groups: their members and offsets, the share coordinator, and fetching and acknowledging."""

from compat_tests.differential.moves import records

_MEMBERS = ("m1", "m1", "m2", "m3")
_STATE_GROUP = "@state"  # which has no members, so that no leader has its state in memory
_GAP, _ACCEPT, _RELEASE, _REJECT, _RENEW = range(5)


def _subscription(world):
    return world.usually(world.pick(["@a"], ["@a", "@b"], ["@a", "@b"]), [], ["@none"], ["@a", "@c"], rate=0.1)


def heartbeat(world):
    group, member = world.usually(world.group(), "", rate=0.02), world.usually(world.pick(*_MEMBERS), "", "m" * 37)
    known = world.shares.epochs.get((group, member))
    body = {"group_id": group, "member_id": member, "rack_id": world.usually(None, "r1")}
    if known is None:
        body |= {"member_epoch": world.usually(0, 1, -1, -2), "subscribed_topic_names": _subscription(world)}
    else:
        body["member_epoch"] = world.usually(known, known - 1, known - 2, known + 1, 0, -1, rate=0.12)
        body["subscribed_topic_names"] = _subscription(world) if world.chance(0.15) else None
    return "ShareGroupHeartbeat", body


def leave(world):
    group, member = world.pick(*world.shares.epochs or [(world.group(), "m1")])
    return "ShareGroupHeartbeat", {"group_id": group, "member_id": member, "member_epoch": -1}


def describe(world):
    groups = world.some(lambda: world.usually(world.group(), "@none", ""))
    return "ShareGroupDescribe", {"group_ids": groups, "include_authorized_operations": world.chance(0.2)}


def describe_offsets(world):
    def group(name):
        # Kafka would ask its share coordinator about a partition that does not exist for half a minute.
        topics = [
            {"topic_name": topic, "partitions": world.some(lambda t=topic: _existing_index(world, t))}
            for topic in world.some(world.topic)
        ]
        return {"group_id": name, "topics": world.pick(None, topics)}

    return "DescribeShareGroupOffsets", {
        "groups": [*map(group, world.some(lambda: world.usually(world.group(), "@none")))]
    }


def _existing_index(world, topic):
    return world.random.randrange(world.partitions.get(topic, 1))


def alter_offsets(world):
    topics = [
        {
            "topic_name": topic,
            "partitions": [
                {"partition_index": index, "start_offset": world.offset(topic, index)}
                for index in indexes
                if index >= 0 or world.chance(0.1)
            ],
        }
        for topic, indexes in world.topic_partitions()
    ]
    return "AlterShareGroupOffsets", {"group_id": world.usually(world.group(), "", rate=0.02), "topics": topics}


def delete_offsets(world):
    topics = [{"topic_name": topic} for topic in world.some(world.topic)]
    return "DeleteShareGroupOffsets", {"group_id": world.usually(world.group(), "@none", ""), "topics": topics}


# The share coordinator


def _state_request(world, fields):
    topics = [
        {"topic_id": world.topic_id(topic), "partitions": [{"partition": index, **fields()} for index in indexes]}
        for topic, indexes in world.topic_partitions()
    ]
    return {"group_id": world.usually(_STATE_GROUP, "", rate=0.02), "topics": topics}


def _epoch(world):
    """One that rises slowly through the script, and is now and then behind."""
    return world.number // 40 + world.usually(0, -1, -2, 1, rate=0.2)


def initialize_state(world):
    def fields():
        return {"state_epoch": _epoch(world), "start_offset": world.pick(-1, 0, 0, 5)}

    return "InitializeShareGroupState", _state_request(world, fields)


def read_state(world):
    return "ReadShareGroupState", _state_request(world, lambda: {"leader_epoch": _epoch(world)})


def write_state(world):
    def batch():
        first = world.random.randrange(30)
        state = {"delivery_state": world.pick(0, 2, 3, 4), "delivery_count": world.pick(1, 1, 2, 3)}
        return {"first_offset": first, "last_offset": first + world.pick(0, 1, 3, 10), **state}

    def fields():
        return {
            "state_epoch": _epoch(world),
            "leader_epoch": _epoch(world),
            "start_offset": world.pick(-1, 0, 0, world.random.randrange(20)),
            "delivery_complete_count": world.pick(-1, 0, 3, 7),
            "state_batches": [batch() for _ in range(world.pick(0, 1, 1, 3))],
        }

    return "WriteShareGroupState", _state_request(world, fields)


def read_summary(world):
    return "ReadShareGroupStateSummary", _state_request(world, dict)


def delete_state(world):
    return "DeleteShareGroupState", _state_request(world, dict)


# Fetching and acknowledging


def _session(world, member):
    epoch = world.shares.sessions.get(member, 0)
    epoch = world.usually(epoch, epoch + 1, 0, -1, rate=0.03)
    return {"group_id": "@g", "member_id": member, "share_session_epoch": epoch}


def _acknowledgements(world, held, types):
    """For some of the records that the member holds."""
    batches = []
    for first, last in held[: world.pick(1, 1, 3)]:
        if world.chance(0.3):
            first = world.random.randint(first, last)
        last = world.usually(last, last + 1, first, rate=0.1)
        count = world.pick(1, 1, last - first + 1)
        kinds = [world.usually(world.pick(*types), _GAP, 9, rate=0.02) for _ in range(count)]
        batches.append({"first_offset": first, "last_offset": last, "acknowledge_types": kinds})
    return batches


def produce(world):
    """Always with an answer, since a hang-up would end the share sessions, and Kafka only the latest of them."""
    api, body = records.produce(world)
    return api, body | {"acks": -1}


def fetch(world):
    if not world.shares.epochs and world.chance(0.8):  # a join gives the partitions their state
        return "ShareGroupHeartbeat", {
            "group_id": "@g",
            "member_id": "m1",
            "member_epoch": 0,
            "subscribed_topic_names": ["@a", "@b"],
        }
    member, topic = world.pick("m1", "m2"), world.pick("@a", "@a", "@b")
    place = world.topic_id(topic), world.index(topic)
    body = _session(world, member)
    partition = {"partition_index": place[1]}
    if body["share_session_epoch"] and world.chance(0.5):
        # Kafka stores a release while it fetches, so whether that fetch gets the records again is a race.
        held = world.shares.held.get((member, *place), [])
        partition["acknowledgement_batches"] = _acknowledgements(world, held, (_ACCEPT, _ACCEPT, _REJECT))
    return "ShareFetch", body | {
        "min_bytes": 1,
        "max_records": world.pick(1, 2, 5, 500),
        "batch_size": world.pick(1, 3, 500),
        "share_acquire_mode": world.pick(0, 1),
        "topics": [{"topic_id": place[0], "partitions": [partition]}],
    }


def acknowledge(world):
    holdings = [key for key, held in world.shares.held.items() if held]
    if not holdings and world.chance(0.9):
        return fetch(world)
    holder, topic_id, index = world.pick(*holdings or [("m1", "#a", 0)])
    is_renewing = world.chance(0.15)
    types = (_ACCEPT, _RELEASE, _RELEASE, _REJECT, *[_RENEW] * 4 * is_renewing)
    batches = _acknowledgements(world, world.shares.held.get((holder, topic_id, index)) or [(0, 0)], types)
    topics = [{"topic_id": topic_id, "partitions": [{"partition_index": index, "acknowledgement_batches": batches}]}]
    body = _session(world, world.usually(holder, "m1", "m2"))
    return "ShareAcknowledge", body | {"is_renew_ack": is_renewing, "topics": topics}
