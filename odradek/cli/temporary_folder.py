"""Removing a temporary folder after SIGKILL, which leaves its owner no chance to."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from odradek.broker.hosting.process import throwaway_folder

# Nothing is ever written to the pipe, so `read` returns only when we have died. A shell starts far faster than Python.
_SCRIPT = 'read -r line; exec rm -rf -- "$1"'


@contextmanager
def guarded_throwaway_folder() -> Iterator[Path]:
    """Make a temporary folder that is removed even if this process is killed, except on Windows or with no shell."""
    remover = None
    try:
        with throwaway_folder() as path:
            if sys.platform != "win32":
                with suppress(OSError):
                    remover = subprocess.Popen(
                        ["/bin/sh", "-c", _SCRIPT, "odradek-cleanup", str(path)],
                        stdin=subprocess.PIPE,
                        stdout=subprocess.DEVNULL,
                        stderr=subprocess.DEVNULL,
                        start_new_session=True,  # a runner that gives up kills our whole process group
                    )
            yield path
    finally:
        if remover:
            remover.kill()
            remover.communicate()
