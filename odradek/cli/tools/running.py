"""How every tool starts and ends: the flags for connecting, signals, and the exit status."""

import errno
import functools
import signal
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import click
import trio

from odradek.broker.network.tcp import TcpNetwork
from odradek.cli.bootstrap import read_addresses
from odradek.cli.command_config import command_config_option, with_security_properties
from odradek.cli.tools.spelling import is_kafkas_command_line
from odradek.cli.tools.terminal import note
from odradek.client.addresses import Address
from odradek.client.cluster_client import ClusterClient
from odradek.client.errors import Failure, Unreachable

FAILED, UNREACHABLE = 1, 3  # click has 2, for a wrong command line
_BY_SIGNAL = 128  # plus its number, as in a shell
_SIGPIPE = 13
_DEFAULT_TIMEOUT_S = 30.0
_LEAST_MILLISECONDS = 1000

Work = Callable[..., Awaitable[None]]


def read_timeout(_: click.Context, __: click.Parameter, seconds: float) -> float:
    if not 0 < seconds <= 86400 * (1000 if is_kafkas_command_line() else 1):
        raise click.BadParameter("expected more than 0 and at most 86400 seconds")
    return seconds


def connected(
    *, broker_list: bool = True, before: Callable[[dict[str, Any]], None] = lambda _: None
) -> Callable[[Work], Callable[..., None]]:
    """Turns an async function that takes a `ClusterClient` and flags into a command's callback.

    The `ClusterClient` is not open yet, so that the function can first check its flags. `before` gets the
    flags while no event loop runs, and so may wait for the keyboard.
    """
    flags = [
        click.option(
            *("--bootstrap-server", "-b", *(["--broker-list"] if broker_list else []), "bootstrap"),
            default="localhost:9092",
            envvar="KAFKA_BOOTSTRAP_SERVERS",
            metavar="HOST:PORT",
            callback=read_addresses,
            help="Several take commas. Default: $KAFKA_BOOTSTRAP_SERVERS, or localhost:9092.",
        ),
        command_config_option,
        click.option(
            "--timeout",
            default=_DEFAULT_TIMEOUT_S,
            metavar="SECONDS",
            callback=read_timeout,
            help="How long to keep trying while a leader or a coordinator is away. Default: 30.",
        ),
    ]

    def decorate(work: Work) -> Callable[..., None]:
        @functools.wraps(work)
        def callback(bootstrap: list[Address], security: Any, timeout: float, **own: Any) -> None:
            if pairs := own.get("producer_property") or own.get("consumer_property"):
                security = with_security_properties(security, pairs)
            if is_kafkas_command_line() and timeout >= _LEAST_MILLISECONDS:
                timeout = max(timeout / 1000, _DEFAULT_TIMEOUT_S)  # to the console producer it is only a linger
            cluster = ClusterClient(TcpNetwork(), bootstrap, security, timeout, note)
            with ending_cleanly():
                before(own)
                if number := trio.run(_until_signalled, functools.partial(work, **own), cluster):
                    sys.exit(_BY_SIGNAL + number)

        for flag in reversed(flags):
            flag(callback)
        return callback

    return decorate


async def _until_signalled(work: Work, cluster: ClusterClient) -> int:
    """The first signal cancels the work, which may then tidy up. A second has its usual effect."""
    caught = 0

    async def cancel_on_signal(task_status: trio.TaskStatus[None]) -> None:
        nonlocal caught
        # One that we were told to ignore stays ignored. SIGTERM is always there, since trio wants at least one.
        numbers = [signal.SIGINT] if signal.getsignal(signal.SIGINT) != signal.SIG_IGN else []
        with trio.open_signal_receiver(signal.SIGTERM, *numbers) as signals:
            task_status.started()
            caught = await anext(signals)
        nursery.cancel_scope.cancel()

    async with trio.open_nursery() as nursery:
        await nursery.start(cancel_on_signal)
        with closing(cluster):
            await work(cluster)
        nursery.cancel_scope.cancel()
    return caught


@contextmanager
def ending_cleanly() -> Iterator[None]:
    """Turn an outside failure into one line and an exit status. Our own bugs keep their traceback."""
    try:
        yield
    except BaseException as raised:
        error = raised
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, KeyboardInterrupt | click.Abort):
            sys.exit(_BY_SIGNAL + signal.SIGINT)
        if isinstance(error, OSError) and _is_closed_pipe(error):
            sys.exit(_BY_SIGNAL + _SIGPIPE)
        if isinstance(error, Failure | OSError):
            note(f"Error: {error}")
            sys.exit(UNREACHABLE if isinstance(error, Unreachable) else FAILED)
        if isinstance(error, click.ClickException | SystemExit):
            raise error from None
        raise


def _is_closed_pipe(error: OSError) -> bool:
    return isinstance(error, BrokenPipeError) or (sys.platform == "win32" and error.errno == errno.EINVAL)


class Failures:
    """Reports the failures of work on several names, so that one that is refused does not stop the others."""

    def __init__(self) -> None:
        self._has_failed = False
        self.latest: Failure | None = None
        """Why the last piece of work in `alone` failed, if it did."""

    def fail(self, failure: Failure) -> None:
        note(f"Error: {failure}")
        self._has_failed = True

    @contextmanager
    def alone(self) -> Iterator[None]:
        self.latest = None
        try:
            yield
        except Unreachable:
            raise
        except Failure as failure:
            self.latest = failure
            self.fail(failure)

    def exit(self) -> None:
        if self._has_failed:
            sys.exit(FAILED)
