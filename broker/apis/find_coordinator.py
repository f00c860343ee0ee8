"""FindCoordinator: the broker that leads the key's partition of an internal topic. The first call creates the topic.

Up to v3 it takes one key, and from v4 a batch (KIP-699).
"""

from odradek.broker.coordination.partitioning import coordinator_of
from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource, ResourceType
from odradek.coordinator.coordinators import COORDINATOR_BY_KEY_TYPE, SHARE_COORDINATOR, CoordinatorType
from odradek.coordinator.share_state.key import SharePartitionKey
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.find_coordinator import Coordinator, FindCoordinatorRequest, FindCoordinatorResponse

_SHARE_KEYS_SINCE = 6


@handles(FindCoordinatorRequest)
async def find_coordinator(request: FindCoordinatorRequest, context: RequestContext) -> FindCoordinatorResponse:
    keys = request.coordinator_keys if context.version >= 4 else [request.key]
    is_new = await _create_topic_if_needed(request.key_type, keys, context)
    must_retry = is_new and context.broker.settings["strict"]
    found = await YieldBudget().map(lambda key: _find(request.key_type, key, context, must_retry), keys)
    if context.version >= 4:
        return FindCoordinatorResponse(coordinators=found)
    [only] = found
    return FindCoordinatorResponse(
        error_code=only.error_code,
        error_message=ErrorCode(only.error_code).name,
        node_id=only.node_id,
        host=only.host,
        port=only.port,
    )


async def _create_topic_if_needed(key_type: int, keys: list[str], context: RequestContext) -> bool:
    """Create the coordinator's internal topic, and return whether it was missing.

    Kafka answers the first call with an error and creates the topic meanwhile. Waiting saves the client a retry.
    """
    if (coordinator := COORDINATOR_BY_KEY_TYPE.get(key_type)) is None:
        return False
    topic = coordinator.topic
    is_missing = topic not in context.broker.metadata.image.topics
    if is_missing and any(_is_valid(coordinator, key, context) for key in keys):
        try:
            await context.services.controller.ensure_internal_topic(topic)
        except Refusal as refusal:
            context.warn_once(f"needs {topic}, which cannot be created yet. {refusal}")
    return is_missing


def _checked(coordinator: CoordinatorType, key: str, context: RequestContext) -> str:
    """Return the key as it is hashed. Refuses one that is malformed, or that the client may not ask for."""
    if coordinator is not SHARE_COORDINATOR:
        context.require(Operation.DESCRIBE, Resource(ResourceType[coordinator.resource_type], key))
        return key
    if context.version < _SHARE_KEYS_SINCE:
        raise Refusal(ErrorCode.INVALID_REQUEST)
    context.require(Operation.CLUSTER_ACTION, Resource.cluster(), explain=True)
    try:
        return SharePartitionKey.parse(key).text
    except ValueError:
        raise Refusal(ErrorCode.INVALID_REQUEST) from None


def _is_valid(coordinator: CoordinatorType, key: str, context: RequestContext) -> bool:
    try:
        _checked(coordinator, key, context)
    except Refusal:
        return False
    return True


def _find(key_type: int, key: str, context: RequestContext, must_retry: bool) -> Coordinator:
    try:
        if (coordinator := COORDINATOR_BY_KEY_TYPE.get(key_type)) is None:
            raise Refusal(ErrorCode.INVALID_REQUEST, f"No coordinator is served for key type {key_type}.")
        broker = coordinator_of(context.broker.metadata.image, coordinator.topic, _checked(coordinator, key, context))
        address = context.address_of(broker)
        if address is None or must_retry:
            raise Refusal(ErrorCode.COORDINATOR_NOT_AVAILABLE)
    except Refusal as refusal:
        is_explained = key_type not in COORDINATOR_BY_KEY_TYPE or refusal.code == ErrorCode.CLUSTER_AUTHORIZATION_FAILED
        message = refusal.message if is_explained else ""
        return Coordinator(key=key, node_id=-1, port=-1, error_code=refusal.code, error_message=message)
    return Coordinator(key=key, node_id=broker.id, host=address[0], port=address[1])
