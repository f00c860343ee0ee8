"""The coordinators' topics: made on first use, and given more replicas as a small cluster grows."""

from odradek.coordinator.controller.commands import CreateInternalTopic, NewTopic
from odradek.coordinator.controller.draft import Draft
from odradek.coordinator.controller.image import TOPIC_RESOURCE, Topic
from odradek.coordinator.controller.placement import Ring
from odradek.coordinator.controller.policy import InternalTopicPolicy
from odradek.coordinator.controller.reassignments import start_reassignment
from odradek.coordinator.controller.topics import create_topic
from odradek.wire.errors import ErrorCode, Refusal

_MIN_ISR = "min.insync.replicas"


def create_internal_topic(draft: Draft, command: CreateInternalTopic) -> None:
    """Create a coordinator's topic. With too few brokers it is refused rather than made weaker (KIP-115)."""
    policy = draft.policy.internal_topics.get(command.name)
    if policy is None:
        raise Refusal(ErrorCode.INVALID_REQUEST, f"{command.name!r} is not an internal topic.")
    if command.name in draft.image.topics:
        return
    ring = Ring(draft.brokers)
    factor = policy.replication_factor
    if policy.starts_small:
        factor = max(1, min(factor, len(ring.live)))
    configs = dict(policy.configs)
    if policy.min_isr is not None:
        configs[_MIN_ISR] = str(min(policy.min_isr, factor) if policy.min_isr_follows else policy.min_isr)
    create_topic(draft, ring, NewTopic(command.name, policy.partitions, factor, configs, id=command.id))


def grow_internal_topics(draft: Draft) -> None:
    for name, policy in draft.policy.internal_topics.items():
        if (topic := draft.image.topics.get(name)) and policy.grows:
            _raise_min_isr(draft, topic, policy)
            _add_replicas(draft, topic, policy)


def _add_replicas(draft: Draft, topic: Topic, policy: InternalTopicPolicy) -> None:
    ring = Ring({broker.id: broker for broker in draft.brokers.values() if not broker.fenced})
    for index in range(len(topic.partitions)):
        state = draft.partition(topic, index)
        if len(state.replicas) < policy.replication_factor and not state.is_reassigning:
            start_reassignment(draft, topic, index, ring.fill(state.replicas, index, policy.replication_factor))


def _raise_min_isr(draft: Draft, topic: Topic, policy: InternalTopicPolicy) -> None:
    """Raise the minimum ISR once every partition has its new replicas in sync, so that no write is refused."""
    if policy.min_isr is None or not policy.min_isr_follows:
        return
    states = (draft.partition(topic, index) for index in range(len(topic.partitions)))
    min_isr = min(policy.min_isr, *(len(state.replicas) - len(state.adding) for state in states))
    if min_isr > draft.min_isr(topic):
        overrides = {**draft.overrides(TOPIC_RESOURCE, topic.name), _MIN_ISR: str(min_isr)}
        draft.put_overrides(TOPIC_RESOURCE, topic.name, overrides)
