"""The share group "g", with three records waiting in "jobs"."""

from confluent_kafka import AcknowledgeType

from tests.support.share_consumers import ShareConsumer
from tests.support.share_groups import AT_ONCE, ShareGroup
from tests.support.waiting import wait_until

QUICK = AT_ONCE | {"group.share.min.heartbeat.interval.ms": 50, "group.share.heartbeat.interval.ms": 50}
SEED = {"topics": {"jobs": {"partitions": 1, "records": ["a", "b", "c"]}}, "share_offsets": {"g": {"jobs": "earliest"}}}


def raw_worker(cluster, address=None):
    address = address or cluster.bootstrap_servers
    return ShareConsumer(address, "g", ShareGroup(address, "jobs").topic_id)


def take(worker):
    return wait_until(lambda: list(worker.poll(0.05)))


def deliveries(messages):
    return [(message.offset(), message.delivery_count()) for message in messages]


def settle(worker, messages, *kinds):
    """Acknowledge, by default as accepted, and return the names of the errors."""
    for message, kind in zip(messages, kinds or [AcknowledgeType.ACCEPT] * len(messages), strict=True):
        worker.acknowledge(message, kind)
    return [error.args[0].name() for error in worker.commit_sync(20).values() if error]
