"""The `simple` assignor: every partition gets a member and every member a partition, with as little sharing as can be.

With 3 members and 7 partitions nothing is shared. With 7 members and 3 partitions, each partition has 3 members.
Members keep what they have where the balance allows. Kafka's counterpart is `SimpleAssignor`.
"""

from collections.abc import Mapping, Set
from heapq import heapify, heappop, heappush

from odradek.coordinator.groups.modern import Partition

Shares = dict[str, set[Partition]]


def assign(
    subscriptions: Mapping[str, Set[bytes]], partitions: Mapping[bytes, list[int]], before: Mapping[str, Set[Partition]]
) -> Shares:
    """Return each member's partitions. `subscriptions` has topic ids, and `partitions` what may be assigned of each.

    If all members read the same topics, they are balanced over all of them together, and otherwise topic by topic.
    """
    readers: dict[bytes, list[str]] = {}
    for member_id, topic_ids in subscriptions.items():
        for topic_id in topic_ids:
            readers.setdefault(topic_id, []).append(member_id)
    holders: dict[Partition, list[str]] = {}
    for member_id in subscriptions:
        for partition in before.get(member_id, ()):
            holders.setdefault(partition, []).append(member_id)
    is_homogeneous = all(len(members) == len(subscriptions) for members in readers.values())
    shares: Shares = {member_id: set() for member_id in subscriptions}
    for pool in [sorted(readers)] if is_homogeneous else [[topic_id] for topic_id in readers]:
        if pooled := [(topic_id, index) for topic_id in pool for index in partitions.get(topic_id, ())]:
            for member_id, share in _spread(readers[pool[0]], pooled, holders).items():
                shares[member_id] |= share
    return shares


def _spread(members: list[str], partitions: list[Partition], holders: Mapping[Partition, list[str]]) -> Shares:
    sharing = -(-len(members) // len(partitions))
    held: dict[str, list[Partition]] = {member_id: [] for member_id in members}
    for partition in partitions:
        for member_id in [each for each in holders.get(partition, ()) if each in held][:sharing]:
            held[member_id].append(partition)

    # The places that do not divide evenly go to those who have most already, so that least moves.
    quota, spare = divmod(sharing * len(partitions), len(members))
    ranked = sorted(members, key=lambda member_id: (-len(held[member_id]), member_id))
    quotas = {member_id: quota + (rank < spare) for rank, member_id in enumerate(ranked)}
    shares = {member_id: set(held[member_id][: quotas[member_id]]) for member_id in members}

    counts = dict.fromkeys(partitions, 0)
    for share in shares.values():
        for partition in share:
            counts[partition] += 1
    with_room = [(count, partition) for partition, count in counts.items() if count < sharing]
    heapify(with_room)
    for member_id in ranked:
        share, passed = shares[member_id], []
        while with_room and len(share) < quotas[member_id]:
            count, partition = heappop(with_room)
            passed.append((count + (partition not in share), partition))
            share.add(partition)
        for count, partition in passed:
            if count < sharing:
                heappush(with_room, (count, partition))
    return shares
