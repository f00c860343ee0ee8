"""The parent's end of the process that hosts every `Cluster`.

A broker on a thread of the test's own process would be disturbed by that process: confluent-kafka holds the GIL in some
calls, freezegun stops the clock, gevent replaces the sockets. Commands go by pipe, which pytest-socket allows.
"""

import _thread
import atexit
import itertools
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import msgspec

from odradek.commands.base import Command
from odradek.commands.pipe import Cancel, LogLine, Order, Reply, as_line

# -P keeps the working folder, where a user's queue.py may lie, from shadowing the standard library. Our own search
# path goes last, so that the child finds Odradek wherever we did.
_PROGRAM = "import sys; sys.path += sys.argv[1:]; from odradek.cli.cluster_child import main; main()"
_EXIT_WAIT_S = 30


class ChildProcess:
    """One child, for any number of clusters and threads. It exits when its pipe closes, however we end."""

    def __init__(self) -> None:
        search_path = [entry for entry in sys.path if Path(entry).is_absolute()]
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM, *search_path, str(Path(__file__).parents[2])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # Out of reach of the terminal's Ctrl-C, which would end the cluster under a test that is tidying up.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        assert self._process.stdin and self._process.stdout
        self._orders: IO[bytes] = self._process.stdin
        self._replies: IO[bytes] = self._process.stdout
        self._ids = itertools.count(1)
        self._writing = threading.Lock()
        self._waiting: dict[int, Callable[[Reply], None]] = {}
        self._gone: str | None = None
        self.inherited = False
        self._all_read = threading.Event()
        # Not a threading.Thread: checks for leaked threads would report it, and gevent's patching loses track of it.
        _thread.start_new_thread(self._read, ())

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def alive(self) -> bool:
        return self._gone is None and self._process.poll() is None

    def new_id(self) -> int:
        return next(self._ids)

    def send(self, cluster: int, command: Command[Any], on_reply: Callable[[Reply], None]) -> int:
        """Send a command and return its id. `on_reply` is called once, from any thread, also if the child dies."""
        order = Order(self.new_id(), cluster, type(command).__name__, msgspec.Raw(msgspec.json.encode(command)))
        self._waiting[order.id] = on_reply
        self._write(order)
        if self._gone:
            self._deliver(Reply(order.id, error=self._gone))
        return order.id

    def cancel(self, order_id: int) -> None:
        if self._waiting.pop(order_id, None):
            self._write(Cancel(order_id))

    def close(self) -> None:
        """Let the child stop its clusters and remove their folders, and wait for that."""
        if self.inherited:
            return
        with self._writing, suppress(OSError):
            self._orders.close()
        try:
            self._process.wait(_EXIT_WAIT_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
        self._all_read.wait(_EXIT_WAIT_S)

    def disown(self) -> None:
        """Close a forked worker's copy of the pipe, which would keep the child alive after its parent had died."""
        self.inherited = True
        self._gone = "this cluster belongs to the process that started it, and a forked worker cannot command it"
        self._writing = threading.Lock()  # another thread may have held it at the fork
        if not self._orders.closed:
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), self._orders.fileno(), inheritable=False)

    def _write(self, message: Order | Cancel) -> None:
        if self._gone is None:
            with self._writing, suppress(OSError, ValueError):  # the reader sees the same death, and reports it
                self._orders.write(as_line(message))
                self._orders.flush()

    def _read(self) -> None:
        decoder: msgspec.json.Decoder[Reply | LogLine] = msgspec.json.Decoder(Reply | LogLine)
        with self._replies:
            for line in self._replies:
                try:
                    message = decoder.decode(line)
                except msgspec.DecodeError:
                    continue  # printed by a start-up hook of the interpreter, or cut short by the child's death
                if isinstance(message, LogLine):
                    logging.getLogger(message.logger).log(message.level, "%s", message.text)
                else:
                    self._deliver(message)
        self._gone = f"the process that hosted this cluster has ended with status {self._process.wait()}"
        for order_id in list(self._waiting):
            self._deliver(Reply(order_id, error=self._gone))
        self._all_read.set()

    def _deliver(self, reply: Reply) -> None:
        if on_reply := self._waiting.pop(reply.id, None):
            on_reply(reply)


_shared: ChildProcess | None = None
_starting = threading.Lock()


def shared_child() -> ChildProcess:
    """Return the running child, or start one if there is none or it has died."""
    global _shared
    with _starting:
        if _shared is None or not _shared.alive:
            _close_shared()
            _shared = ChildProcess()
        return _shared


@atexit.register
def _close_shared() -> None:
    if _shared:
        _shared.close()


def _after_fork() -> None:
    global _starting
    _starting = threading.Lock()
    if _shared:
        _shared.disown()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
