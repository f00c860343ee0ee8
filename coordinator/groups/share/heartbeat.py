"""ShareGroupHeartbeat: the one request by which a member joins, stays, changes its subscription and leaves.

A partition is assigned only once it has state. So the first member of a new group gets nothing when it joins, and its
partitions at its next heartbeat.
"""

from msgspec.structs import replace

from odradek.coordinator.groups.modern import (
    JOIN_EPOCH,
    LEAVE_EPOCH,
    Partition,
    by_topic,
    existing_topics,
    refuse_blank,
    topics_hash,
)
from odradek.coordinator.groups.outcome_builder import Caller, OutcomeBuilder
from odradek.coordinator.groups.sessions import Contact
from odradek.coordinator.groups.share import state_partitions
from odradek.coordinator.groups.share.assignor import assign
from odradek.coordinator.groups.share.draft import Draft
from odradek.coordinator.groups.share.group import Member
from odradek.coordinator.groups.share.records import ShareGroupMemberMetadataValue
from odradek.coordinator.groups.share.replay import TopicsChecked
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.share_group_heartbeat import (
    Assignment,
    ShareGroupHeartbeatRequest,
    ShareGroupHeartbeatResponse,
    TopicPartitions,
)


def check_request(request: ShareGroupHeartbeatRequest) -> None:
    """Refuse a request that is wrong whatever state the group is in."""
    refuse_blank(MemberId=request.member_id, GroupId=request.group_id, RackId=request.rack_id)
    if request.member_epoch == JOIN_EPOCH and not request.subscribed_topic_names:
        raise Refusal(ErrorCode.INVALID_REQUEST, "SubscribedTopicNames must be set in first request.")
    if request.member_epoch < LEAVE_EPOCH:
        raise Refusal(ErrorCode.INVALID_REQUEST, "MemberEpoch is invalid.")


def heartbeat(
    builder: OutcomeBuilder, request: ShareGroupHeartbeatRequest, caller: Caller
) -> ShareGroupHeartbeatResponse:
    """Handle a request that has passed `check_request`."""
    draft = Draft.of(builder, request.group_id, create=request.member_epoch == JOIN_EPOCH)
    if request.member_epoch == LEAVE_EPOCH:
        draft.remove_member(draft.group.member(request.member_id), f"{request.member_id} left")
        return ShareGroupHeartbeatResponse(member_id=request.member_id, member_epoch=LEAVE_EPOCH)
    before, group_epoch = _admit(draft, request), draft.group.epoch
    _update_member(draft, before, _profile(before.profile, request, caller))
    lacking = _follow_topics(draft, has_new_epoch=draft.group.epoch != group_epoch)
    _update_targets(draft)
    member = _reconcile(draft, before.id, has_new_epoch=draft.group.epoch != group_epoch)
    if lacking:
        state_partitions.initialize_new(draft, lacking)
    keep_alive(builder, request.group_id, member, caller.contact)
    response = ShareGroupHeartbeatResponse(
        member_id=member.id,
        member_epoch=member.epoch,
        heartbeat_interval_ms=builder.table.settings_of(request.group_id)["share.heartbeat.interval.ms"],
    )
    # A client sends its subscription when it joins and after any error, when it cannot know what it has missed.
    if request.subscribed_topic_names is not None or member.assigned != before.assigned:
        topics = by_topic(member.assigned)
        response.assignment = Assignment(
            topic_partitions=[TopicPartitions(topic_id=id_, partitions=topics[id_]) for id_ in topics]
        )
    return response


def keep_alive(builder: OutcomeBuilder, group_id: str, member: Member, contact: Contact) -> None:
    builder.keep_alive(group_id, member.id, builder.table.settings_of(group_id)["share.session.timeout.ms"], contact)


def _admit(draft: Draft, request: ShareGroupHeartbeatRequest) -> Member:
    """Return the member, or a new one. The epoch before its own will do, as it may have missed one answer."""
    group, max_size = draft.group, draft.builder.settings["group.share.max.size"]
    if request.member_id not in group.members and len(group.members) >= max_size:
        message = f"The share group has reached its maximum capacity of {max_size} members."
        raise Refusal(ErrorCode.GROUP_MAX_SIZE_REACHED, message)
    if request.member_epoch == JOIN_EPOCH:
        return group.members.get(request.member_id) or Member(id=request.member_id)
    member = group.member(request.member_id)
    if request.member_epoch not in (member.epoch, member.previous_epoch):
        message = f"The member's epoch is {member.epoch}, not {request.member_epoch}. It has to join again."
        raise Refusal(ErrorCode.FENCED_MEMBER_EPOCH, message)
    return member


def _profile(
    old: ShareGroupMemberMetadataValue, request: ShareGroupHeartbeatRequest, caller: Caller
) -> ShareGroupMemberMetadataValue:
    names = request.subscribed_topic_names
    return ShareGroupMemberMetadataValue(
        rack_id=request.rack_id or old.rack_id,
        client_id=caller.contact.client_id,
        client_host=caller.client_host,
        subscribed_topic_names=old.subscribed_topic_names if names is None else sorted(set(names)),
    )


def _update_member(draft: Draft, member: Member, profile: ShareGroupMemberMetadataValue) -> None:
    if profile == member.profile:
        return
    verb = "changed its subscription" if member.id in draft.group.members else "joined"
    draft.put_profile(member.id, profile)
    if profile.subscribed_topic_names != member.profile.subscribed_topic_names:
        draft.raise_epoch(f"{member.id} {verb}", [draft.group.members[member.id]])


def _follow_topics(draft: Draft, *, has_new_epoch: bool) -> list[Partition]:
    """Raise the epoch if there is something new to assign, and return the partitions that lack state."""
    group = draft.group
    is_waiting = group.partitions.initializing or group.partitions.deleting
    if group.topics_checked_at == draft.image.revision and not has_new_epoch and not is_waiting:
        return []
    draft.builder.changes.append(TopicsChecked(group.id, draft.image.revision))
    lacking = state_partitions.uninitialized(draft)
    if not has_new_epoch:
        if topics_hash(group.subscribed_topics(), draft.image) != group.topics_hash:
            draft.raise_epoch("a subscribed topic changed")
        elif group.assignment_epoch >= group.epoch and _has_unassigned(draft):
            draft.raise_epoch("new partitions are ready")
        elif not group.partitions.initializing.isdisjoint(lacking):
            # The higher epoch fences the earlier request, which may yet arrive and would start the partition afresh.
            draft.raise_epoch("the share coordinator is asked again")
    return lacking


def _has_unassigned(draft: Draft) -> bool:
    group = draft.group
    subscribed = {topic.id for topic in existing_topics(group.subscribed_topics(), draft.image)}
    return any(
        topic_id in subscribed for topic_id, _ in group.partitions.initialized.difference(*group.targets.values())
    )


def _update_targets(draft: Draft) -> None:
    """Assign, unless the last time was too recent. Waiting serves many joins with one assignment (KIP-1263)."""
    group, now = draft.group, draft.builder.now
    if group.assignment_epoch >= group.epoch:
        return
    if 0 <= now.ms - group.assigned_at_ms < draft.builder.table.settings_of(group.id)["share.assignment.interval.ms"]:
        return
    subscriptions = {member.id: _topic_ids(draft, member) for member in group.members.values()}
    for member_id, share in assign(subscriptions, by_topic(group.partitions.initialized), group.targets).items():
        if frozenset(share) != group.targets.get(member_id):
            draft.put_target(member_id, frozenset(share))
    draft.put_assignment_epoch(now.ms)  # last, so that an assignment cut short by a crash is redone


def _reconcile(draft: Draft, member_id: str, *, has_new_epoch: bool) -> Member:
    """Give the member its target at once. It loses a topic that it has left even if the target is yet to follow."""
    group = draft.group
    before = member = group.members[member_id]
    if member.epoch != group.assignment_epoch:
        member = replace(member, epoch=group.assignment_epoch, previous_epoch=member.epoch)
    elif not has_new_epoch:
        return member
    topic_ids = _topic_ids(draft, member)
    member = replace(member, assigned=frozenset(one for one in group.targets.get(member_id, ()) if one[0] in topic_ids))
    if member != before:
        draft.put_assignment(member)
    return member


def _topic_ids(draft: Draft, member: Member) -> set[bytes]:
    return {topic.id for topic in existing_topics(member.profile.subscribed_topic_names, draft.image)}
