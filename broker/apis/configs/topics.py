"""The settings of topics."""

from collections.abc import Collection, Mapping
from functools import lru_cache

from odradek.broker.apis.configs.brokers import with_kafkas_synonyms
from odradek.broker.apis.configs.kind import ResourceKind, default_of_list
from odradek.broker.metadata.context import BrokerContext
from odradek.broker.security.access import Resource
from odradek.broker.settings.topic import Described, describe, validate_topic_overrides
from odradek.broker.settings.topic_table import TOPIC_SETTINGS
from odradek.broker.settings.values import Settings, Source
from odradek.coordinator.controller.topic_names import check_name
from odradek.wire.errors import ErrorCode, Refusal


class Topics(ResourceKind):
    def guarded_by(self, name: str) -> Resource:
        return Resource.topic(name)

    def names(self, broker: BrokerContext) -> list[str]:
        return list(broker.metadata.image.topics)

    def describe(self, broker: BrokerContext, name: str, keys: Collection[str]) -> list[Described]:
        check_name(name)
        if name not in broker.metadata.image.topics:
            raise Refusal(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)
        overrides = frozenset(broker.metadata.image.topic_overrides(name).items())
        return _described(broker.settings, broker.settings.generation, overrides)

    def check_alterable(self, broker: BrokerContext, name: str) -> None:
        super().check_alterable(broker, name)
        check_name(name)
        if name not in broker.metadata.image.topics:
            raise Refusal(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, f"The topic '{name}' does not exist.")

    def list_default(self, key: str, verb: str) -> tuple[str, ...]:
        return default_of_list(TOPIC_SETTINGS.get(key), key, verb)

    def validate(self, broker: BrokerContext, name: str, before: Mapping[str, str], after: Mapping[str, str]) -> None:
        validate_topic_overrides(after)


@lru_cache(maxsize=256)
def _described(settings: Settings, generation: int, overrides: frozenset[tuple[str, str]]) -> list[Described]:
    """Describe a topic's settings, from a cache. Most topics have the same overrides as many others."""
    return [_as_kafka_describes_it(entry) for entry in describe(settings, dict(overrides))]


def _as_kafka_describes_it(entry: Described) -> Described:
    if not (entry.setting and entry.setting.falls_back_to and entry.synonyms):
        return entry
    own = [origin for origin in entry.synonyms if origin.source is Source.TOPIC]
    origins = own + with_kafkas_synonyms(entry.setting.falls_back_to[0][0], entry.synonyms[len(own) :])
    return entry._replace(synonyms=origins, source=origins[0].source if origins else Source.DEFAULT)
