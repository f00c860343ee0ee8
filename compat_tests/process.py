"""A child process whose output goes to files, so that it never blocks on a pipe and a failure can quote it."""

import os
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self, TypeVar

T = TypeVar("T")


class Process:
    """Started at once. Leaving the `with` block kills it."""

    def __init__(
        self,
        command: Sequence[str | Path],
        log: Path,
        *,
        output: Path | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        """Standard error is appended to `log`, and so is standard output unless it has a file of its own."""
        self.log = log
        self.output = output or log
        with log.open("ab") as errors, self.output.open("ab") as results:
            self._child = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=results,
                stderr=errors,
                cwd=log.parent,
                env={**os.environ, **(environment or {})},
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def is_running(self) -> bool:
        return self._child.poll() is None

    def kill(self) -> None:
        """SIGKILL: the process gets no chance to flush or to say goodbye."""
        self._child.kill()
        self._child.wait()

    def stop(self, timeout_s: float = 60) -> int:
        """SIGTERM, then wait for the exit status."""
        self._child.terminate()
        return self._wait(timeout_s)

    def finish(self, timeout_s: float = 100) -> None:
        """Wait for the process to end by itself, and to succeed."""
        if self._wait(timeout_s) != 0:
            raise self._failure(f"ended with status {self._child.returncode}")

    def check_running(self) -> None:
        if not self.is_running:
            raise self._failure(f"ended early with status {self._child.returncode}")

    def until(self, condition: Callable[[], T | None], what: str, timeout_s: float = 60) -> T:
        """Wait for something that this process should bring about, giving up as soon as it dies."""
        deadline = time.monotonic() + timeout_s
        while True:
            was_running = self.is_running
            if result := condition():
                return result
            if not was_running:
                raise self._failure(f"ended with status {self._child.returncode} before {what}")
            if time.monotonic() > deadline:
                raise self._failure(f"took more than {timeout_s} s until {what}")
            time.sleep(0.05)

    def _wait(self, timeout_s: float) -> int:
        try:
            return self._child.wait(timeout_s)
        except subprocess.TimeoutExpired:
            self.kill()
            raise self._failure(f"did not end within {timeout_s} s") from None

    def _failure(self, what: str) -> RuntimeError:
        tail = self.log.read_text(encoding="utf-8", errors="replace")[-4000:]
        return RuntimeError(f"{self.log.stem} {what}. The end of {self.log}:\n{tail}")
