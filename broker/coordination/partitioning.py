"""Which partition of an internal topic holds a group or a transactional id."""

import struct
from functools import lru_cache

from odradek.coordinator.controller.image import BrokerInfo, MetadataImage
from odradek.wire.errors import ErrorCode, Refusal

_INT32_MIN = -(1 << 31)


@lru_cache(maxsize=4096)
def java_hash_code(text: str) -> int:
    """Return Java's `String.hashCode`, which runs over UTF-16 code units rather than characters."""
    code = 0
    for (unit,) in struct.iter_unpack(">H", text.encode("utf-16-be", "surrogatepass")):
        code = (31 * code + unit) & 0xFFFFFFFF
    return code - (1 << 32) if code >> 31 else code


def partition_of(key: str, partition_count: int) -> int:
    """Return the key's partition. It is the one that Kafka picks, so a log written by either is found by both."""
    code = java_hash_code(key)
    # The lowest int has no positive value in Java, and Kafka counts it as 0.
    return (0 if code == _INT32_MIN else abs(code)) % partition_count


def coordinator_of(image: MetadataImage, topic_name: str, key: str) -> BrokerInfo:
    """Return the key's coordinator, which is the broker that leads its partition."""
    topic = image.topics.get(topic_name)
    if topic is not None:
        leader = topic.partitions[partition_of(key, len(topic.partitions))].leader
        if image.is_live(leader):
            return image.brokers[leader]
    raise Refusal(ErrorCode.COORDINATOR_NOT_AVAILABLE)
