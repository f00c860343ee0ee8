"""Refuses the APIs of a feature that is switched off."""

from odradek.broker.requests.context import RequestContext
from odradek.coordinator.controller.features import feature_level
from odradek.wire.errors import ErrorCode, Refusal


def require_feature(context: RequestContext, name: str) -> None:
    """Raises UNSUPPORTED_VERSION if the feature is at level 0. Kafka asks this before it asks for any right."""
    if feature_level(context.broker.metadata.image, name) == 0:
        raise Refusal(ErrorCode.UNSUPPORTED_VERSION)
