"""A share-partition's key, and the merging of its batches against one that goes offset by offset."""

from itertools import pairwise
from random import Random

from odradek.broker.coordination.partitioning import partition_of
from odradek.coordinator.share_state.batches import combine
from odradek.coordinator.share_state.key import SharePartitionKey
from odradek.coordinator.share_state.log_format import ShareSnapshotValue, ShareUpdateValue
from odradek.coordinator.share_state.shard import updated
from tests.support.share_groups import batch


def by_offset(batches, start_offset):
    states = {}
    for each in batches:
        for offset in range(max(each.first_offset, start_offset), each.last_offset + 1):
            states[offset] = max(states.get(offset, (0, 0)), (each.delivery_count, each.delivery_state))
    return states


def test_merged_batches_say_the_same_in_the_fewest_words_whatever_their_order():
    random = Random(0)
    for _ in range(500):
        firsts = [random.randrange(25) for _ in range(random.randrange(8))]
        batches = [
            batch(at, at + random.randint(-1, 9), random.choice([0, 2, 4]), random.randint(1, 2)) for at in firsts
        ]
        start_offset = random.randint(-1, 15)
        merged = combine(batches, start_offset)
        assert by_offset(merged, -1) == by_offset(batches, start_offset)
        assert all(each.first_offset <= each.last_offset for each in merged)
        for one, other in pairwise(merged):
            is_alike = (one.delivery_state, one.delivery_count) == (other.delivery_state, other.delivery_count)
            assert one.last_offset + is_alike < other.first_offset
        random.shuffle(batches)
        assert combine(combine(batches[:3], -1) + batches[3:], start_offset) == merged


def test_a_share_partition_is_kept_where_the_hash_of_its_key_says():
    random = Random(0)
    for group_id in ("g", "a:b", "\U0001f9f5" * 20):
        for index in range(20):
            key = SharePartitionKey(group_id, random.randbytes(16), index)
            assert partition_of(key, 50) == partition_of(key.text, 50)
            assert SharePartitionKey.parse(key.text) == key


def test_an_update_without_a_start_offset_keeps_the_one_before():
    assert updated(ShareSnapshotValue(start_offset=-2), ShareUpdateValue(start_offset=-1)).start_offset == -2
