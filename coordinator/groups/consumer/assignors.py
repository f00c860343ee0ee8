"""The `range` and `uniform` assignors. Both give each partition to exactly one subscriber of its topic.

Kafka's counterparts are `RangeAssignor` and `UniformAssignor`.
"""

import heapq
from collections.abc import Callable, Iterator

import msgspec

from odradek.coordinator.groups.modern import Partition

# Each pass over unlike subscriptions only improves the balance, so stopping early is safe.
_MAX_PASSES = 10


class Subscriber(msgspec.Struct, frozen=True):
    id: str
    instance_id: str | None
    topics: frozenset[bytes]
    target: frozenset[Partition]  # so far


Shares = dict[str, list[Partition]]
Assignor = Callable[[list[Subscriber], dict[bytes, int]], Shares]
"""Takes the members, and the number of partitions by topic id."""


def assign_ranges(subscribers: list[Subscriber], sizes: dict[bytes, int]) -> Shares:
    """Cut each topic into consecutive ranges, so that topics of one size stay aligned for a join.

    Static members are sorted by instance id, so a restart does not move their range.
    """
    shares: Shares = {subscriber.id: [] for subscriber in subscribers}
    ordered = sorted(subscribers, key=lambda member: (member.instance_id is None, member.instance_id or "", member.id))
    for members, topics in _pools(ordered):
        for topic in topics:
            each, spare = divmod(sizes[topic], len(members))
            start = 0
            for position, member in enumerate(members[: sizes[topic]]):
                end = start + each + (position < spare)
                shares[member] += [(topic, index) for index in range(start, end)]
                start = end
    return shares


def assign_uniformly(subscribers: list[Subscriber], sizes: dict[bytes, int]) -> Shares:
    """Evens out the number of partitions, and moves as few as that takes."""
    owners = {partition: member.id for member in subscribers for partition in member.target}
    loads = {member.id: 0 for member in subscribers}
    pools = []
    for members, topics in _pools(subscribers):
        held: Shares = {member: [] for member in members}
        free = []
        for partition in ((topic, index) for topic in topics for index in range(sizes[topic])):
            owner = owners.get(partition)
            if owner in held:
                held[owner].append(partition)
                loads[owner] += 1
            else:
                free.append(partition)
        pools.append((held, free))
    pools.sort(key=lambda pool: len(pool[0]))  # those with the least choice go first
    for held, free in pools:
        _assign_free(free, held, loads)
    for _ in range(_MAX_PASSES):
        if not sum(_balance(held, loads) for held, _ in pools):
            break
    shares: Shares = {member: [] for member in loads}
    for held, _ in pools:
        for member, partitions in held.items():
            shares[member] += partitions
    return shares


ASSIGNORS: dict[str, Assignor] = {"uniform": assign_uniformly, "range": assign_ranges}


def _pools(subscribers: list[Subscriber]) -> Iterator[tuple[list[str], list[bytes]]]:
    """Topics with the same subscribers, and those subscribers in the order given. Most groups make one pool."""
    alike: dict[frozenset[bytes], list[int]] = {}
    for position, subscriber in enumerate(subscribers):
        alike.setdefault(subscriber.topics, []).append(position)
    kinds_of: dict[bytes, list[int]] = {}
    for kind, topics in enumerate(alike):
        for topic in topics:
            kinds_of.setdefault(topic, []).append(kind)
    pools: dict[tuple[int, ...], list[bytes]] = {}
    for topic in sorted(kinds_of):
        pools.setdefault(tuple(kinds_of[topic]), []).append(topic)
    positions = list(alike.values())
    for kinds, pooled in pools.items():
        yield (
            [
                subscribers[position].id
                for position in sorted(position for kind in kinds for position in positions[kind])
            ],
            pooled,
        )


def _assign_free(free: list[Partition], held: Shares, loads: dict[str, int]) -> None:
    lightest = sorted((loads[member], member) for member in held)
    for partition in free:
        load, member = lightest[0]
        heapq.heapreplace(lightest, (load + 1, member))
        held[member].append(partition)
        loads[member] += 1


def _balance(held: Shares, loads: dict[str, int]) -> int:
    """Move partitions from the heaviest to the lightest while they are two apart. Returns how many moved."""
    lightest = sorted((loads[member], member) for member in held)
    heaviest = sorted((-loads[member], member) for member in held if held[member])
    moved = 0
    while heaviest:
        (least, taker), giver = lightest[0], heaviest[0][1]
        if loads[giver] - least < 2:
            break
        held[taker].append(held[giver].pop())
        loads[giver] -= 1
        loads[taker] += 1
        moved += 1
        heapq.heapreplace(lightest, (loads[taker], taker))
        heapq.heappop(heaviest)
        if held[giver]:
            heapq.heappush(heaviest, (-loads[giver], giver))
    return moved
