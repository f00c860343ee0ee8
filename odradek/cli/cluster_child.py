"""The process that hosts the clusters of a `Cluster`'s process. It lives until its standard input closes."""

import logging
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import AsyncExitStack, nullcontext, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, BinaryIO

import msgspec
import trio

from odradek.broker.hosting.errors import HostError, as_host_error
from odradek.broker.hosting.options import HostOptions
from odradek.broker.hosting.process import prepare_process, throwaway_folder
from odradek.broker.network.environment import Environment
from odradek.broker.requests.routes import routes
from odradek.broker.settings.review import Entry, review
from odradek.broker.settings.setting import BadSetting
from odradek.commands.cluster import DescribeCluster
from odradek.commands.findings import WatchClients
from odradek.commands.journal import LimitJournal
from odradek.commands.pipe import (
    Cancel,
    LeaveKafka,
    LogLine,
    Order,
    Reply,
    ServeHttp,
    ServeRegistry,
    StartCluster,
    Started,
    StopCluster,
    SuperviseServices,
    UseKafka,
    as_line,
)
from odradek.commands.state import ApplySeed
from odradek.http.opening import serve_http
from odradek.http.options import HttpOptions
from odradek.testkit.control.registry import CommandFailed, NeedsControl, WaitTimedOut, parse_command, perform
from odradek.testkit.control.seeding import resume_seeds
from odradek.testkit.harness import Harness

if TYPE_CHECKING:
    from odradek.testkit.external.kafka import ExternalKafka

log = logging.getLogger("odradek.cluster")

_FREE_PORT_ON_LOOPBACK = "PLAINTEXT://127.0.0.1:0"
_STARTS = (StartCluster.__name__, UseKafka.__name__, SuperviseServices.__name__)


class _Cluster:
    """One cluster, from the order that starts it."""

    def __init__(self) -> None:
        self.harness: Harness | None = None  # None until it has started
        self.external: ExternalKafka | None = None  # where its commands go, if the brokers are not ours
        self.left_behind: list[str] = []
        self.scope = trio.CancelScope()
        self.http: trio.Nursery | None = None  # ends with the host
        self.opening_registry = trio.Lock()
        self.commands: set[trio.CancelScope] = set()
        self.ended = trio.Event()
        self.why_ended = "the cluster has been stopped"

    async def serve_http(self, arguments: msgspec.Raw) -> object:
        assert self.harness is not None and self.http is not None
        try:
            asked = msgspec.json.decode(arguments, type=ServeHttp)
        except msgspec.ValidationError as error:
            raise CommandFailed(f"bad argument for serve_http: {error}") from None
        return await self.http.start(serve_http, self.harness, HttpOptions(**msgspec.structs.asdict(asked)))

    async def serve_registry(self, arguments: msgspec.Raw) -> object:
        from odradek.http.registry.opening import serve_registry

        assert self.harness is not None and self.http is not None
        try:
            port = msgspec.json.decode(arguments, type=ServeRegistry).port
        except msgspec.ValidationError as error:
            raise CommandFailed(f"bad argument for serve_registry: {error}") from None
        async with self.opening_registry:
            url = self.harness.registry_environment.get("SCHEMA_REGISTRY_URL")
            if url and port and not url.endswith(f":{port}"):
                raise CommandFailed(f"the schema registry is served already, at {url}")
            return url or await self.http.start(serve_registry, self.harness, port)

    async def perform(self, order: Order) -> object:
        assert self.harness is not None
        opens = {ServeHttp.__name__: self.serve_http, ServeRegistry.__name__: self.serve_registry}.get(order.command)
        if self.external is not None:
            from odradek.testkit.external.using import perform_outside

            if opens:
                raise NeedsControl("the HTTP port" if opens == self.serve_http else "the schema registry")
            return await perform_outside(parse_command(order.command, order.arguments), self.external)
        if opens:
            return await opens(order.arguments)
        return await perform(parse_command(order.command, order.arguments), self.harness)

    async def stop(self) -> None:
        if self.harness is None:
            self.scope.cancel()
        else:
            await self.harness.stop()
        await self.ended.wait()


class Child:
    def __init__(self, send: Callable[[Reply], None]) -> None:
        self._send = send
        self._clusters: dict[int, _Cluster] = {}
        self._orders: dict[int, trio.CancelScope] = {}
        self.parent_is_gone = trio.Event()

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        async with trio.open_nursery() as self._tasks:
            task_status.started()
            await self.parent_is_gone.wait()
            for cluster in self._clusters.values():
                self._tasks.start_soon(cluster.stop)

    def receive(self, message: Order | Cancel) -> None:
        if self.parent_is_gone.is_set():
            return
        if isinstance(message, Cancel):
            if scope := self._orders.get(message.id):
                scope.cancel()
            return
        if message.command in _STARTS:  # here, so that an order to stop it cannot overtake this one
            self._clusters[message.cluster] = _Cluster()
        self._orders[message.id] = trio.CancelScope()
        self._tasks.start_soon(self._perform, message)

    async def _perform(self, order: Order) -> None:
        """Carry out an order and send its reply. Its failure reaches no other order, and no other cluster."""
        try:
            reply = Reply(order.id, msgspec.Raw(msgspec.json.encode(await self._result_of(order))))
        except (CommandFailed, HostError, BadSetting) as error:
            reply = Reply(order.id, error=str(error), timed_out=isinstance(error, WaitTimedOut))
            reply.needs_control = isinstance(error, NeedsControl)
        except Exception as error:
            log.exception("%s failed with an internal error", order.command)
            reply = Reply(order.id, error=f"{order.command} failed with an internal error: {error!r}")
        del self._orders[order.id]
        self._send(reply)

    async def _result_of(self, order: Order) -> object:
        cluster = self._clusters.get(order.cluster)
        if order.command in (StopCluster.__name__, LeaveKafka.__name__):
            if cluster is not None:
                await cluster.stop()
                self._clusters.pop(order.cluster, None)
            return cluster.left_behind if cluster and order.command == LeaveKafka.__name__ else None
        if cluster is None:
            raise CommandFailed("the cluster is not running")
        if order.command in _STARTS:
            try:
                if order.command != StartCluster.__name__:
                    return await self._tasks.start(self._host_without_brokers, cluster, order)
                return await self._start(cluster, order.arguments)
            except Exception:
                cluster.ended.set()
                self._clusters.pop(order.cluster, None)
                raise
        scope = self._orders[order.id]
        if cluster.harness is not None and not cluster.ended.is_set():
            cluster.commands.add(scope)
            try:
                with scope:
                    return await cluster.perform(order)
            finally:
                cluster.commands.discard(scope)
        raise CommandFailed(cluster.why_ended)

    async def _start(self, cluster: _Cluster, arguments: msgspec.Raw) -> Started:
        try:
            start = msgspec.json.decode(arguments, type=StartCluster)
        except msgspec.ValidationError as error:
            raise CommandFailed(f"bad argument for Cluster: {error}") from None
        logging.getLogger("odradek").setLevel(max(start.log_level, 1))
        given = {"listeners": _FREE_PORT_ON_LOOPBACK, **start.config}
        config, warnings = review(
            (Entry(name, text) for name, text in given.items()), start.security.protocol if start.security else None
        )
        for own in start.broker_config.values():
            warnings += review(Entry(name, text) for name, text in {**config, **own}.items()).warnings
        if config.keys() & {"log.dirs", "log.dir"}:
            warnings.append("log.dirs is ignored: a Cluster keeps its data in `data_dir`, or in a temporary folder")
        await self._tasks.start(self._host, cluster, start, config)
        if cluster.harness is None:
            raise CommandFailed(cluster.why_ended)
        try:
            await resume_seeds(cluster.harness)
            for seed in start.seeds:
                await perform(ApplySeed(seed=seed, on_reset=True), cluster.harness)
        except (CommandFailed, HostError):
            await cluster.stop()
            raise
        await perform(WatchClients(), cluster.harness)
        await perform(LimitJournal(), cluster.harness)  # last, so that the timeline begins with the test
        return Started(await perform(DescribeCluster(), cluster.harness), list(dict.fromkeys(warnings)))

    async def _host(
        self, cluster: _Cluster, start: StartCluster, config: dict[str, str], task_status: trio.TaskStatus[None]
    ) -> None:
        """Run one cluster. A failure before it has started is raised, and a later one ends this cluster alone."""
        folder = throwaway_folder() if start.data_dir is None else nullcontext(Path(start.data_dir))
        try:
            with as_host_error(), cluster.scope, folder as path:
                options = HostOptions(
                    path=path,
                    config=config,
                    broker_config=start.broker_config,
                    brokers=start.brokers,
                    port=start.port,
                    security=start.security,
                    throwaway=start.data_dir is None,
                )
                harness = Harness(Environment.real(durable=not options.throwaway), options)
                async with trio.open_nursery() as cluster.http:
                    async with trio.open_nursery() as nursery:
                        await nursery.start(harness.host.run)
                        cluster.harness = harness
                        task_status.started()
                    cluster.http.cancel_scope.cancel()
        except Exception as error:
            if cluster.harness is None:
                raise
            log.error("The cluster has failed: %s", error, exc_info=not isinstance(error, HostError))
            cluster.why_ended = f"the cluster has failed: {error}"
        finally:
            cluster.ended.set()
            for command in cluster.commands:
                command.cancel()
        if cluster.harness is None:  # stopped while it started
            task_status.started()

    async def _host_without_brokers(
        self, cluster: _Cluster, order: Order, task_status: trio.TaskStatus[object]
    ) -> None:
        """Supervise a cluster's services, and for `UseKafka` perform its other commands on that Kafka."""
        from odradek.testkit.external.using import describe, using_kafka

        harness, result = Harness(Environment.real(durable=False), HostOptions(path=Path(os.devnull))), None
        try:
            with cluster.scope:
                async with AsyncExitStack() as stack:
                    if order.command == UseKafka.__name__:
                        use = msgspec.json.decode(order.arguments, type=UseKafka)
                        logging.getLogger("odradek").setLevel(max(use.log_level, 1))
                        cluster.external = await stack.enter_async_context(
                            using_kafka(use, harness, cluster.left_behind)
                        )
                        result = await describe(cluster.external)
                    else:
                        harness.program_environment = msgspec.json.decode(order.arguments, type=SuperviseServices).env
                    await perform(LimitJournal(), harness)
                    async with trio.open_nursery() as nursery:
                        await nursery.start(harness.host.run_without_brokers)
                        cluster.harness = harness
                        task_status.started(result)
                    for command in cluster.commands:  # before the tidying, which must be the last to change anything
                        command.cancel()
        except Exception:
            if cluster.harness is None:
                raise
            log.exception("Tidying up has failed")
        finally:
            cluster.ended.set()
        if cluster.harness is None:
            raise CommandFailed(cluster.why_ended)


class _LogForwarder(logging.Handler):
    def __init__(self, outgoing: "SimpleQueue[Reply | LogLine | None]") -> None:
        super().__init__()
        self._outgoing = outgoing

    def emit(self, record: logging.LogRecord) -> None:
        text = self.format(record).encode(errors="backslashreplace").decode()
        self._outgoing.put(LogLine(record.name, record.levelno, text))


def _read_orders(pipe: BinaryIO, child: Child, token: trio.lowlevel.TrioToken) -> None:
    decoder: msgspec.json.Decoder[Order | Cancel] = msgspec.json.Decoder(Order | Cancel)
    with suppress(trio.RunFinishedError):
        with suppress(OSError, msgspec.DecodeError):  # the parent died in mid-line
            for line in pipe:
                token.run_sync_soon(child.receive, decoder.decode(line))
        token.run_sync_soon(child.parent_is_gone.set)


def _write_replies(pipe: BinaryIO, outgoing: "SimpleQueue[Reply | LogLine | None]") -> None:
    """Write replies to the pipe. On a thread, so that a parent at a breakpoint does not stop the brokers."""
    with suppress(OSError), pipe:
        while (message := outgoing.get()) is not None:
            pipe.write(as_line(message))
            pipe.flush()


async def _serve(orders: BinaryIO, send: Callable[[Reply], None]) -> None:
    child = Child(send)
    token = trio.lowlevel.current_trio_token()
    signal.signal(signal.SIGTERM, lambda *_: token.run_sync_soon(child.parent_is_gone.set))
    async with trio.open_nursery() as nursery:
        await nursery.start(child.run)
        threading.Thread(target=_read_orders, args=(orders, child, token), daemon=True).start()


def main() -> None:
    # The pipes move to descriptors of their own, where no stray print can garble them.
    orders, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(sys.stderr.fileno() if sys.stderr else os.open(os.devnull, os.O_WRONLY), 1)
    os.chdir(tempfile.gettempdir())  # Windows cannot remove a folder that a process stands in
    outgoing: SimpleQueue[Reply | LogLine | None] = SimpleQueue()
    logging.getLogger().addHandler(_LogForwarder(outgoing))
    writer = threading.Thread(target=_write_replies, args=(replies, outgoing))
    writer.start()
    try:
        routes()  # so that no test pays for importing a handler
        prepare_process()
        trio.run(_serve, orders, outgoing.put)
    finally:
        outgoing.put(None)
        writer.join()
