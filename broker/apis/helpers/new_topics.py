"""Turns a topic that a client asks for into one for the controller to create."""

from odradek.broker.settings.topic import validate_topic_overrides
from odradek.coordinator.controller.commands import NewTopic
from odradek.wire.errors import Refusal
from odradek.wire.messages.create_topics import CreatableTopic


def new_topic(topic: CreatableTopic) -> NewTopic:
    overrides = {config.name: config.value for config in topic.configs}
    overrides |= {config.name: None for config in topic.configs if config.value is None}  # no later value mends a null
    config_error = None
    try:
        if overrides:
            validate_topic_overrides(overrides)
    except Refusal as refusal:
        config_error, overrides = refusal.message or "", {}
    return NewTopic(
        topic.name,
        topic.num_partitions,
        topic.replication_factor,
        {name: value for name, value in overrides.items() if value is not None},
        [(assignment.partition_index, assignment.broker_ids) for assignment in topic.assignments],
        config_error=config_error,
    )
