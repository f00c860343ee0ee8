"""Sending a consumer to a replica in its own rack (KIP-392)."""

from __future__ import annotations

from typing import TYPE_CHECKING

from odradek.broker.replication.partition import Partition

if TYPE_CHECKING:
    from odradek.broker.hosting.node import Node

RACK_AWARE = "org.apache.kafka.common.replica.RackAwareReplicaSelector"
NO_PREFERENCE = -1


def selects_by_rack(node: Node) -> bool:
    return bool(node.settings["replica.selector.class"] == RACK_AWARE)


def preferred_replica(node: Node, partition: Partition, rack: str, offset: int) -> int:
    """The furthest follower in the rack that is in sync and holds the offset, unless the leader is in the rack too."""
    leadership = partition.leader_state
    if leadership is None or node.settings["broker.rack"] == rack:
        return NO_PREFERENCE
    brokers = node.metadata.image.brokers
    candidates = [
        broker
        for broker in leadership.in_sync
        if broker in brokers
        and brokers[broker].rack == rack
        and leadership.followers[broker].start_offset <= offset <= leadership.followers[broker].end_offset
    ]
    return max(candidates, key=lambda broker: leadership.followers[broker].end_offset, default=NO_PREFERENCE)
