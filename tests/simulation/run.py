"""One seed: start a cluster, load it under faults, heal it, read everything back, and check the history."""

import gc
import logging
import traceback
from collections import Counter
from contextlib import contextmanager, nullcontext
from itertools import chain
from typing import NamedTuple

import trio
import trio.testing
from trio._core import _run as scheduler

from odradek.coordinator.controller.commands import MoveLeader
from odradek.history.checker import Violation, check
from odradek.history.events import FinalRead, Outcome, Send, Stuck
from tests.simulation.inside import Inspector
from tests.simulation.members import SUBSCRIBED, ClassicMember, ConsumerMember, is_settled, read_committed_offsets
from tests.simulation.nemesis import Nemesis
from tests.simulation.readers import EARLIEST, Reader, follow, offset_at, watch_end_offsets
from tests.simulation.routing import Router
from tests.simulation.sabotage import BROKEN_RULES
from tests.simulation.sharers import Sharer, configure, is_drained, read_lags
from tests.simulation.topics import COMPACTED, PARTITIONS, partitions_of
from tests.simulation.trace import Trace
from tests.simulation.world import World
from tests.simulation.writers import (
    OLD_TRANSACTOR,
    copy_exactly_once,
    write_idempotently,
    write_in_rows,
    write_transactions,
)

STORMS = 3
MIN_ACKS = 10
PATIENCE_S = 40
_SHARERS = 5  # on four partitions, so each partition has two
MEMBER_KINDS = ClassicMember, ConsumerMember


class Result(NamedTuple):
    seed: int
    violations: list[Violation]
    old_protocol: list[Violation]
    digest: str
    faults: Counter[str]
    acks: int
    deliveries: int
    lines: list[str]


def simulate(seed, brokers=None, broken_rule=None, favoured=(), shares=False):
    """By default most seeds have three brokers, and every fourth has one to spare for reassignments.

    Every fifth has a share group, and with `shares` each has.
    """
    sharers = _SHARERS if shares or seed % 5 == 0 else 0
    brokers = brokers or (4 if seed % 4 == 0 else 3)
    trace = Trace()
    with _rare_collections(), _repeatable(seed, trace), BROKEN_RULES[broken_rule]() if broken_rule else nullcontext():
        clock = trio.testing.MockClock(autojump_threshold=0)
        world, faults, violations = trio.run(_main, seed, brokers, favoured, sharers, trace, clock=clock)
    violations += [Violation("no_internal_error", line) for line in trace.internal_errors]
    violations += check(world.history, MIN_ACKS)
    violations += world.deliveries.check(world.history)
    acks = sum(send.outcome is Outcome.OK for send in world.history.all(Send))
    old_protocol = [violation for violation in violations if violation.is_old_protocol]
    violations = [violation for violation in violations if not violation.is_old_protocol]
    return Result(seed, violations, old_protocol, trace.digest, faults, acks, len(world.deliveries.made), trace.lines)


@contextmanager
def _rare_collections():
    before = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*before)


@contextmanager
def _repeatable(seed, trace):
    """trio shuffles its tasks on purpose, and only these two private names let a seed decide how."""
    log = logging.getLogger("odradek")
    before = scheduler._ALLOW_DETERMINISTIC_SCHEDULING, log.handlers, log.level, log.propagate
    scheduler._ALLOW_DETERMINISTIC_SCHEDULING, log.handlers, log.propagate = True, [trace], False
    scheduler._r.seed(seed)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        scheduler._ALLOW_DETERMINISTIC_SCHEDULING, log.handlers, level, log.propagate = before
        log.setLevel(level)


async def _main(seed, brokers, favoured, sharers, trace):
    failures = []
    try:
        async with trio.open_nursery() as tasks:
            world = World(seed, brokers, tasks, trace)
            nemesis, inspector = Nemesis(world, favoured), Inspector(world)
            try:
                await _scenario(world, nemesis, inspector, sharers)
            finally:
                for machine in world.machines.values():
                    machine.crash()
                tasks.cancel_scope.cancel()
    except* Exception as errors:
        failures.append(Violation("no_crash", "".join(traceback.format_exception(errors))))
    return world, nemesis.struck, world.violations + failures


async def _scenario(world, nemesis, inspector, sharers):
    with trio.fail_after(PATIENCE_S):
        await world.start()
        if sharers:
            await configure(world)
    world.tasks.start_soon(inspector.run)
    groups = [[kind(world, f"{kind.GROUP_ID}-{number}") for number in (1, 2)] for kind in MEMBER_KINDS]
    for member in chain(*groups):
        world.tasks.start_soon(member.run)
    for number in range(sharers):
        world.tasks.start_soon(Sharer(world, f"sharer-{number}").run)
    async with trio.open_nursery() as copier, trio.open_nursery() as clients:
        copier.start_soon(copy_exactly_once, world, "copier")
        clients.start_soon(write_idempotently, world, "writer-1")
        clients.start_soon(write_in_rows, world, "writer-2")
        clients.start_soon(write_transactions, world, "transactor", False)
        clients.start_soon(write_transactions, world, OLD_TRANSACTOR, True)
        clients.start_soon(follow, world, "reader")
        clients.start_soon(watch_end_offsets, world, "watcher")
        await nemesis.rage(STORMS)
        with _in_time(world, "every broker and replica should be back in sync"):
            while not world.is_whole():
                await trio.sleep(0.5)
                await nemesis.heal()  # a broker may only now have met a fault that was waiting for it
        await trio.sleep(0.5)
        world.is_loading = False
        with _in_time(world, "the clients should finish what they had begun"):
            await world.until(lambda: not clients.child_tasks)
            world.is_input_complete = True
            await world.until(lambda: not copier.child_tasks)
        copier.cancel_scope.cancel()
    with _in_time(world, "each group should settle with one owner for each partition"):
        await world.until(lambda: all(map(is_settled, groups)))
    if sharers:
        with _in_time(world, "the share group should finish with every record"):
            await world.until(lambda: is_drained(world))
            await read_lags(world, Router(world, "lag-reader"))
    with _in_time(world, "every partition should be readable up to its high watermark"):
        await _read_everything(world)
    with _in_time(world, "each flipped bit in a segment should be found, and the replica repaired"):
        machines = world.machines.values()
        await world.until(lambda: world.is_whole() and not any(machine.has_damaged_records() for machine in machines))
        inspector.compare_replicas()
    await inspector.check_folders()


@contextmanager
def _in_time(world, what):
    deadline_s = 0 if world.history.all(Stuck) else PATIENCE_S  # what comes after would only be stuck too
    with trio.move_on_after(deadline_s) as scope:
        yield
    if scope.cancelled_caught and deadline_s:
        world.history.add(Stuck(what=what))
        for topic, index, state in world.partition_states():
            world.trace.note(f"{topic}-{index}: {state}")


async def _read_everything(world):
    router = Router(world, "final-reader")
    for kind in MEMBER_KINDS:
        await read_committed_offsets(world, router, kind.GROUP_ID, partitions_of(*SUBSCRIBED))
    for topic, index in partitions_of(*PARTITIONS):
        await _read_partition(world, router, topic, index)
    # Each replica compacts on its own, so each must give a right answer when it leads.
    for topic, index in partitions_of(COMPACTED):
        for broker_id in world.image.partition(topic, index).replicas:
            while world.image.partition(topic, index).leader != broker_id:
                await world.submit(MoveLeader(topic, index, broker_id))
                await trio.sleep(0.1)
            await router.back_off()
            await _read_partition(world, router, topic, index)


async def _read_partition(world, router, topic, index):
    await offset_at(router, topic, index, -1)  # a new leader answers this only once its high watermark is current
    reader, records = Reader(world, router, topic, index), []
    while not reader.is_at_end:
        records += await reader.fetch(max_wait_ms=200, max_bytes=100_000)
    log_start = await offset_at(router, topic, index, EARLIEST)
    world.history.add(
        FinalRead(topic=topic, partition=index, records=records, log_start=log_start, is_compacted=topic == COMPACTED)
    )
