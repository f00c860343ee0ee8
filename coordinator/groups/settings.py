"""The settings that one group may have for itself, in place of the broker's."""

from collections.abc import Mapping
from typing import Any, Protocol

from odradek.coordinator.controller.image import MetadataImage

GROUP_RESOURCE = 32
"""Kafka's number for a group in the config APIs."""


class BrokerSettings(Protocol):
    def __getitem__(self, name: str, /) -> Any: ...

    def for_group(self, overrides: Mapping[str, str], /) -> Mapping[str, Any]: ...


def group_settings(settings: BrokerSettings, image: MetadataImage, group_id: str) -> Mapping[str, Any]:
    """Return the values in force for a group, by names such as `share.session.timeout.ms`."""
    return settings.for_group(image.configs.get((GROUP_RESOURCE, group_id), {}))
