from odradek.coordinator.controller.commands import AdvanceClock
from tests.support.inside import inside, until
from tests.support.partitions import BY_NAME, batch, produce_request, records_in

DAY_MS = 24 * 60 * 60 * 1000


async def advance(cluster, days):
    partition = cluster.partition()
    ends = {(partition.topic_id, 0): partition.log.end_offset}
    await cluster.node().controller.submit(AdvanceClock(days * DAY_MS, ends))


async def test_a_jump_ages_only_what_was_written_before_it():
    async with inside() as cluster:
        await cluster.produce(batch(b"old"))
        await advance(cluster, days=8)
        await cluster.produce(batch(b"young"))
        await cluster.node().replicas.clean_now()
        assert (cluster.partition().log.start_offset, cluster.partition().log.end_offset) == (1, 2)


async def test_a_jump_expires_only_the_producers_that_have_left():
    async with inside() as cluster:
        with await cluster.connect() as connected:
            await connected.request(produce_request("t", batch(b"a", producer_id=1, base_sequence=0)), BY_NAME)
            await cluster.produce(batch(b"b", producer_id=2, base_sequence=0))
            await until(lambda: len(cluster.node().server.sessions) == 1)
            await advance(cluster, days=2)
            await cluster.node().replicas.clean_now()
            assert [producer.id for producer in cluster.partition().log.producers.all()] == [1]


async def test_a_tombstone_goes_a_day_after_the_cleaning_that_met_it():
    async with inside(topic_config={"cleanup.policy": "compact"}) as cluster:

        async def after_cleaning():
            await cluster.node().replicas.clean_now()
            return [(record.key, record.value) for record in records_in((await cluster.fetch()).records)]

        for key, value in [(b"a", b"1"), (b"a", None), (b"b", b"1")]:
            await cluster.produce(batch(value, key=key))
        assert await after_cleaning() == [(b"a", None), (b"b", b"1")]
        await advance(cluster, days=2)
        assert await after_cleaning() == [(b"b", b"1")]
