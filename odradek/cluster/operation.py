"""Each method of `Cluster` is written once, and can be called or awaited.

    cluster.broker(2).kill()              blocks
    await cluster.broker(2).kill.aio()    lets other tasks run meanwhile, under asyncio or trio

A method is a generator that yields commands and is sent their results. `Operation` drives it in either way.
"""

import sys
import threading
from collections.abc import Callable, Generator
from contextlib import suppress
from functools import update_wrapper
from typing import Any, Concatenate, Generic, NamedTuple, ParamSpec, Protocol, Self, TypeVar, overload

import msgspec

from odradek.cluster.errors import ClusterError, ClusterTimeout
from odradek.commands.base import Command, result_type
from odradek.commands.pipe import Reply, StopCluster

P = ParamSpec("P")
R = TypeVar("R")


class Transport(Protocol):
    """Carries commands to where they are performed: the child process, or a server that runs already."""

    inherited: bool
    """Whether it belongs to the process that this one was forked from."""

    @property
    def alive(self) -> bool: ...
    def send(self, cluster: int, command: Command[Any], on_reply: Callable[[Reply], None]) -> int: ...
    def cancel(self, order_id: int) -> None: ...


class Channel(NamedTuple):
    """Sends commands to one cluster."""

    transport: Transport
    cluster: int
    on_missing_control: Callable[[str], object] | None = None

    def ask(self, command: Command[R]) -> "Steps[R]":
        reply = yield self, command
        if reply.error is not None:
            if reply.needs_control and self.on_missing_control:
                self.on_missing_control(reply.error)
            raise (ClusterTimeout if reply.timed_out else ClusterError)(reply.error)
        result: R = msgspec.json.decode(reply.result, type=result_type(command))
        return result

    def open(self, command: Command[R]) -> "Steps[R]":
        """Ask for a cluster to be started."""
        try:
            return (yield from self.ask(command))
        except GeneratorExit:  # interrupted, and perhaps too late to keep it from starting
            self.transport.send(self.cluster, StopCluster(), lambda _: None)
            raise


Steps = Generator[tuple[Channel, Command[Any]], Reply, R]


class Operation(Generic[P, R]):
    """A method bound to its object."""

    def __init__(self, steps: Callable[P, Steps[R]]) -> None:
        self._steps = steps
        update_wrapper(self, steps)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        steps = self._steps(*args, **kwargs)
        try:
            step = next(steps)
            while True:
                step = steps.send(_block_for(*step))
        except StopIteration as done:
            result: R = done.value
            return result
        finally:
            steps.close()

    async def aio(self, *args: P.args, **kwargs: P.kwargs) -> R:
        steps = self._steps(*args, **kwargs)
        try:
            step = next(steps)
            while True:
                step = steps.send(await _wait_for(*step))
        except StopIteration as done:
            result: R = done.value
            return result
        finally:
            steps.close()


class operation(Generic[P, R]):
    """Decorates a generator method, much as `property` decorates a getter."""

    def __init__(self, method: Callable[Concatenate[Any, P], Steps[R]]) -> None:
        self._method = method
        self.__doc__ = method.__doc__

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type) -> Operation[P, R]: ...
    def __get__(self, instance: object, owner: type) -> Self | Operation[P, R]:
        return self if instance is None else Operation(self._method.__get__(instance, owner))


def _block_for(channel: Channel, command: Command[Any]) -> Reply:
    replies: list[Reply] = []
    answered = threading.Event()

    def on_reply(reply: Reply) -> None:
        replies.append(reply)
        answered.set()

    order = channel.transport.send(channel.cluster, command, on_reply)
    try:
        while not answered.wait(1):  # on Windows, Ctrl-C cannot break a wait that has no end
            pass
    finally:
        channel.transport.cancel(order)
    return replies[0]


async def _wait_for(channel: Channel, command: Command[Any]) -> Reply:
    replies: list[Reply] = []
    answered, call_in_loop = _event_of_running_loop()

    def on_reply(reply: Reply) -> None:
        replies.append(reply)
        with suppress(RuntimeError):  # the loop has ended meanwhile
            call_in_loop(answered.set)

    order = channel.transport.send(channel.cluster, command, on_reply)
    try:
        await answered.wait()
    finally:
        channel.transport.cancel(order)
    return replies[0]


def _event_of_running_loop() -> tuple[Any, Callable[[Callable[[], None]], object]]:
    """Return an event, and a way to set it from another thread. Neither library is imported for this."""
    if trio := sys.modules.get("trio"):
        with suppress(RuntimeError):  # imported, but not running in this thread
            return trio.Event(), trio.lowlevel.current_trio_token().run_sync_soon
    import asyncio

    return asyncio.Event(), asyncio.get_running_loop().call_soon_threadsafe
