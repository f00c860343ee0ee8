"""The files by which `odradek stop` finds detached servers, one for each, in a folder that only this user can read.

A process id in a file proves nothing: the process may have died and left its id to another, or live in another
container. So no signal is ever sent. A detached server listens on a loopback port, greets with the id in its record,
and stops when it is answered with the secret.
"""

import os
import stat
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import msgspec

from odradek.cli.logs import Fatal

STOP_HOST = "127.0.0.1"


class Record(msgspec.Struct, kw_only=True):
    id: str
    secret: str
    stop_port: int
    pid: int
    """Only for messages."""
    bootstrap_servers: str
    # As bytes, since a path need not be text.
    started_in: bytes
    data_dir: bytes
    ready_file: bytes | None


def path_key(path: str | Path) -> bytes:
    return os.fsencode(os.path.normcase(os.path.realpath(os.path.expanduser(path))))  # noqa: PTH111 - never raises


def records_folder() -> Path:
    name = "odradek.run"
    if sys.platform != "win32":  # there each user has a temporary folder
        name += f"-{os.getuid()}"
    folder = Path(os.environ.get("ODRADEK_RUN_DIR") or Path(tempfile.gettempdir(), name)).absolute()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        found = folder.lstat()
    except OSError as error:
        raise Fatal(f"cannot use the folder {folder}: {error.strerror}. Name another in ODRADEK_RUN_DIR") from None
    if sys.platform != "win32":
        is_private = stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o022
        if not is_private:
            raise Fatal(f"{folder} must be a folder that only you can write to. Name another in ODRADEK_RUN_DIR")
    return folder


def record_path(server_id: str) -> Path:
    return records_folder() / f"{server_id}.server"


def log_path(server_id: str) -> Path:
    return record_path(server_id).with_suffix(".log")


def write_record(record: Record) -> None:
    path = record_path(record.id)
    draft = path.with_suffix(".tmp")
    draft.touch(mode=0o600)
    draft.write_bytes(msgspec.json.encode(record))
    draft.replace(path)


def read_records() -> list[Record]:
    records = []
    for path in sorted(records_folder().glob("*.server")):
        with suppress(OSError, msgspec.DecodeError, UnicodeDecodeError):  # it has just stopped, or is not one of ours
            record = msgspec.json.decode(path.read_bytes(), type=Record)
            if record.id == path.stem:
                records.append(record)
    return records
