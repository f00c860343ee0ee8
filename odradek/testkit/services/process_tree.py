"""A command with all the processes that it starts. None of them outlives this process, however it ends."""

import errno
import json
import math
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self, TypeVar

import trio

T = TypeVar("T")

_KEEPER = Path(__file__).with_name("keeper.py")
_BYTES_PER_READ = 16_384
_KILLED = -9


class ProcessTree:
    """The owner's end of a keeper, which is the parent of the command. Make one with `start`, and `aclose` it."""

    pid: int

    def __init__(self, *, captures_output: bool, splits_output: bool = False) -> None:
        psutil = find_spec("psutil")
        if psutil is None or psutil.origin is None:
            raise OSError(errno.EINVAL, "psutil is not installed")
        (their_orders, orders), (reports, their_reports) = os.pipe(), os.pipe()
        self._orders, self._reports = os.fdopen(orders, "wb"), os.fdopen(reports, "rb")
        self._has_own_group = captures_output
        self._status: int | None = None
        self._reading = trio.Lock()
        self._reported: dict[str, Any] = {}
        try:
            pipes = map(_inheritable, (their_orders, their_reports))
            self._keeper = subprocess.Popen(
                [sys.executable, "-I", "-S", _KEEPER, *pipes, Path(psutil.origin).parents[1]],
                stdin=subprocess.DEVNULL if captures_output else None,
                stdout=subprocess.PIPE if captures_output else None,
                stderr=subprocess.PIPE if splits_output else subprocess.STDOUT if captures_output else None,
                close_fds=False,
            )
        except OSError:
            self._orders.close()
            self._reports.close()
            raise
        finally:
            os.close(their_orders)
            os.close(their_reports)

    @classmethod
    async def start(
        cls,
        command: Sequence[str],
        *,
        env: Mapping[str, str],
        cwd: str | None = None,
        captures_output: bool = False,
        splits_output: bool = False,
        grace_s: float = 2,
    ) -> Self:
        """Run a command. Raises OSError.

        Unless `captures_output`, it shares our standard streams and our place in the terminal. `grace_s` is the time
        from SIGTERM to SIGKILL for the processes that are left when the command exits, or when we do. With
        `splits_output`, the captured standard error is read apart.
        """
        program, *arguments = command
        if sys.platform == "win32":  # npm and mvn are .cmd files, which only a shell would find
            program = shutil.which(program, path=env.get("PATH")) or program
        tree = cls(captures_output=captures_output, splits_output=splits_output)
        job = {"command": [program, *arguments], "env": dict(env), "cwd": cwd}
        with trio.CancelScope(shield=True):
            await _on_a_thread(partial(tree._order, job | {"own_group": captures_output, "grace_s": grace_s}))
            await tree._read_report()
            report = tree._reported
            if "pid" not in report:
                await tree.aclose()
                for pipe in filter(None, (tree._keeper.stdout, tree._keeper.stderr)):
                    pipe.close()
                raise OSError(report.get("errno", errno.EINVAL), report.get("reason", "its keeper has failed"))
        tree.pid = report["pid"]
        return tree

    async def wait(self) -> int:
        """Wait until no process is left. Returns the command's exit status, or minus the signal that ended it."""
        await _on_a_thread(self._keeper.wait)
        while await self._read_report():
            pass
        if self._status is None:
            if "status" not in self._reported and "pid" in self._reported:
                self._kill_without_keeper()
            self._status = self._reported.get("status", _KILLED)
        return self._status

    async def read_output(self, *, of_errors: bool = False) -> bytes:
        """The next bytes of captured output, or none at its end."""
        pipe = self._keeper.stderr if of_errors else self._keeper.stdout
        assert pipe is not None
        output = await _on_a_thread(partial(os.read, pipe.fileno(), _BYTES_PER_READ))
        if not output:
            pipe.close()
        return output

    def send_signal(self, number: int) -> None:
        """Signal the command itself, and none of its children."""
        self._order(int(number))

    def kill(self) -> None:
        """Send SIGKILL to all processes. The command's own group is stopped first, as the keeper may be slow to act."""
        if sys.platform != "win32" and self._has_own_group and self._keeper.returncode is None:
            with suppress(OSError):
                os.killpg(self.pid, signal.SIGSTOP)
        self._order("kill")

    async def pause(self) -> None:
        await self._have_done("pause")

    async def resume(self) -> None:
        await self._have_done("resume")

    async def aclose(self) -> None:
        """End what is left with SIGTERM and then SIGKILL, and wait for that even if cancelled."""
        with suppress(OSError):
            self._orders.close()
        with trio.CancelScope(shield=True):
            await self.wait()

    def _order(self, order: object) -> None:
        with suppress(OSError, ValueError):  # it has ended
            self._orders.write(json.dumps(order).encode() + b"\n")
            self._orders.flush()

    async def _have_done(self, order: str) -> None:
        self._order(order)
        await self._read_report()

    async def _read_report(self) -> bool:
        """Take in the keeper's next report, which must be on its way. Returns False once there are no more."""
        with trio.CancelScope(shield=True):
            async with self._reading:
                if not self._reports.closed and (line := await _on_a_thread(self._reports.readline)):
                    self._reported |= json.loads(line)
                    return True
                self._reports.close()
        return False

    def _kill_without_keeper(self) -> None:
        with suppress(OSError):
            if sys.platform == "win32":
                os.kill(self.pid, signal.SIGTERM)
            else:
                (os.killpg if self._has_own_group else os.kill)(self.pid, signal.SIGKILL)


async def _on_a_thread(blocking: Callable[[], T]) -> T:
    """Wait on a thread, as Windows can wait for a pipe in no other way. It takes none of the disk's threads."""
    return await trio.to_thread.run_sync(blocking, abandon_on_cancel=True, limiter=trio.CapacityLimiter(math.inf))


def _inheritable(descriptor: int) -> str:
    """Let a child inherit a descriptor, and return the number by which it finds it."""
    os.set_inheritable(descriptor, True)
    if sys.platform == "win32":
        import msvcrt

        descriptor = msvcrt.get_osfhandle(descriptor)
    return str(descriptor)
