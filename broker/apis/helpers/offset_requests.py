"""What the three requests that change offsets share: each partition is vetted, and answered, on its own."""

from collections.abc import Callable, Iterable, Sequence
from typing import Generic, Protocol, Self, TypeVar

import msgspec
import trio

from odradek.broker.network.yield_budget import ITEMS_PER_STEP
from odradek.broker.requests.context import RequestContext
from odradek.broker.security.access import Operation, Resource
from odradek.coordinator.controller.image import Topic
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.uuids import ZERO_UUID


class _HasIndex(Protocol):
    partition_index: int


PartitionT = TypeVar("PartitionT", bound=_HasIndex)
AnswerT = TypeVar("AnswerT")


class TopicAnswer(msgspec.Struct, Generic[PartitionT]):
    """One topic of a response. Of the name and the id, a response has only the one that its version carries."""

    name: str
    topic_id: bytes
    partitions: list[PartitionT]  # of the request
    errors: list[ErrorCode]  # one for each


class Vetted(Generic[PartitionT]):
    """A request's partitions, sorted into those that go on to the coordinator and those that are refused here."""

    def __init__(self) -> None:
        self.admitted: list[tuple[Topic, list[PartitionT]]] = []
        self._answers: list[TopicAnswer[PartitionT]] = []  # to those, once the coordinator has given their errors
        self._denied: list[TopicAnswer[PartitionT]] = []  # which mirror the request, also where it repeats a topic
        self._refused: dict[tuple[str, bytes], TopicAnswer[PartitionT]] = {}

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
        self, items = cls(), 0
        for key, partitions in topics:
            if (items := items + 1 + len(partitions)) >= ITEMS_PER_STEP:
                items = 0
                await trio.lowlevel.checkpoint()
            try:
                for operation, resource in needs:
                    context.require(operation, resource)
            except Refusal as refusal:
                self._denied.append(answer := _topic_answer(key, partitions))
                answer.errors = [refusal.code] * len(partitions)
                continue
            try:
                topic = find_topic(context, key, Operation.READ)
            except Refusal as refusal:
                self._refuse(key, partitions, refusal.code)
                continue
            count = len(topic.partitions)
            if missing := [each for each in partitions if not 0 <= each.partition_index < count]:
                self._refuse(key, missing, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)
                partitions = [each for each in partitions if 0 <= each.partition_index < count]
            if partitions:
                self.admitted.append((topic, partitions))
                self._answers.append(_topic_answer(key, partitions))
        return self

    async def answers(
        self, errors: list[ErrorCode], shape: Callable[[TopicAnswer[PartitionT]], AnswerT]
    ) -> list[AnswerT]:
        """The topics of the response, given the coordinator's answer for each admitted partition.

        As in Kafka, the refused ones come first, and only then are the entries of a repeated topic merged.
        """
        done = 0
        for answer in self._answers:
            answer.errors = errors[done : (done := done + len(answer.partitions))]
            if self._refused:
                self._merge(answer)
        shaped, items = [], 0
        for answer in (*self._denied, *(self._refused.values() if self._refused else self._answers)):
            if (items := items + 1 + len(answer.errors)) >= ITEMS_PER_STEP:
                items = 0
                await trio.lowlevel.checkpoint()
            shaped.append(shape(answer))
        return shaped

    def _refuse(self, key: str | bytes, partitions: list[PartitionT], error: ErrorCode) -> None:
        answer = _topic_answer(key, partitions)
        answer.errors = [error] * len(partitions)
        self._merge(answer)

    def _merge(self, answer: TopicAnswer[PartitionT]) -> None:
        key = answer.name, answer.topic_id
        merged = self._refused.setdefault(key, TopicAnswer(*key, [], []))
        merged.partitions += answer.partitions
        merged.errors += answer.errors


def _topic_answer(key: str | bytes, partitions: list[PartitionT]) -> TopicAnswer[PartitionT]:
    return TopicAnswer(key, ZERO_UUID, partitions, []) if isinstance(key, str) else TopicAnswer("", key, partitions, [])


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
