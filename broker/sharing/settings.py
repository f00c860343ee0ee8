"""The settings of each share group, in the form that its share partitions need."""

from collections.abc import Mapping
from typing import Any

from odradek.broker.metadata.context import BrokerContext
from odradek.coordinator.controller.features import SHARE_VERSION, feature_level
from odradek.coordinator.controller.image import MetadataDelta
from odradek.coordinator.groups.settings import GROUP_RESOURCE, group_settings
from odradek.coordinator.share_partition.rules import Rules


class ShareSettings:
    """Kafka's counterpart is `ShareGroupConfigProvider`."""

    def __init__(self, broker: BrokerContext) -> None:
        self._broker = broker
        self._rules: dict[str | None, Rules] = {}
        broker.metadata.subscribe(self._on_metadata)

    @property
    def level(self) -> int:
        """That of the feature `share.version`: 1 has share groups, and 2 their dead letters too."""
        return feature_level(self._broker.metadata.image, SHARE_VERSION)

    def of(self, group_id: str) -> Mapping[str, Any]:
        return group_settings(self._broker.settings, self._broker.metadata.image, group_id)

    def rules(self, group_id: str) -> Rules:
        key = group_id if (GROUP_RESOURCE, group_id) in self._broker.metadata.image.configs else None
        if key not in self._rules:
            values = self.of(group_id)
            self._rules[key] = Rules(
                lock_duration_ms=values["share.record.lock.duration.ms"],
                delivery_count_limit=values["share.delivery.count.limit"],
                max_record_locks=values["share.partition.max.record.locks"],
                may_renew=values["share.renew.acknowledge.enable"],
                read_committed=values["share.isolation.level"] == "read_committed",
                dead_letter_topic=values["errors.deadletterqueue.topic.name"] if self.level >= 2 else "",
            )
        return self._rules[key]

    def _on_metadata(self, delta: MetadataDelta) -> None:
        if delta.configs or delta.extras:
            self._rules.clear()
