"""The ACL checks of the group APIs, under an authorizer that hides one group and one topic."""

from odradek.coordinator.controller.commands import CreateTopics, NewTopic
from odradek.coordinator.coordinators import OFFSETS_TOPIC
from odradek.wire.errors import ErrorCode
from odradek.wire.messages.consumer_group_describe import ConsumerGroupDescribeRequest
from odradek.wire.messages.delete_groups import DeleteGroupsRequest
from odradek.wire.messages.describe_groups import DescribeGroupsRequest
from odradek.wire.messages.leave_group import LeaveGroupRequest
from odradek.wire.messages.list_groups import ListGroupsRequest
from odradek.wire.messages.offset_commit import (
    OffsetCommitRequest,
    OffsetCommitRequestPartition,
    OffsetCommitRequestTopic,
)
from odradek.wire.messages.offset_delete import OffsetDeleteRequest
from odradek.wire.messages.offset_fetch import OffsetFetchRequest
from tests.support.group_requests import assigned, consumer_heartbeat, heartbeat_request, join_request, sync_request
from tests.support.inside import inside

NO_GROUP, NO_TOPIC = ErrorCode.GROUP_AUTHORIZATION_FAILED, ErrorCode.TOPIC_AUTHORIZATION_FAILED


class HidesSecrets:
    def allows(self, principal, host, operation, resource):
        return not resource.name.startswith(("secret", "kafka-cluster", "__"))


def commit_request(group_id, *names):
    topics = [OffsetCommitRequestTopic(name=name, partitions=[OffsetCommitRequestPartition()]) for name in names]
    return OffsetCommitRequest(group_id=group_id, topics=topics)


async def test_a_forbidden_group_or_topic_is_refused_and_never_shown():
    async with inside(config={"offsets.topic.num.partitions": 1}) as running:
        node = running.node()
        await node.controller.ensure_internal_topic(OFFSETS_TOPIC)
        await node.controller.submit(CreateTopics([NewTopic("secret", 1, 1, {})]))
        for group_id in ("g", "secret"):
            await node.groups.set_offsets(group_id, {("t", 0): 1, ("secret", 0): 1})
        with await running.connect() as client:
            await client.request(consumer_heartbeat("a", 0, group_id="reader", subscribed_topic_names=["secret"]))
            node.services.authorizer = HidesSecrets()

            for request, version in (
                (join_request(group_id="secret"), None),
                (sync_request("a", 1, group_id="secret"), 4),
                (heartbeat_request("a", 1, group_id="secret"), None),
                (LeaveGroupRequest(group_id="secret"), None),
                (OffsetDeleteRequest(group_id="secret"), None),
                (OffsetFetchRequest(group_id="secret", topics=None), 7),
                (consumer_heartbeat("a", 0, group_id="secret"), None),
            ):
                assert (await client.request(request, version)).error_code == NO_GROUP
            assert (await client.request(DescribeGroupsRequest(groups=["secret"]))).groups[0].error_code == NO_GROUP
            assert (await client.request(DeleteGroupsRequest(groups_names=["secret"]))).results[
                0
            ].error_code == NO_GROUP
            described = await client.request(ConsumerGroupDescribeRequest(group_ids=["secret", "reader"]))
            assert [group.error_code for group in described.groups] == [NO_GROUP, NO_TOPIC]
            assert [group.group_id for group in (await client.request(ListGroupsRequest())).groups] == ["g", "reader"]

            for request, errors in (
                (commit_request("secret", "t"), [NO_GROUP]),
                (commit_request("g", "secret", "secret-and-missing", "t"), [NO_TOPIC, NO_TOPIC, ErrorCode.NONE]),
            ):
                assert [topic.partitions[0].error_code for topic in (await client.request(request, 9)).topics] == errors
            fetched = await client.request(OffsetFetchRequest(group_id="g", topics=None), 7)
            assert [topic.name for topic in fetched.topics] == ["t"]
            by_name = await client.request(consumer_heartbeat("a", 0, subscribed_topic_names=["secret"]))
            by_pattern = await client.request(consumer_heartbeat("a", 0, subscribed_topic_regex=".*"))
            assert (by_name.error_code, assigned(by_pattern)) == (NO_TOPIC, {(node.metadata.image.topics["t"].id, 0)})
