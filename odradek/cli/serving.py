"""A host in the foreground: the start-up message, the ready file and the signals."""

import json
import os
import signal
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import click
import trio

from odradek.broker.control.commands import CreateTopic
from odradek.broker.control.registry import CommandFailed, perform
from odradek.broker.environment import Environment
from odradek.broker.host import Host, HostError, HostPlan, one_line
from odradek.broker.network.interfaces import ALL_INTERFACES
from odradek.broker.process import prepare_process, throwaway_folder
from odradek.broker.settings.listeners import address_text
from odradek.cli.logs import log, printable


@dataclass(frozen=True, kw_only=True)
class Serving:
    config: dict[str, str]
    data_dir: Path | None  # None for a throwaway cluster
    brokers: int | None
    port: int | None
    topics: dict[str, int]
    ready_file: Path | None


def serve_until_stopped(serving: Serving) -> None:
    prepare_process()
    try:
        with one_line():
            trio.run(_serve, serving)
    except HostError as error:
        raise click.ClickException(printable(str(error))) from None


async def _serve(serving: Serving) -> None:
    throwaway = serving.data_dir is None
    with trio.open_signal_receiver(*_stop_signals()) as signals, ExitStack() as resources:
        path = serving.data_dir or resources.enter_context(throwaway_folder())
        plan = HostPlan(
            path=path, config=serving.config, brokers=serving.brokers, port=serving.port, throwaway=throwaway
        )
        host = Host(Environment.real(durable=not throwaway), plan)
        stop_asked = trio.Event()
        async with trio.open_nursery() as nursery:
            starting = trio.CancelScope()
            nursery.start_soon(_watch, signals, stop_asked, starting, nursery.cancel_scope)
            with starting:
                await nursery.start(host.run)
            if not starting.cancelled_caught:
                try:
                    await _announce_and_wait(host, serving, stop_asked)
                finally:
                    await host.stop()
            nursery.cancel_scope.cancel()


async def _announce_and_wait(host: Host, serving: Serving, stop_asked: trio.Event) -> None:
    for name, partitions in serving.topics.items():
        try:
            await perform(CreateTopic(name=name, partitions=partitions, exist_ok=True), host)
        except CommandFailed as error:
            raise HostError(f"--topic {name!r}: {error}") from None
    for line in _start_message(host):
        click.echo(printable(line), err=True)
    with _ready_file(serving.ready_file, host):
        await stop_asked.wait()


def _stop_signals() -> list[int]:
    wanted = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGBREAK") if hasattr(signal, name)]
    hang_up = getattr(signal, "SIGHUP", None)
    if hang_up and signal.getsignal(hang_up) != signal.SIG_IGN:  # a closed terminal, unless we run under nohup
        wanted.append(hang_up)
    return wanted


async def _watch(
    signals: AsyncIterator[int], stop_asked: trio.Event, starting: trio.CancelScope, everything: trio.CancelScope
) -> None:
    await anext(signals)
    log.info("Stopping")
    stop_asked.set()
    starting.cancel()
    # Only a person insists with Ctrl-C. Tools such as `timeout` send one SIGTERM twice.
    async for number in signals:
        if number == signal.SIGINT:
            log.warning("Stopping at once. The next start will check the logs")
            everything.cancel()


def _start_message(host: Host) -> Iterator[str]:
    count = len(host.brokers)
    yield f"Odradek is ready at {host.bootstrap_servers}" + (f" with {count} brokers" if count > 1 else "")
    yield f"  Data: {host.plan.path}" + (" (removed at exit)" if host.plan.throwaway else "")
    bindings = next(iter(host.brokers.values())).bindings
    for spec, (told, listener), _ in bindings:
        everywhere = spec.host in ALL_INTERFACES
        where = f"port {listener.port} of all interfaces" if everywhere else address_text(spec.host, listener.port)
        if not told.host:
            yield f"  {spec.name}: {where}. Each client is told the address that it dialled."
            yield "  Behind port mapping, as in Docker, that address is wrong: set advertised.listeners."
        elif everywhere or spec.advertised or len(bindings) > 1:
            yield f"  {spec.name}: {where}. Clients are told {address_text(told.host, told.port)}."
    yield "  Stop it with Ctrl-C."


@contextmanager
def _ready_file(path: Path | None, host: Host) -> Iterator[None]:
    """It appears whole or not at all, and goes when the brokers stop answering."""
    if path is None:
        yield
        return
    ready = {"bootstrap_servers": host.bootstrap_servers, "cluster_id": host.cluster_id, "pid": os.getpid()}
    if path.exists() and not path.is_file():  # renaming onto a device or a pipe would replace it
        raise HostError(f"the ready file {path} is not a regular file")
    draft = path.parent / f"{path.name}.{os.getpid()}.tmp"
    try:
        draft.write_text(json.dumps(ready) + "\n", encoding="utf-8")
        draft.replace(path)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise HostError(f"cannot write the ready file {path}: {error.strerror}") from None
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()
