"""Decides one partition's leader, ISR and eligible leader replicas (KIP-966), like Kafka's `PartitionChangeBuilder`.

A leader does not move its high watermark while the ISR is below the minimum. So a replica that drops out then still
holds every committed record, and stays electable: those replicas are the ELR.
"""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from odradek.coordinator.controller.draft import Draft
from odradek.coordinator.controller.image import NO_LEADER, PartitionState, Topic


def settle(draft: Draft, topic: Topic, state: PartitionState) -> PartitionState:
    """Bring a state into line with who is alive and with the configs. Settling it again changes nothing."""
    min_isr = draft.min_isr(topic)
    state = with_isr(state, [replica for replica in state.isr if draft.is_live(replica)], min_isr)
    if state.leader not in state.isr:
        state = _elect(draft, topic, state)
    if state.is_reassigning and _can_finish_reassignment(state, min_isr):
        return settle(draft, topic, without_replicas(state, state.removing))
    return state


def settle_topic(draft: Draft, topic: Topic) -> None:
    for index in range(len(topic.partitions)):
        draft.update_partition(topic, index, settle(draft, topic, draft.partition(topic, index)))


def settle_all(draft: Draft) -> None:
    for topic in draft.image.topics.values():
        settle_topic(draft, topic)


def with_isr(state: PartitionState, members: Iterable[int], min_isr: int) -> PartitionState:
    isr = tuple(members)
    if len(isr) >= min(min_isr, len(state.replicas)):
        elr = last_known = tuple[int, ...]()
    else:
        elr, last_known = without(state.elr + state.isr, isr), without(state.last_known_elr, isr)
    if (isr, elr, last_known) == (state.isr, state.elr, state.last_known_elr):
        return state
    return replace(state, isr=isr, elr=elr, last_known_elr=last_known, restarted=without(state.restarted, isr))


def distrust(state: PartitionState, broker_id: int) -> PartitionState:
    """Take a broker out of the ISR and ELR, as it may have lost records that it had acknowledged."""
    if broker_id not in state.isr and broker_id not in state.elr:
        return state
    return replace(
        state,
        isr=without(state.isr, [broker_id]),
        elr=without(state.elr, [broker_id]),
        last_known_elr=(*state.last_known_elr, broker_id),
        restarted=(*state.restarted, broker_id),
    )


def start_afresh(state: PartitionState, isr: tuple[int, ...]) -> PartitionState:
    """Make the first of these replicas' log the truth. The others cut theirs to match, so none stays eligible."""
    return replace(state, leader=isr[0], isr=isr, elr=(), last_known_elr=(), restarted=())


def without_replicas(state: PartitionState, leaving: Collection[int]) -> PartitionState:
    """End a reassignment, forwards or backwards."""
    return replace(
        state,
        replicas=without(state.replicas, leaving),
        isr=without(state.isr, leaving),
        elr=without(state.elr, leaving),
        last_known_elr=without(state.last_known_elr, leaving),
        restarted=without(state.restarted, leaving),
        adding=(),
        removing=(),
    )


def without(replicas: tuple[int, ...], others: Collection[int]) -> tuple[int, ...]:
    return tuple(replica for replica in replicas if replica not in others)


def _elect(draft: Draft, topic: Topic, state: PartitionState) -> PartitionState:
    live = [replica for replica in state.replicas if draft.is_live(replica)]
    for trusted in (state.isr, state.elr):
        for replica in live:
            if replica in trusted:
                return with_isr(replace(state, leader=replica), state.isr or [replica], draft.min_isr(topic))
    # A lone replica has no rival. Among several that nothing vouches for, `recovery.py` compares the logs.
    if live and (len(state.replicas) == 1 or draft.allows_unclean_election(topic)):
        return start_afresh(state, (live[0],))
    return replace(state, leader=NO_LEADER)


def _can_finish_reassignment(state: PartitionState, min_isr: int) -> bool:
    """Whether the new replicas are in sync, and enough stay in sync for writes to go on without the old ones."""
    staying = without(state.replicas, state.removing)
    in_sync = without(state.isr, state.removing)
    return all(replica in in_sync for replica in state.adding) and len(in_sync) >= min(min_isr, len(staying))
