"""Brokers in the test's own trio run, on real sockets and a simulated disk, to break the disk or to look in."""

from contextlib import asynccontextmanager
from pathlib import Path
from random import Random

import trio

from odradek.broker.hosting.options import HostOptions
from odradek.broker.network.client import Client
from odradek.broker.network.environment import Environment, SystemClock
from odradek.broker.network.tcp import TcpNetwork
from odradek.coordinator.controller.commands import CreateTopics, NewTopic
from odradek.testkit.harness import Harness
from odradek.testkit.simulated_disk import SimulatedDisk
from tests.support.partitions import BY_NAME, at, fetch_request, produce_request


class Inside:
    """Has one topic, "t". Calls concern its partition 0, and go to the broker `on` or else to the leader."""

    def __init__(self, harness):
        self.harness = harness
        self.host = harness.host
        self.disk = self.host.env.disk

    @property
    def state(self):
        return self.host.best_informed().metadata.image.partition("t", 0)

    def node(self, on=None):
        return self.host.hosted(on or self.state.leader).broker.node

    def partition(self, on=None, index=0):
        return self.node(on).replicas.get("t", index)

    async def connect(self, on=None):
        address, _, port = self.host.hosted(on or self.state.leader).address.rpartition(":")
        return await Client.connect(self.host.env.network, address, int(port))

    async def produce(self, records, on=None, version=BY_NAME, **options):
        with await self.connect(on) as client:
            response = await client.request(produce_request("t", records, **options), version)
        return response.responses[0].partition_responses[0]

    async def fetch(self, offset=0, on=None):
        with await self.connect(on) as client:
            return (await client.request(fetch_request("t", at(0, offset)), BY_NAME)).responses[0].partitions[0]


@asynccontextmanager
async def inside(brokers=1, config=None, topic_config=None, partitions=1, disk=None, path=Path("/data")):
    env = Environment(SystemClock(), Random(1), TcpNetwork(), disk or SimulatedDisk(Random(1)))
    options = HostOptions(path=path, config=_texts(config), brokers=brokers, port=0, throwaway=True)
    harness = Harness(env, options)
    host = harness.host
    with trio.fail_after(60):
        async with trio.open_nursery() as nursery:
            await nursery.start(host.run)
            topic = NewTopic("t", partitions, brokers, _texts(topic_config))
            (verdict,) = await host.best_informed().controller.submit(CreateTopics([topic]))
            verdict.check()
            await host.settle()
            yield Inside(harness)
            nursery.cancel_scope.cancel()


async def until(condition):
    while not condition():
        await trio.sleep(0.002)


def _texts(config):
    return {name: str(value) for name, value in (config or {}).items()}
