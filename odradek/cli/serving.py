"""A host run from the command line: the start-up message, the ready file and the signals."""

from __future__ import annotations

import json
import os
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import msgspec
import trio

from odradek.broker.hosting.errors import HostError, as_host_error
from odradek.broker.hosting.host import Host
from odradek.broker.hosting.options import HostOptions
from odradek.broker.hosting.process import import_handlers, prepare_process
from odradek.broker.network.environment import Environment
from odradek.broker.network.interfaces import ALL_INTERFACES
from odradek.broker.settings.listeners import address_text
from odradek.broker.settings.replica_shortage import shortages
from odradek.broker.settings.security_preset import SecurityPreset
from odradek.cli.declared import DeclaredRegistry, create_topics, set_compatibility
from odradek.cli.logs import Fatal, announce, log
from odradek.cli.temporary_folder import guarded_throwaway_folder
from odradek.testkit.harness import Harness

if TYPE_CHECKING:
    from odradek.commands.state import Seed, SeedTopic
    from odradek.http.options import HttpOptions

T = TypeVar("T")


class Serving(msgspec.Struct, frozen=True, kw_only=True):
    config: dict[str, str]
    data_dir: Path | None  # None for a throwaway cluster
    brokers: int | None
    port: int | None
    topics: dict[str, int]
    ready_file: Path | None
    http: HttpOptions | None
    broker_config: dict[int, dict[str, str]] = {}  # of every broker, or of none
    declared_topics: dict[str, SeedTopic] = {}
    registry_port: int | None = None
    declared_registry: DeclaredRegistry | None = None
    security: SecurityPreset | None = None
    seed: Seed | None = None
    recovers_metadata: bool = False
    makes_up_token: bool = False  # if HTTP needs one, and none was given


class Ready(msgspec.Struct, frozen=True):
    """A cluster that answers."""

    harness: Harness
    http: HttpOptions | None
    http_url: str | None

    @property
    def host(self) -> Host:
        return self.harness.host

    @property
    def schema_registry_url(self) -> str | None:
        return self.harness.registry_environment.get("SCHEMA_REGISTRY_URL")


def run_hosting(main: Callable[[], Awaitable[T]]) -> T:
    """Run the main task of a process that hosts brokers."""
    prepare_process()
    try:
        with as_host_error():
            return trio.run(main)
    except HostError as error:
        raise Fatal(str(error)) from None


@asynccontextmanager
async def started(serving: Serving) -> AsyncIterator[Ready]:
    """Run a cluster during the block. Leaving it stops the brokers in good order. Cancelling it is a crash."""
    if serving.http:
        from odradek.http.opening import check_options

        check_options(serving.http)
    if serving.registry_port is not None:
        from odradek.http.registry.opening import require_installed

        require_installed()
    throwaway = serving.data_dir is None
    with nullcontext(serving.data_dir) if serving.data_dir else guarded_throwaway_folder() as path:
        options = HostOptions(
            path=path,
            config=serving.config,
            broker_config=serving.broker_config,
            broker_ids=list(serving.broker_config),
            brokers=serving.brokers,
            port=serving.port,
            security=serving.security,
            throwaway=throwaway,
            recovers_metadata=serving.recovers_metadata,
        )
        harness = Harness(Environment.real(durable=not throwaway), options)
        async with trio.open_nursery() as nursery:
            await nursery.start(harness.host.run)
            try:
                async with trio.open_nursery() as tasks:
                    tasks.start_soon(harness.host.raise_when_every_disk_has_failed)
                    _warn_of_shortages(harness.host)
                    await create_topics(harness, serving.declared_topics, tasks)
                    if serving.topics or serving.seed or harness.saved.pending_seeds.value:
                        await _apply_topics_and_seeds(
                            harness, serving
                        )  # first, so that a healthy cluster has its topics
                    if serving.registry_port is not None:
                        await _open_registry(harness, serving.registry_port, serving.declared_registry, tasks)
                    ready = await _open_http(harness, serving, tasks)
                    tasks.start_soon(import_handlers)
                    with ready_file(serving.ready_file, _facts(ready)):
                        yield ready
                    tasks.cancel_scope.cancel()
            finally:
                await harness.stop()


def _warn_of_shortages(host: Host) -> None:
    settings = next(iter(host.brokers.values())).broker.settings
    if not settings["zookeeper.connect"]:  # else more brokers may come
        for warning in shortages(settings, len(host.brokers)):
            log.warning("%s", warning)


async def _open_registry(harness: Harness, port: int, declared: DeclaredRegistry | None, tasks: trio.Nursery) -> None:
    from odradek.http.registry.opening import serve_registry

    if declared and declared.compatibility:
        await set_compatibility(harness, declared.compatibility)
    await tasks.start(partial(serve_registry, harness, port, is_open=bool(declared and declared.is_open)))


async def _apply_topics_and_seeds(harness: Harness, serving: Serving) -> None:
    from odradek.commands.cluster import CreateTopic
    from odradek.commands.state import ApplySeed, Seed, SeedTopic
    from odradek.testkit.control.registry import CommandFailed, perform
    from odradek.testkit.control.seeding import resume_seeds

    await resume_seeds(harness)
    for name, partitions in serving.topics.items():
        try:
            await perform(CreateTopic(name=name, partitions=partitions, exist_ok=True), harness)
        except CommandFailed as error:
            raise HostError(f"--topic {name!r}: {error}") from None
        harness.saved.seeds.append(Seed(topics={name: SeedTopic(partitions=partitions)}))
    if serving.seed:
        try:
            await perform(ApplySeed(seed=serving.seed, on_reset=True), harness)
        except CommandFailed as error:
            raise HostError(str(error)) from None


async def _open_http(harness: Harness, serving: Serving, tasks: trio.Nursery) -> Ready:
    options = serving.http
    if options is None:
        return Ready(harness, None, None)
    from odradek.http.opening import serve_http
    from odradek.http.options import with_token_if_needed

    if serving.makes_up_token:
        options = with_token_if_needed(options, harness.host)
    return Ready(harness, options, await tasks.start(serve_http, harness, options))


async def _in_the_foreground(ready: Ready) -> None:
    announce([*start_message(ready), "  Stop it with Ctrl-C."])
    await trio.sleep_forever()


async def serve_until_stopped(
    serving: Serving, meanwhile: Callable[[Ready], Awaitable[None]] = _in_the_foreground
) -> None:
    """Serve until a signal comes, or `meanwhile` returns."""
    with trio.open_signal_receiver(*stop_signals()) as signals:
        async with trio.open_nursery() as nursery:
            is_up, up = trio.Event(), trio.CancelScope()
            nursery.start_soon(_stop_on_signal, signals, is_up, up, nursery.cancel_scope)
            async with started(serving) as ready:
                is_up.set()
                with up:
                    await meanwhile(ready)
            nursery.cancel_scope.cancel()


def stop_signals() -> list[int]:
    wanted = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGBREAK") if hasattr(signal, name)]
    hang_up = getattr(signal, "SIGHUP", None)
    if hang_up and signal.getsignal(hang_up) != signal.SIG_IGN:  # a closed terminal, unless we run under nohup
        wanted.append(hang_up)
    return wanted


async def _stop_on_signal(
    signals: AsyncIterator[int], is_up: trio.Event, up: trio.CancelScope, everything: trio.CancelScope
) -> None:
    await anext(signals)
    log.info("Stopping")
    (up if is_up.is_set() else everything).cancel()
    # Only a person insists with Ctrl-C. Tools such as `timeout` send one SIGTERM twice.
    async for number in signals:
        if number == signal.SIGINT:
            log.warning("Stopping at once. The next start will check the logs")
            everything.cancel()


def start_message(ready: Ready) -> Iterator[str]:
    host = ready.host
    count = len(host.brokers)
    yield f"Odradek is ready at {host.bootstrap_servers}" + (f" with {count} brokers" if count > 1 else "")
    yield f"  Data: {host.options.path}" + (" (removed at exit)" if host.options.throwaway else "")
    bindings = next(iter(host.brokers.values())).bindings
    for spec, (told, listener), _ in bindings:
        everywhere = spec.host in ALL_INTERFACES
        where = f"port {listener.port} of all interfaces" if everywhere else address_text(spec.host, listener.port)
        if not told.host:
            yield f"  {spec.name}: {where}. Each client is told the address that it dialled."
            yield "  Behind port mapping, as in Docker, that address is wrong: set advertised.listeners."
        elif everywhere or spec.advertised or len(bindings) > 1:
            yield f"  {spec.name}: {where}. Clients are told {address_text(told.host, told.port)}."
    if files := host.credentials:
        yield f"  Clients need the settings in {files.folder}, such as --command-config {files.command_config}"
    if ready.http:
        has_controls = ready.http.allow_test_controls or host.options.throwaway
        notes = [*(["needs the token"] if ready.http.token else []), f"test controls {'on' if has_controls else 'off'}"]
        yield f"  HTTP: {ready.http_url} ({', '.join(notes)})"
        yield f"  Web console: {ready.http_url}/"
    if ready.schema_registry_url:
        yield f"  Schema registry: {ready.schema_registry_url}"


def _facts(ready: Ready) -> dict[str, object]:
    facts: dict[str, object] = {
        "bootstrap_servers": ready.host.bootstrap_servers,
        "cluster_id": ready.host.cluster_id,
        "pid": os.getpid(),
    }
    if ready.host.credentials:
        facts["command_config"] = str(ready.host.credentials.command_config)
    if ready.http_url:
        facts["http_url"] = ready.http_url
    if ready.schema_registry_url:
        facts["schema_registry_url"] = ready.schema_registry_url
    return facts


@contextmanager
def ready_file(path: Path | None, facts: Mapping[str, object]) -> Iterator[None]:
    """Keep the ready file for the length of the block. It appears whole or not at all."""
    if path is None:
        yield
        return
    if path.exists() and not path.is_file():  # renaming onto a device or a pipe would replace it
        raise HostError(f"the ready file {path} is not a regular file")
    draft = path.parent / f"{path.name}.{os.getpid()}.tmp"
    try:
        draft.write_text(json.dumps(facts) + "\n", encoding="utf-8")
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
