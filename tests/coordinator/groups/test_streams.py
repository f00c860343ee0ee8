"""Streams groups: timers, handovers, what is stored, and that no task is ever active twice."""

from collections import Counter
from random import Random

import pytest

from odradek.coordinator.groups import admin, describe
from odradek.coordinator.groups.streams import descriptions
from odradek.coordinator.groups.streams.describe import describe as describe_streams
from odradek.coordinator.groups.streams.heartbeat import heartbeat
from odradek.coordinator.groups.streams.tasks import task_ids
from odradek.coordinator.groups.streams.validation import check_request
from odradek.coordinator.offsets.delete import delete_offsets
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.streams_group_heartbeat import Endpoint, KeyValue, StatusCode, TaskOffset
from odradek.wire.messages.streams_group_topology_description_update import (
    NodeType,
    StreamsGroupTopologyDescriptionUpdateRequest,
    TopologyDescription,
    TopologyDescriptionNode,
    TopologyDescriptionSubtopology,
)
from tests.coordinator.groups.bench import Bench, refused
from tests.support.streams import Thread, counting, statuses, tasks

ALL = tasks(0, 1, 2, 3)
IN_MEMORY = "org.apache.kafka.server.streams.InMemoryTopologyDescriptionPlugin"


class StreamsBench(Bench):
    def __init__(self, **settings):
        """The keywords follow `group.streams.`, with underscores for dots."""
        settings = {"initial_rebalance_delay_ms": 0, "assignment_interval_ms": 0} | settings
        super().__init__({f"group.streams.{name.replace('_', '.')}": value for name, value in settings.items()})
        self.put_topic("changelog", 4)

    def send(self, request):
        check_request(request)
        return self.ask(lambda builder: heartbeat(builder, request, self.caller(1))).response.response

    def thread(self, member_id, **joining):
        return Thread(self.send, member_id, counting(), **joining)

    def joined(self, member_id, **joining):
        thread = self.thread(member_id, **joining)
        thread.join()
        return thread

    def settle(self, *threads):
        for thread in threads * 4:
            thread.acknowledge()
        assert self.group.state == "Stable"

    def described(self):
        return describe_streams(self.shard, "g", with_description=True)


def test_members_that_join_during_the_initial_delay_share_the_first_assignment():
    bench = StreamsBench(initial_rebalance_delay_ms=3000)
    first = bench.joined("a")
    bench.wait(2999)
    second = bench.joined("b")
    assert (statuses(first.acknowledge()), first.active) == ([StatusCode.ASSIGNMENT_DELAYED], tasks())
    bench.wait(1)
    assert bench.group.state == "Reconciling"
    assert statuses(first.acknowledge()) == statuses(second.acknowledge()) == []
    assert (first.active, second.active) == (tasks(0, 2), tasks(1, 3))


def test_assignments_keep_their_interval():
    bench = StreamsBench(assignment_interval_ms=1000)
    first, second = bench.joined("a"), bench.joined("b")
    bench.wait(999)
    assert (statuses(second.beat()), bench.group.state) == ([StatusCode.ASSIGNMENT_DELAYED], "Assigning")
    bench.wait(1)
    bench.settle(first, second)


def test_a_silent_member_loses_its_tasks_when_its_session_ends():
    bench = StreamsBench()
    first, second = bench.joined("a"), bench.joined("b")
    bench.settle(first, second)
    bench.wait(44_999)
    second.beat()
    bench.wait(1)
    second.beat()
    assert (second.active, bench.group.rebalance_reason) == (ALL, "the session of a timed out")


@pytest.mark.parametrize("restarts", [False, True])
def test_a_member_that_does_not_let_go_is_removed(restarts):
    bench = StreamsBench()
    first, second = bench.joined("a"), bench.joined("b")
    first.beat()
    if restarts:
        bench.restart()
    bench.wait(29_999)
    second.acknowledge()
    assert second.active == tasks()
    bench.wait(1)
    second.acknowledge()
    assert (second.active, list(bench.group.members)) == (ALL, ["b"])


def lose_an_answer(thread):
    before = thread.epoch, thread.active, thread.standby
    thread.acknowledge()
    thread.epoch, thread.active, thread.standby = before


def test_a_member_that_missed_an_answer_is_told_its_tasks_again():
    bench = StreamsBench()
    first, second = bench.joined("a"), bench.joined("b")
    lose_an_answer(first)
    first.acknowledge()
    assert first.active == tasks(0, 1)
    first.acknowledge()
    lose_an_answer(second)
    second.acknowledge()
    assert second.active == tasks(2, 3)
    assert second.acknowledge().active_tasks is None


def test_a_task_that_changes_its_role_is_never_taken_from_its_member():
    bench = StreamsBench(num_standby_replicas=1)
    first, second = bench.joined("a"), bench.joined("b")
    assert (second.active, second.standby) == (tasks(), tasks(0, 1))
    first.acknowledge()
    assert (first.active, first.standby) == (tasks(0, 1), tasks(2, 3))
    bench.settle(first, second)
    first.beat(member_epoch=-1)
    second.beat()
    assert (second.active, second.standby) == (ALL, tasks())


def test_threads_of_one_process_have_no_standbys_of_each_other():
    bench = StreamsBench(num_standby_replicas=2)
    threads = [bench.joined(name, process_id="p") for name in "ab"]
    bench.settle(*threads)
    assert [(len(each.active), each.standby) for each in threads] == [(2, tasks())] * 2


def test_a_task_goes_where_its_state_is_on_disk():
    bench = StreamsBench()
    first, second, third = (bench.joined(name) for name in "abc")
    bench.settle(first, second, third)
    assert (first.active, second.active, third.active) == (tasks(0, 1), tasks(2), tasks(3))
    third.beat(task_offsets=[TaskOffset(subtopology_id="0", partition=0, offset=9)])
    first.beat(member_epoch=-1)
    bench.settle(second, third)
    assert (second.active, third.active) == (tasks(1, 2), tasks(0, 3))


def test_a_group_stops_while_its_changelog_does_not_fit_its_source():
    bench = StreamsBench()
    thread = bench.joined("a", user_endpoint=Endpoint(host="a", port=1))
    bench.put_topic("orders", 5)
    response = thread.acknowledge(endpoint_information_epoch=-1)
    assert (statuses(response), thread.active) == ([StatusCode.INCORRECTLY_PARTITIONED_TOPICS], tasks())
    assert [each.active_partitions for each in response.partitions_by_user_endpoint] == [[]]
    for spelling in ("not_ready", "notready"):
        assert [each.group_state for each in describe.list_groups(bench.shard, {spelling}, set())] == ["NotReady"]
    bench.put_topic("changelog", 5)
    bench.settle(thread)
    assert thread.active == ALL | tasks(4)


def test_a_member_that_lacks_a_tag_is_told():
    bench = StreamsBench(rack_aware_assignment_tags="zone,rack")
    (status,) = bench.thread("a").join(client_tags=[KeyValue(key="zone", value="1")]).status
    assert (status.status_code, "[rack]" in status.status_detail) == (StatusCode.MISSING_CLIENT_TAGS, True)


def test_a_full_group_takes_only_a_static_member_that_returns():
    bench = StreamsBench(max_size=1)
    old = bench.joined("a", instance_id="i", process_id="p")
    with refused(ErrorCode.GROUP_MAX_SIZE_REACHED):
        bench.joined("b")
    epoch = old.epoch
    old.beat(member_epoch=-2, instance_id="i")
    new = bench.joined("c", instance_id="i", process_id="p")
    assert (new.epoch, new.active, list(bench.group.members)) == (epoch, ALL, ["c"])


def test_a_member_that_was_fenced_can_still_ask_for_a_shutdown():
    bench = StreamsBench()
    thread = bench.joined("a")
    assert bench.thread("b").beat(member_epoch=-1, shutdown_application=True).error_code == ErrorCode.UNKNOWN_MEMBER_ID
    assert statuses(thread.beat()) == [StatusCode.SHUTDOWN_APPLICATION]


def test_a_static_member_that_replaces_the_last_one_hears_once_of_a_shutdown():
    bench = StreamsBench()
    old = bench.joined("a", instance_id="i")
    old.beat(member_epoch=-2, instance_id="i", shutdown_application=True)
    new = bench.thread("b")
    assert statuses(new.join(instance_id="i")) == [StatusCode.SHUTDOWN_APPLICATION]
    assert statuses(new.beat()) == []


def test_a_subtopology_listed_twice_is_refused_only_while_the_member_has_tasks_to_change():
    bench = StreamsBench()
    thread = bench.joined("a")
    [listed] = task_ids(ALL)
    twice = {"active_tasks": [listed, listed], "standby_tasks": [], "warmup_tasks": []}
    assert thread.beat(**twice).error_code == ErrorCode.NONE
    bench.joined("b")
    with refused(ErrorCode.UNKNOWN_SERVER_ERROR):
        thread.beat(**twice)


def test_offsets_last_while_their_topic_is_read_and_then_go_with_the_group():
    bench = StreamsBench()
    bench.put_topic("other", 1)
    thread = bench.joined("a")
    assert bench.commit(5, "a", thread.epoch) == bench.commit(6, "a", thread.epoch, topic="other") == ErrorCode.NONE
    deleted = bench.ask(lambda builder: delete_offsets(builder, "g", [("orders", 0), ("other", 0)])).response
    assert deleted == [ErrorCode.GROUP_SUBSCRIBED_TO_TOPIC, ErrorCode.NONE]
    bench.advance_ageing(8 * 86_400_000)
    assert bench.committed() == {("orders", 0): 5}
    thread.beat(member_epoch=-1)
    bench.advance_ageing(600_000)
    assert bench.shard.groups == {}
    assert set({key: value for key, value, _ in bench.log}.values()) == {None}


def test_a_deleted_group_takes_a_new_topology():
    bench = StreamsBench()
    bench.joined("a").beat(member_epoch=-1)
    with refused(ErrorCode.INVALID_REQUEST):
        bench.thread("a").join(topology=counting("other"))
    bench.ask(lambda builder: admin.delete_group(builder, "g"))
    assert statuses(bench.thread("a").join(topology=counting("other"))) == [StatusCode.MISSING_SOURCE_TOPICS]


def send_description(bench, size=100, node_type=NodeType.PROCESSOR):
    node = TopologyDescriptionNode(name="count", node_type=node_type, stores=["counts", "counts"], sink_topic="x")
    description = TopologyDescription(subtopologies=[TopologyDescriptionSubtopology(nodes=[node])])
    request = StreamsGroupTopologyDescriptionUpdateRequest(
        group_id="g", member_id="a", topology_description=description
    )
    bench.ask(lambda builder: descriptions.receive(builder, request, size))


def test_a_description_is_asked_for_until_one_comes_and_again_by_a_new_coordinator():
    bench = StreamsBench(topology_description_plugin_class=IN_MEMORY)
    thread, asked = bench.thread("a"), []
    assert thread.join().topology_description_required
    for _ in range(4):
        bench.wait(25_000)
        asked.append(thread.beat().topology_description_required)
    assert asked == [False, True, False, False]
    with refused(ErrorCode.INVALID_REQUEST):
        send_description(bench, node_type=9)
    with refused(ErrorCode.STREAMS_TOPOLOGY_DESCRIPTION_UPDATE_FAILED):
        send_description(bench, size=2_000_000)
    send_description(bench)
    (node,) = bench.described().topology_description.subtopologies[0].nodes
    assert (node.stores, node.sink_topic) == (["counts"], None)
    bench.wait(25_000)
    assert not thread.beat().topology_description_required
    bench.restart()
    assert thread.beat().topology_description_required


def stored_part(group):
    return group.epoch, group.assignment_epoch, group.members, group.targets, group.active_owners, group.standby_owners


@pytest.mark.parametrize("seed", range(12))
def test_no_task_is_active_twice_or_twice_in_one_process_whatever_members_do(seed):
    """A thread may run what it was last told, and what it had before until it acknowledges that."""
    random = Random(seed)
    bench = StreamsBench(num_standby_replicas=seed % 3)
    threads = {name: bench.thread(name, process_id=random.choice("pqr")) for name in "abcde"}
    running = {}  # by member: its active tasks, and all its tasks
    for _ in range(120):
        thread, roll = threads[random.choice("abcde")], random.random()
        active, held = running.pop(thread.id, (None, None))
        if active is None:
            thread.join()
            active = held = tasks()
        elif roll < 0.08:
            thread.beat(member_epoch=-1)
            continue
        elif roll < 0.55:
            active, held = thread.active, thread.active | thread.standby
            thread.acknowledge()
        else:
            thread.beat()
        running[thread.id] = active | thread.active, held | thread.active | thread.standby
        if roll > 0.95:
            before = stored_part(bench.group)
            bench.restart(compact_upto=random.randrange(len(bench.log) + 1))
            assert stored_part(bench.group) == before
        copies = Counter(task for active, _ in running.values() for task in active)
        for name, (_, held) in running.items():
            copies.update((bench.group.members[name].profile.process_id, task) for task in held)
        assert set(copies.values()) <= {1}
    members = [threads[name] for name in running]
    bench.settle(*members)
    processes = {member.profile.process_id for member in bench.group.members.values()}
    assert sorted(task for each in members for task in each.active) == sorted(ALL)
    assert sum(len(each.standby) for each in members) == len(ALL) * min(seed % 3, len(processes) - 1)


@pytest.mark.parametrize(
    "fields",
    [
        {"client_tags": [KeyValue(key="zone"), KeyValue(key="zone")]},
        {"task_offsets": [TaskOffset(), TaskOffset()]},
        {"task_end_offsets": [TaskOffset(subtopology_id="x" * 30_000, partition=index) for index in range(140)]},
        {"active_tasks": []},
        {"topology": counting()},
        {"member_epoch": -3},
        {"member_epoch": -2},
        {"rack_id": " "},
    ],
)
def test_a_malformed_heartbeat_is_refused(fields):
    thread = StreamsBench().joined("a")
    with refused(ErrorCode.INVALID_REQUEST):
        thread.beat(**fields)
