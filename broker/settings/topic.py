"""Checking a topic's overrides, and describing its settings with their sources."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from odradek.broker.settings.setting import MAX_QUOTED, BadSetting, Setting, as_text
from odradek.broker.settings.topic_table import TOPIC_SETTINGS
from odradek.broker.settings.values import Origin, Settings, Source
from odradek.wire.errors import ErrorCode, Refusal


class Described(NamedTuple):
    """A setting as CreateTopics and DescribeConfigs report it."""

    name: str
    value: str | None
    source: Source
    synonyms: Sequence[Origin]
    setting: Setting | None  # None for a name that we do not know


def validate_topic_overrides(overrides: Mapping[str, str | None]) -> None:
    """Refuse, with INVALID_CONFIG, the whole set of a topic's overrides if any part of it is wrong."""
    nulls = [name for name, text in overrides.items() if text is None]
    if nulls:
        raise Refusal(
            ErrorCode.INVALID_CONFIG, f"Null value not supported for topic configs: {','.join(nulls)[:MAX_QUOTED]}"
        )
    try:
        _check({name: text for name, text in overrides.items() if text is not None})
    except BadSetting as error:
        raise Refusal(ErrorCode.INVALID_CONFIG, str(error)) from None


def _check(overrides: Mapping[str, str]) -> None:
    for name in overrides:
        if name not in TOPIC_SETTINGS:
            raise BadSetting(f"Unknown topic config name: {name[:MAX_QUOTED]}")
    values = {name: row.default for name, row in TOPIC_SETTINGS.items()}
    values |= {name: TOPIC_SETTINGS[name].parse(text) for name, text in overrides.items()}
    shortest, longest = values["min.compaction.lag.ms"], values["max.compaction.lag.ms"]
    if shortest > longest:
        raise BadSetting(
            f"conflict topic config setting min.compaction.lag.ms ({shortest}) > max.compaction.lag.ms ({longest})"
        )
    if values["remote.storage.enable"]:
        raise BadSetting("Tiered Storage functionality is disabled in the broker: Odradek does not have it.")


def describe(settings: Settings, overrides: Mapping[str, str]) -> list[Described]:
    """Every setting of a topic with these overrides, in order of name."""
    described = []
    for entry in _inherited(settings, settings.generation):
        if entry.name in overrides:
            value = as_text(settings.for_topic({entry.name: overrides[entry.name]})[entry.name])
            origins = (Origin(entry.name, value, Source.TOPIC), *entry.synonyms)
            described.append(Described(entry.name, value, Source.TOPIC, origins, entry.setting))
        elif entry.synonyms or not TOPIC_SETTINGS[entry.name].internal:
            described.append(entry)
    return described


@lru_cache(maxsize=16)
def _inherited(settings: Settings, generation: int) -> list[Described]:
    """What a topic without overrides gets. Admin tools ask for thousands of topics at once."""
    inherited = []
    for name, row in sorted(TOPIC_SETTINGS.items()):
        origins = tuple(settings.origins(row.falls_back_to[0][0])) if row.falls_back_to else ()
        source = origins[0].source if origins else Source.DEFAULT
        inherited.append(Described(name, as_text(settings.topic_defaults[name]), source, origins, row))
    return inherited
