"""Damage that comes while the brokers run."""

import pytest
import trio
from confluent_kafka import Consumer, TopicPartition

from odradek import Cluster
from odradek.coordinator.controller.commands import CreateTopics, NewTopic
from odradek.wire.errors import ErrorCode
from tests.broker.damage.folders import EVENTS, running
from tests.support.inside import inside, until
from tests.support.partitions import TopicDriver, batch, values_in
from tests.support.waiting import wait_until

QUICK = {"replica.fetch.wait.max.ms": 20, "replica.fetch.backoff.ms": 20}
CHECKING = {"log.initial.task.delay.ms": 0, "log.check.interval.ms": 10}
VALUES = [b"a", b"b", b"c"]


async def fill(cluster):
    for value in VALUES:
        await cluster.produce(batch(value))


def flip_in(cluster, broker, number):
    path = cluster.partition(broker).log.segments.active.file.path
    cluster.disk.flip_bit(path, 8 * (number * len(batch(b"a")) + 65))
    return path


async def test_the_background_check_has_a_follower_repaired_and_leaves_the_others_whole(caplog):
    async with inside(3, QUICK | CHECKING) as cluster:
        await fill(cluster)
        leader, damaged, other = cluster.state.replicas
        sound = cluster.disk.read(cluster.partition().log.segments.active.file.path)
        path = flip_in(cluster, damaged, 1)
        await until(lambda: cluster.partition(damaged).log.truncations)
        await until(lambda: cluster.disk.read(path) == sound and not cluster.disk.exists(path + ".damaged"))
        assert (cluster.state.leader, len(cluster.state.isr)) == (leader, 3)
        assert [cluster.partition(broker).log.truncations for broker in (leader, other)] == [0, 0]
        assert caplog.text.count(repr(path)) == 1


async def test_replicas_that_are_all_damaged_keep_their_records_and_their_offsets(caplog):
    async with inside(2, QUICK) as cluster:
        await fill(cluster)
        paths = [flip_in(cluster, broker, number) for number, broker in enumerate(cluster.state.replicas, 1)]
        contents = [cluster.disk.read(path) for path in paths]
        for broker in cluster.state.replicas:
            list(cluster.partition(broker).log.check())
        await until(lambda: "--set log.salvage.partitions=t-0" in caplog.text)
        assert cluster.partition().log.end_offset == 3
        for path, content in zip(paths, contents, strict=True):
            assert content in [cluster.disk.read(each) for each in cluster.disk.file_sizes() if each.startswith(path)]


async def test_a_leader_alone_in_the_isr_is_repaired_once_a_sound_replica_is_back():
    async with inside(2, QUICK) as cluster:
        await fill(cluster)
        damaged, away = cluster.state.replicas
        await cluster.harness.stop_broker(away)
        flip_in(cluster, damaged, 1)
        assert values_in((await cluster.fetch()).records) == [b"a"]
        assert (await cluster.fetch(1)).error_code == ErrorCode.CORRUPT_MESSAGE
        assert values_in((await cluster.fetch(2)).records) == [b"c"]
        await cluster.host.start_broker(away)
        await until(lambda: cluster.state.leader == away and len(cluster.state.isr) == 2)
        await until(lambda: cluster.partition(damaged).log.high_watermark == 3)
        assert values_in((await cluster.fetch(on=damaged)).records) == VALUES


@pytest.mark.parametrize("restart", [False, True], ids=["a stuck consumer asks again", "it was there at the start"])
async def test_damage_in_a_large_fetch_is_found_without_the_background_check(restart, tmp_path, caplog):
    async with running(tmp_path, 1, {"log.check.bytes.per.second": "0"}) as cluster:
        await cluster.host.best_informed().controller.submit(CreateTopics([NewTopic(EVENTS, 1, 1)]))
        for _ in range(3):
            await cluster.produce(EVENTS, batch(bytes(100_000)))
        if restart:
            await cluster.harness.stop_broker(1)
        path = tmp_path / "broker-1" / "events-0" / f"{0:020}.log"
        with path.open("r+b") as file:
            file.seek(50_000)
            file.write(b"\1")
        if restart:
            await cluster.host.start_broker(1)
        else:
            while await cluster.fetch(EVENTS, 0):
                await trio.sleep(0.1)
        assert await cluster.fetch(EVENTS, 0) is None
        assert f"{str(path)!r} is broken at byte 0, so offsets 0 to 0 are unreadable" in caplog.text


async def test_a_replica_keeps_its_old_files_if_the_leader_had_to_give_records_up(caplog):
    async with inside(2, QUICK | {"log.salvage.partitions": "t-0", "replica.lag.time.max.ms": 300}) as cluster:
        await fill(cluster)
        leader, follower = cluster.state.replicas
        flip_in(cluster, leader, 1)
        path = flip_in(cluster, follower, 2)
        content = cluster.disk.read(path)
        list(cluster.partition(follower).log.check())
        await until(lambda: "the leader has given up records" in caplog.text)
        assert values_in((await cluster.fetch()).records) == [b"a", b"c"]
        assert cluster.disk.read(path + ".damaged") == content


def test_a_real_consumer_reads_on_after_salvage(tmp_path):
    with Cluster(data_dir=tmp_path) as cluster:
        TopicDriver(cluster).write(*VALUES)
    path = tmp_path / "broker-1" / "t-0" / f"{0:020}.log"
    path.write_bytes(path.read_bytes().replace(b"\2b\0", b"\2x\0"))
    with Cluster(data_dir=tmp_path, config={"log.salvage.partitions": "t-0"}) as cluster:
        wait_until(path.with_suffix(".log.damaged").exists)
        consumer = Consumer({"bootstrap.servers": cluster.bootstrap_servers, "group.id": "g", "check.crcs": True})
        consumer.assign([TopicPartition("t", 0, 0)])
        read = [(message.offset(), message.value()) for message in consumer.consume(2, 30)]
        consumer.close()
    assert read == [(0, b"a"), (2, b"c")]
