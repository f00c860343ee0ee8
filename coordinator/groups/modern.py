"""What the groups that the broker assigns have in common: consumer, share and streams groups.

Kafka's counterpart is `ModernGroup`.
"""

from collections.abc import Iterable
from hashlib import blake2b

from odradek.coordinator.controller.image import MetadataImage, Topic

Partition = tuple[bytes, int]
"""A topic id and an index."""

FIRST_EPOCH = 1  # of a new group
JOIN_EPOCH = 0
LEAVE_EPOCH = -1


def by_topic(partitions: Iterable[Partition]) -> dict[bytes, list[int]]:
    """Group partitions by topic id, sorted, so that the same assignment always gives the same bytes."""
    indexes: dict[bytes, list[int]] = {}
    for topic_id, index in sorted(partitions):
        indexes.setdefault(topic_id, []).append(index)
    return indexes


def existing_topics(names: Iterable[str], image: MetadataImage) -> list[Topic]:
    return [image.topics[name] for name in sorted(names) if name in image.topics]


def topics_hash(names: Iterable[str], image: MetadataImage) -> int:
    """Return a number that changes when one of these topics is created, deleted or given partitions."""
    facts = b"".join(topic.id + len(topic.partitions).to_bytes(4) for topic in existing_topics(names, image))
    return int.from_bytes(blake2b(facts, digest_size=8).digest(), signed=True) if facts else 0
