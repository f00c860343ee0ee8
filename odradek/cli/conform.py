"""`odradek conform`: its flags, its progress line and its exit status."""

from __future__ import annotations

import re
import shlex
import sys
import threading
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from odradek.broker.hosting.grouped_errors import first_raised_as
from odradek.broker.settings.setting import BadSetting
from odradek.cli.bootstrap import read_addresses
from odradek.cli.logs import printable
from odradek.client.addresses import address_text

if TYPE_CHECKING:
    import trio

    from odradek.conformance.baseline import Baseline
    from odradek.conformance.options import Options
    from odradek.conformance.results import Result, Run

T = TypeVar("T")

_PROGRESS_STEPS_IN_A_LOG = 10
_TIMEOUT_S, _PREFIX = 15.0, "odradek-conform"


def _read_prefix(_: click.Context, __: click.Parameter, prefix: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,100}", prefix):
        raise click.BadParameter("expected up to 100 of the letters, digits, '.', '_' and '-' of a topic's name")
    return prefix


def _read_timeout(_: click.Context, __: click.Parameter, seconds: float) -> float:
    if not 0 < seconds <= 3600:
        raise click.BadParameter("expected more than 0 and at most 3600 seconds")
    return seconds


def _read_command(_: click.Context, __: click.Parameter, text: str | None) -> list[str]:
    if text is None:
        return []
    try:
        words = shlex.split(text.replace("\\", "\\\\") if sys.platform == "win32" else text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    if not words:
        raise click.BadParameter("expected a program and its arguments")
    return words


def _read_settings(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    if wrong := [pair for pair in pairs if not all(map(str.strip, pair.partition("=")))]:
        raise click.BadParameter(f"expected NAME=VALUE, got {wrong[0]!r}")
    return {name.strip(): value.strip() for name, _, value in (pair.partition("=") for pair in pairs)}


def _read_report_path(_: click.Context, __: click.Parameter, name: str | None) -> Path | None:
    """Find out now, not after the run, that a report has nowhere to go."""
    if name is None:
        return None
    path = Path(name)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        is_new = not path.exists()
        path.open("a").close()
        if is_new:
            path.unlink()
    except OSError as error:
        raise click.BadParameter(f"cannot write {name!r}: {error.strerror}") from None
    return path


@click.command()
@click.option(
    "--bootstrap-server", metavar="HOST:PORT", callback=read_addresses, help="The broker to grade. Several take commas."
)
@click.option(
    "--target-command",
    metavar="COMMAND",
    callback=_read_command,
    help="Start the broker with this, and again when it dies. It prints HOST:PORT, unless --bootstrap-server is given.",
)
@click.option(
    "--target-setting",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_read_settings,
    help="A setting that the broker has and does not tell, by Kafka's name.",
)
@click.option("--only", multiple=True, metavar="AREA|ID", help="Run only these checks. An id may hold *.")
@click.option("--skip", multiple=True, metavar="AREA|ID", help="Leave these checks out.")
@click.option("--list", "only_list", is_flag=True, help="Print the checks and their rules, and run none.")
@click.option("--release", type=click.Choice(["3.9", "4.4"]), help="Where Kafka's releases differ, demand this one.")
@click.option("--known-failures", metavar="FILE", help="Checks that may fail: on each line an id and the reason.")
@click.option("--baseline", metavar="FILE", help="Fail only if a check no longer passes where it did in this file.")
@click.option("--write-baseline", metavar="FILE", callback=_read_report_path, help="Write the outcomes for --baseline.")
@click.option(
    "--retries",
    type=click.IntRange(0, 20),
    metavar="N",
    help="More tries for a failure. Default: 2, or 5 with --baseline.",
)
@click.option(
    "--broker-wide", is_flag=True, help="Also run the checks that change broker settings, ACLs, users or quotas."
)
@click.option("--long", is_flag=True, help="Also use up a producer's epochs, which takes 32,767 requests.")
@click.option("--quick", is_flag=True, help="Run each check at its oldest and newest version only.")
@click.option("--jobs", type=click.IntRange(1, 64), default=12, metavar="N", help="Checks side by side. Default: 12.")
@click.option(
    "--timeout",
    default=_TIMEOUT_S,
    metavar="SECONDS",
    callback=_read_timeout,
    help="The wait for one answer. Default: 15.",
)
@click.option("--prefix", default=_PREFIX, callback=_read_prefix, help="Starts every topic and group name.")
@click.option("--junit", metavar="FILE", callback=_read_report_path, help="Write JUnit XML.")
@click.option("--json", metavar="FILE", callback=_read_report_path, help="Write JSON.")
@click.option("--html", metavar="FILE", callback=_read_report_path, help="Write a page with an API-by-version matrix.")
@click.option("--verbose", "-v", is_flag=True, help="Print every check as it ends.")
@click.option(
    "--command-config",
    metavar="FILE",
    envvar="ODRADEK_COMMAND_CONFIG",
    help="A client's properties file, Java's or librdkafka's, for a broker that needs TLS or SASL.",
)
def conform(**flags: Any) -> None:
    """Grade a broker against Apache Kafka.

    The exit status is 1 if a check fails or loses a pass of the baseline, none passes, the broker dies or cannot
    be reached, or the run is interrupted.
    """
    import trio

    from odradek.broker.network.tcp import TcpNetwork
    from odradek.broker.security.client_side import ClientSecurity
    from odradek.conformance.catalog import all_checks, select
    from odradek.conformance.reports.text import closing_lines, describe_check
    from odradek.conformance.runner import run_checks
    from odradek.conformance.target import Target

    checks = _parsed("--only or --skip", lambda: select(_split(flags["only"]), _split(flags["skip"])))
    if flags["only_list"]:
        click.echo("\n".join(map(describe_check, checks)))
        return
    if flags["bootstrap_server"] is None and not flags["target_command"]:
        raise click.UsageError("Name the broker to grade with --bootstrap-server HOST:PORT, or give --target-command.")
    options, config = _options(flags), flags["command_config"]
    earlier = _parsed("--write-baseline", lambda: _earlier_baseline(flags)) or options.baseline
    security = None if config is None else _parsed("--command-config", lambda: ClientSecurity.from_file(Path(config)))
    target = Target(TcpNetwork(), flags["bootstrap_server"] or [], security, flags["target_setting"])
    progress = _Progress(len(checks), flags["verbose"])
    with first_raised_as(KeyboardInterrupt, lambda _: click.Abort()):
        run = trio.run(_until_signal, lambda stop: run_checks(target, checks, options, progress.note, stop))
    progress.clear()
    for line in closing_lines(run):
        _echo(line)
    _write_reports(run, flags)
    is_success = run.is_success
    if path := flags["write_baseline"]:
        is_success = is_success if options.baseline else run.is_complete
        if is_success:
            kept = earlier and earlier.limited_to({check.id for check in all_checks()})
            _write(path, run.as_baseline(kept).as_text())
        _echo(f"Wrote the baseline {path}" if is_success else "The baseline was not written")
    sys.exit(0 if is_success else 1)


def _options(flags: dict[str, Any]) -> Options:
    from odradek.conformance.baseline import Baseline
    from odradek.conformance.known_failures import read_known_failures
    from odradek.conformance.options import Options

    known, baseline = flags["known_failures"], flags["baseline"]
    plain = ("release", "broker_wide", "long", "quick", "jobs", "prefix", "target_command")
    return Options(
        known_failures=_parsed("--known-failures", lambda: read_known_failures(Path(known))) if known else {},
        baseline=None if baseline is None else _parsed("--baseline", lambda: Baseline.read(Path(baseline))),
        retries=(5 if baseline else 2) if flags["retries"] is None else flags["retries"],
        doubts_passes=flags["write_baseline"] is not None,
        timeout_s=flags["timeout"],
        invocation=_invocation(flags),
        **{name: flags[name] for name in plain},
    )


def _invocation(flags: dict[str, Any]) -> list[str]:
    """The flags that say how to reach the target and what to expect of it."""
    given = [
        ("--bootstrap-server", ",".join(map(address_text, flags["bootstrap_server"] or ()))),
        ("--target-command", shlex.join(flags["target_command"])),
        *(("--target-setting", f"{name}={value}") for name, value in flags["target_setting"].items()),
        ("--command-config", flags["command_config"]),
        ("--release", flags["release"]),
        ("--timeout", flags["timeout"] != _TIMEOUT_S and f"{flags['timeout']:g}"),
        ("--prefix", flags["prefix"] != _PREFIX and flags["prefix"]),
    ]
    return ["odradek", "conform", *(word for pair in given if pair[1] for word in pair)]


def _earlier_baseline(flags: dict[str, Any]) -> Baseline | None:
    """The file that --write-baseline will replace. It must be readable if the run leaves out checks or versions."""
    from odradek.conformance.baseline import Baseline

    path = flags["write_baseline"]
    if path is None or not path.is_file() or not path.stat().st_size:
        return None
    try:
        return Baseline.read(path)
    except (OSError, ValueError):
        if flags["only"] or flags["skip"] or flags["quick"]:
            raise
        return None


def _write(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise click.ClickException(f"cannot write {str(path)!r}: {error.strerror}") from None


async def _until_signal(work: Callable[[trio.CancelScope], Awaitable[Run]]) -> Run:
    """A signal cancels the checks, which then clean up. A KeyboardInterrupt could land in the midst of that."""
    import trio

    from odradek.cli.serving import stop_signals

    stop = trio.CancelScope()
    if threading.current_thread() is not threading.main_thread():
        return await work(stop)

    async def stop_on_signal() -> None:
        async for _ in signals:  # one left unread would be raised again, before the reports are written
            stop.cancel()

    with trio.open_signal_receiver(*stop_signals()) as signals:
        async with trio.open_nursery() as tasks:
            tasks.start_soon(stop_on_signal)
            run = await work(stop)
            tasks.cancel_scope.cancel()
    return run


def _split(patterns: tuple[str, ...]) -> list[str]:
    return [part.strip() for pattern in patterns for part in pattern.strip(", ").split(",")]


def _parsed(flag: str, parse: Callable[[], T]) -> T:
    try:
        return parse()
    except (ValueError, OSError, BadSetting) as error:
        raise click.BadParameter(printable(str(error)), param_hint=flag) from None


def _echo(line: str) -> None:
    """The target's text may have characters that the terminal's encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    click.echo(line.encode(encoding, "backslashreplace").decode(encoding))


def _write_reports(run: Run, flags: dict[str, Any]) -> None:
    from odradek.conformance.reports.as_html import as_html
    from odradek.conformance.reports.as_json import as_json
    from odradek.conformance.reports.as_junit import as_junit

    for flag, render in (("junit", as_junit), ("json", as_json), ("html", as_html)):
        if path := flags[flag]:
            _write(path, render(run))


class _Progress:
    """On standard error: one line that a terminal rewrites, or a few lines in a log."""

    def __init__(self, total: int, is_verbose: bool) -> None:
        self._total = total
        self._is_verbose = is_verbose
        self._done = self._failed = 0
        self._shown = ""

    def note(self, result: Result) -> None:
        from odradek.conformance.reports.text import result_line

        self._done += 1
        self._failed += result.is_new_failure
        self.clear()
        if self._is_verbose:
            click.echo(result_line(result))
        status = f"{self._done} of {self._total} checks, {self._failed} failed"
        if sys.stderr.isatty():
            self._shown = status
            click.echo(status, nl=False, err=True)
        elif self._done % max(self._total // _PROGRESS_STEPS_IN_A_LOG, 10) == 0:
            click.echo(status, err=True)

    def clear(self) -> None:
        if self._shown:
            click.echo(f"\r{' ' * len(self._shown)}\r", nl=False, err=True)
            self._shown = ""
