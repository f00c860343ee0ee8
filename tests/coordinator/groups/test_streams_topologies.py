"""How a topology is fitted to the topics, and how its tasks are shared out."""

from random import Random

import pytest

from odradek.coordinator.groups.streams.assignor import Candidate, assign
from odradek.coordinator.groups.streams.internal_topics import configure
from odradek.coordinator.groups.streams.tasks import NO_TASKS
from odradek.coordinator.groups.streams.topology import Topology
from odradek.coordinator.groups.streams.validation import check_request
from odradek.wire.errors import ErrorCode
from odradek.wire.messages import streams_group_heartbeat as wire
from odradek.wire.messages.streams_group_heartbeat import CopartitionGroup, StatusCode, Subtopology, TopicInfo
from tests.coordinator.groups.bench import Bench, refused
from tests.support.streams import Thread


def part(id_, sources="", reads="", writes="", stores="", joins=False, **fixed):
    """A subtopology. Each letter is a topic, and the keywords fix the partitions of repartition topics."""
    join = CopartitionGroup(source_topics=[*range(len(sources))], repartition_source_topics=[*range(len(reads))])
    return Subtopology(
        subtopology_id=str(id_),
        source_topics=[*sources],
        repartition_source_topics=[TopicInfo(name=name, partitions=fixed.get(name, 0)) for name in reads],
        repartition_sink_topics=[*writes],
        state_changelog_topics=[TopicInfo(name=name) for name in stores],
        copartition_groups=[join] * joins,
    )


def configured(*subtopologies, **topics):
    bench = Bench()
    for name, partitions in ({"a": 2, "b": 5} | topics).items():
        bench.put_topic(name, partitions)
    Thread(lambda request: check_request(request) or wire.StreamsGroupHeartbeatResponse(), "m", None).join(
        topology=wire.Topology(subtopologies=list(subtopologies))
    )
    return configure(Topology(0, subtopologies), bench.image)


@pytest.mark.parametrize(
    ("subtopologies", "partitions"),
    [
        ([part(0, "ab", stores="c")], {"c": 5}),
        ([part(0, "a", writes="r"), part(1, reads="r", stores="c")], {"r": 2, "c": 2}),
        ([part(0, "a", writes="r"), part(1, reads="r", stores="c", r=7)], {"r": 7, "c": 7}),
        ([part(0, reads="s"), part(1, reads="r", writes="s"), part(2, "b", writes="r")], {"r": 5, "s": 5}),
        ([part(0, "b", writes="r"), part(1, "a", reads="r", stores="c", joins=True)], {"r": 2, "c": 2}),
        ([part(0, "a", writes="r"), part(1, "b", writes="s"), part(2, reads="rs", joins=True)], {"r": 5, "s": 5}),
        ([part(0, "a", writes="r"), part(1, "b", writes="s"), part(2, reads="rs", joins=True, r=3)], {"r": 3, "s": 3}),
    ],
)
def test_the_partitions_of_internal_topics(subtopologies, partitions):
    first = configured(*subtopologies)
    assert {topic.name: topic.partitions for topic in first.missing} == partitions
    assert first.problem.status_code == StatusCode.MISSING_INTERNAL_TOPICS
    second = configured(*subtopologies, **partitions)
    assert (second.problem, second.partitions) == (None, partitions)


@pytest.mark.parametrize(
    ("subtopologies", "detail"),
    [
        ([part(0, "wxyz")], "Source topics w, x, y and 1 additional topics are missing."),
        ([part(0, "ab", joins=True)], "Following topics do not have the same number of partitions: [{a=2, b=5}]"),
        ([part(0, "a", stores="b")], "Existing topic b has different number of partitions: expected 2, found 5"),
        (
            [part(0, "a", reads="r", joins=True, r=3)],
            "Number of partitions [3] of repartition topic [r] doesn't match number of partitions [2] of the source "
            "topic.",
        ),
    ],
)
def test_topics_that_do_not_fit_are_named_and_nothing_is_created(subtopologies, detail):
    result = configured(*subtopologies)
    assert (result.problem.status_detail, result.missing) == (detail, [])


@pytest.mark.parametrize(
    "subtopologies",
    [
        [part(0)],
        [part(0, reads="r")],
        [part(0, reads="r", writes="s"), part(1, reads="s", writes="r")],
        [part(0, "a"), part(0, "b")],
        [part(0, "a", stores="cc")],
        [part(0, reads="r", r=-1)],
        [Subtopology(source_topics=["a"], copartition_groups=[CopartitionGroup(source_topics=[-1])])],
        [part(index, "z") for index in range(101)],
    ],
)
def test_a_topology_that_can_never_run_is_refused(subtopologies):
    with refused(ErrorCode.STREAMS_INVALID_TOPOLOGY):
        configured(*subtopologies, z=1000)


@pytest.mark.parametrize("seed", range(20))
def test_the_assignor_balances_and_moves_only_the_newcomers_share(seed):
    random = Random(seed)
    counts = {str(index): random.randint(1, 9) for index in range(random.randint(1, 3))}
    total, standbys, before = sum(counts.values()), random.randint(0, 2), {}
    for size in range(1, 7):
        candidates = [Candidate(name, name, before.get(name, NO_TASKS), {}) for name in map(str, range(size))]
        after = assign(candidates, counts, {"0"}, standbys)
        active = [task for each in after.values() for task in each.active]
        assert len(active) == len(set(active)) == total
        assert {len(each.active) for each in after.values()} <= {total // size, -(-total // size)}
        assert all(after[name].active <= tasks.active for name, tasks in before.items())
        standby = [task for each in after.values() for task in each.standby - each.active]
        assert sorted(standby) == sorted([task for task in active if task.subtopology == "0"] * min(standbys, size - 1))
        before = after
