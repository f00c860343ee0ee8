"""Turns a command into changes of the metadata. The commands that only store something are decided here too."""

from typing import assert_never

from odradek.coordinator.ageing import Advance
from odradek.coordinator.controller import (
    adoption,
    brokers,
    commands,
    elections,
    features,
    internal_topics,
    reassignments,
    records,
    tokens,
    topics,
)
from odradek.coordinator.controller.commands import Command, Verdict
from odradek.coordinator.controller.draft import Draft
from odradek.coordinator.controller.image import TOPIC_RESOURCE
from odradek.coordinator.controller.leadership import settle_all, settle_topic
from odradek.wire.errors import ErrorCode, Refusal


def decide(draft: Draft, command: Command) -> list[Verdict]:
    """Write the command's changes into the draft. After a `Refusal` the draft is to be thrown away."""
    match command:
        case commands.CreateTopics():
            return topics.create_topics(draft, command)
        case commands.DeleteTopics():
            return topics.delete_topics(draft, command)
        case commands.CreatePartitions():
            return topics.create_partitions(draft, command)
        case commands.ElectLeaders():
            return elections.elect_leaders(draft, command)
        case commands.Reassign():
            return reassignments.reassign(draft, command)
        case commands.AdoptLogs():
            return adoption.adopt_logs(draft, command)
        case commands.RaiseEpochs():
            adoption.raise_epochs(draft, command)
        case commands.MoveLeader():
            elections.move_leader(draft, command)
        case commands.CreateInternalTopic():
            internal_topics.create_internal_topic(draft, command)
        case commands.LeaveIsr():
            brokers.leave_isr(draft, command)
        case commands.UnregisterBroker():
            brokers.unregister(draft, command)
        case commands.UpdateFeatures():
            features.update_features(draft, command)
        case commands.SetTokenExpiry():
            tokens.set_expiry(draft, command)
        case commands.SetConfigs():
            _set_configs(draft, command)
        case commands.SetExtras():
            _set_extras(draft, command)
        case commands.AdvanceClock():
            _advance_clock(draft, command)
        case commands.CatchUp():
            pass
        case _:
            assert_never(command)
    return []


def take_over(draft: Draft) -> None:
    """A new controller's first act: start a term in the history, and then tidy up."""
    draft.put(records.HISTORY, draft.image.history.next_term(draft.image.revision, draft.now_ms))
    tidy_up(draft)


def tidy_up(draft: Draft) -> None:
    """Finish what the last controller left half done, or did under other settings."""
    topics.delete_leftovers(draft)
    settle_all(draft)
    internal_topics.grow_internal_topics(draft)


def announce(draft: Draft, controller_id: int, epoch: int) -> None:
    draft.put(records.CONTROLLER, records.ControllerRecord(controller_id, epoch))


def _set_configs(draft: Draft, command: commands.SetConfigs) -> None:
    topic = draft.image.topics.get(command.name) if command.resource_type == TOPIC_RESOURCE else None
    if command.resource_type == TOPIC_RESOURCE and topic is None:
        raise Refusal(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, f"The topic '{command.name[:1000]}' does not exist.")
    before = draft.overrides(command.resource_type, command.name)
    merged = command.values if command.replace else {**before, **command.values}
    after = {name: value for name, value in merged.items() if value is not None}
    if command.expected not in (None, before) and after != before:
        raise Refusal(ErrorCode.INVALID_UPDATE_VERSION, "The configs were changed by somebody else meanwhile.")
    was_unclean = topic and draft.allows_unclean_election(topic)
    draft.put_overrides(command.resource_type, command.name, after)
    if topic and (was_unclean or not (draft.policy.defers_unclean_election and draft.allows_unclean_election(topic))):
        settle_topic(draft, topic)  # a lower minimum ISR ends the ELR; unclean election revives partitions


def _set_extras(draft: Draft, command: commands.SetExtras) -> None:
    if "/" in command.section:
        raise Refusal(ErrorCode.INVALID_REQUEST, "The name of a section cannot hold a slash.")
    section = draft.image.extras.get(command.section, {})
    for key, value in command.values.items():
        if section.get(key) != value:
            draft.changes[records.extra_key(command.section, key)] = value


def _advance_clock(draft: Draft, command: commands.AdvanceClock) -> None:
    if command.step_ms < 0:
        raise Refusal(ErrorCode.INVALID_REQUEST, "The clock cannot go backwards.")
    advances = draft.image.ageing.advances
    if command.token and command.token in draft.image.ageing.tokens:
        return
    ends: dict[bytes, dict[int, int]] = {}
    for (topic_id, index), end in command.ends.items():
        if end:
            ends.setdefault(topic_id, {})[index] = end
    # The list stays sorted by time, even if this controller's clock is behind the last one's.
    at_ms = max(draft.now_ms, advances[-1].at_ms) if advances else draft.now_ms
    draft.put(records.advance_key(len(advances)), Advance(command.step_ms, at_ms, ends, command.token))
    # A token that has been expired for a whole interval would have met a check meanwhile.
    tokens.remove_expired(draft, command.step_ms - draft.policy.token_check_interval_ms)
