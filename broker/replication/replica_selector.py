"""Sends a consumer to a replica in its own rack (KIP-392), like Kafka's `RackAwareReplicaSelector`."""

from __future__ import annotations

from odradek.broker.metadata.context import BrokerContext
from odradek.broker.replication.partition import Partition

RACK_AWARE = "org.apache.kafka.common.replica.RackAwareReplicaSelector"
NO_PREFERENCE = -1


def selects_by_rack(broker: BrokerContext) -> bool:
    return bool(broker.settings["replica.selector.class"] == RACK_AWARE)


def preferred_replica(broker: BrokerContext, partition: Partition, rack: str, offset: int) -> int:
    """The furthest follower in the rack that is in sync and holds the offset, unless the leader is in the rack too."""
    leader_state = partition.leader_state
    if leader_state is None or broker.settings["broker.rack"] == rack:
        return NO_PREFERENCE
    brokers = broker.metadata.image.brokers
    candidates = [
        follower
        for follower in leader_state.in_sync
        if follower in brokers
        and brokers[follower].rack == rack
        and leader_state.followers[follower].start_offset <= offset <= leader_state.followers[follower].end_offset
    ]
    return max(candidates, key=lambda follower: leader_state.followers[follower].end_offset, default=NO_PREFERENCE)
