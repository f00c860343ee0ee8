"""The records that tests send, the checks on what comes back, and the two sizes that each scenario has."""

from collections import defaultdict
from itertools import pairwise

import pytest

KEYS = 500


def sizes(name, short, full):
    """Run a test twice: briefly, and at full size under the mark `soak`."""
    return pytest.mark.parametrize(
        name, [pytest.param(short, id="short"), pytest.param(full, id="full", marks=pytest.mark.soak)]
    )


def numbered(count, first=0):
    """(key, value) pairs. Each value starts with its number, and has enough filling for a codec to shrink it."""
    return [(f"key-{n % KEYS}", f"{n} {'odradek ' * (1 + n % 9)}ü") for n in range(first, first + count)]


def number_of(record):
    return int(record.value.split(" ", 1)[0])


def by_partition(records):
    partitions = defaultdict(list)
    for record in records:
        partitions[record.partition].append(record)
    return partitions


def assert_each_once(records, sent):
    """Say what is wrong in a line, since pytest's own diff of 100,000 records takes minutes."""
    found = [(record.key, record.value) for record in records]
    missing, invented = set(sent) - set(found), set(found) - set(sent)
    counts = {"missing": len(missing), "invented": len(invented), "repeated": len(found) - len(set(found))}
    assert not any(counts.values()), f"{counts}, such as {sorted(missing | invented)[:3]}"


def assert_in_order(sequences):
    """Within each of these lists of records, the numbers rise."""
    for records in sequences:
        numbers = [number_of(record) for record in records]
        backward = [(a, b) for a, b in pairwise(numbers) if a >= b]
        assert not backward[:3]
