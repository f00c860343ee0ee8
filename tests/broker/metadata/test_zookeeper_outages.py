"""A ZooKeeper that is down, silent, or silent at one of its addresses."""

import os
import signal
import socket
import sys
from contextlib import ExitStack, suppress

import pytest
import trio

from odradek.broker.metadata.zookeeper_connection import MAX_CALLS_IN_FLIGHT
from tests.broker.metadata.processes import controller_id, start
from tests.broker.metadata.requests import ask, metadata
from tests.broker.metadata.zookeeper import commit_some, open_store
from tests.support.waiting import wait_until

pytestmark = pytest.mark.toolchain


async def ask_much(store):
    """More calls than kazoo's socket pair holds, each given up by its caller."""
    for epoch in range(1000):
        store.depose(epoch % 2 + 100)
    for _ in range(10):
        with trio.move_on_after(0.01):
            async with trio.open_nursery() as callers:
                for _ in range(100):
                    callers.start_soon(store.load)


async def test_calls_wait_outside_kazoo_while_zookeeper_is_down(zookeeper, zookeeper_address):
    async with open_store(zookeeper_address) as store:
        term = await store.campaign(1)
        zookeeper.kill()
        try:
            await term.lost.wait()
            await ask_much(store)
            assert len(store._tasks.child_tasks) < 10
        finally:
            zookeeper.start()
        assert await commit_some(store, 1) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="there is no SIGSTOP")
async def test_a_silent_zookeeper_gets_few_calls_and_ends_the_term(zookeeper, zookeeper_address):
    async with open_store(zookeeper_address, session_ms=2000) as store:
        term, client = await store.campaign(1), store._session.connection.client
        os.kill(zookeeper.process.pid, signal.SIGSTOP)
        try:
            await ask_much(store)
            assert len(client._queue) + len(client._pending) <= MAX_CALLS_IN_FLIGHT + 1  # and the request to close
            await term.lost.wait()
        finally:
            os.kill(zookeeper.process.pid, signal.SIGCONT)
        assert await commit_some(store, 1) == 1


async def test_silent_addresses_do_not_hold_up_a_start(zookeeper_address):
    """One never answers the connection, as its backlog is full, and one never answers the request for a session."""
    with ExitStack() as stack:
        full, mute = (stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=n)) for n in (0, 50))
        for _ in range(3):
            filler = stack.enter_context(socket.socket())
            filler.setblocking(False)
            with suppress(BlockingIOError):
                filler.connect(full.getsockname())
        silent = "".join(f"127.0.0.1:{each.getsockname()[1]}," for each in (full, mute))
        for _ in range(10):
            async with open_store(silent + zookeeper_address, session_ms=60_000, timeout_ms=10_000) as store:
                assert await store.load() == (0, {})


@pytest.mark.soak
def test_a_broker_without_zookeeper_and_controller_answers_and_stops_when_told(served, zookeeper, zookeeper_address):
    config = {"zookeeper.connect": zookeeper_address, "broker.session.timeout.ms": 2000}
    controller, survivor = served(1, config), served(2, config | {"broker.heartbeat.interval.ms": 200})
    start(controller)
    start(survivor)
    assert controller_id(survivor) == 1
    zookeeper.kill()
    try:
        controller.kill()
        wait_until(lambda: "Cannot reach ZooKeeper" in survivor.process.log.read_text())
        assert len(ask(survivor, metadata()).brokers) == 2
        assert survivor.process.stop() == 0
    finally:
        zookeeper.start()
