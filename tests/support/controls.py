"""The least that a producer and a member do, for tests of faults, waits and the clock."""

from contextlib import contextmanager

from odradek.wire.errors import ErrorCode
from odradek.wire.messages.find_coordinator import FindCoordinatorRequest
from tests.support.group_requests import heartbeat_request, join_request, sync_request
from tests.support.partitions import BY_NAME, batch, produce_request
from tests.support.raw import RawClient


def write(client, topic, value=b"x", index=0):
    """The error code that one record gets."""
    response = client.request(produce_request(topic, batch(value), index), BY_NAME)
    return ErrorCode(response.responses[0].partition_responses[0].error_code)


def values(cluster, topic, **options):
    return [record.value for record in cluster.records(topic, **options)]


class Member:
    """The only member of a classic group."""

    def __init__(self, client, group):
        self.client, self.group = client, group
        client.request(FindCoordinatorRequest(key=group), 0)
        joined = client.request(join_request(group_id=group, session_timeout_ms=600_000), 3)
        self.id, self.generation = joined.member_id, joined.generation_id
        assert client.request(sync_request(self.id, self.generation, group_id=group), 3).error_code == 0

    def heartbeat_request(self):
        return heartbeat_request(self.id, self.generation, group_id=self.group)

    def heartbeat(self):
        return ErrorCode(self.client.request(self.heartbeat_request()).error_code)


@contextmanager
def member_of(cluster, group, client_id="member"):
    with RawClient(cluster.broker(cluster.coordinator(group=group)).address, client_id) as client:
        yield Member(client, group)
