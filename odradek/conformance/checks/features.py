"""UpdateFeatures and UnregisterBroker. No request here changes a level or names a broker that exists."""

from odradek.conformance.check import check
from odradek.conformance.drivers.logins import become
from odradek.conformance.drivers.rules import A_USER_WITHOUT_RIGHTS, needs_no_cluster_rights, possible_user
from odradek.conformance.probe import Probe
from odradek.conformance.verdicts import NotSupported
from odradek.wire.error_codes import error_codes
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.unregister_broker import UnregisterBrokerRequest
from odradek.wire.messages.update_features import FeatureUpdateKey, UpdateFeaturesRequest, UpdateFeaturesResponse

_METADATA_VERSION = "metadata.version"
_NO_SUCH_BROKER = -7


def _metadata_version(t: Probe) -> int:
    if _METADATA_VERSION not in t.target.features:
        raise NotSupported(f"the target does not have the feature {_METADATA_VERSION}")
    return t.target.features[_METADATA_VERSION]


async def _upgrade(t: Probe, name: str, level: int, *, validate_only: bool = False) -> UpdateFeaturesResponse:
    update = FeatureUpdateKey(feature=name, max_version_level=level)
    return await t.ask(UpdateFeaturesRequest(feature_updates=[update], validate_only=validate_only))


def _expect_invalid(t: Probe, response: UpdateFeaturesResponse) -> None:
    """Kafka 4 refuses the whole request, and Kafka 3 each feature."""
    t.expect(response if response.error_code else t.only(response.results), ErrorCode.INVALID_UPDATE_VERSION)


@check("UpdateFeatures 1+")
async def same_level(t: Probe) -> None:
    "An upgrade to the level that a feature has is valid."
    response = await _upgrade(t, _METADATA_VERSION, _metadata_version(t), validate_only=True)
    t.equal("errors", list(error_codes(response)), [])


@check("UpdateFeatures")
async def unknown_feature(t: Probe) -> None:
    "A feature that no broker has gets INVALID_UPDATE_VERSION."
    _expect_invalid(t, await _upgrade(t, t.name("feature"), 1))


@check("UpdateFeatures 1+")
async def upgrade_to_a_lower_level(t: Probe) -> None:
    "A lower level without a downgrade type gets INVALID_UPDATE_VERSION."
    _expect_invalid(t, await _upgrade(t, _METADATA_VERSION, _metadata_version(t) - 1, validate_only=True))


@check("UnregisterBroker")
async def unknown_broker(t: Probe) -> None:
    "An id that no broker has gets BROKER_ID_NOT_REGISTERED."
    t.expect(await t.ask(UnregisterBrokerRequest(broker_id=_NO_SUCH_BROKER)), ErrorCode.BROKER_ID_NOT_REGISTERED)


@check("UpdateFeatures", "UnregisterBroker", needs=A_USER_WITHOUT_RIGHTS, broker_wide=True)
async def without_rights(t: Probe) -> None:
    "Without Alter on the cluster, both APIs get CLUSTER_AUTHORIZATION_FAILED."
    await become(t, await possible_user(t))
    await needs_no_cluster_rights(t)
    refused = ErrorCode.CLUSTER_AUTHORIZATION_FAILED
    t.expect(await _upgrade(t, t.name("feature"), 1), refused)
    t.expect(await t.ask(UnregisterBrokerRequest(broker_id=_NO_SUCH_BROKER)), refused)
