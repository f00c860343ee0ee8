"""Refuses the APIs of a feature that is switched off."""

from odradek.broker.requests.context import RequestContext
from odradek.coordinator.controller.features import GROUP_VERSION, STREAMS_VERSION, feature_level
from odradek.wire.errors import ErrorCode, Refusal

_PROTOCOLS = {GROUP_VERSION: "consumer", STREAMS_VERSION: "streams"}  # these two are also switched by a setting


def require_feature(context: RequestContext, name: str) -> None:
    """Raises UNSUPPORTED_VERSION if the feature is off. Kafka asks this before it asks for any right."""
    broker, protocol = context.broker, _PROTOCOLS.get(name)
    is_disabled = protocol is not None and protocol not in broker.settings["group.coordinator.rebalance.protocols"]
    if is_disabled or feature_level(broker.metadata.image, name) == 0:
        raise Refusal(ErrorCode.UNSUPPORTED_VERSION)
