"""A partition's name, and the nesting by topic that every request wants."""

from collections.abc import Iterable
from typing import NamedTuple


class TopicPartition(NamedTuple):
    topic: str
    partition: int

    def __str__(self) -> str:
        return f"topic {self.topic!r} partition {self.partition}"


def by_topic(partitions: Iterable[TopicPartition]) -> list[tuple[str, list[TopicPartition]]]:
    nested: dict[str, list[TopicPartition]] = {}
    for tp in partitions:
        nested.setdefault(tp.topic, []).append(tp)
    return list(nested.items())
