"""Tasks, which are what a streams group assigns. Kafka's counterpart is `TasksTuple`.

A task runs one subtopology on the partitions of one index in all of its input topics. Its active copy processes
records. A standby only follows the changelogs, so that it can take over at once. The protocol also has warm-up tasks,
which Kafka 4.4 never assigns.
"""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

import msgspec

from odradek.wire.messages.streams_group_heartbeat import TaskIds


class Task(NamedTuple):
    subtopology: str
    partition: int

    def __str__(self) -> str:
        return f"{self.subtopology}_{self.partition}"  # as Kafka Streams logs it


class Tasks(msgspec.Struct, frozen=True):
    active: frozenset[Task] = frozenset()
    standby: frozenset[Task] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.active or self.standby)

    def overlaps(self, other: "Tasks") -> bool:
        """Return whether both have some task in the same role."""
        return not (self.active.isdisjoint(other.active) and self.standby.isdisjoint(other.standby))


NO_TASKS = Tasks()


class _Listed(Protocol):
    subtopology_id: str
    partitions: list[int]


def tasks_in(listed: Iterable[_Listed]) -> frozenset[Task]:
    return frozenset(Task(each.subtopology_id, partition) for each in listed for partition in each.partitions)


def task_ids(tasks: Iterable[Task]) -> list[TaskIds]:
    """Group tasks by subtopology, sorted, so that the same assignment always gives the same bytes."""
    partitions: dict[str, list[int]] = {}
    for task in sorted(tasks):
        partitions.setdefault(task.subtopology, []).append(task.partition)
    return [TaskIds(subtopology_id=id_, partitions=indexes) for id_, indexes in partitions.items()]
