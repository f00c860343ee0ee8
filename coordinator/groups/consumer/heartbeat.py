"""ConsumerGroupHeartbeat: the one request by which a member joins, stays, changes its subscription and leaves.

A field that is null has not changed since the member's last heartbeat, and an answer without an assignment likewise.
"""

from odradek.coordinator.groups.consumer import membership, migration, target
from odradek.coordinator.groups.consumer.draft import Draft
from odradek.coordinator.groups.consumer.group import ConsumerGroup, Member
from odradek.coordinator.groups.consumer.reconcile import reconcile
from odradek.coordinator.groups.consumer.records import ConsumerGroupMemberMetadataValue
from odradek.coordinator.groups.handover import STATIC_LEAVE_EPOCH
from odradek.coordinator.groups.modern import JOIN_EPOCH, LEAVE_EPOCH, Partition, by_topic, refuse_blank
from odradek.coordinator.groups.outcome_builder import Caller, OutcomeBuilder
from odradek.coordinator.groups.settings import BrokerSettings
from odradek.coordinator.groups.table import GroupTable
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.consumer_group_heartbeat import (
    Assignment,
    ConsumerGroupHeartbeatRequest,
    ConsumerGroupHeartbeatResponse,
    TopicPartitions,
)
from odradek.wire.uuids import random_uuid, uuid_text


def heartbeat(
    builder: OutcomeBuilder,
    request: ConsumerGroupHeartbeatRequest,
    caller: Caller,
    matches: target.Matches | Refusal | None = None,
) -> ConsumerGroupHeartbeatResponse:
    """Handle a request that has passed `check_request`.

    A pattern's refusal comes after any about the group or member.
    """
    try:
        draft = _open(builder, request)
    except migration.UnreadableMember as refusal:
        migration.abandon_upgrade(builder, request.group_id)
        return ConsumerGroupHeartbeatResponse(error_code=refusal.code, error_message=refusal.message)
    if request.member_epoch in (LEAVE_EPOCH, STATIC_LEAVE_EPOCH):
        return _leave(draft, request)
    owned = _owned(request)
    member_id = request.member_id or uuid_text(random_uuid(caller.random))  # from version 1 the client picks it
    if request.member_epoch == JOIN_EPOCH:
        _admit(draft, member_id, request.instance_id)
    else:
        _check_epoch(draft.group.member(member_id, request.instance_id), request)
    if isinstance(matches, Refusal):
        raise matches
    before = draft.group.members.get(member_id) or Member(id=member_id)
    has_new_topics = target.update_member(draft, member_id, _profile(before.profile, request, caller), matches)
    target.update_target(draft)
    member = reconcile(draft, member_id, owned, has_new_topics=has_new_topics)
    membership.keep_alive(builder, request.group_id, member, caller.contact)
    must_tell = _is_full(request) or member.assigned.keys() != before.assigned.keys()
    topics = by_topic(member.assigned) if must_tell else {}
    assignment = Assignment(topic_partitions=[TopicPartitions(topic_id=id_, partitions=topics[id_]) for id_ in topics])
    return ConsumerGroupHeartbeatResponse(
        member_id=member_id,
        member_epoch=member.epoch,
        heartbeat_interval_ms=builder.table.settings_of(request.group_id)["consumer.heartbeat.interval.ms"],
        assignment=assignment if must_tell else None,
    )


def check_request(request: ConsumerGroupHeartbeatRequest, version: int, settings: BrokerSettings) -> None:
    """Refuse a request that is wrong whatever state the group is in."""
    may_lack_id = version == 0 and request.member_epoch in (JOIN_EPOCH, STATIC_LEAVE_EPOCH)
    member_id = None if may_lack_id else request.member_id
    refuse_blank(MemberId=member_id, GroupId=request.group_id, InstanceId=request.instance_id, RackId=request.rack_id)
    if error := _validation_error(request):
        raise Refusal(ErrorCode.INVALID_REQUEST, error)
    assignors = settings["group.consumer.assignors"]
    if request.server_assignor not in (None, *assignors):
        message = f"There is no assignor {request.server_assignor}. The broker has: {', '.join(assignors)}."
        raise Refusal(ErrorCode.UNSUPPORTED_ASSIGNOR, message)


def pattern_to_match(table: GroupTable, request: ConsumerGroupHeartbeatRequest) -> str:
    """Return the member's pattern if the metadata has changed since it was last matched, or else nothing."""
    pattern, group = request.subscribed_topic_regex, table.groups.get(request.group_id)
    if request.member_epoch < JOIN_EPOCH:
        return ""
    if not isinstance(group, ConsumerGroup):
        return pattern or ""
    if pattern is None and request.member_id in group.members:
        pattern = group.members[request.member_id].pattern
    return pattern if pattern and group.matched_at.get(pattern) != table.image().revision else ""


def _validation_error(request: ConsumerGroupHeartbeatRequest) -> str | None:
    is_joining = request.member_epoch == JOIN_EPOCH
    if request.member_epoch < STATIC_LEAVE_EPOCH:
        return f"MemberEpoch {request.member_epoch} has no meaning."
    if request.member_epoch == STATIC_LEAVE_EPOCH and request.instance_id is None:
        return "Only a member with an InstanceId can leave for a while."
    if is_joining and request.rebalance_timeout_ms == -1:
        return "A member that joins must send its RebalanceTimeoutMs."
    if is_joining and request.topic_partitions != []:
        return "A member that joins must send an empty list of TopicPartitions."
    if is_joining and request.subscribed_topic_names is None and request.subscribed_topic_regex is None:
        return "A member that joins must send SubscribedTopicNames or SubscribedTopicRegex."
    return None


def _open(builder: OutcomeBuilder, request: ConsumerGroupHeartbeatRequest) -> Draft:
    if request.member_epoch == JOIN_EPOCH:
        return migration.create_or_upgrade(builder, request.group_id)
    return Draft(builder, builder.table.group_of(ConsumerGroup, request.group_id))


def _leave(draft: Draft, request: ConsumerGroupHeartbeatRequest) -> ConsumerGroupHeartbeatResponse:
    member = draft.group.member(request.member_id, request.instance_id)
    if request.member_epoch == STATIC_LEAVE_EPOCH:
        membership.leave_temporarily(draft, member)
    else:
        membership.remove(draft, [member.id], f"{member.id} left")
    return ConsumerGroupHeartbeatResponse(member_id=member.id, member_epoch=request.member_epoch)


def _admit(draft: Draft, member_id: str, instance_id: str | None) -> None:
    """Let a member join. Of two processes with one instance id the first stays, unlike in the classic protocol."""
    group = draft.group
    if instance_id not in group.static_members:
        membership.check_room(draft, member_id)
        return
    old = group.members[group.static_members[instance_id]]
    if old.epoch != STATIC_LEAVE_EPOCH and old.classic is None:
        raise Refusal(ErrorCode.UNRELEASED_INSTANCE_ID, f"The instance id {instance_id} is still in use by {old.id}.")
    membership.take_over(draft, old, member_id)


def _check_epoch(member: Member, request: ConsumerGroupHeartbeatRequest) -> None:
    """Fence a stale epoch.

    The one before will do if the member only missed our answer, and holds only what is its own.
    """
    epoch = request.member_epoch
    if epoch == member.epoch:
        return
    if member.epoch > epoch == member.previous_epoch and request.topic_partitions is not None:
        own = {topic_id: set(indexes) for topic_id, indexes in by_topic(member.assigned).items()}
        if all(
            each.topic_id in own and own[each.topic_id] >= set(each.partitions) for each in request.topic_partitions
        ):
            return
    message = f"The member's epoch is {member.epoch}, not {epoch}. It has to give up its partitions and join again."
    raise Refusal(ErrorCode.FENCED_MEMBER_EPOCH, message)


def _owned(request: ConsumerGroupHeartbeatRequest) -> set[Partition] | None:
    if request.topic_partitions is None:
        return None
    return {(topic.topic_id, index) for topic in request.topic_partitions for index in topic.partitions}


def _is_full(request: ConsumerGroupHeartbeatRequest) -> bool:
    """Return whether the request has every field.

    A client sends every field when it joins and after any error, when it cannot know what it has missed.
    """
    has_subscription = request.subscribed_topic_names is not None or request.subscribed_topic_regex is not None
    return has_subscription and request.rebalance_timeout_ms != -1 and request.topic_partitions is not None


def _profile(
    old: ConsumerGroupMemberMetadataValue, request: ConsumerGroupHeartbeatRequest, caller: Caller
) -> ConsumerGroupMemberMetadataValue:
    names, pattern = request.subscribed_topic_names, request.subscribed_topic_regex
    timeout_ms = request.rebalance_timeout_ms
    return ConsumerGroupMemberMetadataValue(
        instance_id=request.instance_id or old.instance_id,
        rack_id=request.rack_id or old.rack_id,
        client_id=caller.contact.client_id,
        client_host=caller.client_host,
        subscribed_topic_names=old.subscribed_topic_names if names is None else sorted(set(names)),
        subscribed_topic_regex=old.subscribed_topic_regex if pattern is None else pattern,
        rebalance_timeout_ms=old.rebalance_timeout_ms if timeout_ms == -1 else timeout_ms,
        server_assignor=request.server_assignor or old.server_assignor,
        classic_member_metadata=None,
    )
