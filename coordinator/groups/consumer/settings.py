"""The settings that one consumer group may have for itself, in place of the broker's."""

from odradek.coordinator.groups.outcome_builder import OutcomeBuilder

GROUP_RESOURCE = 32
"""Kafka's number for a group in the config APIs."""


def setting_ms(builder: OutcomeBuilder, group_id: str, name: str) -> int:
    """Return the group's own value of a setting, or else the broker's.

    `name` is what follows "consumer.". An override is held to the broker's bounds, which may have moved since.
    """
    override = builder.table.image().configs.get((GROUP_RESOURCE, group_id), {}).get(f"consumer.{name}")
    if override is None:
        value: int = builder.settings[f"group.consumer.{name}"]
    else:
        lowest, highest = builder.settings[f"group.consumer.min.{name}"], builder.settings[f"group.consumer.max.{name}"]
        value = max(lowest, min(highest, int(override)))
    return value
