"""Starts the target from the user's command, starts it again when it has died, and ends all its processes."""

import os
import re
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

import trio

from odradek.broker.network.client import ConnectionFailed
from odradek.client.addresses import Address, address_text, parse_addresses
from odradek.conformance.display import plain
from odradek.conformance.target import Target
from odradek.conformance.verdicts import CouldNotRun
from odradek.testkit.services.instance import describe_exit
from odradek.testkit.services.output import LineCutter
from odradek.testkit.services.process_tree import ProcessTree

_SHORTEST_START_S = 60
_TIMEOUTS_PER_START = 4
_GRACE_S = 5
_LOOK_AGAIN_S = 0.1
_LAST_OUTPUT_S = 1
_LINES_KEPT, _LINES_SHOWN = 60, 8

_ADDRESS = r"(?:[A-Za-z_]+://)?(?:[\w.-]*[A-Za-z.][\w.-]*|\[[0-9A-Fa-f:]+\]):\d{1,5}"
_ONLY_ADDRESSES = re.compile(rf"\s*{_ADDRESS}(?:\s*,\s*{_ADDRESS})*\s*")
_ANNOUNCEMENT = re.compile(rf"(?i)\b(?:ready|listening) (?:at|on) (?!https?:)(?P<addresses>{_ADDRESS}(?:,{_ADDRESS})*)")
_IN_A_SENTENCE = re.compile(r"(?<![\w.])(?<!http://)(?<!https://)(?:localhost|[\d.]{7,15}|\[[0-9A-Fa-f:]+\]):\d{1,5}\b")
_CRASH = re.compile(r"panic|assert|fatal|traceback|exception", re.IGNORECASE)


def addresses_in(line: str, *, is_first: bool) -> list[Address]:
    """The target's addresses, if a line gives them. Words may surround one in the first line on standard output.

    In other lines they must announce it, since a log also names addresses that are not the target's.
    """
    if announcement := _ANNOUNCEMENT.search(line):
        line = announcement["addresses"]
    found = [line] if _ONLY_ADDRESSES.fullmatch(line) else _IN_A_SENTENCE.findall(line)[:1] if is_first else []
    with suppress(ValueError):
        return parse_addresses(",".join(found))
    return []


class TargetProcess:
    def __init__(self, command: Sequence[str], target: Target, timeout_s: float, tasks: trio.Nursery) -> None:
        """If the target has no address, it gets the one that the command prints. Call `stop` before `tasks` ends."""
        self._command = command
        self._target = target
        self._timeout_s = timeout_s
        self._tasks = tasks
        self._prints_address = not target.bootstrap
        self._life: _Life | None = None

    async def start(self) -> None:
        """End what runs, start the command and survey the target. Raises CouldNotRun."""
        await self.stop()
        if self._prints_address:
            self._target.bootstrap = []
        else:
            await self._require_free_addresses()
        try:
            tree = await ProcessTree.start(
                self._command, env=os.environ, captures_output=True, splits_output=True, grace_s=_GRACE_S
            )
        except OSError as error:
            raise CouldNotRun(f"cannot run {self._command[0]!r}: {error.strerror}") from None
        self._life = life = _Life(tree)
        self._tasks.start_soon(life.follow)
        limit_s, problem = max(_SHORTEST_START_S, _TIMEOUTS_PER_START * self._timeout_s), "it printed no HOST:PORT"
        with trio.move_on_after(limit_s):
            while not life.ended.is_set():
                if self._prints_address:
                    self._target.bootstrap = life.addresses
                try:
                    if self._target.bootstrap:
                        return await self._target.survey(self._timeout_s)
                except CouldNotRun as not_yet:
                    problem = str(not_yet)
                await trio.sleep(_LOOK_AGAIN_S)
        fate = life.fate or f"was not ready within {limit_s:g} s"
        raise CouldNotRun(
            f"the target's command {fate}: {problem}. Its output: {' | '.join(life.last_words) or 'none'}"
        )

    async def post_mortem(self) -> tuple[str, list[str]]:
        """How the process ended, if it has, and what it printed last."""
        assert self._life is not None
        with trio.move_on_after(2 * _LAST_OUTPUT_S):
            await self._life.ended.wait()
        return self._life.fate, self._life.last_words

    async def stop(self) -> None:
        """Send SIGTERM and then SIGKILL to all its processes, and wait for their end even if cancelled."""
        if self._life is not None:
            life, self._life = self._life, None
            await life.tree.aclose()

    async def _require_free_addresses(self) -> None:
        for address in self._target.bootstrap:
            with suppress(ConnectionFailed), trio.move_on_after(self._timeout_s):
                (await self._target.network.connect(*address)).close()
                raise CouldNotRun(f"something listens on {address_text(address)} before the target's command has run")


class _Life:
    """One run of the command, and what it has printed."""

    def __init__(self, tree: ProcessTree) -> None:
        self.tree = tree
        self.addresses: list[Address] = []
        self.ended = trio.Event()
        self.fate = ""
        self._lines: deque[str] = deque(maxlen=_LINES_KEPT)

    @property
    def last_words(self) -> list[str]:
        """The last lines, or the first ones of what looks like the report of a crash."""
        lines = list(self._lines)
        start = next((at for at in range(len(lines)) if _CRASH.search(lines[at])), len(lines))
        start = max(0, min(start, len(lines) - _LINES_SHOWN))
        return [plain(line.expandtabs(4)) for line in lines[start : start + _LINES_SHOWN]]

    async def follow(self) -> None:
        async with trio.open_nursery() as reading:
            for of_errors in (False, True):
                reading.start_soon(self._read, of_errors)
            self.fate = describe_exit(await self.tree.wait())
            reading.cancel_scope.deadline = trio.current_time() + _LAST_OUTPUT_S
        self.ended.set()

    async def _read(self, of_errors: bool) -> None:
        cutter, data, is_first = LineCutter(), None, not of_errors
        while data != b"":
            data = await self.tree.read_output(of_errors=of_errors)
            for line in filter(str.strip, cutter.feed(data)):
                self.addresses = self.addresses or addresses_in(line, is_first=is_first)
                is_first = False
                self._lines.append(line)
