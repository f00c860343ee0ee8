"""Requests that change settings and the levels of features."""

from odradek.wire.messages.api_versions import ApiVersionsRequest
from odradek.wire.messages.incremental_alter_configs import (
    AlterableConfig,
    AlterConfigsResource,
    IncrementalAlterConfigsRequest,
)
from odradek.wire.messages.update_features import FeatureUpdateKey, UpdateFeaturesRequest
from tests.support.waiting import wait_until

BROKER, CLIENT_METRICS = 4, 16
UPGRADE, DOWNGRADE, UNSAFE_DOWNGRADE = 1, 2, 3
HELLO = ApiVersionsRequest(client_software_name="raw", client_software_version="1.2")


def alteration(resource_type, name, values, operation=0):
    """A value of None deletes its setting."""
    configs = [
        AlterableConfig(name=key, config_operation=1 if value is None else operation, value=value)
        for key, value in values.items()
    ]
    resource = AlterConfigsResource(resource_type=resource_type, resource_name=name, configs=configs)
    return IncrementalAlterConfigsRequest(resources=[resource])


def feature_update(levels, upgrade_type=UPGRADE, **fields):
    updates = [
        FeatureUpdateKey(feature=name, max_version_level=level, upgrade_type=upgrade_type)
        for name, level in levels.items()
    ]
    return UpdateFeaturesRequest(feature_updates=updates, **fields)


def feature_levels(client):
    return {feature.name: feature.max_version_level for feature in client.request(HELLO).finalized_features}


def set_feature(client, name, level):
    """Kafka's broker learns of a change a moment after its controller has answered."""
    upgrade_type = DOWNGRADE if level < feature_levels(client).get(name, 0) else UPGRADE
    response = client.request(feature_update({name: level}, upgrade_type))
    assert response.error_code == 0, response.error_message
    wait_until(lambda: feature_levels(client).get(name, 0) == level)
