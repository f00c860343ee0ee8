"""Writing and reading records."""

from compat_tests.differential.batches import FLAWS


def batch(world, **description):
    records = [
        (
            world.usually(world.pick(b"k", b"l"), None, b"", rate=0.1),
            world.usually(b"v%d" % world.number, None, b"", rate=0.1),
            world.usually(world.random.randint(1, 50), -1, rate=0.02),
            *([("h", world.pick(b"x", None))] if world.chance(0.1) else []),
        )
        for _ in range(world.pick(1, 1, 2, 4))
    ]
    if world.chance(0.2):
        description["codec"] = world.random.randint(1, 4)
    elif world.chance(0.05):
        description["times"] = 100
    if world.chance(0.04 * world.wildness):
        description["flaw"] = world.pick(*FLAWS)
    return {"records": records, **description}


def produce_request(world, partitions, describe, **fields):
    topics = [
        {
            "name": topic,
            "topic_id": world.topic_id(topic),
            "partition_data": [{"index": index, "records": describe((topic, index))} for index in indexes],
        }
        for topic, indexes in partitions
    ]
    world.last_produce = {"acks": world.usually(-1, 1, 1, 0, 2), "timeout_ms": 30_000, "topic_data": topics, **fields}
    return world.last_produce


def produce(world):
    return "Produce", produce_request(world, world.topic_partitions(), lambda _: batch(world))


def as_producer(world, producer, **description):
    epoch = world.usually(producer.epoch, producer.epoch - 1, producer.epoch + 1)

    def describe(partition):
        due = producer.sequences.get(partition, 0) if epoch == producer.epoch else 0
        sequence = world.usually(due, due + 1, max(due - 1, 0), 0, -1, rate=0.1)
        return batch(world, producer=(producer.id, epoch, sequence), **description)

    return describe


def produce_idempotently(world):
    return "Produce", produce_request(
        world, world.topic_partitions(), as_producer(world, world.producer(transactional=False))
    )


def produce_again(world):
    return ("Produce", world.last_produce) if world.last_produce else produce(world)


def _leader_epoch(world):
    return world.usually(world.pick(-1, 0), 1, -2)


def _fetch_body(world):
    some_batches = 1 if world.may_recompress else 200  # the two brokers do not compress to the same size
    topics = [
        {
            "topic": topic,
            "topic_id": world.topic_id(topic),
            "partitions": [
                {
                    "partition": index,
                    "current_leader_epoch": _leader_epoch(world),
                    "fetch_offset": world.offset(topic, index),
                    "last_fetched_epoch": world.usually(-1, 0, 1),
                    "partition_max_bytes": world.pick(1 << 20, 1 << 20, some_batches, 1, 0),
                }
                for index in indexes
            ],
        }
        for topic, indexes in world.topic_partitions()
    ]
    limits = {"min_bytes": world.pick(0, 1, 1 << 30), "max_bytes": world.usually(1 << 24, 1, 0, rate=0.1)}
    return {"isolation_level": world.pick(0, 1), "topics": topics, **limits}


def fetch(world):
    return "Fetch", _fetch_body(world)


def fetch_in_session(world):
    body = _fetch_body(world)
    if not world.sessions or world.chance(0.08):
        return "Fetch", body | {"session_epoch": 0}, world.session_versions
    session, epoch = list(world.sessions.items())[-1]
    if world.chance(0.4):
        body["topics"] = []
    if world.chance(0.2):
        forgotten = [
            {"topic": topic, "topic_id": world.topic_id(topic), "partitions": indexes}
            for topic, indexes in world.topic_partitions()
        ]
        body["forgotten_topics_data"] = forgotten
    versions = world.usually(world.session_versions, range(7, 99))
    return "Fetch", body | {"session_id": session, "session_epoch": world.usually(epoch, epoch + 1, 0, -1)}, versions


def list_offsets(world):
    def asked(index):
        timestamp = world.usually(world.pick(-1, -2, -3, world.random.randint(1, 55)), 0, -4, -5, -6, -7, rate=0.15)
        return {"partition_index": index, "current_leader_epoch": _leader_epoch(world), "timestamp": timestamp}

    topics = [{"name": topic, "partitions": [*map(asked, indexes)]} for topic, indexes in world.topic_partitions()]
    return "ListOffsets", {
        "replica_id": world.usually(-1, -2),
        "isolation_level": world.pick(0, 1),
        "topics": topics,
        "timeout_ms": 30_000,
    }


def delete_records(world):
    topics = [
        {
            "name": topic,
            "partitions": [{"partition_index": index, "offset": world.offset(topic, index)} for index in indexes],
        }
        for topic, indexes in world.topic_partitions()
    ]
    return "DeleteRecords", {"topics": topics, "timeout_ms": 30_000}


def offset_for_leader_epoch(world):
    def asked(index):
        return {
            "partition": index,
            "current_leader_epoch": _leader_epoch(world),
            "leader_epoch": world.pick(0, 0, 1, -1),
        }

    topics = [{"topic": topic, "partitions": [*map(asked, indexes)]} for topic, indexes in world.topic_partitions()]
    return "OffsetForLeaderEpoch", {"replica_id": world.pick(-1, -2), "topics": topics}


def describe_producers(world):
    return "DescribeProducers", {
        "topics": [{"name": topic, "partition_indexes": indexes} for topic, indexes in world.topic_partitions()]
    }
