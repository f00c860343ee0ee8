"""What the coordinator knows of an application: its subtopologies, and the topics that each reads and writes.

A subtopology reads source topics, which are the user's, and repartition topics, which another subtopology writes. Each
of its stores has a changelog topic. The last two kinds are internal, and the broker creates them.

Kafka's counterpart is `StreamsTopology`.
"""

from collections.abc import Iterable, Iterator
from typing import Protocol

from odradek.coordinator.controller.image import MetadataImage
from odradek.coordinator.groups.modern import existing_topics
from odradek.coordinator.groups.streams.tasks import Task, task_ids
from odradek.wire.messages.streams_group_heartbeat import Subtopology, TopicInfo


class _HasTopics(Protocol):
    source_topics: list[str]
    repartition_sink_topics: list[str]
    repartition_source_topics: list[TopicInfo]
    state_changelog_topics: list[TopicInfo]


class Topology:
    def __init__(self, epoch: int, subtopologies: Iterable[Subtopology]) -> None:
        self.epoch = epoch
        self.subtopologies = {each.subtopology_id: each for each in subtopologies}
        self.readers = {topic: id_ for id_, each in self.subtopologies.items() for topic in inputs_of(each)}
        """The subtopology that reads each source and repartition topic."""
        changelogs = (topic.name for each in self.subtopologies.values() for topic in each.state_changelog_topics)
        self.required_topics = frozenset([*self.readers, *changelogs])

    def partitions_of(self, tasks: Iterable[Task], image: MetadataImage) -> dict[str, list[int]]:
        """Return the partitions that the tasks read, by topic. Some inputs may have fewer than there are tasks."""
        partitions: dict[str, list[int]] = {}
        for each in task_ids(tasks):
            subtopology = self.subtopologies.get(each.subtopology_id)
            for topic in existing_topics(set(inputs_of(subtopology)), image) if subtopology else ():
                if indexes := [index for index in each.partitions if index < len(topic.partitions)]:
                    partitions.setdefault(topic.name, []).extend(indexes)
        return partitions


def inputs_of(subtopology: Subtopology) -> list[str]:
    return [*subtopology.source_topics, *(topic.name for topic in subtopology.repartition_source_topics)]


def topics_named_in(subtopologies: Iterable[_HasTopics]) -> list[str]:
    """Return every topic that the subtopologies name, once."""

    def names() -> Iterator[str]:
        for each in subtopologies:
            yield from each.source_topics
            yield from each.repartition_sink_topics
            yield from (topic.name for topic in each.repartition_source_topics)
            yield from (topic.name for topic in each.state_changelog_topics)

    return list(dict.fromkeys(names()))
