"""Each row of the table of coordinators is backed by the layers that the table cannot import."""

import pytest

from odradek.broker.security.access import ResourceType
from odradek.broker.settings.values import Settings
from odradek.coordinator.coordinators import COORDINATORS
from odradek.coordinator.internal_records import DECODERS


@pytest.mark.parametrize("coordinator", COORDINATORS, ids=lambda each: each.name)
def test_a_coordinator_has_a_decoder_a_resource_type_and_its_settings(coordinator):
    assert coordinator.topic in DECODERS
    assert coordinator.resource_type in ResourceType.__members__
    for suffix in ("num.partitions", "replication.factor", "segment.bytes"):
        assert Settings({})[f"{coordinator.settings_prefix}.{suffix}"] > 0
