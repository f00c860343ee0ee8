"""The requests that brokers send the controller, who may send them, and commits that fail."""

import msgspec
import pytest
import trio.testing

from odradek.broker.metadata.store import MAX_COMMIT_BYTES, Rejected, Unknown
from odradek.broker.security.access import Operation, ResourceType
from odradek.coordinator.controller import commands
from odradek.coordinator.controller.image import BROKER_RESOURCE
from odradek.wire.errors import ErrorCode as Code
from odradek.wire.errors import Refusal
from odradek.wire.messages.allocate_producer_ids import AllocateProducerIdsRequest
from odradek.wire.messages.alter_partition import AlterPartitionRequest
from odradek.wire.messages.broker_heartbeat import BrokerHeartbeatRequest
from odradek.wire.messages.broker_registration import BrokerRegistrationRequest, Listener
from odradek.wire.messages.envelope import EnvelopeRequest
from odradek.wire.messages.list_partition_reassignments import ListPartitionReassignmentsRequest
from odradek.wire.messages.replica_log_ends import ReplicaLogEndsRequest
from tests.broker.metadata import requests
from tests.broker.metadata.requests import outcomes
from tests.support.inside import inside


class Grants:
    def __init__(self, *granted):
        self.granted = granted

    def allows(self, principal, host, operation, resource):
        return resource.type == ResourceType.TOPIC and (operation, resource.name) in self.granted

    def allows_any(self, principal, host, operation, kind):
        return False


def not_the_controller(cluster):
    return next(node for node in cluster.host.nodes() if not node.election.is_controller)


async def test_a_client_without_cluster_rights_can_ask_nothing_of_the_controller():
    async with inside() as cluster:
        cluster.node().services.authorizer = Grants()
        with await cluster.connect() as client:
            for request in (
                EnvelopeRequest(request_data=msgspec.msgpack.encode(commands.CatchUp())),
                BrokerRegistrationRequest(),
                BrokerHeartbeatRequest(),
                AlterPartitionRequest(),
                AllocateProducerIdsRequest(),
                ReplicaLogEndsRequest(),
                ListPartitionReassignmentsRequest(),
                requests.elect("t", 0),
                requests.reassign("t", (0, [1])),
                requests.quorum(),
            ):
                assert (await client.request(request)).error_code == Code.CLUSTER_AUTHORIZATION_FAILED, request


async def test_a_client_learns_nothing_about_topics_that_it_may_not_describe():
    denied = Code.TOPIC_AUTHORIZATION_FAILED
    async with inside() as cluster:
        topic_id = cluster.node().metadata.image.topics["t"].id
        cluster.node().services.authorizer = Grants(
            (Operation.DESCRIBE, "seen"), (Operation.DESCRIBE, "own"), (Operation.CREATE, "own")
        )
        with await cluster.connect() as client:
            ask = client.request
            reply = await ask(requests.metadata("t", "none", "seen", create=True))
            assert outcomes(reply.topics) == [("t", denied), ("none", denied), ("seen", denied)]
            assert outcomes((await ask(requests.metadata(topic_id))).topics) == [(None, denied)]
            reply = await ask(requests.create(requests.topic("t"), requests.topic("own")))
            assert outcomes(reply.topics) == [("own", 0), ("t", denied)]
            assert (reply.topics[0].configs, reply.topics[0].topic_config_error_code) == ([], denied)
            for request in (requests.all_topics(), requests.describe()):
                assert outcomes((await ask(request)).topics) == [("own", 0)]
            assert outcomes((await ask(requests.describe("t"))).topics) == [("t", denied)]
            assert outcomes((await ask(requests.grow(("own", 2, None)))).results) == [("own", denied)]
            reply = await ask(requests.delete(topic_id, "none", "seen", "own"))
            assert outcomes(reply.responses) == [(None, denied), ("none", denied), ("seen", 3), ("own", denied)]


def test_requests_from_strangers_and_from_earlier_lives_change_nothing(cluster, raw):
    def registration(cluster_id=cluster.cluster_id, broker_id=1, protocol=0):
        listeners = [Listener(name="PLAINTEXT", host="127.0.0.1", security_protocol=protocol)]
        return BrokerRegistrationRequest(broker_id=broker_id, cluster_id=cluster_id, listeners=listeners)

    before = raw.request(requests.quorum()).topics[0].partitions[0].high_watermark
    for request, code in [
        (registration(cluster_id="other"), Code.INCONSISTENT_CLUSTER_ID),
        (registration(), Code.DUPLICATE_BROKER_REGISTRATION),
        (registration(broker_id=-1), Code.INVALID_REGISTRATION),
        (registration(broker_id=2, protocol=9), Code.INVALID_REGISTRATION),
        (BrokerHeartbeatRequest(broker_id=1, broker_epoch=0, want_shut_down=True), Code.STALE_BROKER_EPOCH),
        (BrokerHeartbeatRequest(broker_id=9), Code.STALE_BROKER_EPOCH),
        (AlterPartitionRequest(broker_id=1), Code.STALE_BROKER_EPOCH),
        (AllocateProducerIdsRequest(broker_id=1), Code.STALE_BROKER_EPOCH),
        (EnvelopeRequest(request_data=b"\x81\xa4type\xa1x"), Code.INVALID_REQUEST),
    ]:
        assert raw.request(request).error_code == code, request
    assert raw.request(requests.quorum()).topics[0].partitions[0].high_watermark == before


@pytest.mark.parametrize(("failure", "is_applied"), [(Unknown, True), (Unknown, False), (Rejected, False)])
async def test_a_command_takes_effect_once_when_its_commit_fails(failure, is_applied):
    async with inside(brokers=3) as cluster:
        for command in (commands.CreateTopics([commands.NewTopic("new")]), commands.AdvanceClock(5, {})):
            node = not_the_controller(cluster)
            store, epoch = node.store, node.metadata.image.controller_epoch

            async def fail_once(*arguments, store=store):
                del store.commit
                if is_applied:
                    await store.commit(*arguments)
                raise failure("on purpose")

            store.commit = fail_once
            assert all(verdict.code == 0 for verdict in await node.controller.submit(command))
            assert node.metadata.image.controller_epoch > epoch
        assert (list(node.metadata.image.topics), node.metadata.image.ageing.total_ms) == (["t", "new"], 5)


async def test_a_change_larger_than_one_commit_is_split_unless_it_is_one_value():
    async with inside(brokers=2) as cluster:
        node = not_the_controller(cluster)
        values = {f"key {number}": bytes(MAX_COMMIT_BYTES // 2) for number in range(3)}
        await node.controller.submit(commands.SetExtras("large", values))
        with pytest.raises(Refusal, match="POLICY_VIOLATION"):
            await node.controller.submit(commands.SetExtras("large", {"more": bytes(MAX_COMMIT_BYTES)}))
        assert node.metadata.image.extras == {"large": values}


async def test_lowering_the_clusters_minimum_isr_ends_the_elr():
    async with inside(brokers=2, config={"min.insync.replicas": 2}) as cluster:
        await cluster.harness.stop_broker(2)
        assert cluster.state.elr == (2,)
        await cluster.node().controller.submit(commands.SetConfigs(BROKER_RESOURCE, "", {"min.insync.replicas": "1"}))
        assert cluster.state.elr == ()


async def test_a_proposal_is_settled_by_the_view_and_a_refusal_is_raised():
    async with inside(brokers=2) as cluster:
        await cluster.harness.stop_broker(2)
        node, state = cluster.node(), cluster.state
        topic_id = node.metadata.image.topics["t"].id
        with pytest.raises(Refusal):
            await node.controller.alter_partition(
                topic_id, 0, state.leader_epoch, state.partition_epoch, {1: -1, 2: -1}
            )
        assert (cluster.state.isr, cluster.state.partition_epoch) == ((1,), state.partition_epoch + 1)


async def test_without_a_controller_a_command_times_out_and_with_one_it_goes_through():
    async with inside() as cluster:
        link = cluster.node().controller
        cluster.node().election.stand_aside(True)
        await trio.testing.wait_all_tasks_blocked()
        with pytest.raises(Refusal, match="REQUEST_TIMED_OUT"):
            await link.catch_up(timeout_s=0.05)
        cluster.node().election.stand_aside(False)
        assert await link.allocate_producer_ids() == range(1000)


async def test_a_broker_that_stops_following_the_metadata_is_fenced_although_its_heartbeats_arrive():
    async with inside(
        brokers=2, config={"broker.session.timeout.ms": 300, "broker.heartbeat.interval.ms": 30}
    ) as cluster:
        straggler = not_the_controller(cluster)
        controller = cluster.node(3 - straggler.id)
        store, reachable = straggler.store, trio.Event()

        class OutOfReach:
            async def watch(self, revision):
                await reachable.wait()
                return await store.watch(revision)

        straggler.metadata._store = OutOfReach()
        for value in (b"the watch under way sees this", b"and nobody this"):
            await controller.controller.submit(commands.SetExtras("news", {"key": value}))
        await controller.metadata.until(lambda: not controller.metadata.image.is_live(straggler.id))
        with trio.move_on_after(0.1):
            await controller.metadata.until(lambda: controller.metadata.image.is_live(straggler.id))
        assert not controller.metadata.image.is_live(straggler.id)
        straggler.metadata._store = store
        reachable.set()
        await controller.metadata.until(lambda: controller.metadata.image.is_live(straggler.id))
