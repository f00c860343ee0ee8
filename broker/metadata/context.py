"""What nearly every part of a broker needs: who it is, its settings, the metadata, its log and its environment.

Every other collaborator is passed to a part by name, in `hosting/node.py`.
"""

import logging
from collections.abc import Sequence

from odradek.broker.metadata.cache import MetadataCache
from odradek.broker.network.environment import Environment
from odradek.broker.settings.listeners import inter_broker_listener_name
from odradek.broker.settings.values import Settings, TopicSettings
from odradek.coordinator.controller.image import BROKER_RESOURCE, TOPIC_RESOURCE, Endpoint, MetadataDelta


class BrokerContext:
    """Keeps `settings` in step with the dynamic ones in the metadata, ahead of every other subscriber."""

    def __init__(
        self,
        broker_id: int,
        cluster_id: str,
        endpoints: Sequence[Endpoint],
        settings: Settings,
        metadata: MetadataCache,
        env: Environment,
        log: logging.Logger,
    ) -> None:
        self.id = broker_id
        self.cluster_id = cluster_id
        self.endpoints = tuple(endpoints)
        names = [endpoint.listener for endpoint in endpoints]
        by_default = "PLAINTEXT" if "PLAINTEXT" in names else names[0]
        self.inter_broker_listener = inter_broker_listener_name(settings) or by_default
        self.settings = settings
        self.metadata = metadata
        self.env = env
        self.log = log
        self._topic_settings: dict[str, TopicSettings] = {}
        metadata.subscribe(self._follow_settings)

    def topic_settings(self, topic: str) -> TopicSettings:
        """A topic's settings over the broker's defaults. It is the same object until one of them changes."""
        overrides = self.metadata.image.topic_overrides(topic)
        if not overrides:
            topic = ""  # all such topics share one entry
        if topic not in self._topic_settings:
            self._topic_settings[topic] = self.settings.for_topic(overrides)
        return self._topic_settings[topic]

    def _follow_settings(self, delta: MetadataDelta) -> None:
        configs = self.metadata.image.configs
        cluster_wide, own = (BROKER_RESOURCE, ""), (BROKER_RESOURCE, str(self.id))
        for resource in delta.configs:
            if resource in (cluster_wide, own):
                self.settings.set_dynamic(configs.get(cluster_wide, {}), configs.get(own, {}))
                self._topic_settings.clear()
            elif resource[0] == TOPIC_RESOURCE:
                self._topic_settings.pop(resource[1], None)
