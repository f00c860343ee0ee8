"""Collects the description of a group's topology, with its processors and stores, for people to look at (KIP-1331).

Kafka hands descriptions to a plug-in, and has none unless one is configured. This is the one that Kafka ships, which
keeps them in memory. A new coordinator asks a member again.
"""

from odradek.coordinator.groups.outcome_builder import OutcomeBuilder
from odradek.coordinator.groups.streams.draft import Draft
from odradek.coordinator.groups.streams.group import Member, StreamsGroup
from odradek.coordinator.groups.streams.replay import DescriptionReceived, DescriptionRequested
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.streams_group_topology_description_update import (
    NodeType,
    StreamsGroupTopologyDescriptionUpdateRequest,
    TopologyDescription,
    TopologyDescriptionGlobalStore,
    TopologyDescriptionNode,
    TopologyDescriptionSubtopology,
)

PLUG_IN = "group.streams.topology.description.plugin.class"
_FIRST_WAIT_MS, _LONGEST_WAIT_MS = 30_000, 3_600_000


def ask_if_due(draft: Draft, member: Member) -> bool:
    """Return whether to ask this member for the description. One is asked at a time, at growing intervals."""
    group, now_ms = draft.group, draft.builder.now.monotonic_ms
    if not draft.builder.settings[PLUG_IN] or group.description or member.profile.topology_epoch < group.topology.epoch:
        return False
    if group.description_requests:
        wait_ms = min(_FIRST_WAIT_MS << (group.description_requests - 1), _LONGEST_WAIT_MS)
        if now_ms - group.description_requested_at_ms < wait_ms:
            return False
    draft.change(DescriptionRequested(group.id, now_ms))
    return True


def receive(builder: OutcomeBuilder, request: StreamsGroupTopologyDescriptionUpdateRequest, size: int) -> None:
    """Keep a member's description, which takes `size` bytes on the wire."""
    group = builder.table.group_of(StreamsGroup, request.group_id)
    group.member(request.member_id)
    if request.topology_epoch != group.topology.epoch:
        message = f"The group's topology has the epoch {group.topology.epoch}, not {request.topology_epoch}."
        raise Refusal(ErrorCode.INVALID_REQUEST, message)
    description = _tidied(request.topology_description)
    if size > (limit := builder.settings["message.max.bytes"]):
        message = f"The description has {size} bytes, and message.max.bytes is {limit}."
        raise Refusal(ErrorCode.STREAMS_TOPOLOGY_DESCRIPTION_UPDATE_FAILED, message)
    builder.changes.append(DescriptionReceived(group.id, description))


def _tidied(sent: TopologyDescription) -> TopologyDescription:
    subtopologies = [
        TopologyDescriptionSubtopology(subtopology_id=each.subtopology_id, nodes=list(map(_tidied_node, each.nodes)))
        for each in sent.subtopologies
    ]
    stores = []
    for each in sent.global_stores:
        if (each.source.node_type, each.processor.node_type) != (NodeType.SOURCE, NodeType.PROCESSOR):
            raise Refusal(ErrorCode.INVALID_REQUEST, "A global store must have a source node and a processor node.")
        source, processor = _tidied_node(each.source), _tidied_node(each.processor)
        stores.append(TopologyDescriptionGlobalStore(source=source, processor=processor))
    return TopologyDescription(subtopologies=subtopologies, global_stores=stores)


def _tidied_node(sent: TopologyDescriptionNode) -> TopologyDescriptionNode:
    """Keep only the fields that the node's type has, and each name once."""
    node = TopologyDescriptionNode(name=sent.name, node_type=sent.node_type, successors=_once(sent.successors))
    match sent.node_type:
        case NodeType.SOURCE:
            node.source_topics = _once(sent.source_topics)
        case NodeType.PROCESSOR:
            node.stores = _once(sent.stores)
        case NodeType.SINK:
            node.sink_topic = sent.sink_topic
        case _:
            raise Refusal(ErrorCode.INVALID_REQUEST, f"There is no node type {sent.node_type}.")
    return node


def _once(names: list[str]) -> list[str]:
    return list(dict.fromkeys(names))
