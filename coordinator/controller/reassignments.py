"""Moving a partition to other brokers (KIP-455).

The new replicas are added first and copy the log. When they are in sync, `leadership.settle` drops the old ones.
"""

from msgspec.structs import replace

from odradek.coordinator.controller.commands import Reassign, Verdict
from odradek.coordinator.controller.draft import Draft
from odradek.coordinator.controller.image import Topic
from odradek.coordinator.controller.leadership import settle, without, without_replicas
from odradek.coordinator.controller.placement import check_assignment
from odradek.wire.errors import ErrorCode, Refusal


def reassign(draft: Draft, command: Reassign) -> list[Verdict]:
    verdicts = []
    for name, index, replicas in command.targets:
        try:
            topic = _find(draft, name, index)
            if replicas is None:
                _cancel(draft, topic, index)
            else:
                check_assignment(draft.brokers, replicas)
                if not command.allow_replication_factor_change:
                    _check_same_factor(draft, topic, index, len(replicas))
                start_reassignment(draft, topic, index, tuple(replicas))
            verdicts.append(Verdict(name, index))
        except Refusal as refusal:
            verdicts.append(Verdict.refused(refusal, name, index))
    return verdicts


def start_reassignment(draft: Draft, topic: Topic, index: int, target: tuple[int, ...]) -> None:
    """Start a move, in place of any under way. A mere change of order needs no copying, and is done at once."""
    state = draft.partition(topic, index)
    removing = without(state.replicas, target)
    adding = without(target, without(state.replicas, state.adding))
    state = replace(state, replicas=target + removing, adding=tuple(sorted(adding)), removing=tuple(sorted(removing)))
    draft.update_partition(topic, index, settle(draft, topic, state))


def _cancel(draft: Draft, topic: Topic, index: int) -> None:
    state = draft.partition(topic, index)
    if not state.is_reassigning:
        raise Refusal(ErrorCode.NO_REASSIGNMENT_IN_PROGRESS)
    reverted = without_replicas(state, state.adding)
    if state.adding and not (reverted.isr or reverted.elr or draft.allows_unclean_election(topic)):
        raise Refusal(
            ErrorCode.INVALID_REPLICA_ASSIGNMENT,
            f"Unable to revert partition assignment for {topic.name}:{index} because it would require an unclean "
            "leader election.",
        )
    draft.update_partition(topic, index, settle(draft, topic, reverted))


def _find(draft: Draft, name: str, index: int) -> Topic:
    topic = draft.image.topics.get(name)
    if topic is None:
        raise Refusal(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, f"Unable to find a topic named {name[:1000]}.")
    if not 0 <= index < len(topic.partitions):
        raise Refusal(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, f"Unable to find partition {name}:{index}.")
    return topic


def _check_same_factor(draft: Draft, topic: Topic, index: int, factor: int) -> None:
    state = draft.partition(topic, index)
    current = len(state.replicas) - len(state.removing)
    if factor != current:
        raise Refusal(
            ErrorCode.INVALID_REPLICATION_FACTOR, f"The replication factor is changed from {current} to {factor}"
        )
