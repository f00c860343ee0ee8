"""What a process that hosts brokers does for itself, whether it is `odradek serve` or the child of a `Cluster`."""

import gc
import logging
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import trio

from odradek.broker.requests.served import SERVED, NotLoaded, Served

log = logging.getLogger("odradek.process")

_ALLOCATIONS_PER_COLLECTION = 5000
_HEAD_START_S = 0.05  # for the clients that have been waiting for the start
_IMPORT_AGAIN_S = 0.5
_OPEN_FILES_WANTED = 10240 if sys.platform == "darwin" else 16384  # macOS grants no more


def prepare_process() -> None:
    """Raise the limit on open files, and tune the garbage collector for a broker."""
    _raise_open_file_limit()
    # Classes and modules never become garbage, so the collector need not walk them again at each pause.
    gc.freeze()
    # A request for thousands of partitions makes objects that all live until its reply. At the default of 700 they
    # reach the oldest generation, and bring on collections of the whole heap.
    gc.set_threshold(max(gc.get_threshold()[0], _ALLOCATIONS_PER_COLLECTION))


async def import_handlers() -> None:
    """Import all handlers, between requests. At its first use an import would delay it, or find no descriptor free."""
    await trio.sleep(_HEAD_START_S)
    for row in SERVED.values():
        await trio.lowlevel.checkpoint()
        await _import_with_retries(row)


async def _import_with_retries(row: Served) -> None:
    has_warned = False
    while True:
        try:
            return row.import_handler()
        except NotLoaded as cause:
            if not has_warned:
                log.warning("Some requests must wait, as %s", cause)
            has_warned = True
            await trio.sleep(_IMPORT_AGAIN_S)


def _raise_open_file_limit() -> None:
    """Raise the soft limit on open files, as the JVM does. The usual 256 or 1024 is for programs that use select()."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES_WANTED if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES_WANTED)
        if 0 <= soft < wanted:
            with suppress(OSError, ValueError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


@contextmanager
def throwaway_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="odradek-", ignore_cleanup_errors=True) as path:
        yield Path(path)
