"""Creates and deletes topics, and adds partitions to them. Kafka's counterpart is `ReplicationControlManager`."""

from collections.abc import Sequence
from typing import Final

from odradek.coordinator.controller import records
from odradek.coordinator.controller.commands import (
    CreatePartitions,
    CreateTopics,
    DeleteTopics,
    MorePartitions,
    NewTopic,
    Verdict,
)
from odradek.coordinator.controller.draft import Draft
from odradek.coordinator.controller.image import TOPIC_RESOURCE, DeletedTopic, PartitionState, Topic
from odradek.coordinator.controller.placement import Ring, check_assignment
from odradek.coordinator.controller.records import TopicRecord
from odradek.coordinator.controller.topic_names import METADATA_TOPIC, check_name, collision_key
from odradek.wire.errors import ErrorCode, Refusal

MAX_PARTITIONS_PER_REQUEST: Final = 10_000  # Kafka's limit, which is not a setting there either
USE_DEFAULT: Final = -1
# A broker that was down for more deletions than this sets the logs of the earlier ones aside, and deletes none of them.
DELETIONS_KEPT: Final = 2000

Placement = Sequence[tuple[int, ...]]


def create_topics(draft: Draft, command: CreateTopics) -> list[Verdict]:
    if sum(_partition_count(draft, topic) for topic in command.topics) > MAX_PARTITIONS_PER_REQUEST:
        raise Refusal(ErrorCode.POLICY_VIOLATION, "Excessively large number of partitions per request.")
    ring = Ring(draft.brokers)
    verdicts: dict[str, Verdict] = {}
    for topic in command.topics:
        if topic.name not in verdicts:
            try:
                verdicts[topic.name] = create_topic(draft, ring, topic)
            except Refusal as refusal:
                verdicts[topic.name] = Verdict.refused(refusal, topic.name)
    if command.validate_only:
        draft.changes.clear()
    return [verdicts[topic.name] for topic in command.topics]


def create_topic(draft: Draft, ring: Ring, new: NewTopic) -> Verdict:
    if made_already := draft.image.topics_by_id.get(new.id):
        placement: Placement = [state.replicas for state in made_already.partitions]
    else:
        check_name_is_free(draft, new.name)
        if new.config_error is not None:
            raise Refusal(ErrorCode.INVALID_CONFIG, new.config_error)
        placement = _chosen_placement(draft, new) if new.assignments else _default_placement(draft, ring, new)
        states = _first_states(draft, placement, 0)
        draft.put_overrides(TOPIC_RESOURCE, new.name, new.configs)
        store_partitions(draft, new.name, new.id, 0, states)
        draft.topics_placed += 1
        draft.put(records.TOPICS_PLACED, draft.topics_placed)
    return Verdict(new.name, topic_id=new.id, partitions=len(placement), replication_factor=len(placement[0]))


def delete_topics(draft: Draft, command: DeleteTopics) -> list[Verdict]:
    verdicts = []
    _forget_old_deletions(draft)
    for topic_id in command.ids:
        if topic := draft.image.topics_by_id.get(topic_id):
            draft.put(records.deleted_topic_key(topic_id), DeletedTopic(topic.name, draft.image.revision + 1))
            draft.delete(records.topic_key(topic_id))  # from here on the rest is only left over
            draft.put_overrides(TOPIC_RESOURCE, topic.name, {})
            for index in range(len(topic.partitions)):
                draft.delete(records.partition_key(topic_id, index))
            verdicts.append(Verdict(topic.name, topic_id=topic_id))
        else:
            verdicts.append(Verdict(code=ErrorCode.UNKNOWN_TOPIC_ID, topic_id=topic_id))
    return verdicts


def _forget_old_deletions(draft: Draft) -> None:
    """Drop the oldest records of deletions, in bulk, so that few deletions pay for the sorting."""
    deleted = draft.image.deleted_topics
    if len(deleted) > 2 * DELETIONS_KEPT:
        for topic_id in sorted(deleted, key=lambda each: deleted[each].revision)[:-DELETIONS_KEPT]:
            draft.delete(records.deleted_topic_key(topic_id))


def create_partitions(draft: Draft, command: CreatePartitions) -> list[Verdict]:
    topics = draft.image.topics
    wanted = {more.topic: more for more in command.topics}
    added = sum(max(0, more.count - len(topics[name].partitions)) for name, more in wanted.items() if name in topics)
    if added > MAX_PARTITIONS_PER_REQUEST:
        raise Refusal(ErrorCode.POLICY_VIOLATION, "Excessively large number of additional partitions per request.")
    ring = Ring(draft.brokers)
    verdicts = {}
    for name, more in wanted.items():
        try:
            _add_partitions(draft, ring, more)
            verdicts[name] = Verdict(name)
        except Refusal as refusal:
            verdicts[name] = Verdict.refused(refusal, name)
    if command.validate_only:
        draft.changes.clear()
    return [verdicts[more.topic] for more in command.topics]


def delete_leftovers(draft: Draft) -> None:
    """Delete what a controller left behind that died halfway through creating or deleting a large topic."""
    for topic_id, states in draft.image.unclaimed.items():
        for index in states:
            draft.delete(records.partition_key(topic_id, index))
    for topic_id in draft.image.deleted_topics:
        if topic_id in draft.image.topics_by_id:
            draft.delete(records.deleted_topic_key(topic_id))
    for resource_type, name in draft.image.configs:
        if resource_type == TOPIC_RESOURCE and name not in draft.image.topics:
            draft.put_overrides(resource_type, name, {})


def _partition_count(draft: Draft, new: NewTopic) -> int:
    return len(new.assignments) or max(0, draft.policy.partitions if new.partitions == USE_DEFAULT else new.partitions)


def check_name_is_free(draft: Draft, name: str) -> None:
    if name == METADATA_TOPIC:
        raise Refusal(ErrorCode.INVALID_REQUEST, f"Creation of internal topic {name} is prohibited.")
    check_name(name)
    if name in draft.image.topics:
        raise Refusal(ErrorCode.TOPIC_ALREADY_EXISTS, f"Topic '{name}' already exists.")
    if others := draft.image.lookalikes.get(collision_key(name)):
        raise Refusal(ErrorCode.INVALID_TOPIC_EXCEPTION, f"Topic '{name}' collides with existing topic: {others[0]}")


def _default_placement(draft: Draft, ring: Ring, new: NewTopic) -> Placement:
    factor = draft.policy.replication_factor if new.replication_factor == USE_DEFAULT else new.replication_factor
    if factor <= 0:
        raise Refusal(
            ErrorCode.INVALID_REPLICATION_FACTOR,
            "Replication factor must be larger than 0, or -1 to use the default value.",
        )
    count = _partition_count(draft, new)
    if count == 0:
        raise Refusal(ErrorCode.INVALID_PARTITIONS, "Number of partitions was set to an invalid non-positive value.")
    return ring.place(draft.topics_placed, range(count), factor)


def _chosen_placement(draft: Draft, new: NewTopic) -> Placement:
    for name, value in (("replication factor", new.replication_factor), ("numPartitions", new.partitions)):
        if value != USE_DEFAULT:
            raise Refusal(
                ErrorCode.INVALID_REQUEST, f"A manual partition assignment was specified, but {name} was not set to -1."
            )
    chosen: dict[int, tuple[int, ...]] = {}
    for index, replicas in new.assignments:
        if index in chosen:
            raise Refusal(
                ErrorCode.INVALID_REPLICA_ASSIGNMENT,
                f"Found multiple manual partition assignments for partition {index}",
            )
        check_assignment(draft.brokers, replicas, len(new.assignments[0][1]))
        chosen[index] = tuple(replicas)
    if any(index not in chosen for index in range(len(chosen))):
        raise Refusal(
            ErrorCode.INVALID_REPLICA_ASSIGNMENT, "partitions should be a consecutive 0-based integer sequence"
        )
    return [chosen[index] for index in range(len(chosen))]


def _add_partitions(draft: Draft, ring: Ring, more: MorePartitions) -> None:
    topic = draft.image.topics.get(more.topic)
    if topic is None:
        raise Refusal(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)
    count = len(topic.partitions)
    if more.count == count:
        raise Refusal(ErrorCode.INVALID_PARTITIONS, f"Topic already has {count} partition(s).")
    if more.count < count:
        raise Refusal(
            ErrorCode.INVALID_PARTITIONS,
            f"The topic {topic.name} currently has {count} partition(s); {more.count} would not be an increase.",
        )
    placement = _placement_of_added(draft, ring, topic, more)
    store_partitions(draft, topic.name, topic.id, count, _first_states(draft, placement, count))


def _placement_of_added(draft: Draft, ring: Ring, topic: Topic, more: MorePartitions) -> Placement:
    first = topic.partitions[0]
    factor = len(first.replicas) - len(first.removing)
    indexes = range(len(topic.partitions), more.count)
    if more.assignments is None:
        start = ring.live.index(first.replicas[0]) if first.replicas[0] in ring.live else 0
        return ring.place(start, indexes, factor)
    if len(more.assignments) != len(indexes):
        raise Refusal(
            ErrorCode.INVALID_REPLICA_ASSIGNMENT,
            f"Attempted to add {len(indexes)} additional partition(s), but only {len(more.assignments)} "
            "assignment(s) were specified.",
        )
    for replicas in more.assignments:
        check_assignment(draft.brokers, replicas, factor)
    return [tuple(replicas) for replicas in more.assignments]


def _first_states(draft: Draft, placement: Placement, first_index: int) -> list[PartitionState]:
    """The states of new partitions. Empty logs are in sync, so every live replica starts in the ISR."""
    states = []
    for index, replicas in enumerate(placement, first_index):
        isr = tuple(filter(draft.is_live, replicas))
        if not isr:
            raise Refusal(
                ErrorCode.INVALID_REPLICA_ASSIGNMENT,
                f"All brokers specified in the manual partition assignment for partition {index} are fenced or in "
                "controlled shutdown.",
            )
        states.append(PartitionState(replicas, isr, leader=isr[0]))
    return states


def store_partitions(draft: Draft, name: str, topic_id: bytes, first_index: int, states: list[PartitionState]) -> None:
    for index, state in enumerate(states, first_index):
        draft.put(records.partition_key(topic_id, index), state)
    draft.put(records.topic_key(topic_id), TopicRecord(name, first_index + len(states)))  # last: it makes them exist
