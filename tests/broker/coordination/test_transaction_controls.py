"""The transaction controls that only a broker's own process has."""

import pytest

from odradek.broker.hosting.host import Host
from odradek.broker.hosting.options import HostOptions
from odradek.broker.network.environment import Environment
from odradek.coordinator.controller.commands import AdvanceClock
from odradek.coordinator.transactions.states import State
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.create_topics import CreatableTopic, CreateTopicsRequest
from tests.broker.coordination.test_runtime import refusal_of

DAY_MS = 86_400_000


@pytest.fixture
async def node(nursery, tmp_path):
    config = {"transaction.state.log.num.partitions": "1"}
    host = Host(Environment.real(durable=False), HostOptions(path=tmp_path, config=config, port=0, throwaway=True))
    await nursery.start(host.run)
    [node] = host.nodes()
    topic = CreatableTopic(name="notes", num_partitions=1, replication_factor=1)
    await node.peers.request(node.id, CreateTopicsRequest(topics=[topic]))
    yield node
    await host.stop()


async def begin(node, transactional_id):
    await node.controller.ensure_internal_topic("__transaction_state")
    producer = await node.transactions.init_producer(transactional_id, 60_000, None)
    await node.transactions.add_partitions(transactional_id, producer, [("notes", 0)], 0)
    return producer


async def test_fence_does_what_a_new_producer_would(node):
    producer = await begin(node, "tx")
    await node.transactions.fence("tx")
    assert node.replicas.get("notes", 0).log.end_offset == 1
    assert await refusal_of(node.transactions.init_producer("tx", 1000, producer)) == ErrorCode.PRODUCER_FENCED
    assert await refusal_of(node.transactions.fence("unknown")) == ErrorCode.TRANSACTIONAL_ID_NOT_FOUND


async def test_advancing_the_clock_aborts_a_transaction_and_later_expires_its_id(node):
    await begin(node, "tx")
    await node.controller.submit(AdvanceClock(step_ms=60_000, ends={}))
    await node.transactions.settle_ageing()
    assert (await node.transactions.describe("tx")).state is State.COMPLETE_ABORT
    await node.controller.submit(AdvanceClock(step_ms=7 * DAY_MS, ends={}))
    await node.transactions.settle_ageing()
    assert await node.transactions.describe_all() == []
