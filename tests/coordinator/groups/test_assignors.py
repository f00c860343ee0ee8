from random import Random

import pytest

from odradek.coordinator.groups.consumer.assignors import ASSIGNORS, Subscriber, assign_ranges, assign_uniformly


def subscribers(subscriptions, shares=None):
    return [
        Subscriber(member, None, frozenset(topics), frozenset((shares or {}).get(member, ())))
        for member, topics in subscriptions.items()
    ]


@pytest.mark.parametrize("name", ASSIGNORS)
def test_every_partition_goes_to_exactly_one_of_its_subscribers(name):
    random, shares = Random(1), {}
    for _ in range(300):
        sizes = {bytes([topic]): random.randint(1, 9) for topic in range(5)}
        wants = {member: random.sample(list(sizes), random.randint(0, 4)) for member in random.sample("abcdefg", 4)}
        shares = ASSIGNORS[name](subscribers(wants, shares), sizes)
        wanted = {topic for topics in wants.values() for topic in topics}
        given = sorted(partition for share in shares.values() for partition in share)
        assert given == sorted((topic, index) for topic in wanted for index in range(sizes[topic]))
        for member, share in shares.items():
            for topic, _ in share:
                assert topic in wants[member]
                if name == "uniform":
                    assert all(len(share) - len(shares[other]) < 2 for other in wants if topic in wants[other])


def test_uniform_moves_only_what_a_new_member_needs_or_a_leaver_had():
    sizes = {b"x": 37, b"y": 64}
    shares = {}
    for count in (*range(1, 12), *range(10, 0, -1)):
        before, shares = shares, assign_uniformly(subscribers({str(n): sizes for n in range(count)}, shares), sizes)
        taken = sum(len(set(before[member]) - set(shares[member])) for member in before if member in shares)
        assert taken == (101 // count if 0 < len(before) < count else 0)


def test_range_aligns_topics_and_orders_static_members_by_instance():
    topics = frozenset({b"x", b"y"})
    members = [Subscriber("a", "second", topics, frozenset()), Subscriber("b", "first", topics, frozenset())]
    assert assign_ranges(members, {b"x": 3, b"y": 3}) == {
        "a": [(b"x", 2), (b"y", 2)],
        "b": [(b"x", 0), (b"x", 1), (b"y", 0), (b"y", 1)],
    }
