"""Fits a topology to the cluster's topics: how many partitions each internal topic needs, and how many tasks there are.

Kafka's counterparts are `InternalTopicManager`, `RepartitionTopics`, `CopartitionedTopicsEnforcer` and
`ChangelogTopics`. The texts of the statuses are Kafka's, since Kafka Streams puts them into its exceptions.
"""

import heapq
from collections.abc import Collection, Iterable, Mapping

import msgspec
from msgspec.structs import replace

from odradek.coordinator.controller.image import MetadataImage
from odradek.coordinator.groups.streams.topology import Topology, inputs_of
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.streams_group_heartbeat import Status, StatusCode, TopicInfo

MAX_TASKS = 100_000
"""About as many as one member's record can list. Subtopologies times partitions could otherwise reach billions."""
_NAMES_SHOWN = 3


class ConfiguredTopology(msgspec.Struct, frozen=True, kw_only=True):
    """A topology as it fits the topics. Tasks are assigned only while there is no `problem`."""

    task_counts: dict[str, int] = {}  # by subtopology
    partitions: dict[str, int] = {}  # of each internal topic
    missing: list[TopicInfo] = []  # the internal topics to create
    problem: Status | None = None


class _Misfit(Exception):
    """The topics keep the topology from running, until somebody creates or changes them."""

    def __init__(self, code: StatusCode, detail: str) -> None:
        self.status = Status(status_code=code, status_detail=detail)


def configure(topology: Topology, image: MetadataImage) -> ConfiguredTopology:
    """Work out the internal topics and the tasks. Refuses a topology that no topics could fit."""
    existing = {name: len(image.topics[name].partitions) for name in topology.required_topics if name in image.topics}
    try:
        return _configure(topology, existing)
    except _Misfit as misfit:
        return ConfiguredTopology(problem=misfit.status)


def _configure(topology: Topology, existing: Mapping[str, int]) -> ConfiguredTopology:
    subtopologies = topology.subtopologies.values()
    if absent := sorted({name for each in subtopologies for name in each.source_topics if name not in existing}):
        raise _Misfit(StatusCode.MISSING_SOURCE_TOPICS, f"Source topics {_summary(absent)} are missing.")
    fixed = {
        topic.name: topic.partitions
        for each in subtopologies
        for topic in each.repartition_source_topics
        if topic.partitions
    }
    needed = _repartition_counts(topology, existing, fixed)
    _copartition(topology, existing, fixed.keys(), needed)
    needed |= fixed

    task_counts: dict[str, int] = {}
    internal: dict[str, TopicInfo] = {}
    for each in subtopologies:
        if not (inputs := inputs_of(each)):
            raise _invalid(f"No source topics found for subtopology {each.subtopology_id[:1000]}")
        count = task_counts[each.subtopology_id] = max(existing.get(name) or needed[name] for name in inputs)
        internal |= {t.name: replace(t, partitions=needed[t.name]) for t in each.repartition_source_topics}
        internal |= {t.name: replace(t, partitions=count) for t in each.state_changelog_topics}
    for name, topic in internal.items():
        if existing.get(name, topic.partitions) != topic.partitions:
            raise _incorrectly_partitioned(
                f"Existing topic {name} has different number of partitions: "
                f"expected {topic.partitions}, found {existing[name]}"
            )

    missing = [internal[name] for name in sorted(internal) if name not in existing]
    problem = None
    if missing:
        detail = f"Internal topics are missing: {_summary([topic.name for topic in missing])}"
        problem = Status(status_code=StatusCode.MISSING_INTERNAL_TOPICS, status_detail=detail)
    elif sum(task_counts.values()) > MAX_TASKS:
        raise _invalid(f"The topology has {sum(task_counts.values())} tasks, and the limit is {MAX_TASKS}.")
    partitions = {name: topic.partitions for name, topic in internal.items()}
    return ConfiguredTopology(task_counts=task_counts, partitions=partitions, missing=missing, problem=problem)


def _repartition_counts(topology: Topology, existing: Mapping[str, int], fixed: Mapping[str, int]) -> dict[str, int]:
    """Give each repartition topic that has no count of its own the largest count among its writer's inputs.

    The subtopologies go in their order, each as soon as the count of one of its inputs is known.
    """
    subtopologies, counts = list(topology.subtopologies.values()), dict(fixed)
    readers: dict[str, list[int]] = {}
    for position, each in enumerate(subtopologies):
        for topic in each.repartition_source_topics:
            readers.setdefault(topic.name, []).append(position)
    reached = {position for position, each in enumerate(subtopologies) if each.source_topics}
    reached.update(position for name in fixed for position in readers[name])
    ready = sorted(reached)
    while ready:
        each = subtopologies[heapq.heappop(ready)]
        known = [existing[name] for name in each.source_topics]
        count = max(known + [counts.get(topic.name, 0) for topic in each.repartition_source_topics])
        for name in each.repartition_sink_topics:
            if name not in counts:
                counts[name] = count
                for position in set(readers.get(name, ())) - reached:
                    reached.add(position)
                    heapq.heappush(ready, position)
    failure = "Failed to compute number of partitions for all repartition topics"
    if any(name not in counts for each in subtopologies for name in each.repartition_sink_topics):
        raise _invalid(f"{failure}. There may be loops in the topology that cannot be resolved.")
    if any(name not in counts for name in readers):
        raise _invalid(f"{failure}, because a repartition source topic is never used as a sink topic.")
    return counts


def _copartition(
    topology: Topology, existing: Mapping[str, int], fixed: Collection[str], needed: dict[str, int]
) -> None:
    """Give the repartition topics of each join one count in `needed`. Source topics decide it, else fixed counts do."""
    subtopologies = topology.subtopologies.values()
    repartitioned = {topic.name for each in subtopologies for topic in each.repartition_source_topics}
    # Kafka looks at the fixed counts of the whole topology here, not only at those in the join.
    fixed_counts = {existing.get(name) or needed[name] for name in fixed}
    for each in subtopologies:
        for joined in each.copartition_groups:
            names = [each.source_topics[index] for index in joined.source_topics]
            names += [each.repartition_source_topics[index].name for index in joined.repartition_source_topics]
            counts = {name: existing.get(name) or needed[name] for name in sorted(names)}
            sources = {name: count for name, count in counts.items() if name not in repartitioned}
            if not counts:
                continue
            candidates = set(sources.values()) or fixed_counts or {max(counts.values())}
            if len(candidates) > 1:
                listed = _cut(f"{name}={count}" for name, count in (sources or counts).items())
                raise _incorrectly_partitioned(
                    f"Following topics do not have the same number of partitions: [{{{listed}}}]"
                )
            (common,) = candidates
            for name in counts:
                if name in fixed and counts[name] != common:
                    raise _incorrectly_partitioned(
                        f"Number of partitions [{counts[name]}] of repartition topic [{name}] doesn't match number of "
                        f"partitions [{common}] of the source topic."
                    )
                if name not in sources:
                    needed[name] = common


def _summary(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more} additional topics" if more > 0 else "")


def _cut(items: Iterable[str]) -> str:
    return ", ".join(items)[:10_000]  # so that it fits a string of the protocol


def _incorrectly_partitioned(detail: str) -> _Misfit:
    return _Misfit(StatusCode.INCORRECTLY_PARTITIONED_TOPICS, detail)


def _invalid(message: str) -> Refusal:
    return Refusal(ErrorCode.STREAMS_INVALID_TOPOLOGY, message)
