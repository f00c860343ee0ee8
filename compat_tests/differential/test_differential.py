"""Odradek against the reference Kafka, and the comparison against itself: it must notice a wrong answer."""

import math
from pathlib import Path
from random import Random

import pytest

import odradek
from compat_tests.differential import comparison
from compat_tests.differential.campaign import KAFKA_CONFIG, Campaign
from compat_tests.differential.compare import differences
from compat_tests.differential.explained import EXPLANATIONS, explanation_of
from compat_tests.differential.moves import THEMES
from compat_tests.differential.script import Step
from compat_tests.differential.side import Side
from compat_tests.differential.symbols import Symbols
from compat_tests.differential.world import Producer, World
from compat_tests.reference import ReferenceKafka
from odradek.wire.codec import encode
from odradek.wire.messages.consumer_protocol import ConsumerProtocolAssignment, TopicPartition
from odradek.wire.messages.join_group import JoinGroupResponse


@pytest.fixture(scope="module")
def kafka():
    with ReferenceKafka(config=KAFKA_CONFIG, quick_start=True) as kafka:
        yield kafka.bootstrap_servers


def compare(kafka, requests, **options):
    """A difference counts only if a replay shows it again, since a busy machine can upset what is judged by waiting."""
    with odradek.Cluster() as cluster:
        campaign = Campaign(kafka, cluster.bootstrap_servers)
        campaign.run(requests, **options)
        campaign.shrink_all(limit_s=20)
    assert campaign.is_clean, campaign.report()
    return campaign


@pytest.mark.toolchain
def test_a_short_run_has_no_unexplained_difference(kafka):
    campaign = compare(kafka, math.inf, seeds=range(2 * len(THEMES)), threads=4)
    assert campaign.compared.total() > campaign.scripts * campaign.length / 2, campaign.report()


@pytest.mark.soak
def test_a_long_run_has_no_unexplained_difference(kafka):
    print(compare(kafka, 100_000, first_seed=11_000_000, threads=10).report())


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


def test_a_static_members_id_begins_with_its_instance_id_as_the_script_has_it():
    response = JoinGroupResponse(member_id="run-other-00000000-0000-4000-8000-000000000000")
    assert Symbols("run-", 0).answer(Step(1, "JoinGroup", 5, {}), response)["member_id"] == "@other~1"


def test_a_wrong_answer_is_found_and_shrunk(monkeypatch):
    monkeypatch.setattr(comparison, "KafkaSide", Side)
    with (
        odradek.Cluster() as right,
        odradek.Cluster(config={"offset.metadata.max.bytes": 3}) as wrong,
    ):
        campaign = Campaign(right.bootstrap_servers, wrong.bootstrap_servers, length=100, themes=["consumer groups"])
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


def test_every_explanation_quotes_the_documented_differences():
    documented = (Path(__file__).parents[2] / "docs" / "compatibility.md").read_text()
    assert [each.name for each in EXPLANATIONS if each.documented not in documented] == []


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
