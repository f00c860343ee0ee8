from odradek.broker.security.access import Operation
from odradek.wire.errors import ErrorCode
from tests.support.inside import inside
from tests.support.partitions import (
    BY_NAME,
    at,
    batch,
    delete_records_request,
    fetch_request,
    list_offsets_request,
    produce_request,
)


class Allowing:
    def __init__(self, *operations):
        self.operations = operations

    def allows(self, principal, host, operation, resource):
        return operation in self.operations


async def codes(client, topic):
    produced = await client.request(produce_request(topic, batch(b"a")), BY_NAME)
    fetched = await client.request(fetch_request(topic, at(0)), BY_NAME)
    listed = await client.request(list_offsets_request(topic, -1))
    deleted = await client.request(delete_records_request(topic, 0))
    return [
        produced.responses[0].partition_responses[0].error_code,
        fetched.responses[0].partitions[0].error_code,
        listed.topics[0].partitions[0].error_code,
        deleted.topics[0].partitions[0].error_code,
    ]


async def test_each_request_needs_its_own_operation_and_hides_which_topics_exist():
    needed = [Operation.WRITE, Operation.READ, Operation.DESCRIBE, Operation.DELETE]
    denied = ErrorCode.TOPIC_AUTHORIZATION_FAILED
    async with inside() as cluster:
        with await cluster.connect() as client:
            for granted in needed:
                cluster.node().services.authorizer = Allowing(granted)
                assert await codes(client, "t") == [0 if each is granted else denied for each in needed]
            cluster.node().services.authorizer = Allowing()
            assert await codes(client, "nowhere") == [denied] * 4


async def test_a_consumer_cannot_pass_for_a_follower():
    async with inside(2) as cluster:
        follower = cluster.node(cluster.state.replicas[1])
        follower.replicas.fetchers.stall()
        await cluster.produce(batch(b"a"), acks=1)
        cluster.node().services.authorizer = Allowing(Operation.READ)
        with await cluster.connect() as client:
            response = await client.request(fetch_request("t", at(0, 1), replica_id=follower.id), BY_NAME)
        assert response.responses[0].partitions[0].error_code == ErrorCode.TOPIC_AUTHORIZATION_FAILED
        assert cluster.partition().log.high_watermark == 0
