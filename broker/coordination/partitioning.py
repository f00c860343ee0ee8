"""Which partition of an internal topic holds a group, a transactional id or a share-partition."""

from odradek.coordinator.controller.image import BrokerInfo, MetadataImage
from odradek.coordinator.java_hash import java_hash_code
from odradek.coordinator.share_state.key import SharePartitionKey
from odradek.wire.errors import ErrorCode, Refusal

_INT32_MIN = -(1 << 31)


def _share_hash_code(key: SharePartitionKey) -> int:
    """Return the hash of the key's text. The group id's is cached, as one request can name it with many partitions."""
    rest = key._replace(group_id="").text
    code: int = java_hash_code(key.group_id) * 31 ** len(rest) + java_hash_code(rest)
    return (code - _INT32_MIN) % (1 << 32) + _INT32_MIN


def partition_of(key: str | SharePartitionKey, partition_count: int) -> int:
    """Return the key's partition. It is the one that Kafka picks, so a log written by either is found by both."""
    code = java_hash_code(key) if isinstance(key, str) else _share_hash_code(key)
    # The lowest int has no positive value in Java, and Kafka counts it as 0.
    return (0 if code == _INT32_MIN else abs(code)) % partition_count


def coordinator_of(image: MetadataImage, topic_name: str, key: str | SharePartitionKey) -> BrokerInfo:
    """Return the key's coordinator, which is the broker that leads its partition."""
    topic = image.topics.get(topic_name)
    if topic is not None:
        leader = topic.partitions[partition_of(key, len(topic.partitions))].leader
        if image.is_live(leader):
            return image.brokers[leader]
    raise Refusal(ErrorCode.COORDINATOR_NOT_AVAILABLE)
