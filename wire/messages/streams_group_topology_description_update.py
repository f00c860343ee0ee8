"""A member of a streams group sends the processors and stores of its topology, for people to look at (KIP-1331)."""

from __future__ import annotations

from enum import IntEnum
from typing import Annotated

from msgspec import field

from odradek.wire.declaration import (
    Detail,
    GroupId,
    Int8,
    Int16,
    Int32,
    MemberId,
    Request,
    Response,
    Struct,
    TopicName,
    answers,
    message,
)


class NodeType(IntEnum):
    SOURCE = 1
    PROCESSOR = 2
    SINK = 3


class TopologyDescriptionNode(Struct, kw_only=True):
    name: str = ""
    node_type: Int8 = 0
    source_topics: Annotated[list[TopicName], Detail()] = []
    sink_topic: TopicName | None = None
    stores: list[str] = []
    successors: list[str] = []


class TopologyDescriptionSubtopology(Struct, kw_only=True):
    subtopology_id: str = ""
    nodes: Annotated[list[TopologyDescriptionNode], Detail()] = []


class TopologyDescriptionGlobalStore(Struct, kw_only=True):
    source: TopologyDescriptionNode = field(default_factory=TopologyDescriptionNode)
    processor: TopologyDescriptionNode = field(default_factory=TopologyDescriptionNode)


class TopologyDescription(Struct, kw_only=True):
    subtopologies: Annotated[list[TopologyDescriptionSubtopology], Detail()] = []
    global_stores: Annotated[list[TopologyDescriptionGlobalStore], Detail()] = []


@message(key=93, versions=(0, 0), flexible_since=0)
class StreamsGroupTopologyDescriptionUpdateRequest(
    Request["StreamsGroupTopologyDescriptionUpdateResponse"], kw_only=True
):
    group_id: GroupId = ""
    member_id: MemberId = ""
    topology_epoch: Int32 = 0
    topology_description: TopologyDescription = field(default_factory=TopologyDescription)


@answers(StreamsGroupTopologyDescriptionUpdateRequest)
class StreamsGroupTopologyDescriptionUpdateResponse(Response, kw_only=True):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None
