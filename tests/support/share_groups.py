"""A share group driven with raw requests."""

from odradek.coordinator.share_state.key import SharePartitionKey
from odradek.wire.errors import ErrorCode
from odradek.wire.messages import alter_share_group_offsets as alter
from odradek.wire.messages import describe_share_group_offsets as describe
from odradek.wire.messages import read_share_group_state as read
from odradek.wire.messages import write_share_group_state as write
from odradek.wire.messages.find_coordinator import FindCoordinatorRequest
from odradek.wire.messages.metadata import MetadataRequest, MetadataRequestTopic
from odradek.wire.messages.share_group_heartbeat import ShareGroupHeartbeatRequest
from tests.support.raw import RawClient
from tests.support.waiting import wait_until

AT_ONCE = {
    "group.share.assignment.interval.ms": 0,
    "offsets.topic.num.partitions": 1,
    "share.coordinator.state.topic.num.partitions": 1,
}
_PASSING = (ErrorCode.NOT_COORDINATOR, ErrorCode.COORDINATOR_LOAD_IN_PROGRESS, ErrorCode.COORDINATOR_NOT_AVAILABLE)


def batch(first, last, state, count=1):
    return write.StateBatch(first_offset=first, last_offset=last, delivery_state=state, delivery_count=count)


class ShareGroup:
    """Each request goes over a new connection to whichever broker is its coordinator then."""

    def __init__(self, address, topic, group_id="g"):
        self.address, self.topic, self.id, self.epochs = address, topic, group_id, {}
        with RawClient(address) as client:
            self.topic_id = (
                client.request(MetadataRequest(topics=[MetadataRequestTopic(name=topic)])).topics[0].topic_id
            )

    def key(self, index=0):
        return SharePartitionKey(self.id, self.topic_id, index).text

    def ask(self, request, part=lambda response: response, index=None):
        """Send to the group's coordinator, or with `index` to that share-partition's."""
        key_type, key = (0, self.id) if index is None else (2, self.key(index))

        def attempt():
            with RawClient(self.address) as client:
                [found] = client.request(FindCoordinatorRequest(key_type=key_type, coordinator_keys=[key])).coordinators
            if found.error_code:
                return None
            with RawClient(f"{found.host}:{found.port}") as client:
                answer = part(client.request(request))
            return None if answer.error_code in _PASSING else answer

        return wait_until(attempt)

    def heartbeat(self, member_id="m", **fields):
        usual = {"member_epoch": self.epochs.get(member_id, 0), "subscribed_topic_names": [self.topic]}
        response = self.ask(ShareGroupHeartbeatRequest(group_id=self.id, member_id=member_id, **usual | fields))
        if not response.error_code:
            self.epochs[member_id] = max(0, response.member_epoch)
        return response

    def assigned(self, member_id="m"):
        response = self.heartbeat(member_id)
        assert response.error_code == 0, response
        return [index for topic in response.assignment.topic_partitions for index in topic.partitions]

    def join(self, member_id="m"):
        return wait_until(lambda: self.assigned(member_id))

    def leave(self, member_id="m"):
        assert self.heartbeat(member_id, member_epoch=-1).error_code == 0

    def alter(self, offset, index=0):
        partition = alter.AlterShareGroupOffsetsRequestPartition(partition_index=index, start_offset=offset)
        topic = alter.AlterShareGroupOffsetsRequestTopic(topic_name=self.topic, partitions=[partition])
        response = self.ask(alter.AlterShareGroupOffsetsRequest(group_id=self.id, topics=[topic]))
        return response.error_code or response.responses[0].partitions[0].error_code

    def positions(self):
        """The start offset and lag in each partition."""
        asked = describe.DescribeShareGroupOffsetsRequestGroup(group_id=self.id, topics=None)
        group = self.ask(describe.DescribeShareGroupOffsetsRequest(groups=[asked]), lambda answer: answer.groups[0])
        return {one.partition_index: (one.start_offset, one.lag) for topic in group.topics for one in topic.partitions}

    def read(self, index=0, leader_epoch=0):
        partition = read.PartitionData(partition=index, leader_epoch=leader_epoch)
        topic = read.ReadStateData(topic_id=self.topic_id, partitions=[partition])
        return self.ask(read.ReadShareGroupStateRequest(group_id=self.id, topics=[topic]), _only_result, index)

    def write(self, *batches, index=0, state_epoch=1000, **fields):
        partition = write.PartitionData(partition=index, state_epoch=state_epoch, state_batches=list(batches), **fields)
        topic = write.WriteStateData(topic_id=self.topic_id, partitions=[partition])
        request = write.WriteShareGroupStateRequest(group_id=self.id, topics=[topic])
        return self.ask(request, _only_result, index).error_code


def _only_result(response):
    return response.results[0].partitions[0]
