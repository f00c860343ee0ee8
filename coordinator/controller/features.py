"""The features of a cluster and their levels (KIP-584). Kafka's counterpart is `FeatureControlManager`.

Every feature starts at the level of a freshly formatted Kafka 4.4. Only a level that was changed is stored.
"""

from enum import IntEnum
from typing import Final, NamedTuple

import msgspec

from odradek.coordinator.controller import records
from odradek.coordinator.controller.commands import FeatureUpdate, UpdateFeatures
from odradek.coordinator.controller.draft import Draft
from odradek.coordinator.controller.image import MetadataImage
from odradek.wire.errors import ErrorCode, Refusal

SECTION: Final = "features"

METADATA_VERSION: Final = "metadata.version"
KRAFT_VERSION: Final = "kraft.version"
ELR_VERSION: Final = "eligible.leader.replicas.version"
GROUP_VERSION: Final = "group.version"
SHARE_VERSION: Final = "share.version"
STREAMS_VERSION: Final = "streams.version"
TRANSACTION_VERSION: Final = "transaction.version"


class Feature(NamedTuple):
    lowest: int
    highest: int
    initial: int
    no_way_down: str | None = None
    """Why its level cannot be lowered."""


FEATURES: Final = {
    ELR_VERSION: Feature(0, 1, 1, "Elections always rely on eligible leader replicas."),
    GROUP_VERSION: Feature(0, 1, 1),  # 1: the consumer protocol of KIP-848
    # 1: DescribeQuorum gives each voter's directory id
    KRAFT_VERSION: Feature(0, 1, 0, "Can't downgrade the version of this feature."),
    METADATA_VERSION: Feature(7, 33, 33),  # from 3.3-IV3 to 4.4-IV2
    SHARE_VERSION: Feature(0, 2, 2),  # 1: share groups; 2: their dead-letter topics
    STREAMS_VERSION: Feature(0, 1, 1),  # 1: streams groups
    TRANSACTION_VERSION: Feature(0, 2, 2),  # 1: tagged fields in the log; 2: the protocol of KIP-890
}


class UpgradeType(IntEnum):
    UPGRADE = 1
    SAFE_DOWNGRADE = 2
    UNSAFE_DOWNGRADE = 3


def feature_level(image: MetadataImage, name: str) -> int:
    """The finalized level of a feature. At 0 it is off."""
    stored = image.extras.get(SECTION, {}).get(name)
    return FEATURES[name].initial if stored is None else msgspec.msgpack.decode(stored, type=int)


def update_features(draft: Draft, command: UpdateFeatures) -> None:
    """Change all the levels, or refuse them all."""
    for update in command.updates:
        if objection := _objection(draft.image, update):
            message = f"The update failed for all features since the following feature had an error: {objection}"
            raise Refusal(ErrorCode.INVALID_UPDATE_VERSION, message)
    for update in command.updates:
        if not command.validate_only and update.level != feature_level(draft.image, update.name):
            draft.put(records.extra_key(SECTION, update.name), update.level)


def _objection(image: MetadataImage, update: FeatureUpdate) -> str | None:
    if reason := _reason_against(image, update):
        return f"Invalid update version {update.level} for feature {update.name[:1000]}. {reason}"
    current = feature_level(image, update.name)
    if update.name == METADATA_VERSION and update.level < current:  # 4.4-IV2 changed Kafka's metadata records
        reason = "Refusing to perform the requested downgrade because it might delete metadata information."
        if update.upgrade_type == UpgradeType.UNSAFE_DOWNGRADE:
            reason = "Unsafe metadata downgrade is not supported in this version."
        return f"Unsupported metadata.version downgrade from {current} to {update.level}. {reason}"
    return None


def _reason_against(image: MetadataImage, update: FeatureUpdate) -> str | None:
    name, level, is_upgrade = update.name, update.level, update.upgrade_type == UpgradeType.UPGRADE
    if update.upgrade_type not in tuple(UpgradeType):
        return "The controller does not support the given upgrade type."
    if level < 0:
        return "A feature version cannot be less than 0."
    controller = f"Local controller {image.controller_id}"
    if name not in FEATURES:
        return f"{controller} does not support this feature." if level else f"Feature {name[:1000]} not found."
    feature, current = FEATURES[name], feature_level(image, name)
    if not feature.lowest <= level <= feature.highest:
        return f"{controller} only supports versions {feature.lowest}-{feature.highest}"
    if level < current and is_upgrade:
        return (
            "Can't downgrade the version of this feature without setting the upgrade type to either safe or unsafe "
            "downgrade."
        )
    if level > current and not is_upgrade:
        return "Can't downgrade to a newer version."
    return feature.no_way_down if level < current else None
