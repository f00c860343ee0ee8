"""What the three requests that change offsets share: each partition is vetted, and answered, on its own."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Generic, NamedTuple, Protocol, TypeVar

from odradek.broker.call import Call
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.controller.image import Topic
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.uuids import ZERO_UUID


class _HasIndex(Protocol):
    partition_index: int


PartitionT = TypeVar("PartitionT", bound=_HasIndex)


class TopicAnswer(NamedTuple):
    """Of the name and the id, a response has only the one that its version carries."""

    name: str
    topic_id: bytes
    errors: list[tuple[int, ErrorCode]]  # with the partition's index


class Vetted(Generic[PartitionT]):
    """A request's partitions, sorted into those that go on to the coordinator and those that are refused here."""

    def __init__(
        self,
        call: Call,
        topics: Iterable[tuple[str | bytes, list[PartitionT]]],
        needs: Sequence[tuple[Operation, Resource]] = (),
    ) -> None:
        """Topics go by name or by id. Without all that it `needs`, the caller is refused every partition."""
        self.admitted: list[tuple[Topic, PartitionT]] = []
        self._admitted_keys: list[str | bytes] = []
        self._refused: list[tuple[str | bytes, int, ErrorCode]] = []
        for key, partitions in topics:
            try:
                for operation, resource in needs:
                    call.require(operation, resource)
                topic = find_topic(call, key, Operation.READ)
            except Refusal as refusal:
                self._refused += [(key, partition.partition_index, refusal.code) for partition in partitions]
                continue
            for partition in partitions:
                if 0 <= partition.partition_index < len(topic.partitions):
                    self.admitted.append((topic, partition))
                    self._admitted_keys.append(key)
                else:
                    self._refused.append((key, partition.partition_index, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION))

    def answers(self, errors: list[ErrorCode]) -> list[TopicAnswer]:
        """Takes the coordinator's answer for each admitted partition. As in Kafka, the refused ones come first."""
        indexes = (partition.partition_index for _, partition in self.admitted)
        answers: dict[str | bytes, TopicAnswer] = {}
        for key, index, error in chain(self._refused, zip(self._admitted_keys, indexes, errors, strict=True)):
            if key not in answers:
                answers[key] = TopicAnswer(key, ZERO_UUID, []) if isinstance(key, str) else TopicAnswer("", key, [])
            answers[key].errors.append((index, error))
        return list(answers.values())


def find_topic(call: Call, key: str | bytes, operation: Operation) -> Topic:
    """A name is authorised before it is looked up, so that a stranger cannot learn which topics exist."""
    image = call.node.view.image
    if isinstance(key, bytes):
        if key not in image.topics_by_id:
            raise Refusal(ErrorCode.UNKNOWN_TOPIC_ID)
        key = image.topics_by_id[key].name
    call.require(operation, Resource.topic(key))
    if key not in image.topics:
        raise Refusal(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)
    return image.topics[key]
