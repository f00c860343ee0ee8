"""The one table from a command's name to the code that performs it, whichever way the command arrived."""

from collections.abc import Awaitable, Callable
from functools import cache, partial
from importlib import import_module
from typing import Any, TypeVar

import msgspec

from odradek.broker.hosting.errors import HostError
from odradek.broker.settings.setting import BadSetting
from odradek.commands.base import Command
from odradek.commands.records import Produce
from odradek.testkit.faults.selection import BadField
from odradek.testkit.harness import Harness
from odradek.wire.errors import Refusal

R = TypeVar("R")
Performer = TypeVar("Performer", bound=Callable[[Any, Harness], Awaitable[Any]])

_MODULES = (
    "client_metrics",
    "clock",
    "faults",
    "findings",
    "groups",
    "journal",
    "reading",
    "seeding",
    "services",
    "snapshots",
    "writing",
    "brokers",
    "client_configs",
    "leaders",
    "topics",
)
_PERFORMERS: dict[type[Command[Any]], Callable[[Any, Harness], Awaitable[Any]]] = {}


class CommandFailed(Exception):
    """The command cannot be done. The message is for whoever sent it."""


class WaitTimedOut(CommandFailed):
    """A wait has run out. The message says what was seen instead."""


class NeedsControl(CommandFailed):
    """The command works only on our own brokers, and the test uses others. The message says what it needs."""


def performs(shape: type[Command[Any]]) -> Callable[[Performer], Performer]:
    """Register the function that carries out this command."""

    def register(performer: Performer) -> Performer:
        _PERFORMERS[shape] = performer
        return performer

    return register


@cache
def all_commands() -> dict[str, type[Command[Any]]]:
    for module in _MODULES:
        import_module(f"odradek.testkit.control.{module}")
    return {shape.__name__: shape for shape in _PERFORMERS}


def known_commands() -> dict[str, type[Command[Any]]]:
    """The commands that other programs may send over HTTP."""
    return {name: shape for name, shape in all_commands().items() if shape.over_http}


def parse_command(name: str, arguments: bytes | msgspec.Raw) -> Command[Any]:
    """A command from its name and its fields as JSON. A failure names the field."""
    shape = all_commands().get(name)
    if shape is None:
        raise CommandFailed(f"there is no command {name!r}")
    try:
        command: Command[Any] = msgspec.json.decode(arguments, type=shape)
    except (msgspec.DecodeError, RecursionError) as error:
        raise CommandFailed(f"{name}: {error}") from None
    return command


async def perform(command: Command[R], harness: Harness) -> R:
    """Carry out a command and return its result. Raises CommandFailed."""
    all_commands()
    harness.injector.install()  # before any rule, which must also catch the long polls that began earlier
    await harness.injector.until_resumed()
    if command.test_control or isinstance(command, Produce):
        harness.journal.note(harness.host.env.clock.now_ms(), _summary(command))
    try:
        result: R = await harness.injector.around_command(
            command, partial(_PERFORMERS[type(command)], command, harness)
        )
    except (HostError, Refusal, BadSetting, BadField) as error:
        raise CommandFailed(str(error)) from None
    finally:
        harness.notifier.notify()
    return result


def _summary(command: Command[Any]) -> str:
    """Describe a command for the timeline. Records and settings, which may be large or secret, are left out."""
    given = {name: getattr(command, name) for name in command.__struct_fields__ if name != "partitioner"}
    shown = (
        f"{name}={repr(value)[:100]}"
        for name, value in given.items()
        if isinstance(value, str | int | float) and value is not False
    )
    return " ".join([type(command).__name__, *shown])
