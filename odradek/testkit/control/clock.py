"""Commands that make time pass for what is stored, while clients and the links between brokers stay in real time."""

from functools import partial

import trio

from odradek.broker.hosting.host import Host
from odradek.broker.hosting.node import Node
from odradek.commands.state import AdvanceClock, ClockState, ReadClock, RunCleaner
from odradek.coordinator.controller import commands as controller_commands
from odradek.storage.config import LogConfig
from odradek.testkit.control.locating import let_writes_land, require_whole_cluster
from odradek.testkit.control.registry import performs
from odradek.testkit.control.waiting import after_failover
from odradek.testkit.harness import Harness

_FETCH_TIMEOUT_S = 2  # a fetch takes milliseconds, unless the test has cut the follower off


@performs(ReadClock)
async def read_clock(command: ReadClock, harness: Harness) -> ClockState:
    return ClockState(advanced_s=harness.host.best_informed().metadata.image.ageing.total_ms / 1000)


@performs(AdvanceClock)
async def advance_clock(command: AdvanceClock, harness: Harness) -> ClockState:
    host = harness.host
    require_whole_cluster(host, "the clock")
    step_ms = round(command.seconds * 1000)
    node = host.best_informed()
    for verdict in await node.controller.submit(controller_commands.AdvanceClock(step_ms, _log_end_offsets(harness))):
        verdict.check()
    at_ms = node.metadata.image.ageing.advances[-1].at_ms
    await host.settle()
    # What is stamped in the millisecond of a jump counts as before it, and the test's next step must not.
    if host.env.clock.now_ms() <= at_ms:
        await trio.sleep(0.001)
    for node in host.nodes():
        await node.groups.clock_jumped(step_ms, partial(_is_gone, harness, node))
    # Transactions come first, since an open one holds back the cleaner and its group's offsets.
    await after_failover(partial(_settle_coordinators, host))
    for node in host.nodes():
        await node.share_partitions.settle()
    await run_cleaner(RunCleaner(), harness)
    return await read_clock(ReadClock(), harness)


async def _settle_coordinators(host: Host) -> None:
    for node in host.nodes():
        await node.transactions.settle_ageing()
    for node in host.nodes():
        await node.groups.runtime.settle_ageing()
        await node.share_state.runtime.settle_ageing()


def _log_end_offsets(harness: Harness) -> dict[tuple[bytes, int], int]:
    """Return the log end offsets. A stopped broker's count only where no running one leads: they may be truncated."""
    ends: dict[tuple[bytes, int], int] = {}
    for broker_id, folder in harness.stopped_log_dirs.items():
        if folder and harness.host.brokers[broker_id].broker.node is None:
            for topic, index, topic_id in folder.stored():
                end = folder.log(topic, index, topic_id, LogConfig()).end_offset
                ends[topic_id, index] = max(end, ends.get((topic_id, index), 0))
    for node in harness.host.nodes():
        for partition in node.replicas.all():
            key, end = (partition.topic_id, partition.index), partition.log.end_offset
            if partition.is_leader or key not in ends:
                ends[key] = end
    return ends


def _is_gone(harness: Harness, node: Node, connection_id: int | None, client_id: str) -> bool:
    """Whether a member's client has left. One not heard from since a failover was cut off by us, and has not."""
    return harness.injector.is_silenced(client_id) or (
        connection_id is not None and node.server.has_left(connection_id)
    )


@performs(RunCleaner)
async def run_cleaner(command: RunCleaner, harness: Harness) -> None:
    host = harness.host
    led = [partition for node in host.nodes() for partition in node.replicas.all() if partition.is_leader]
    await after_failover(lambda: let_writes_land(host, [partition for partition in led if partition.is_leader]))
    with trio.move_on_after(_FETCH_TIMEOUT_S):
        async with trio.open_nursery() as fetching:
            for node in host.nodes():
                for leader in led:
                    # A follower cleans only below the high watermark that it knows.
                    follower = node.replicas.get(leader.topic, leader.index)
                    is_behind = follower and follower.log.high_watermark < leader.log.high_watermark
                    if follower and is_behind and node.id in leader.state.isr:
                        fetching.start_soon(node.replicas.fetchers.fetch_now, follower)
    # A tombstone's time begins only once every replica has compacted past it, which each learns in a second round.
    for node in host.nodes() * min(2, len(host.nodes())):
        await node.replicas.clean_now()
