"""Removes the ready file of a process that was killed, or whoever waits for the next would read the old address."""

import json
import os
from contextlib import suppress
from pathlib import Path

_CLOCK_SLACK_S = 2


def remove_if_stale(name: str | None) -> None:
    """Call it first of all. A file that is no ready file, or whose process still runs, stays."""
    with suppress(OSError, ValueError, KeyError, TypeError, OverflowError):
        if name and (path := Path(name)).is_file():
            pid = json.loads(path.read_bytes())["pid"]
            if not _still_runs(pid, written_at=path.stat().st_mtime):
                path.unlink()


def _still_runs(pid: int, written_at: float) -> bool:
    """A later process may have got the same id, as at each start of a container."""
    import psutil

    try:
        process = psutil.Process(pid)
        is_older = process.create_time() <= written_at + _CLOCK_SLACK_S
        return pid != os.getpid() and is_older and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
