"""A leader's proposals to change its ISR (KIP-497)."""

from typing import NamedTuple

from odradek.coordinator.controller.brokers import check_epoch
from odradek.coordinator.controller.draft import Draft
from odradek.coordinator.controller.image import PartitionState
from odradek.coordinator.controller.internal_topics import grow_internal_topics
from odradek.coordinator.controller.leadership import settle, with_isr
from odradek.wire.errors import ErrorCode

UNKNOWN_BROKER_EPOCH = -1


class IsrProposal(NamedTuple):
    topic_id: bytes
    partition: int
    leader_epoch: int
    partition_epoch: int
    members: list[tuple[int, int]]  # (broker id, the broker epoch that the leader saw in its fetch)


def alter_isr(draft: Draft, leader_id: int, broker_epoch: int, proposals: list[IsrProposal]) -> list[ErrorCode]:
    check_epoch(draft.brokers.get(leader_id), broker_epoch)
    codes = [_alter(draft, leader_id, proposal) for proposal in proposals]
    topics = (draft.image.topics_by_id.get(proposal.topic_id) for proposal in proposals)
    if any(topic and topic.is_internal for topic in topics):
        grow_internal_topics(draft)
    return codes


def _alter(draft: Draft, leader_id: int, proposal: IsrProposal) -> ErrorCode:
    topic = draft.image.topics_by_id.get(proposal.topic_id)
    if topic is None:
        return ErrorCode.UNKNOWN_TOPIC_ID
    if not 0 <= proposal.partition < len(topic.partitions):
        return ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
    state = draft.partition(topic, proposal.partition)
    if code := _check_epochs(state, leader_id, proposal):
        return code
    code = _check_members(draft, state, proposal)
    if not code:
        isr = [broker_id for broker_id, _ in proposal.members]
        state = settle(draft, topic, with_isr(state, isr, draft.min_isr(topic)))
    # A refusal uses up the epoch too. Otherwise a delayed copy of the proposal could still be accepted, after the
    # leader had stopped waiting for the replica that it names.
    draft.update_partition(topic, proposal.partition, state, new_partition_epoch=True)
    return code


def _check_epochs(state: PartitionState, leader_id: int, proposal: IsrProposal) -> ErrorCode:
    if proposal.leader_epoch > state.leader_epoch or proposal.partition_epoch > state.partition_epoch:
        return ErrorCode.NOT_CONTROLLER  # the leader has heard from a later one
    if proposal.leader_epoch < state.leader_epoch:
        return ErrorCode.FENCED_LEADER_EPOCH
    if leader_id != state.leader:
        return ErrorCode.INVALID_REQUEST
    if proposal.partition_epoch < state.partition_epoch:
        return ErrorCode.INVALID_UPDATE_VERSION
    return ErrorCode.NONE


def _check_members(draft: Draft, state: PartitionState, proposal: IsrProposal) -> ErrorCode:
    members = dict(proposal.members)
    if len(members) < len(proposal.members) or state.leader not in members or not members.keys() <= {*state.replicas}:
        return ErrorCode.INVALID_REQUEST
    for broker_id, epoch in members.items():
        if broker_id in state.isr:
            continue  # a restart or a fencing would have removed it, and raised the partition epoch
        # What caught up may have been an earlier incarnation of a broker that has since come back empty (KIP-903).
        if not draft.is_live(broker_id) or epoch not in (UNKNOWN_BROKER_EPOCH, draft.brokers[broker_id].epoch):
            return ErrorCode.INELIGIBLE_REPLICA
    return ErrorCode.NONE
