"""Elections that somebody asks for. Those that a broker's death or return causes are in `leadership.py`."""

from msgspec.structs import replace

from odradek.coordinator.controller.commands import ElectLeaders, MoveLeader, Verdict
from odradek.coordinator.controller.draft import Draft
from odradek.coordinator.controller.image import NO_LEADER, Topic
from odradek.coordinator.controller.leadership import settle, start_afresh
from odradek.wire.errors import ErrorCode, Refusal


def elect_leaders(draft: Draft, command: ElectLeaders) -> list[Verdict]:
    elect = _elect_anyone if command.unclean else _elect_preferred
    partitions = command.partitions
    if partitions is None:
        partitions = [(topic.name, index) for topic, index, _ in draft.partitions()]
    verdicts = []
    for name, index in partitions:
        try:
            code = elect(draft, _find(draft, name, index), index)
        except Refusal as refusal:
            verdicts.append(Verdict.refused(refusal, name, index))
        else:
            if code != ErrorCode.ELECTION_NOT_NEEDED or command.partitions is not None:
                verdicts.append(Verdict(name, index, code))
    return verdicts


def move_leader(draft: Draft, command: MoveLeader) -> None:
    topic = _find(draft, command.topic, command.index)
    state = draft.partition(topic, command.index)
    if command.broker_id not in state.isr:
        raise Refusal(
            ErrorCode.ELIGIBLE_LEADERS_NOT_AVAILABLE,
            f"Broker {command.broker_id} is not in the ISR of {topic.name}-{command.index}: {list(state.isr)}",
        )
    draft.update_partition(topic, command.index, replace(state, leader=command.broker_id))


def _elect_preferred(draft: Draft, topic: Topic, index: int) -> ErrorCode:
    state = draft.partition(topic, index)
    if state.leader == state.replicas[0]:
        return ErrorCode.ELECTION_NOT_NEEDED
    if state.replicas[0] not in state.isr:
        return ErrorCode.PREFERRED_LEADER_NOT_AVAILABLE
    draft.update_partition(topic, index, replace(state, leader=state.replicas[0]))
    return ErrorCode.NONE


def _elect_anyone(draft: Draft, topic: Topic, index: int) -> ErrorCode:
    state = draft.partition(topic, index)
    if state.leader != NO_LEADER:
        return ErrorCode.ELECTION_NOT_NEEDED
    survivor = next(filter(draft.is_live, state.replicas), None)
    if survivor is None:
        return ErrorCode.ELIGIBLE_LEADERS_NOT_AVAILABLE
    draft.update_partition(topic, index, settle(draft, topic, start_afresh(state, (survivor,))))
    return ErrorCode.NONE


def _find(draft: Draft, name: str, index: int) -> Topic:
    topic = draft.image.topics.get(name)
    if topic is None:
        raise Refusal(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, f"No such topic as {name[:1000]}")
    if not 0 <= index < len(topic.partitions):
        raise Refusal(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, f"No such partition as {name}-{index}")
    return topic
