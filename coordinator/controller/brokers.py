"""Registers, unfences, fences and forgets brokers. Kafka's counterpart is `ClusterControlManager`."""

from msgspec.structs import replace

from odradek.coordinator.controller import records
from odradek.coordinator.controller.commands import LeaveIsr, UnregisterBroker
from odradek.coordinator.controller.draft import Draft
from odradek.coordinator.controller.image import BrokerInfo
from odradek.coordinator.controller.internal_topics import grow_internal_topics
from odradek.coordinator.controller.leadership import distrust, settle, settle_all, with_isr, without
from odradek.wire.errors import ErrorCode, Refusal

PRODUCER_ID_BLOCK = 1000


def register(draft: Draft, newcomer: BrokerInfo, clean_shutdown_epoch: int) -> int:
    """Register a new incarnation of a broker and return its epoch. The last one ends first."""
    previous = draft.brokers.get(newcomer.id)
    if previous and previous.incarnation == newcomer.incarnation:
        return previous.epoch
    broker = draft.brokers[newcomer.id] = replace(newcomer, epoch=draft.image.revision + 1, fenced=True)
    if previous:
        kept_its_data = clean_shutdown_epoch == previous.epoch
        for topic, index, state in draft.partitions():
            if broker.id in state.replicas:
                state = state if kept_its_data else distrust(state, broker.id)
                draft.update_partition(topic, index, settle(draft, topic, state))
    draft.put_broker(broker)  # last, so that the new incarnation never inherits the trust placed in the old
    return broker.epoch


def check_epoch(broker: BrokerInfo | None, epoch: int) -> BrokerInfo:
    """Refuse a message from another incarnation than the current one (KIP-380)."""
    if broker is None or broker.epoch != epoch:
        raise Refusal(ErrorCode.STALE_BROKER_EPOCH)
    return broker


def fence(draft: Draft, broker_id: int, epoch: int) -> None:
    """Move leaderships away from a broker that is dead or about to stop, and take it out of every ISR."""
    broker = check_epoch(draft.brokers.get(broker_id), epoch)
    if not broker.fenced:
        draft.brokers[broker_id] = replace(broker, fenced=True)
        settle_all(draft)
        draft.put_broker(draft.brokers[broker_id])


def unfence(draft: Draft, broker_id: int, epoch: int) -> None:
    """Let a broker lead what was waiting for it. It joins the other ISRs when their leaders see it catch up."""
    broker = check_epoch(draft.brokers.get(broker_id), epoch)
    if broker.fenced:
        draft.put_broker(replace(broker, fenced=False))
        settle_all(draft)
        grow_internal_topics(draft)


def unregister(draft: Draft, command: UnregisterBroker) -> None:
    """Forget a broker. It stays among the replicas, but a broker that brings its id again is not trusted with them."""
    broker = draft.brokers.get(command.broker_id)
    if broker is None or broker.epoch != command.epoch:
        return
    if broker.id == draft.image.controller_id:  # the others find the controller through its registration
        raise Refusal(ErrorCode.INVALID_REQUEST, f"Broker {broker.id} is the controller. Stop it first.")
    del draft.brokers[broker.id]
    for topic, index, state in draft.partitions():
        if broker.id in state.replicas:
            draft.update_partition(topic, index, settle(draft, topic, distrust(state, broker.id)))
    draft.delete(records.broker_key(broker.id))


def leave_isr(draft: Draft, command: LeaveIsr) -> None:
    for topic_id, index in command.partitions:
        topic = draft.image.topics_by_id.get(topic_id)
        if topic is None or not 0 <= index < len(topic.partitions):
            continue
        state = draft.partition(topic, index)
        if command.lost_data:
            state = distrust(state, command.broker_id)
        elif others := without(state.isr, [command.broker_id]):
            state = with_isr(state, others, draft.min_isr(topic))
        # The broker keeps its epoch, so only a new leader epoch voids the fetches and ISR proposals still on their
        # way that vouch for the lost records. It also keeps a lone leader from writing their offsets twice in one.
        rewinds = command.lost_data and command.broker_id in state.replicas
        draft.update_partition(topic, index, settle(draft, topic, state), new_leader_epoch=rewinds)


def allocate_producer_ids(draft: Draft, broker_id: int, epoch: int) -> range:
    """Reserve a block of producer ids. It is stored before it is handed out, so no id is ever given twice."""
    check_epoch(draft.brokers.get(broker_id), epoch)
    block = range(draft.image.next_producer_id, draft.image.next_producer_id + PRODUCER_ID_BLOCK)
    draft.put(records.NEXT_PRODUCER_ID, block.stop)
    return block
