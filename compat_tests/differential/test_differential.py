"""Odradek against the reference Kafka, and the comparison against itself: it must notice a wrong answer."""

import math
import warnings
from collections import Counter, defaultdict
from random import Random

import pytest

from compat_tests.differential import comparison, generator
from compat_tests.differential.campaign import REQUESTS_PER_RACE, Campaign, Found, fresh_seed, gravest
from compat_tests.differential.compare import Difference, differences
from compat_tests.differential.explained import explanation_of
from compat_tests.differential.moves import shares
from compat_tests.differential.moves.records import fetch_in_session
from compat_tests.differential.script import Step, values_of
from compat_tests.differential.setups import SETUPS, Setup, running_kafka, running_odradek
from compat_tests.differential.share_world import ShareWorld, by_partition
from compat_tests.differential.side import Side, Target
from compat_tests.differential.symbols import Symbols
from compat_tests.differential.world import Producer, World
from odradek.wire.codec import encode
from odradek.wire.messages.consumer_protocol import ConsumerProtocolAssignment, TopicPartition
from odradek.wire.messages.join_group import JoinGroupResponse


def compare(name, requests, **options):
    setup = SETUPS[name]
    with running_kafka(setup) as kafka, running_odradek(setup) as ours:
        campaign = Campaign(kafka, ours, themes=setup.themes)
        campaign.run(requests, **options)
        campaign.shrink_all(limit_s=20)
    assert campaign.is_clean, campaign.report()
    if campaign.races:
        warnings.warn(f"A difference did not repeat:\n{campaign.report()}", stacklevel=1)
    return campaign


@pytest.mark.toolchain
@pytest.mark.filterwarnings("default:A difference did not repeat")
def test_a_short_run_has_no_unexplained_difference():
    campaign = compare("one-broker", math.inf, seeds=range(16), threads=4)
    assert campaign.compared.total() > campaign.scripts * campaign.length * 0.8, campaign.report()


@pytest.mark.soak
@pytest.mark.filterwarnings("default:A difference did not repeat")
@pytest.mark.parametrize(
    ("name", "requests"), [("one-broker", 60_000), ("authorizer", 25_000), ("three-brokers", 15_000)]
)
def test_a_long_run_on_fresh_seeds_has_no_unexplained_difference(name, requests, capsys):
    seed = fresh_seed()
    with capsys.disabled():
        print(f"\npython -m compat_tests.differential --setup {name} --first-seed {seed} --requests {requests}")
        print(compare(name, requests, first_seed=seed, threads=10).report())


@pytest.mark.parametrize(
    ("requests", "paths", "is_clean"),
    [
        (100, "a", True),
        (100, "ab", False),
        (REQUESTS_PER_RACE, "ab", True),
        (10**6, "aa", False),
        (10**6, ["responses.partitions.records"], False),
        (0, "", False),
    ],
)
def test_differences_that_do_not_repeat_have_a_budget_and_are_reported(requests, paths, is_clean):
    campaign = Campaign(None, None, compared=Counter({("Fetch", 4): requests}))
    campaign.races = [Found(7, Difference(Step(1, "Fetch", 4, {}), path, 1, 2), []) for path in paths]
    assert campaign.is_clean == is_clean
    assert campaign.report().count("Not repeatable, seed 7") == len(paths)


def test_a_record_that_is_missing_once_is_no_race():
    def answer(*records):
        partition = {"partition_index": 0, "error_code": 0, "high_watermark": len(records), "records": list(records)}
        return {"responses": [{"topic": "@a", "partitions": [partition]}]}

    found = list(differences(Step(1, "Fetch", 4, {}), answer("a", "b"), answer("a")))
    campaign = Campaign(None, None, compared=Counter({("Fetch", 4): 10**6}), races=[Found(7, gravest(found), [])])
    assert (found[0].path, campaign.is_clean) == ("responses.partitions.high_watermark", False)


def test_a_script_does_not_depend_on_the_order_of_kafkas_hash_tables():
    def added(names):
        world = World(Random(0))
        world.producers["@x"] = Producer("@x", "p1", 0, is_v2=False)
        results = [{"partition_index": 0, "partition_error_code": 0}]
        topics = [{"name": name, "results_by_partition": results} for name in names]
        step = Step(1, "AddPartitionsToTxn", 3, {"v3_and_below_transactional_id": "@x"})
        world.learn(step, {"results_by_topic_v3_and_below": topics})
        return world.producers["@x"].added

    assert added(["@a", "@b"]) == added(["@b", "@a"]) == [("@a", 0), ("@b", 0)]


def test_no_earlier_byte_limit_meets_batches_that_the_brokers_compress_to_different_sizes():
    world = World(Random(0))
    world.learn(Step(1, "Fetch", 12, {"session_epoch": 0}), {"session_id": "s1"})
    assert "s1" in {fetch_in_session(world)[1].get("session_id") for _ in range(100)}
    resources = [{"resource_name": "@a", "configs": [{"name": "compression.type", "value": "zstd"}]}]
    world.learn(Step(2, "IncrementalAlterConfigs", 1, {"resources": resources}), {})
    bodies = [fetch_in_session(world)[1] for _ in range(100)]
    assert not any("session_id" in body for body in bodies)
    assert set(values_of(bodies, "partition_max_bytes")) == {0, 1, 1 << 20}


def test_no_change_to_a_share_fetch_leaves_a_second_partition_in_its_session():
    world = World(Random(0), Target(["one"]))
    world.wildness, world.partitions, world.shares.epochs = 10, {"@a": 2, "@b": 1}, {("@g", "m1"): 1}
    sessions = defaultdict(set)
    for _ in range(500):
        step = generator._step(shares.fetch, world, {"ShareFetch": [1, 2]}, may_mutate=True)
        world.learn(step, {"error_code": 0, "responses": []})
        session = sessions[step.body["member_id"]]
        session.update(place for place, _ in by_partition(step.body["topics"]))
        session -= {(each["topic_id"], at) for each in step.body["forgotten_topics_data"] for at in each["partitions"]}
        assert len(session) <= 1, step


@pytest.mark.parametrize(
    ("limits", "errors", "waits"),
    [({}, [0], False), ({}, [], True), ({}, [-1], True), ({"max_bytes": 0}, [0], True)],
)
def test_a_share_fetch_waits_until_an_answer_has_shown_its_partition_loaded(limits, errors, waits):
    topics = [{"topic_id": "#a", "partitions": [{"partition_index": 0}]}]
    fetch, world = {"member_id": "m", "share_session_epoch": 0, "max_records": 1, "topics": topics}, ShareWorld()
    answered = [{"topic_id": "#a", "partitions": [{"partition_index": 0, "error_code": code}]} for code in errors]
    world.learn(Step(1, "ShareFetch", 1, fetch | limits), {"error_code": 0, "responses": answered})
    assert bool(world.comparable(fetch)["max_wait_ms"]) == waits


def test_a_static_members_id_begins_with_its_instance_id_as_the_script_has_it():
    response = JoinGroupResponse(member_id="run-other-00000000-0000-4000-8000-000000000000")
    assert Symbols("run-", 0).answer(Step(1, "JoinGroup", 5, {}), response)["member_id"] == "@other~1"


@pytest.mark.toolchain
def test_a_wrong_answer_is_found_and_shrunk(monkeypatch):
    monkeypatch.setattr(comparison, "KafkaSide", Side)
    with running_odradek(Setup()) as right, running_odradek(Setup(), **{"offset.metadata.max.bytes": 3}) as wrong:
        campaign = Campaign(right, wrong, length=100, themes=["consumer groups"])
        campaign.run(100, threads=1)
        campaign.shrink_all()
    found = campaign.unexplained["OffsetCommit topics.partitions.error_code 0 12"]
    assert found.steps[0].api == "CreateTopics"
    assert found.steps[-1].api == "OffsetCommit"
    assert len(found.steps) <= 4
    assert f"{campaign.endings.total():8} scripts ended early: an unexplained difference" in campaign.report()


def test_the_order_within_an_assignment_is_free_but_not_its_partitions():
    def answer(**topics):
        partitions = [TopicPartition(topic=name, partitions=indexes) for name, indexes in topics.items()]
        return {"assignment": b"\0\1" + encode(ConsumerProtocolAssignment(assigned_partitions=partitions), 1)}

    step = Step(1, "SyncGroup", 0, {})
    assert not list(differences(step, answer(a=[0], b=[1]), answer(b=[1], a=[0])))
    assert list(differences(step, answer(a=[0], b=[1]), answer(b=[0], a=[1])))


def test_two_batches_for_one_partition_excuse_no_other_partition():
    def answer(*results):
        partitions = [{"index": index, "error_code": 0, "base_offset": offset} for index, offset in results]
        return {"responses": [{"name": "@a", "partition_responses": partitions}]}

    def unexplained(kafka, ours):
        return [each.path for each in differences(step, kafka, ours) if not explanation_of(each, [step])]

    batches = [{"index": index, "records": {}} for index in (0, 0, 1)]
    step = Step(1, "Produce", 9, {"topic_data": [{"name": "@a", "partition_data": batches}]})
    kafka = answer((0, 0), (1, 0))
    assert unexplained(kafka, answer((0, 0), (0, 1), (1, 0))) == []
    assert unexplained(kafka, answer((0, 0), (0, 1), (1, 5))) == ["responses.partition_responses.base_offset"]
