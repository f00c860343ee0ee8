"""UpdateFeatures: switch features on and off for the whole cluster (KIP-584)."""

from odradek.broker.apis.helpers.describing import admin_timeout_s
from odradek.broker.requests.context import RequestContext
from odradek.broker.requests.routes import handles
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.controller.commands import FeatureUpdate, UpdateFeatures
from odradek.coordinator.controller.features import FEATURES
from odradek.wire.messages.update_features import UpdatableFeatureResult, UpdateFeaturesRequest, UpdateFeaturesResponse


@handles(UpdateFeaturesRequest)
async def update_features(request: UpdateFeaturesRequest, context: RequestContext) -> UpdateFeaturesResponse:
    """As in Kafka, a feature's last mention counts, and `allow_downgrade` of version 0 allows nothing."""
    context.require(Operation.ALTER, Resource.cluster(), explain=True)
    last = {each.feature: each for each in request.feature_updates}
    updates = [FeatureUpdate(name, each.max_version_level, each.upgrade_type) for name, each in last.items()]
    del updates[len(FEATURES) + 1 :]  # among so many one is unknown, and fails them all
    timeout_s = admin_timeout_s(context, request.timeout_ms)
    await context.services.controller.submit(UpdateFeatures(updates, request.validate_only), timeout_s)
    results = [UpdatableFeatureResult(feature=each.feature, error_message="NONE") for each in request.feature_updates]
    return UpdateFeaturesResponse(error_message=None, results=results)
