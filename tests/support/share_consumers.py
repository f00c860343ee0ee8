"""Share consumers that send exactly the requests that a test asks for."""

import uuid

from odradek.wire.messages import incremental_alter_configs as altering
from odradek.wire.messages.share_acknowledge import (
    AcknowledgementBatch,
    AcknowledgePartition,
    AcknowledgeTopic,
    ShareAcknowledgeRequest,
)
from odradek.wire.messages.share_fetch import FetchPartition, FetchTopic, ShareFetchRequest
from tests.support.raw import RawClient
from tests.support.share_groups import ShareGroup

GAP, ACCEPT, RELEASE, REJECT, RENEW = range(5)


def acks(first, last, *types):
    return AcknowledgementBatch(first_offset=first, last_offset=last, acknowledge_types=list(types))


def acquired_in(response):
    return [
        (each.first_offset, each.last_offset, each.delivery_count)
        for topic in response.responses
        for partition in topic.partitions
        for each in partition.acquired_records
    ]


class Queue(ShareGroup):
    """A share group with state for a topic, from its earliest offset unless the settings say otherwise."""

    def __init__(self, cluster, topic, settings=None):
        super().__init__(cluster.bootstrap_servers, topic)
        self.cluster = cluster
        self.configure({"share.auto.offset.reset": "earliest", **(settings or {})})
        self.join()
        self.leave()

    def configure(self, settings):
        configs = [altering.AlterableConfig(name=name, value=str(value)) for name, value in settings.items()]
        resource = altering.AlterConfigsResource(resource_type=32, resource_name=self.id, configs=configs)
        answer = self.ask(altering.IncrementalAlterConfigsRequest(resources=[resource]), lambda all_: all_.responses[0])
        assert answer.error_code == 0, answer

    def consumer(self):
        leader = self.cluster.broker(self.cluster.partition(self.topic).leader)
        return ShareConsumer(leader.address, self.id, self.topic_id)

    def lag(self):
        return self.positions()[0][1]


class ShareConsumer(RawClient):
    """A session on partition 0."""

    def __init__(self, address, group_id, topic_id):
        super().__init__(address)
        self._identity = {"group_id": group_id, "member_id": uuid.uuid4().hex}
        self._topic_id, self._epoch = topic_id, -1

    def send_fetch(self, *batches, **fields):
        self._epoch += 1
        topics = [FetchTopic(topic_id=self._topic_id, partitions=[FetchPartition(acknowledgement_batches=[*batches])])]
        usual = {"max_wait_ms": 20_000, "min_bytes": 1, "max_records": 500, "batch_size": 500, "topics": topics}
        self.send(ShareFetchRequest(**self._identity, share_session_epoch=self._epoch, **usual | fields))

    def fetch(self, *batches, **fields):
        self.send_fetch(*batches, **fields)
        return self.receive()

    def take(self, **fields):
        """The first offset, last offset and delivery count of each range that a fetch acquires."""
        return acquired_in(self.fetch(**fields))

    def send_acknowledge(self, *batches, **fields):
        self._epoch += 1
        partitions = [AcknowledgePartition(acknowledgement_batches=[*batches])]
        topics = [AcknowledgeTopic(topic_id=self._topic_id, partitions=partitions)]
        self.send(ShareAcknowledgeRequest(**self._identity, share_session_epoch=self._epoch, topics=topics, **fields))

    def acknowledge(self, *batches, **fields):
        """The partition's error code."""
        self.send_acknowledge(*batches, **fields)
        return self.receive().responses[0].partitions[0].error_code
