"""Running a user's program against the cluster, under a supervisor."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from odradek.cluster.controls.base import Controls, Duration, seconds
from odradek.cluster.errors import ClusterError
from odradek.cluster.operation import Channel, Steps, operation
from odradek.commands.fields import DEFAULT_TIMEOUT_S
from odradek.commands.services import (
    DescribeService,
    InstanceDescription,
    KillInstances,
    PauseInstances,
    ReadOutput,
    RestartInstances,
    ScaleService,
    StartedService,
    StartService,
    StopService,
    WaitForOutput,
    split_command,
)

Word = str | int | os.PathLike[str]

# Those that the test inherited describe another cluster, or would lead past the instance's own ports.
_OF_ONE_CLUSTER = (
    *("KAFKA_BOOTSTRAP_SERVERS", "ODRADEK_COMMAND_CONFIG"),
    *("SCHEMA_REGISTRY_URL", "SCHEMA_REGISTRY_BASIC_AUTH_USER_INFO"),
)


class Service:
    """A program that runs from when it is made until `stop`, or the end of its `with` or `async with` block.

    Instances count from 1. A method that is given none acts on them all.
    """

    def __init__(self, cluster: Controls, channel: Channel, started: StartedService) -> None:
        self._cluster = cluster
        self._channel = channel
        self._id = started.id
        self.name = started.name

    def __repr__(self) -> str:
        return f"<service {self.name}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop.aio()

    @operation
    def kill(self, instance: int | None = None, *, restart: bool | None = None) -> Steps[None]:
        """Send SIGKILL to all its processes, drop its held requests, and end its sessions in groups.

        When this returns, the records that it held as a share consumer are released, and it has been started again.
        With `restart=False` it stays down until `restart()`.
        """
        yield from self._channel.ask(KillInstances(service=self._id, instance=instance, restart=restart))

    @operation
    def restart(self, instance: int | None = None) -> Steps[None]:
        """Stop it with SIGTERM and start it again, one instance after another."""
        yield from self._channel.ask(RestartInstances(service=self._id, instance=instance))

    @operation
    def scale(self, instances: int) -> Steps[None]:
        """Start more instances, or stop those with the highest numbers."""
        yield from self._channel.ask(ScaleService(service=self._id, instances=instances))

    @operation
    def pause(self, instance: int | None = None) -> Steps[None]:
        """Suspend all its processes until `resume`. Their connections stay open."""
        yield from self._channel.ask(PauseInstances(service=self._id, instance=instance))

    @operation
    def resume(self, instance: int | None = None) -> Steps[None]:
        yield from self._channel.ask(PauseInstances(service=self._id, instance=instance, paused=False))

    @operation
    def instances(self) -> Steps[list[InstanceDescription]]:
        """Each with its `number`, `state`, `pid`, count of `starts`, and exit `status` if it is down."""
        return (yield from self._channel.ask(DescribeService(service=self._id)))

    @operation
    def output(self, instance: int | None = None) -> Steps[list[str]]:
        """The lines of its standard output and error, through all restarts. The last 10,000 are kept."""
        return (yield from self._channel.ask(ReadOutput(service=self._id, instance=instance)))

    @operation
    def wait_for_output(
        self, text: str, count: int = 1, *, instance: int | None = None, timeout: Duration = DEFAULT_TIMEOUT_S
    ) -> Steps[str]:
        """Wait until `count` lines of its output have held this text, and return the last of them."""
        command = WaitForOutput(service=self._id, instance=instance, text=text, count=count, timeout_s=seconds(timeout))
        return (yield from self._channel.ask(command))

    @operation
    def stop(self) -> Steps[None]:
        """Send SIGTERM, and SIGKILL after the `stop_timeout`. Does nothing if it or its cluster has been stopped."""
        try:
            yield from self._channel.ask(StopService(service=self._id))
        except ClusterError:
            if self._cluster._channel is self._channel and self._channel.transport.alive:
                raise


class ServiceControls(Controls):
    def _supervisor(self) -> Steps[Channel]:
        """The channel to the process that runs the services."""
        raise NotImplementedError

    @operation
    def service(
        self,
        command: Sequence[Word] | str | os.PathLike[str],
        *,
        env: Mapping[str, Word | None] | None = None,
        cwd: str | os.PathLike[str] | None = None,
        instances: int = 1,
        name: str | None = None,
        restart: bool = True,
        stop_timeout: Duration = 3,
    ) -> Steps[Service]:
        """Run a program with KAFKA_BOOTSTRAP_SERVERS set, and start it again whenever it exits.

        It also gets SCHEMA_REGISTRY_URL, if `schema_registry_url` has been used.

        `command`: its words, or a text that is split as a shell would split it.
        `env`: variables to add to those of this process. None removes one.
        `instances`: how many to run. Each finds its number in ODRADEK_INSTANCE.
        `name`: what the timeline calls it. By default the name of its file.
        `restart`: False leaves down an instance that exits.
        `stop_timeout`: the time from SIGTERM to SIGKILL.
        """
        inherited = {variable: text for variable, text in os.environ.items() if variable not in _OF_ONE_CLUSTER}
        variables = {**inherited, **(env or {})}
        if bad := [variable for variable in env or () if not variable or "=" in variable]:
            raise ValueError(f"env: {bad[0]!r} cannot be the name of a variable")
        start = StartService(
            command=[_encode(word) for word in _words(command)],
            env=[(_encode(variable), _encode(text)) for variable, text in variables.items() if text is not None],
            cwd=_encode(Path(cwd or ".").absolute()),
            instances=instances,
            name=name,
            restart=restart,
            stop_timeout_s=seconds(stop_timeout),
        )
        channel = yield from self._supervisor()
        return Service(self, channel, (yield from channel.ask(start)))


def _words(command: Sequence[Word] | str | os.PathLike[str]) -> Sequence[Word]:
    if isinstance(command, os.PathLike):
        return [Path(command).absolute()]
    words = split_command(command) if isinstance(command, str) else command
    if not words:
        raise ValueError("the command is empty")
    return words


def _encode(word: Word) -> bytes:
    encoded = os.fsencode(str(word) if isinstance(word, int | float) else word)
    if b"\0" in encoded:
        raise ValueError("a command, its environment and its folder cannot hold a NUL character")
    return encoded
