"""What `Groups` offers to tests, on a broker in this process."""

import pytest
import trio

from odradek.broker.coordination.topic_matching import TopicMatcher
from odradek.coordinator.controller.image import MetadataImage, Topic
from odradek.coordinator.coordinators import OFFSETS_TOPIC
from odradek.wire.errors import ErrorCode, Refusal
from odradek.wire.messages.offset_fetch import OffsetFetchRequest
from tests.support.group_requests import consumer_heartbeat, heartbeat_request, join_request, sync_request
from tests.support.inside import inside


async def test_a_test_can_set_offsets_force_a_rebalance_and_end_the_sessions_of_clients_that_are_gone():
    async with inside(config={"offsets.topic.num.partitions": 1}) as running:
        [node] = running.host.nodes()
        await node.controller.ensure_internal_topic(OFFSETS_TOPIC)
        with await running.connect(None) as client:
            me = (await client.request(join_request(), 3)).member_id
            await client.request(sync_request(me, 1), 3)
            epoch = (await client.request(consumer_heartbeat("a", 0, group_id="new"))).member_epoch

            await node.groups.set_offsets("g", {("t", 0): 42})
            fetched = await client.request(OffsetFetchRequest(group_id="g", topics=None), 7)
            assert fetched.topics[0].partitions[0].committed_offset == 42
            with pytest.raises(Refusal, match="no partition 1"):
                await node.groups.set_offsets("g", {("t", 1): 42})

            await node.groups.force_rebalance("g")
            await node.groups.clock_jumped(60_000, lambda connection_id, _: connection_id not in node.server.sessions)
            assert (await client.request(heartbeat_request(me, 1))).error_code == ErrorCode.REBALANCE_IN_PROGRESS

            await node.groups.clock_jumped(60_000, lambda *_: True)
            for request in (heartbeat_request(me, 1), consumer_heartbeat("a", epoch, group_id="new")):
                assert (await client.request(request)).error_code == ErrorCode.UNKNOWN_MEMBER_ID


async def test_other_tasks_run_while_a_costly_pattern_is_matched_and_no_name_is_matched_twice(nursery):
    image = MetadataImage(topics={name: Topic(name, b"", []) for name in ("a" * length for length in range(200, 220))})
    matcher, pattern, turns = TopicMatcher(lambda: image), "(?:a?){300}b?", []

    async def count_turns():
        while True:
            turns.append(None)
            await trio.lowlevel.checkpoint()

    nursery.start_soon(count_turns)
    assert await matcher.match(pattern) == (set(image.topics), 0)
    assert len(turns) >= 5
    del image.topics["a" * 200]
    image.revision += 1
    turns.clear()
    assert await matcher.match(pattern) == (set(image.topics), 1)
    assert not turns
