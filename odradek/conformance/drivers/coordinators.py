"""Finding the coordinator of a group or of a transactional id."""

from odradek.conformance.probe import Probe
from odradek.wire.messages.find_coordinator import Coordinator, FindCoordinatorRequest

GROUP_KEY, TRANSACTION_KEY = 0, 1


async def find(t: Probe, key: str, key_type: int = GROUP_KEY, broker: int | None = None) -> Coordinator:
    """Send FindCoordinator, and return the answer in the shape that it has from v4 on."""
    response = await t.ask(FindCoordinatorRequest(key=key, key_type=key_type, coordinator_keys=[key]), broker)
    if t.version(FindCoordinatorRequest) >= 4:
        return t.only(response.coordinators)
    return Coordinator(
        key=key, node_id=response.node_id, host=response.host, port=response.port, error_code=response.error_code
    )


async def coordinator_of(t: Probe, key: str, key_type: int = GROUP_KEY) -> int:
    return t.given(await find(t, key, key_type), "find a coordinator").node_id
