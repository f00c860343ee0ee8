"""Transactions. Each producer mostly keeps to the versions of one protocol, the older one or that of KIP-890."""

from compat_tests.differential.moves import offsets, records
from compat_tests.differential.world import TRANSACTIONAL_IDS

_TIMEOUT_MS = 600_000


def _who(world, producer):
    return {
        "transactional_id": world.usually(producer.transactional_id, *TRANSACTIONAL_IDS, "@none", rate=0.02),
        "producer_id": producer.id,
        "producer_epoch": world.usually(producer.epoch, producer.epoch - 1, producer.epoch + 1),
    }


def _versions(world, producer, first_of_v2):
    return (
        range(first_of_v2, 99) if world.usually(producer.is_v2, not producer.is_v2, rate=0.03) else range(first_of_v2)
    )


def init_idempotence(world):
    body = {"transactional_id": world.usually(None, ""), "transaction_timeout_ms": world.pick(0, -1, _TIMEOUT_MS)}
    if world.chance(0.2):
        body |= _who(world, world.producer(transactional=False)) | {"transactional_id": None}
    return "InitProducerId", body


def init(world):
    body = {
        "transactional_id": world.pick(*TRANSACTIONAL_IDS),
        "transaction_timeout_ms": world.usually(_TIMEOUT_MS, 0, 10**9),
    }
    return "InitProducerId", body | (_who(world, world.producer()) if world.producers and world.chance(0.4) else {})


def _or_init(move):
    """Without a producer, all that could be compared is one refusal."""
    return lambda world: move(world) if world.producers or world.chance(0.3) else init(world)


@_or_init
def add_partitions(world):
    who = _who(world, world.producer()) | {
        "topics": [{"name": topic, "partitions": indexes} for topic, indexes in world.topic_partitions()]
    }
    body = {f"v3_and_below_{name}": value for name, value in who.items()}
    return "AddPartitionsToTxn", body | {"transactions": [who | {"verify_only": world.chance(0.5)}]}


@_or_init
def produce(world):
    producer = world.producer()
    partitions = world.topic_partitions()
    if producer.added and world.chance(0.85):
        topic, index = world.pick(*producer.added)
        partitions = [(topic, [index])]
    describe = records.as_producer(world, producer, transactional=world.usually(True, False, rate=0.03))
    body = records.produce_request(
        world, partitions, describe, transactional_id=_who(world, producer)["transactional_id"]
    )
    return "Produce", body, _versions(world, producer, 12)


@_or_init
def add_offsets(world):
    return "AddOffsetsToTxn", _who(world, world.producer()) | {"group_id": world.group()}


@_or_init
def commit_offsets(world):
    producer = world.producer()
    body = _who(world, producer) | offsets.committer(world) | {"topics": offsets.positions(world)}
    return "TxnOffsetCommit", body, _versions(world, producer, 5)


@_or_init
def end(world):
    producer = world.producer()
    return "EndTxn", _who(world, producer) | {"committed": world.chance(0.6)}, _versions(world, producer, 5)


def describe(world):
    return "DescribeTransactions", {
        "transactional_ids": world.some(lambda: world.usually(world.pick(*TRANSACTIONAL_IDS), "@none", ""))
    }


def list_transactions(world):
    states = ("Ongoing", "Empty", "CompleteCommit", "CompleteAbort", "Dead", "ongoing")
    body = {
        "state_filters": world.pick([], world.some(lambda: world.pick(*states))),
        "producer_id_filters": world.pick([], [world.producer().id]),
        "duration_filter": world.pick(-1, -1, _TIMEOUT_MS),
        "transactional_id_pattern": world.pick("@.*", "@.*", "@x", "x", "[", "", None),
    }
    return "ListTransactions", body


@_or_init
def write_markers(world):
    """As `kafka-transactions abort` does to a hanging transaction."""
    who = _who(world, world.producer())
    del who["transactional_id"]
    topics = [{"name": topic, "partition_indexes": indexes} for topic, indexes in world.topic_partitions()]
    return "WriteTxnMarkers", {"markers": [who | {"topics": topics, "coordinator_epoch": world.pick(0, 0, -1)}]}
