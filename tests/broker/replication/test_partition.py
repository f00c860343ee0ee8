"""One `Partition` by itself."""

import pytest
import trio

from odradek.coordinator.controller.image import PartitionState
from odradek.wire.errors import ErrorCode, Refusal
from tests.support.partitions import batch
from tests.support.parts import broker_context, led_partition


async def test_the_high_watermark_is_the_lowest_log_end_offset_in_the_isr():
    behind = []
    partition = led_partition(broker_context(), replicas=(1, 2, 3), followers_are_behind=behind.append)
    assert partition.append_from_coordinator(batch(b"a", b"b", b"c")) == 3
    assert behind == [partition]
    for follower, end_offset, high_watermark in ((2, 3, 0), (3, 1, 1), (3, 3, 3)):
        partition.leading().followers[follower].fetched(end_offset, 3, trio.current_time())
        partition.advance_high_watermark()
        assert partition.log.high_watermark == high_watermark


async def test_a_write_is_not_committed_before_it_is_synced():
    unsynced = []
    partition = led_partition(broker_context({"log.flush.acks.all": "true"}), sync_soon=unsynced.append)
    partition.append_from_coordinator(batch(b"a"))
    assert (unsynced, partition.log.high_watermark) == ([partition], 0)
    await partition.log.flush()
    partition.advance_high_watermark()
    assert partition.log.high_watermark == 1


async def test_a_write_that_waits_for_its_replicas_fails_when_another_broker_leads():
    partition = led_partition(broker_context(), replicas=(1, 2))
    end_offset = partition.append_from_coordinator(batch(b"a"))
    partition.become_leader_or_follower(PartitionState((1, 2), isr=(2,), leader=2, leader_epoch=1))
    with pytest.raises(Refusal) as refusal:
        await partition.replicated(end_offset, leader_epoch=0, timeout_s=60)
    assert refusal.value.code == ErrorCode.NOT_LEADER_OR_FOLLOWER
