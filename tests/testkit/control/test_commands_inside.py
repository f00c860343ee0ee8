"""Commands at moments that only a test inside the brokers' process can arrange."""

import math

import trio

from odradek.commands.state import Reset, RunCleaner
from odradek.storage.local_disk import LocalDisk
from odradek.testkit.control import clock
from odradek.testkit.control.snapshots import reset
from odradek.wire.messages.api_versions import ApiVersionsRequest
from tests.support.inside import inside, until
from tests.support.partitions import BY_NAME, batch, produce_request

ENDLESS_POLLS = {"replica.fetch.wait.max.ms": 100_000, "replica.lag.time.max.ms": 200_000}


async def test_a_leader_out_of_reach_keeps_no_follower_from_the_high_watermarks_of_other_leaders(monkeypatch):
    monkeypatch.setattr(clock, "_FETCH_TIMEOUT_S", math.inf)
    async with inside(brokers=3, partitions=3, config=ENDLESS_POLLS) as cluster:
        leaders = [state.leader for state in cluster.node().metadata.image.topics["t"].partitions]
        for index in (0, 1):
            with await cluster.connect(leaders[index]) as client:
                await client.request(produce_request("t", batch(b"v"), index), BY_NAME)
        cluster.node(leaders[2]).peers.cut(leaders[0])
        async with trio.open_nursery() as cleaning:
            cleaning.start_soon(clock.run_cleaner, RunCleaner(), cluster.harness)
            await until(lambda: cluster.partition(leaders[2], 1).log.high_watermark == 1)
            assert cluster.partition(leaders[2], 0).log.high_watermark == 0
            cluster.node(leaders[2]).replicas.fetchers.stall()  # which closes the fetcher that is waited for


async def test_a_request_that_comes_during_a_reset_stays_in_the_journal(monkeypatch, tmp_path):
    async with inside(disk=LocalDisk(durable=False), path=tmp_path) as cluster:
        journal, start_together, clients = cluster.harness.journal, cluster.host.start_together, []
        journal.limit(100, 1 << 20)
        cluster.harness.hooks.observe(journal)
        await cluster.produce(batch(b"v"))

        async def start_and_ask(broker_ids):
            await start_together(broker_ids)
            clients.append(await cluster.connect(on=1))
            await clients[0].send(ApiVersionsRequest(), 0)
            await until(lambda: any(entry.outcome == "pending" for entry in journal.after(0)))

        monkeypatch.setattr(cluster.host, "start_together", start_and_ask)
        await reset(Reset(), cluster.harness)
        with clients[0] as client:
            await client.receive()
        assert [(entry.api.name, entry.outcome) for entry in journal.after(0)] == [("ApiVersions", "answered")]
