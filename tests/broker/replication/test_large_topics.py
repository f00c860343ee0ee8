"""The partitions of a large topic are opened and deleted between other requests, and nobody can tell."""

import pytest
import trio
import trio.testing

from odradek.coordinator.controller.commands import CreateTopics, DeleteTopics, NewTopic
from odradek.wire.messages.metadata import MetadataRequest
from tests.support.inside import inside, until
from tests.support.partitions import batch
from tests.support.raw import RawClient

MANY = 3000


async def test_the_last_partition_is_there_as_soon_as_metadata_shows_it():
    async with inside() as cluster:
        node, seen = cluster.node(), []
        node.metadata.subscribe(lambda _: seen.append(node.replicas.led_here("wide", MANY - 1).index))
        await node.controller.submit(CreateTopics([NewTopic("wide", MANY, 1)]))
        assert seen == [MANY - 1]
        assert len(node.replicas.all()) == MANY + 1


async def test_followers_copy_a_partition_that_nobody_has_asked_them_for():
    async with inside(brokers=2, partitions=1200) as cluster:
        leader = cluster.node().metadata.image.partition("t", 1199).leader
        assert (await cluster.produce(batch(b"last"), on=leader, index=1199)).error_code == 0


async def test_a_topic_that_is_made_again_at_once_inherits_nothing_and_loses_nothing():
    async with inside(partitions=MANY) as cluster:
        node = cluster.node()
        for index in (MANY - 2, MANY - 1):
            await cluster.produce(batch(b"old", b"old"), index=index)
        old_id = node.metadata.image.topics["t"].id
        async with trio.open_nursery() as both:
            both.start_soon(node.controller.submit, DeleteTopics([old_id]))
            await node.metadata.until(lambda: "t" not in node.metadata.image.topics)
            await node.controller.submit(CreateTopics([NewTopic("t", MANY, 1)]))
        assert node.replicas.get("t", MANY - 1).append_from_coordinator(batch(b"new")) == 1
        await until(lambda: all(stored.topic_id != old_id for stored in node.log_dir.stored()))
        await trio.testing.wait_all_tasks_blocked()
        assert (await cluster.produce(batch(b"newer"), index=MANY - 1)).base_offset == 1


@pytest.mark.toolchain
def test_a_restarted_broker_answers_only_when_it_leads_all_its_partitions_again(start_cluster, tmp_path):
    cluster = start_cluster(data_dir=tmp_path / "data")
    cluster.create_topic("t", partitions=10_000)  # too many for one commit of metadata
    cluster.broker(1).stop()
    cluster.broker(1).start()
    with RawClient(cluster.bootstrap_servers) as client:
        (topic,) = client.request(MetadataRequest(topics=None)).topics
    assert {partition.leader_id for partition in topic.partitions} == {1}
