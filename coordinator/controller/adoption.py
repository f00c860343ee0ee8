"""Makes the metadata fit logs that it has not seen being written: strays, and partitions copied from Kafka."""

from msgspec.structs import replace

from odradek.coordinator.controller import records
from odradek.coordinator.controller.commands import AdoptLogs, RaiseEpochs, Verdict
from odradek.coordinator.controller.draft import Draft
from odradek.coordinator.controller.image import TOPIC_RESOURCE, PartitionState, Topic
from odradek.coordinator.controller.leadership import settle
from odradek.coordinator.controller.topics import MAX_PARTITIONS_PER_REQUEST, check_name_is_free, store_partitions
from odradek.coordinator.coordinators import INTERNAL_TOPICS
from odradek.wire.errors import ErrorCode, Refusal


def adopt_logs(draft: Draft, command: AdoptLogs) -> list[Verdict]:
    """Make the broker the only replica of each partition, and create the topic or the partitions if need be.

    The other replicas' logs have nothing to do with the adopted one. No move is recorded, so they are set aside.
    """
    topic = draft.image.topics.get(command.topic)
    if topic is None:
        check_name_is_free(draft, command.topic)
    known = topic.partitions if topic else []
    count = max(len(known), max(command.last_epochs) + 1)
    if command.topic in INTERNAL_TOPICS:  # the count decides which partition holds a group or a transactional id
        wanted = len(known) or draft.policy.internal_topics[command.topic].partitions
        if count > wanted:
            raise Refusal(ErrorCode.INVALID_PARTITIONS, f"{command.topic} has only {wanted} partitions here.")
        count = wanted
    if count - len(known) > MAX_PARTITIONS_PER_REQUEST:
        raise Refusal(ErrorCode.POLICY_VIOLATION, "Excessively large number of partitions per request.")

    def state_of(index: int) -> PartitionState:
        old = known[index] if index < len(known) else PartitionState((), leader_epoch=-1)
        return PartitionState(
            replicas=(command.broker_id,),
            elr=(command.broker_id,),  # it is fenced, and is elected when it is ready, whatever is added meanwhile
            leader_epoch=max(old.leader_epoch, command.last_epochs.get(index, -1)) + 1,
            partition_epoch=old.partition_epoch + 1,
        )

    topic_id = topic.id if topic else _free_id(draft, command.ids)
    _keep_old_records(draft, command.topic)
    for index in command.last_epochs:
        if index < len(known):
            draft.put(records.partition_key(topic_id, index), state_of(index))
    store_partitions(draft, command.topic, topic_id, len(known), [state_of(at) for at in range(len(known), count)])
    return [Verdict(command.topic, topic_id=topic_id, partitions=count)]


def _free_id(draft: Draft, ids: list[bytes]) -> bytes:
    for topic_id in ids:
        if topic_id not in draft.image.topics_by_id and topic_id not in draft.image.deleted_topics:
            return topic_id
    raise Refusal(ErrorCode.INVALID_REQUEST, "Each of the topic ids is taken.")


def _keep_old_records(draft: Draft, name: str) -> None:
    """Switch retention off, unless the topic sets it. The default could delete the records within minutes."""
    policy = draft.policy.internal_topics.get(name)
    defaults = dict(policy.configs) if policy else {"retention.ms": "-1", "retention.bytes": "-1"}
    draft.put_overrides(TOPIC_RESOURCE, name, {**defaults, **draft.overrides(TOPIC_RESOURCE, name)})


def raise_epochs(draft: Draft, command: RaiseEpochs) -> None:
    if command.next_producer_id > draft.image.next_producer_id:
        draft.put(records.NEXT_PRODUCER_ID, command.next_producer_id)
    for (topic_id, index), last_epoch in command.last_epochs.items():
        topic = draft.image.topics_by_id.get(topic_id)
        if topic and index < len(topic.partitions) and topic.partitions[index].leader_epoch < last_epoch:
            draft.put(records.partition_key(topic_id, index), _in_epoch_after(draft, topic, index, last_epoch))


def _in_epoch_after(draft: Draft, topic: Topic, index: int, last_epoch: int) -> PartitionState:
    """The state in a later epoch than the log's. The ISR is as old as the epoch, so the logs decide who leads."""
    state = topic.partitions[index]
    state = replace(state, isr=(), elr=(), last_known_elr=(), restarted=())
    return replace(settle(draft, topic, state), leader_epoch=last_epoch + 1, partition_epoch=state.partition_epoch + 1)
