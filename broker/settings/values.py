"""The settings in force on one broker, and where each value came from. Kafka's counterpart is KafkaConfig."""

from collections.abc import Iterator, Mapping
from enum import IntEnum
from typing import Any, NamedTuple

from odradek.broker.settings.broker_table import BROKER_SETTINGS
from odradek.broker.settings.group_table import GROUP_SETTINGS
from odradek.broker.settings.setting import BadSetting, Setting, as_text
from odradek.broker.settings.strict_table import STRICT_VALUES
from odradek.broker.settings.topic_table import TOPIC_SETTINGS

# A topic's parsed values by topic-level name, such as `retention.ms`.
TopicSettings = Mapping[str, Any]


_DEFAULTS = {name: row.default for name, row in BROKER_SETTINGS.items()}
_DYNAMIC = {name: row for name, row in BROKER_SETTINGS.items() if row.dynamic}
_OF_GROUPS = {name: row.setting for name, row in GROUP_SETTINGS.items()}
_WITH_SYNONYMS = [row for row in BROKER_SETTINGS.values() if row.falls_back_to]


class Source(IntEnum):
    """Where a value was set, numbered as DescribeConfigs reports it."""

    TOPIC = 1
    DYNAMIC_BROKER = 2
    DYNAMIC_CLUSTER = 3
    STATIC = 4
    DEFAULT = 5
    CLIENT_METRICS = 7
    GROUP = 8


class Origin(NamedTuple):
    """One place that gives a setting a value, under its own name or a synonym."""

    name: str
    text: str | None
    source: Source


class Settings:
    """Parsed values by name: this broker's dynamic ones over the cluster's, over the static ones, over the defaults.

    Synonyms are folded, so ask for `log.retention.ms` and never for `log.retention.hours`.
    """

    def __init__(self, overrides: Mapping[str, str] | None = None) -> None:
        """Raises BadSetting for a bad value. A name that is not in the table has no effect."""
        self.static = dict(overrides or {})
        if BROKER_SETTINGS["strict"].parse(self.static.get("strict", "false")):
            self.static = STRICT_VALUES | self.static
        self._texts: dict[Source, Mapping[str, str]] = {Source.STATIC: self.static}
        self._static_values = {
            name: BROKER_SETTINGS[name].parse(text) for name, text in self.static.items() if name in BROKER_SETTINGS
        }
        self.generation = 0  # rises whenever a value may have changed
        self.set_dynamic({}, {})

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def is_set(self, name: str) -> bool:
        """Whether somebody chose this value, under this name or a synonym."""
        return any(synonym in self._chosen for synonym, _ in _chain(BROKER_SETTINGS[name]))

    def set_dynamic(self, cluster_wide: Mapping[str, str], this_broker: Mapping[str, str]) -> None:
        """Replace the values that were set through the admin API. TopicSettings made earlier are now stale."""
        self.generation += 1
        self._texts[Source.DYNAMIC_CLUSTER] = dict(cluster_wide)
        self._texts[Source.DYNAMIC_BROKER] = dict(this_broker)
        self._chosen = self._static_values | _usable(_DYNAMIC, cluster_wide) | _usable(_DYNAMIC, this_broker)
        self._values = _DEFAULTS | self._chosen | {row.name: _resolve(row, self._chosen) for row in _WITH_SYNONYMS}
        self._values["log.retention.ms"] = max(-1, self._values["log.retention.ms"])
        self._values["node.id"] = self._values["broker.id"]
        self.topic_defaults: TopicSettings = {
            name: self._values[row.falls_back_to[0][0]] if row.falls_back_to else row.default
            for name, row in TOPIC_SETTINGS.items()
        }
        self._group_defaults = {
            name: self._values[row.inherits] if row.inherits else row.setting.default
            for name, row in GROUP_SETTINGS.items()
        }

    def for_group(self, overrides: Mapping[str, str]) -> Mapping[str, Any]:
        """The values for a group with these overrides. Each is held to the broker's bounds, which may have moved."""
        if not overrides:
            return self._group_defaults
        values = dict(self._group_defaults)
        for name, value in _usable(_OF_GROUPS, overrides).items():
            row = GROUP_SETTINGS[name]
            value = max(value, self[row.lowest]) if row.lowest else value
            values[name] = min(value, self[row.highest]) if row.highest else value
        return values

    def for_topic(self, overrides: Mapping[str, str]) -> TopicSettings:
        """The values for a topic with these overrides. Topics that have none share one mapping."""
        values = self.topic_defaults
        if overrides:
            values = {**values, **_usable(TOPIC_SETTINGS, overrides)}
        if values["internal.segment.bytes"] is not None:
            values = {**values, "segment.bytes": values["internal.segment.bytes"]}
        return values

    def texts(self, source: Source) -> Mapping[str, str]:
        """What was set at one of the broker's three levels, as it was written."""
        return self._texts[source]

    def origins(self, name: str) -> Iterator[Origin]:
        """Every place that gives a broker setting a value, the winner first."""
        names = [synonym for synonym, _ in _chain(BROKER_SETTINGS[name])] if name in BROKER_SETTINGS else [name]
        for source in (Source.DYNAMIC_BROKER, Source.DYNAMIC_CLUSTER, Source.STATIC):
            texts = self._texts[source]
            yield from (Origin(synonym, texts[synonym], source) for synonym in names if synonym in texts)
        for synonym in names:
            if synonym in BROKER_SETTINGS and BROKER_SETTINGS[synonym].default is not None:
                yield Origin(synonym, as_text(BROKER_SETTINGS[synonym].default), Source.DEFAULT)


def _chain(row: Setting) -> tuple[tuple[str, int], ...]:
    return ((row.name, 1), *row.falls_back_to)


def _resolve(row: Setting, chosen: Mapping[str, Any]) -> Any:
    candidates = [(chosen.get(name), factor) for name, factor in _chain(row)]
    candidates += [(BROKER_SETTINGS[name].default, factor) for name, factor in _chain(row)]
    return next((value * factor for value, factor in candidates if value is not None), None)


def _usable(table: Mapping[str, Setting], texts: Mapping[str, str]) -> dict[str, Any]:
    """Parse stored values. They were checked when set, perhaps by another release, and must not stop this broker."""
    values = {}
    for name, text in texts.items():
        if name in table:
            try:
                values[name] = table[name].parse(text)
            except BadSetting:
                continue
    return values
