"""The requests of group members, with defaults, for tests of the state machines and for tests through sockets."""

from odradek.wire.codec import encode
from odradek.wire.messages.consumer_group_heartbeat import ConsumerGroupHeartbeatRequest, TopicPartitions
from odradek.wire.messages.consumer_protocol import (
    ConsumerProtocolAssignment,
    ConsumerProtocolSubscription,
    TopicPartition,
)
from odradek.wire.messages.heartbeat import HeartbeatRequest
from odradek.wire.messages.join_group import JoinGroupRequest, JoinGroupRequestProtocol
from odradek.wire.messages.sync_group import SyncGroupRequest, SyncGroupRequestAssignment

SESSION_MS = 10_000
REBALANCE_MS = 30_000


def subscription(*topics, owned=()):
    """What is owned is of the first topic."""
    owned_partitions = [TopicPartition(topic=topics[0], partitions=sorted(owned))] if owned else []
    return b"\0\1" + encode(ConsumerProtocolSubscription(topics=list(topics), owned_partitions=owned_partitions), 1)


def assignment(*indexes, topic="orders", user_data=None):
    partitions = [TopicPartition(topic=topic, partitions=list(indexes))] if indexes else []
    return b"\0\1" + encode(ConsumerProtocolAssignment(assigned_partitions=partitions, user_data=user_data), 1)


def join_request(member_id="", protocols=None, **fields):
    protocols = {"range": subscription("orders")} if protocols is None else protocols
    defaults = {
        "group_id": "g",
        "protocol_type": "consumer",
        "session_timeout_ms": SESSION_MS,
        "rebalance_timeout_ms": REBALANCE_MS,
    }
    offered = [JoinGroupRequestProtocol(name=name, metadata=metadata) for name, metadata in protocols.items()]
    return JoinGroupRequest(member_id=member_id, protocols=offered, **defaults | fields)


def sync_request(member_id, generation, shares=None, **fields):
    assignments = [SyncGroupRequestAssignment(member_id=id_, assignment=share) for id_, share in (shares or {}).items()]
    fields = {"group_id": "g"} | fields
    return SyncGroupRequest(member_id=member_id, generation_id=generation, assignments=assignments, **fields)


def heartbeat_request(member_id, generation, **fields):
    return HeartbeatRequest(member_id=member_id, generation_id=generation, **{"group_id": "g"} | fields)


def consumer_heartbeat(member_id, epoch, owned=None, **fields):
    """`owned` holds pairs of topic id and index. At epoch 0 it is a full request to join."""
    defaults = {"group_id": "g"}
    if epoch == 0:
        defaults |= {"rebalance_timeout_ms": REBALANCE_MS, "subscribed_topic_names": ["orders"], "topic_partitions": []}
    if owned is not None:
        defaults["topic_partitions"] = [
            TopicPartitions(topic_id=id_, partitions=[index]) for id_, index in sorted(owned)
        ]
    return ConsumerGroupHeartbeatRequest(member_id=member_id, member_epoch=epoch, **defaults | fields)


def assigned(response):
    """The pairs of topic id and index in a heartbeat's answer, or None if it brings no assignment."""
    if response.assignment is None:
        return None
    return {(topic.topic_id, index) for topic in response.assignment.topic_partitions for index in topic.partitions}
