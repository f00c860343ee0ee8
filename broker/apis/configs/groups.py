"""The settings of groups. They apply to the consumer protocol, and can be set before the group exists (KIP-848)."""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from odradek.broker.apis.configs.kind import ResourceKind
from odradek.broker.metadata.context import BrokerContext
from odradek.broker.security.access import Resource
from odradek.broker.settings.broker_table import BROKER_SETTINGS
from odradek.broker.settings.setting import MAX_QUOTED, BadSetting, as_text, between
from odradek.broker.settings.topic import Described
from odradek.broker.settings.values import Origin, Source
from odradek.coordinator.groups.consumer.settings import GROUP_RESOURCE
from odradek.wire.errors import ErrorCode, Refusal

_HEARTBEAT, _SESSION = "consumer.heartbeat.interval.ms", "consumer.session.timeout.ms"
_SETTINGS = {
    name: replace(BROKER_SETTINGS[f"group.{name}"], name=name, dynamic=True)
    for name in ("consumer.assignment.interval.ms", _HEARTBEAT, _SESSION)
}


class Groups(ResourceKind):
    def guarded_by(self, name: str) -> Resource:
        return Resource.group(name)

    def names(self, broker: BrokerContext) -> list[str]:
        return [name for resource_type, name in broker.metadata.image.configs if resource_type == GROUP_RESOURCE]

    def describe(self, broker: BrokerContext, name: str, keys: Collection[str]) -> list[Described]:
        described = super().describe(broker, name, keys)
        overrides = broker.metadata.image.configs.get((GROUP_RESOURCE, name), {})
        for key, setting in _SETTINGS.items():
            origins = [Origin(key, overrides[key], Source.GROUP)] if key in overrides else []
            origins += broker.settings.origins(f"group.{key}")
            value = as_text(setting.parse(origins[0].text or ""))
            described.append(Described(key, value, origins[0].source, origins, setting))
        return described

    def validate(self, broker: BrokerContext, name: str, before: Mapping[str, str], after: Mapping[str, str]) -> None:
        values = {key: broker.settings[f"group.{key}"] for key in _SETTINGS}
        for key, text in after.items():
            if key not in _SETTINGS:
                raise Refusal(ErrorCode.INVALID_CONFIG, f"Unknown group config name: {key[:MAX_QUOTED]}")
            tail = key.removeprefix("consumer.")
            bounds = between(
                broker.settings[f"group.consumer.min.{tail}"], broker.settings[f"group.consumer.max.{tail}"]
            )
            try:
                values[key] = replace(_SETTINGS[key], rule=bounds).parse(text)
            except BadSetting as error:
                raise Refusal(ErrorCode.INVALID_CONFIG, str(error)) from None
        if values[_SESSION] <= values[_HEARTBEAT]:
            raise Refusal(ErrorCode.INVALID_CONFIG, f"{_SESSION} must be greater than {_HEARTBEAT}")
