import copy

import pytest
from msgspec.structs import asdict

from odradek.coordinator.controller import brokers, commands
from odradek.coordinator.controller.decide import decide, tidy_up
from odradek.coordinator.controller.image import TOPIC_RESOURCE, MetadataDelta, MetadataImage
from odradek.coordinator.controller.replay import replay_snapshot
from odradek.wire.errors import ErrorCode, Refusal
from tests.coordinator.controller.machine import Machine


def contents(image):
    topics = {name: (topic.id, topic.partitions) for name, topic in image.topics.items()}
    derived = {"topics_by_id": sorted(image.topics_by_id), "topics": topics, "ageing": image.ageing.advances}
    return asdict(image) | derived


def test_a_snapshot_brings_an_image_of_any_age_up_to_date():
    machine = Machine()
    machine.create("kept")
    machine.create("a.b", configs={"retention.ms": "1"})
    machine.submit(commands.SetExtras("acls", {"old": b"1", "a/b": b"2"}))
    machine.submit(commands.AdvanceClock(5, {}))
    lagging = copy.deepcopy(machine.image)
    old = machine.image.topics["a.b"]
    machine.submit(commands.DeleteTopics([old.id]))
    machine.create("a.b", 2)
    machine.submit(commands.SetExtras("acls", {"old": None}))
    machine.submit(commands.AdvanceClock(7, {(old.id, 0): 3}))
    machine.run(brokers.allocate_producer_ids, 1, machine.epoch(1))

    delta = replay_snapshot(lagging, machine.image.revision, machine.entries)
    assert [topic.id for topic in delta.deleted_topics] == [old.id]
    assert [(topic.name, index) for topic, index in delta.partitions] == [("a.b", 0), ("a.b", 1)]
    assert (delta.configs, delta.extras) == ([(TOPIC_RESOURCE, "a.b")], [("acls", "old")])
    assert [advance.step_ms for advance in delta.advances] == [7]
    fresh = MetadataImage()
    replay_snapshot(fresh, machine.image.revision, dict(sorted(machine.entries.items(), reverse=True)))
    assert contents(lagging) == contents(fresh) == contents(machine.image)
    assert replay_snapshot(fresh, fresh.revision, machine.entries) == MetadataDelta()


@pytest.mark.parametrize("action", ["create", "grow", "delete"])
def test_a_change_cut_short_at_any_key_is_whole_or_absent_for_the_next_controller(action):
    start = Machine()
    start.create("t", 2, configs={"retention.ms": "1"})
    command = {
        "create": commands.CreateTopics([start.new_topic("new", 3, 1, {"retention.ms": "2"})]),
        "grow": commands.CreatePartitions([commands.MorePartitions("t", 5)]),
        "delete": commands.DeleteTopics([start.image.topics["t"].id]),
    }[action]
    draft = start.draft()
    decide(draft, command)
    outcomes = []
    for cut in range(len(draft.changes) + 1):
        machine = copy.deepcopy(start)
        for key, value in list(draft.changes.items())[:cut]:
            machine.commit({key: value})
        machine.run(tidy_up)
        assert machine.image.unclaimed == {}
        outcomes.append({key: value for key, value in machine.entries.items() if key != "topics-placed"})
    assert outcomes[0] != outcomes[-1]
    assert all(outcome in (outcomes[0], outcomes[-1]) for outcome in outcomes)


def test_commands_that_are_sent_twice_act_once():
    machine = Machine()
    for command in (
        commands.CreateTopics([machine.new_topic("t")]),
        commands.AdvanceClock(5, {}, token=77),
        commands.SetConfigs(TOPIC_RESOURCE, "t", {"retention.ms": "1"}, expected={}),
        commands.SetExtras("acls", {"key": b"value"}),
    ):
        first = machine.submit(command)
        revision = machine.image.revision
        assert (machine.submit(command), machine.image.revision) == (first, revision)


def test_configs_are_merged_replaced_or_refused_if_they_have_changed():
    machine = Machine()
    machine.create(configs={"a": "1", "b": "2"})
    machine.submit(commands.SetConfigs(TOPIC_RESOURCE, "t", {"a": None, "c": "3"}))
    assert machine.image.topic_overrides("t") == {"b": "2", "c": "3"}
    with pytest.raises(Refusal) as refusal:
        machine.submit(commands.SetConfigs(TOPIC_RESOURCE, "t", {"d": "4"}, expected={"b": "2"}))
    assert refusal.value.code == ErrorCode.INVALID_UPDATE_VERSION
    machine.submit(commands.SetConfigs(TOPIC_RESOURCE, "t", {}, replace=True))
    assert machine.image.configs == {}


def test_blocks_of_producer_ids_never_overlap():
    machine = Machine()
    blocks = [machine.run(brokers.allocate_producer_ids, broker_id, machine.epoch(broker_id)) for broker_id in (1, 2)]
    assert blocks == [range(1000), range(1000, 2000)]


def test_an_advance_ages_only_what_came_before_it():
    machine, topic_id = Machine(), bytes(16)
    machine.submit(commands.AdvanceClock(10, {(topic_id, 0): 4}))
    machine.now_ms = 2000
    machine.submit(commands.AdvanceClock(100, {(topic_id, 0): 6, (topic_id, 1): 1}))
    ageing = machine.image.ageing
    assert [ageing.skew_since(stamp) for stamp in (999, 1000, 1001, 2000, 2001)] == [110, 110, 100, 100, 0]
    assert [ageing.skew_at(topic_id, 0, offset) for offset in (3, 4, 5, 6)] == [110, 100, 100, 0]
    assert [ageing.skew_at(topic_id, index, 0) for index in (1, 2)] == [100, 0]
