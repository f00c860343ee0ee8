"""StreamsGroupTopologyDescriptionUpdate: a member sends the description that a heartbeat asked for (KIP-1331)."""

from odradek.broker.apis.helpers.features import require_feature
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.controller.features import STREAMS_VERSION
from odradek.coordinator.groups.streams import descriptions
from odradek.wire.codec import encode
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.streams_group_topology_description_update import (
    StreamsGroupTopologyDescriptionUpdateRequest,
    StreamsGroupTopologyDescriptionUpdateResponse,
)


@handles(StreamsGroupTopologyDescriptionUpdateRequest)
async def streams_group_topology_description_update(
    request: StreamsGroupTopologyDescriptionUpdateRequest, context: RequestContext
) -> StreamsGroupTopologyDescriptionUpdateResponse:
    require_feature(context, STREAMS_VERSION)
    context.require(Operation.READ, Resource.group(request.group_id))
    if not context.broker.settings[descriptions.PLUG_IN]:
        raise Refusal(ErrorCode.UNSUPPORTED_VERSION, f"The broker keeps no descriptions: set {descriptions.PLUG_IN}.")
    if not (request.member_id.strip() and request.group_id.strip()):
        raise Refusal(ErrorCode.INVALID_REQUEST, "Neither MemberId nor GroupId can be empty.")
    size = len(encode(request, context.version))
    await context.services.groups.write(request.group_id, lambda builder: descriptions.receive(builder, request, size))
    return StreamsGroupTopologyDescriptionUpdateResponse()
