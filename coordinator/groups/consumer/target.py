"""Raises the group's epoch, and works out the target assignment. Kafka's counterpart is `TargetAssignmentBuilder`."""

import msgspec

from odradek.coordinator.controller.image import MetadataImage
from odradek.coordinator.groups.consumer.assignors import ASSIGNORS, Subscriber
from odradek.coordinator.groups.consumer.draft import Draft
from odradek.coordinator.groups.consumer.group import NO_PROFILE, ConsumerGroup
from odradek.coordinator.groups.consumer.records import (
    ConsumerGroupMemberMetadataValue,
    ConsumerGroupRegularExpressionValue,
)
from odradek.coordinator.groups.consumer.replay import PatternMatched, TopicsChecked
from odradek.coordinator.groups.modern import RebalanceCaused, existing_topics, topics_hash
from odradek.coordinator.groups.rebalance_history import Client, clients_of


class Matches(msgspec.Struct, frozen=True):
    """The topics that a pattern matched at one revision of the metadata. Matching is slow, and done outside."""

    pattern: str
    topics: frozenset[str]
    revision: int


def update_member(
    draft: Draft, member_id: str, profile: ConsumerGroupMemberMetadataValue, matches: Matches | None = None
) -> bool:
    """Store what a member says of itself, and raise the epoch if need be. Returns if it subscribed anew."""
    known = draft.group.members.get(member_id)
    reason, has_new_topics = None, False
    if known is None or known.profile != profile or matches is not None:
        assignors = draft.builder.settings["group.consumer.assignors"]
        topics, assignor = draft.group.topics_of(known) if known else frozenset(), draft.group.assignor(assignors)
        has_new_topics = _is_new_subscription(draft.group, known.profile if known else NO_PROFILE, profile)
        if known is None or known.profile != profile:
            draft.put_profile(member_id, profile)
            forget_unused_patterns(draft)
        if matches is not None and matches.pattern == profile.subscribed_topic_regex and _put_matches(draft, matches):
            reason = f"the topics that match {matches.pattern} changed"
        has_new_topics |= draft.group.topics_of(draft.group.members[member_id]) != topics
        if has_new_topics and not (known and known.profile == profile):
            reason = f"{member_id} changed its subscription" if known else f"{member_id} joined"
        elif draft.group.assignor(assignors) != assignor:
            reason = f"{member_id} asked for another assignor"
    if reason:
        raise_epoch(draft, reason, clients_of([profile]))
    elif reason := _check_topics(draft):
        raise_epoch(draft, reason)
    return has_new_topics or (known is not None and known.pattern != draft.group.members[member_id].pattern)


def raise_epoch(draft: Draft, reason: str, clients: tuple[Client, ...] = ()) -> None:
    draft.put_epoch(draft.group.epoch + 1, _topics_hash(draft.group, draft.builder.table.image()))
    draft.builder.changes.append(RebalanceCaused(draft.group.id, reason, draft.builder.now.ms, clients))
    if not draft.group.members:
        draft.put_assignment_epoch(draft.group.epoch, 0)


def adopt_topics(draft: Draft) -> None:
    """Record the subscribed topics as they are, without raising the epoch."""
    draft.put_epoch(draft.group.epoch, _topics_hash(draft.group, draft.builder.table.image()))


def forget_unused_patterns(draft: Draft) -> None:
    for pattern in [pattern for pattern in draft.group.matches if pattern not in draft.group.pattern_users]:
        draft.put_matches(pattern, None)


def follow_topics(draft: Draft) -> None:
    """Raise the epoch if a subscribed topic has changed."""
    if reason := _check_topics(draft):
        raise_epoch(draft, reason)


def is_target_due(draft: Draft) -> bool:
    """Return whether to assign now.

    Waiting out the assignment interval serves many joins with one target (KIP-1263).
    """
    group, builder = draft.group, draft.builder
    if group.assignment_epoch == group.epoch:
        return False
    interval_ms: int = builder.table.settings_of(group.id)["consumer.assignment.interval.ms"]
    return not 0 <= builder.now.ms - group.assigned_at_ms < interval_ms


def update_target(draft: Draft) -> None:
    if not is_target_due(draft):
        return
    group, builder = draft.group, draft.builder
    topics = {topic.name: topic for topic in existing_topics(group.subscribed_topics(), builder.table.image())}
    ids: dict[frozenset[str], frozenset[bytes]] = {}
    subscribers = []
    for member in group.members.values():
        names = group.topics_of(member)
        if names not in ids:
            ids[names] = frozenset(topics[name].id for name in names if name in topics)
        target = group.targets.get(member.id, frozenset())
        subscribers.append(Subscriber(member.id, member.profile.instance_id, ids[names], target))
    assign = ASSIGNORS[group.assignor(builder.settings["group.consumer.assignors"])]
    shares = assign(subscribers, {topic.id: len(topic.partitions) for topic in topics.values()})
    for member_id, share in shares.items():
        if frozenset(share) != group.targets.get(member_id):
            draft.put_target(member_id, frozenset(share))
    draft.put_assignment_epoch(group.epoch, builder.now.ms)  # last, so that a target cut short by a crash is redone


def _is_new_subscription(
    group: ConsumerGroup, old: ConsumerGroupMemberMetadataValue, new: ConsumerGroupMemberMetadataValue
) -> bool:
    """Return whether the subscription has changed.

    Even if it comes to the same topics. A pattern that the group has yet to match counts by what it matches.
    """
    pattern = new.subscribed_topic_regex or ""
    has_new_pattern = pattern != (old.subscribed_topic_regex or "") and (not pattern or pattern in group.matches)
    return has_new_pattern or new.subscribed_topic_names != old.subscribed_topic_names


def _put_matches(draft: Draft, matches: Matches) -> bool:
    """Returns whether the pattern has gained or lost a topic."""
    draft.builder.changes.append(PatternMatched(draft.group.id, matches.pattern, matches.revision))
    before = draft.group.matches.get(matches.pattern)
    if before == matches.topics:
        return False
    value = ConsumerGroupRegularExpressionValue(
        topics=sorted(matches.topics), version=matches.revision, timestamp=draft.builder.now.ms
    )
    draft.put_matches(matches.pattern, value)
    return bool(before or matches.topics)


def _check_topics(draft: Draft) -> str | None:
    """Return a reason to raise the epoch if a subscribed topic changed.

    Looks once for each revision of the metadata.
    """
    group, image = draft.group, draft.builder.table.image()
    if group.topics_checked_at == image.revision:
        return None
    draft.builder.changes.append(TopicsChecked(group.id, image.revision))
    return None if _topics_hash(group, image) == group.topics_hash else "a subscribed topic changed"


def _topics_hash(group: ConsumerGroup, image: MetadataImage) -> int:
    return topics_hash(group.subscribed_topics(), image)
