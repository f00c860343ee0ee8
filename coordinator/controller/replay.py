"""Apply stored changes to an image. This decides nothing, and is the same live and after a restart."""

from collections.abc import Iterator, Mapping

from msgspec.msgpack import Decoder, decode

from odradek.coordinator.ageing import Advance
from odradek.coordinator.controller import records
from odradek.coordinator.controller.history import History
from odradek.coordinator.controller.image import (
    BrokerInfo,
    DeletedTopic,
    MetadataDelta,
    MetadataImage,
    PartitionState,
    Topic,
)
from odradek.coordinator.controller.records import ControllerRecord, TopicRecord
from odradek.coordinator.controller.topic_names import collision_key

_decode_partition = Decoder(PartitionState).decode


def replay(image: MetadataImage, revision: int, changes: Mapping[str, bytes | None]) -> MetadataDelta:
    """Apply one commit. The order of its keys does not matter."""
    image.revision = revision
    delta = MetadataDelta()
    by_kind: dict[str, list[tuple[str, bytes | None]]] = {}
    for key, value in changes.items():
        kind, _, rest = key.partition("/")
        by_kind.setdefault(kind, []).append((rest, value))

    topics = by_kind.pop("topic", [])
    for topic_id, value in topics:
        if value is None:
            _delete_topic(image, delta, bytes.fromhex(topic_id))
    for rest, value in by_kind.pop("partition", []):
        _replay_partition(image, delta, rest, value)
    for topic_id, value in topics:
        if value is not None:
            _claim_partitions(image, delta, bytes.fromhex(topic_id), decode(value, type=TopicRecord))
    for kind, entries in by_kind.items():
        for rest, value in sorted(entries):
            _replay_other(image, delta, kind, rest, value)
    return delta


def replay_snapshot(image: MetadataImage, revision: int, snapshot: Mapping[str, bytes]) -> MetadataDelta:
    """Bring an image of any age up to a snapshot, as if by one commit."""
    known = dict(_entries_of(image))
    changes: dict[str, bytes | None] = {key: None for key in known if key not in snapshot}
    changes.update((key, value) for key, value in snapshot.items() if known.get(key) != value)
    return replay(image, revision, changes)


def _delete_topic(image: MetadataImage, delta: MetadataDelta, topic_id: bytes) -> None:
    if topic := image.topics_by_id.pop(topic_id, None):
        del image.topics[topic.name]
        if others := [name for name in image.lookalikes.pop(collision_key(topic.name)) if name != topic.name]:
            image.lookalikes[collision_key(topic.name)] = others
        image.unclaimed.setdefault(topic_id, {}).update(enumerate(topic.partitions))
        delta.deleted_topics.append(topic)


def _replay_partition(image: MetadataImage, delta: MetadataDelta, key: str, value: bytes | None) -> None:
    id_text, _, index_text = key.partition("/")
    topic_id, index = bytes.fromhex(id_text), int(index_text)
    topic = image.topics_by_id.get(topic_id)
    if value is None:
        unclaimed = image.unclaimed.get(topic_id, {})
        unclaimed.pop(index, None)
        if not unclaimed:
            image.unclaimed.pop(topic_id, None)
    elif topic and index < len(topic.partitions):
        topic.partitions[index] = _decode_partition(value)
        topic.revision = image.revision
        delta.partitions.append((topic, index))
    else:
        image.unclaimed.setdefault(topic_id, {})[index] = _decode_partition(value)


def _claim_partitions(image: MetadataImage, delta: MetadataDelta, topic_id: bytes, record: TopicRecord) -> None:
    topic = image.topics_by_id.get(topic_id)
    if topic is None:
        topic = image.topics[record.name] = image.topics_by_id[topic_id] = Topic(record.name, topic_id, [])
        image.lookalikes.setdefault(collision_key(topic.name), []).append(topic.name)
        delta.created_topics.append(topic)
    topic.revision = image.revision
    unclaimed = image.unclaimed.pop(topic_id, {})
    for index in range(len(topic.partitions), record.partition_count):
        topic.partitions.append(unclaimed.pop(index))
        delta.partitions.append((topic, index))
    if unclaimed:
        image.unclaimed[topic_id] = unclaimed


def _replay_other(image: MetadataImage, delta: MetadataDelta, kind: str, key: str, value: bytes | None) -> None:
    match kind, value:
        case "broker", _:
            if value is None:
                image.brokers.pop(int(key), None)
            else:
                image.brokers[int(key)] = decode(value, type=BrokerInfo)
            delta.brokers.append(int(key))
        case "config", _:
            resource_type, _, name = key.partition("/")
            if value is None:
                image.configs.pop((int(resource_type), name), None)
            else:
                image.configs[int(resource_type), name] = decode(value, type=dict[str, str])
            delta.configs.append((int(resource_type), name))
        case "deleted", None:
            image.deleted_topics.pop(bytes.fromhex(key), None)
        case "deleted", bytes():
            image.deleted_topics[bytes.fromhex(key)] = decode(value, type=DeletedTopic)
        case records.HISTORY, bytes():
            image.history = decode(value, type=History)
        case "extra", _:
            _replay_extra(image, delta, key, value)
        case "advance", bytes() if int(key) == len(image.ageing.advances):
            delta.advances.append(decode(value, type=Advance))
            image.ageing.add(delta.advances[-1])
        case records.CONTROLLER, bytes():
            controller = decode(value, type=ControllerRecord)
            image.controller_id, image.controller_epoch = controller.id, controller.epoch
            delta.controller = True
        case records.NEXT_PRODUCER_ID, bytes():
            image.next_producer_id = decode(value, type=int)
        case records.TOPICS_PLACED, bytes():
            image.topics_placed = decode(value, type=int)
        case _:
            pass  # written by a later release during a rolling upgrade


def _replay_extra(image: MetadataImage, delta: MetadataDelta, path: str, value: bytes | None) -> None:
    name, _, key = path.partition("/")
    section = image.extras.setdefault(name, {})
    if value is None:
        section.pop(key, None)
    else:
        section[key] = value
    if not section:
        del image.extras[name]
    delta.extras.append((name, key))


def _entries_of(image: MetadataImage) -> Iterator[tuple[str, bytes]]:
    """The keys that a later snapshot may lack, or whose needless replay would show in the delta."""
    encode = records.encode
    yield records.CONTROLLER, encode(ControllerRecord(image.controller_id, image.controller_epoch))
    for broker in image.brokers.values():
        yield records.broker_key(broker.id), encode(broker)
    for topic in image.topics.values():
        yield records.topic_key(topic.id), encode(TopicRecord(topic.name, len(topic.partitions)))
        for index, state in enumerate(topic.partitions):
            yield records.partition_key(topic.id, index), encode(state)
    for topic_id, deleted in image.deleted_topics.items():
        yield records.deleted_topic_key(topic_id), encode(deleted)
    for topic_id, states in image.unclaimed.items():
        for index, state in states.items():
            yield records.partition_key(topic_id, index), encode(state)
    for resource, overrides in image.configs.items():
        yield records.config_key(*resource), encode(overrides)
    for name, section in image.extras.items():
        for key, value in section.items():
            yield records.extra_key(name, key), value
