"""Damage that a start finds, and whose remedy depends on the other replicas."""

import pytest
import trio

from odradek.wire.errors import ErrorCode
from tests.support.inside import inside, until
from tests.support.partitions import batch, values_in

QUICK = {"replica.fetch.wait.max.ms": 20, "replica.fetch.backoff.ms": 20}


async def restart_all(cluster, harm, killed=True):
    host, brokers = cluster.host, list(cluster.host.brokers)
    async with trio.open_nursery() as nursery:
        for broker in brokers:
            nursery.start_soon(cluster.harness.kill_broker if killed else cluster.harness.stop_broker, broker)
    harm()
    async with trio.open_nursery() as nursery:
        for broker in brokers:
            nursery.start_soon(host.start_broker, broker)
    await until(lambda: len(cluster.state.isr) == len(brokers) and cluster.partition().is_leader)
    await until(lambda: cluster.partition().log.high_watermark == cluster.partition().log.end_offset)


async def test_a_flipped_epoch_in_an_unsynced_last_batch_wins_no_election():
    async with inside(3, QUICK | {"log.flush.acks.all": "false"}, {"min.insync.replicas": 3}) as cluster:
        for value in (b"a", b"b", b"c"):
            await cluster.produce(batch(value))
        path, size = cluster.partition(cluster.state.replicas[2]).log.segments.active.file.path, len(batch(b"a"))

        def harm():
            cluster.disk.write(path, cluster.disk.read(path)[: 2 * size])
            cluster.disk.flip_bit(path, 8 * (size + 15) + 6)

        await restart_all(cluster, harm)
        assert values_in((await cluster.fetch()).records) == [b"a", b"b", b"c"]
        assert cluster.state.leader_epoch < 64


async def test_a_lone_broker_keeps_a_last_batch_that_an_older_checkpoint_does_not_know():
    async with inside(1) as cluster:
        await cluster.produce(batch(b"a"))
        path = f"{cluster.partition().log.directory.path}/flushed-offset-checkpoint"
        older = cluster.disk.read(path)
        await restart_all(cluster, lambda: None)
        await cluster.produce(batch(b"b"))
        await restart_all(cluster, lambda: cluster.disk.write(path, older))
        assert values_in((await cluster.fetch()).records) == [b"a", b"b"]


@pytest.mark.parametrize("killed", [False, True])
async def test_a_lone_broker_keeps_the_offsets_of_a_removed_folder_and_takes_a_copy_back(killed, caplog):
    async with inside(1) as cluster:
        await cluster.produce(batch(b"a", b"b"))
        await cluster.node().log_dir.checkpoint()
        log = cluster.partition().log
        path, content = log.segments.active.file.path, cluster.disk.read(log.segments.active.file.path)
        await restart_all(cluster, lambda: cluster.disk.remove(log.directory.path), killed)
        assert (await cluster.produce(batch(b"c"))).base_offset == 2
        assert (await cluster.fetch()).error_code == ErrorCode.CORRUPT_MESSAGE
        await until(lambda: f"put back a sound copy of {path!r}" in caplog.text)
        await restart_all(cluster, lambda: cluster.disk.write(path, content), killed)
        assert [values_in((await cluster.fetch(at)).records) for at in (0, 2)] == [[b"a", b"b"], [b"c"]]
