"""Raises the group's epoch, and works out the target assignment. Kafka's counterpart is `TargetAssignmentBuilder`."""

import msgspec

from odradek.coordinator.groups.modern import RebalanceCaused, topics_hash
from odradek.coordinator.groups.rebalance_history import Client
from odradek.coordinator.groups.streams import assignor
from odradek.coordinator.groups.streams.draft import Draft
from odradek.coordinator.groups.streams.group import NO_OFFSETS, NO_TOPOLOGY
from odradek.coordinator.groups.streams.internal_topics import ConfiguredTopology, configure
from odradek.coordinator.groups.streams.replay import InitialDelayChanged, TopicsChecked
from odradek.wire.messages.streams_group_heartbeat import Status, StatusCode

_STANDBYS, _TAGS = "num.standby.replicas", "rack.aware.assignment.tags"


class InitialDelayOver(msgspec.Struct, frozen=True):
    """The group has waited long enough for more members before its first assignment."""

    group_id: str


def follow_changes(draft: Draft, reason: str | None, clients: tuple[Client, ...]) -> ConfiguredTopology:
    """Raise the epoch if these clients have given a reason, or if the topics or the group's settings have changed.

    Returns the topology as it fits the topics. They are looked at once for each revision of the metadata.
    """
    group, image = draft.group, draft.builder.table.image()
    configured, hashed = group.configured, group.topics_hash
    if configured is None or group.topics_checked_at != image.revision:
        hashed = topics_hash(group.topology.required_topics, image)
        if configured is None or hashed != group.topics_hash:
            configured = configure(group.topology, image)
        draft.observe(TopicsChecked(group.id, image.revision, configured))
    validated_epoch = NO_TOPOLOGY.epoch if configured.problem else group.topology.epoch
    configs = {_STANDBYS: str(draft.settings[f"streams.{_STANDBYS}"])}
    if tags := draft.settings[f"streams.{_TAGS}"]:
        configs[_TAGS] = ",".join(tags)
    clients = clients if reason else ()
    if (hashed, validated_epoch) != (group.topics_hash, group.validated_epoch):
        reason = reason or "a topic of the topology changed"
    if configs != group.assignment_configs:
        reason = reason or "the group's settings changed"
    if reason:
        draft.put_epoch(group.epoch + 1, hashed, validated_epoch, configs)
        draft.change(RebalanceCaused(group.id, reason, draft.builder.now.ms, clients))
    return configured


def raise_epoch(draft: Draft, reason: str, clients: tuple[Client, ...] = ()) -> None:
    group = draft.group
    draft.put_epoch(group.epoch + 1, group.topics_hash, group.validated_epoch, group.assignment_configs)
    draft.change(RebalanceCaused(group.id, reason, draft.builder.now.ms, clients))
    if not group.members:
        draft.put_assignment_epoch(draft.group.epoch, 0)


def start_initial_delay(draft: Draft) -> None:
    """Let instances that start together join before the first assignment, so that no state is built in vain."""
    delay_ms = draft.settings["streams.initial.rebalance.delay.ms"]
    if delay_ms and not draft.group.is_in_initial_delay:
        draft.change(InitialDelayChanged(draft.group.id, is_running=True))
        draft.builder.schedule(InitialDelayOver(draft.group.id), delay_ms)


def end_initial_delay(draft: Draft) -> None:
    draft.change(InitialDelayChanged(draft.group.id, is_running=False))
    if draft.group.members and draft.group.configured is not None:
        update_target(draft, draft.group.configured)


def update_target(draft: Draft, configured: ConfiguredTopology) -> Status | None:
    """Work out a new target if the epoch has risen. Returns the status that says why it must wait, if it must."""
    group, now_ms = draft.group, draft.builder.now.ms
    if group.is_in_initial_delay:
        return _delayed("initial rebalance delay")
    if group.assignment_epoch >= group.epoch:
        return None
    if 0 <= now_ms - group.assigned_at_ms < draft.settings["streams.assignment.interval.ms"]:
        return _delayed("assignment interval")
    candidates = [
        assignor.Candidate(id_, each.profile.process_id, each.assigned, group.task_offsets.get(id_, NO_OFFSETS).offsets)
        for id_, each in group.members.items()
    ]
    stateful = {id_ for id_, each in group.topology.subtopologies.items() if each.state_changelog_topics}
    task_counts = {} if configured.problem else configured.task_counts
    standbys = int(group.assignment_configs.get(_STANDBYS, 0))
    for member_id, tasks in assignor.assign(candidates, task_counts, stateful, standbys).items():
        if tasks != group.targets.get(member_id):
            draft.put_target(member_id, tasks)
    draft.put_assignment_epoch(group.epoch, now_ms)  # last, so that a target cut short by a crash is redone
    return None


def _delayed(cause: str) -> Status:
    detail = f"Assignment delayed due to the configured {cause}."
    return Status(status_code=StatusCode.ASSIGNMENT_DELAYED, status_detail=detail)
