"""The settings of groups. Each applies to one type of group, and can be set before the group exists (KIP-848)."""

from collections.abc import Collection, Mapping

from odradek.broker.apis.configs.kind import ResourceKind, default_of_list
from odradek.broker.metadata.context import BrokerContext
from odradek.broker.security.access import Resource
from odradek.broker.settings.group_table import GROUP_SETTINGS, HEARTBEATS_AND_SESSIONS, GroupSetting
from odradek.broker.settings.setting import MAX_QUOTED, BadSetting, Kind, as_text
from odradek.broker.settings.topic import Described
from odradek.broker.settings.values import Origin, Settings, Source
from odradek.coordinator.groups.settings import GROUP_RESOURCE
from odradek.wire.errors import ErrorCode, Refusal


class Groups(ResourceKind):
    def guarded_by(self, name: str) -> Resource:
        return Resource.group(name)

    def names(self, broker: BrokerContext) -> list[str]:
        return [name for resource_type, name in broker.metadata.image.configs if resource_type == GROUP_RESOURCE]

    def describe(self, broker: BrokerContext, name: str, keys: Collection[str]) -> list[Described]:
        described = super().describe(broker, name, keys)
        overrides = broker.metadata.image.configs.get((GROUP_RESOURCE, name), {})
        values = broker.settings.for_group(overrides)
        for key, row in GROUP_SETTINGS.items():
            if row.setting.internal and key not in overrides:
                continue
            origins = [Origin(key, as_text(values[key]), Source.GROUP)] if key in overrides else []
            if row.inherits:
                origins += broker.settings.origins(row.inherits)
            elif row.setting.default is not None:
                origins.append(Origin(key, as_text(row.setting.default), Source.DEFAULT))
            source = origins[0].source if origins else Source.DEFAULT
            described.append(Described(key, as_text(values[key]), source, origins, row.setting))
        return described

    def list_default(self, key: str, verb: str) -> tuple[str, ...]:
        return default_of_list(GROUP_SETTINGS[key].setting if key in GROUP_SETTINGS else None, key, verb)

    def validate(self, broker: BrokerContext, name: str, before: Mapping[str, str], after: Mapping[str, str]) -> None:
        for key, text in after.items():
            if key not in GROUP_SETTINGS:
                raise Refusal(ErrorCode.INVALID_CONFIG, f"Unknown group config name: {key[:MAX_QUOTED]}")
            if objection := _objection(GROUP_SETTINGS[key], text, broker.settings):
                raise Refusal(ErrorCode.INVALID_CONFIG, objection)
        values = broker.settings.for_group(after)
        for heartbeat, session in HEARTBEATS_AND_SESSIONS:
            if values[session] <= values[heartbeat]:
                raise Refusal(ErrorCode.INVALID_CONFIG, f"{session} must be greater than {heartbeat}")


def _objection(row: GroupSetting, text: str, settings: Settings) -> str | None:
    """Return the reason against a value, in Kafka's words."""
    try:
        value = row.setting.parse(text)
    except BadSetting as error:
        return str(error)
    name, lowest, highest = row.setting.name, row.lowest and settings[row.lowest], row.highest and settings[row.highest]
    if row.setting.kind is Kind.LIST and 0 < len(value) <= text.count(","):
        return f"{name} must not contain duplicate values."
    if row.lowest and row.highest and not lowest <= value <= highest:
        return f"{name} must be in the range {lowest} to {highest} inclusive."
    if row.lowest and value < lowest:
        return f"{name} must be greater than or equal to {lowest}"
    if row.highest and value > highest:
        return f"{name} must be less than or equal to {highest}"
    return None
