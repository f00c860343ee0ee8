"""What the three requests that change offsets share: each partition is vetted, and answered, on its own."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Generic, NamedTuple, Protocol, Self, TypeVar

from odradek.broker.network.yield_budget import YieldBudget
from odradek.broker.requests.context import RequestContext
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.controller.image import Topic
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.uuids import ZERO_UUID


class _HasIndex(Protocol):
    partition_index: int


PartitionT = TypeVar("PartitionT", bound=_HasIndex)


class TopicAnswer(NamedTuple):
    """One topic of a response. Of the name and the id, a response has only the one that its version carries."""

    name: str
    topic_id: bytes
    errors: list[tuple[int, ErrorCode]]  # with the partition's index


class Vetted(Generic[PartitionT]):
    """A request's partitions, sorted into those that go on to the coordinator and those that are refused here."""

    def __init__(self) -> None:
        self.admitted: list[tuple[Topic, PartitionT]] = []
        self._admitted_runs: list[tuple[str | bytes, int]] = []  # an entry of the request, and how many it adds
        self._refused: dict[str | bytes, TopicAnswer] = {}

    @classmethod
    async def of(
        cls,
        context: RequestContext,
        topics: Iterable[tuple[str | bytes, list[PartitionT]]],
        needs: Sequence[tuple[Operation, Resource]] = (),
    ) -> Self:
        """Sort the partitions of a request.

        Topics go by name or by id. Without all that it `needs`, the caller is refused every partition.
        """
        self = cls()
        async for key, partitions in YieldBudget().over(topics):
            try:
                for operation, resource in needs:
                    context.require(operation, resource)
                topic = find_topic(context, key, Operation.READ)
            except Refusal as refusal:
                self._refuse(key, partitions, refusal.code)
                continue
            exist = range(len(topic.partitions))
            if missing := [partition for partition in partitions if partition.partition_index not in exist]:
                self._refuse(key, missing, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)
            if len(missing) < len(partitions):
                self.admitted += [(topic, partition) for partition in partitions if partition.partition_index in exist]
                self._admitted_runs.append((key, len(partitions) - len(missing)))
        return self

    def answers(self, errors: list[ErrorCode]) -> list[TopicAnswer]:
        """The topics of the response, given the coordinator's answer for each admitted partition.

        As in Kafka, the refused ones come first, and only then are the entries of a repeated topic merged.
        """
        results = zip((partition.partition_index for _, partition in self.admitted), errors, strict=True)
        runs = [(key, list(islice(results, count))) for key, count in self._admitted_runs]
        if not self._refused:
            return [_topic_answer(key, run) for key, run in runs]
        merged = {key: _topic_answer(key, list(answer.errors)) for key, answer in self._refused.items()}
        for key, run in runs:
            merged.setdefault(key, _topic_answer(key, [])).errors.extend(run)
        return list(merged.values())

    def _refuse(self, key: str | bytes, partitions: list[PartitionT], error: ErrorCode) -> None:
        answer = self._refused.setdefault(key, _topic_answer(key, []))
        answer.errors.extend((partition.partition_index, error) for partition in partitions)


def _topic_answer(key: str | bytes, errors: list[tuple[int, ErrorCode]]) -> TopicAnswer:
    return TopicAnswer(key, ZERO_UUID, errors) if isinstance(key, str) else TopicAnswer("", key, errors)


def find_topic(context: RequestContext, key: str | bytes, operation: Operation) -> Topic:
    """Find a topic by name or id.

    A name is authorised before it is looked up, so that a stranger cannot learn which topics exist.
    """
    image = context.broker.metadata.image
    if isinstance(key, bytes):
        if key not in image.topics_by_id:
            raise Refusal(ErrorCode.UNKNOWN_TOPIC_ID)
        key = image.topics_by_id[key].name
    context.require(operation, Resource.topic(key))
    if key not in image.topics:
        raise Refusal(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)
    return image.topics[key]
